"""Normalised correlation of image gradients, which is blind to shading and to the colour that fills an outline."""

import numpy as np

from bovw_sft.jit import inlined, kernel
from bovw_sft.simd import ROW, patch_product

PATCH = 14  # side of a patch, in template pixels
MAX_RADIUS = 7  # of a search
_WINDOW = PATCH + 2 * MAX_RADIUS
_STRIDE = 2 * ROW  # a patch's rows are padded with zeros up to ROW, and a window's are longer


@kernel
def new_gradients() -> np.ndarray:
    """Room for the interleaved gradients of the largest window."""
    return np.zeros((_WINDOW, _STRIDE), np.float32)


@inlined
def take_gradients(window: np.ndarray, side: int, out: np.ndarray) -> None:
    """Central differences inside a flat window (side * side,)."""
    row, one, two = np.uint64(side), np.uint64(1), np.uint64(2)
    for y in range(side - 2):
        for x in range(side - 2):
            at = np.uint64(y * side + x)
            out[y, np.uint64(2 * x)] = window[at + row + two] - window[at + row]
            out[y, np.uint64(2 * x + 1)] = window[at + row + row + one] - window[at + one]


@inlined
def structure(gradients: np.ndarray) -> tuple[np.floating, np.floating, np.floating]:
    """The mean of gx gx, gx gy and gy gy over the patch in the top left corner."""
    xx = xy = yy = np.float32(0)
    for y in range(PATCH):
        for x in range(PATCH):
            gx, gy = gradients[y, 2 * x], gradients[y, 2 * x + 1]
            xx, xy, yy = xx + gx * gx, xy + gx * gy, yy + gy * gy
    return xx / PATCH**2, xy / PATCH**2, yy / PATCH**2


@inlined
def correlate(patch: np.ndarray, window: np.ndarray, radius: int, surfaces: np.ndarray) -> None:
    """For each of the (2 radius + 1) squared shifts, the mean product with the window goes into `surfaces[0]` and the
    window's mean squared gradient into `surfaces[1]`. The rest of `surfaces` is scratch."""
    shifts = 2 * radius + 1
    for x in range(_STRIDE):
        total = np.float32(0)
        for y in range(PATCH):
            total += window[y, x] * window[y, x]
        surfaces[2, 0, x] = total
    for dy in range(shifts):
        energy = np.float32(0)
        for x in range(2 * PATCH):
            energy += surfaces[2, 0, x]
        for dx in range(shifts):
            surfaces[0, dy, dx] = patch_product(patch, window, dy * _STRIDE + 2 * dx, _STRIDE, PATCH) / PATCH**2
            surfaces[1, dy, dx] = abs(energy) / PATCH**2
            at = np.uint64(2 * dx)
            energy -= surfaces[2, 0, at] + surfaces[2, 0, at + np.uint64(1)]
            energy += surfaces[2, 0, at + np.uint64(2 * PATCH)] + surfaces[2, 0, at + np.uint64(2 * PATCH + 1)]
        if dy + 1 < shifts:
            for x in range(_STRIDE):
                surfaces[2, 0, x] += window[dy + PATCH, x] ** 2 - window[dy, x] ** 2


@kernel
def new_surfaces() -> np.ndarray:
    return np.zeros((3, 2 * MAX_RADIUS + 1, _STRIDE), np.float32)
