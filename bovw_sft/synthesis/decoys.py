"""Forged look-alikes: different pages that share one part of a true page, and that a recogniser must reject."""

from functools import cache

import cv2
import numpy as np

from bovw_sft.geometry import Artwork
from bovw_sft.synthesis.artwork import PAGE_KINDS, make_page

_SHARED_INK = (0.15, 0.4)  # the share of the true page's texture that a decoy keeps
_MAX_SHARED_AREA = 0.4
_TILES = 8  # pieces along a page's long side, in a mosaic
_STOCK_PAGES = 20
_STOCK_SEED = 0xDEC0


def forge(artwork: Artwork, long_side_px: int, rng: np.random.Generator, most_seen: float = 1.0) -> Artwork:
    """Another page of the same size and paper, at most `long_side_px` long, that shares a part of `artwork`.

    The part is a masthead, a footer or a logo in place, or a piece of art that is moved and rescaled as on a cover.
    It shrinks with `most_seen`, the share of the object that one view can show, so that it never fills a view.
    """
    page = _shrunk(artwork.rgb, long_side_px)
    height, width = page.shape[:2]
    forged = _mosaic(page, rng) if rng.random() < 0.5 else _reprint(page, rng)
    ink = _ink(page)
    share = most_seen * rng.uniform(*_SHARED_INK)
    kind = rng.choice(["masthead", "footer", "logo", "cover"], p=[0.3, 0.15, 0.2, 0.35])
    if kind in ("masthead", "footer"):
        row = 0 if kind == "masthead" else height
        seed = np.array([[0, row], [width, row]])
    else:
        row = _pick(ink.sum(axis=1, dtype=np.uint32), rng)
        seed = np.array([[_pick(ink[row], rng), row]] * 2)
    (left, top), (right, bottom) = _grow(seed, ink, share)
    piece = page[top:bottom, left:right]
    if kind == "cover" and piece.size:
        room = min(width / piece.shape[1], height / piece.shape[0])
        scale = min(rng.uniform(0.75, 1.5), room)
        piece = cv2.resize(piece, (max(int(piece.shape[1] * scale), 1), max(int(piece.shape[0] * scale), 1)))
        top, left = rng.integers(height - piece.shape[0] + 1), rng.integers(width - piece.shape[1] + 1)
    forged[top : top + piece.shape[0], left : left + piece.shape[1]] = piece
    alpha = None if artwork.alpha is None else _shrunk(artwork.alpha, long_side_px)
    return Artwork(forged, artwork.size_mm, alpha)


def _shrunk(image: np.ndarray, long_side_px: int) -> np.ndarray:
    while max(image.shape[:2]) > long_side_px:
        scale = max(long_side_px / max(image.shape[:2]), 0.5)  # bilinear resizing does not alias down to a half
        image = cv2.resize(image, [max(round(side * scale), 1) for side in image.shape[1::-1]])
    return image


def _ink(page: np.ndarray) -> np.ndarray:
    """The amount of texture (H, W) uint8 at each pixel."""
    grey = cv2.cvtColor(page, cv2.COLOR_RGB2GRAY)
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))


def _pick(amounts: np.ndarray, rng: np.random.Generator) -> int:
    """An index drawn in proportion to `amounts`, or evenly where all are zero."""
    weights = amounts + 1e-6
    return int(rng.choice(len(weights), p=weights / weights.sum()))


def _grow(seed: np.ndarray, ink: np.ndarray, share: float) -> np.ndarray:
    """The largest box around the empty box `seed` with at most `share` of the ink. Boxes are two (x, y) corners."""
    size = np.array(ink.shape[::-1])
    growth = np.linspace(0, 1, 200)[:, None, None] * np.array([[-1], [1]]) * size
    boxes = np.clip(seed + growth, 0, size).astype(int)
    (left, top), (right, bottom) = boxes.transpose(1, 2, 0)
    total = cv2.integral(ink, sdepth=cv2.CV_64F)
    inside = total[bottom, right] - total[top, right] - total[bottom, left] + total[top, left]
    allowed = (inside <= share * total[-1, -1]) & ((right - left) * (bottom - top) <= _MAX_SHARED_AREA * ink.size)
    return boxes[np.flatnonzero(allowed)[-1]]


def _mosaic(page: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Small mirrored pieces of the page in random places: its colours and kind of texture, but none of its layout."""
    height, width = page.shape[:2]
    side = max(max(height, width) // _TILES, 1)
    mosaic = np.empty_like(page)
    for top in range(0, height, side):
        for left in range(0, width, side):
            tile = mosaic[top : top + side, left : left + side]
            y, x = rng.integers(height - tile.shape[0] + 1), rng.integers(width - tile.shape[1] + 1)
            tile[:] = cv2.flip(page[y : y + tile.shape[0], x : x + tile.shape[1]], int(rng.integers(2)))
    return mosaic


def _reprint(page: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A generated page about as light as `page`, printed between its darkest and its lightest colour."""
    low, middle, high = np.percentile(page[::8, ::8].reshape(-1, 3), (2, 50, 98), axis=0)
    lightness = 255 * (middle - low).sum() / max((high - low).sum(), 1)
    stock = [_stock_page(int(number)) for number in rng.integers(_STOCK_PAGES, size=4)]
    nearest = min(stock, key=lambda rgb: abs(float(np.median(rgb[::32, ::32])) - lightness))
    low = np.minimum(low, np.maximum(high - 128, 0))  # a nearly blank page still gets legible print
    tones = np.linspace(low, high, 256).astype(np.uint8)[:, None]
    return cv2.LUT(cv2.resize(nearest, page.shape[1::-1]), tones)


@cache
def _stock_page(number: int) -> np.ndarray:
    """A page that depends on its number alone, so every process makes the same stock."""
    return make_page(np.random.default_rng([_STOCK_SEED, number]), PAGE_KINDS[number % len(PAGE_KINDS)]).rgb
