"""The one image loader: any picture file or array becomes upright 8-bit pixels on white."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from bovw_sft.errors import UserError
from bovw_sft.media import exif, tones
from bovw_sft.media.decoding import open_image
from bovw_sft.media.files import IMAGE_SUFFIXES, is_folder, walk
from bovw_sft.media.pages import HASH_SIDE_PX, hash_pixels

LEAST_SHARE = 0.75  # of the wanted long side; a photo may come out this small if that saves a resize
JPEG_REDUCTIONS = (8, 4, 2)  # what libjpeg can divide the sides by while it decodes
BAND_PX = 2**18  # small enough to stay in the cache
SOLID_CELLS = 64  # along the long side; the strokes of a drawing are thinner than such a cell, a cut-out is wider


@dataclass(frozen=True)
class Photo:
    """An upright picture. Its pixels span the same area as the full-size picture, edge to edge."""

    pixels: np.ndarray  # (H, W) grey or (H, W, 3) RGB, uint8, possibly reduced
    width: int  # at full size
    height: int
    focal_px: float | None = None  # from EXIF, in full-size pixels


def read_photo(path: Path | str, *, colour: bool = False, max_side_px: int | None = None) -> Photo:
    """Read an image file, or raise UnreadableError. A larger picture is reduced to 75 to 100% of `max_side_px`."""
    with open_image(path) as image:
        return develop(image, colour, max_side_px, LEAST_SHARE)[0]


def read_cutout(path: Path | str, max_side_px: int, page: int | None = None) -> tuple[np.ndarray, np.ndarray | None]:
    """RGB (H, W, 3) on white, reduced to exactly `max_side_px` if larger, and alpha (H, W) if it shapes the object."""
    with open_image(path, page) as image:
        return cutout_of(image, max_side_px)


def describe_page(image: Image.Image) -> tuple[str, int, int]:
    """A hash of how a page of a TIFF looks, and its width and height."""
    photo, alpha = develop(image, True, HASH_SIDE_PX, 1.0)
    pixels = photo.pixels if alpha is None else np.dstack([photo.pixels, np.array(alpha)])
    return hash_pixels(pixels), photo.width, photo.height


def cutout_of(image: Image.Image, max_side_px: int) -> tuple[np.ndarray, np.ndarray | None]:
    """As `read_cutout`, for an image that is open."""
    photo, alpha = develop(image, True, max_side_px, 1.0)
    return photo.pixels, np.array(alpha) if alpha is not None and _is_cutout(alpha) else None


def photo_from_array(array: np.ndarray, *, colour: bool = False, max_side_px: int | None = None) -> Photo:
    """As `read_photo`, for an upright grey (H, W), RGB (H, W, 3) or RGBA (H, W, 4) array of any numeric type."""
    array = np.asarray(array)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or array.size == 0 or array.dtype.kind not in "buif":
        raise UserError(
            f"an array of {array.dtype} with shape {array.shape} is not a picture; "
            "give numbers with shape (H, W), (H, W, 3) or (H, W, 4)"
        )
    return develop(Image.fromarray(tones.to_bytes(array)), colour, max_side_px, LEAST_SHARE)[0]


def encode_jpeg(pixels: np.ndarray, quality: int) -> bytes:
    """Compress uint8 grey (H, W) or RGB (H, W, 3) pixels."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def decode_jpeg(data: bytes, *, colour: bool) -> np.ndarray:
    """Grey (H, W) or RGB (H, W, 3) pixels from the output of `encode_jpeg`."""
    import cv2  # a quarter quicker than Pillow here, and our own files need none of the loader's checks

    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB if colour else cv2.IMREAD_GRAYSCALE)
    if pixels is None:
        raise ValueError("the stored picture is damaged")
    return pixels


def find_images(paths: Iterable[Path | str], exclude: Path | None = None) -> Iterator[Path]:
    """Each path in turn, with a folder replaced by the images below it that are not in the folder `exclude`.

    Any other path is passed on as it is, so that reading it reports what is wrong with it.
    """
    for path in map(Path, paths):
        if is_folder(path):
            yield from walk(path, IMAGE_SUFFIXES, exclude)
        else:
            yield path


def develop(
    image: Image.Image, colour: bool, max_side_px: int | None, least_share: float
) -> tuple[Photo, Image.Image | None]:
    """The photo and its alpha. Pixels are reduced first, so that the other steps have few to work on."""
    max_side_px = max_side_px or max(image.size)
    least_side_px = max_side_px * least_share
    size, reduction = _load(image, colour, least_side_px)
    orientation, tags = exif.read_exif(image)
    reduced = _reduce(tones.resizable(image), (size[0] / reduction, size[1] / reduction), least_side_px, max_side_px)
    if orientation in exif.TURNS:
        reduced = reduced.transpose(exif.TURNS[orientation])
    flat, alpha = tones.flatten(reduced, image.info.get("icc_profile"), colour=colour)
    width, height = size[::-1] if orientation >= exif.FIRST_SIDEWAYS_ORIENTATION else size
    return Photo(_pixels(flat), width, height, exif.focal_px(tags, size)), alpha


def _pixels(image: Image.Image) -> np.ndarray:
    """In bands, because `np.array` makes two more copies of the whole on the way."""
    width, height = image.size
    pixels = np.empty((height, width, 3) if image.mode == "RGB" else (height, width), np.uint8)
    step = max(BAND_PX // width, 1)
    for top in range(0, height, step):
        pixels[top : top + step] = np.asarray(image.crop((0, top, width, min(top + step, height))))
    return pixels


def _load(image: Image.Image, colour: bool, least_side_px: float) -> tuple[tuple[int, int], int]:
    """Decode no more than is needed. Returns the full size and the factor by which the decoder divided it."""
    if image.format not in ("JPEG", "MPO"):
        image.load()
        return image.size, 1
    width, height = image.size
    short, long = sorted(image.size)
    reduction = next((by for by in JPEG_REDUCTIONS if long / by >= least_side_px and short >= by), 1)
    drafted = image.draft(None if colour else "L", (width // reduction, height // reduction))
    image.load()
    return (width, height), round(width / drafted[1][2]) if drafted else 1


def _reduce(image: Image.Image, extent: tuple[float, float], least_side_px: float, max_side_px: int) -> Image.Image:
    """Fit the picture into `max_side_px`. It fills `extent`, which ends within the last pixel of a reduced JPEG."""
    long = max(extent)
    if extent == image.size:
        factor = -(-max(image.size) // max_side_px)
        if factor == 1:
            return image
        if long / factor >= least_side_px and image.width % factor == image.height % factor == 0:
            return image.reduce(factor)
    scale = min(max_side_px / long, 1.0)
    size = max(round(extent[0] * scale), 1), max(round(extent[1] * scale), 1)
    return image.resize(size, Image.Resampling.BICUBIC, box=(0, 0, *extent), reducing_gap=2.0)


def _is_cutout(alpha: Image.Image) -> bool:
    """Whether the alpha is the outline of a solid object, rather than unused or the paper behind a line drawing."""
    if np.asarray(alpha).min() >= 128:
        return False
    cover = np.asarray(alpha.reduce(max(max(alpha.size) // SOLID_CELLS, 1))) / 255
    return bool(cover[cover > 0.95].sum() > cover.sum() / 2)
