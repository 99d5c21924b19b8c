"""The work folder's own copy of each page and background photo.

Nothing after this reads the user's files. A copy depends on no setting, so a page whose file has become unreadable
can still be trained again under other settings.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bovw_sft.errors import UnreadableError
from bovw_sft.geometry import Artwork, Body
from bovw_sft.media.catalogue import ASSUMED_LONG_SIDE_MM, Item, load_artwork
from bovw_sft.store.artifact import open_artifact, write_artifact
from bovw_sft.store.folder import shard_path
from bovw_sft.store.provenance import Provenance

PAGE = "page"  # the kind of these shards
MAX_SIDE_PX = 1400  # twice the size at which views show an object
_JPEG_QUALITY = 95


@dataclass(frozen=True)
class _StoredPage:
    jpeg: np.ndarray  # (N,) uint8
    deflated_alpha: np.ndarray | None  # (M,) uint8
    body: Body | None = None  # in units of the page's long side


def page_path(work: Path, content: str) -> Path:
    return shard_path(work, PAGE, _provenance(content).key)


def copy_page(work: Path, item: Item) -> str | None:
    """Store the item's picture. Returns why not, if its file cannot be read."""
    from bovw_sft.media.images import encode_jpeg

    try:
        artwork = load_artwork(item, MAX_SIDE_PX)
    except UnreadableError as error:
        return str(error)
    alpha = None if artwork.alpha is None else np.frombuffer(zlib.compress(artwork.alpha.tobytes()), np.uint8)
    body = artwork.body and artwork.body.scaled(1 / max(artwork.size_mm))
    with write_artifact(page_path(work, item.content), _provenance(item.content)) as out:
        out.save(_StoredPage(np.frombuffer(encode_jpeg(artwork.rgb, _JPEG_QUALITY), np.uint8), alpha, body))
    return None


def load_page(work: Path, content: str) -> Artwork:
    """A stored picture. Its long side counts as 297 mm, because the same picture may be printed at several sizes."""
    from bovw_sft.media.images import decode_jpeg

    with open_artifact(page_path(work, content), PAGE) as stored:
        page = stored.load(_StoredPage)
    rgb = decode_jpeg(page.jpeg.tobytes(), colour=True)
    height, width = rgb.shape[:2]
    alpha = None
    if page.deflated_alpha is not None:
        alpha = np.frombuffer(zlib.decompress(page.deflated_alpha.data), np.uint8).reshape(height, width).copy()
    mm_per_px = ASSUMED_LONG_SIDE_MM / max(width, height)
    body = page.body and page.body.scaled(ASSUMED_LONG_SIDE_MM)
    return Artwork(rgb, (width * mm_per_px, height * mm_per_px), alpha, body)


def _provenance(content: str) -> Provenance:
    return Provenance(PAGE, {"max_side_px": MAX_SIDE_PX, "jpeg_quality": _JPEG_QUALITY}, inputs={"content": content})
