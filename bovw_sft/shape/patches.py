"""Dense alignment: flatten the photo through the 3D surface and find each patch of the page in it.

Each patch has its own gain, offset and brightness ramp, which absorb shading and glare. A patch under an occluder
fails to correlate and gives nothing.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from bovw_sft.jit import kernel
from bovw_sft.shape.evidence import Evidence
from bovw_sft.shape.tone import Tone, fit_tone
from bovw_sft.shape.view import SurfaceView

PATCH, _STRIDE = 12, 9  # texels
_BLUR = 0.8  # texels; the page gets a little more, for the blur that the photo has had already
_MIN_CONTRAST = 1.5  # grey levels of standard deviation: less is compression noise
_BOLD_CONTRAST = 12.0  # a patch like this is found wherever it shows
_MIN_FACING = 0.15  # foreshortened 7 to 1
_NOISE_AREA = 12.0  # texels over which the residuals of blurred images are correlated
_FLOOR = 0.1  # texels: no shift is known better than this
_MIN_EXPLAINED = 0.6  # the share of the photo's variance that a matching patch explains
# Far from known places a patch must explain more, and its light and contrast must be like those of the known ones.
_MIN_EXPLAINED_FAR = 0.75
_SHADING, _FADING = 0.6, 0.9  # logarithms of the factors allowed


@dataclass(frozen=True)
class PageLevel:
    """The textured patches of the page at one resolution."""

    size: tuple[int, int]  # width, height in texels
    corners: np.ndarray  # (P, 2) top left texel of each patch
    uv: np.ndarray  # (P, 2) the centre of each patch's gradients, which is the point that its shift belongs to
    tones: np.ndarray  # (P,) mean grey level
    bold: np.ndarray  # (P,) bool: high in contrast
    basis: np.ndarray  # (P, 4, PATCH^2): the patch, its x and y slopes and its Laplacian, less any ramp


@dataclass(frozen=True)
class Alignment:
    """What a search for the page's patches found."""

    evidence: Evidence
    tone: Tone | None
    missed_uv: np.ndarray  # (M, 2) bold patches that should show and do not


def _ramps() -> np.ndarray:
    y, x = np.mgrid[:PATCH, :PATCH].reshape(2, -1) - (PATCH - 1) / 2
    ramps = np.array([np.ones(PATCH**2), x, y])
    return (ramps / np.linalg.norm(ramps, axis=1, keepdims=True)).astype(np.float32)


_RAMPS = _ramps()


def page_level(page: np.ndarray, mask: np.ndarray | None, size: tuple[int, int]) -> PageLevel:
    """Cut the page, resampled to `size`, into overlapping patches, and keep those with some texture."""
    size = (max(size[0], PATCH + 2), max(size[1], PATCH + 2))
    while page.shape[1] >= 2 * size[0] and page.shape[0] >= 2 * size[1]:
        page = cv2.resize(page, (page.shape[1] // 2, page.shape[0] // 2), interpolation=cv2.INTER_AREA)
    sharp = cv2.resize(page, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    grey = cv2.GaussianBlur(sharp, (5, 5), _BLUR * 1.15, borderType=cv2.BORDER_REPLICATE)
    starts = [np.linspace(1, side - PATCH - 1, (side - PATCH) // _STRIDE + 2).round().astype(np.intp) for side in size]
    corners = np.stack(np.meshgrid(*starts), -1).reshape(-1, 2)
    if mask is not None:
        solid = cv2.resize(mask, size, interpolation=cv2.INTER_AREA)
        solid = cv2.erode(solid, np.ones((PATCH + 2, PATCH + 2), np.uint8), anchor=(1, 1))
        corners = corners[solid[corners[:, 1], corners[:, 0]] > 127]
    basis, centres = np.empty((len(corners), 4, PATCH**2), np.float32), np.empty((len(corners), 4))
    _cut(grey, corners, _RAMPS, basis, centres)
    kept = centres[:, 2] > _MIN_CONTRAST**2
    corners, centres = corners[kept], centres[kept]
    uv = (corners + centres[:, :2] + 0.5) / size
    return PageLevel(size, corners, uv, centres[:, 3], centres[:, 2] > _BOLD_CONTRAST**2, basis[kept])


@kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = np.float32(0)
    for n in range(len(a)):
        total += a[n] * b[n]
    return float(total)


@kernel
def _remove(values: np.ndarray, direction: np.ndarray, amount: float) -> None:
    for n in range(len(values)):
        values[n] -= np.float32(amount) * direction[n]


@kernel
def _cut(grey: np.ndarray, corners: np.ndarray, ramps: np.ndarray, basis: np.ndarray, centres: np.ndarray) -> None:
    """Fill each patch's basis, and `centres` (P, 4) with the centre of its gradients, its variance and its mean."""
    for p in range(len(corners)):
        total, sum_x, sum_y = 1e-9, 0.0, 0.0
        for y in range(PATCH):
            row, col = corners[p, 1] + y, corners[p, 0]
            above, here, below = grey[row - 1, col:], grey[row, col - 1 :], grey[row + 1, col:]
            for x in range(PATCH):
                gx, gy = (here[x + 2] - here[x]) / 2, (below[x] - above[x]) / 2
                basis[p, 0, y * PATCH + x], basis[p, 1, y * PATCH + x], basis[p, 2, y * PATCH + x] = here[x + 1], gx, gy
                basis[p, 3, y * PATCH + x] = here[x] + here[x + 2] + above[x] + below[x] - 4 * here[x + 1]
                energy = gx * gx + gy * gy
                total, sum_x, sum_y = total + energy, sum_x + energy * x, sum_y + energy * y
        centres[p, 3] = _dot(basis[p, 0], ramps[0]) / PATCH
        for k in range(4):
            for r in range(3):
                _remove(basis[p, k], ramps[r], _dot(basis[p, k], ramps[r]))
        centres[p, 0], centres[p, 1] = sum_x / total, sum_y / total
        centres[p, 2] = _dot(basis[p, 0], basis[p, 0]) / PATCH**2


@kernel
def _search(
    flat: np.ndarray, spread: np.ndarray, corners: np.ndarray, basis: np.ndarray, radii: np.ndarray, found: np.ndarray
) -> None:
    """Fill `found` (P, 2) with the corner in `flat` at which each patch correlates best, preferring small shifts."""
    widest = PATCH + 2 * max(radii)
    window, pattern = np.zeros(widest * (widest + 1), np.float32), np.zeros(widest * PATCH, np.float32)
    for p in range(len(corners)):
        radius = radii[p]
        side, left, top = PATCH + 2 * radius, corners[p, 0] - radius, corners[p, 1] - radius
        # With both at one stride, each shift is a single long dot product.
        for y in range(side):
            source, target = flat[top + y, left:], window[y * side :]
            for x in range(side):
                target[x] = source[x]
        for y in range(PATCH):
            for x in range(side):
                pattern[y * side + x] = basis[p, 0, y * PATCH + x] if x < PATCH else 0
        best, norm = -np.inf, np.sqrt(_dot(basis[p, 0], basis[p, 0]))
        for y in range(2 * radius + 1):
            for x in range(2 * radius + 1):
                score = _dot(pattern[: side * PATCH], window[y * side + x :]) / (norm * spread[top + y, left + x])
                score -= 0.05 * ((x - radius) ** 2 + (y - radius) ** 2) / radius**2
                if score > best:
                    best, found[p, 0], found[p, 1] = score, left + x, top + y


@kernel
def _regress(flat: np.ndarray, corners: np.ndarray, basis: np.ndarray, ramps: np.ndarray, out: np.ndarray) -> None:
    """Explain the photo under each patch by the patch's basis.

    Fills `out` (P, 8): the shift in x and y, its precision (xx, xy, yy), the share of variance explained, the gain
    and the photo's mean grey level.
    """
    seen, gram = np.empty(PATCH**2, np.float32), np.empty((5, 5))
    order = (3, 0, 1, 2)
    for p in range(len(corners)):
        for y in range(PATCH):
            for x in range(PATCH):
                seen[y * PATCH + x] = flat[corners[p, 1] + y, corners[p, 0] + x]
        out[p, 7] = _dot(seen, ramps[0]) / PATCH
        for r in range(3):
            _remove(seen, ramps[r], _dot(seen, ramps[r]))
        for a in range(4):
            gram[a, 4] = _dot(basis[p, order[a]], seen)
            for b in range(a, 4):
                gram[a, b] = _dot(basis[p, order[a]], basis[p, order[b]])
        variance = gram[4, 4] = _dot(seen, seen) + 0.1 * PATCH**2
        gain = gram[1, 4] / gram[1, 1]
        gram[0, 0] = gram[0, 0] * 1.1 + 1e-3
        ridge = 0.02 * (gram[2, 2] + gram[3, 3]) + 1e-3
        for pivot in range(2):  # eliminate the Laplacian, which absorbs a difference in blur, and the gain
            for a in range(pivot + 1, 5):
                for b in range(a, 5):
                    gram[a, b] -= gram[pivot, a] * gram[pivot, b] / gram[pivot, pivot]
        xx, xy, yy = gram[2, 2] + ridge, gram[2, 3], gram[3, 3] + ridge
        dx = (yy * gram[2, 4] - xy * gram[3, 4]) / (xx * yy - xy * xy)
        dy = (xx * gram[3, 4] - xy * gram[2, 4]) / (xx * yy - xy * xy)
        residual = max(gram[4, 4] - dx * gram[2, 4] - dy * gram[3, 4], 0.01 * variance)
        scale = gain * gain * PATCH**2 / (residual * _NOISE_AREA)
        # Along a straight edge the little precision that is left is an artefact of sampling, so drop it.
        mean, gap = (xx + yy) / 2 - ridge, np.sqrt((xx - yy) ** 2 / 4 + xy * xy) + 1e-9
        strong, weak = scale * (mean + gap), scale * max(mean - gap - 0.03 * (mean + gap), 0.0)
        strong, weak = strong / (1 + strong * _FLOOR**2), weak / (1 + weak * _FLOOR**2)
        turn = (strong - weak) / (2 * gap)
        out[p, 0], out[p, 1] = -dx / max(gain, 1e-6), -dy / max(gain, 1e-6)
        out[p, 2], out[p, 3] = (strong + weak) / 2 + turn * (xx - yy) / 2, turn * xy
        out[p, 4] = (strong + weak) / 2 - turn * (xx - yy) / 2
        out[p, 5], out[p, 6] = 1 - residual / variance, gain


def align_patches(level: PageLevel, view: SurfaceView, radii: np.ndarray, near: np.ndarray) -> Alignment:
    """Find each patch that the surface shows, within its radius (P,) in texels of where the surface puts it.

    A patch with radius 0 is not sought. `near` (P,) marks those close to places where the surface is known to be right.
    """
    shown = np.flatnonzero(view.shows(level.uv, _MIN_FACING) & (radii > 0))
    if not len(shown):
        return Alignment(Evidence.none(), None, np.empty((0, 2)))
    pad = int(radii[shown].max())
    flat = cv2.GaussianBlur(view.flattened(level.size, pad), (5, 5), _BLUR)
    corners, basis, uv = level.corners[shown] + pad, level.basis[shown], level.uv[shown]
    found, result = corners.copy(), np.empty((len(shown), 8))
    mean, square = (cv2.blur(image, (PATCH, PATCH), anchor=(0, 0)) for image in (flat, flat * flat))
    _search(flat, PATCH * np.sqrt(np.maximum(square - mean * mean, 0) + 1), corners, basis, radii[shown], found)
    _regress(flat, found, basis, _RAMPS, result)
    (explained, gain, grey), tones, near = result[:, 5:].T, level.tones[shown], near[shown]
    good = (explained > _MIN_EXPLAINED) & (gain > 0.1) & (np.abs(result[:, :2]).max(1) < 1.5)
    tone = fit_tone(tones[good & near], grey[good & near], gain[good & near])
    if tone is not None:
        fading = np.log(np.maximum(gain, 1e-3) / tone.gain)
        alike = (np.abs(tone.shading(tones, grey)) < _SHADING) & (np.abs(fading) < _FADING)
        good &= near | (alike & (explained > _MIN_EXPLAINED_FAR))
    pixels, jacobian = view.project(uv[good] + (found - corners + result[:, :2])[good] / level.size)
    evidence = Evidence(uv[good], pixels, _in_pixels(result[good, 2:5], jacobian / level.size))
    return Alignment(evidence, tone, uv[~good & level.bold[shown]])


def _in_pixels(precision: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
    """Precisions (N, 3) in texels, carried through the derivatives (N, 2, 2) of pixels by texels."""
    (a, b), (c, d) = jacobian.transpose(1, 2, 0)
    xx, xy, yy = precision.T / ((a * d - b * c) ** 2 + 1e-6)
    return np.column_stack(
        [
            xx * d * d - 2 * xy * c * d + yy * c * c,
            xy * (a * d + b * c) - xx * b * d - yy * a * c,
            xx * b * b - 2 * xy * a * b + yy * a * a,
        ]
    )
