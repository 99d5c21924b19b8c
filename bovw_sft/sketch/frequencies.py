"""Approximating several Gaussian kernels by sums of cosines that share their frequencies.

Frequencies are in radians a long side. Every fit minimises the sum of the kernels' worst errors, by linear programs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import linprog, minimize_scalar

_GAPS = np.linspace(0, 1, 51)  # the differences of position at which the kernels must hold
_POOL = np.arange(0, 30, 0.5)  # the narrowest kernel's spectrum has fallen to 0.2% at the top
_SHARING = 0.05  # the price of a frequency's largest weight, against the errors
_REACHES = (1.0, 1.0, 0.5, 0.5, 0.5, 0.25, 0.25, 0.1, 0.1, 0.03)  # how far each refit may move a frequency
_PERIODS = 1.0, 2.0  # between which the best harmonics lie: a shorter one would repeat the peak within the gaps


@dataclass(frozen=True)
class Spectrum:
    frequencies: np.ndarray  # (F,) rising from 0
    weights: np.ndarray  # (K, F) not negative
    errors: np.ndarray  # (K,) each kernel's worst


def joint_spectrum(sigmas: Sequence[float], count: int) -> Spectrum:
    """`count` frequencies chosen from a pool for all the kernels at once, then merged and moved to fit best."""
    spectrum = _solve(sigmas, _merged(_POOL, _solve(sigmas, _POOL, sharing=_SHARING).weights.max(axis=0), count))
    for reach in _REACHES:
        moved = _solve(sigmas, _solve(sigmas, spectrum.frequencies, around=spectrum.weights, reach=reach).frequencies)
        spectrum = min(spectrum, moved, key=lambda fit: fit.errors.sum())
    return spectrum


def harmonic_spectrum(sigmas: Sequence[float], count: int) -> Spectrum:
    """The first `count` multiples of the one frequency that suits the kernels best."""

    def fit(period: float) -> Spectrum:
        return _solve(sigmas, np.arange(count) * 2 * np.pi / period)

    return fit(minimize_scalar(lambda period: fit(period).errors.sum(), bounds=_PERIODS, options={"xatol": 2e-3}).x)


def _merged(pool: np.ndarray, masses: np.ndarray, count: int) -> np.ndarray:
    """(count,) frequency 0, and the others that the pool's used entries leave when the closest are joined."""
    used = (masses > 1e-6) & (pool > 0)
    places, mass = [0.0, *pool[used]], [1.0, *masses[used]]
    while len(places) > count:
        left, right = np.array(mass[:-1]), np.array(mass[1:])
        at = int(np.argmin(np.diff(places) ** 2 * left * right / (left + right)))
        pair = slice(at, at + 2)
        places[pair], mass[pair] = [np.average(places[pair], weights=mass[pair]) if at else 0.0], [sum(mass[pair])]
    return np.array(places)


def _solve(
    sigmas: Sequence[float],
    frequencies: np.ndarray,
    sharing: float = 0.0,
    around: np.ndarray | None = None,
    reach: float = 0.0,
) -> Spectrum:
    """The best weights. Given the last ones, `around` (K, F), the frequencies move too, to first order.

    The unknowns are the weights (K F), the errors (K), each frequency's largest weight (F) and its move (F).
    """
    kernels, count = len(sigmas), len(frequencies)
    phases = np.outer(_GAPS, frequencies)
    wanted = np.exp(-0.5 * (_GAPS / np.array(sigmas)[:, None]) ** 2).ravel()
    values = block_diag(*[np.cos(phases)] * kernels)
    errors = np.repeat(np.eye(kernels), len(_GAPS), axis=0)
    unused = np.zeros((len(wanted), count))
    slopes = unused if around is None else np.vstack(around[:, None] * -_GAPS[:, None] * np.sin(phases))
    size = kernels * count
    largest = np.tile(np.eye(count), (kernels, 1))
    rows = np.block(
        [
            [values, -errors, unused, slopes],
            [-values, -errors, unused, -slopes],
            [np.eye(size), np.zeros((size, kernels)), -largest, np.zeros((size, count))],
        ]
    )
    prices = np.repeat([0, 1, sharing, 0], [size, kernels, count, count])
    bounds = [(0, None)] * (size + kernels + count) + [(0, 0)] + [(-reach, reach)] * (count - 1)
    found = linprog(prices, rows, np.concatenate([wanted, -wanted, np.zeros(size)]), bounds=bounds).x
    return Spectrum(frequencies + found[-count:], found[:size].reshape(kernels, count), found[size : size + kernels])
