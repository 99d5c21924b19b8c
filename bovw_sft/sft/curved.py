"""The appearance check for objects that are not whole rectangles: only print that the photo can show counts.

A curved object's pose says which parts of its page face the camera. A view across a seam shows two or more such
parts, far apart on the page, so each gets a warp of its own and their patches are weighed together.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
import scipy

from bovw_sft.meshes.form import Form
from bovw_sft.meshes.pose import Pose, fit_pose, nearly_rigid
from bovw_sft.sft.alignment import Mipmap, Patches, align
from bovw_sft.sft.verification import Fit, check_appearance
from bovw_sft.sft.warp import Warp, observe, predict, seed_warp

_STEP = 0.015  # of the page's long side
_AROUND = _STEP * np.array([[0, 0], [1, 0], [0, 1], [-1, -1]])
_FEW_MATCHES = 24  # with fewer, the warp's slope at each also informs the pose
_GUIDES = 28  # points of the pose that shape one part's warp
_GUIDE_ERROR_PX, _GUIDE_DRIFT = 1.5, 0.12  # at a known point, and for each pixel away from one
_LEAST_FORWARD = 0.6  # share of the points; a pose that turns more away is wrong, and is tested on too little print
_FEWEST_VERTICES = 4  # a smaller part has no room for a patch


@dataclass(frozen=True)
class _PosedWarp(Warp):
    """Answers from the object's pose, which also knows where the far side of a seam and the hidden parts are."""

    form: Form
    pose: Pose

    def __call__(self, xy: np.ndarray) -> np.ndarray:
        return self.pose.pixels(self.form.at_rest(xy)).astype(np.float32)


def check_form(
    form: Form, fit: Fit, photo: Mipmap, thumbnail: np.ndarray, picture: Callable[[], np.ndarray]
) -> Fit | None:
    """As `check_appearance`."""
    if form.shell is None:
        return check_appearance(fit, photo, thumbnail, picture, partial(align, region=form.printed))
    if not isinstance(warp := fit.warp, _PosedWarp):
        return None
    looks = _Looks(warp, fit)
    checked = check_appearance(fit, photo, thumbnail, picture, looks)
    if checked is None or form.facing(looks.warp.pose, checked.xy).mean() < _LEAST_FORWARD:
        return None
    return replace(checked, warp=looks.warp)


def posed(fit: Fit, form: Form | None, shape: tuple[int, ...]) -> Fit:
    """For a curved object in a photo of `shape`, the fit with a warp that holds all round it."""
    if not (form and form.shell and len(fit.xy)):
        return fit
    if form.has_seams:  # a page's warp runs on over a cut, and may take in whatever lies beyond it on the page
        kept, inliers = nearly_rigid(form.at_rest(fit.xy), fit.pixels, shape), fit.inliers.copy()
        inliers[inliers] = kept
        fit = replace(fit, inliers=inliers, xy=fit.xy[kept], pixels=fit.pixels[kept])
    xy = fit.xy if len(fit.xy) >= _FEW_MATCHES else (fit.xy[:, None] + _AROUND).reshape(-1, 2)
    pose = fit_pose(form.at_rest(xy), fit.warp(xy), shape)
    warp = fit.warp
    return replace(fit, warp=_PosedWarp(warp.columns, warp.mean, warp.covariance, form, pose)) if pose else fit


def _gaps(xyz: np.ndarray, pose: Pose) -> np.ndarray:
    """How far (N,) points of the object at rest are from any that the pose was fitted to."""
    return np.asarray(scipy.spatial.distance.cdist(xyz, pose.known).min(axis=1))


class _Looks:
    """Stands in for `align`, and improves the pose with every part that it has looked at."""

    def __init__(self, warp: _PosedWarp, fit: Fit) -> None:
        self.warp, self._fit = warp, fit

    def __call__(
        self, photo: Mipmap, page: np.ndarray, side_px: int, stride_px: int, _: Warp, known_xy: np.ndarray
    ) -> Patches:
        form, xy, pixels = self.warp.form, self._fit.xy, self._fit.pixels
        sides = form.sides(self.warp.pose)
        gaps = _gaps(form.simple.xyz_mm, self.warp.pose)
        numbers, sizes = np.unique(sides[sides >= 0], return_counts=True)
        parts = []
        for side in sorted(numbers[sizes >= _FEWEST_VERTICES], key=lambda side: np.median(gaps[sides == side])):
            warp, nearest_xy = self._part_warp(np.flatnonzero(sides == side))
            region = partial(form.shown, self.warp.pose, sides == side)
            starts = np.vstack([nearest_xy, known_xy[form.among(sides == side, known_xy)]])
            parts.append(part := align(photo, page, side_px, stride_px, warp, starts, region))
            if part.found.any():
                xy, pixels = np.vstack([xy, part.xy[part.found]]), np.vstack([pixels, part.pixels[part.found]])
                pose = fit_pose(form.at_rest(xy), pixels, photo[0].shape)
                self.warp = replace(self.warp, pose=pose or self.warp.pose)
        if not parts:
            return align(
                photo, page, side_px, stride_px, self._fit.warp, known_xy, lambda at, _: np.zeros(len(at), bool)
            )
        arrays = [field.name for field in fields(Patches) if isinstance(getattr(parts[0], field.name), np.ndarray)]
        joined: dict = {name: np.concatenate([getattr(part, name) for part in parts]) for name in arrays}
        return replace(parts[0], **joined)

    def _part_warp(self, vertices: np.ndarray) -> tuple[Warp, np.ndarray]:
        """A warp over these vertices of the simple mesh, as sure as the pose is, and its surest page point."""
        form, pose = self.warp.form, self.warp.pose
        vertices = vertices[np.linspace(0, len(vertices) - 1, min(len(vertices), _GUIDES)).astype(int)]
        xy, xyz = (form.simple.uv[vertices] * form.extent).astype(np.float32), form.simple.xyz_mm[vertices]
        pixels, gaps = pose.pixels(xyz), _gaps(xyz, pose)
        here, right, below, _ = self.warp(xy[gaps.argmin()] + _AROUND)
        jacobian = np.column_stack([right - here, below - here]) / np.float32(_STEP)
        warp = seed_warp(form.extent, xy[gaps.argmin()], here, jacobian, True)
        variances = (_GUIDE_ERROR_PX + _GUIDE_DRIFT * gaps * np.linalg.norm(jacobian, 2)) ** 2
        weights = np.empty(16, np.float32)
        for (x, y), pixel, variance in zip(xy.tolist(), pixels.tolist(), variances.tolist(), strict=True):
            first = predict(warp.columns, warp.mean, x, y, weights)[0]
            for direction, value in zip(((1.0, 0.0), (0.0, 1.0)), pixel, strict=True):
                observe(warp.columns, warp.mean, warp.covariance, first, weights, direction, value, variance)
        return warp, xy[gaps.argmin()]
