"""Lay other artwork onto a bent page, under the light that the photo shows on it."""

from dataclasses import dataclass

import cv2
import numpy as np

from bovw_sft.output.mapping import carried, face_map, flatten, printed_side_forward, sharpest_side_px, sized
from bovw_sft.results import Mesh

MAX_ARTWORK_PX = 2048
_LIGHT_PX = 96  # long side at which the light is measured
_SOFTNESS_PX = 2.5  # at that size: keeps shadows and creases, and is too coarse for the old print to show through
_ROUNDS = 4
_TOLERANCE = 0.07  # of white: a larger misfit is a finger, glare or misalignment, and counts less
_USUAL_BLACK = 0.1  # of white: printed black, for a page that has too little of it to measure
_BLACK_PRIOR = 0.003  # weight of that belief, as a variance of the page's tones
_LEAST_WEIGHT = 0.01  # where less than this is known nearby, the page's mean light takes over


@dataclass(frozen=True)
class Light:
    """A tone t of the artwork, from 0 to 1, shows as `shading * (black + t * (white - black))`."""

    black: np.ndarray  # (3,) from 0 to 1
    white: np.ndarray  # (3,)
    shading: np.ndarray  # (h, w) over the page


def measure_light(rgb: np.ndarray, mesh: Mesh, page: np.ndarray) -> Light:
    """Compare the photo with the page (h, w, 3) that it shows."""
    size_px = sized((page.shape[1], page.shape[0]), _LIGHT_PX)
    flat, shown = flatten(rgb, mesh, (2 * size_px[0], 2 * size_px[1]))
    shown = cv2.erode(shown.astype(np.uint8), np.ones((5, 5), np.uint8), borderValue=(0,))
    seen, tones, known = (
        cv2.resize(image, size_px, interpolation=cv2.INTER_AREA).astype(np.float32) / 255
        for image in (flat, page, 255 * shown)
    )
    known = np.where(known > 0.99, 1.0, 1e-6)
    weights, shading = known, np.ones_like(known)
    for _ in range(_ROUNDS):
        black, white = _ink_levels(tones, seen, shading, weights)
        expected = black + tones * (white - black)
        gain, power = (weights * (image * expected).mean(axis=2) for image in (seen, expected))
        floor = _LEAST_WEIGHT * float(power.mean()) + 1e-12
        shading = (_soft(gain) + floor) / (_soft(power) + floor)
        misfit = np.abs(seen - shading[..., None] * expected).max(axis=2) / (_TOLERANCE * white.mean() + 1e-6)
        weights = known / (1 + misfit**2) ** 2
    return Light(black, white, shading.astype(np.float32))


def _soft(image: np.ndarray) -> np.ndarray:
    """A blur with a long tail, which carries the light on under dark ink and fingers."""
    return cv2.GaussianBlur(image, (0, 0), _SOFTNESS_PX) + 0.03 * cv2.GaussianBlur(image, (0, 0), 4 * _SOFTNESS_PX)


def _ink_levels(
    tones: np.ndarray, seen: np.ndarray, shading: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Black and white (3,) by weighted least squares. Black is a share of white, the same in every channel."""
    share = (weights / weights.sum()).reshape(-1)
    tone, value = tones.reshape(-1, 3), (seen / np.maximum(shading, 0.05)[..., None]).reshape(-1, 3)
    mean_tone, mean_value = share @ tone, share @ value
    usual = mean_value / (_USUAL_BLACK / (1 - _USUAL_BLACK) + mean_tone)
    slope = (share @ ((tone - mean_tone) * value) + _BLACK_PRIOR * usual) / (
        share @ (tone - mean_tone) ** 2 + _BLACK_PRIOR
    )
    offset = (mean_value - slope * mean_tone).sum()
    black = float(np.clip(offset / max(offset + slope.sum(), 1e-6), 0, 0.35))
    white = mean_value / (black + (1 - black) * mean_tone + 1e-6)
    return black * white, white


def lay_on(canvas: np.ndarray, mesh: Mesh, artwork: np.ndarray, light: Light) -> None:
    """Paint artwork (h, w, 4), with premultiplied alpha and stretched to the page, into the photo (H, W, 3)."""
    low = np.maximum(mesh.pixels.min(axis=0) - 1, 0).astype(int)
    high = np.maximum(mesh.pixels.max(axis=0) + 2, 0).astype(int)
    if not (window := canvas[low[1] : high[1], low[0] : high[0]]).size:
        return
    proportions = (light.shading.shape[1], light.shading.shape[0])
    size_px = sized(proportions, min(sharpest_side_px(mesh, proportions), 2 * max(canvas.shape), MAX_ARTWORK_PX))
    reducing = size_px[0] <= artwork.shape[1] and size_px[1] <= artwork.shape[0]
    texture = cv2.resize(artwork, size_px, interpolation=cv2.INTER_AREA if reducing else cv2.INTER_LINEAR)
    inks = np.zeros((4, 4), np.float32)
    inks[:3, :3], inks[:, 3] = np.diag(light.white - light.black), (*light.black, 1)
    shading = cv2.resize(light.shading, size_px, interpolation=cv2.INTER_CUBIC)
    lit = cv2.multiply(
        cv2.transform(texture, inks), cv2.merge([*[shading] * 3, np.ones_like(shading)]), dtype=cv2.CV_8U
    )

    points_px, far_first = mesh.pixels - low, np.argsort(-mesh.xyz_mm[mesh.faces, 2].sum(axis=1))
    numbers = face_map(points_px, mesh.faces, far_first, (window.shape[1], window.shape[0]))
    numbers[~np.append(printed_side_forward(mesh), False)[numbers]] = -1
    for rows, where in carried(numbers, points_px, mesh.faces, mesh.uv * size_px - 0.5):
        laid = cv2.remap(lit, where, None, cv2.INTER_LINEAR)
        clear = cv2.cvtColor(255 - laid[..., 3], cv2.COLOR_GRAY2RGB)
        window[rows] = cv2.add(cv2.multiply(window[rows], clear, scale=1 / 255), cv2.cvtColor(laid, cv2.COLOR_RGBA2RGB))
