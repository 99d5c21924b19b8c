"""What lies behind an object: a piece of one of the user's photos, or generated clutter."""

from collections.abc import Callable, Sequence
from functools import cache

import cv2
import numpy as np

from bovw_sft.synthesis.artwork import make_page
from bovw_sft.synthesis.illustrations import shape

_POOL_SIZE = 8  # pictures of clutter a pool; each view crops, scales and turns one afresh
_CLUTTER_PX = (1280, 960)
_CLUTTER_SEED = 0xC1077E2


def random_background(
    frame_px: tuple[int, int], photos: Sequence[Callable[[], np.ndarray]], held_out: bool, rng: np.random.Generator
) -> np.ndarray:
    """A picture (H, W, 3) uint8 cut from one of `photos` or, with none, from the ordinary or the held-out clutter."""
    source = photos[int(rng.integers(len(photos)))]() if photos else _clutter(held_out, int(rng.integers(_POOL_SIZE)))
    height, width = source.shape[:2]
    scale = min(width / frame_px[0], height / frame_px[1]) * rng.uniform(0.6, 1)
    crop_width, crop_height = (max(int(side * scale), 1) for side in frame_px)
    top, left = rng.integers(height - crop_height + 1), rng.integers(width - crop_width + 1)
    crop = source[top : top + crop_height, left : left + crop_width]
    crop = cv2.resize(crop, frame_px, interpolation=cv2.INTER_AREA if scale > 2 else cv2.INTER_LINEAR)
    return cv2.flip(crop, -1) if rng.random() < 0.5 else crop


@cache
def _clutter(held_out: bool, number: int) -> np.ndarray:
    """A heap of things and printed pages. It depends on its arguments alone, so every process makes the same pool."""
    rng = np.random.default_rng([_CLUTTER_SEED, held_out, number])
    rgb = make_desk(_CLUTTER_PX, rng)
    # Overlapping shapes with a power law of sizes have the edge statistics of photographs (the dead leaves model).
    for radius_px in 170 / np.arange(1, rng.integers(80, 900)) ** 0.5:
        sides = rng.choice([4, 4, 6, 20])
        turn = np.arange(sides) * 2 * np.pi / sides + np.pi / 4
        angle, slimness = rng.uniform(0, np.pi), rng.uniform(0.3, 1)
        outline = (np.cos(turn) / slimness + 1j * np.sin(turn) * slimness) * np.exp(1j * angle) * radius_px
        outline_px = rng.uniform(0, _CLUTTER_PX) + np.stack([outline.real, outline.imag], axis=1)
        colour = np.clip(rng.uniform(20, 235) + rng.normal(0, 22, 3), 0, 255)
        shape(rgb, outline_px + 1 + radius_px / 25, 0.35 * colour)
        shape(rgb, outline_px, colour)
    for _ in range(rng.integers(1, 5)):
        page = cv2.pyrDown(make_page(rng).rgb)
        pose = cv2.getRotationMatrix2D(
            (page.shape[1] / 2, page.shape[0] / 2), rng.uniform(0, 360), rng.uniform(0.6, 1.1)
        )
        pose[:, 2] += rng.uniform(0, _CLUTTER_PX) - np.divide(page.shape[1::-1], 2)
        cv2.warpAffine(page, pose, _CLUTTER_PX, rgb, borderMode=cv2.BORDER_TRANSPARENT)
    mottle = np.sum([_noise(cells, cells, _CLUTTER_PX, rng) for cells in (8, 30, 110, 400)], axis=0)
    return cv2.multiply(rgb, cv2.merge([cv2.convertScaleAbs(mottle, alpha=7, beta=200)] * 3), scale=1 / 200)


def _noise(rows: int, columns: int, size_px: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    return cv2.resize(rng.standard_normal((rows, columns), np.float32), size_px, interpolation=cv2.INTER_CUBIC)


def make_desk(size_px: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Wooden planks (H, W, 3) uint8."""
    width, height = size_px

    skew = np.linspace(0, rng.normal(0, 0.15), width, dtype=np.float32)
    across = np.arange(height, dtype=np.float32)[:, None] / height + skew
    planks = across * rng.uniform(2.5, 5) + 8
    plank = np.floor(planks)
    offset = rng.uniform(-1, 1, 32).astype(np.float32)[plank.astype(np.int32)]
    rings = np.sin(across * rng.uniform(150, 300) + 5 * _noise(9, 4, size_px, rng) + 40 * offset)
    tone = 1 + 0.03 * rings + 0.04 * _noise(400, 24, size_px, rng) + 0.04 * _noise(6, 5, size_px, rng) + 0.08 * offset
    tone[planks - plank < 0.012] *= 0.55
    wood = 215 * np.array([1, 0.76, 0.52]) ** rng.uniform(0.7, 1.3) * rng.uniform(0.65, 1.05)
    return cv2.merge([cv2.convertScaleAbs(tone, alpha=channel) for channel in wood])
