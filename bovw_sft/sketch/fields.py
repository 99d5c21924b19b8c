"""Orientation fields: edge points spread over a grid, one plane for each direction.

A field is divided by its own local density, and what all directions share is taken away. So a faint outline counts
almost as much as a strong one, and clutter, which has every direction, counts for little.
"""

from dataclasses import dataclass

import numpy as np

from bovw_sft.jit import kernel
from bovw_sft.sketch.edges import POINTS_A_SIDE
from bovw_sft.sketch.points import EdgePoints

DIRECTIONS = 8
STROKE_STRENGTH = 0.6  # a stroke stands for an edge of this weight, which is usual for a clear outline


@dataclass(frozen=True)
class Tone:
    faintest: float  # the density below which a field fades instead of being brought to full strength
    shared: float  # the part of a cell's total that is taken from each direction
    spill: float  # the part of each direction that its neighbours get


@dataclass(frozen=True)
class Grid:
    """Square cells. The middle one lies at `centre`."""

    centre: tuple[float, float]
    cell: float
    columns: int
    rows: int

    @property
    def origin(self) -> tuple[float, float]:
        """Where cell (0, 0) lies."""
        return self.centre[0] - (self.columns - 1) / 2 * self.cell, self.centre[1] - (self.rows - 1) / 2 * self.cell

    def field(self, points: EdgePoints, tone: Tone, length: float = 1 / POINTS_A_SIDE) -> np.ndarray:
        """(DIRECTIONS, rows, columns) float32. A point of weight 1 stands for `length` of firm edge."""
        planes = np.zeros((DIRECTIONS, self.rows, self.columns), np.float32)
        x0, y0 = map(np.float32, self.origin)
        gain = np.float32(length / self.cell)
        _spread(points.xy, points.angle, points.weight, x0, y0, np.float32(1 / self.cell), gain, planes)
        toned = np.empty_like(planes)
        _tone(planes.ravel(), toned.ravel(), self.columns, *np.array([tone.faintest, tone.shared, tone.spill], "f4"))
        return toned


@kernel
def _spread(
    xy: np.ndarray,
    angle: np.ndarray,
    weight: np.ndarray,
    x0: np.float32,
    y0: np.float32,
    cells_a_unit: np.float32,
    gain: np.float32,
    planes: np.ndarray,
) -> None:
    """Add each point to its four cells in two directions. The rim stays empty, so blurs cannot wrap round."""
    _, rows, columns = planes.shape
    for i in range(len(weight)):
        x, y = (xy[i, 0] - x0) * cells_a_unit, (xy[i, 1] - y0) * cells_a_unit
        if not (1 <= x < columns - 2 and 1 <= y < rows - 2):
            continue
        turn = angle[i] * np.float32(DIRECTIONS / np.pi)
        left, top, first = np.uint32(x), np.uint32(y), np.uint32(turn)
        right, low, onward = x - np.float32(left), y - np.float32(top), turn - np.float32(first)
        for step in range(2):
            plane = np.uint32(first + step) % np.uint32(DIRECTIONS)
            mass = weight[i] * gain * (onward if step else np.float32(1) - onward)
            upper, lower = mass - mass * low, mass * low
            planes[plane, top, left] += upper - upper * right
            planes[plane, top, left + np.uint32(1)] += upper * right
            planes[plane, top + np.uint32(1), left] += lower - lower * right
            planes[plane, top + np.uint32(1), left + np.uint32(1)] += lower * right


@kernel
def _blur(values: np.ndarray, blurred: np.ndarray, stride: int) -> None:
    """Filter a flat array with [1, 2, 1] / 4."""
    middle, after, into = values[stride:], values[2 * stride :], blurred[stride:]
    for i in range(len(after)):
        into[i] = np.float32(0.25) * (values[i] + after[i]) + np.float32(0.5) * middle[i]
    for i in range(stride):
        blurred[i] = blurred[len(values) - 1 - i] = 0


@kernel
def _tone(
    planes: np.ndarray, toned: np.ndarray, columns: int, faintest: np.float32, shared: np.float32, spill: np.float32
) -> None:
    size = len(planes) // DIRECTIONS
    one = min(columns, 1)  # not a literal, for which numba would compile the blur again
    _blur(planes, toned, one)
    _blur(toned, planes, columns)
    total, gain = np.zeros(size, np.float32), np.zeros(size, np.float32)
    for direction in range(DIRECTIONS):
        plane = planes[direction * size :]
        for i in range(size):
            total[i] += plane[i]
    _blur(total, toned[:size], one)
    _blur(toned[:size], gain, columns)
    for i in range(size):
        gain[i] = np.float32(1) / np.sqrt(faintest * faintest + gain[i] * gain[i])
    for direction in range(DIRECTIONS):
        plane, into = planes[direction * size :], toned[direction * size :]
        before, after = planes[(direction - 1) % DIRECTIONS * size :], planes[(direction + 1) % DIRECTIONS * size :]
        for i in range(size):
            into[i] = (plane[i] + spill * (before[i] + after[i]) - shared * total[i]) * gain[i]
