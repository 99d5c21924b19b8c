"""What the photo says about where points of the page are."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Evidence:
    """Page points and their pixels. A point on a straight edge is known across the edge only, and says so."""

    uv: np.ndarray  # (N, 2)
    pixels: np.ndarray  # (N, 2)
    precision: np.ndarray  # (N, 3): the xx, xy and yy of the inverse covariance, in 1 / px^2

    @staticmethod
    def of_points(uv: np.ndarray, pixels: np.ndarray, sigma_px: float) -> "Evidence":
        return Evidence(uv, pixels, np.tile(np.array([1.0, 0.0, 1.0]) / sigma_px**2, (len(uv), 1)))

    @staticmethod
    def none() -> "Evidence":
        return Evidence(np.empty((0, 2)), np.empty((0, 2)), np.empty((0, 3)))

    def __len__(self) -> int:
        return len(self.uv)

    def __getitem__(self, chosen: np.ndarray) -> "Evidence":
        return Evidence(self.uv[chosen], self.pixels[chosen], self.precision[chosen])

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            np.vstack([self.uv, other.uv]),
            np.vstack([self.pixels, other.pixels]),
            np.vstack([self.precision, other.precision]),
        )

    def thinned(self, most: int) -> "Evidence":
        """At most this many of the points, evenly through the list."""
        return self if len(self) <= most else self[np.arange(most) * len(self) // most]

    def misfit(self, pixels: np.ndarray) -> np.ndarray:
        """The squared distance (N,) of other pixels (N, 2) from these, in standard deviations."""
        (x, y), (xx, xy, yy) = (pixels - self.pixels).T, self.precision.T
        return xx * x * x + 2 * xy * x * y + yy * y * y

    def loosened(self, sigma_px: float) -> "Evidence":
        """The same points with this much more noise in every direction."""
        xx, xy, yy = self.precision.T
        extra = sigma_px**2 * (xx * yy - xy**2)
        scale = 1 + sigma_px**2 * (xx + yy + extra)
        return Evidence(self.uv, self.pixels, np.column_stack([xx + extra, xy, yy + extra]) / scale[:, None])
