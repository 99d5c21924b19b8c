"""What state a work folder is in. Looking changes nothing and takes no lock."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from bovw_sft.errors import UserError
from bovw_sft.parallel import Workers
from bovw_sft.stages import STAGES, Stage
from bovw_sft.stages.changes import Changes
from bovw_sft.stages.context import INDEX
from bovw_sft.stages.intake import Catalogue, survey
from bovw_sft.stages.pages import PAGE
from bovw_sft.stages.plan import Plan
from bovw_sft.stages.request import Options, Request
from bovw_sft.store.artifact import Artifact
from bovw_sft.store.folder import WorkFolder


@dataclass(frozen=True)
class StageStatus:
    name: str
    reasons: list[str]  # why it is out of date; none if it is not
    size_bytes: int


@dataclass(frozen=True)
class Status:
    request: Request
    objects: int
    changes: str  # in the sources, since they were last read
    problems: list[str]  # with the sources
    stages: list[StageStatus]
    index_bytes: int | None  # None if there is no sound index
    published: datetime | None
    behind: bool = False  # whether the index was made from other objects than the sources hold now


def is_in_use(work: Path) -> bool:
    """Whether a folder has sources or an index."""
    return bool(Request.remembered(work).sources) or (work / f"{INDEX}.h5").exists()


def look_at(work: Path, stages: Sequence[Stage] = STAGES) -> Status:
    """Compare the work folder with its sources and configuration as they are now."""
    folder = WorkFolder(work)
    index = folder.find(folder.artifact_path(INDEX))
    index_bytes = index.seal.size_bytes if index else None
    published = datetime.fromtimestamp(index.path.stat().st_mtime) if index else None
    request = Request.remembered(work)
    if index and not request.sources:
        return Status(request, 0, "", [], [], index_bytes, published)

    request = request.updated(Options(), work)
    catalogue = known = Catalogue.stored(folder)
    try:
        catalogue, problems = survey(folder, request, known, Workers(1))
    except UserError as error:
        problems = [str(error)]
    plan = Plan(folder, request, catalogue, stages)
    rows: list[StageStatus] = []
    for stage in stages:
        stale = next((row.name for row in rows if row.reasons), None)
        reasons = [f"{stale} must run first"] if stale else plan.state(stage).reasons
        paths = [folder.artifact_path(stage.name), *folder.shards(stage.name), *([] if rows else folder.shards(PAGE))]
        rows.append(StageStatus(stage.name, reasons, _size_bytes(paths)))
    changes = Changes.between(known.items, catalogue.items).summary()
    behind = index is not None and _catalogue_of(index) != catalogue.fingerprint()
    return Status(request, len(known.items), changes, problems, rows, index_bytes, published, behind)


def _catalogue_of(index: Artifact) -> str | None:
    with index.open(verify=False) as stored:
        return stored.provenance.inputs.get("catalogue")


def format_bytes(size: float) -> str:
    """Such as "12 kB" or "3.4 GB"."""
    unit = min((len(str(int(size))) - 1) // 3, 4)
    value = size / 1000**unit
    return f"{value:.{1 if unit and value < 10 else 0}f} {('B', 'kB', 'MB', 'GB', 'TB')[unit]}"


def _size_bytes(paths: Iterable[Path]) -> int:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):  # not built yet, or just removed by a run
            total += path.stat().st_size
    return total
