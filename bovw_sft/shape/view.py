"""The photo seen through a fitted surface."""

import cv2
import numpy as np

from bovw_sft.jit import kernel
from bovw_sft.shape.raster import DepthBuffer
from bovw_sft.shape.solver import Fit


class Pyramid:
    """A grey photo and its halvings, made as they are needed. Pixel x of one level is pixel 2x of the one before."""

    def __init__(self, photo: np.ndarray) -> None:
        self._levels = [np.ascontiguousarray(photo)]

    def __getitem__(self, level: int) -> np.ndarray:
        while len(self._levels) <= level:
            self._levels.append(cv2.pyrDown(self._levels[-1]))
        return self._levels[level]


@kernel
def _trace(face_map: np.ndarray, maps: np.ndarray, pad: int, xs: np.ndarray, ys: np.ndarray) -> None:
    """Fill the photo position of each texel of a padded page. Texels beyond the page extend the nearest face."""
    height, width, side = xs.shape[0] - 2 * pad, xs.shape[1] - 2 * pad, len(face_map)
    for row in range(xs.shape[0]):
        v = (row - pad + 0.5) / height
        faces = face_map[min(max(int(v * side), 0), side - 1)]
        for col in range(xs.shape[1]):
            u = (col - pad + 0.5) / width
            face = faces[min(max(int(u * side), 0), side - 1)]
            scale = 1 / (maps[face, 2, 0] * u + maps[face, 2, 1] * v + maps[face, 2, 2])
            xs[row, col] = (maps[face, 0, 0] * u + maps[face, 0, 1] * v + maps[face, 0, 2]) * scale
            ys[row, col] = (maps[face, 1, 0] * u + maps[face, 1, 1] * v + maps[face, 1, 2]) * scale


class SurfaceView:
    """Answers where page points fall in the photo, whether they show, and what the photo holds there."""

    def __init__(self, fit: Fit, photo: Pyramid) -> None:
        self.fit, self.photo = fit, photo
        camera = fit.camera
        self._charts = fit.template.charts(fit.xyz_mm)
        self._homographies = camera.matrix @ self._charts
        self._depth = DepthBuffer(fit.xyz_mm, fit.template.faces, camera, photo[0].shape)

    def project(self, uv: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pixels (N, 2) of page points, and their derivatives (N, 2, 2) by u and v."""
        maps = self._homographies[self.fit.template.faces_at(uv)]
        points = maps[..., 0] * uv[:, :1] + maps[..., 1] * uv[:, 1:] + maps[..., 2]
        pixels = points[:, :2] / points[:, 2:]
        return pixels, (maps[:, :2, :2] - pixels[..., None] * maps[:, 2:, :2]) / points[:, 2:, None]

    def shows(self, uv: np.ndarray, min_facing: float) -> np.ndarray:
        """Whether page points (N, 2) are in view, with at least this cosine between sightline and normal."""
        faces = self.fit.template.faces_at(uv)
        maps = self._charts[faces]
        xyz = maps[..., 0] * uv[:, :1] + maps[..., 1] * uv[:, 1:] + maps[..., 2]
        return (faces >= 0) & (self._depth.facing(xyz, faces) > min_facing) & self._depth.shows(xyz)

    def visible_nodes(self) -> np.ndarray:
        """Whether each node (n,) is in view, with the faces round it showing their printed side on the whole."""
        faces, xyz = self.fit.template.faces, self.fit.xyz_mm
        facing = self._depth.facing(xyz[faces[:, 0]], np.arange(len(faces)))
        return (np.bincount(faces.ravel(), np.repeat(facing, 3), len(xyz)) > 0) & self._depth.shows(xyz)

    def flattened(self, size: tuple[int, int], pad: int) -> np.ndarray:
        """The photo resampled to the page's frame at `size` texels, with `pad` more all round, as float32."""
        px_per_texel = self.fit.px_per_mm * self.fit.template.extent_mm / np.sqrt(size[0] * size[1])
        level = int(np.clip(np.log2(px_per_texel) + 0.2, 0, 5))  # a texel spans 0.9 to 1.7 of its pixels
        xs, ys = np.empty((2, size[1] + 2 * pad, size[0] + 2 * pad), np.float32)
        _trace(self.fit.template.face_map, self._homographies * [[0.5**level], [0.5**level], [1]], pad, xs, ys)
        flat = cv2.remap(self.photo[level], xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return flat.astype(np.float32)
