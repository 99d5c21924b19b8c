"""Find the part of a page that lies beyond a fold or a hidden stretch, where growing patch by patch cannot reach."""

import cv2
import numpy as np

from bovw_sft.features.keypoints import Features
from bovw_sft.features.sift import tuned_sift
from bovw_sft.shape.evidence import Evidence
from bovw_sft.shape.sighting import Sighting

_TEXELS = 250  # the page's resolution, as the square root of its area
_CONTRAST = 0.7  # grey levels, as in recognition
_PAGE_KEYPOINTS, _PHOTO_KEYPOINTS = 300, 700
_MARGIN = 0.06  # in uv, round the lost places: room for descriptors
_MOST_STRETCH = 2.0  # a tilt of 60 degrees
_LARGEST_VIEW = 1024
_RATIO = 0.93  # Lowe's test, loosely: the geometry below does the real rejecting
# A match is kept if this many others, within this share of the page's extent, are where its frame puts them.
_SUPPORTERS, _NEIGHBOURHOOD = 4, 0.3
_FRAME_ERROR = 0.45  # of the distance between the two
_SIGMA = 0.005  # a match's error, as a share of the page's extent


def _features(image: np.ndarray, region: np.ndarray, linear: np.ndarray, limit: int) -> Features:
    """The features round some pixels (R, 2) of an image seen through a linear map (2, 2), in the mapped frame."""
    last = np.array(image.shape[::-1]) - 1
    region = np.clip(region, 0, last)
    (left, top), (right, bottom) = region.min(0).astype(int), region.max(0).astype(int) + 1
    crop, mapped = image[top:bottom, left:right], region @ linear.T
    scale = np.sqrt(abs(np.linalg.det(linear)))
    if scale < 0.6:
        crop = cv2.GaussianBlur(crop, (0, 0), 0.4 / scale)
    width, height = np.minimum(np.ptp(mapped, axis=0) + 1, _LARGEST_VIEW).astype(int)
    matrix = np.column_stack([linear, linear @ (left, top) - mapped.min(0)])
    view = cv2.warpAffine(crop, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
    features = tuned_sift(view, limit, _CONTRAST)
    features.frames[:, :2] += mapped.min(0)
    return features


def leap(sighting: Sighting, lost_uv: np.ndarray, known: Evidence, px_per_mm: float) -> Evidence:
    """Match features of the page round `lost_uv` (L, 2) in the photo, and keep the groups that agree."""
    size_mm, page_px = np.array(sighting.size_mm), np.array(sighting.page.shape[::-1])
    extent_mm = np.sqrt(size_mm.prod())
    per_mm = min(_TEXELS / extent_mm, 1.2 * px_per_mm)
    # Lengths are kept, so a lost place shows no further from its nearest known place than it is on the page.
    gaps_mm = np.linalg.norm((lost_uv[:, None] - known.uv) * size_mm, axis=2)
    compass = np.array([(1, 0), (0.7, 0.7), (0, 1), (-0.7, 0.7)])
    reach_px = gaps_mm.min(1)[:, None, None] * px_per_mm * np.vstack([compass, -compass])
    region = (known.pixels[gaps_mm.argmin(1), None] + reach_px).reshape(-1, 2)
    # The photo is searched as if the lost part were tilted like the known part is on average.
    affine = np.linalg.lstsq((known.uv - known.uv.mean(0)) * size_mm, known.pixels - known.pixels.mean(0))[0].T
    axes, scales, _ = np.linalg.svd(affine)
    stretch = np.minimum(px_per_mm / (scales + 1e-9), _MOST_STRETCH)
    turn = np.array([[axes[0, 0], axes[1, 0]], [-axes[1, 0], axes[0, 0]]])
    rectify = turn * np.maximum(stretch, 1)[:, None] * per_mm / px_per_mm
    box = np.array([lost_uv.min(0) - _MARGIN, lost_uv.max(0) + _MARGIN]) * page_px
    page = _features(sighting.page, box, np.diag(per_mm * size_mm / page_px), _PAGE_KEYPOINTS)
    photo = _features(sighting.photo, region, rectify, _PHOTO_KEYPOINTS)
    if min(len(page), len(photo)) <= _SUPPORTERS:
        return Evidence.none()
    ours, theirs = page.descriptors.astype(np.float32), photo.descriptors.astype(np.float32)
    distances = (ours**2).sum(1)[:, None] + (theirs**2).sum(1) - 2 * ours @ theirs.T
    rows, nearest = np.arange(len(page)), distances.argmin(1)
    best = distances[rows, nearest]
    distances[rows, nearest] = np.inf
    distinct = best < _RATIO**2 * distances.min(1)
    source, target = page.frames[distinct].T, photo.frames[nearest[distinct]].T
    # As complex numbers, a keypoint's frame predicts where its neighbours go by one multiplication.
    start, end = source[0] + 1j * source[1], target[0] + 1j * target[1]
    frame = target[2] / source[2] * np.exp(1j * (target[3] - source[3]))
    step = start - start[:, None]
    agrees = np.abs(end - end[:, None] - frame[:, None] * step) < _FRAME_ERROR * np.abs(frame[:, None] * step)
    agrees &= agrees.T & (np.abs(step) > 2) & (np.abs(step) < _NEIGHBOURHOOD * extent_mm * per_mm)
    kept = agrees.sum(1) >= _SUPPORTERS
    uv, pixels = source[:2, kept].T / (per_mm * size_mm) + 0.5 / page_px, np.linalg.solve(rectify, target[:2, kept]).T
    return Evidence.of_points(uv, pixels, _SIGMA * extent_mm * px_per_mm)
