"""Crumple a finished picture, more finely than a mesh can be: it is pushed about and shaded by random facets."""

import cv2
import numpy as np

_FACET = (0.04, 0.1)  # of the object's size in the picture
_SLOPE = (0.1, 0.26)  # standard deviation of a facet's displacement, in facets
_SHADE = (0.04, 0.16)  # standard deviation of the logarithm of its brightness


def crumple(grey: np.ndarray, size_px: float, rng: np.random.Generator) -> np.ndarray:
    """A grey picture (H, W) of an object `size_px` long. Points move by about a fiftieth of that."""
    height, width = grey.shape
    facet_px = max(size_px * rng.uniform(*_FACET), 4)

    def field(step_px: float) -> np.ndarray:
        noise = rng.standard_normal((int(height / step_px) + 2, int(width / step_px) + 2), np.float32)
        return cv2.resize(noise, (width, height), interpolation=cv2.INTER_LINEAR)

    shift_px = np.float32(facet_px * rng.uniform(*_SLOPE))
    x = np.arange(width, dtype=np.float32) + shift_px * (field(facet_px) + 2 * field(3 * facet_px))
    y = np.arange(height, dtype=np.float32)[:, None] + shift_px * (field(facet_px) + 2 * field(3 * facet_px))
    creases = np.tanh(4 * field(facet_px)) + 0.6 * np.tanh(4 * field(facet_px / 2))
    moved = cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return cv2.convertScaleAbs(moved * np.exp(np.float32(rng.uniform(*_SHADE)) * (creases - 1)))
