"""Image files to pixels as they are stored: the formats, the pixel limit, and the reasons for a refusal."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from PIL import Image, UnidentifiedImageError

from bovw_sft.errors import UnreadableError
from bovw_sft.media.files import open_file

MAX_PIXELS = 250_000_000  # above a 200-megapixel phone photo, and an A2 sheet scanned at 600 dpi
# Pillow tries them in this order, and imports its rarer plug-ins only when it gets past the first five.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000")
DECODER_ERRORS = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, TypeError, IndexError, struct.error)

# Pillow's own limit is process-wide and refuses the largest phone photos. Its warnings are about damaged metadata,
# which is ignored, or come just before an error that we report.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")


@contextmanager
def open_image(path: Path | str) -> Iterator[Image.Image]:
    """An image, told by its content, with its pixels still to be loaded. A failure to load is an UnreadableError."""
    with open_file(path) as file:
        try:
            image = _identify(file)
            _check_size(*image.size)
            yield image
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
        import pillow_heif

        pillow_heif.register_heif_opener()
        return Image.open(file, formats=["HEIF"])


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError
