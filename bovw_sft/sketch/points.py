"""Oriented edge points: the one form in which pictures and sketches are compared."""

from dataclasses import dataclass

import numpy as np

_STEPS = 255  # of a position or a weight in one byte
_ANGLE_STEPS = 256  # in half a turn


@dataclass
class EdgePoints:
    """Points on the edges of a picture or the strokes of a sketch.

    As they are found, positions run from the centre of the picture, or of the sketch's tight box, in long sides.
    """

    xy: np.ndarray  # (N, 2) float32, x right and y down
    angle: np.ndarray  # (N,) float32, of the normal, from 0 to pi
    weight: np.ndarray  # (N,) float32

    def __post_init__(self) -> None:
        """One memory layout, so that the kernels are compiled once."""
        self.xy, self.angle, self.weight = (
            np.ascontiguousarray(values, np.float32) for values in (self.xy, self.angle, self.weight)
        )

    @property
    def box(self) -> np.ndarray:
        """(4,) x0, y0, x1, y1."""
        return bounding_box(self.xy)

    @property
    def extent(self) -> np.ndarray:
        """(2,) the box's width and height."""
        return np.ptp(self.xy, axis=0)

    @property
    def normal(self) -> np.ndarray:
        """(N, 2) unit vectors."""
        return np.column_stack([np.cos(self.angle), np.sin(self.angle)])

    def stretched(self, along_x: float, along_y: float) -> "EdgePoints":
        """Scaled about the origin. A negative factor mirrors."""
        angle = np.arctan2(np.sin(self.angle) / along_y, np.cos(self.angle) / along_x) % np.pi
        return EdgePoints(self.xy * np.array([along_x, along_y], np.float32), angle, self.weight)

    def pooled(self, cells: np.ndarray) -> "EdgePoints":
        """One point for each distinct value of `cells` (N,), with the summed weight of its members."""
        members = np.unique(cells, return_inverse=True)[1]
        parts = (1, *self.xy.T, np.cos(2 * self.angle), np.sin(2 * self.angle))
        weight, x, y, cosine, sine = (np.bincount(members, self.weight * part) for part in parts)
        return EdgePoints(np.column_stack([x, y]) / weight[:, None], np.arctan2(sine, cosine) / 2 % np.pi, weight)

    def packed(self) -> np.ndarray:
        """(N, 4) uint8: x, y, angle and weight."""
        angle = np.rint(self.angle * (_ANGLE_STEPS / np.pi)) % _ANGLE_STEPS
        return np.rint(np.column_stack([(self.xy + 0.5) * _STEPS, angle, self.weight * _STEPS])).astype(np.uint8)

    @classmethod
    def unpacked(cls, packed: np.ndarray) -> "EdgePoints":
        values = packed.astype(np.float32)
        return cls(values[:, :2] / _STEPS - 0.5, values[:, 2] * (np.pi / _ANGLE_STEPS), values[:, 3] / _STEPS)


def bounding_box(xy: np.ndarray) -> np.ndarray:
    """(4,) x0, y0, x1, y1 around `xy` (N, 2)."""
    x, y = xy.T
    return np.array([x.min(), y.min(), x.max(), y.max()])


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    """The intersection over the union of two boxes (4,)."""
    width, height = np.maximum(np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2]), 0)
    union = sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in (first, second)) - width * height
    return float(width * height / union) if union > 0 else 0.0
