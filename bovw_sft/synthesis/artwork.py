"""Generated pages: posters, comics, covers, maps and articles, made from a random generator and no files."""

from collections.abc import Callable

import cv2
import numpy as np

from bovw_sft.geometry import Artwork
from bovw_sft.synthesis.illustrations import (
    INK,
    PICTURES,
    WHITE,
    atlas,
    chart,
    creature,
    ellipse,
    fill,
    landscape,
    make_palette,
    shape,
    star,
    town,
)
from bovw_sft.synthesis.lettering import headline, label, make_words, paragraphs

_PAGE_MM = (210.0, 297.0)  # A4
_WIDTH, _HEIGHT = 735, 1040  # 3.5 pixels a millimetre; the layouts below are in these pixels
_MARGIN = 36


def _title(count: int, rng: np.random.Generator) -> str:
    text = " ".join(word[:9] for word in make_words(count, rng, 2))
    return text.upper() if rng.random() < 0.5 else text.title()


def _picture(area: np.ndarray, palette: np.ndarray, rng: np.random.Generator) -> None:
    PICTURES[rng.integers(len(PICTURES))](area, palette, rng)


def _frame(area: np.ndarray) -> None:
    cv2.rectangle(area, (1, 1), (area.shape[1] - 2, area.shape[0] - 2), INK, 3)


def _poster(page: np.ndarray, palette: np.ndarray, rng: np.random.Generator) -> None:
    ground, text = (palette[0], WHITE) if rng.random() < 0.6 else (WHITE, palette[0])
    fill(page, ground)
    body = page[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    split = int(rng.integers(600, 720))
    picture, words = (body[:split], body[split + 10 :]) if rng.random() < 0.6 else (body[-split:], body[: -split - 10])
    _picture(picture, palette, rng)
    headline(words[:125], _title(1, rng), palette[3], rng)
    headline(words[125:170], f"{_title(2, rng)}  {rng.integers(1, 29)}.{rng.integers(1, 13)}", text, rng)
    paragraphs(words[182:, 40:-40], 16, text, rng, centred=True)


def _cover(page: np.ndarray, palette: np.ndarray, rng: np.random.Generator) -> None:
    _picture(page, palette, rng)
    creature(page, rng.uniform((420, 480), (520, 620)), rng.uniform(95, 135), rng)
    fill(page[30:200], palette[1])
    headline(page[34:196, 20:-20], _title(1, rng), WHITE, rng, outline=INK)
    for top in range(250, 850, 150):
        if rng.random() < 0.7:
            teaser = page[top : top + 96, 24:264]
            fill(teaser, WHITE)
            headline(teaser[4:44], _title(1, rng), palette[1], rng)
            paragraphs(teaser[46:, 8:-8], 16, INK, rng, centred=True)
    shape(page, star(np.array([630, 290]), 80, rng), palette[4], 3)
    headline(page[262:318, 585:675], str(rng.integers(10, 99)), INK, rng)
    barcode = page[-110:-30, -190:-30]
    fill(barcode, WHITE)
    barcode[8:56, 10:150][:, rng.random(70).repeat(2) < 0.5] = INK
    label(barcode, str(rng.integers(10**12, 10**13)), 16, 57, 16, INK)


def _comic(page: np.ndarray, palette: np.ndarray, rng: np.random.Generator) -> None:
    headline(page[16:86, _MARGIN:-_MARGIN], _title(2, rng), palette[3], rng, outline=INK)
    body = page[92:-24, _MARGIN - 6 : 6 - _MARGIN]

    def cuts(length: int, count: int) -> list[int]:
        shares = rng.uniform(1, 1.6, count).cumsum()
        return (length * shares[:-1] / shares[-1]).astype(int).tolist()

    for row in np.split(body, cuts(len(body), 3)):
        for cell in np.split(row, cuts(row.shape[1], int(rng.integers(1, 4))), axis=1):
            panel = cell[6:-6, 6:-6]
            size = np.array(panel.shape[1::-1])
            (landscape, town)[rng.integers(2)](panel, palette, rng)
            cast = 1 + (size[0] > 330)
            for i in range(cast):
                head = size * ((i + rng.uniform(0.3, 0.7)) / cast, rng.uniform(0.55, 0.68))
                creature(panel, head, rng.uniform(32, 52), rng)
            balloon = np.array([np.clip(head[0] + rng.normal(0, 30), 82, size[0] - 82), 50])
            shape(panel, balloon + np.array([(-16, 0), 0.55 * (head - balloon), (16, 0)]), WHITE, 2)
            shape(panel, ellipse(balloon, np.array([78, 42])), WHITE, 2)
            left = max(int(balloon[0]) - 60, 0)
            paragraphs(panel[23:78, left : left + 124], 13, INK, rng, centred=True)
            _frame(panel)


def _map(page: np.ndarray, palette: np.ndarray, rng: np.random.Generator) -> None:
    body = page[_MARGIN:-150, _MARGIN:-_MARGIN]
    atlas(body, palette, rng)
    _frame(body)
    compass = rng.uniform((70, 70), (590, 780))
    shape(body, ellipse(compass, 36), WHITE, 2)
    shape(body, star(compass, 52, rng), palette[1], 1)
    headline(page[-140:-30, _MARGIN:400], _title(1, rng), palette[1], rng)
    paragraphs(page[-132:-30, 420:-_MARGIN], 13, INK, rng)


def _article(page: np.ndarray, palette: np.ndarray, rng: np.random.Generator) -> None:
    body = page[_MARGIN:-56, _MARGIN:-_MARGIN]
    headline(body[:84], _title(2, rng), palette[1], rng)
    fill(body[88:92], palette[3])
    label(page, f"{_title(2, rng)}   {rng.integers(2, 200)}", _MARGIN, _HEIGHT - 46, 13, palette[1])
    top = 104
    if rng.random() < 0.6:
        top += int(rng.integers(200, 340))
        _picture(body[104 : top - 14], palette, rng)
    for column in np.array_split(body[top:], int(rng.integers(2, 4)), axis=1):
        column = column[:, 6:-6]
        start = int(rng.integers(len(column) - 260))
        paragraphs(column[:start], 13, INK, rng)
        (chart if rng.random() < 0.5 else _picture)(column[start + 6 : start + 186], palette, rng)
        headline(column[start + 192 : start + 226], _title(2, rng), palette[2], rng)
        paragraphs(column[start + 230 :], 13, INK, rng)


_LAYOUTS: dict[str, Callable[[np.ndarray, np.ndarray, np.random.Generator], None]] = {
    "poster": _poster,
    "comic": _comic,
    "cover": _cover,
    "map": _map,
    "article": _article,
}
PAGE_KINDS = tuple(_LAYOUTS)


def make_page(rng: np.random.Generator, kind: str | None = None) -> Artwork:
    """A new A4 page of one of `PAGE_KINDS`, or of any."""
    page = np.empty((_HEIGHT, _WIDTH, 3), np.uint8)
    fill(page, WHITE)
    _LAYOUTS[kind or PAGE_KINDS[rng.integers(len(PAGE_KINDS))]](page, make_palette(rng), rng)
    return Artwork(page, _PAGE_MM)
