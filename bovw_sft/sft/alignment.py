"""Look for each patch of a page where the warp expects it, outward from what is known, and refine the warp by it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from bovw_sft.jit import inlined, kernel
from bovw_sft.sampling import sample_patch
from bovw_sft.sft.correlation import (
    MAX_RADIUS,
    PATCH,
    correlate,
    new_gradients,
    new_surfaces,
    structure,
    take_gradients,
)
from bovw_sft.sft.warp import Warp, observe, predict, uncertainty

BLANK = 3.0  # root mean squared gradient, in grey levels over two pixels, below which a patch shows nothing
FOUND = 0.6  # the correlation at which a patch counts as found
_LEVELS = 5
_MIN_RADIUS = 2
_MODEL_ERROR_PX = 0.7  # in template pixels: wrinkles that are finer than the warp
_PATIENCE, _PATIENCE_GAIN = 9, 5  # patches that may fail, and how many more for each distinct one that is found
_WORTH_MEASURING = 12  # known points; a fit with fewer is given up when patience is out
_CORRELATION, _CONTRAST, _BRIGHTNESS, _X, _Y, _SCALE, _SQUASH = range(7)

Mipmap = tuple[np.ndarray, ...]
Region = Callable[[np.ndarray, float], np.ndarray]  # which patches (N,) count, from their centres (N, 2) and radius


@dataclass(frozen=True)
class Patches:
    """A grid of patches over the whole page, and what the photo shows at each. Arrays are (N,) unless stated."""

    xy: np.ndarray  # (N, 2) centres, in page units
    spacing: float  # between centres, in page units
    page_contrast: np.ndarray  # root mean squared gradient
    page_brightness: np.ndarray
    isotropy: np.ndarray  # 0 for a straight edge, which could be any edge, up to 1
    correlation: np.ndarray  # 0 for a blank patch
    contrast: np.ndarray
    brightness: np.ndarray
    pixels: np.ndarray  # (N, 2)
    scale: np.ndarray  # photo pixels a template pixel; 0 where the patch is out of the picture or folded away
    squash: np.ndarray  # 1 where the page faces the camera, towards 0 where it is seen edge on

    @property
    def found(self) -> np.ndarray:
        return self.correlation > FOUND


def mipmap(grey: np.ndarray) -> Mipmap:
    """The photo, lightly denoised, and its halvings."""
    levels = [cv2.GaussianBlur(grey, (3, 3), 0.65)]
    while len(levels) < _LEVELS:
        levels.append(cv2.pyrDown(levels[-1]) if min(levels[-1].shape) > 4 else levels[-1])
    return tuple(levels)


def align(
    photo: Mipmap,
    page: np.ndarray,
    side_px: int,
    stride_px: int,
    warp: Warp,
    known_xy: np.ndarray,
    region: Region | None = None,
) -> Patches:
    """Compare the photo with the grey page, resized to a long side of `side_px`. Updates `warp`."""
    extent = np.array(page.shape[::-1]) / max(page.shape)
    size = np.maximum(np.rint(extent * side_px), PATCH + 4).astype(int)
    template = cv2.GaussianBlur(cv2.resize(page, size.tolist(), interpolation=cv2.INTER_AREA), (5, 5), 0.8)
    corners = _corners(*size.tolist(), stride_px)
    unit = extent / size
    xy = (corners + PATCH / 2 + 1) * unit
    if region:
        counted = region(xy, PATCH / 2 / side_px)
        corners, xy = corners[counted], xy[counted]
    belief = warp.columns, warp.mean, warp.covariance
    own, seen = _align(photo, template, corners, xy, (unit[0], unit[1]), *belief, known_xy.astype(np.float64))
    pixels = np.ascontiguousarray(seen[:, _X : _Y + 1])
    columns = *own.T, *seen.T[:_X], pixels, *seen.T[_SCALE:]
    return Patches(xy, stride_px / side_px, *columns)


@lru_cache(maxsize=1024)
def _corners(width: int, height: int, stride_px: int) -> np.ndarray:
    """The top left corners (N, 2) of patches that cover a template evenly, clear of its border."""
    across, down = (np.linspace(1, n - PATCH - 3, (n - PATCH) // stride_px + 1) for n in (width, height))
    return np.rint(np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)).astype(np.int64)


@inlined
def distinctness(isotropy: float) -> float:
    """How much it means to find a patch: a straight edge could be any edge."""
    return min(0.2 + 2 * isotropy, 1.0)


@inlined
def _cut_patch(template: np.ndarray, corner: np.ndarray, window: np.ndarray, gradients: np.ndarray) -> None:
    for y in range(PATCH + 2):
        for x in range(PATCH + 2):
            window[y * (PATCH + 2) + x] = template[corner[1] + y, corner[0] + x]
    take_gradients(window, PATCH + 2, gradients)


@kernel
def _align(
    photo: Mipmap,
    template: np.ndarray,
    corners: np.ndarray,
    xy: np.ndarray,
    unit: tuple[float, float],
    columns: int,
    mean: np.ndarray,
    covariance: np.ndarray,
    known_xy: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    count = len(corners)
    own, seen = np.zeros((count, 3)), np.zeros((count, 7))
    window = np.empty((PATCH + 2 * MAX_RADIUS + 2) ** 2, np.float32)
    patch, gradients, weights = new_gradients(), new_gradients(), np.empty(16, np.float32)
    surfaces = new_surfaces()
    x, y = xy[:, 0].copy(), xy[:, 1].copy()
    distance = np.full(count, 9.0)  # squared, to the nearest point that is known
    for k in range(len(known_xy)):
        _approach(distance, x, y, known_xy[k, 0], known_xy[k, 1])
    for n in range(count):
        _cut_patch(template, corners[n], window, patch)
        xx, cross, yy = structure(patch)
        own[n, 0], own[n, 1] = np.sqrt(xx + yy), window[: (PATCH + 2) ** 2].mean()
        own[n, 2] = 1 - np.hypot(xx - yy, 2 * cross) / (xx + yy + 1e-6)
    patience = float(_PATIENCE + len(known_xy) // 2)
    # Textured patches, nearest first; again those that failed and are now expected elsewhere; then the blank ones.
    # Once patience is out, patches are only measured where they are expected.
    for sweep in range(3):
        if sweep == 1 and patience < 0:
            continue
        pending = (own[:, 0] <= BLANK) if sweep == 2 else (own[:, 0] > BLANK) & (seen[:, _CORRELATION] <= FOUND)
        for _ in range(pending.sum()):
            n, closest = 0, np.inf
            for k in range(count):
                if pending[k] and distance[k] < closest:
                    n, closest = k, distance[k]
            pending[n] = False
            if sweep == 1:
                _, px, py, _ = predict(columns, mean, x[n], y[n], weights)
                if np.hypot(px - seen[n, _X], py - seen[n, _Y]) < seen[n, _SCALE]:
                    continue
            _cut_patch(template, corners[n], window, patch)
            _search(
                photo,
                patch,
                own[n, 0] if patience >= 0 else 0.0,
                x[n],
                y[n],
                unit,
                columns,
                mean,
                covariance,
                weights,
                window,
                gradients,
                surfaces,
                seen[n],
            )
            if seen[n, _CORRELATION] > FOUND:
                patience += _PATIENCE_GAIN * distinctness(own[n, 2])
                _approach(distance, x, y, x[n], y[n])
            elif sweep == 0:
                patience -= 1
                if patience < 0 and len(known_xy) < _WORTH_MEASURING:
                    for k in range(count):  # the rest count as not found
                        if pending[k]:
                            seen[k, _SCALE] = seen[k, _SQUASH] = 1
                    return own, seen
    return own, seen


@inlined
def _approach(distance: np.ndarray, x: np.ndarray, y: np.ndarray, known_x: float, known_y: float) -> None:
    for n in range(len(x)):
        squared = (x[n] - known_x) ** 2 + (y[n] - known_y) ** 2
        distance[n] = squared if squared < distance[n] else distance[n]


@kernel
def _search(
    photo: Mipmap,
    patch: np.ndarray,
    contrast: float,
    x: float,
    y: float,
    unit: tuple[float, float],
    columns: int,
    mean: np.ndarray,
    covariance: np.ndarray,
    weights: np.ndarray,
    window: np.ndarray,
    gradients: np.ndarray,
    surfaces: np.ndarray,
    seen: np.ndarray,
) -> None:
    """Correlate one patch around its expected place, fill its row of `seen`, and update the warp if it is found."""
    first, px, py, (a, b, c, d) = predict(columns, mean, x, y, weights)
    a, b, c, d = a * unit[0], b * unit[1], c * unit[0], d * unit[1]
    area, (height, width) = a * d - b * c, photo[0].shape
    seen[:] = 0
    seen[_X], seen[_Y] = px, py
    if not (area > 0.1 * (a * a + b * b + c * c + d * d) and 0 < px < width - 1 and 0 < py < height - 1):
        return
    # The warp's uncertainty, carried into the template's pixels.
    xx, xy, yy = uncertainty(columns, covariance, first, weights)
    ia, ib, ic, id_ = d / area, -b / area, -c / area, a / area
    uu = ia * ia * xx + 2 * ia * ib * xy + ib * ib * yy + _MODEL_ERROR_PX**2
    uv = ia * ic * xx + (ia * id_ + ib * ic) * xy + ib * id_ * yy
    vv = ic * ic * xx + 2 * ic * id_ * xy + id_ * id_ * yy + _MODEL_ERROR_PX**2
    doubt = np.sqrt(max(uu, vv))
    radius = min(max(int(2.5 * doubt + 0.9), _MIN_RADIUS), MAX_RADIUS) if contrast > BLANK else 0
    level = min(max(int(np.log2(area) / 2 + 0.25), 0), _LEVELS - 1)
    shrink, side = 0.5**level, PATCH + 2 * radius + 2
    sample_patch(photo[level], px * shrink, py * shrink, (a * shrink, b * shrink, c * shrink, d * shrink), side, window)
    take_gradients(window, side, gradients)
    scores, energies = surfaces[0], surfaces[1]
    correlate(patch, gradients, radius, surfaces)
    row, column, best = radius, radius, -np.inf
    for j in range(2 * radius + 1):
        for i in range(2 * radius + 1):
            scores[j, i] /= max(contrast, BLANK) * np.sqrt(energies[j, i] + 0.25)
            u, v = i - radius, j - radius
            merit = scores[j, i] - 0.015 * (vv * u * u - 2 * uv * u * v + uu * v * v) / (uu * vv - uv * uv)
            if merit > best:
                row, column, best = j, i, merit
    brightness = 0.0
    for j in range(row, row + PATCH + 2):
        brightness += window[j * side + column : j * side + column + PATCH + 2].sum()
    seen[_BRIGHTNESS], seen[_CONTRAST] = brightness / (PATCH + 2) ** 2, np.sqrt(energies[row, column])
    seen[_SCALE], seen[_SQUASH] = np.sqrt(area), 2 * area / (a * a + b * b + c * c + d * d)
    if not (0 < row < 2 * radius and 0 < column < 2 * radius):
        return
    peak = seen[_CORRELATION] = scores[row, column] - 0.02 * (
        radius - _MIN_RADIUS
    )  # a wide search finds more by chance
    if peak <= FOUND:
        return
    # The peak's curvature says how well each direction is pinned down: an edge pins only one.
    around = scores[row - 1 : row + 2, column - 1 : column + 2]
    slope_u, slope_v = (around[1, 2] - around[1, 0]) / 2, (around[2, 1] - around[0, 1]) / 2
    huu, hvv = 2 * around[1, 1] - around[1, 0] - around[1, 2], 2 * around[1, 1] - around[0, 1] - around[2, 1]
    huv = (around[0, 2] + around[2, 0] - around[0, 0] - around[2, 2]) / 4
    angle = np.arctan2(2 * huv, huu - hvv) / 2
    for eu, ev in ((np.cos(angle), np.sin(angle)), (-np.sin(angle), np.cos(angle))):
        sharpness = huu * eu * eu + 2 * huv * eu * ev + hvv * ev * ev
        if sharpness < 0.04:
            continue
        shift = (
            eu * (column - radius) + ev * (row - radius) + min(max((slope_u * eu + slope_v * ev) / sharpness, -1), 1)
        )
        seen[_X] += (a * eu + b * ev) * shift
        seen[_Y] += (c * eu + d * ev) * shift
        variance = 0.1 + 0.5 * max(1 - peak, 0.05) / sharpness
        if uu * eu * eu + 2 * uv * eu * ev + vv * ev * ev - _MODEL_ERROR_PX**2 + 0.25 * shift**2 > 0.3 * variance:
            direction = eu * ia + ev * ic, eu * ib + ev * id_
            observe(
                columns,
                mean,
                covariance,
                first,
                weights,
                direction,
                direction[0] * px + direction[1] * py + shift,
                variance,
            )
