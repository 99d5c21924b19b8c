"""Track keypoints across views by the overlap of their regions on the page."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bovw_sft.features.backprojection import Regions
from bovw_sft.jit import kernel

PAGE = 0  # the view number of the page image itself
_RADIUS_SIGMAS = 3.0  # of the region that is compared
_SPIRAL = np.arange(96) + 0.5
_DISC = np.sqrt(_SPIRAL / len(_SPIRAL)) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * _SPIRAL)  # even points of a unit disc
_DISC_X, _DISC_Y = _DISC.real.astype(np.float32), _DISC.imag.astype(np.float32)


@dataclass(frozen=True)
class Tracks:
    """Every observation of an object's keypoints, in the order of the views.

    A track's first observation is its keypoint in the complete set; those of the page come first.
    """

    track: np.ndarray  # (N,) int32, numbered by first appearance
    view: np.ndarray  # (N,) int32
    regions: Regions
    descriptors: np.ndarray  # (N, 128) uint8
    views: int  # learning views, the page left out

    def first(self) -> np.ndarray:
        """The row of each track's first observation."""
        return np.flatnonzero(np.diff(np.maximum.accumulate(self.track), prepend=-1))

    def repeatability(self) -> np.ndarray:
        """The share of the learning views in which each track appears."""
        seen = self.view != PAGE
        pairs = np.unique(self.track[seen].astype(np.int64) * (self.views + 1) + self.view[seen])
        return np.bincount(pairs // (self.views + 1), minlength=len(self.first())) / max(self.views, 1)


def build_tracks(observations: Iterable[tuple[Regions, np.ndarray]], min_overlap: float) -> Tracks:
    """Merge the regions and descriptors of the page, then of each learning view, into tracks."""
    known = Regions(np.empty((0, 2), np.float32), np.empty((0, 2, 2), np.float32))
    parts = []
    for view, (regions, descriptors) in enumerate(observations):
        by_x = np.argsort(known.xy[:, 0])
        found = _best_overlaps(regions.xy, regions.axes, known.xy[by_x], known.axes[by_x], min_overlap)
        new = found < 0
        track = np.empty(len(found), np.int32)
        track[~new] = by_x[found[~new]]
        track[new] = len(by_x) + np.arange(new.sum())
        known = Regions(np.concatenate([known.xy, regions.xy[new]]), np.concatenate([known.axes, regions.axes[new]]))
        parts.append((track, np.full(len(track), view, np.int32), regions.xy, regions.axes, descriptors))
    track, view_numbers, xy, axes, descriptors = map(np.concatenate, zip(*parts, strict=True))
    return Tracks(track, view_numbers, Regions(xy, axes), descriptors, len(parts) - 1)


@kernel
def overlap(xy: np.ndarray, axes: np.ndarray, other_xy: np.ndarray, other_axes: np.ndarray) -> float:
    """Intersection over union of two regions, by counting points of the smaller one that lie in the larger."""
    area = axes[0, 0] * axes[1, 1] - axes[0, 1] * axes[1, 0]
    other_area = other_axes[0, 0] * other_axes[1, 1] - other_axes[0, 1] * other_axes[1, 0]
    if area > other_area:
        xy, axes, area, other_xy, other_axes, other_area = other_xy, other_axes, other_area, xy, axes, area
    a, b = other_axes[1, 1] / other_area, -other_axes[0, 1] / other_area
    c, d = -other_axes[1, 0] / other_area, other_axes[0, 0] / other_area
    dx, dy = (xy[0] - other_xy[0]) / np.float32(_RADIUS_SIGMAS), (xy[1] - other_xy[1]) / np.float32(_RADIUS_SIGMAS)
    inside = 0
    for n in range(len(_DISC_X)):
        x = dx + axes[0, 0] * _DISC_X[n] + axes[0, 1] * _DISC_Y[n]
        y = dy + axes[1, 0] * _DISC_X[n] + axes[1, 1] * _DISC_Y[n]
        inside += (a * x + b * y) ** 2 + (c * x + d * y) ** 2 <= 1
    shared = area * inside / len(_DISC_X)
    return shared / (area + other_area - shared)


@kernel
def _best_overlaps(
    xy: np.ndarray, axes: np.ndarray, known_xy: np.ndarray, known_axes: np.ndarray, min_overlap: float
) -> np.ndarray:
    """For each region, the known one (sorted by x) that it repeats, or -1.

    SIFT gives one place several orientations, so among the overlapping regions the best aligned one is taken.
    """
    found = np.full(len(xy), -1)
    known_x = known_xy[:, 0].copy()
    for n in range(len(xy)):
        a, b, c, d = axes[n, 0, 0], axes[n, 0, 1], axes[n, 1, 0], axes[n, 1, 1]
        semi_minor = abs(np.hypot(a + d, b - c) - np.hypot(a - d, b + c)) / 2
        reach, best = _RADIUS_SIGMAS * semi_minor / 2, -np.inf
        for k in range(np.searchsorted(known_x, xy[n, 0] - reach), len(known_x)):
            if known_x[k] > xy[n, 0] + reach:
                break
            if (known_x[k] - xy[n, 0]) ** 2 + (known_xy[k, 1] - xy[n, 1]) ** 2 > reach**2:
                continue
            shared = overlap(xy[n], axes[n], known_xy[k], known_axes[k])
            x, y = known_axes[k, 0, 0], known_axes[k, 1, 0]
            fit = shared + (a * x + c * y) / np.sqrt((a * a + c * c) * (x * x + y * y))
            if shared > min_overlap and fit > best:
                found[n], best = k, fit
    return found
