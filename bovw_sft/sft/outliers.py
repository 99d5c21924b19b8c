"""Deformable outlier rejection.

The best supported match seeds a warp, which grows outward and admits a match only where it predicts both its place
and its frame.
"""

import numpy as np

from bovw_sft.features.matches import Matches
from bovw_sft.features.seeds import FRAME_ERROR, Seed, find_seed
from bovw_sft.jit import kernel
from bovw_sft.sft.warp import Warp, observe, predict, seed_warp, uncertainty

_NOISE_PX, _NOISE_SHARE = 1.0, 0.005  # a match's error: a fixed part, and a share of the page's size in the photo
_GATE = 9.0  # squared standard deviations
_STAGES = (0.02, 0.03, 0.04, 0.06, 0.06, 0.1, 0.1)  # how unsure the warp may be, in page sizes
_FOLD_NOISE = 2.0  # times the usual error, where the warp cannot follow every turn
_MOST_PIECES = 3  # beyond the first
_PIECE_SUPPORT, _PIECE_INLIERS = 2.0, 8
_APART = 0.04  # of the page's size: closer than this to an explained point, a match is explained or false
_STRETCH = 1.35  # how much farther apart than their scale allows two points may seem, through perspective


def grow_warp(matches: Matches, seed: Seed, extent: tuple[float, float]) -> tuple[Warp, np.ndarray]:
    """The warp, and which matches (M,) are its inliers."""
    return _grow_from(matches, seed, extent, seed.supporters, folded=False)


def grow_folded_warp(
    matches: Matches, seed: Seed, inliers: np.ndarray, extent: tuple[float, float]
) -> tuple[Warp, np.ndarray, int]:
    """A looser warp that also takes in the parts of the page beyond its folds, its inliers, and how many parts.

    Each part is grown from a seed of its own, among the matches that lie where a sheet that cannot stretch may reach.
    """
    known, pieces = inliers.copy(), 0
    while pieces < _MOST_PIECES:
        scale = np.sqrt((matches.jacobian[known] ** 2).sum(axis=(1, 2)) / 2).mean()
        rows = np.flatnonzero(_within_reach(matches.xy, matches.pixels, known, float(scale)))
        rest = matches[rows]
        if len(rest) < _PIECE_INLIERS or (further := find_seed(rest)).support < _PIECE_SUPPORT:
            break
        piece = grow_warp(rest, further, extent)[1]
        if piece.sum() < _PIECE_INLIERS:
            break
        known[rows[piece]] = True
        pieces += 1
    return *_grow_from(matches, seed, extent, known, folded=True), pieces


def _grow_from(
    matches: Matches, seed: Seed, extent: tuple[float, float], trusted: np.ndarray, folded: bool
) -> tuple[Warp, np.ndarray]:
    jacobian = matches.jacobian[seed.supporters].mean(axis=0)
    warp = seed_warp(extent, matches.xy[seed.row], matches.pixels[seed.row], jacobian, folded)
    size_px = float(np.sqrt((jacobian**2).sum() / 2))
    noise = (_NOISE_PX**2 + (_NOISE_SHARE * size_px) ** 2) * (_FOLD_NOISE**2 if folded else 1.0)
    gate = np.inf if folded else _GATE
    belief = warp.columns, warp.mean, warp.covariance
    return warp, _grow(*belief, matches.xy, matches.pixels, matches.jacobian, seed.row, trusted, gate, size_px, noise)


@kernel
def _within_reach(xy: np.ndarray, pixels: np.ndarray, known: np.ndarray, size_px: float) -> np.ndarray:
    anchors = np.flatnonzero(known)
    possible = ~known
    for n in np.flatnonzero(possible):
        for k in anchors:
            on_page = np.sqrt((xy[n, 0] - xy[k, 0]) ** 2 + (xy[n, 1] - xy[k, 1]) ** 2)
            in_photo = np.sqrt((pixels[n, 0] - pixels[k, 0]) ** 2 + (pixels[n, 1] - pixels[k, 1]) ** 2) / size_px
            if on_page < _APART or in_photo < _APART / 2 or in_photo > _STRETCH * on_page + _APART:
                possible[n] = False
                break
    return possible


@kernel
def _grow(
    columns: int,
    mean: np.ndarray,
    covariance: np.ndarray,
    xy: np.ndarray,
    pixels: np.ndarray,
    jacobian: np.ndarray,
    seed: int,
    trusted: np.ndarray,
    trusted_gate: float,
    size_px: float,
    noise: float,
) -> np.ndarray:
    weights = np.empty(16, np.float32)
    inliers = np.zeros(len(xy), np.bool_)
    nearest_first = np.argsort((xy[:, 0] - xy[seed, 0]) ** 2 + (xy[:, 1] - xy[seed, 1]) ** 2)
    hopeless = np.zeros(len(xy), np.bool_)
    for stage in range(-2, len(_STAGES)):  # the seed, then the trusted matches, then any match
        doubt = np.inf if stage < 0 else (_STAGES[stage] * size_px) ** 2
        for n in nearest_first:
            if inliers[n] or hopeless[n] or (stage == -2 and n != seed) or (stage == -1 and not trusted[n]):
                continue
            first, px, py, (a, b, c, d) = predict(columns, mean, float(xy[n, 0]), float(xy[n, 1]), weights)
            miss = (pixels[n, 0] - px) ** 2 + (pixels[n, 1] - py) ** 2
            hopeless[n] = stage >= 0 and miss > (0.5 * size_px) ** 2
            frame_gap = (
                (jacobian[n, 0, 0] - a) ** 2
                + (jacobian[n, 0, 1] - b) ** 2
                + (jacobian[n, 1, 0] - c) ** 2
                + (jacobian[n, 1, 1] - d) ** 2
            )
            if miss > _GATE * (doubt + noise) or (
                stage >= 0 and frame_gap > FRAME_ERROR**2 * (a * a + b * b + c * c + d * d)
            ):
                continue
            variance = uncertainty(columns, covariance, first, weights)[0]
            if variance > doubt or miss > (trusted_gate if stage < 0 else _GATE) * (variance + noise):
                continue
            inliers[n] = True
            if variance > 0.8 * noise:  # otherwise the match says little that is new
                observe(columns, mean, covariance, first, weights, (1.0, 0.0), float(pixels[n, 0]), noise)
                observe(columns, mean, covariance, first, weights, (0.0, 1.0), float(pixels[n, 1]), noise)
    for n in np.flatnonzero(inliers):
        _, px, py, _ = predict(columns, mean, float(xy[n, 0]), float(xy[n, 1]), weights)
        inliers[n] = (pixels[n, 0] - px) ** 2 + (pixels[n, 1] - py) ** 2 < _GATE * noise
    return inliers
