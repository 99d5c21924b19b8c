"""Geometric verifiers. Each counts how many of the same tentative matches it can explain."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy.linalg import eigh

from bovw_sft.features.matches import Matches
from bovw_sft.features.seeds import FRAME_ERROR, find_seed
from bovw_sft.sft.verification import fit_folds, fit_matches

Extent = tuple[float, float]

_PAGE_PX = 500  # the page's long side, when its points stand for those of a second photo
_EPIPOLAR_PX = 3.0  # OpenCV's default
_TRANSFER_PX = 8.0  # what the deformable warp allows a page of that size
_SAME_POINT = 0.004  # of the long side
_MOST_NODES = 500  # the best matches; the graph is dense
_NEIGHBOURHOOD = 0.25  # of the long side
_AFFINE_ERROR, _NOISE_PX = 0.25, 2.0  # of the distance between two matches, and besides that


def shape_from_template(matches: Matches, extent: Extent) -> int:
    """The inliers of the pipeline's deformable warp."""
    if not len(matches):
        return 0
    seed = find_seed(matches)
    smooth = fit_matches(matches, seed, extent)
    return max(int(fit.inliers.sum()) for fit in (smooth, fit_folds(smooth, matches, seed, extent)) if fit)


def fundamental_matrix(matches: Matches, extent: Extent) -> int:
    """The matches that two views of one rigid scene could give, by RANSAC."""
    matches = _one_to_one(matches)
    if len(matches) < 8:
        return 0
    matrix, inliers = cv2.findFundamentalMat(matches.xy * _PAGE_PX, matches.pixels, cv2.FM_RANSAC, _EPIPOLAR_PX, 0.99)
    return 0 if matrix is None else int(np.count_nonzero(inliers))


def homography(matches: Matches, extent: Extent) -> int:
    """The matches that a flat page could give, by RANSAC."""
    matches = _one_to_one(matches)
    if len(matches) < 4:
        return 0
    matrix, inliers = cv2.findHomography(matches.xy * _PAGE_PX, matches.pixels, cv2.RANSAC, _TRANSFER_PX)
    return 0 if matrix is None else int(np.count_nonzero(inliers))


def graph_matching(matches: Matches, extent: Extent) -> int:
    """The matches that keep their neighbours up to a local affine map, by spectral graph matching.

    The affinities' leading eigenvector ranks the matches. Each is then taken if it agrees with at least half of its
    neighbours among those already taken. Nothing ties the local maps to one surface.
    """
    matches = _one_to_one(matches)[:_MOST_NODES]
    neighbours, affinity = _affinities(matches)
    if not affinity.any():
        return 0
    standing = np.abs(eigh(affinity, subset_by_index=[len(matches) - 1] * 2)[1][:, 0])
    first, *others = np.argsort(-standing)[: np.count_nonzero(standing > 1e-6)]
    taken = [first]
    for node in others:
        agreeing = np.count_nonzero(affinity[node, taken])
        if agreeing and 2 * agreeing >= np.count_nonzero(neighbours[node, taken]):
            taken.append(node)
    return len(taken)


VERIFIERS: dict[str, Callable[[Matches, Extent], int]] = {
    "SfT": shape_from_template,
    "FM": fundamental_matrix,
    "homography": homography,
    "GAIM": graph_matching,
}


def _affinities(matches: Matches) -> tuple[np.ndarray, np.ndarray]:
    """Which pairs (M, M) are neighbours on the page, and how well their own affine maps explain each, from 0 to 1."""
    on_page, in_photo = matches.xy - matches.xy[:, None], matches.pixels - matches.pixels[:, None]
    apart_px = np.linalg.norm(in_photo, axis=2)
    neighbours = (np.linalg.norm(on_page, axis=2) < _NEIGHBOURHOOD) & (apart_px > _NOISE_PX)
    steps = on_page @ matches.jacobian.transpose(0, 2, 1)  # row i is by the map of match i
    miss_px = np.linalg.norm(in_photo - (steps - steps.transpose(1, 0, 2)) / 2, axis=2)
    maps = matches.jacobian.reshape(-1, 4)
    sizes = np.linalg.norm(maps, axis=1)
    alike = np.linalg.norm(maps - maps[:, None], axis=2) < FRAME_ERROR * np.maximum(sizes, sizes[:, None])
    closeness = np.maximum(1 - (miss_px / (_AFFINE_ERROR * apart_px + _NOISE_PX)) ** 2, 0)
    return neighbours, closeness * (neighbours & alike)


def _one_to_one(matches: Matches) -> Matches:
    """The best match of each place on the page. Many matches of one place would all fit an epipole there."""
    return matches[np.sort(np.unique(np.rint(matches.xy / _SAME_POINT), axis=0, return_index=True)[1])]
