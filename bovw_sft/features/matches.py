"""Tentative correspondences between a page and a photo."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.features.backprojection import Regions
from bovw_sft.jit import kernel


@dataclass(frozen=True)
class Matches:
    """Each match gives a point of the warp and, through the two keypoints' frames, its derivative there."""

    xy: np.ndarray  # (M, 2) float32 on the page, in units of its long side
    pixels: np.ndarray  # (M, 2) float32
    jacobian: np.ndarray  # (M, 2, 2) float32, from page units to pixels
    weight: np.ndarray  # (M,) float32, 0 to 1

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, rows: np.ndarray | slice) -> "Matches":
        return Matches(self.xy[rows], self.pixels[rows], self.jacobian[rows], self.weight[rows])


def pair_up(regions: Regions, frames: np.ndarray, weight: np.ndarray) -> Matches:
    """Match page regions with the photo's keypoint frames, row by row."""
    return Matches(regions.xy, np.ascontiguousarray(frames[:, :2]), _jacobians(regions.axes, frames), weight)


@kernel
def _jacobians(axes: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Each frame's axes times the inverse of its region's."""
    out = np.empty_like(axes)
    for n in range(len(axes)):
        a, b, c, d = axes[n, 0, 0], axes[n, 0, 1], axes[n, 1, 0], axes[n, 1, 1]
        scale = frames[n, 2] / max(a * d - b * c, np.float32(1e-12))
        cos, sin = scale * np.cos(frames[n, 3]), scale * np.sin(frames[n, 3])
        out[n, 0, 0], out[n, 0, 1] = cos * d + sin * c, -cos * b - sin * a
        out[n, 1, 0], out[n, 1, 1] = sin * d - cos * c, cos * a - sin * b
    return out
