"""Image files to pixels as they are stored: the formats, the pixel limit, and the reasons for a refusal."""

import struct
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError

from bovw_sft.errors import UnreadableError
from bovw_sft.media.files import open_file
from bovw_sft.media.pages import check_pages
from bovw_sft.media.tiff import directories, page_frames
from bovw_sft.media.tones import to_bytes

MAX_PIXELS = 250_000_000  # above a 200-megapixel phone photo, and an A2 sheet scanned at 600 dpi
# Pillow tries them in this order, and imports its rarer plug-ins only when it gets past the first five.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000")
FLOAT_SAMPLES = 3  # a value of the TIFF tag SampleFormat
DECODER_ERRORS = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, TypeError, IndexError, struct.error)

# Pillow's own limit is process-wide and refuses the largest phone photos. Its warnings are about damaged metadata,
# which is ignored, or come just before an error that we report.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")


@contextmanager
def open_image(path: Path | str, page: int | None = None) -> Iterator[Image.Image]:
    """An image, told by its content, whose pixels may not be loaded yet. A failure to load is an UnreadableError.

    A TIFF with several pages needs the number of one, counted from 1.
    """
    with _decoding(path) as file:
        frames = page_frames(file)
        if page is None and len(frames) > 1:
            raise UnreadableError(f"{path}: a TIFF of several pages is not one picture; save each page by itself")
        yield _frame(file, _identify(file), frames[(page or 1) - 1])


@contextmanager
def open_pages(path: Path | str) -> Iterator[Iterator[Image.Image]]:
    """As `open_image`, for each page of a TIFF of several in turn. Any other image yields nothing."""
    with _decoding(path) as file:
        frames = page_frames(file)
        check_pages(path, len(frames))
        image = _identify(file) if len(frames) > 1 else None
        yield (_frame(file, image, frame) for frame in frames if image)


@contextmanager
def _decoding(path: Path | str) -> Iterator[BinaryIO]:
    with open_file(path) as file:
        try:
            yield file
        except Image.DecompressionBombError as error:
            raise UnreadableError(
                f"{path}: the image is over the limit of {MAX_PIXELS // 10**6} megapixels; save a smaller copy"
            ) from error
        except UnidentifiedImageError as error:
            raise UnreadableError(
                f"{path}: not an image, or a damaged one; save it as JPEG, PNG, WebP, TIFF, BMP, HEIC or AVIF"
            ) from error
        except DECODER_ERRORS as error:
            cause = " ".join(str(error).split())
            raise UnreadableError(f"{path}: the image is truncated or damaged ({cause}); copy it again") from error
        except MemoryError as error:
            raise UnreadableError(f"{path}: not enough memory to decode the image; save a smaller copy") from error


def _identify(file: BinaryIO) -> Image.Image:
    try:
        return Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        if (tags := next(directories(file), None)) is not None:
            return _open_float_tiff(file, tags)
        import pillow_heif

        pillow_heif.register_heif_opener()
        return Image.open(file, formats=["HEIF"])


def _frame(file: BinaryIO, image: Image.Image, frame: int) -> Image.Image:
    if frame and not image.format:  # floating-point colour, of which Pillow has only the pixels
        return _open_float_tiff(file, next(islice(directories(file), frame, None)), frame)
    if frame:
        image.seek(frame)
    _check_size(*image.size)
    return _decode_all_bits(file, image.info, frame) if _needs_low_bits(image) else image


def _open_float_tiff(file: BinaryIO, tags: Mapping[int, Any], frame: int = 0) -> Image.Image:
    """Pillow has no mode for floating-point colour, but it can read the tags that give the size and profile."""
    from PIL import TiffImagePlugin as tiff

    _check_size(tags.get(tiff.IMAGEWIDTH, 0), tags.get(tiff.IMAGELENGTH, 0))
    if FLOAT_SAMPLES not in tags.get(tiff.SAMPLEFORMAT, ()):
        raise UnidentifiedImageError
    return _decode_all_bits(file, {"icc_profile": tags.get(tiff.ICCPROFILE)}, frame)


def _needs_low_bits(image: Image.Image) -> bool:
    """Pillow keeps the high byte of 16-bit colour, which is nearly black if the file holds 10 to 14-bit samples."""
    if image.mode not in ("RGB", "RGBA") or not any(";16" in str(tile.args) for tile in getattr(image, "tile", ())):
        return False
    return image.format in ("PNG", "TIFF") and np.asarray(image)[..., :3].max() < 2 ** (14 - 8)


def _decode_all_bits(file: BinaryIO, info: dict, frame: int) -> Image.Image:
    import cv2

    file.seek(0)
    try:
        data = np.frombuffer(file.read(), np.uint8)
        _, frames = cv2.imdecodemulti(data, cv2.IMREAD_UNCHANGED, range=(frame, frame + 1))
    except cv2.error as error:
        raise UnidentifiedImageError from error
    if not frames:
        raise UnidentifiedImageError
    samples = to_bytes(frames[0])
    if samples.ndim == 3 and samples.shape[2] >= 3:
        samples[..., :3] = samples[..., 2::-1]  # from BGR
    image = Image.fromarray(samples)
    image.info = info
    return image


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError
