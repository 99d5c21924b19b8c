"""The evaluate stage: query the published index with the test views or with labelled photos, and score it."""

import json
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from bovw_sft.errors import UnreadableError, UserError
from bovw_sft.evaluation.scoring import Answer, Figures, Label, Verdict, average_precisions, judge, sum_up
from bovw_sft.evaluation.truth import LabelledPhoto, read_truth
from bovw_sft.features.sift import enlarged, extract
from bovw_sft.media.images import Photo, photo_from_array, read_photo
from bovw_sft.parallel import Workers
from bovw_sft.recognition.placement import Placement
from bovw_sft.recognition.published import Published
from bovw_sft.recognition.recogniser import Recogniser
from bovw_sft.recognition.trials import LEAST_VISIBLE
from bovw_sft.stages.context import Say, Subject
from bovw_sft.stages.plan import stored_plan
from bovw_sft.stages.render import read_views
from bovw_sft.stages.request import Request
from bovw_sft.store.artifact import suspecting_damage, write_artifact
from bovw_sft.store.atomic import write_text
from bovw_sft.store.folder import WorkFolder
from bovw_sft.store.provenance import Provenance
from bovw_sft.store.seal import digest

EVALUATION = "evaluation"  # the artifact's name and kind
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

    def to_json(self) -> str:
        return json.dumps(
            {
                "on": self.on,
                **asdict(self.overall),
                "unreadable": self.unreadable,
                "tiers": {tier: asdict(figures) for tier, figures in self.tiers.items()},
                "average_precision": dict(zip(self.objects, self.average_precision.tolist(), strict=True)),
            }
        )


@dataclass(frozen=True)
class _Judged:
    verdicts: list[Verdict]
    tier: str | None = None
    problem: str | None = None


def evaluate(work: Path, truth: Path | None, out: Path | None, workers: Workers, say: Say) -> Evaluation:
    """Score the index, and record that in the work folder and, as JSON, in `out`."""
    index = Published.at(work)
    report = out / f"{EVALUATION}.json" if out else None
    if truth and report and report.resolve() == truth.resolve():
        raise UserError(f"{report} is the truth file, which the figures would replace; choose another --out")
    with workers, suspecting_damage(index.path):
        if truth:
            photos = _labelled_photos(truth, index.open(), say)
            judged = list(workers.map(partial(_judge_photo, index), photos, "evaluate"))
        else:
            subjects = _subjects(work, index.open())
            judged = [it for views in workers.map(partial(_judge_views, index), subjects, "evaluate") for it in views]
    problems = [it.problem for it in judged if it.problem]
    for problem in problems:
        say(problem)
    tiers = sorted({it.tier for it in judged if it.tier})
    precisions = average_precisions(verdict for it in judged for verdict in it.verdicts)
    evaluation = Evaluation(
        str(truth or _TEST_VIEWS),
        sum_up([it.verdicts for it in judged]),
        {tier: sum_up([it.verdicts for it in judged if it.tier == tier]) for tier in tiers},
        len(problems),
        list(precisions),
        np.array(list(precisions.values()), float),
    )
    if report:
        write_text(report, evaluation.to_json() + "\n")
    inputs = {"index": index.checksum, "truth": digest(truth.read_bytes()) if truth else _TEST_VIEWS}
    _record(evaluation, Provenance(EVALUATION, inputs=inputs), WorkFolder(work), say)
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


def _labelled_photos(truth: Path, recogniser: Recogniser, say: Say) -> list[LabelledPhoto]:
    """Each label bears the first id of its picture, as answers do."""
    listing = recogniser.index.listing
    firsts = np.searchsorted(listing.numbers, listing.numbers)
    first_id = {name: listing.ids[row] for name, row in zip(listing.ids, firsts, strict=True)}
    photos = read_truth(truth)
    if unknown := sorted({label.object for photo in photos for label in photo.labels} - first_id.keys()):
        examples = ", ".join(map(repr, unknown[:_NAMED]))
        say(f"{len(unknown)} of the ids in {truth}, such as {examples}, are not in the index and count as missed")
    return [
        replace(photo, labels=[replace(it, object=first_id.get(it.object, it.object)) for it in photo.labels])
        for photo in photos
    ]


def _subjects(work: Path, recogniser: Recogniser) -> list[tuple[Subject, str]]:
    """Each picture, with its first id."""
    if not Request.remembered(work).sources:
        raise UserError(f"{work} holds an index but no test views; give labelled photos with --truth")
    subjects, index = stored_plan(WorkFolder(work)).subjects, recogniser.index
    if [subject.content for subject in subjects] != index.model.contents:
        raise UserError(f"the index in {work} is older than the catalogue; run `bovw-sft train --work {work}` first")
    if not subjects[0].config.render.test.views:
        raise UserError("the configuration has no test views; raise render.test.bends, or give photos with --truth")
    return [(subject, index.listing.ids[index.listing.rows(number)[0]]) for number, subject in enumerate(subjects)]


def _judge_photo(index: Published, labelled: LabelledPhoto) -> _Judged:
    recogniser = index.open()
    try:
        photo = read_photo(labelled.path, max_side_px=recogniser.max_side_px)
    except UnreadableError as error:
        return _Judged(judge(labelled.labels, []), labelled.tier, str(error))
    return _Judged(judge(labelled.labels, _answers(recogniser, photo)), labelled.tier)


def _judge_views(index: Published, task: tuple[Subject, str]) -> list[_Judged]:
    recogniser, (subject, name), judged = index.open(), task, []
    for view in read_views(subject, "test", colour=False):
        label = Label(name, view.visible < LEAST_VISIBLE, view.surface.uv, view.camera.project(view.surface.xyz_mm))
        photo = photo_from_array(view.pixels, max_side_px=recogniser.max_side_px)
        judged.append(_Judged(judge([label], _answers(recogniser, photo))))
    return judged


def _answers(recogniser: Recogniser, photo: Photo) -> list[Answer]:
    """What a query reports, and the fits that fell short of their thresholds."""
    model, listing, matcher = recogniser.index.model, recogniser.index.listing, recogniser.matcher
    grey = enlarged(photo.pixels, model.config.extract)
    candidates = matcher.candidates(grey, extract(grey, model.config.extract))
    rejected = [candidate for candidate in candidates if not candidate.accepted]
    answers = []
    for candidate in matcher.answers(candidates, grey.shape) + rejected:
        placement = Placement.of(candidate, model.gallery.extent(candidate.number), grey.shape)
        name, warp = listing.ids[listing.rows(candidate.number)[0]], placement.resized((photo.height, photo.width)).warp
        answers.append(Answer(name, candidate.odds, candidate.accepted, warp))
    return answers
