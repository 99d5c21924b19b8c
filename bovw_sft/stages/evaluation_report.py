"""Gathering what an evaluation's report shows, and writing it."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

from bovw_sft.errors import UnreadableError, UserError
from bovw_sft.evaluation.cases import Case
from bovw_sft.evaluation.report.figures import tabulate
from bovw_sft.evaluation.report.files import write_report
from bovw_sft.evaluation.report.layout import lay_out
from bovw_sft.evaluation.report.mistakes import Mistake, card, worst
from bovw_sft.evaluation.report.page import Html, tag
from bovw_sft.recognition.index import Index
from bovw_sft.recognition.recogniser import Recogniser
from bovw_sft.retrieval.descriptor_sets import ExtendedSet
from bovw_sft.stages.ctds import Entry
from bovw_sft.stages.judging import Source, shots
from bovw_sft.stages.reuse import load_for_object
from bovw_sft.stages.trained import first_ids, trained_subjects
from bovw_sft.store.folder import WorkFolder


def write_evaluation_report(
    place: Path,
    work: Path,
    truth: Path | None,
    recogniser: Recogniser,
    judged: Sequence[tuple[Source, list[Case]]],
    facts: Mapping[str, object],
) -> Path:
    """The files' names start with `place`."""
    cases = [case for _, own in judged for case in own]
    origins = [(source, at) for source, own in judged for at in range(len(own))]
    tables = tabulate(cases, first_ids(recogniser.index), _chosen_sets(work, recogniser.index))
    misses, wrong = ([_card(recogniser, it, *origins[it.photo]) for it in worst(cases, k)] for k in ("missed", "wrong"))
    count = len(recogniser.index.listing.ids)
    about = f"The index in {work}, of {count:,} object{'s' * (count != 1)}, on "
    if truth:
        about += f"the labelled photos of {truth}."
    else:
        about += "its test views: renders that training never used. Your own photos (--truth) are the better test."
    blocks = lay_out(about, tables, misses, wrong)
    return write_report(place.parent, place.name, "Evaluation", list(tables.values()), facts=facts, blocks=blocks)


def _card(recogniser: Recogniser, mistake: Mistake, source: Source, view: int) -> Html:
    try:
        shot = next(islice(shots(source, recogniser.max_side_px, colour=True), view, None))
    except UnreadableError as error:  # it has gone since it was judged
        return tag("p", str(error), class_="warning")
    name = mistake.finding.verdict.object
    page = recogniser.artwork(name) if name in recogniser.index.listing.ids else None
    return card(mistake, shot.photo, shot.labels, page)


def _chosen_sets(work: Path, index: Index) -> list[ExtendedSet]:
    """Empty if the folder no longer holds what the index was made from."""
    try:
        subjects, folder = trained_subjects(work, index, ""), WorkFolder(work)
        ctds = folder.find(folder.artifact_path("ctds"))
    except UserError:
        return []
    return [load_for_object(ctds, "entries", Entry, subject).chosen for subject in subjects] if ctds else []
