"""What a photo's EXIF block says of the camera: which way was up, and the focal length."""

import math
import struct
from collections.abc import Mapping
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base

# The turn that makes a picture upright, for each EXIF orientation but the first.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
FIRST_SIDEWAYS_ORIENTATION = 5
FILM_DIAGONAL_MM = math.hypot(36, 24)
MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # by FocalPlaneResolutionUnit
PLAUSIBLE_FOCAL = (0.25, 20.0)  # in long sides: about 9 to 700 mm on 35 mm film
ASPECT_TOLERANCE = 0.02  # resizing rounds the sides; a larger change is a crop


def read_exif(image: Image.Image) -> tuple[int, Mapping[int, Any]]:
    """The orientation (1 to 8) and camera tags of a loaded image. A damaged block counts as absent."""
    orientation = 1
    try:
        exif = image.getexif()
        orientation = int(_number(exif, Base.Orientation))
        tags = exif.get_ifd(IFD.Exif)
    except (SyntaxError, ValueError, TypeError, OSError, struct.error):
        tags = {}
    return orientation if orientation in TURNS else 1, tags


def focal_px(tags: Mapping[int, Any], size_px: tuple[int, int]) -> float | None:
    """The focal length in pixels of a picture of this size, or None if it is unknown, implausible or cropped."""
    short, long = sorted(size_px)
    shot_short, shot_long = sorted(_number(tags, tag) for tag in (Base.ExifImageWidth, Base.ExifImageHeight))
    if shot_short and not math.isclose(long / short, shot_long / shot_short, rel_tol=ASPECT_TOLERANCE):
        return None
    by_film = _number(tags, Base.FocalLengthIn35mmFilm) * _sensor_diagonal_px(long, short) / FILM_DIAGONAL_MM
    unit_mm = MM_PER_UNIT.get(int(_number(tags, Base.FocalPlaneResolutionUnit)), MM_PER_UNIT[2])
    px_per_mm = _number(tags, Base.FocalPlaneXResolution) / unit_mm * long / (shot_long or long)
    by_sensor = _number(tags, Base.FocalLength) * px_per_mm
    low, high = PLAUSIBLE_FOCAL
    return next((focal for focal in (by_film, by_sensor) if low <= focal / long <= high), None)


def _sensor_diagonal_px(long: int, short: int) -> float:
    """Sensors are 3:2 or 4:3. Wide and square photos are cut from a 4:3 one and keep its equivalent focal length."""
    if math.isclose(long / short, 3 / 2, rel_tol=ASPECT_TOLERANCE):
        return math.hypot(long, short)
    return 5 * max(long / 4, short / 3)


def _number(tags: Mapping[int, Any], tag: int) -> float:
    """A tag's positive value, or 0."""
    try:
        value = float(tags.get(tag, 0))
    except (TypeError, ValueError, ZeroDivisionError):
        return 0.0
    return value if 0 < value < math.inf else 0.0
