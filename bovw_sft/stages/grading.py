"""Grades from what training left in the work folder, and the summary with which `train` ends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bovw_sft.evaluation.grades import POOR, Tally, grade, reasons
from bovw_sft.evaluation.keypoints import Detail
from bovw_sft.features.tracks import Tracks
from bovw_sft.recognition.index import Model
from bovw_sft.recognition.published import Published
from bovw_sft.recognition.trials import Trials
from bovw_sft.sft.evidence import Evidence
from bovw_sft.stages.context import INDEX, Subject
from bovw_sft.stages.reuse import load_for_object
from bovw_sft.stages.trained import first_ids, stale, trained_subjects
from bovw_sft.store.artifact import Artifact, suspecting_damage
from bovw_sft.store.folder import WorkFolder

_NAMED = 10  # in the summary


@dataclass(frozen=True)
class Training:
    """An index, and the trials from which it was learned."""

    work: Path
    index: Published
    trials: Artifact

    @classmethod
    def at(cls, work: Path) -> tuple["Training", list[Subject]]:
        """Also the index's pictures, by number."""
        index, folder = Published.at(work), WorkFolder(work)
        subjects = trained_subjects(work, index.open().index, "give the work folder in which it was trained")
        if not (trials := folder.find(folder.artifact_path("thresholds"))):
            raise stale(work)
        with trials.open(verify=False) as stored:
            if replace(stored.provenance, kind=INDEX).key != Artifact.at(index.path).seal.key:
                raise stale(work)
        return cls(work, index, trials), subjects

    def trials_of(self, subject: Subject) -> Trials:
        return load_for_object(self.trials, "trials", Trials, subject)

    def detail_of(self, subject: Subject, extent: tuple[float, float]) -> Detail:
        if not (path := subject.shard_path("extract")).exists():
            raise stale(self.work)
        with suspecting_damage(path), Artifact.at(path).open(verify=False) as stored:
            return Detail.of(stored.load(Tracks, "tracks", mapped=True), extent)


def passing(trials: Trials, model: Model, numbers: dict[str, int]) -> np.ndarray:
    """Which trials (T,) pass their object's thresholds. `numbers` are by content; a removed object has none."""
    tried, decision = np.array([numbers.get(content, -1) for content in trials.candidate], int), model.decision
    retrieved = (tried >= 0) & (trials.retrieval >= decision.retrieval[tried])
    return retrieved & (decision.odds(trials.evidence, tried) >= decision.verification[tried])


def tally_of(trials: Trials, passed: np.ndarray, model: Model, views: int) -> Tally:
    """What a query would have answered in the first `views`. Later ones are decoys and crumpled copies."""
    merits = np.asarray(Evidence(*trials.evidence.T).merit)
    own, rival = np.full((2, views), -np.inf)
    for best, rows in ((own, trials.right), (rival, trials.staged & model.config.query.appearance)):
        counted = rows & passed & (trials.view < views)
        np.maximum.at(best, trials.view[counted], merits[counted])
    size_px = trials.size_px[:views]
    return Tally(size_px[size_px > 0], (own > rival)[size_px > 0], int(np.count_nonzero(rival > own)))


def numbers_of(model: Model) -> dict[str, int]:
    return {content: number for number, content in enumerate(model.contents)}


@dataclass(frozen=True)
class Doubtful:
    """The objects that may be poor. The thresholds stage notes them, so that a summary need not read every trial."""

    numbers: np.ndarray  # (N,) int64

    @classmethod
    def of(cls, trials: Sequence[Trials], model: Model) -> "Doubtful":
        numbers, views = numbers_of(model), model.config.render.validation.views
        return cls(np.flatnonzero([tally_of(it, passing(it, model, numbers), model, views).doubtful for it in trials]))


def summary(work: Path) -> list[str]:
    """Lines that name the poor objects."""
    training, subjects = Training.at(work)
    index = training.index.open().index
    model, names, poor = index.model, first_ids(index), []
    numbers, views = numbers_of(model), model.config.render.validation.views
    for number in training.trials.load(Doubtful, "doubtful").numbers.tolist():
        trials = training.trials_of(subjects[number])
        tally = tally_of(trials, passing(trials, model, numbers), model, views)
        if grade(detail := training.detail_of(subjects[number], model.gallery.extent(number)), tally) == POOR:
            poor.append((len(detail), names[number], number, reasons(detail, tally, model.gallery.thumbnail(number))))
    if not poor:
        return ["No object is graded poor; `bovw-sft inspect` has the grades and look-alikes"]
    lines = [
        f"  {index.listing.ids[row]}: {', '.join(why)}"
        for _, _, number, why in sorted(poor)
        for row in index.listing.rows(number)
    ]
    heading = f"{len(lines)} object{' is' if len(lines) == 1 else 's are'} graded poor, and will often be missed:"
    rest = f"the other {len(lines) - _NAMED}" if len(lines) > _NAMED else "the details"
    return [heading, *lines[:_NAMED], f"`bovw-sft inspect` has {rest}"]
