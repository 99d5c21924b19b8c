"""What a query must know of an object that is not a whole rectangle. Lengths are in units of the page's long side."""

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from bovw_sft.geometry import Body, Surface
from bovw_sft.meshes.binding import Binding, Locator, printed_normals
from bovw_sft.meshes.cutouts import triangulate
from bovw_sft.meshes.pose import Pose
from bovw_sft.meshes.triangles import groups, same_rows

_LEAST_FACING = 0.3  # cosine; print at a steeper angle cannot be made out
_NARROW_SHARE = 70  # percent of a narrow shape's area that may lie too near its border for a patch


class Form:
    """`mask` (H, W) uint8 is non-zero on the print. A flat cut-out has no `body`."""

    def __init__(self, extent: tuple[float, float], mask: np.ndarray, body: Body | None) -> None:
        self.extent, self.mask, self.body = extent, mask, body
        self.shell = body.shell if body else None
        self._depths = cv2.distanceTransform(mask, cv2.DIST_L2, 3) / max(mask.shape)
        self._deepest = float(np.percentile(self._depths[mask > 0], _NARROW_SHARE)) if mask.any() else np.inf

    @cached_property
    def simple(self) -> Surface:
        """A few hundred faces that cover the print."""
        if self.shell:
            return self.shell
        uv, faces = triangulate(self.mask)
        return Surface(uv.astype(np.float32), faces.astype(np.int32), np.pad(uv * self.extent, ((0, 0), (0, 1))))

    @cached_property
    def has_seams(self) -> bool:
        """Whether the page cuts the object where the object itself goes on."""
        return len(same_rows(self.simple.xyz_mm)[0]) < len(self.simple.uv)

    def at_rest(self, xy: np.ndarray) -> np.ndarray:
        """Page points (N, 2) on the object at rest (N, 3)."""
        return self._bound(xy).at(self.simple.xyz_mm)

    def printed(self, xy: np.ndarray, radius: float) -> np.ndarray:
        """Which patches (N,) about the page points (N, 2) lie on the print."""
        column, row = np.minimum(xy * max(self.mask.shape), np.subtract(self.mask.shape[::-1], 1)).astype(int).T
        return self._depths[row, column] >= min(radius, self._deepest)

    def shown(self, pose: Pose, vertices: np.ndarray, xy: np.ndarray, radius: float) -> np.ndarray:
        """Those of them that are also among the flagged vertices (V,), and face the camera."""
        return self.printed(xy, radius) & self.facing(pose, xy) & self.among(vertices, xy)

    def facing(self, pose: Pose, xy: np.ndarray) -> np.ndarray:
        """Whether the print at each page point (N, 2) is turned to the camera."""
        bound = self._bound(xy)
        return pose.facing(bound.at(self.simple.xyz_mm), bound.at(self._normals)) > _LEAST_FACING

    def among(self, vertices: np.ndarray, xy: np.ndarray) -> np.ndarray:
        """Whether each page point (N, 2) is on a face of `simple` that has one of the flagged vertices (V,)."""
        return vertices[self._bound(xy).vertices].any(axis=1)

    def sides(self, pose: Pose) -> np.ndarray:
        """For each vertex of `simple` (V,): -1 if it is turned away, else which connected part of the page it is in."""
        facing = pose.facing(self.simple.xyz_mm, self._normals) > _LEAST_FACING
        starts, ends = self.simple.faces.ravel(), np.roll(self.simple.faces, 1, axis=1).ravel()
        linked = facing[starts] & facing[ends]
        return np.where(facing, groups(len(facing), starts[linked], ends[linked]), -1)

    def shell_mm(self, size_mm: tuple[float, float]) -> Surface:
        return replace(self.simple, xyz_mm=self.simple.xyz_mm * max(size_mm))

    def _bound(self, xy: np.ndarray) -> Binding:
        return self._locator(xy / self.extent)

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self.simple.uv, self.simple.faces)

    @cached_property
    def _normals(self) -> np.ndarray:
        return printed_normals(self.simple)
