"""The two extractors: the tuned SIFT, and OpenCV's."""

from functools import partial

import cv2
import numpy as np

from bovw_sft.config import ExtractSettings
from bovw_sft.features.describe import describe
from bovw_sft.features.extrema import find_extrema
from bovw_sft.features.keypoints import DESCRIPTOR_SIZE, Features
from bovw_sft.features.pyramid import LAYERS, SHARED_ROWS, gaussian_octaves
from bovw_sft.heap import keep_freed_memory
from bovw_sft.jit import kernel
from bovw_sft.lanes import in_parts

_REFERENCE_AREA_PX = 1280 * 720
_FEWEST_KEYPOINTS = 150
_LEAST_ENLARGEMENT, _MOST_ENLARGEMENT = 1.3, 2.5
_SPREAD_CELL_PX = 48
_CROWDING = 0.6  # how strongly a keypoint's priority falls with the number of better ones in its cell
_COARSENESS = 1.4  # how strongly it rises with scale: coarse keypoints survive blur and noise


def extract(grey: np.ndarray, settings: ExtractSettings, density: float = 1.0) -> Features:
    """The features of a grey image. `density` multiplies the number of keypoints that the settings allow."""
    limit = max(round(density * settings.keypoints * grey.size / _REFERENCE_AREA_PX), _FEWEST_KEYPOINTS)
    if settings.extractor == "opencv":
        return opencv_sift(grey, limit)
    return tuned_sift(grey, limit, settings.contrast)


def enlarged(grey: np.ndarray, settings: ExtractSettings) -> np.ndarray:
    """A small picture scaled up towards 1280x720, since the tuned extractor does not double its input."""
    scale = min((_REFERENCE_AREA_PX / grey.size) ** 0.5, _MOST_ENLARGEMENT)
    if settings.extractor == "opencv" or scale < _LEAST_ENLARGEMENT:
        return grey
    height, width = grey.shape
    return cv2.resize(grey, (round(width * scale), round(height * scale)), interpolation=cv2.INTER_CUBIC)


def tuned_sift(grey: np.ndarray, limit: int, contrast: float) -> Features:
    """RootSIFT features, spread over the image so that a dim page is not crowded out by a busy background."""
    octaves = gaussian_octaves(grey)
    if not octaves:
        return Features(np.empty((0, 4), np.float32), np.empty((0, DESCRIPTOR_SIZE), np.uint8))
    extrema = [
        np.concatenate(in_parts(partial(find_extrema, octave, contrast), octave.shape[1], SHARED_ROWS))
        for octave in octaves
    ]
    level = np.repeat(np.arange(len(octaves)), [len(found) for found in extrema])
    points = np.concatenate(extrema)
    if len(points) > limit:
        strength = points[:, 3] * np.exp2(_COARSENESS * (level + points[:, 2] / LAYERS))
        priority = _spread(points, level, strength, np.argsort(-strength), *grey.shape)
        kept = np.sort(np.argpartition(-priority, limit)[:limit])
        points, level = points[kept], level[kept]
    starts = np.searchsorted(level, np.arange(len(octaves) + 1))

    def describe_some(start: int, end: int) -> list[tuple[np.ndarray, np.ndarray]]:
        bounds = starts.clip(start, end)
        described = [describe(octave, points[bounds[n] : bounds[n + 1]]) for n, octave in enumerate(octaves)]
        for n, (frames, _) in enumerate(described):
            frames[:, :3] *= 2**n
        return described

    frames, descriptors = zip(*(pair for part in in_parts(describe_some, len(points)) for pair in part), strict=True)
    return Features(np.concatenate(frames), np.concatenate(descriptors))


@kernel
def _spread(
    points: np.ndarray, level: np.ndarray, strength: np.ndarray, order: np.ndarray, height: int, width: int
) -> np.ndarray:
    taken = np.zeros((height // _SPREAD_CELL_PX + 1, width // _SPREAD_CELL_PX + 1), np.int32)
    discount = np.arange(1.0, 257.0) ** -_CROWDING
    priority = np.empty(len(points))
    for n in order:
        scale = (1 << level[n]) / _SPREAD_CELL_PX
        row, column = int(points[n, 1] * scale), int(points[n, 0] * scale)
        priority[n] = np.sqrt(strength[n]) * discount[min(taken[row, column], len(discount) - 1)]
        taken[row, column] += 1
    return priority


def opencv_sift(grey: np.ndarray, limit: int) -> Features:
    """Lowe's SIFT as OpenCV computes it."""
    keep_freed_memory()
    points, descriptors = cv2.SIFT.create(limit, enable_precise_upscale=True).detectAndCompute(grey, None)
    frames = np.array([(*p.pt, p.size / 2, np.radians(p.angle)) for p in points], np.float32).reshape(-1, 4)
    return Features(frames, np.array(descriptors if points else (), np.uint8).reshape(-1, DESCRIPTOR_SIZE))
