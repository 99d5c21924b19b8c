"""What the reconstruction is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bovw_sft.geometry import Camera, Surface
from bovw_sft.shape.template import Template


@dataclass(frozen=True)
class Sighting:
    """An object that was recognised in a photo."""

    photo: np.ndarray  # (H, W) uint8
    page: np.ndarray  # (h, w) uint8: the artwork, or a mesh's texture
    mask: np.ndarray | None  # (h, w) uint8, a cut-out's alpha
    size_mm: tuple[float, float]  # width and height of that picture as printed
    uv: np.ndarray  # (N, 2) matched points of the page, at least three; a few may be wrong
    pixels: np.ndarray  # (N, 2) where they are in the photo
    warp: Callable[[np.ndarray], np.ndarray]  # a smooth map from uv (M, 2) to pixels (M, 2) through those matches
    template: Template | None = None  # from `mesh_template`, for an object that is not a flat page


@dataclass(frozen=True)
class Shape:
    """The whole object in the camera frame, hidden parts too."""

    surface: Surface
    pixels: np.ndarray  # (V, 2)
    visible: np.ndarray  # (V,) bool: in the photo, printed side forward, behind no other part, not seen to be covered
    camera: Camera
    focal_estimated: bool
