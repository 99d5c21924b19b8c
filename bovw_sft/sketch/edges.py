"""Soft edge maps that favour the outlines of things over their texture. Nothing is learned."""

import cv2
import numpy as np

from bovw_sft.sketch.points import EdgePoints

SIDE_PX = 400  # every picture is brought to this long side, as in Tolias and Chum
POINTS_A_SIDE = SIDE_PX // 2  # edge pixels are pooled in twos, so a firm edge along the long side has this weight
MOST_POINTS = 6000
_CHANNEL_GAINS = np.array([1, 2, 2], np.float32)  # L, a, b: a change of hue outlines a thing more often than shade
_SIGMA_PX = 1.4
_CANNY_LEVELS = 3, 6  # barely above JPEG noise; the weights tell edges apart, not these
_FIXED_POINT = 16  # cv2.Canny takes integer gradients
_BESIDE_PX = 8  # where the clutter on each side of an edge is read
_NEAR_PX, _FALLS = 4, (0.25, 0.5)  # the shares by which the gradient falls so far from a ripple and from an edge
_ALONG_PX = (-9, -6, -3, 3, 6, 9)
_BINS, _LEAST_BIN_LEVELS = 8, 10
_WEAKEST = 0.08


def find_edges(rgb: np.ndarray) -> EdgePoints:
    """The edges of `rgb` (H, W, 3) uint8."""
    scale = SIDE_PX / max(rgb.shape[:2])
    size = max(round(rgb.shape[1] * scale), 2), max(round(rgb.shape[0] * scale), 2)
    rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).astype(np.float32) * _CHANNEL_GAINS

    # The colour structure tensor gives the gradient as a doubled angle, in which opposite polarities agree.
    soft, channels = _blur(lab, _SIGMA_PX), np.ones((1, 3), np.float32)
    dx, dy = (cv2.Sobel(soft, -1, *order, scale=_SIGMA_PX / 3.2) for order in ((1, 0), (0, 1)))
    cosine, sine = cv2.transform(dx * dx - dy * dy, channels), cv2.transform(2 * dx * dy, channels)
    gradient = np.sqrt(np.hypot(cosine, sine))
    angles = np.arctan2(_blur(sine, 1), _blur(cosine, 1)) / 2
    along_x, along_y = ((gradient * part(angles) * _FIXED_POINT).astype(np.int16) for part in (np.cos, np.sin))
    low, high = (level * _FIXED_POINT for level in _CANNY_LEVELS)
    y, x = np.nonzero(cv2.Canny(along_x, along_y, low, high, L2gradient=True))
    ridge = _Ridge(x, y, angles[y, x])

    clutter = _blur(gradient, 3)
    calmer_side = np.minimum(ridge.read(clutter, _BESIDE_PX, 0), ridge.read(clutter, -_BESIDE_PX, 0))
    prominence = gradient[y, x] / (gradient[y, x] + 3 * calmer_side + 8)
    # Smooth shading has ripples at which its gradient peaks too, but it does not fall away from them.
    fall = 1 - np.minimum(ridge.read(gradient, _NEAR_PX, 0), ridge.read(gradient, -_NEAR_PX, 0)) / gradient[y, x]
    sharpness = np.interp(fall, _FALLS, (0, 1))
    direction = np.dstack([cosine, sine]) / (gradient**2 + 25)[..., None]
    onward = np.mean([ridge.read(direction, 0, step) for step in _ALONG_PX], axis=0)
    continuity = onward[:, 0] * np.cos(2 * ridge.angle) + onward[:, 1] * np.sin(2 * ridge.angle)
    strength = 1.3 * np.sqrt(prominence * (_colour_change(lab, ridge) + 0.05)) * continuity * sharpness

    kept = strength > _WEAKEST
    xy_px = np.column_stack([x, y])[kept]
    xy = (xy_px - (np.array(size) - 1) / 2) / SIDE_PX
    cells = (xy_px // 2) @ (1, POINTS_A_SIDE)
    points = EdgePoints(xy, ridge.angle[kept], np.minimum(strength[kept], 1) / 2).pooled(cells)
    firmest = np.sort(np.argsort(-points.weight, kind="stable")[:MOST_POINTS])
    return EdgePoints(points.xy[firmest], points.angle[firmest], np.minimum(points.weight[firmest], 1))


class _Ridge:
    """The pixels at which the gradient peaks."""

    def __init__(self, x: np.ndarray, y: np.ndarray, angle: np.ndarray) -> None:
        self.angle = angle
        self._x, self._y, self._cos, self._sin = x + 0.5, y + 0.5, np.cos(angle), np.sin(angle)

    def read(self, image: np.ndarray, across_px: float, along_px: float, reduction: int = 1) -> np.ndarray:
        """(N, ...) the image's values at an offset from each pixel, in that pixel's own frame."""
        x = (self._x + across_px * self._cos - along_px * self._sin) / reduction
        y = (self._y + across_px * self._sin + along_px * self._cos) / reduction
        return image[y.clip(0, image.shape[0] - 1).astype(int), x.clip(0, image.shape[1] - 1).astype(int)]


def _colour_change(lab: np.ndarray, ridge: _Ridge) -> np.ndarray:
    """(N,) from 0 to 1: the chi-squared distance between the colour histograms on the two sides of each pixel."""
    change = np.zeros(len(ridge.angle))
    for channel in cv2.split(cv2.resize(lab, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)):
        low, high = np.percentile(channel[::4, ::4], [1, 99]).tolist()
        place = np.clip((channel - low) / max((high - low) / (_BINS - 1), _LEAST_BIN_LEVELS), 0, _BINS - 1)
        counts = _blur(np.maximum(0, 1 - np.abs(place[..., None] - np.arange(_BINS, dtype=np.float32))), 2)
        left, right = ((ridge.read(counts, side, -4, 2) + ridge.read(counts, side, 4, 2)) / 2 for side in (-6, 6))
        change += ((left - right) ** 2 / (left + right + 1e-3)).sum(axis=1) / 2
    return change / 3


def _blur(image: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma_px)
