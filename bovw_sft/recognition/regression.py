"""Logistic regression with an offset for each object, all drawn towards a prior."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bovw_sft.recognition.decision import PRECISION, probability, terms

NO_OBJECT = -1
_OFFSET_PRECISION = 2.0**-2  # objects are expected to differ by so many log-odds
_MOST_STEPS, _CONVERGED = 60, 1e-7
_CHUNK = 20_000  # rows whose terms are held at once


@dataclass(frozen=True)
class Examples:
    """Arrays are (T,) unless stated."""

    evidence: np.ndarray  # (T, E)
    right: np.ndarray  # bool
    share: np.ndarray  # how much each counts
    number: np.ndarray  # the object whose offset applies, or NO_OBJECT


def fit_odds(examples: list[Examples], prior: np.ndarray, objects: int) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest weights and offsets (objects,), by Newton's method."""
    precision = np.r_[PRECISION, np.full(objects, _OFFSET_PRECISION)]
    start = best = np.r_[prior, np.zeros(objects)]
    least, step = np.inf, np.zeros_like(best)
    for _ in range(_MOST_STEPS):
        moved = best - step - start
        cost, gradient, top, diagonal = _derivatives(examples, best - step, len(prior))
        cost += precision @ moved**2 / 2
        if cost > least * (1 + 1e-9):
            step /= 2
            continue
        least, best = cost, best - step
        top[:, : len(prior)] += np.diag(PRECISION)
        step = _solve(top, diagonal + _OFFSET_PRECISION, gradient + precision * moved)
        if np.abs(step).max() < _CONVERGED:
            break
    weights, offsets = np.split(best.round(4), [len(prior)])  # so that the order in which threads add changes no index
    return weights + 0.0, offsets + 0.0  # nor the sign of a zero


def _derivatives(
    examples: list[Examples], values: np.ndarray, size: int
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The cost, its gradient, the rows of its Hessian that belong to the `size` weights, and the offsets' diagonal."""
    objects = len(values) - size
    cost, gradient, top, diagonal = 0.0, np.zeros_like(values), np.zeros((size, len(values))), np.zeros(objects)
    chunks = [(it, slice(at, at + _CHUNK)) for it in examples for at in range(0, len(it.right), _CHUNK)]
    for it, rows in chunks:
        design, right, share, number = terms(it.evidence[rows]), it.right[rows], it.share[rows], it.number[rows]
        (owned,) = np.nonzero(number != NO_OBJECT)
        members = sparse.csr_array((np.ones(len(owned)), (number[owned], owned)), (objects, len(design)))
        odds = design @ values[:size] + members.T @ values[size:]
        guess = probability(odds)
        error, slope = share * (guess - right), share * guess * (1 - guess)
        cost += share @ np.logaddexp(0, np.where(right, -odds, odds))
        gradient += np.r_[error @ design, members @ error]
        weighted = design * slope[:, None]
        top += np.hstack([weighted.T @ design, (members @ weighted).T])
        diagonal += members @ slope
    return cost, gradient, top, diagonal


def _solve(top: np.ndarray, diagonal: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Offsets do not meet each other, so they are eliminated first, and the time is linear in their number."""
    (own, cross), (first, rest) = np.hsplit(top, [len(top)]), np.split(gradient, [len(top)])
    step = np.linalg.solve(own - (cross / diagonal) @ cross.T, first - cross @ (rest / diagonal))
    return np.r_[step, (rest - step @ cross) / diagonal]
