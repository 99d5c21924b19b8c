"""PDF pages as they are when printed: rotated, cropped, trimmed, and at their true size."""

import io
import os
import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium

from bovw_sft.errors import UnreadableError
from bovw_sft.media.files import open_file
from bovw_sft.media.pages import HASH_SIDE_PX, check_pages, hash_pixels

MM_PER_POINT = 25.4 / 72
TAIL_BYTES = 1024  # viewers look this far from the end for the end-of-file marker
LOCKED = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)

_pdfium_lock = threading.Lock()  # PDFium must not run in two threads at once, even on different documents


@dataclass(frozen=True)
class Page:
    """What the catalogue needs to know of a page."""

    content: str  # a hash of how it looks
    size_mm: tuple[float, float]  # width, height


def read_pages(path: Path | str) -> list[Page]:
    """Describe every page of a PDF, or raise UnreadableError."""
    with _open(path) as document:
        check_pages(path, len(document))
        has_units = _mentions_user_unit(document)
        pages = []
        for index in range(len(document)):
            with _trimmed(document, index) as page:
                content = _hash(page)
                width, height = page.get_size()
            unit_mm = MM_PER_POINT * (_user_unit(document, index) if has_units else 1.0)
            pages.append(Page(content, (round(width * unit_mm, 2), round(height * unit_mm, 2))))
        return pages


def render_page(path: Path | str, number: int, side_px: int) -> np.ndarray:
    """The page with this number, counted from 1, as RGB (H, W, 3) with a long side of `side_px`."""
    with _open(path) as document, _trimmed(document, number - 1) as page:
        return _render(page, side_px)


def hash_page(path: Path | str, number: int) -> str:
    """The `content` of the page with this number alone."""
    with _open(path) as document, _trimmed(document, number - 1) as page:
        return _hash(page)


@contextmanager
def _open(path: Path | str) -> Iterator[pdfium.PdfDocument]:
    with open_file(path) as file, _pdfium_lock:
        # PDFium repairs what it can of a cut-off file, and would draw its lost pictures as blank paper.
        file.seek(max(file.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
        if b"%%EOF" not in file.read():
            raise UnreadableError(f"{path}: the PDF is truncated; copy or export it again")
        try:
            with closing(pdfium.PdfDocument(file)) as document:
                yield document
        except pdfium.PdfiumError as error:
            if error.err_code in LOCKED:
                raise UnreadableError(f"{path}: the PDF is encrypted; save a copy without a password") from error
            raise UnreadableError(f"{path}: the PDF is damaged or has no pages; export it again") from error


@contextmanager
def _trimmed(document: pdfium.PdfDocument, index: int) -> Iterator[pdfium.PdfPage]:
    """The page without the bleed and crop marks of a print master, which are cut off the real one."""
    with closing(document[index]) as page:
        if trim := page.get_trimbox(fallback_ok=False):
            (low, high), shown = np.sort(np.reshape(trim, (2, 2)), axis=0), page.get_bbox()
            low, high = np.maximum(low, shown[:2]), np.minimum(high, shown[2:])
            if (low < high).all():
                page.set_cropbox(*low, *high)
        yield page


def _hash(page: pdfium.PdfPage) -> str:
    return hash_pixels(_render(page, HASH_SIDE_PX))


def _render(page: pdfium.PdfPage, side_px: int) -> np.ndarray:
    """Fill a whole number of pixels with the page, so that no sliver of background is left along an edge."""
    size = page.get_size()
    width, height = (max(round(side * side_px / max(size)), 1) for side in size)
    with closing(pdfium.PdfBitmap.new_native(width, height, pdfium.raw.FPDFBitmap_BGR, rev_byteorder=True)) as bitmap:
        bitmap.fill_rect((255, 255, 255, 255), 0, 0, width, height)
        flags = pdfium.raw.FPDF_ANNOT | pdfium.raw.FPDF_PRINTING | pdfium.raw.FPDF_REVERSE_BYTE_ORDER
        pdfium.raw.FPDF_RenderPageBitmap(bitmap, page, 0, 0, width, height, 0, flags)
        return bitmap.to_numpy().copy()


# PDFium ignores UserUnit, the scale of oversized pages, and has no call that reads it. But it writes dictionaries
# uncompressed and unencrypted, so the entry can be read from a saved copy.


class _UserUnitSearch(io.RawIOBase):
    """A file that keeps nothing but whether the entry's name was written to it."""

    name = b"/UserUnit"
    found = False
    tail = b""

    def write(self, data: bytes) -> int:  # type: ignore[override]
        text = self.tail + bytes(data)
        self.found |= self.name in text
        self.tail = text[-len(self.name) :]
        return len(data)


def _mentions_user_unit(document: pdfium.PdfDocument) -> bool:
    search = _UserUnitSearch()
    document.save(search)
    return search.found


def _user_unit(document: pdfium.PdfDocument, index: int) -> float:
    saved = io.BytesIO()
    with closing(pdfium.PdfDocument.new()) as single:
        single.import_pages(document, [index])
        single.save(saved)
    entry = re.search(rb"/UserUnit\s+(\d*\.?\d+)(\s+0\s+R)?", saved.getvalue())
    if entry and entry[2]:  # a reference to the object that holds the number
        entry = re.search(rb"\s%b 0 obj\s+(\d*\.?\d+)" % entry[1], saved.getvalue())
    return (float(entry[1]) or 1.0) if entry else 1.0
