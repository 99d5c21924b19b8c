"""Carry points of a page into the next frame by optical flow, and extend their motion to the whole page."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from bovw_sft.features.matches import Matches

PageMap = Callable[[np.ndarray], np.ndarray]  # page points (N, 2) to pixels (N, 2)

_MOST_SIDE_PX = 1000  # larger frames are halved: flow only says where to look
_CELLS = 10  # along the page's long side, each with at most one point
_WINDOW_PX, _LEVELS = 15, 4  # together they reach about a sixth of a 640 px frame
_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02)
_ROUND_TRIP_PX = 1.0  # in the reduced frame: how near its start a point must return when it is followed back
_MATCH_WEIGHT = 0.45  # that of an ordinary true match of keypoints
_SLOPE_STEP = 0.01  # of the long side
_BEND_LENGTH = 0.3  # of the long side: how far the bending between two frames is alike
_BEND_SHARE = 0.15  # of the page's motion: how much it bends in the same time
_RIGID_WEIGHT, _NOISE_WEIGHT = 25.0, 0.05  # variances of affine motion and of a point's error, over that of bending


@dataclass(frozen=True)
class FlowFrame:
    """A grey frame, reduced for optical flow."""

    pixels: np.ndarray
    factor: int  # a pixel here is this many times a pixel of the frame

    @classmethod
    def of(cls, grey: np.ndarray) -> "FlowFrame":
        pixels, factor = grey, 1
        while max(pixels.shape) > _MOST_SIDE_PX:
            pixels, factor = cv2.pyrDown(pixels), 2 * factor
        return cls(pixels, factor)


@dataclass(frozen=True)
class Flow:
    """The points that could be followed."""

    matches: Matches  # between the page and the new frame
    moved_px: np.ndarray  # (M, 2)
    kept: float  # their share of those that were tried

    def motion(self, xy: np.ndarray) -> np.ndarray:
        """How far any page points (N, 2) moved, in pixels: a Gaussian process that distrusts its worst points."""
        known = self.matches.xy.astype(np.float64)
        if not len(known):
            return np.zeros_like(xy)
        covariance, noise = _covariance(known, known), np.full(len(known), _NOISE_WEIGHT)
        misfit = np.linalg.norm(np.linalg.solve(covariance + np.diag(noise), self.moved_px), axis=1)
        usual, speed_px = np.median(misfit) + 1e-9, np.median(np.linalg.norm(self.moved_px, axis=1)) + 1e-9
        noise += (_NOISE_WEIGHT * usual / (_BEND_SHARE * speed_px)) ** 2  # a page at rest does not bend
        noise *= 1 + (misfit / (3 * usual)) ** 4
        return _covariance(xy, known) @ np.linalg.solve(covariance + np.diag(noise), self.moved_px)


def _covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    products = first @ second.T
    squared = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * products
    return _RIGID_WEIGHT * (1 + products) + np.exp(squared / (-2 * _BEND_LENGTH**2))


def spread_out(xy: np.ndarray) -> np.ndarray:
    """Of page points (N, 2), the one nearest the centre of each cell."""
    cells, within = np.divmod(xy * _CELLS, 1)
    order = np.argsort(np.abs(within - 0.5).sum(axis=1), kind="stable")
    return xy[order[np.unique((cells @ (1, _CELLS + 1))[order], return_index=True)[1]]]


def follow(before: FlowFrame, after: FlowFrame, xy: np.ndarray, warp: PageMap) -> Flow:
    """Find in `after` the page points (N, 2), at least one, that `warp` places in `before`."""
    steps = np.array([[0, 0], [_SLOPE_STEP, 0], [0, _SLOPE_STEP]])
    here, right, below = warp((xy + steps[:, None]).reshape(-1, 2)).reshape(3, -1, 2)
    start = (here / before.factor).astype(np.float32)
    end, arrived = _lucas_kanade(before.pixels, after.pixels, start)
    back, returned = _lucas_kanade(after.pixels, before.pixels, end)
    good = arrived & returned & (np.linalg.norm(back - start, axis=1) < _ROUND_TRIP_PX)
    moved_px = (end - start) * before.factor
    jacobian = np.stack([right - here, below - here], axis=-1) / _SLOPE_STEP
    weight = np.full(len(xy), _MATCH_WEIGHT)
    columns = (np.ascontiguousarray(it[good], np.float32) for it in (xy, here + moved_px, jacobian, weight))
    return Flow(Matches(*columns), moved_px[good], float(good.mean()))


def _lucas_kanade(first: np.ndarray, second: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    window = (_WINDOW_PX, _WINDOW_PX)
    found, status, _ = cv2.calcOpticalFlowPyrLK(
        first, second, points, points.copy(), winSize=window, maxLevel=_LEVELS, criteria=_UNTIL
    )
    return found.reshape(-1, 2), status.ravel() > 0
