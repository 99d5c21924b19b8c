"""Carry keypoints from a synthetic view back to the page, through the affine map of the triangle under each."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.geometry import Camera, Surface
from bovw_sft.jit import kernel


@dataclass(frozen=True)
class Regions:
    """Elliptic, oriented keypoints on a page, in units of its long side."""

    xy: np.ndarray  # (N, 2) float32, from the top left corner
    axes: np.ndarray  # (N, 2, 2) float32: columns are the keypoint's own x and y axes, one sigma long

    def __getitem__(self, rows: np.ndarray) -> "Regions":
        return Regions(self.xy[rows], self.axes[rows])


def frame_axes(frames: np.ndarray) -> np.ndarray:
    """The axes (N, 2, 2) of image keypoints, in pixels."""
    cos, sin = frames[:, 2] * np.cos(frames[:, 3]), frames[:, 2] * np.sin(frames[:, 3])
    return np.stack([cos, -sin, sin, cos], axis=1).reshape(-1, 2, 2)


def page_regions(frames: np.ndarray, long_side_px: int) -> Regions:
    """Keypoints that were found on the page image itself."""
    return Regions((frames[:, :2] + 0.5) / long_side_px, frame_axes(frames) / long_side_px)


def back_project(
    frames: np.ndarray, surface: Surface, camera: Camera, extent: tuple[float, float]
) -> tuple[np.ndarray, Regions]:
    """The rows of `frames` that lie on the printed side of the surface, and their regions on the page.

    `extent` is the page's width and height over its long side.
    """
    corners_mm = surface.xyz_mm[surface.faces].astype(np.float64)
    corners_px = camera.project(corners_mm)
    # For each triangle, the homography from pixels to its barycentric coordinates over depth.
    scaled = np.concatenate([corners_px, np.ones_like(corners_px[..., :1])], axis=2) * corners_mm[..., 2:]
    corners_xy = surface.uv[surface.faces].astype(np.float64) * extent
    solid = np.abs(np.linalg.det(scaled)) > 1e-3
    to_weights = np.linalg.inv(scaled[solid].transpose(0, 2, 1))
    face = _nearest_faces(np.ascontiguousarray(frames[:, :2]), to_weights)
    rows = np.flatnonzero(face >= 0)
    to_weights, corners_xy = to_weights[face[rows]], corners_xy[solid][face[rows]]
    to_page, to_inverse_depth = corners_xy.transpose(0, 2, 1) @ to_weights, to_weights.sum(axis=1)
    pixels = np.column_stack([frames[rows, :2], np.ones(len(rows))])
    depth = 1 / np.einsum("nj,nj->n", to_inverse_depth, pixels)
    xy = np.einsum("nij,nj->ni", to_page, pixels) * depth[:, None]
    jacobian = (to_page[..., :2] - xy[..., None] * to_inverse_depth[:, None, :2]) * depth[:, None, None]
    front = np.linalg.det(jacobian) > 0
    return rows[front], Regions(xy.astype(np.float32), (jacobian @ frame_axes(frames[rows])).astype(np.float32))[front]


@kernel
def _nearest_faces(pixels: np.ndarray, to_weights: np.ndarray) -> np.ndarray:
    """The closest triangle under each pixel, or -1."""
    nearest = np.full(len(pixels), -1)
    for n in range(len(pixels)):
        x, y, best = pixels[n, 0], pixels[n, 1], 0.0
        for face in range(len(to_weights)):
            inverse_depth = 0.0
            for corner in range(3):
                weight = to_weights[face, corner, 0] * x + to_weights[face, corner, 1] * y + to_weights[face, corner, 2]
                if weight < -1e-12:
                    inverse_depth = 0.0
                    break
                inverse_depth += weight
            if inverse_depth > best:
                nearest[n], best = face, inverse_depth
    return nearest
