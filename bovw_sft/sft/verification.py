"""Verify one hypothesis: grow a warp through its matches, then compare the page with the photo through the warp."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bovw_sft.features.matches import Matches
from bovw_sft.features.seeds import Seed
from bovw_sft.sft.alignment import Mipmap, Patches, align
from bovw_sft.sft.border import overrun
from bovw_sft.sft.correlation import PATCH
from bovw_sft.sft.evidence import Evidence, weigh
from bovw_sft.sft.outliers import grow_folded_warp, grow_warp
from bovw_sft.sft.warp import Warp

THUMBNAIL_PX = 160  # long side of the page at the first, coarse look
_FINE_LIMITS_PX = (128, 352)
_FINE_SHARE = 0.62  # of the page's size in the photo, which is seldom sharp to the pixel
_TRIED_SIZES_PX = (120.0, 480.0)  # validation views teach nothing about other sizes
_FEWEST_INLIERS = 3
_WHOLE = 0.8  # a fit that reaches less of the page may have stopped at a fold
_GAIN = 1.2  # in inliers, that makes a looser warp worth checking
_LEAST_AGREEMENT = 0.22  # a coarse look that finds less than this is not worth a fine one
_MANY_INLIERS = 7  # so many deserve the fine look anyway: small print is invisible in a thumbnail


@dataclass(frozen=True)
class Fit:
    """A page laid onto the photo."""

    warp: Warp
    inliers: np.ndarray  # (M,) bool, over the hypothesis's matches
    xy: np.ndarray  # (K, 2) on the page: the inliers and the patches that were found
    pixels: np.ndarray  # (K, 2) their places in the photo
    spacing_px: float  # how far around each of those points the photo is explained
    evidence: Evidence


def fit_matches(matches: Matches, seed: Seed, extent: tuple[float, float]) -> Fit:
    """The paper's verification, whose only evidence is the number of inliers."""
    return _sparse_fit(matches, seed, *grow_warp(matches, seed, extent))


def fit_folds(fit: Fit, matches: Matches, seed: Seed, extent: tuple[float, float]) -> Fit | None:
    """Another fit that goes on beyond the folds where `fit` stopped, if it did."""
    if fit.evidence.reach > _WHOLE or fit.inliers.sum() < 2 * _MANY_INLIERS:
        return None
    warp, inliers, pieces = grow_folded_warp(matches, seed, fit.inliers, extent)
    return _sparse_fit(matches, seed, warp, inliers) if pieces or inliers.sum() > _GAIN * fit.inliers.sum() else None


def _sparse_fit(matches: Matches, seed: Seed, warp: Warp, inliers: np.ndarray) -> Fit:
    evidence = Evidence(
        float(np.log1p(inliers.sum())), strength=float(matches.weight @ inliers / max(inliers.sum(), 1))
    )
    size_px = float(np.linalg.norm(matches.jacobian[seed.row])) / np.sqrt(2)
    return Fit(warp, inliers, matches.xy[inliers], matches.pixels[inliers], 0.06 * size_px, evidence)


def check_appearance(
    fit: Fit,
    photo: Mipmap,
    thumbnail: np.ndarray,
    picture: Callable[[], np.ndarray],
    look: Callable[..., Patches] = align,
) -> Fit | None:
    """Refine a fit by the grey page, first as a thumbnail and then finely. None if the two look nothing alike.

    An object that is not a whole rectangle brings its own `look`, and its border is not checked.
    """
    inliers = len(fit.xy)
    if inliers < _FEWEST_INLIERS:
        return None
    coarse_px = int(np.clip(_FINE_SHARE * _size_px(fit.warp, fit.xy), 96, THUMBNAIL_PX))
    coarse = look(photo, thumbnail, coarse_px, PATCH * 3 // 4, fit.warp, fit.xy)
    glance = weigh(coarse, fit.xy)
    if inliers < _MANY_INLIERS and glance.agreement < _LEAST_AGREEMENT:
        return None
    known = np.concatenate([fit.xy, coarse.xy[coarse.found]])
    size_px = _size_px(fit.warp, known)
    fine_px = int(np.clip(_FINE_SHARE * size_px, *_FINE_LIMITS_PX))
    fine = look(photo, picture(), fine_px, min(PATCH, fine_px // 18), fit.warp, known)
    if not fine.found.any():
        return None
    xy, pixels = np.concatenate([fit.xy, fine.xy[fine.found]]), np.concatenate([fit.pixels, fine.pixels[fine.found]])
    extent = np.array(thumbnail.shape[::-1]) / max(thumbnail.shape)
    unbounded = overrun(photo, fit.warp, extent, xy) if look is align else 0.0
    size = float(np.log(np.clip(size_px, *_TRIED_SIZES_PX) / _TRIED_SIZES_PX[1]))
    evidence = weigh(fine, fit.xy, glance)._replace(overrun=unbounded, size=size, strength=fit.evidence.strength)
    return Fit(fit.warp, fit.inliers, xy, pixels, fine.spacing * size_px, evidence)


def _size_px(warp: Warp, xy: np.ndarray) -> float:
    """The long side that the page would have in the photo if all of it were scaled as it is around `xy`."""
    step = 0.01
    here, right, below = warp((xy + np.array([[0, 0], [step, 0], [0, step]])[:, None]).reshape(-1, 2)).reshape(3, -1, 2)
    (a, c), (b, d) = (right - here).T, (below - here).T
    return float(np.sqrt(np.abs(a * d - b * c)).mean() / step)
