"""Opening the sketch index, and answering sketches one by one or in batches."""

import time
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from os import PathLike, fspath
from pathlib import Path

import numpy as np

from bovw_sft.errors import UnreadableError, UserError
from bovw_sft.media.decoding import open_image
from bovw_sft.media.images import develop, photo_from_array
from bovw_sft.parallel import Workers
from bovw_sft.sketch.index import SketchIndex
from bovw_sft.sketch.methods import CANDIDATES, SearchOptions
from bovw_sft.sketch.points import EdgePoints
from bovw_sft.sketch.ranking import Hit, Ranker
from bovw_sft.sketch.results import SketchMatch, SketchResult, UnusableSketch
from bovw_sft.sketch.strokes import MAX_SIDE_PX, find_strokes
from bovw_sft.stages.context import INDEX
from bovw_sft.stages.pages import load_page
from bovw_sft.stages.sketch_index import FOLDER, KIND
from bovw_sft.store.artifact import Artifact
from bovw_sft.store.seal import DamagedError

Sketch = str | PathLike | np.ndarray


def open_sketch_index(work: str | PathLike) -> "SketchFinder":
    """Open a work folder's sketch index. The finder keeps that version when a newer one is published."""
    return SketchFinder(published(Path(work)))


def published(work: Path) -> Artifact:
    """The sketch index as it is now. This reads only its seal."""
    path = (work / FOLDER / f"{INDEX}.h5").absolute()
    if not path.is_file():
        raise UserError(
            f"there is no sketch index in {work}; check the path, or build one: bovw-sft sketch index --work {work}"
        )
    try:
        artifact = Artifact.at(path)
    except DamagedError:
        raise _damaged(path) from None
    if artifact.seal.kind != KIND:
        raise _damaged(path)
    return artifact


def _damaged(path: Path) -> UserError:
    return UserError(f"{path} is damaged; run `bovw-sft sketch index` to rebuild it")


class SketchFinder:
    """Finds drawn shapes in the indexed pictures. One finder may be called from several threads at once."""

    def __init__(self, artifact: Artifact) -> None:
        try:
            self.index = artifact.load(SketchIndex, mapped=True)
        except DamagedError:
            raise _damaged(artifact.path) from None
        self._place = artifact.path.parent
        self._ranker = Ranker(self.index)
        self._rows = {name: row for row, name in enumerate(self.index.ids)}

    @property
    def objects(self) -> list[str]:
        """The indexed ids, sorted."""
        return list(self.index.ids)

    def search(
        self,
        sketch: Sketch,
        *,
        top: int = SearchOptions.top,
        method: str = SearchOptions.method,
        candidates: int = CANDIDATES,
        expand: bool | None = None,
        strokes: bool = False,
    ) -> SketchResult:
        """The `top` pictures for a file or a grey, RGB or RGBA array. A blank one raises UnreadableError.

        The options are those of `bovw-sft sketch query`. With `strokes`, each match also holds the fitted sketch.
        """
        return self.answer(sketch, SearchOptions(top, method, candidates, expand), strokes)

    def answer(self, sketch: Sketch, options: SearchOptions, strokes: bool) -> SketchResult:
        """As `search`, with the options already read."""
        started = time.perf_counter()
        name = fspath(sketch) if isinstance(sketch, str | PathLike) else None
        matches = [self._match(hit, strokes) for hit in self._ranker.rank(read_sketch(sketch), options)]
        return SketchResult(name, (time.perf_counter() - started) * 1000, matches)

    def picture(self, object_id: str) -> tuple[np.ndarray, float]:
        """The work folder's RGB copy (H, W, 3) of an object, and its pixels for each of the indexed picture's."""
        if object_id not in self._rows:
            raise UserError(f"the sketch index has no object {object_id!r}; give one of its `objects`")
        row = self._rows[object_id]
        try:
            rgb = load_page(self._place, self.index.contents[row]).rgb
        except (FileNotFoundError, DamagedError):
            raise UserError(f"the copy of {object_id} is missing or damaged; run `bovw-sft sketch index`") from None
        return rgb, max(rgb.shape[:2]) / int(self.index.size_px[row].max())

    def _match(self, hit: Hit, strokes: bool) -> SketchMatch:
        size_px = self.index.size_px[hit.row]

        def pixels(xy: np.ndarray) -> np.ndarray:
            return xy * size_px.max() + (size_px - 1) / 2

        x0, y0, x1, y1 = np.rint(pixels(hit.box.reshape(2, 2))).clip(0, size_px - 1).astype(int).ravel().tolist()
        drawn = pixels(hit.strokes()) if strokes else None
        return SketchMatch(self.index.ids[hit.row], hit.score, (x0, y0, x1, y1), hit.mirrored, drawn)


def read_sketch(sketch: Sketch) -> EdgePoints:
    if isinstance(sketch, str | PathLike):
        with open_image(fspath(sketch)) as image:
            photo, alpha = develop(image, True, MAX_SIDE_PX, 1.0)
        name, strokes = fspath(sketch), find_strokes(photo.pixels, None if alpha is None else np.array(alpha))
    else:
        rgb, array = photo_from_array(sketch, colour=True, max_side_px=MAX_SIDE_PX).pixels, np.asarray(sketch)
        cover = photo_from_array(array[..., 3], max_side_px=MAX_SIDE_PX).pixels if array.shape[2:] == (4,) else None
        name, strokes = "the array", find_strokes(rgb, cover)
    if strokes is None:
        raise UnreadableError(f"{name}: the sketch is blank; draw the shape in lines that stand out from the ground")
    return strokes


def answer_sketches(
    index: Artifact, paths: Sequence[Path], options: SearchOptions, workers: Workers, *, strokes: bool = False
) -> Iterator[SketchResult | UnusableSketch]:
    """An answer for each file, in order."""
    with workers:
        answer = partial(_answer, index, options, strokes)
        yield from workers.map(answer, paths, "sketches") if len(paths) > 1 else map(answer, paths)


def _answer(index: Artifact, options: SearchOptions, strokes: bool, path: Path) -> SketchResult | UnusableSketch:
    finder = opened(index)
    try:
        return finder.answer(path, options, strokes)
    except UnreadableError as error:
        return UnusableSketch(str(path), str(error))


@lru_cache(maxsize=1)
def opened(index: Artifact) -> SketchFinder:
    """The finder, once in each process."""
    return SketchFinder(index)
