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
    height, width = image.shape
    flat = image.reshape(-1)
    xi, xj, yi, yj = np.float32(axes[0]), np.float32(axes[1]), np.float32(axes[2]), np.float32(axes[3])
    half = np.float32((side - 1) / 2)
    x0, y0 = np.float32(x) - half * (xi + xj), np.float32(y) - half * (yi + yj)
    zero, right, bottom = np.float32(0), np.float32(width - 1.01), np.float32(height - 1.01)
    one, stride = np.uint32(1), np.uint32(width)  # unsigned indices spare the check for negative ones
    for j in range(side):
        row_x, row_y = x0 + np.float32(j) * xj, y0 + np.float32(j) * yj
        for i in range(side):
            px, py = row_x + np.float32(i) * xi, row_y + np.float32(i) * yi
            px, py = px if px > zero else zero, py if py > zero else zero
            px, py = px if px < right else right, py if py < bottom else bottom
            column, row = np.uint32(px), np.uint32(py)
            fx, fy = px - np.float32(column), py - np.float32(row)
            at = row * stride + column
            a, b = np.float32(flat[at]), np.float32(flat[at + one])
            c, d = np.float32(flat[at + stride]), np.float32(flat[at + stride + one])
            top, low = a + fx * (b - a), c + fx * (d - c)
            out[np.uint32(j * side + i)] = top + fy * (low - top)
