"""Tentative correspondences between a page and a photo."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.features.backprojection import Regions, frame_axes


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
    a, b, c, d = regions.axes.reshape(-1, 4).T
    cos, _, sin, _ = frame_axes(frames).reshape(-1, 4).T / np.maximum(a * d - b * c, np.float32(1e-12))
    jacobian = np.stack([cos * d + sin * c, -cos * b - sin * a, sin * d - cos * c, cos * a - sin * b], axis=1)
    return Matches(regions.xy, np.ascontiguousarray(frames[:, :2]), jacobian.reshape(-1, 2, 2), weight)
