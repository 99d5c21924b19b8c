"""Normalised correlation of image gradients, which is blind to shading and to the colour that fills an outline."""

import numpy as np

from bovw_sft.jit import kernel

PATCH = 14  # side of a patch, in template pixels
MAX_RADIUS = 7  # of a search
_ROW = 2 * 16  # a patch row as interleaved gradients, padded with zeros to a length that vectorises
_WINDOW = PATCH + 2 * MAX_RADIUS


@kernel
def new_gradients() -> np.ndarray:
    """Room for the interleaved gradients of the largest window."""
    return np.zeros((_WINDOW, 2 * _WINDOW + _ROW), np.float32)


@kernel
def take_gradients(window: np.ndarray, side: int, out: np.ndarray) -> None:
    """Central differences inside a flat window (side * side,)."""
    for y in range(side - 2):
        above, middle, below, row = window[y * side :], window[(y + 1) * side :], window[(y + 2) * side :], out[y]
        for x in range(side - 2):
            row[2 * x] = middle[x + 2] - middle[x]
            row[2 * x + 1] = below[x + 1] - above[x + 1]


@kernel
def structure(gradients: np.ndarray) -> tuple[float, float, float]:
    """The mean of gx gx, gx gy and gy gy over the patch in the top left corner."""
    xx = xy = yy = np.float32(0)
    for y in range(PATCH):
        for x in range(PATCH):
            gx, gy = gradients[y, 2 * x], gradients[y, 2 * x + 1]
            xx, xy, yy = xx + gx * gx, xy + gx * gy, yy + gy * gy
    return xx / PATCH**2, xy / PATCH**2, yy / PATCH**2


@kernel
def correlate(patch: np.ndarray, window: np.ndarray, radius: int, scores: np.ndarray, energies: np.ndarray) -> None:
    """Fill the top left (2 radius + 1) squared of `scores` with the dot product at each shift, and of `energies` with
    the mean squared gradient of the window there."""
    shifts, side = 2 * radius + 1, PATCH + 2 * radius
    columns = np.zeros(side, np.float32)
    for y in range(side):
        for x in range(side):
            columns[x] += window[y, 2 * x] ** 2 + window[y, 2 * x + 1] ** 2
        top = y - PATCH + 1
        if top >= 0:
            for shift in range(shifts):
                energies[top, shift] = max(columns[shift : shift + PATCH].sum() / PATCH**2, 0)
            for x in range(side):
                columns[x] -= window[top, 2 * x] ** 2 + window[top, 2 * x + 1] ** 2
    for dy in range(shifts):
        for dx in range(shifts):
            down, across, total = np.uint64(dy), np.uint64(2 * dx), np.float32(0)
            for n in range(_ROW):
                for y in range(PATCH):
                    total += patch[y, n] * window[down + np.uint64(y), across + np.uint64(n)]
            scores[dy, dx] = total / PATCH**2
