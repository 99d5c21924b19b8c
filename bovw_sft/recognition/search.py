"""Verify a photo's hypotheses, best first, and let those that pass compete for its pixels."""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from bovw_sft.features.matches import Matches
from bovw_sft.features.seeds import Seed, find_seed
from bovw_sft.jit import kernel
from bovw_sft.retrieval.ranking import Hypothesis
from bovw_sft.sft.verification import Fit

_CELL_PX = 8
_RIVAL_SUPPORT = 0.3  # of an accepted page's support: what a look-alike needs to be tried on the same pixels
_TAKEN = 0.5  # share of a fit's points on another's pixels from which the two are rivals
_SAME_PLACE = 0.03  # of the page's long side
_ATTEMPTS = 2  # failures of one object, whose best seed may be a false one


@dataclass(frozen=True)
class Candidate:
    """A verified hypothesis."""

    number: int
    support: float  # of its seed
    fit: Fit
    odds: float  # logarithm of the odds that it is right
    accepted: bool


Verifier = Callable[[int, Matches, Seed], Candidate | None]


class Territory:
    """The pixels that accepted pages explain, each with a value."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._cells = np.zeros((shape[0] // _CELL_PX + 1, shape[1] // _CELL_PX + 1), np.float32)

    def claim(self, fit: Fit, value: float) -> None:
        reach = min(int(0.75 * fit.spacing_px / _CELL_PX + 0.5), 12)
        _raise_around(self._cells, *self._locate(fit.pixels), reach, float(value))

    def at(self, pixels: np.ndarray) -> np.ndarray:
        return self._cells.ravel()[np.ravel_multi_index(self._locate(pixels), self._cells.shape, mode="clip")]

    def _locate(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (pixels[:, 1] / _CELL_PX).astype(np.intp), (pixels[:, 0] / _CELL_PX).astype(np.intp)


@kernel
def _raise_around(cells: np.ndarray, rows: np.ndarray, columns: np.ndarray, reach: int, value: float) -> None:
    for n in range(len(rows)):
        for row in range(max(rows[n] - reach, 0), min(rows[n] + reach + 1, cells.shape[0])):
            for column in range(max(columns[n] - reach, 0), min(columns[n] + reach + 1, cells.shape[1])):
                cells[row, column] = max(cells[row, column], value)


def verify_best_first(
    hypotheses: Iterable[Hypothesis],
    verify: Verifier,
    min_support: np.ndarray,
    most_failures: int,
    shape: tuple[int, ...],
) -> list[Candidate]:
    """Candidates, accepted or not. An object is queued again with its unexplained matches, as it may have copies."""
    queue: list[tuple[float, int, Matches, Seed, int]] = []
    territory, candidates, failures = Territory(shape), [], 0

    def offer(number: int, matches: Matches, attempts: int) -> None:
        if len(matches) > 1 and attempts and (seed := find_seed(matches)).support >= min_support[number]:
            heapq.heappush(queue, (-seed.support, number, matches, seed, attempts))

    for hypothesis in hypotheses:
        offer(hypothesis.number, hypothesis.matches, _ATTEMPTS)
    while queue and failures < most_failures:
        _, number, matches, seed, attempts = heapq.heappop(queue)
        outranked = territory.at(matches.pixels) * _RIVAL_SUPPORT > seed.support
        if outranked[seed.supporters].mean() > _TAKEN:
            offer(number, matches[~outranked], attempts)
            continue
        candidate = verify(number, matches, seed)
        spent = seed.supporters.copy()
        if candidate:
            candidates.append(candidate)
            spent |= candidate.fit.inliers
        if candidate and candidate.accepted:
            territory.claim(candidate.fit, seed.support)
            own = Territory(shape)
            own.claim(candidate.fit, 1)
            spent |= own.at(matches.pixels) > 0
        else:
            failures, attempts = failures + 1, attempts - 1
        offer(number, matches[~spent], attempts)
    return candidates


def winners(candidates: Iterable[Candidate], shape: tuple[int, ...]) -> list[Candidate]:
    """The accepted candidates, best first, less those whose pixels a better one explains."""
    territory = Territory(shape)
    kept: list[Candidate] = []
    for candidate in sorted((c for c in candidates if c.accepted), key=lambda c: -c.fit.evidence.merit):
        same_sheet = any(other.number == candidate.number and _coincide(other.fit, candidate.fit) for other in kept)
        if not same_sheet and territory.at(candidate.fit.pixels).mean() < _TAKEN:
            territory.claim(candidate.fit, 1)
            kept.append(candidate)
    return sorted(kept, key=lambda c: -c.odds)


def are_rivals(first: Candidate, second: Candidate, shape: tuple[int, ...]) -> bool:
    """Whether the second lies mostly on the pixels of the first."""
    territory = Territory(shape)
    territory.claim(first.fit, 1)
    return bool(territory.at(second.fit.pixels).mean() >= _TAKEN)


def _coincide(first: Fit, second: Fit) -> bool:
    """Whether two fits of one page are two parts of one sheet, as on either side of a fold, rather than two copies."""
    gap_px = np.median(np.linalg.norm(first.warp(second.xy) - second.pixels, axis=1))
    if gap_px < 0.25 * np.ptp(first.pixels, axis=0).max():
        return True
    # Or they show different parts of the page, no farther apart than a sheet that cannot stretch allows.
    shown_twice = (np.abs(second.xy[:, None] - first.xy).max(axis=2).min(axis=1) < _SAME_PLACE).mean()
    size_px = np.sqrt(first.pixels.var(axis=0).sum() / (first.xy.var(axis=0).sum() + 1e-9))
    apart_px = np.linalg.norm(first.pixels.mean(axis=0) - second.pixels.mean(axis=0))
    return bool(
        shown_twice < _TAKEN and apart_px < 1.3 * size_px * np.linalg.norm(first.xy.mean(0) - second.xy.mean(0))
    )
