"""Cameras, surfaces and artwork: the types that every package shares.

`uv` runs from (0, 0) at the top left corner of the page image to (1, 1) at its bottom right corner. Pixel (0, 0) is
the centre of the top left pixel. The camera frame has x right, y down and z forward, in millimetres.
"""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Camera:
    """A pinhole camera, in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def project(self, xyz_mm: np.ndarray) -> np.ndarray:
        """Camera-frame points (..., 3) to pixels (..., 2)."""
        return xyz_mm[..., :2] / xyz_mm[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)


@dataclass(frozen=True)
class Surface:
    """A textured triangle mesh, at rest or bent in front of a camera."""

    uv: np.ndarray  # (V, 2) float32
    faces: np.ndarray  # (F, 3) int32
    xyz_mm: np.ndarray  # (V, 3) float32


@dataclass(frozen=True)
class Body:
    """The shape at rest of an object that came as a mesh. Its surfaces' `uv` are on the unfolded page."""

    mesh: Surface  # the file's own, with any long edges split
    texture_uv: np.ndarray  # (V, 2) float32: the file's uv of those vertices, from its texture's top left corner
    shell: Surface | None  # a few hundred even faces, to bend and to solve; None if the object is one flat piece

    def scaled(self, factor: float) -> "Body":
        shell = self.shell and replace(self.shell, xyz_mm=self.shell.xyz_mm * factor)
        return Body(replace(self.mesh, xyz_mm=self.mesh.xyz_mm * factor), self.texture_uv, shell)


@dataclass(frozen=True)
class Artwork:
    """The flat picture of an object and its physical size."""

    rgb: np.ndarray  # (H, W, 3) uint8, with any transparency flattened onto white
    size_mm: tuple[float, float]  # width, height
    alpha: np.ndarray | None = None  # (H, W) uint8, only for a cut-out or a mesh
    body: Body | None = None  # only for a mesh, whose picture is its surface laid flat

    @property
    def extent(self) -> tuple[float, float]:
        """The picture's width and height over its long side."""
        height, width = self.rgb.shape[:2]
        return width / max(width, height), height / max(width, height)


@dataclass(frozen=True)
class View:
    """A synthetic picture of one object, with its exact truth."""

    rgb: np.ndarray  # (H, W, 3) uint8
    surface: Surface  # in the camera frame
    camera: Camera
    visible: float  # share of the object's area that the picture shows, out of the most that one picture can
