"""Pair a photo's answers with the objects that it truly shows, and sum many photos up."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bovw_sft.evaluation.metrics import average_precision

_IN_PLACE = 0.3  # of the object's size in the photo: how far a right answer's median point may lie from the truth
_FEWEST_POINTS = 4  # with fewer, only the name is checked


@dataclass(frozen=True)
class Label:
    """An object that a photo shows."""

    object: str
    optional: bool = False  # too little of it shows, so it counts neither way
    uv: np.ndarray | None = None  # (N, 2) some of its points
    pixels: np.ndarray | None = None  # (N, 2) where they truly are
    xyz_mm: np.ndarray | None = None  # (N, 3) and in the camera frame
    visible: float | None = None  # share of its area

    @property
    def located(self) -> bool:
        """Whether it has enough points to say where it is."""
        return self.uv is not None and self.pixels is not None and len(self.uv) >= _FEWEST_POINTS


@dataclass(frozen=True)
class Answer:
    """A page that was fitted to a photo."""

    object: str
    odds: float
    accepted: bool  # whether a query reports it
    warp: Callable[[np.ndarray], np.ndarray]  # uv (N, 2) to pixels (N, 2)


@dataclass(frozen=True)
class Verdict:
    """On one answer, or on an object that got none."""

    object: str
    present: bool
    reported: bool
    odds: float | None  # None if nothing was fitted
    label: int | None = None  # its place among the photo's labels
    answer: int | None = None  # and among its answers


@dataclass(frozen=True)
class Figures:
    """Shares are in percent, and None where there is nothing to divide by."""

    photos: int
    objects: int  # that should have been found
    found: int
    wrong: int
    precision: float | None
    recall: float | None
    mean_ap: float | None  # over the catalogue's objects that occur
    median_ap: float | None
    mean_query_ap: float | None  # over the photos that show an object
    median_query_ap: float | None


def judge(labels: Sequence[Label], answers: Iterable[Answer]) -> list[Verdict]:
    """Pair one to one, the reported and the best first. An answer needs the right name and the right place."""
    free, verdicts = dict(enumerate(labels)), []
    for at, answer in sorted(enumerate(answers), key=lambda it: (not it[1].accepted, -it[1].odds)):
        offsets = {n: _offset(label, answer) for n, label in free.items() if label.object == answer.object}
        near = [n for n, offset in offsets.items() if offset < _IN_PLACE or free[n].optional]
        nearest = min(near, key=offsets.__getitem__, default=None)
        if nearest is None or not free.pop(nearest).optional:
            verdicts.append(Verdict(answer.object, nearest is not None, answer.accepted, answer.odds, nearest, at))
    return verdicts + [Verdict(label.object, True, False, None, n) for n, label in free.items() if not label.optional]


def _offset(label: Label, answer: Answer) -> float:
    if label.uv is None or label.pixels is None or not label.located:
        return 0.0
    gaps_px = np.linalg.norm(answer.warp(label.uv) - label.pixels, axis=1)
    return float(np.median(gaps_px) / max(np.ptp(label.pixels, axis=0).max(), 1.0))


def sum_up(photos: Sequence[Sequence[Verdict]]) -> Figures:
    verdicts = [verdict for photo in photos for verdict in photo]
    counts = Counter((verdict.present, verdict.reported) for verdict in verdicts)
    found, missed, wrong = counts[True, True], counts[True, False], counts[False, True]
    return Figures(
        len(photos),
        found + missed,
        found,
        wrong,
        100 * found / (found + wrong) if found + wrong else None,
        100 * found / (found + missed) if found + missed else None,
        *_mean_and_median(average_precisions(verdicts).values()),
        *_mean_and_median(map(ranking_precision, photos)),
    )


def _mean_and_median(values: Iterable[float | None]) -> tuple[float | None, float | None]:
    known = [value for value in values if value is not None]
    return (float(np.mean(known)), float(np.median(known))) if known else (None, None)


def by_object(verdicts: Iterable[Verdict]) -> dict[str, list[Verdict]]:
    groups = defaultdict(list)
    for verdict in verdicts:
        groups[verdict.object].append(verdict)
    return dict(sorted(groups.items()))


def average_precisions(verdicts: Iterable[Verdict]) -> dict[str, float]:
    """In percent, for each object that occurs."""
    precisions = {name: ranking_precision(own) for name, own in by_object(verdicts).items()}
    return {name: precision for name, precision in precisions.items() if precision is not None}


def ranking_precision(verdicts: Sequence[Verdict]) -> float | None:
    """Average precision in percent: how well the odds rank some fits, reported or not. None if no object is there."""
    right, wrong = fitted_odds(verdicts)
    present = sum(verdict.present for verdict in verdicts)
    return 100 * average_precision(right, wrong, missed=present - len(right)) if present else None


def fitted_odds(verdicts: Sequence[Verdict]) -> tuple[np.ndarray, np.ndarray]:
    """Of the right fits, and of the wrong ones."""
    fits = [verdict for verdict in verdicts if verdict.odds is not None]
    return np.array([it.odds for it in fits if it.present]), np.array([it.odds for it in fits if not it.present])
