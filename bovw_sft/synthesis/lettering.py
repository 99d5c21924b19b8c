"""Made-up words, set in Pillow's built-in font. Each function paints into a view (H, W, 3) of a page."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour = Sequence[float] | np.ndarray  # red, green and blue, from 0 to 255

_ONSETS = (*"bcdfghjklmnprstvwz", "br", "ch", "cl", "fl", "gr", "pl", "qu", "sh", "st", "th", "tr", "")
_VOWELS = (*"aaeeeiioou", "ai", "ea", "ou", "y")
_CODAS = (*"lmnrstx", "ck", "nd", "ng", "rt", "", "", "", "", "", "", "", "")
_STOPS = (".", ",", *[""] * 10)
_HEADLINE_PX = 96  # headlines are set at this size, then scaled to fit


def make_words(count: int, rng: np.random.Generator, min_syllables: int = 1) -> list[str]:
    picks = rng.integers((len(_ONSETS), len(_VOWELS), len(_CODAS)), size=(count, 3, 3)).tolist()
    lengths = np.maximum(rng.choice([1, 1, 1, 2, 2, 3], count), min_syllables)
    return [
        "".join(_ONSETS[a] + _VOWELS[b] + _CODAS[c] for a, b, c in syllables[:length])
        for syllables, length in zip(picks, lengths, strict=True)
    ]


@cache
def _glyph(character: str, size_px: int) -> np.ndarray:
    """One character's coverage, as wide as its advance. Joining cached glyphs is far quicker than setting text."""
    font = ImageFont.load_default(3 * size_px)
    width, height = max(round(font.getlength(character) / 3), 1), size_px * 13 // 10
    image = Image.new("L", (3 * width, 3 * height))
    ImageDraw.Draw(image).text((0, 0), character, fill=255, font=font, stroke_width=size_px / 30)
    return np.asarray(image.reduce(3))


def _set(text: str, size_px: int) -> np.ndarray:
    return np.concatenate([_glyph(character, size_px) for character in text], axis=1)


def _stamp(area: np.ndarray, coverage: np.ndarray, left: int, top: int, colour: Colour) -> None:
    target = area[max(top, 0) :, max(left, 0) :][: coverage.shape[0], : coverage.shape[1]]
    if target.size:
        weight = coverage[: target.shape[0], : target.shape[1]] / np.float32(255)
        ink = cv2.merge([np.full(weight.shape, channel, np.uint8) for channel in colour])
        target[:] = cv2.blendLinear(ink, target, weight, 1 - weight)


def label(area: np.ndarray, text: str, left: int, top: int, size_px: int, colour: Colour) -> None:
    _stamp(area, _set(text, size_px), left, top, colour)


def headline(
    area: np.ndarray, text: str, colour: Colour, rng: np.random.Generator, outline: Colour | None = None
) -> None:
    """One centred line, as large as fits, in a random weight and slant."""
    coverage = np.pad(_set(text, _HEADLINE_PX), ((0, 0), (20, 20)))
    weight = 2 * int(rng.integers(0, 4)) + 1
    coverage = cv2.dilate(coverage, np.ones((max(weight - 2, 1), weight), np.uint8))
    if rng.random() < 0.3:
        coverage = cv2.warpAffine(coverage, np.array([[1, -0.2, 13], [0, 1, 0]]), coverage.shape[::-1])
    scale = min(area.shape[0] / coverage.shape[0], area.shape[1] / coverage.shape[1])
    height = int(min(area.shape[0], 1.5 * scale * coverage.shape[0]))
    size = (int(scale * coverage.shape[1]), height)
    coverage = cv2.resize(coverage, size, interpolation=cv2.INTER_AREA if scale < 0.6 else cv2.INTER_LINEAR)
    left, top = (area.shape[1] - size[0]) // 2, (area.shape[0] - height) // 2
    if outline is not None:
        _stamp(area, cv2.dilate(coverage, np.ones((7, 7), np.uint8)), left + 1, top + 1, outline)
    _stamp(area, coverage, left, top, colour)


def paragraphs(area: np.ndarray, size_px: int, colour: Colour, rng: np.random.Generator, centred: bool = False) -> None:
    """Fill the area with running text."""
    height, width = area.shape[:2]
    coverage = np.zeros((height, width), np.uint8)
    pitch = size_px * 14 // 10
    words = make_words(height * width // (3 * size_px**2) + 8, rng)
    opening = True
    for top in range(0, height - pitch + 1, pitch):
        closing = not opening and not centred and rng.random() < 0.14
        room = width * rng.uniform(0.3, 0.8) if closing else width
        pieces: list[np.ndarray] = []
        while words:
            stop = _STOPS[int(rng.random() * len(_STOPS))]
            piece = _set((words[-1].title() if opening else words[-1]) + stop + " ", size_px)
            room -= piece.shape[1]
            if room < 0 and pieces:
                break
            words.pop()
            pieces.append(piece)
            opening = stop == "."
        if pieces:
            line = np.concatenate(pieces, axis=1)[:, :width]
            left = (width - line.shape[1]) // 2 * centred
            coverage[top : top + len(line), left : left + line.shape[1]] = line
        opening |= closing
    _stamp(area, coverage, 0, 0, colour)
