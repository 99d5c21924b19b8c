"""Changes to a ruled sheet that no small step would make."""

import numpy as np

from bovw_sft.shape import ruled
from bovw_sft.shape.raster import dot
from bovw_sft.shape.ruled import ANGLES, FRAME, HINGES, POSITION, UNKNOWNS

_FLIPS = 4  # hinges tried at once
_STRAYS = 0.02  # the share of the evidence that may lie on a lost end by accident
# Radians. An end is tucked if the last of it that shows recedes this steeply, and has turned this far in three hinges.
_STEEP, _TURNING = 0.3, 0.1
_CURL = 0.35  # a hinge: a radius of 57 mm on A4
_EDGE_ON = 1.65  # just past a right angle


def mirrored(sheets: np.ndarray) -> np.ndarray:
    """Sheets with near and far exchanged along the sightline to their origin."""
    result, position = sheets.copy(), sheets[:, POSITION : POSITION + 3]
    mirror = np.eye(3) - 2 * position[:, :, None] * position[:, None] / dot(position, position)[:, None, None]
    result[:, FRAME : FRAME + 9] = (mirror @ sheets[:, FRAME : FRAME + 9].reshape(-1, 3, 3) * (1, 1, -1)).reshape(-1, 9)
    result[:, ANGLES:UNKNOWNS] *= -1
    return result


def _sides(sheet: np.ndarray) -> np.ndarray:
    """For each hinge (HINGES,), 1 if it is further along the spine than the origin, else -1."""
    return np.where(np.arange(HINGES) >= sheet[ruled.ROOT], 1, -1)


def _slopes(sheet: np.ndarray) -> np.ndarray:
    """How steeply (HINGES,) the strip beyond each hinge recedes along the spine, in radians from face on."""
    rulings, strips = ruled.folded(sheet)
    x, y, cos, sin = rulings.T[..., None]
    outer = strips[np.arange(HINGES) + (_sides(sheet) > 0)]
    pivot = outer[..., 0] * x + outer[..., 1] * y + outer[..., 3]
    return np.arctan2(dot(pivot, outer[..., 0] * cos + outer[..., 1] * sin), dot(pivot, outer[..., 2]))


def reflections(sheet: np.ndarray) -> np.ndarray:
    """The sheet, its mirror image, and both with everything beyond one hinge mirrored, for the likeliest hinges."""
    hinge, side, angles = np.arange(HINGES), _sides(sheet), sheet[ANGLES:UNKNOWNS]
    flipped = angles + 2 * side * _slopes(sheet)
    # A reflection is plausible where it leaves no new crease, or where there is a bend already.
    rough = np.abs(flipped) - 2 * np.abs(angles)
    chosen: list[int] = []
    for k in np.argsort(rough):
        if len(chosen) < _FLIPS and all(abs(k - other) > 1 for other in chosen):
            chosen.append(k)
    sheets = np.tile(sheet, (len(chosen) + 1, 1))
    for row, k in zip(sheets[1:, ANGLES:UNKNOWNS], chosen, strict=True):
        row[side[k] * (hinge - k) > 0] *= -1
        row[k] = flipped[k]
    return np.vstack([sheets, mirrored(sheets)])


def tucked(sheet: np.ndarray, seen_mm: np.ndarray) -> np.ndarray:
    """Where the seen points (N, 2) end on a slope that is turning away, let the rest curl out of sight.

    Left straight, such an end would stick out over the background, where the photo shows that it is not.
    """
    rulings, _ = ruled.folded(sheet)
    ahead = (seen_mm @ rulings[:, 2:].T > dot(rulings[:, :2], rulings[:, 2:])).sum(0)
    slopes, result = _slopes(sheet), sheet.copy()
    for side, beyond in ((1, ahead), (-1, len(seen_mm) - ahead)):
        free = np.flatnonzero((beyond <= _STRAYS * len(seen_mm)) & (_sides(sheet) == side))[::side]
        if not len(free) or not 0 <= free[0] - 3 * side < HINGES:
            continue
        slope = side * slopes[free[0]]
        if slope > _STEEP and slope - side * slopes[free[0] - 3 * side] > _TURNING:
            result[ANGLES + free[1:]] = 0
            result[ANGLES + free] -= np.diff(np.minimum(_CURL * np.arange(len(free) + 1), max(_EDGE_ON - slope, 0)))
    return result
