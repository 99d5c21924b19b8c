"""Things that come between the camera and a page: fingers, textured objects and other sheets."""

from collections.abc import Callable

import cv2
import numpy as np

_MAX_REACH = 0.75  # how far an occluder comes over the page, as a share of the page's extent
_SKIN_RGB = np.array([[241, 200, 172], [92, 58, 40]])  # the lightest and the darkest


def occlude(
    rgb: np.ndarray, page_px: np.ndarray, texture: Callable[[], np.ndarray], severity: float, rng: np.random.Generator
) -> np.ndarray:
    """Paint up to two occluders into `rgb` (H, W, 3) over the page whose vertices are at `page_px` (V, 2).

    `texture` gives a picture (H, W, 3) to cut a textured one from.
    Returns a mask (H, W) uint8 of the covered pixels.
    """
    covered = np.zeros(rgb.shape[:2], np.uint8)
    for _ in range(rng.binomial(2, 0.55 * severity**0.5)):
        angle = rng.uniform(0, 2 * np.pi)
        axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        # Shapes are laid out with x running into the page from its edge, in units of its extent.
        depth_px = page_px @ axes[0]
        extent_px = float(np.ptp(depth_px))
        entry_px = page_px[depth_px.argmin()]
        entry_px = entry_px + rng.random() * ((page_px.mean(axis=0) - entry_px) @ axes[1]) * axes[1]
        reach = _MAX_REACH * severity**0.5 * rng.uniform(0.5, 1)
        shape = (_fingers, _lump, _sheet)[rng.integers(3)]
        mask = np.zeros_like(covered)
        outlines = [np.rint(entry_px + extent_px * part @ axes).astype(np.int32) for part in shape(reach, rng)]
        skin = _SKIN_RGB[0] + rng.random() * (_SKIN_RGB[1] - _SKIN_RGB[0])
        plain = shape is _fingers or rng.random() < 0.4
        for outline in outlines:
            cv2.fillPoly(mask, [outline], (255,))
            if plain:
                cv2.fillPoly(rgb, [outline], skin.tolist())
                cv2.polylines(rgb, [outline], True, (0.75 * skin).tolist(), 2, cv2.LINE_AA)
        if not plain:
            cv2.copyTo(texture(), mask, rgb)
        covered |= mask
    return covered


def _fingers(reach: float, rng: np.random.Generator) -> list[np.ndarray]:
    radius = rng.uniform(0.03, 0.05)
    arc = np.linspace(-np.pi / 2, np.pi / 2, 9)
    tip = radius * np.stack([np.cos(arc) - 1, np.sin(arc)], axis=1)
    count = int(rng.integers(1, 5))
    fingers = []
    for i in np.arange(count) - (count - 1) / 2:
        offset = np.array([reach * rng.uniform(0.75, 1), 2.3 * radius * i])
        root = np.array([[-0.25, radius * (2 * i + 1.2)], [-0.25, radius * (2 * i - 1.2)]])
        fingers.append(np.concatenate([tip + offset, root]))
    return fingers


def _lump(reach: float, rng: np.random.Generator) -> list[np.ndarray]:
    turn = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    ripple = sum(rng.uniform(0, 0.2) * np.cos(k * turn + rng.uniform(0, 2 * np.pi)) for k in (2, 3, 5))
    radius = 0.6 * reach * (1 + ripple)
    return [np.stack([rng.uniform(0.1, 0.5) + radius * np.cos(turn), radius * np.sin(turn)], axis=1)]


def _sheet(reach: float, rng: np.random.Generator) -> list[np.ndarray]:
    side = rng.uniform(-0.7, -0.1)
    return [np.array([[reach, side], [reach, side + 0.8], [reach - 0.6, side + 0.8], [reach - 0.6, side]])]
