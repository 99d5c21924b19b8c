"""Making the sketch index: a shard for each new picture, and then one file of them all."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bovw_sft.media.catalogue import Item
from bovw_sft.parallel import Workers
from bovw_sft.ragged import Ragged
from bovw_sft.sketch import cnn
from bovw_sft.sketch.descriptor import Codes, FeatureMap, feature_map
from bovw_sft.sketch.edges import find_edges
from bovw_sft.sketch.index import SketchIndex
from bovw_sft.sketch.points import EdgePoints
from bovw_sft.stages.context import INDEX
from bovw_sft.stages.pages import load_page
from bovw_sft.stages.sketch_index import EDGES_VERSION, SketchSettings
from bovw_sft.store.artifact import Artifact, write_artifact
from bovw_sft.store.folder import WorkFolder, shard_path
from bovw_sft.store.provenance import Provenance

_EDGES, _APPEARANCE = "edges", "appearance"  # the kinds of shard


@dataclass(frozen=True)
class _Shard:
    values: np.ndarray  # packed edges, or a CNN descriptor
    size_px: tuple[int, int]  # of the picture's copy


@dataclass(frozen=True)
class _Row:
    edges: np.ndarray
    size_px: tuple[int, int]
    codes: Codes
    appearance: np.ndarray | None


def build(
    folder: WorkFolder,
    items: Sequence[Item],
    settings: SketchSettings,
    provenance: Provenance,
    previous: Artifact | None,
    workers: Workers,
) -> None:
    """Publish the index. Rows of the `previous` one are kept if its settings were the same."""
    features, rows = _reusable(previous, provenance)
    features = features or feature_map(settings.dimensions, settings.frequencies == "harmonic")
    contents = list(dict.fromkeys(item.content for item in items))
    new = [content for content in contents if content not in rows]
    for kind in (_EDGES, _APPEARANCE) if settings.cnn else (_EDGES,):
        pending = [content for content in new if not folder.find(_path(folder.path, kind, content))]
        for path in _fill_all(folder.path, kind, pending, workers):
            folder.trust(path)
    made = workers.map(partial(_row, folder.path, features, bool(settings.cnn)), new, "describe")
    rows.update(zip(new, made, strict=True))

    ordered = [rows[item.content] for item in items]
    index = SketchIndex(
        [item.id for item in items],
        [item.content for item in items],
        np.array([_size_px(item, rows[item.content]) for item in items]),
        features,
        Codes.joined([row.codes for row in ordered]),
        Ragged.from_rows([row.edges for row in ordered]),
        np.array([row.appearance for row in ordered]) if settings.cnn else None,
    )
    with write_artifact(folder.artifact_path(INDEX), provenance) as out:
        out.save(index)
    folder.trust(folder.artifact_path(INDEX))
    for kind in (_EDGES, _APPEARANCE):
        folder.remove_shards(kind, {_provenance(kind, content).key for content in contents})


def _reusable(previous: Artifact | None, wanted: Provenance) -> tuple[FeatureMap | None, dict[str, _Row]]:
    if previous is None:
        return None, {}
    with previous.open() as stored:
        if wanted.changes_since(stored.provenance) != ["catalogue"]:
            return None, {}
        old = stored.load(SketchIndex, mapped=True)
    return old.features, {
        content: _Row(
            old.edges[at],
            tuple(old.size_px[at]),
            Codes(old.codes.values[:, at, None], old.codes.inverse_norms[..., at, None]),
            None if old.appearance is None else old.appearance[at],
        )
        for at, content in enumerate(old.contents)
    }


def _fill_all(work: Path, kind: str, contents: list[str], workers: Workers) -> Iterable[Path]:
    fill = partial(_fill, work, kind)
    if kind == _APPEARANCE and workers.jobs == 1 and contents:
        # One job would run here, where the caller may have loaded faiss, whose OpenMP runtime clashes with torch's.
        with Workers(2) as apart:
            return [path for content in contents for path in apart.map(fill, [content])]
    return workers.map(fill, contents, kind if contents else None)


def _fill(work: Path, kind: str, content: str) -> Path:
    rgb, path = load_page(work, content).rgb, _path(work, kind, content)
    shard = _Shard(find_edges(rgb).packed() if kind == _EDGES else cnn.describe(rgb), (rgb.shape[1], rgb.shape[0]))
    with write_artifact(path, _provenance(kind, content)) as out:
        out.save(shard)
    return path


def _row(work: Path, features: FeatureMap, with_appearance: bool, content: str) -> _Row:
    def stored(kind: str) -> _Shard:
        return Artifact.at(_path(work, kind, content)).load(_Shard)

    edges = stored(_EDGES)
    codes = features.encode(features.describe(EdgePoints.unpacked(edges.values))[None])
    return _Row(edges.values, edges.size_px, codes, stored(_APPEARANCE).values if with_appearance else None)


def _size_px(item: Item, row: _Row) -> tuple[int, int]:
    """A PDF page or a mesh has no pixels of its own, so it gets those of its copy."""
    return row.size_px if item.page or item.mesh else (int(item.native_width), int(item.native_height))


def _provenance(kind: str, content: str) -> Provenance:
    settings = {"version": EDGES_VERSION} if kind == _EDGES else {"model": cnn.MODEL}
    return Provenance(kind, dict(settings), inputs={"page": content})


def _path(work: Path, kind: str, content: str) -> Path:
    return shard_path(work, kind, _provenance(kind, content).key)
