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


def judge(labels: Sequence[Label], answers: Iterable[Answer]) -> list[Verdict]:
    """Pair one to one, the reported and the best first. An answer needs the right name and the right place."""
    free, verdicts = dict(enumerate(labels)), []
    for answer in sorted(answers, key=lambda it: (not it.accepted, -it.odds)):
        offsets = {n: _offset(label, answer) for n, label in free.items() if label.object == answer.object}
        near = [n for n, offset in offsets.items() if offset < _IN_PLACE or free[n].optional]
        if not near:
            verdicts.append(Verdict(answer.object, False, answer.accepted, answer.odds))
        elif not free.pop(min(near, key=offsets.__getitem__)).optional:
            verdicts.append(Verdict(answer.object, True, answer.accepted, answer.odds))
    return verdicts + [Verdict(label.object, True, False, None) for label in free.values() if not label.optional]


def _offset(label: Label, answer: Answer) -> float:
    if label.uv is None or label.pixels is None or len(label.uv) < _FEWEST_POINTS:
        return 0.0
    gaps_px = np.linalg.norm(answer.warp(label.uv) - label.pixels, axis=1)
    return float(np.median(gaps_px) / max(np.ptp(label.pixels, axis=0).max(), 1.0))


def sum_up(photos: Sequence[Sequence[Verdict]]) -> Figures:
    verdicts = [verdict for photo in photos for verdict in photo]
    counts = Counter((verdict.present, verdict.reported) for verdict in verdicts)
    found, missed, wrong = counts[True, True], counts[True, False], counts[False, True]
    precisions = list(average_precisions(verdicts).values())
    return Figures(
        len(photos),
        found + missed,
        found,
        wrong,
        100 * found / (found + wrong) if found + wrong else None,
        100 * found / (found + missed) if found + missed else None,
        float(np.mean(precisions)) if precisions else None,
        float(np.median(precisions)) if precisions else None,
    )


def average_precisions(verdicts: Iterable[Verdict]) -> dict[str, float]:
    """In percent, for each object that occurs: how well the odds rank its fits, reported or not."""
    odds: dict[tuple[str, bool], list[float]] = defaultdict(list)
    unfitted: Counter[str] = Counter()
    for verdict in verdicts:
        fitted = odds[verdict.object, verdict.present]
        if verdict.odds is None:
            unfitted[verdict.object] += 1
        else:
            fitted.append(verdict.odds)
    return {
        name: 100 * average_precision(np.array(odds[name, True]), np.array(odds[name, False]), missed=unfitted[name])
        for name in sorted(name for name, present in odds if present)
    }
