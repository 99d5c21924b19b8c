"""The objects' pictures and shapes, as the index keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from bovw_sft.geometry import Artwork, Body, Surface
from bovw_sft.media.images import decode_jpeg, encode_jpeg
from bovw_sft.meshes.form import Form
from bovw_sft.ragged import Ragged
from bovw_sft.sft.verification import THUMBNAIL_PX

_PICTURE_PX = 576  # with the quality, about 40 KB an object
_JPEG_QUALITY = 72


@dataclass(frozen=True)
class Portrait:
    """One object's place in the gallery."""

    extent: tuple[float, float]
    thumbnail: np.ndarray  # (H, W) uint8
    picture: np.ndarray  # (N,) uint8, a JPEG file
    mask: np.ndarray | None = None  # (M,) uint8, a PNG file of the picture's size; only for a cut-out or a mesh
    body: Body | None = None  # in units of the page's long side

    @classmethod
    def of(cls, artwork: Artwork) -> "Portrait":
        picture = _reduced(artwork.rgb, _PICTURE_PX)
        thumbnail = _reduced(cv2.cvtColor(artwork.rgb, cv2.COLOR_RGB2GRAY), THUMBNAIL_PX)
        mask = None
        if artwork.alpha is not None:
            printed = np.where(_reduced(artwork.alpha, _PICTURE_PX) > 127, 255, 0).astype(np.uint8)
            mask = cv2.imencode(".png", printed, [cv2.IMWRITE_PNG_BILEVEL, 1])[1].ravel()
        body = artwork.body and artwork.body.scaled(1 / max(artwork.size_mm))
        return cls(artwork.extent, thumbnail, np.frombuffer(encode_jpeg(picture, _JPEG_QUALITY), np.uint8), mask, body)


def _reduced(pixels: np.ndarray, side_px: int) -> np.ndarray:
    scale = min(side_px / max(pixels.shape[:2]), 1)
    return cv2.resize(pixels, [max(round(n * scale), 1) for n in pixels.shape[1::-1]], interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class _Surfaces:
    """A surface, or none, for each object."""

    vertices: Ragged  # (V, 5) float32: uv, then xyz
    faces: Ragged  # (F, 3) int32

    @classmethod
    def of(cls, surfaces: Sequence[Surface | None]) -> "_Surfaces":
        vertices = [np.hstack([it.uv, it.xyz_mm]) if it else np.empty((0, 5), np.float32) for it in surfaces]
        faces = [it.faces if it else np.empty((0, 3), np.int32) for it in surfaces]
        return cls(Ragged.from_rows(vertices), Ragged.from_rows(faces))

    def __getitem__(self, number: int) -> Surface | None:
        vertices = self.vertices[number]
        return (
            Surface(vertices[:, :2].copy(), self.faces[number].copy(), vertices[:, 2:].copy())
            if len(vertices)
            else None
        )


@dataclass(frozen=True)
class _Forms:
    """The shapes of the cut-outs and meshes. The rows of other objects are empty."""

    masks: Ragged  # PNG files
    meshes: _Surfaces
    texture_uv: Ragged  # (V, 2) float32, parallel to the meshes' vertices
    shells: _Surfaces

    @classmethod
    def of(cls, portraits: Sequence[Portrait]) -> "_Forms":
        bodies = [portrait.body for portrait in portraits]
        return cls(
            Ragged.from_rows([np.empty(0, np.uint8) if it.mask is None else it.mask for it in portraits]),
            _Surfaces.of([body.mesh if body else None for body in bodies]),
            Ragged.from_rows([body.texture_uv if body else np.empty((0, 2), np.float32) for body in bodies]),
            _Surfaces.of([body.shell if body else None for body in bodies]),
        )


@dataclass(frozen=True)
class Gallery:
    """Each object's picture, for the appearance check and for the 3D shape."""

    extents: np.ndarray  # (N, 2) float64: width and height over the long side
    thumbnail_widths: np.ndarray  # (N,) int64
    thumbnails: Ragged  # grey pixels
    pictures: Ragged  # JPEG files
    forms: _Forms | None = None  # None if every object is a whole rectangle

    @classmethod
    def of(cls, portraits: Sequence[Portrait]) -> "Gallery":
        return cls(
            np.array([portrait.extent for portrait in portraits]),
            np.array([portrait.thumbnail.shape[1] for portrait in portraits]),
            Ragged.from_rows([portrait.thumbnail.ravel() for portrait in portraits]),
            Ragged.from_rows([portrait.picture for portrait in portraits]),
            _Forms.of(portraits) if any(portrait.mask is not None for portrait in portraits) else None,
        )

    def extent(self, number: int) -> tuple[float, float]:
        width, height = self.extents[number].tolist()
        return width, height

    def thumbnail(self, number: int) -> np.ndarray:
        return self.thumbnails[number].reshape(-1, self.thumbnail_widths[number])

    def picture(self, number: int, *, colour: bool = False) -> np.ndarray:
        return decode_jpeg(self.pictures[number].tobytes(), colour=colour)

    def form(self, number: int) -> Form | None:
        """The shape of a cut-out or a mesh."""
        if not (self.forms and len(png := self.forms.masks[number])):
            return None
        mesh = self.forms.meshes[number]
        body = Body(mesh, self.forms.texture_uv[number], self.forms.shells[number]) if mesh else None
        return Form(self.extent(number), np.asarray(cv2.imdecode(png, cv2.IMREAD_GRAYSCALE)), body)
