"""Sliding the rigid sketch over a picture at every size, to find the few places that are worth bending it to.

A score is the correlation of the sketch with the picture's field inside the sketch's own box, so that whatever lies
elsewhere in the picture does not matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bovw_sft.jit import kernel
from bovw_sft.sketch.edges import POINTS_A_SIDE
from bovw_sft.sketch.fields import DIRECTIONS, Grid, Tone
from bovw_sft.sketch.methods import SIZE_PRIOR
from bovw_sft.sketch.points import EdgePoints

_ASPECTS = (1.0, 0.8, 1.25)
_SLIMMEST = 0.25  # a thinner sketch is sized as if it were this wide for its length
_SMALLEST_PX = 44  # of the original picture
_TONE = Tone(faintest=0.3, shared=0.12, spill=0.3)
_EMPTY_ENERGY = 5.0  # is added to a box's, so that one short edge in an empty box is no match
_LEAST_CELL_SHARE = 0.2  # of a cell's side; a shorter piece of stroke is left out
_UNROLL = 4


@dataclass(frozen=True)
class Ladder:
    cells: int  # across a size
    sizes: np.ndarray  # in long sides of the picture


FINE = Ladder(16, 2 ** (-np.arange(12) / 4))  # down to 0.15
COARSE = Ladder(12, 2 ** (-np.arange(1, 8) / 3))  # down to 0.2, and with one aspect four times as quick


@dataclass(frozen=True)
class Pose:
    """The sketch at one aspect, perhaps mirrored. Its unit is its size: the root of its box's area."""

    points: EdgePoints  # weights are lengths of stroke
    mirrored: bool


@dataclass(frozen=True)
class Placement:
    pose: int
    centre: tuple[float, float]  # in long sides of the picture, from its centre
    size: float
    score: float


def poses_of(sketch: EdgePoints) -> list[Pose]:
    poses = []
    for aspect in _ASPECTS:
        short, long = sorted(sketch.extent * (aspect, 1))
        size = np.sqrt(long * max(short, _SLIMMEST * long))
        for sign in (1, -1):
            points = sketch.stretched(sign * aspect / size, 1 / size)
            poses.append(Pose(EdgePoints(points.xy, points.angle, points.weight / (POINTS_A_SIDE * size)), sign < 0))
    return poses


class Stencils:
    """Each pose as a short list of cells and directions."""

    def __init__(self, poses: Sequence[Pose], ladder: Ladder) -> None:
        self._ladder = ladder
        self._halves = np.array([np.ceil(pose.points.extent * ladder.cells / 2 + 1e-3) for pose in poses], np.int64)
        lists = [_cells(pose.points, half, ladder.cells) for pose, half in zip(poses, self._halves, strict=True)]
        self._counts = np.array([len(weights) for _, weights in lists])
        self._cells = np.zeros((len(poses), self._counts.max() + _UNROLL, 3), np.int64)
        self._weights = np.zeros(self._cells.shape[:2], np.float32)
        for pose, (cells, weights) in enumerate(lists):
            self._cells[pose, : len(cells)], self._weights[pose, : len(cells)] = cells, weights

    def place(self, edges: EdgePoints, size_px: np.ndarray, count: int) -> list[Placement]:
        """The best `count` in a picture of `size_px` (2,), best first, with at most one for each pose and size."""
        across, sizes = self._ladder.cells, self._ladder.sizes
        sizes = sizes[sizes >= min(_SMALLEST_PX / size_px.max(), 0.5)]
        grids, peaks = [], np.zeros((len(sizes), len(self._halves), 3))
        for size, found in zip(sizes.tolist(), peaks, strict=True):
            columns, rows = np.ceil(size_px * (across / size / size_px.max())).astype(int) + 5
            grids.append(Grid((0, 0), size / across, int(columns), int(rows)))
            _slide(grids[-1].field(edges, _TONE), self._cells, self._weights, self._counts, self._halves, found)
        scores = peaks[..., 0] * sizes[:, None] ** SIZE_PRIOR
        placements = []
        for at in np.argsort(-scores, axis=None, kind="stable")[:count].tolist():
            level, pose = divmod(at, len(self._halves))
            if scores[level, pose] > 0:
                x, y = peaks[level, pose, 1:] * grids[level].cell + grids[level].origin
                placements.append(Placement(pose, (x, y), sizes[level], scores[level, pose]))
        return placements


def _cells(points: EdgePoints, half: np.ndarray, across: int) -> tuple[np.ndarray, np.ndarray]:
    """(M, 3) column, row and direction, and (M,) weights."""
    direction = np.rint(points.angle * DIRECTIONS / np.pi) % DIRECTIONS
    places = np.column_stack([np.rint(points.xy * across) + half, direction]).astype(np.int64)
    cells, members = np.unique(places, axis=0, return_inverse=True)
    lengths = np.bincount(members, points.weight * across)
    kept = lengths >= min(_LEAST_CELL_SHARE, lengths.max())
    return cells[kept], lengths[kept] / np.sqrt(lengths[kept].sum())


@kernel
def _slide(
    field: np.ndarray, cells: np.ndarray, weights: np.ndarray, counts: np.ndarray, halves: np.ndarray, peaks: np.ndarray
) -> None:
    """Fill `peaks` (poses, 3) with each pose's best score, and the column and row of its centre there."""
    _, rows, columns = field.shape
    flat, size = field.ravel(), rows * columns
    sums, table = np.zeros(size, np.float32), np.zeros(size + rows + columns + 1, np.float32)
    for direction in range(DIRECTIONS):
        plane = flat[direction * size :]
        for i in range(size):
            sums[i] += plane[i] * plane[i]
    stride = columns + 1
    for row in range(rows):  # the summed-area table of the energy
        running = np.float32(0)
        for column in range(columns):
            running += sums[row * columns + column]
            table[(row + 1) * stride + column + 1] = table[row * stride + column + 1] + running

    for pose in range(len(counts)):
        width, height = 2 * halves[pose, 0] + 1, 2 * halves[pose, 1] + 1
        if width > columns or height > rows:
            continue
        span = (rows - height) * columns + columns - width + 1
        for i in range(span):
            sums[i] = 0
        at = cells[pose]
        for j in range(0, counts[pose], _UNROLL):  # four cells a pass, because storing the sums is what takes time
            a = flat[at[j, 2] * size + at[j, 1] * columns + at[j, 0] :]
            b = flat[at[j + 1, 2] * size + at[j + 1, 1] * columns + at[j + 1, 0] :]
            c = flat[at[j + 2, 2] * size + at[j + 2, 1] * columns + at[j + 2, 0] :]
            d = flat[at[j + 3, 2] * size + at[j + 3, 1] * columns + at[j + 3, 0] :]
            wa, wb, wc, wd = weights[pose, j], weights[pose, j + 1], weights[pose, j + 2], weights[pose, j + 3]
            for i in range(span):
                sums[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
        best = np.float32(0)
        for row in range(rows - height + 1):
            line, top, bottom = sums[row * columns :], table[row * stride :], table[(row + height) * stride :]
            top_right, bottom_right = top[width:], bottom[width:]
            for i in range(columns - width + 1):
                energy = bottom_right[i] - bottom[i] - top_right[i] + top[i] + np.float32(_EMPTY_ENERGY)
                if line[i] * abs(line[i]) > best * energy:
                    best = line[i] * line[i] / energy
                    peaks[pose, 1], peaks[pose, 2] = i + halves[pose, 0], row + halves[pose, 1]
        peaks[pose, 0] = np.sqrt(best)
