"""The warp from a page to a photo: a cubic B-spline whose control points are a Gaussian belief.

A prior says how paper bends, and each observation updates the belief as in a Kalman filter. The warp thus knows how
sure it is at every point, which decides what counts as an outlier there and how far to search.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bovw_sft.jit import inlined, kernel

_CELLS = 7  # along the long side
# Departures from an affine map as (standard deviation, correlation length), in long sides: perspective and the main
# bend, then waves and creases, then wrinkles.
_BENDS = ((0.16, 0.6), (0.04, 0.25), (0.012, 0.1))
_FOLDS = ((0.16, 0.6), (0.1, 0.25), (0.05, 0.1))  # the same for a sheet that doubles back or is crumpled
_SLOPE_ERROR = 0.2  # of the derivative that one pair of keypoint frames gives


@dataclass(frozen=True)
class Warp:
    """Page points are in units of the long side. The arrays are updated in place."""

    columns: int  # of control points
    mean: np.ndarray  # (2 N,) float32 pixels: every x, then every y
    covariance: np.ndarray  # (2 N, 2 N) float32

    def __call__(self, xy: np.ndarray) -> np.ndarray:
        """Page points (M, 2) to pixels (M, 2)."""
        return _predict_all(self.columns, self.mean, np.ascontiguousarray(xy, np.float32))


@lru_cache(maxsize=32)
def _prior(columns: int, rows: int, folded: bool) -> tuple[np.ndarray, np.ndarray]:
    """The control points' places on the page, and the covariance of their bending."""
    places = (np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1).reshape(-1, 2) - 1) / _CELLS
    squared = ((places[:, None] - places) ** 2).sum(axis=-1)
    terms = _FOLDS if folded else _BENDS
    covariance = np.sum([size**2 * np.exp(-squared / (2 * length**2)) for size, length in terms], axis=0)
    return places.astype(np.float32), covariance.astype(np.float32)


def seed_warp(
    extent: tuple[float, float], xy: np.ndarray, pixel: np.ndarray, jacobian: np.ndarray, folded: bool = False
) -> Warp:
    """The belief that one match suggests, before the match itself is observed."""
    columns, rows = (max(int(np.ceil(side * _CELLS - 1e-6)), 1) + 3 for side in extent)
    places, bending = _prior(columns, rows, folded)
    offsets, count = places - xy, len(places)
    block = (bending + np.float32(_SLOPE_ERROR**2) * (offsets @ offsets.T)) * ((jacobian**2).sum() / 2)
    covariance = np.zeros((2 * count, 2 * count), np.float32)
    covariance[:count, :count] = covariance[count:, count:] = block
    return Warp(columns, (offsets @ jacobian.T + pixel).T.flatten(), covariance)


@inlined
def _spline(t: float) -> tuple[tuple[float, float, float, float], tuple[float, float, float, float]]:
    """The four basis functions within a cell, and their derivatives."""
    s = 1 - t
    values = (s**3 / 6, (3 * t**3 - 6 * t**2 + 4) / 6, (3 * s**3 - 6 * s**2 + 4) / 6, t**3 / 6)
    return values, (-(s**2) / 2, 1.5 * t**2 - 2 * t, 2 * s - 1.5 * s**2, t**2 / 2)


@inlined
def predict(
    columns: int, mean: np.ndarray, x: float, y: float, weights: np.ndarray
) -> tuple[int, float, float, tuple[float, float, float, float]]:
    """At one page point: the first control point that it depends on, its pixel, and the row-major Jacobian.

    Also fills `weights` (16,) for `uncertainty` and `observe`.
    """
    count = len(mean) // 2
    column = min(max(int(x * _CELLS), 0), columns - 4)
    row = min(max(int(y * _CELLS), 0), count // columns - 4)
    across, across_slope = _spline(x * _CELLS - column)
    down, down_slope = _spline(y * _CELLS - row)
    first = row * columns + column
    px = py = a = b = c = d = 0.0
    for j in range(4):
        for i in range(4):
            cx, cy = mean[first + j * columns + i], mean[count + first + j * columns + i]
            weight, by_x, by_y = across[i] * down[j], across_slope[i] * down[j], across[i] * down_slope[j]
            weights[4 * j + i] = weight
            px, py = px + weight * cx, py + weight * cy
            a, b, c, d = a + by_x * cx, b + by_y * cx, c + by_x * cy, d + by_y * cy
    return first, px, py, (a * _CELLS, b * _CELLS, c * _CELLS, d * _CELLS)


@inlined
def uncertainty(columns: int, covariance: np.ndarray, first: int, weights: np.ndarray) -> tuple[float, float, float]:
    """The covariance xx, xy, yy of a predicted pixel."""
    count = np.uint64(len(covariance) // 2)
    xx = xy = yy = np.float32(0)
    for m in range(16):
        row = np.uint64(first + m // 4 * columns + m % 4)
        for n in range(16):
            column, weight = np.uint64(first + n // 4 * columns + n % 4), weights[m] * weights[n]
            xx += weight * covariance[row, column]
            xy += weight * covariance[row, count + column]
            yy += weight * covariance[count + row, count + column]
    return max(xx, 0.0), float(xy), max(yy, 0.0)  # type: ignore[return-value]


@kernel
def observe(
    columns: int,
    mean: np.ndarray,
    covariance: np.ndarray,
    first: int,
    weights: np.ndarray,
    direction: tuple[float, float],
    value: float,
    variance: float,
) -> None:
    """Learn that the dot product of a point's pixel with `direction` is `value`, give or take."""
    size = len(mean)
    gain = np.zeros(size, np.float32)
    expected, spread = 0.0, variance
    for n in range(32):
        at = n // 16 * (size // 2) + first + n % 16 // 4 * columns + n % 4
        weight, row = np.float32(weights[n % 16] * direction[n // 16]), covariance[at]
        expected += weight * mean[at]
        for k in range(size):
            gain[k] += weight * row[k]
    for n in range(32):
        spread += (
            weights[n % 16] * direction[n // 16] * gain[n // 16 * (size // 2) + first + n % 16 // 4 * columns + n % 4]
        )
    spread = max(spread, variance)
    for n in range(size):
        share = np.float32(gain[n] / spread)
        mean[n] += share * (value - expected)
        for k in range(size):
            covariance[n, k] -= share * gain[k]


@kernel
def _predict_all(columns: int, mean: np.ndarray, xy: np.ndarray) -> np.ndarray:
    pixels = np.empty_like(xy)
    weights = np.empty(16, np.float32)
    for n in range(len(xy)):
        _, pixels[n, 0], pixels[n, 1], _ = predict(columns, mean, float(xy[n, 0]), float(xy[n, 1]), weights)
    return pixels
