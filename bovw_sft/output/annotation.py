"""Draw labelled meshes on a photo."""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw

from bovw_sft.output.fonts import font_for
from bovw_sft.results import Detection, Mesh

Colour = tuple[int, int, int]
Box = tuple[int, int, int, int]  # left, top, right, bottom

_COLOURS = ((0, 229, 255), (255, 214, 10), (255, 92, 200), (110, 255, 90), (255, 140, 50), (175, 150, 255))
_DARK = (16, 20, 28)
_REFERENCE_SIDE_PX = 1280  # at which lines are one pixel wide
_TEXT_PX = 20
_MOST_CHARACTERS = 48
_SHIFT = 4  # OpenCV draws at sixteenths of a pixel
_FAR_PX = 1e5  # beyond any photo, and within OpenCV's fixed point
_WIRE_OPACITY, _HIDDEN_OPACITY, _HALO_OPACITY = 0.85, 0.25, 0.35


def annotate(rgb: np.ndarray, detections: Sequence[Detection]) -> np.ndarray:
    """A copy of the full-size photo (H, W, 3) with each detection's mesh, outline and name."""
    canvas, scale = rgb.copy(), max(max(rgb.shape[:2]) / _REFERENCE_SIDE_PX, 0.6)
    width_px = max(round(scale), 1)
    first = zlib.crc32(ascii(detections[0].object).encode()) if detections else 0
    colours = [_COLOURS[(it.track or first + place) % len(_COLOURS)] for place, it in enumerate(detections)]
    for detection, colour in reversed(list(zip(detections, colours, strict=True))):
        if mesh := detection.mesh and (detection.mesh.simple or detection.mesh):
            edges = _wires(mesh)
            shown = mesh.visible[edges].all(axis=1)
            _stroke(canvas, mesh.pixels[edges[~shown]], colour, width_px, _HIDDEN_OPACITY)
            _stroke(canvas, mesh.pixels[edges[shown]], _DARK, 2 * width_px, _HALO_OPACITY)
            _stroke(canvas, mesh.pixels[edges[shown]], colour, width_px, _WIRE_OPACITY)
        border = np.concatenate([detection.outline, detection.outline[:1]])[None]
        _stroke(canvas, border, _DARK, 4 * width_px, _HALO_OPACITY)
        _stroke(canvas, border, colour, 2 * width_px, 1.0)
    taken: list[Box] = []
    for detection, colour in zip(detections, colours, strict=True):
        name = detection.object
        name = name if len(name) <= _MOST_CHARACTERS else "..." + name[3 - _MOST_CHARACTERS :]
        text = f"{name}  {detection.score:.0%}" if detection.track is None else f"#{detection.track}  {name}"
        taken.append(_place(canvas, _tag(text, round(_TEXT_PX * scale), colour), detection.outline, taken))
    return canvas


def _wires(mesh: Mesh) -> np.ndarray:
    """The edges (E, 2) without each triangle's longest, which leaves the squares of a grid."""
    edges = np.stack([mesh.faces, np.roll(mesh.faces, -1, axis=1)], axis=-1)
    lengths = np.linalg.norm(mesh.xyz_mm[edges[..., 0]] - mesh.xyz_mm[edges[..., 1]], axis=-1)
    pairs = np.sort(edges[lengths < lengths.max(axis=1, keepdims=True)], axis=1).astype(np.int64)
    return np.column_stack(np.divmod(np.unique(pairs @ (len(mesh.uv), 1)), len(mesh.uv)))


def _stroke(canvas: np.ndarray, lines_px: np.ndarray, colour: Colour, width_px: int, opacity: float) -> None:
    """Blend in polylines (L, N, 2)."""
    if not lines_px.size:
        return
    lines_px = np.clip(lines_px, -_FAR_PX, _FAR_PX)
    left, top = np.maximum(lines_px.min(axis=(0, 1)) - width_px - 1, 0).astype(int)
    right, bottom = np.maximum(lines_px.max(axis=(0, 1)) + width_px + 2, 0).astype(int)
    if (window := canvas[top:bottom, left:right]).size:
        points = np.rint((lines_px - (left, top)) * 2**_SHIFT).astype(np.int32)
        drawn = cv2.polylines(window.copy(), list(points), False, colour, width_px, cv2.LINE_AA, _SHIFT)
        cv2.addWeighted(drawn, opacity, window, 1 - opacity, 0, dst=window)


@lru_cache(maxsize=64)
def _tag(text: str, size_px: int, colour: Colour) -> Image.Image:
    font, text = font_for(text, size_px)
    width, height = round(font.getlength(text)) + size_px, round(1.6 * size_px)
    plate = Image.new("L", (3 * width, 3 * height))
    ImageDraw.Draw(plate).rounded_rectangle((0, 0, 3 * width - 1, 3 * height - 1), size_px, fill=240)
    tag = Image.new("RGB", (width, height), colour)
    ImageDraw.Draw(tag).text((width / 2, height / 2), text, _DARK, font, anchor="mm", stroke_width=size_px / 60)
    tag.putalpha(plate.reduce(3))
    return tag


def _place(canvas: np.ndarray, tag: Image.Image, outline: np.ndarray, taken: Sequence[Box]) -> Box:
    """Paste a tag at the top of its page, inside the photo and below any tag that is in the way."""
    height, width = canvas.shape[:2]
    x, y = np.clip(outline, 0, (width, height)).T
    weights = np.exp((y.min() - y) / tag.height)  # a soft highest point, which does not jump about in a video
    left = max(min(round(np.average(x, weights=weights) - tag.width / 2), width - tag.width), 0)
    top = max(min(round(y.min() - 1.2 * tag.height), height - tag.height), 0)
    for other_left, other_top, other_right, other_bottom in sorted(taken, key=lambda box: box[1]):
        if other_left - tag.width < left < other_right and other_top - tag.height < top < other_bottom:
            top = min(other_bottom + 2, height - 1)
    window = canvas[top : top + tag.height, left : left + tag.width]
    under = Image.fromarray(window)
    under.paste(tag, (0, 0), tag)
    window[:] = np.asarray(under)
    return left, top, left + tag.width, top + tag.height
