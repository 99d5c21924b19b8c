"""Bringing any bit depth and colour space to 8-bit sRGB."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

SENSOR_BITS = (8, 10, 12, 14, 16)  # the depths that cameras and scanners store in wider samples
SAME_TONE = 2  # levels; a profile that moves no colour further than this is sRGB under another name


def to_bytes(samples: np.ndarray) -> np.ndarray:
    """Samples (H, W) or (H, W, 1 to 4) of any numeric type as uint8, rescaled and never clipped."""
    if samples.dtype == np.uint8:
        return samples
    if samples.ndim == 3 and samples.shape[2] in (2, 4):  # alpha has a range of its own
        return np.dstack([to_bytes(samples[..., :-1]), to_bytes(samples[..., -1])])
    values = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0, neginf=0)
    values -= min(values.min(), 0)
    white = max(float(values.max()), 1.0)
    if samples.dtype.kind in "iu":
        white = next((2**bits - 1 for bits in SENSOR_BITS if white < 2**bits), white)
    values *= 255 / white
    return np.rint(values, out=values).astype(np.uint8)


def resizable(image: Image.Image) -> Image.Image:
    """The image in a mode with 8 bits a channel that can be filtered: L, RGB, LA, RGBA or CMYK."""
    if image.mode.startswith(("I", "F")):
        return Image.fromarray(to_bytes(np.asarray(image)))
    if image.mode == "CMYK":
        return image
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return image if image.mode == mode else image.convert(mode)


def flatten(image: Image.Image, profile: bytes | None, *, colour: bool) -> tuple[Image.Image, Image.Image | None]:
    """A resizable image with its ICC profile as sRGB or grey on white paper, and its alpha if it has one."""
    alpha = None
    if image.mode in ("LA", "RGBA"):
        image, alpha = image.convert(image.mode[:-1]), image.getchannel("A")
    if profile and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    mode = "RGB" if colour else "L"
    if image.mode != mode:
        image = image.convert(mode)
    if alpha is not None:
        image = Image.composite(image, Image.new(mode, image.size, "white"), alpha)
    return image, alpha


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """None if the profile changes nothing, is damaged, or describes another colour space than the pixels have."""
    if profile[16:20] != {"L": b"GRAY", "RGB": b"RGB ", "CMYK": b"CMYK"}[mode]:  # the header's colour space field
        return None
    from PIL import ImageCms

    try:
        # With this intent and flag, paper is white and full ink is black, as layout programs show them.
        transform = ImageCms.buildTransform(
            ImageCms.getOpenProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            ImageCms.Intent.RELATIVE_COLORIMETRIC,
            ImageCms.Flags.BLACKPOINTCOMPENSATION,
        )
    except ImageCms.PyCMSError:
        return None
    levels = np.indices((6,) * Image.getmodebands(mode), np.uint8).T * 51
    probe = Image.frombytes(mode, (6 ** Image.getmodebands(mode), 1), levels.tobytes())
    change = np.asarray(transform.apply(probe), np.int16) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > SAME_TONE else None
