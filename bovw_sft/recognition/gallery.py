"""The objects' pictures, as the index keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from bovw_sft.geometry import Artwork
from bovw_sft.media.images import decode_jpeg, encode_jpeg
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

    @classmethod
    def of(cls, artwork: Artwork) -> "Portrait":
        picture = _reduced(artwork.rgb, _PICTURE_PX)
        thumbnail = _reduced(cv2.cvtColor(artwork.rgb, cv2.COLOR_RGB2GRAY), THUMBNAIL_PX)
        return cls(artwork.extent, thumbnail, np.frombuffer(encode_jpeg(picture, _JPEG_QUALITY), np.uint8))


def _reduced(pixels: np.ndarray, side_px: int) -> np.ndarray:
    scale = min(side_px / max(pixels.shape[:2]), 1)
    return cv2.resize(pixels, [max(round(n * scale), 1) for n in pixels.shape[1::-1]], interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class Gallery:
    """Each object's picture, for the appearance check and for the 3D shape."""

    extents: np.ndarray  # (N, 2) float64: width and height over the long side
    thumbnail_widths: np.ndarray  # (N,) int64
    thumbnails: Ragged  # grey pixels
    pictures: Ragged  # JPEG files

    @classmethod
    def of(cls, portraits: Sequence[Portrait]) -> "Gallery":
        return cls(
            np.array([portrait.extent for portrait in portraits]),
            np.array([portrait.thumbnail.shape[1] for portrait in portraits]),
            Ragged.from_rows([portrait.thumbnail.ravel() for portrait in portraits]),
            Ragged.from_rows([portrait.picture for portrait in portraits]),
        )

    def extent(self, number: int) -> tuple[float, float]:
        width, height = self.extents[number].tolist()
        return width, height

    def thumbnail(self, number: int) -> np.ndarray:
        return self.thumbnails[number].reshape(-1, self.thumbnail_widths[number])

    def picture(self, number: int, *, colour: bool = False) -> np.ndarray:
        return decode_jpeg(self.pictures[number].tobytes(), colour=colour)
