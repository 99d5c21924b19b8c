"""Deformable outlier rejection.

A bent page is locally affine, so true matches predict their neighbours. The best supported match seeds a warp, which
grows outward and admits a match only where it predicts both its place and its frame.
"""

from dataclasses import dataclass

import numpy as np

from bovw_sft.features.matches import Matches
from bovw_sft.jit import kernel
from bovw_sft.sft.warp import Warp, observe, predict, seed_warp, uncertainty

_SEEDS = 64  # of the best matches, that are tried
_REACH = 0.35  # of the long side: how far one affine map holds
_PLACE_ERROR = 0.2  # of the distance between two matches
_FRAME_ERROR = 0.5  # relative difference between two Jacobians that still agree
_MIN_WEIGHT = 0.1  # what even the least distinctive match adds to a seed's support
_NOISE_PX, _NOISE_SHARE = 1.0, 0.005  # a match's error: a fixed part, and a share of the page's size in the photo
_GATE = 9.0  # squared standard deviations
_STAGES = (0.015, 0.025, 0.025, 0.04, 0.04, 0.06, 0.06, 0.1, 0.1)  # how unsure the warp may be, in page sizes
_SIZE_LIMITS_PX = (40.0, 2e4)  # of a page in a photo


@dataclass(frozen=True)
class Seed:
    """A match, and the neighbours that agree with it."""

    row: int
    support: float
    supporters: np.ndarray  # (M,) bool, the seed included


def find_seed(matches: Matches) -> Seed:
    """The best supported of at least one match."""
    return Seed(*_best_seed(matches.xy, matches.pixels, matches.jacobian, matches.weight))


def grow_warp(matches: Matches, seed: Seed, extent: tuple[float, float]) -> tuple[Warp, np.ndarray]:
    """The warp, and which matches (M,) are its inliers."""
    jacobian = matches.jacobian[seed.supporters].mean(axis=0)
    warp = seed_warp(extent, matches.xy[seed.row], matches.pixels[seed.row], jacobian)
    size_px = float(np.sqrt((jacobian**2).sum() / 2))
    belief = warp.columns, warp.mean, warp.covariance
    return warp, _grow(*belief, matches.xy, matches.pixels, matches.jacobian, seed.row, seed.supporters, size_px)


@kernel
def _best_seed(
    xy: np.ndarray, pixels: np.ndarray, jacobian: np.ndarray, weight: np.ndarray
) -> tuple[int, float, np.ndarray]:
    f = np.float32
    x, y, px, py = xy[:, 0].copy(), xy[:, 1].copy(), pixels[:, 0].copy(), pixels[:, 1].copy()
    a, b, c, d = jacobian[:, 0, 0].copy(), jacobian[:, 0, 1].copy(), jacobian[:, 1, 0].copy(), jacobian[:, 1, 1].copy()
    agrees, supporters = np.zeros(len(x), np.bool_), np.zeros(len(x), np.bool_)
    best_row, best = 0, 0.0
    for s in range(min(len(x), _SEEDS)):
        sx, sy, spx, spy, sa, sb, sc, sd = x[s], y[s], px[s], py[s], a[s], b[s], c[s], d[s]
        norm = sa * sa + sb * sb + sc * sc + sd * sd
        if not 2 * _SIZE_LIMITS_PX[0] ** 2 < norm < 2 * _SIZE_LIMITS_PX[1] ** 2:
            continue
        total = f(0)
        for n in range(len(x)):
            dx, dy, ex, ey = x[n] - sx, y[n] - sy, px[n] - spx, py[n] - spy
            miss_x = ex - f(0.5) * ((sa + a[n]) * dx + (sb + b[n]) * dy)
            miss_y = ey - f(0.5) * ((sc + c[n]) * dx + (sd + d[n]) * dy)
            apart = ex * ex + ey * ey
            frame_gap = (a[n] - sa) ** 2 + (b[n] - sb) ** 2 + (c[n] - sc) ** 2 + (d[n] - sd) ** 2
            agrees[n] = (
                (dx * dx + dy * dy < f(_REACH**2))
                & (apart > f(9))  # not the same keypoint in another orientation
                & (miss_x * miss_x + miss_y * miss_y < f(_PLACE_ERROR**2) * apart + f(4))
                & (frame_gap < f(_FRAME_ERROR**2) * norm)
            )
            total += (weight[n] + f(_MIN_WEIGHT)) * f(agrees[n])
        if total > 0 and total + weight[s] > best:
            best_row, best = s, total + weight[s]
            supporters[:] = agrees
    supporters[best_row] = True
    return best_row, best, supporters


@kernel
def _grow(
    columns: int,
    mean: np.ndarray,
    covariance: np.ndarray,
    xy: np.ndarray,
    pixels: np.ndarray,
    jacobian: np.ndarray,
    seed: int,
    supporters: np.ndarray,
    size_px: float,
) -> np.ndarray:
    noise = _NOISE_PX**2 + (_NOISE_SHARE * size_px) ** 2
    weights = np.empty(16, np.float32)
    inliers = np.zeros(len(xy), np.bool_)
    nearest_first = np.argsort((xy[:, 0] - xy[seed, 0]) ** 2 + (xy[:, 1] - xy[seed, 1]) ** 2)
    for stage in range(-2, len(_STAGES)):  # the seed, then its supporters, then any match
        doubt = np.inf if stage < 0 else (_STAGES[stage] * size_px) ** 2
        for n in nearest_first:
            if inliers[n] or (stage == -2 and n != seed) or (stage == -1 and not supporters[n]):
                continue
            first, px, py, (a, b, c, d) = predict(columns, mean, float(xy[n, 0]), float(xy[n, 1]), weights)
            miss = (pixels[n, 0] - px) ** 2 + (pixels[n, 1] - py) ** 2
            own = jacobian[n]
            frame_gap = (own[0, 0] - a) ** 2 + (own[0, 1] - b) ** 2 + (own[1, 0] - c) ** 2 + (own[1, 1] - d) ** 2
            if miss > _GATE * (doubt + noise) or (
                stage >= 0 and frame_gap > _FRAME_ERROR**2 * (a * a + b * b + c * c + d * d)
            ):
                continue
            variance = uncertainty(columns, covariance, first, weights)[0]
            if variance > doubt or miss > _GATE * (variance + noise):
                continue
            inliers[n] = True
            if variance > 0.5 * noise:  # otherwise the match says little that is new
                observe(columns, mean, covariance, first, weights, (1.0, 0.0), float(pixels[n, 0]), noise)
                observe(columns, mean, covariance, first, weights, (0.0, 1.0), float(pixels[n, 1]), noise)
    for n in np.flatnonzero(inliers):
        _, px, py, _ = predict(columns, mean, float(xy[n, 0]), float(xy[n, 1]), weights)
        inliers[n] = (pixels[n, 0] - px) ** 2 + (pixels[n, 1] - py) ** 2 < _GATE * noise
    return inliers
