"""Bilinear sampling of a small parallelogram of an image, for descriptors and for patch alignment."""

import numpy as np

from bovw_sft.jit import kernel


@kernel
def sample_patch(
    image: np.ndarray, x: float, y: float, axes: tuple[float, float, float, float], side: int, out: np.ndarray
) -> None:
    """Fill `out` (side * side,) with a grid centred on (x, y) of an image of at least 2x2 pixels.

    `axes` is the row-major 2x2 matrix from grid steps to pixels. The image's border is repeated beyond it.
    """
    f = np.float32
    height, width = image.shape
    xi, xj, yi, yj = f(axes[0]), f(axes[1]), f(axes[2]), f(axes[3])
    x0, y0 = f(x) - f((side - 1) / 2) * (xi + xj), f(y) - f((side - 1) / 2) * (yi + yj)
    zero, right, bottom = f(0), f(width - 1.01), f(height - 1.01)
    # Addresses are worked out in a loop of their own, which vectorises. Unsigned ones need no check for wrapping.
    at, fractions = np.empty(side * side, np.uint32), np.empty((2, side * side), np.float32)
    for n in range(side * side):
        j = np.floor((f(np.int32(n)) + f(0.5)) * f(1 / side))
        i = f(np.int32(n)) - j * f(side)
        px, py = x0 + i * xi + j * xj, y0 + i * yi + j * yj
        px, py = px if px > zero else zero, py if py > zero else zero
        px, py = px if px < right else right, py if py < bottom else bottom
        column, row = np.floor(px), np.floor(py)
        fractions[0, n], fractions[1, n] = px - column, py - row
        at[n] = np.int32(row) * np.int32(width) + np.int32(column)
    flat = image.reshape(-1)
    beside, below, diagonal = flat[1:], flat[width:], flat[width + 1 :]
    for n in range(side * side):
        a, b, c, d = f(flat[at[n]]), f(beside[at[n]]), f(below[at[n]]), f(diagonal[at[n]])
        top, low = a + fractions[0, n] * (b - a), c + fractions[0, n] * (d - c)
        out[n] = top + fractions[1, n] * (low - top)
