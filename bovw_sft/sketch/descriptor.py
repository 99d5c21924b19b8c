"""The kernel descriptor of Tolias and Chum, with asymmetric feature maps.

A variable maps to 1, then to a cosine and a sine for each other frequency. A descriptor is the weighted sum, over edge
points, of the outer product of the maps of x, y and the doubled angle. It carries no kernel's weights: the query
carries them all, so one stored vector serves every kernel.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from bovw_sft.sketch.points import EdgePoints

SIGMAS = (0.20, 0.16, 0.12)  # of the Gaussian kernels on position, in long sides
SETTINGS = {243: (5, 2), 605: (6, 3)}  # the frequencies of position and of angle, by dimensions
BOTH, ON_X, ON_Y = range(3)  # the whole descriptor, and its projections
_ANGLE_KAPPA = 8.0  # of the von Mises kernel on doubled angles
_CONSTANT_STEP = 3.0  # the first component is the largest by about this factor, so its byte counts in larger steps


@dataclass(frozen=True)
class FeatureMap:
    frequencies: np.ndarray  # (F,) of position
    position_weights: np.ndarray  # (K, F) for each of SIGMAS
    angle_weights: np.ndarray  # (A,) for the harmonics 0 to A - 1

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of a descriptor: x, y, angle."""
        side = 2 * len(self.frequencies) - 1
        return side, side, 2 * len(self.angle_weights) - 1

    def describe(self, points: EdgePoints) -> np.ndarray:
        """The unweighted descriptor, of `shape`."""
        x, y = (waves(values, self.frequencies) for values in points.xy.T)
        angle = waves(2 * points.angle, np.arange(len(self.angle_weights))) * points.weight[:, None]
        return np.tensordot(x, y[:, :, None] * angle[:, None, :], (0, 0))

    def weights(self, kernel: int, view: int = BOTH) -> np.ndarray:
        """What a query multiplies its descriptor by, of `shape`. A projection has zeros for all it leaves out."""
        position, angle = (np.repeat(weights, 2)[1:] for weights in (self.position_weights[kernel], self.angle_weights))
        constant = np.eye(len(position))[0]
        x, y = constant if view == ON_Y else position, constant if view == ON_X else position
        return x[:, None, None] * y[:, None] * angle

    @property
    def steps(self) -> np.ndarray:
        """What one step of each component's byte stands for, of `shape`."""
        steps = np.ones(self.shape)
        steps[0, 0, 0] = _CONSTANT_STEP
        return steps

    def encode(self, descriptors: np.ndarray) -> "Codes":
        """Descriptors (N, *shape) at one byte a component."""
        flat = (descriptors / self.steps).reshape(len(descriptors), -1).T
        values = np.rint(flat * (127 / np.abs(flat).max(axis=0).clip(1e-9))).astype(np.int8, order="C")
        weights = [[self.weights(kernel, view) * self.steps**2 for kernel in range(len(SIGMAS))] for view in range(3)]
        squares = np.reshape(weights, (3, len(SIGMAS), -1)) @ values.astype(np.float64) ** 2
        return Codes(values, np.divide(1, np.sqrt(squares), where=squares > 0, out=squares * 0).astype(np.float32))


@dataclass(frozen=True)
class Codes:
    """All that a search scans. Pictures run along the last axis, so a projection reads only its own components."""

    values: np.ndarray  # (D, N) int8
    inverse_norms: np.ndarray  # (3, K, N) float32, by view and kernel; 0 for a picture without edges

    @classmethod
    def joined(cls, parts: Sequence["Codes"]) -> "Codes":
        values = np.concatenate([part.values for part in parts], axis=-1)
        return cls(np.ascontiguousarray(values), np.concatenate([part.inverse_norms for part in parts], axis=-1))

    def __len__(self) -> int:
        return self.values.shape[1]


def waves(values: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """(N, 2F - 1) the map of `values` (N,): 1, cos, sin, cos, sin and so on."""
    phases = np.outer(values, frequencies)
    mapped = np.stack([np.cos(phases), np.sin(phases)], axis=2).reshape(len(values), 2 * len(frequencies))
    return np.delete(mapped, 1, axis=1)


@cache
def feature_map(dimensions: int, harmonic: bool = False) -> FeatureMap:
    """One of the `SETTINGS`, with the frequencies that the linear program finds or with harmonics."""
    from scipy.special import iv

    from bovw_sft.sketch.frequencies import harmonic_spectrum, joint_spectrum

    positions, angles = SETTINGS[dimensions]
    spectrum = (harmonic_spectrum if harmonic else joint_spectrum)(SIGMAS, positions)
    # The Fourier series of a von Mises kernel that falls from 1 for parallel edges to 0 for perpendicular ones.
    series = iv(np.arange(angles), _ANGLE_KAPPA) / np.sinh(_ANGLE_KAPPA)
    series[0] = (series[0] - np.exp(-_ANGLE_KAPPA) / np.sinh(_ANGLE_KAPPA)) / 2
    return FeatureMap(spectrum.frequencies.round(4), spectrum.weights.clip(0).round(6), series / series.sum())
