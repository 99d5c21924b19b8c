"""Local geometric agreement: a bent page is locally affine, so a true match predicts the true matches around it."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.features.matches import Matches
from bovw_sft.jit import kernel

FRAME_ERROR = 0.5  # relative difference between two Jacobians that still agree
_SEEDS = 96  # of the best matches, that are tried
_REACH = 0.35  # of the long side: how far one affine map holds
_PLACE_ERROR = 0.2  # of the distance between two matches
_MIN_WEIGHT = 0.1  # what even the least distinctive match adds to a seed's support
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


def group_supports(matches: Matches, starts: np.ndarray) -> np.ndarray:
    """The support (G,) of the best seed in each run of matches, given where the runs start (G + 1,)."""
    return _group_supports(matches.xy, matches.pixels, matches.jacobian, matches.weight, starts)


@kernel
def _group_supports(
    xy: np.ndarray, pixels: np.ndarray, jacobian: np.ndarray, weight: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    supports = np.zeros(len(starts) - 1)
    for group in range(len(supports)):
        start, end = starts[group], starts[group + 1]
        if end - start > 2:
            supports[group] = _best_seed(xy[start:end], pixels[start:end], jacobian[start:end], weight[start:end])[1]
    return supports


@kernel
def _best_seed(
    xy: np.ndarray, pixels: np.ndarray, jacobian: np.ndarray, weight: np.ndarray
) -> tuple[int, float, np.ndarray]:
    f = np.float32
    # Columns, padded with matches that agree with nothing, so that the inner loop is all whole vectors.
    count = len(xy)
    table = np.full((9, (count + 15) // 16 * 16), f(9))
    for n in range(count):
        table[0, n], table[1, n], table[2, n], table[3, n] = xy[n, 0], xy[n, 1], pixels[n, 0], pixels[n, 1]
        table[4, n], table[5, n] = jacobian[n, 0, 0], jacobian[n, 0, 1]
        table[6, n], table[7, n], table[8, n] = jacobian[n, 1, 0], jacobian[n, 1, 1], weight[n] + f(_MIN_WEIGHT)
    x, y, px, py, a, b, c, d = table[0], table[1], table[2], table[3], table[4], table[5], table[6], table[7]
    agrees, supporters = np.zeros(len(x), np.float32), np.zeros(count, np.bool_)
    best_row, best = 0, 0.0
    for s in range(min(count, _SEEDS)):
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
            agrees[n] = table[8, n] * f(
                (dx * dx + dy * dy < f(_REACH**2))
                & (apart > f(9))  # not the same keypoint in another orientation
                & (miss_x * miss_x + miss_y * miss_y < f(_PLACE_ERROR**2) * apart + f(4))
                & (frame_gap < f(FRAME_ERROR**2) * norm)
            )
            total += agrees[n]
        if total > 0 and total + weight[s] > best:
            best_row, best = s, total + weight[s]
            for n in range(count):
                supporters[n] = agrees[n] > 0
    supporters[best_row] = True
    return best_row, best, supporters
