"""A sketch's results side by side, each with the sketch laid over it."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageDraw

from bovw_sft.media.images import encode_jpeg
from bovw_sft.output.fonts import font_for
from bovw_sft.sketch.results import SketchMatch

MOST_TILES = 100
_COLUMNS = 5
_TILE_PX, _GAP_PX, _CAPTION_PX, _FONT_PX = 320, 10, 26, 15
_GROUND, _TEXT, _BOX, _STROKE, _HALO = (34, 34, 38), (235, 235, 235), (0, 220, 120), (255, 0, 110), (255, 255, 255)
_JPEG_QUALITY = 92

Pictures = Callable[[str], tuple[np.ndarray, float]]  # by id: RGB (H, W, 3), and its pixels for each of a match's


def contact_sheet(matches: Sequence[SketchMatch], pictures: Pictures) -> bytes:
    """A JPEG of the first `MOST_TILES` matches, which have strokes."""
    matches = matches[:MOST_TILES]
    columns, rows = min(len(matches), _COLUMNS), -(-len(matches) // _COLUMNS)
    width, height = _TILE_PX + _GAP_PX, _TILE_PX + _CAPTION_PX + _GAP_PX
    sheet = Image.new("RGB", (columns * width + _GAP_PX, rows * height + _GAP_PX), _GROUND)
    for place, match in enumerate(matches):
        left, top = _GAP_PX + place % _COLUMNS * width, _GAP_PX + place // _COLUMNS * height
        tile = _tile(match, *pictures(match.object))
        sheet.paste(tile, (left + (_TILE_PX - tile.width) // 2, top + (_TILE_PX - tile.height) // 2))
        sheet.paste(_caption(place + 1, match), (left, top + _TILE_PX))
    return encode_jpeg(np.asarray(sheet), _JPEG_QUALITY)


def _tile(match: SketchMatch, rgb: np.ndarray, scale: float) -> Image.Image:
    zoom = _TILE_PX / max(rgb.shape[:2])
    size = max(round(rgb.shape[1] * zoom), 1), max(round(rgb.shape[0] * zoom), 1)
    tile = Image.fromarray(rgb).resize(size, Image.Resampling.BICUBIC, reducing_gap=2.0)
    draw = ImageDraw.Draw(tile)
    draw.rectangle(((np.array(match.box) + 0.5) * scale * zoom).tolist(), outline=_BOX, width=2)
    dots = [] if match.strokes is None else ((match.strokes + 0.5) * scale * zoom).tolist()
    for colour, radius_px in ((_HALO, 2), (_STROKE, 1)):
        for dot in dots:
            draw.circle(dot, radius_px, fill=colour)
    return tile


def _caption(rank: int, match: SketchMatch) -> Image.Image:
    """A long id loses its start, since its end tells pages apart."""
    start = f"{rank}.  {match.score:.2f}{' mirrored' * match.mirrored}  "
    font, name = font_for(match.object, _FONT_PX)
    cuts = (name, *(f"...{name[cut:]}" for cut in range(max(len(name) - _TILE_PX, 1), len(name) + 1)))
    text = next(start + it for it in cuts if font.getlength(start + it) <= _TILE_PX)
    caption = Image.new("RGB", (_TILE_PX, _CAPTION_PX), _GROUND)
    ImageDraw.Draw(caption).text((0, 4), text, _TEXT, font)
    return caption
