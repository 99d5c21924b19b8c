"""A published index together with the work folder that it was trained in, for the commands that read both."""

from pathlib import Path

from bovw_sft.errors import UserError
from bovw_sft.recognition.index import Index
from bovw_sft.stages.context import Subject
from bovw_sft.stages.intake import Catalogue
from bovw_sft.stages.plan import stored_plan
from bovw_sft.stages.request import Request
from bovw_sft.store.folder import WorkFolder


def first_ids(index: Index) -> list[str]:
    """The id under which each distinct picture is reported, by number."""
    return [index.name(number) for number in range(len(index.model.contents))]


def trained_subjects(work: Path, index: Index, remedy: str) -> list[Subject]:
    """The index's pictures, by number. `remedy` is for a folder that holds the index alone."""
    if not Request.remembered(work).sources:
        raise UserError(f"{work} holds an index but no views; {remedy}")
    plan = stored_plan(WorkFolder(work))
    if [subject.content for subject in plan.subjects] != index.model.contents:
        raise stale(work)
    return plan.subjects


def stale(work: Path) -> UserError:
    return UserError(f"the index in {work} is not up to date; run `bovw-sft train --work {work}` first")


def training_inputs(work: Path) -> list[Path]:
    """The user's own files that the work folder knows of, which no report may replace."""
    request, catalogue = Request.remembered(work), Catalogue.stored(WorkFolder(work))
    files = [path for item in (*catalogue.items, *catalogue.backgrounds) for path in (item.path, *item.companions)]
    return [Path(path) for path in {*request.sources, request.config, *files}]
