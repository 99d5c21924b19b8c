"""The evaluate stage: query the published index with the test views or with labelled photos, and score it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from bovw_sft.errors import UserError
from bovw_sft.evaluation.cases import Case
from bovw_sft.evaluation.report.figures import NAMES, tiers_of
from bovw_sft.evaluation.report.files import prepare, report_paths
from bovw_sft.evaluation.scoring import Figures, average_precisions, sum_up
from bovw_sft.evaluation.truth import LabelledPhoto, read_truth
from bovw_sft.parallel import Workers
from bovw_sft.recognition.index import Index
from bovw_sft.recognition.published import Published
from bovw_sft.stages.context import Say
from bovw_sft.stages.judging import ObjectViews, Source, camera_of, judge_source
from bovw_sft.stages.trained import first_ids, trained_subjects, training_inputs
from bovw_sft.store.artifact import suspecting_damage, write_artifact
from bovw_sft.store.folder import WorkFolder
from bovw_sft.store.provenance import Provenance
from bovw_sft.store.seal import digest

EVALUATION = "evaluation"  # the artifact's name and kind, and how the report's files start
_TEST_VIEWS = "test views"
_NAMED = 3  # unknown ids in a warning


@dataclass(frozen=True)
class Evaluation:
    on: str  # "test views", or the truth file
    overall: Figures
    tiers: dict[str, Figures]
    unreadable: int  # photos, whose objects count as missed
    objects: list[str]  # those that occur
    average_precision: np.ndarray  # (N,) percent, of each

    @classmethod
    def of(cls, on: str, cases: Sequence[Case]) -> "Evaluation":
        precisions = average_precisions(verdict for case in cases for verdict in case.verdicts)
        return cls(
            on,
            sum_up([case.verdicts for case in cases]),
            {tier: sum_up([case.verdicts for case in own]) for tier, own in tiers_of(cases).items()},
            sum(case.problem is not None for case in cases),
            list(precisions),
            np.array(list(precisions.values()), float),
        )

    def facts(self) -> dict[str, object]:
        return {
            "on": self.on,
            **asdict(self.overall),
            "unreadable": self.unreadable,
            "tiers": {tier: asdict(figures) for tier, figures in self.tiers.items()},
            "average_precision": dict(zip(self.objects, self.average_precision.tolist(), strict=True)),
        }

    def to_json(self) -> str:
        return json.dumps(self.facts())


def evaluate(work: Path, truth: Path | None, out: Path | None, workers: Workers, say: Say) -> Evaluation:
    """Score the index, record that in the work folder, and write a report in `out`."""
    index = Published.at(work)
    with workers, suspecting_damage(index.path):
        recogniser = index.open()
        photos = _labelled_photos(truth, recogniser.index, say) if truth else []
        sources: Sequence[Source] = photos or _test_views(work, recogniser.index)
        if out:
            inputs = [*training_inputs(work), *(photo.path for photo in photos), *filter(None, [truth])]
            prepare(report_paths(out, EVALUATION, NAMES), inputs)
        answered = workers.map(partial(judge_source, index, out is not None), sources, "evaluate")
        judged = list(zip(sources, answered, strict=True))
    cases = [case for _, own in judged for case in own]
    for problem in filter(None, (case.problem for case in cases)):
        say(problem)
    evaluation = Evaluation.of(str(truth or _TEST_VIEWS), cases)
    checksums = {"index": index.checksum, "truth": digest(truth.read_bytes()) if truth else _TEST_VIEWS}
    _record(evaluation, Provenance(EVALUATION, inputs=checksums), WorkFolder(work), say)
    if out:
        from bovw_sft.stages.evaluation_report import write_evaluation_report  # here, because matplotlib is slow

        page = write_evaluation_report(out / EVALUATION, work, truth, recogniser, judged, evaluation.facts())
        say(f"The report is {page}")
    return evaluation


def _record(evaluation: Evaluation, provenance: Provenance, folder: WorkFolder, say: Say) -> None:
    """The figures are worth more than their record, so a folder that is read-only or busy is only mentioned."""
    path = folder.artifact_path(EVALUATION)
    try:
        folder.find(path)  # refuses another program's file
        with write_artifact(path, provenance) as stored:
            stored.save(evaluation)
    except (OSError, UserError) as error:
        say(f"The run was not recorded: {error}")


def _labelled_photos(truth: Path, index: Index, say: Say) -> list[LabelledPhoto]:
    """Each label bears the first id of its picture, as answers do."""
    firsts = first_ids(index)
    first_id = {name: firsts[number] for name, number in zip(index.listing.ids, index.listing.numbers, strict=True)}
    photos = read_truth(truth)
    for photo in photos:
        try:
            camera_of(photo)
        except UserError as error:
            raise UserError(f"{truth}, line {photo.line}: {error}") from None
    if unknown := sorted({label.object for photo in photos for label in photo.labels} - first_id.keys()):
        examples = ", ".join(map(repr, unknown[:_NAMED]))
        say(f"{len(unknown)} of the ids in {truth}, such as {examples}, are not in the index and count as missed")
    return [
        replace(photo, labels=[replace(it, object=first_id.get(it.object, it.object)) for it in photo.labels])
        for photo in photos
    ]


def _test_views(work: Path, index: Index) -> list[ObjectViews]:
    subjects, listing = trained_subjects(work, index, "give labelled photos with --truth"), index.listing
    if not index.model.config.render.test.views:
        raise UserError("the configuration has no test views; raise render.test.bends, or give photos with --truth")
    rows = [index.rows(number)[0] for number in range(len(subjects))]
    return [
        ObjectViews(subject, listing.ids[row], float(listing.sizes_mm[row].max()))
        for subject, row in zip(subjects, rows, strict=True)
    ]
