"""A sketch's similarity to stored descriptors at every shift, as a trigonometric polynomial of the shift.

Shifting a sketch turns each cosine and sine of its descriptor into a mix of the two. So the score is a sum of waves in
the shift, whose coefficients are inner products of small parts of the two descriptors.
"""

import numpy as np

from bovw_sft.sketch.descriptor import BOTH, ON_X, ON_Y, SIGMAS, Codes, FeatureMap, waves
from bovw_sft.sketch.methods import Sweep
from bovw_sft.sketch.points import EdgePoints

# [wave, stored part, sketch's part], each a cosine or a sine: beta = cc + ss and gamma = sc - cs.
_MIXING = np.array([[[1, 0], [0, 1]], [[0, -1], [1, 0]]])


class Polynomials:
    """One sketch, as V variants: every scale, plain and then mirrored. Scores are cosines, times the prior."""

    def __init__(self, sketch: EdgePoints, features: FeatureMap, sweep: Sweep) -> None:
        self.shifts = np.linspace(-sweep.reach, sweep.reach, sweep.steps)
        self.stretches = [(sign * scale, scale) for scale in sweep.scales for sign in (1, -1)]
        self.kernels = np.array([np.abs(np.array(SIGMAS) - SIGMAS[0] * scale).argmin() for _, scale in self.stretches])
        self._features = features
        self._priors = np.array([scale**sweep.size_prior for _, scale in self.stretches]).reshape(-1, 1, 1, 1)
        self._descriptors = np.array([features.describe(sketch.stretched(*stretch)) for stretch in self.stretches])

        # Each frequency gets a cosine and a sine. The sine of frequency 0 is a place holder that counts for nothing.
        count = len(features.frequencies)
        self._slots = np.maximum(np.arange(2 * count) - 1, 0).reshape(count, 2)
        self._real = (np.arange(2 * count) != 1).reshape(count, 2)
        self._waves = (waves(self.shifts, features.frequencies)[:, self._slots] * self._real).astype(np.float32)
        self._components = np.arange(np.prod(features.shape)).reshape(features.shape)

        query = self._query(BOTH)[:, self._slots][:, :, :, self._slots] * self._real[..., None]
        query = query * self._real[:, :, None, None, None]
        operator = np.einsum("aik,bjl,vfkglp->fagbvijp", _MIXING, _MIXING, query, optimize=True)
        self._operator = operator.reshape(*operator.shape[:5], -1).astype(np.float32, order="C")
        parts = self._components[self._slots][:, :, self._slots].transpose(0, 2, 1, 3, 4)
        self._parts = parts.reshape(count, 1, count, 1, -1)

    def _query(self, view: int) -> np.ndarray:
        """(V, *shape) the sketch's side of the asymmetric map: all the weights, over its own norm."""
        weighted = self._descriptors * [self._features.weights(kernel, view) for kernel in self.kernels]
        norms = np.sqrt((weighted * self._descriptors).sum(axis=(1, 2, 3), keepdims=True))
        return weighted * self._features.steps * self._priors / norms

    def axes(self) -> tuple[int, int]:
        """The two projections, first the one in which the sketch is further from an even spread."""

        def evenness(view: int) -> float:
            energy = self._descriptors[0] ** 2 * self._features.weights(len(SIGMAS) - 1, view)
            return energy[0, 0, 0] / energy.sum()

        return (ON_X, ON_Y) if evenness(ON_X) <= evenness(ON_Y) else (ON_Y, ON_X)

    def projection(self, view: int) -> tuple[np.ndarray, np.ndarray]:
        """The P components of a projection, and the table (V, S, P) that turns them into a score for each shift."""
        line = np.s_[..., 0, :] if view == ON_X else np.s_[..., 0, :, :]
        query = self._query(view)[line][:, self._slots] * self._real[..., None]
        table = np.einsum("sfa,aik,vfkp->vsfip", self._waves, _MIXING, query)[:, :, self._real]
        return self._components[line].ravel(), table.reshape(*table.shape[:2], -1).astype(np.float32)

    def surfaces(self, values: np.ndarray) -> np.ndarray:
        """(S, S, V, N) the scores of codes (D, N) by shift in x and in y, not yet divided by the pictures' norms."""
        coefficients = self._operator @ values[self._parts].astype(np.float32)  # (F, 2, F, 2, V, N)
        table = self._waves.reshape(len(self.shifts), -1)
        along_x = table @ coefficients.reshape(table.shape[1], -1)
        surfaces = table @ along_x.reshape(*table.shape, -1)
        return surfaces.reshape(len(self.shifts), len(self.shifts), len(self.kernels), -1)

    def inverse_norms(self, codes: Codes, view: int, rows: np.ndarray | slice) -> np.ndarray:
        """(V, N) what each variant's scores of these pictures are to be multiplied by."""
        return codes.inverse_norms[view][:, rows][self.kernels]
