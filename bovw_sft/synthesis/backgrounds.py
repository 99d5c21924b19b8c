"""What lies behind an object: a piece of one of the user's photos, or generated clutter."""

from collections.abc import Callable, Sequence
from functools import cache

import cv2
import numpy as np

_POOL_SIZE = 12  # pictures of clutter a pool; each view crops, scales and turns one afresh
_CLUTTER_PX = (1440, 1080)
_CLUTTER_SEED = 0xC1077E2


def random_background(
    frame_px: tuple[int, int], photos: Sequence[Callable[[], np.ndarray]], held_out: bool, rng: np.random.Generator
) -> np.ndarray:
    """A picture (H, W, 3) uint8 cut from one of `photos` or, with none, from the ordinary or the held-out clutter."""
    source = photos[rng.integers(len(photos))]() if photos else _clutter(held_out, int(rng.integers(_POOL_SIZE)))
    height, width = source.shape[:2]
    scale = min(width / frame_px[0], height / frame_px[1]) * rng.uniform(0.6, 1)
    crop_width, crop_height = (max(int(side * scale), 1) for side in frame_px)
    top, left = rng.integers(height - crop_height + 1), rng.integers(width - crop_width + 1)
    crop = source[top : top + crop_height, left : left + crop_width]
    crop = cv2.resize(crop, frame_px, interpolation=cv2.INTER_AREA if scale > 2 else cv2.INTER_LINEAR)
    return cv2.flip(crop, -1) if rng.random() < 0.5 else crop


@cache
def _clutter(held_out: bool, number: int) -> np.ndarray:
    """A picture that depends on its arguments alone, so every process makes the same pool."""
    rng = np.random.default_rng([_CLUTTER_SEED, held_out, number])
    rgb = make_desk(_CLUTTER_PX, rng)
    for _ in range(200):
        outline = rng.uniform(0, _CLUTTER_PX) + rng.normal(0, rng.uniform(5, 60), (4, 2))
        cv2.fillPoly(rgb, [outline.astype(np.int32)], rng.uniform(0, 255, 3).tolist(), cv2.LINE_AA)
    return rgb


def make_desk(size_px: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Wooden planks (H, W, 3) uint8."""
    width, height = size_px

    def noise(rows: int, columns: int) -> np.ndarray:
        return cv2.resize(rng.standard_normal((rows, columns), np.float32), size_px, interpolation=cv2.INTER_CUBIC)

    across = np.arange(height, dtype=np.float32)[:, None] / height + np.linspace(
        0, rng.normal(0, 0.15), width, dtype="f"
    )
    planks = across * rng.uniform(2.5, 5) + 8
    plank = np.floor(planks)
    offset = rng.uniform(-1, 1, 32).astype(np.float32)[plank.astype(np.int32)]
    rings = np.sin(across * rng.uniform(150, 300) + 5 * noise(9, 4) + 40 * offset)
    tone = 1 + 0.05 * rings + 0.04 * noise(400, 24) + 0.04 * noise(6, 5) + 0.08 * offset
    tone[planks - plank < 0.012] *= 0.55
    wood = np.array([200, 200 * rng.uniform(0.68, 0.82), 200 * rng.uniform(0.45, 0.58)]) * rng.uniform(0.5, 1.05)
    return cv2.merge([cv2.convertScaleAbs(tone, alpha=channel) for channel in wood])
