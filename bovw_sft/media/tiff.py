"""The chain of directories in a TIFF file, which holds its pages among thumbnails and masks."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

from bovw_sft.media.pages import MAX_PAGES

if TYPE_CHECKING:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

_HEADER_BYTES = {b"II*\0": 8, b"MM\0*": 8, b"II+\0": 16, b"MM\0+": 16}  # by signature; the last two are BigTIFF's
_SUBFILE_TYPE = 254
_NOT_A_PAGE = 0b101  # in that tag: a reduced copy of another picture, or a mask
_MOST_DIRECTORIES = 10 * MAX_PAGES


def directories(file: BinaryIO) -> Iterator["ImageFileDirectory_v2"]:
    """The tags of each picture, valid until the next is read. A file of another format has none."""
    file.seek(0)
    if not (length := _HEADER_BYTES.get(signature := file.read(4))):
        return
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    tags, seen = ImageFileDirectory_v2(signature + file.read(length - 4)), set[int]()
    while (offset := tags.next) and offset not in seen and len(seen) < _MOST_DIRECTORIES:
        file.seek(offset)
        tags.load(file)
        if seen and tags.next == offset:  # Pillow gives up in silence
            raise EOFError("some pages are missing")
        seen.add(offset)
        yield tags


def page_frames(file: BinaryIO) -> list[int]:
    """Which of the file's pictures are pages, counted from 0. Any other format has one. It stops past the limit."""
    pages = (frame for frame, tags in enumerate(directories(file)) if not tags.get(_SUBFILE_TYPE, 0) & _NOT_A_PAGE)
    return list(itertools.islice(pages, MAX_PAGES + 1)) or [0]
