"""How alike a sketch and the contents of a box are when no stroke need lie on its edge, as in a loose drawing.

The box is described by how often each direction has each other direction a little way off, which tells corners, curves
and parallels apart, pooled over a coarse grid. A fourth root makes presence count for more than amount.
"""

import numpy as np

from bovw_sft.sketch.edges import POINTS_A_SIDE
from bovw_sft.sketch.fields import DIRECTIONS, STROKE_STRENGTH, Grid, Tone
from bovw_sft.sketch.points import EdgePoints

_CELLS = 28  # across a box
_GRID = Grid((0, 0), 1 / _CELLS, 42, 42)
_TONE = Tone(faintest=0.1, shared=0.05, spill=0.1)
_PAIRS = ((3, 0), (0, 3), (2, 2), (-2, 2))  # columns and rows between the two directions
_POOLS, _POOL_SIGMA = np.linspace(-0.55, 0.55, 8), 0.07  # in boxes
_POOLING = np.exp(
    -0.5 * ((_GRID.origin[0] + np.arange(_GRID.columns) * _GRID.cell - _POOLS[:, None]) / _POOL_SIGMA) ** 2
).astype(np.float32)
_SQUARING = 0.5  # a box is stretched this far towards a square, since people draw proportions loosely
_MARGIN = 0.05  # of the box
_THINNEST = 0.1  # of the box's long side
_DISTORTIONS = 12
_DISTORTION_SIGMAS = np.array([0.07, 0.07, 0.1, 0.1, 0.1])  # of the terms x, y, xx, xy and yy
_SOFTNESS = 0.01  # of the maximum over distortions
DIMENSIONS = len(_PAIRS) * DIRECTIONS**2 * len(_POOLS) ** 2


def describe_box(points: EdgePoints, box: np.ndarray, strength: float = 1.0) -> np.ndarray:
    """(DIMENSIONS,) float32 of length 1, or 0 if the box (4,) is empty."""
    centred, size = _normalised(points, box)
    field = np.maximum(_GRID.field(centred, _TONE, strength / (POINTS_A_SIDE * size)), 0)
    flat = field.reshape(DIRECTIONS, -1)
    pooled = np.empty((len(_PAIRS), DIRECTIONS**2, len(_POOLS), len(_POOLS)), np.float32)
    for (columns, rows), into in zip(_PAIRS, pooled, strict=True):
        pairs = flat[:, None] * np.roll(flat, rows * _GRID.columns + columns, axis=1)
        by_row = pairs.reshape(-1, _GRID.columns) @ _POOLING.T
        np.matmul(_POOLING, by_row.reshape(len(into), _GRID.rows, -1), out=into)
    vector = np.sqrt(np.sqrt(pooled.ravel()))
    return vector / max(np.linalg.norm(vector), np.float32(1e-9))


class LooseSketch:
    """A sketch under a fixed set of random smooth distortions, plain and mirrored."""

    def __init__(self, sketch: EdgePoints, rng: np.random.Generator) -> None:
        terms = rng.normal(size=(_DISTORTIONS // 2, 2, len(_DISTORTION_SIGMAS))) * _DISTORTION_SIGMAS
        drawings = [sketch, *(_distorted(sketch, term) for term in (*terms, *-terms))]
        both = [drawing.stretched(sign, 1) for sign in (1, -1) for drawing in drawings]
        self._vectors = np.array([describe_box(drawing, drawing.box, STROKE_STRENGTH) for drawing in both])

    def likeness(self, boxes: np.ndarray) -> np.ndarray:
        """(N, 2) from 0 to 1, plain and mirrored, for the output of `describe_box` (N, DIMENSIONS)."""
        cosines = (boxes @ self._vectors.T).reshape(len(boxes), 2, len(self._vectors) // 2).astype(np.float64)
        return _SOFTNESS * np.log(np.exp(cosines / _SOFTNESS).mean(axis=2))


def _normalised(points: EdgePoints, box: np.ndarray) -> tuple[EdgePoints, float]:
    """The points in and near the box, centred on it and with its area as their unit, and the root of that area."""
    extent = box[2:] - box[:2]
    extent = np.maximum(extent, max(_THINNEST * extent.max(), 1e-3))
    size = float(np.sqrt(extent.prod()))
    xy = points.xy - ((box[:2] + box[2:]) / 2).astype(np.float32)
    reach_x, reach_y = extent / 2 + _MARGIN * size
    near = (np.abs(xy[:, 0]) < reach_x) & (np.abs(xy[:, 1]) < reach_y)
    along_x, along_y = (1 / (extent**_SQUARING * size ** (1 - _SQUARING))).tolist()
    return EdgePoints(xy[near], points.angle[near], points.weight[near]).stretched(along_x, along_y), size


def _distorted(sketch: EdgePoints, terms: np.ndarray) -> EdgePoints:
    """Under the quadratic warp `terms` (2, 5), which acts on the sketch's box as on a unit square."""
    extent = np.maximum(sketch.extent, _THINNEST)
    (x, y), (along_x, along_y) = (sketch.xy / extent).T, (sketch.normal[:, ::-1] * (-1, 1) / extent).T
    moved = np.array([x, y]) + terms @ [x, y, x * x, x * y, y * y]
    slopes = [along_x, along_y, 2 * x * along_x, x * along_y + y * along_x, 2 * y * along_y]
    tangent = (np.array([along_x, along_y]) + terms @ slopes) * extent[:, None]
    return EdgePoints(moved.T * extent, np.arctan2(-tangent[0], tangent[1]) % np.pi, sketch.weight)
