"""What PDFs and TIFFs share: their pages are objects, each known by how it looks."""

import hashlib
from pathlib import Path

import numpy as np

from bovw_sft.errors import UnreadableError

MAX_PAGES = 9999  # an id has four digits for the page
HASH_SIDE_PX = 768  # anti-aliased at this size, a changed full stop in small print still changes the pixels


def check_pages(path: Path | str, count: int) -> None:
    if count > MAX_PAGES:
        raise UnreadableError(f"{path}: over the limit of {MAX_PAGES:,} pages; split it")


def hash_pixels(pixels: np.ndarray) -> str:
    """The hash of a page that is drawn `HASH_SIDE_PX` long. It survives saving the document again."""
    return hashlib.sha256(str(pixels.shape).encode() + pixels.tobytes()).hexdigest()
