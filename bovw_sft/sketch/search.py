"""The scan of all descriptors: one projection for every picture, the other for some, and both axes for a shortlist."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.sketch.descriptor import BOTH, Codes
from bovw_sft.sketch.polynomial import Polynomials

SHORTLIST = 20_000  # the published 50,000 of 1.2 million keep no more of the best 25
_FIRST_CUT = 3  # shortlists that survive the first projection
_LINE_BLOCK, _SURFACE_BLOCK = 1024, 96  # pictures whose scores fit a core's own cache
_GATHER = 32 * _SURFACE_BLOCK


@dataclass(frozen=True)
class Located:
    """Pictures, best first, and the pose in which the sketch scores best in each."""

    rows: np.ndarray  # (N,)
    scores: np.ndarray  # (N,)
    stretches: np.ndarray  # (N, 2) the factors on x and y; the first is negative if mirrored
    shifts: np.ndarray  # (N, 2) in long sides from the picture's centre


def search(query: Polynomials, codes: Codes, count: int, shortlist: int = SHORTLIST) -> Located:
    """The best `count` pictures. With a `shortlist` as long as the index, the search is exhaustive."""
    shortlist = max(shortlist, count)
    rows = np.arange(len(codes))
    if len(codes) > shortlist:
        rows = _shortlist(query, codes, shortlist)
    if len(rows) > count:
        rows = rows[best(_surface_scores(query, codes, rows), count)]
    return locate(query, codes, rows)


def locate(query: Polynomials, codes: Codes, rows: np.ndarray) -> Located:
    """Score the given pictures in 2D, and say where."""
    scores, poses = np.empty(len(rows), np.float32), np.empty(len(rows), int)
    for start in range(0, len(rows), _SURFACE_BLOCK):
        block = slice(start, start + _SURFACE_BLOCK)
        surfaces = query.surfaces(codes.values[:, rows[block]]) * query.inverse_norms(codes, BOTH, rows[block])
        flat = surfaces.reshape(-1, surfaces.shape[-1])
        scores[block], poses[block] = flat.max(axis=0), flat.argmax(axis=0)
    order = np.argsort(-scores, kind="stable")
    x, y, variant = np.unravel_index(poses[order], (len(query.shifts), len(query.shifts), len(query.kernels)))
    shifts = query.shifts[np.column_stack([x, y])]
    return Located(rows[order], scores[order], np.array(query.stretches)[variant], shifts)


def best(scores: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` highest scores, in rising order of position."""
    if count >= len(scores):
        return np.arange(len(scores))
    cut = np.partition(scores, -count)[-count]
    chosen = scores > cut
    chosen[np.flatnonzero(scores == cut)[: count - np.count_nonzero(chosen)]] = True
    return np.flatnonzero(chosen)


def _shortlist(query: Polynomials, codes: Codes, size: int) -> np.ndarray:
    first, second = query.axes()
    scores = _line_scores(query, codes, first, None)
    rows = best(scores.max(axis=0), _FIRST_CUT * size)
    both = scores.take(rows, axis=1) + _line_scores(query, codes, second, rows)  # one variant must suit both axes
    return rows[best(both.max(axis=0), size)]


def _line_scores(query: Polynomials, codes: Codes, view: int, rows: np.ndarray | None) -> np.ndarray:
    """(V, N) the best score over the shifts along one axis, for `rows` or for all pictures."""
    components, table = query.projection(view)
    variants, steps, _ = table.shape
    table = table.transpose(1, 0, 2).reshape(steps * variants, -1)
    scores = np.empty((variants, len(codes) if rows is None else len(rows)), np.float32)
    values, norms = codes.values, codes.inverse_norms[view]
    if rows is not None:
        values, norms = np.array([values[component].take(rows) for component in components]), norms.take(rows, axis=1)
        components = np.arange(len(components))
    for start in range(0, scores.shape[1], _LINE_BLOCK):
        block = slice(start, start + _LINE_BLOCK)
        lines = (table @ values[components, block].astype(np.float32)).reshape(steps, variants, -1)
        np.multiply(lines.max(axis=0), norms[query.kernels, block], out=scores[:, block])
    return scores


def _surface_scores(query: Polynomials, codes: Codes, rows: np.ndarray) -> np.ndarray:
    """(N,) the best score over all variants and shifts."""
    peaks = np.empty((len(query.kernels), len(rows)), np.float32)
    for first in range(0, len(rows), _GATHER):
        values = codes.values.take(rows[first : first + _GATHER], axis=1)
        for start in range(0, values.shape[1], _SURFACE_BLOCK):
            surfaces = query.surfaces(values[:, start : start + _SURFACE_BLOCK])
            peaks[:, first + start : first + start + _SURFACE_BLOCK] = surfaces.max(axis=(0, 1))
    return (peaks * query.inverse_norms(codes, BOTH, rows)).max(axis=0)
