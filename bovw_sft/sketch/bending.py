"""Bending a placed sketch onto a picture's edges, under a smooth warp.

Each round, every point looks along its normal for edges of its own direction, and the warp is fitted to those moves.
The warp is a Gaussian process, affine plus smooth, cut to its leading modes so that a fit is one small product.
"""

from dataclasses import dataclass

import numpy as np

from bovw_sft.jit import kernel
from bovw_sft.sketch.fields import DIRECTIONS, STROKE_STRENGTH, Grid, Tone
from bovw_sft.sketch.methods import SIZE_PRIOR
from bovw_sft.sketch.placing import Placement, Pose
from bovw_sft.sketch.points import EdgePoints, bounding_box

_CELLS = 32  # across a size
_MARGIN_CELLS = 7
_POINT_SPACING_CELLS = 1.5
_TONE = Tone(faintest=0.2, shared=0.12, spill=0.3)
# The warp's standard deviations and the length over which it varies, in sizes.
_SHIFT, _AFFINE, _WOBBLE, _WOBBLE_LENGTH = 0.05, 0.08, 0.04, 0.25
_NOISE_CELLS = 2.0
_ANCHORS, _MODES = 60, 24
_REACH_CELLS = 4
_SIGMAS_CELLS = np.linspace(2.0, 1.1, 8)  # how far a point looks, round by round
_PULLS = np.exp(-0.5 * (np.arange(-_REACH_CELLS, _REACH_CELLS + 1) / _SIGMAS_CELLS[:, None]) ** 2).astype(np.float32)
_STAY = 0.05  # the pull of a point's own place, which holds it where there is no edge
_BOX_MARGIN_CELLS = 2


@dataclass(frozen=True)
class Bend:
    placement: Placement
    amounts: np.ndarray  # (2, modes) of the warp, in x and y
    box: np.ndarray  # (4,) in long sides of the picture, from its centre
    score: float  # from 0 to 0.71


class Elastic:
    """One pose, ready to be bent."""

    def __init__(self, pose: Pose) -> None:
        self._strokes = strokes = pose.points
        cells = np.column_stack([strokes.xy * _CELLS / _POINT_SPACING_CELLS, strokes.angle * 4 / np.pi])
        points = strokes.pooled(np.rint(cells) % (256, 256, 4) @ (1024, 4, 1))
        self._anchors = points.xy[np.linspace(0, len(points.xy) - 1, min(_ANCHORS, len(points.xy))).astype(int)]
        variances, modes = np.linalg.eigh(self._covariance(self._anchors))
        self._modes = (modes / np.sqrt(variances.clip(1e-9)))[:, -_MODES:]

        normal, step = points.normal, 1e-3
        moves = self._moves(points.xy)
        turns = (self._moves(points.xy + step * normal[:, ::-1] * (-1, 1)) - moves) / step
        effect = np.hstack([moves * normal[:, :1], moves * normal[:, 1:]]) * _CELLS
        weighted = effect.T * points.weight * (_CELLS / _NOISE_CELLS**2)
        solver = np.linalg.solve(weighted @ effect + np.eye(len(weighted)), weighted)
        self._half = np.ceil(strokes.extent * _CELLS / 2).astype(int) + _MARGIN_CELLS
        model = (points.xy * _CELLS + self._half).T, normal.T, moves.T * _CELLS, turns.T, solver
        self._model = [np.ascontiguousarray(part, np.float32) for part in model]
        self._lengths = points.weight

    def _covariance(self, xy: np.ndarray) -> np.ndarray:
        xy = xy.astype(np.float64)
        squares = ((xy[:, None] - self._anchors) ** 2).sum(axis=2)
        return _SHIFT**2 + _AFFINE**2 * xy @ self._anchors.T + _WOBBLE**2 * np.exp(-squares / (2 * _WOBBLE_LENGTH**2))

    def _moves(self, xy: np.ndarray) -> np.ndarray:
        """(N, modes) how far each mode moves these points."""
        return self._covariance(xy) @ self._modes

    def bend(self, edges: EdgePoints, placement: Placement) -> Bend:
        """Fit to the edges, and correlate the bent sketch with everything in its box."""
        columns, rows = (2 * self._half + 1).tolist()
        grid = Grid(placement.centre, placement.size / _CELLS, columns, rows)
        seen = grid.field(edges, _TONE)
        rest, normal, moves, turns, solver = self._model
        xy, angle = rest.copy(), np.empty(len(self._lengths), np.float32)
        amounts = np.zeros((2, len(moves)), np.float32)
        _attract(seen, rest, normal, moves, turns, solver, _PULLS, xy, angle, amounts)

        bent = EdgePoints(xy.T * grid.cell + grid.origin, angle, self._lengths)
        drawn = grid.field(bent, _TONE, STROKE_STRENGTH * placement.size)
        x0, y0, x1, y1 = (bounding_box(xy.T) + np.array([-1, -1, 1, 1]) * _BOX_MARGIN_CELLS + 0.5).clip(0).astype(int)
        inside, own = seen[:, y0 : y1 + 1, x0 : x1 + 1], float(np.vdot(drawn, drawn))
        # The sketch's own energy joins the box's, so that a few faint edges cannot score as a whole outline does.
        score = float(np.vdot(seen, drawn)) / max(np.sqrt(own * (own + float(np.vdot(inside, inside)))), 1e-9)
        return Bend(placement, amounts, bent.box, max(score, 0.0) * placement.size**SIZE_PRIOR)

    def strokes(self, bend: Bend) -> np.ndarray:
        """(N, 2) every point of the sketch where the bend puts it."""
        xy = self._strokes.xy
        return (xy + self._moves(xy) @ bend.amounts.T) * bend.placement.size + bend.placement.centre


@kernel
def _attract(
    field: np.ndarray,
    rest: np.ndarray,
    normal: np.ndarray,
    moves: np.ndarray,
    turns: np.ndarray,
    solver: np.ndarray,
    pulls: np.ndarray,
    xy: np.ndarray,
    angle: np.ndarray,
    amounts: np.ndarray,
) -> None:
    """Move `xy` (2, N), in cells, and fill `angle` (N,) and `amounts` (2, modes)."""
    _, rows, columns = field.shape
    modes, count = moves.shape
    wanted, bent_normal = np.zeros(count, np.float32), np.zeros((2, count), np.float32)
    half = np.float32(0.5)
    for turn in range(len(pulls) + 1):
        if turn % 4 == 0:  # directions change slowly, and cost the most
            for i in range(count):
                bent_normal[0, i], bent_normal[1, i] = normal[0, i], normal[1, i]
            for mode in range(modes):
                for i in range(count):
                    bent_normal[0, i] += turns[mode, i] * amounts[1, mode]
                    bent_normal[1, i] -= turns[mode, i] * amounts[0, mode]
            for i in range(count):
                angle[i] = np.arctan2(bent_normal[1, i], bent_normal[0, i])
                angle[i] += np.float32(np.pi) * (angle[i] < 0)
        if turn == len(pulls):
            break
        for i in range(count):
            plane = np.uint32(angle[i] * np.float32(DIRECTIONS / np.pi) + half) % np.uint32(DIRECTIONS)
            x, y, nx, ny = xy[0, i], xy[1, i], normal[0, i], normal[1, i]
            total, moment = np.float32(_STAY), np.float32(0)
            for k in range(2 * _REACH_CELLS + 1):
                away = np.float32(k - _REACH_CELLS)
                at_x, at_y = x + away * nx + half, y + away * ny + half
                if 0 <= at_x < columns and 0 <= at_y < rows:
                    column, row = np.uint32(at_x), np.uint32(at_y)
                    value = max(field[plane, row, column], np.float32(0))
                    pull = value * value * pulls[turn, k]
                    total += pull
                    moment += pull * ((np.float32(column) - x) * nx + (np.float32(row) - y) * ny)
            wanted[i] = moment / total + (x - rest[0, i]) * nx + (y - rest[1, i]) * ny
        for axis in range(2):
            for i in range(count):
                xy[axis, i] = rest[axis, i]
            for mode in range(modes):
                amount = np.float32(0)
                for i in range(count):
                    amount += solver[axis * modes + mode, i] * wanted[i]
                amounts[axis, mode] = amount
                for i in range(count):
                    xy[axis, i] += amount * moves[mode, i]
