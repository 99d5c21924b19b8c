"""A small z-buffer: which triangle lies under a point, and which points the surface hides from the camera."""

import numpy as np

from bovw_sft.geometry import Camera
from bovw_sft.jit import kernel

_BUFFER_SIDE = 96  # several cells a triangle; the depth test itself is exact, against the nearest triangle's plane
_DEPTH_TOLERANCE = 0.008  # of the surface's extent: a neighbouring triangle's plane must not hide a point


@kernel
def rasterise(xy: np.ndarray, nearness: np.ndarray, faces: np.ndarray, side: int) -> np.ndarray:
    """The nearest face (side, side) at each cell's centre, or -1. `xy` (V, 2) spans 0 to 1; `nearness` is (V,)."""
    front = np.full((side, side), -1, np.int32)
    best = np.full((side, side), -np.inf)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay = xy[a, 0] * side - 0.5, xy[a, 1] * side - 0.5
        bx, by = (xy[b, 0] - xy[a, 0]) * side, (xy[b, 1] - xy[a, 1]) * side
        cx, cy = (xy[c, 0] - xy[a, 0]) * side, (xy[c, 1] - xy[a, 1]) * side
        area = bx * cy - by * cx
        if not abs(area) > 1e-12:
            continue
        for row in range(max(int(ay + min(0.0, by, cy)), 0), min(int(ay + max(0.0, by, cy)) + 1, side)):
            for col in range(max(int(ax + min(0.0, bx, cx)), 0), min(int(ax + max(0.0, bx, cx)) + 1, side)):
                s = ((col - ax) * cy - (row - ay) * cx) / area
                t = ((row - ay) * bx - (col - ax) * by) / area
                near = (1 - s - t) * nearness[a] + s * nearness[b] + t * nearness[c]
                if s > -1e-9 and t > -1e-9 and s + t < 1 + 1e-9 and near > best[row, col]:
                    best[row, col] = near
                    front[row, col] = face
    return front


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Row by row cross products (N, 3), several times quicker than `np.cross` on short arrays."""
    return a[:, (1, 2, 0)] * b[:, (2, 0, 1)] - a[:, (2, 0, 1)] * b[:, (1, 2, 0)]


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Row by row dot products (N,)."""
    return np.einsum("ij,ij->i", a, b)


class DepthBuffer:
    """A bent mesh as the camera sees it. Face normals point away from the printed side."""

    def __init__(self, xyz_mm: np.ndarray, faces: np.ndarray, camera: Camera, photo_shape: tuple[int, ...]) -> None:
        self._camera, self._limits = camera, np.array([photo_shape[1], photo_shape[0]]) - 0.5
        first = xyz_mm[faces[:, 0]]
        normals = cross(xyz_mm[faces[:, 1]] - first, xyz_mm[faces[:, 2]] - first)
        self._normals = normals / np.sqrt(dot(normals, normals) + 1e-24)[:, None]
        self._offsets = dot(self._normals, first)
        self._tolerance_mm = _DEPTH_TOLERANCE * np.ptp(xyz_mm, axis=0).max()
        pixels = camera.project(xyz_mm)
        self._origin, self._span = pixels.min(0), np.ptp(pixels, axis=0) + 1e-9
        self._front = rasterise((pixels - self._origin) / self._span, 1 / xyz_mm[:, 2], faces, _BUFFER_SIDE)

    def shows(self, xyz_mm: np.ndarray) -> np.ndarray:
        """Whether points (N, 3) of the surface are inside the photo and behind no other part of the surface."""
        pixels = self._camera.project(xyz_mm)
        cells = np.clip((pixels - self._origin) / self._span * _BUFFER_SIDE, 0, _BUFFER_SIDE - 1).astype(np.intp)
        face = self._front[cells[:, 1], cells[:, 0]]
        behind_mm = (dot(self._normals[face], xyz_mm) - self._offsets[face]) * np.sign(self._offsets[face])
        inside = ((pixels >= -0.5) & (pixels <= self._limits)).all(1)
        return inside & ((face < 0) | (behind_mm < self._tolerance_mm))

    def facing(self, xyz_mm: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """The cosine (N,) between each point's sightline and its face's normal: negative on the unprinted side."""
        return self._offsets[faces] / np.sqrt(dot(xyz_mm, xyz_mm))
