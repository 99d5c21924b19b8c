"""Extrema of the difference of Gaussians, located to a fraction of a pixel and of a layer."""

import numpy as np

from bovw_sft.features.pyramid import LAYERS
from bovw_sft.jit import inlined, kernel

_MARGIN_PX = 3
_EDGE_RATIO = 12.0  # of principal curvatures; a little above Lowe's 10, since tilt stretches blobs
_PIXELS_AN_EXTREMUM = 6  # room for the densest patterns


@kernel
def find_extrema(octave: np.ndarray, contrast: float, start: int, end: int) -> np.ndarray:
    """Rows (N, 4) of x, y, layer and absolute response, for responses above `contrast` grey levels in some rows."""
    _, height, width = octave.shape
    start, end = max(start, _MARGIN_PX), min(end, height - _MARGIN_PX)
    found = np.empty((max(end - start, 0) * width // _PIXELS_AN_EXTREMUM + 1, 4), np.float32)
    count = 0
    rows = np.zeros((LAYERS + 2, 3, width), np.float32)  # the differences, three rolling rows of each
    flags = np.zeros((width + 7) // 8 * 8, np.uint8)
    flag_words = flags.view(np.uint64)
    for y in range(start - 1, end + 1):
        for layer in range(LAYERS + 2):
            row, upper, lower = rows[layer, y % 3], octave[layer + 1, y], octave[layer, y]
            for x in range(width):
                row[x] = upper[x] - lower[x]
        if y <= start:
            continue
        above, middle, below = (y - 2) % 3, (y - 1) % 3, y % 3
        for layer in range(1, LAYERS + 1):
            _flag_peaks(
                rows[layer, above], rows[layer, middle], rows[layer, below],
                rows[layer - 1, middle], rows[layer + 1, middle], np.float32(contrast), flags,
            )  # fmt: skip
            for word in range(len(flag_words)):
                if flag_words[word] == 0:
                    continue
                for x in range(max(8 * word + 1, _MARGIN_PX), min(8 * word + 9, width - _MARGIN_PX)):
                    if flags[x - 1] and count < len(found):
                        dx, dy, dlayer, response = _refine(rows, layer, above, middle, below, x)
                        if response > 0:
                            found[count, 0], found[count, 1] = x + dx, y - 1 + dy
                            found[count, 2], found[count, 3] = layer + dlayer, response
                            count += 1
    return found[:count]


@inlined
def _flag_peaks(
    above: np.ndarray,
    middle: np.ndarray,
    below: np.ndarray,
    finer: np.ndarray,
    coarser: np.ndarray,
    contrast: np.float32,
    flags: np.ndarray,
) -> None:
    """Flag x where pixel x + 1 beats its ten closest neighbours. Free of branches, so that it vectorises."""
    for x in range(len(middle) - 2):
        value = middle[x + 1]
        a, b, c, d, e = above[x], above[x + 1], above[x + 2], middle[x], finer[x + 1]
        f, g, h, i, j = below[x], below[x + 1], below[x + 2], middle[x + 2], coarser[x + 1]
        high = (value > contrast) & (value > a) & (value > b) & (value > c) & (value > d) & (value > e)
        high &= (value >= f) & (value >= g) & (value >= h) & (value >= i) & (value >= j)
        low = (value < -contrast) & (value < a) & (value < b) & (value < c) & (value < d) & (value < e)
        low &= (value <= f) & (value <= g) & (value <= h) & (value <= i) & (value <= j)
        flags[x] = high | low


@inlined
def _refine(
    rows: np.ndarray, layer: int, above: int, middle: int, below: int, x: int
) -> tuple[float, float, float, float]:
    """One Newton step to the peak, and its height; 0 for a ridge or a peak that lies elsewhere."""
    value = rows[layer, middle, x]
    left, right = rows[layer, middle, x - 1], rows[layer, middle, x + 1]
    up, down = rows[layer, above, x], rows[layer, below, x]
    finer, coarser = rows[layer - 1, middle, x], rows[layer + 1, middle, x]
    xx, yy, ss = left + right - 2 * value, up + down - 2 * value, finer + coarser - 2 * value
    xy = (
        rows[layer, below, x + 1] - rows[layer, below, x - 1] - rows[layer, above, x + 1] + rows[layer, above, x - 1]
    ) / 4
    minor = xx * yy - xy * xy
    if (xx + yy) ** 2 * _EDGE_RATIO >= (_EDGE_RATIO + 1) ** 2 * minor:
        return 0.0, 0.0, 0.0, 0.0
    xs = (rows[layer + 1, middle, x + 1] - rows[layer + 1, middle, x - 1]) / 4
    xs -= (rows[layer - 1, middle, x + 1] - rows[layer - 1, middle, x - 1]) / 4
    ys = (
        rows[layer + 1, below, x] - rows[layer + 1, above, x] - rows[layer - 1, below, x] + rows[layer - 1, above, x]
    ) / 4
    gx, gy, gs = (right - left) / 2, (down - up) / 2, (coarser - finer) / 2
    # Eliminate x and y, solve for the layer, and substitute back.
    px, py = (yy * gx - xy * gy) / minor, (xx * gy - xy * gx) / minor
    qx, qy = (yy * xs - xy * ys) / minor, (xx * ys - xy * xs) / minor
    curvature = ss - xs * qx - ys * qy
    ds = -(gs - xs * px - ys * py) / curvature
    dx, dy = -px - qx * ds, -py - qy * ds
    if not (curvature * value < 0 and abs(dx) < 1 and abs(dy) < 1 and abs(ds) < 0.8):
        return 0.0, 0.0, 0.0, 0.0
    return dx, dy, ds, abs(value + (gx * dx + gy * dy + gs * ds) / 2)
