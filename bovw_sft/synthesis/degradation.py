"""What light, lens and sensor do to a picture. Every `severity` runs from 0, no change, to 1, the worst."""

from functools import cache

import cv2
import numpy as np

from bovw_sft.geometry import Surface
from bovw_sft.synthesis.renderer import Light

# The worst case of each effect, about what a phone gives when it is held by hand in a dim room.
_DEFOCUS_SIGMA_PX = 2.2
_MOTION_PX = 11.0
_NOISE_SIGMA = 11.0  # grey levels
_DIMMING = 0.7  # the share of the light that is lost
_COLOUR_CAST = 0.25
_SHADOW = 0.65
_VEIL = 35.0  # grey levels of flare added to black

_NOISE_TILE_PX = 1536
_NOISE_TILE_SIGMA = 32.0


def random_severity(degradation: float, rng: np.random.Generator) -> float:
    """One view's severity, up to `degradation`, so that many views are mild."""
    return degradation * rng.uniform(0.15, 1)


def _strength(severity: float, chance: float, rng: np.random.Generator) -> float:
    """How strong one effect is. Effects come and go separately, so the worst of all rarely meet."""
    return severity * rng.uniform(0.4, 1) * (rng.random() < chance)


def random_light(surface: Surface, severity: float, rng: np.random.Generator) -> Light:
    """A lamp on the camera's side. A glossy view has it where some face of `surface` mirrors it into the lens."""
    corners_mm = surface.xyz_mm[surface.faces[rng.integers(len(surface.faces))]].astype(np.float64)
    to_camera = -corners_mm.mean(axis=0) / np.linalg.norm(corners_mm.mean(axis=0))
    normal = np.cross(corners_mm[1] - corners_mm[0], corners_mm[2] - corners_mm[0])
    normal /= np.copysign(np.linalg.norm(normal) + 1e-12, normal @ to_camera)
    gloss = _strength(severity, 0.35, rng)
    if gloss:
        direction = 2 * (normal @ to_camera) * normal - to_camera + rng.normal(0, 0.08, 3)
    else:
        direction = to_camera + normal + rng.normal(0, 0.6, 3)
    x, y, z = direction / np.linalg.norm(direction)
    shading = severity**0.5 * rng.uniform(0.3, 0.7)
    return Light((x, y, z), shading, 0.9 * gloss**0.5, float(np.exp(rng.uniform(np.log(60), np.log(600)))))


def degrade(rgb: np.ndarray, severity: float, rng: np.random.Generator) -> np.ndarray:
    """A picture (H, W, 3) uint8 under uneven, dim and tinted light, blurred and with sensor noise."""
    if severity == 0:
        return rgb
    height, width = rgb.shape[:2]
    rgb = cv2.multiply(rgb, _illumination((width, height), severity, rng), scale=1 / 200)
    rgb = _blur(rgb, severity, rng)
    gain = _NOISE_SIGMA * severity * rng.uniform(0.15, 1) / _NOISE_TILE_SIGMA
    veil = _VEIL * _strength(severity, 0.4, rng)
    return cv2.addWeighted(rgb, 1 - veil / 255, _noise(height, width, rng), gain, veil - 128 * gain)


def _illumination(size_px: tuple[int, int], severity: float, rng: np.random.Generator) -> np.ndarray:
    """The gain (H, W, 3) uint8 at each pixel, where 200 changes nothing."""
    side = 64
    field = 1 + 0.2 * severity * rng.uniform(-1, 1, (3, 3))
    gain = cv2.resize(field.astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
    if depth := _SHADOW * _strength(severity, 0.45, rng):
        shadow = np.zeros((side, side), np.float32)
        outline = (rng.uniform(0, 1, 2) + rng.uniform(-0.6, 0.6, (5, 2))) * side
        cv2.fillPoly(shadow, [outline.astype(np.int32)], (depth,))
        gain = gain * (1 - cv2.GaussianBlur(shadow, (0, 0), rng.uniform(0.8, 3)))
    warmth, green = _COLOUR_CAST * severity * rng.uniform(-1, 1, 2)
    tint = np.array([1 + warmth, 1 + green / 4, 1 - warmth])
    exposure = (1 - _DIMMING * _strength(severity, 0.5, rng)) / tint.max()
    return cv2.resize(cv2.merge([cv2.convertScaleAbs(gain, alpha=200 * exposure * share) for share in tint]), size_px)


def _blur(rgb: np.ndarray, severity: float, rng: np.random.Generator) -> np.ndarray:
    """Defocus and shake. Both kernels are symmetric, so the picture stays where its mesh says."""
    sigma_px = max(_DEFOCUS_SIGMA_PX * _strength(severity, 0.5, rng), 0.6 * severity**0.25)
    taps = 2 * int(np.ceil(2.2 * sigma_px)) + 1
    rgb = cv2.GaussianBlur(rgb, (taps, taps), sigma_px)
    length_px = _MOTION_PX * _strength(severity, 0.3, rng)
    if length_px < 1.5:
        return rgb
    reach = int(np.ceil(length_px / 2))
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    angle = rng.uniform(0, np.pi)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    streak = np.clip(length_px / 2 + 0.5 - abs(along), 0, 1) * np.clip(0.8 - abs(across), 0, 1)
    return cv2.filter2D(rgb, -1, (streak / streak.sum()).astype(np.float32))


@cache
def _noise_tile() -> np.ndarray:
    """Gaussian noise about 128, partly shared between the channels as it is after demosaicing."""
    rng = np.random.default_rng(0)
    noise = 0.6 * rng.standard_normal((_NOISE_TILE_PX, _NOISE_TILE_PX, 3), np.float32)
    noise += 0.8 * rng.standard_normal((_NOISE_TILE_PX, _NOISE_TILE_PX, 1), np.float32)
    return np.clip(128.5 + _NOISE_TILE_SIGMA * noise, 0, 255).astype(np.uint8)


def _noise(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    tile = _noise_tile()
    if max(height, width) > _NOISE_TILE_PX:
        tile = np.tile(tile, (height // _NOISE_TILE_PX + 1, width // _NOISE_TILE_PX + 1, 1))
    top, left = rng.integers(tile.shape[0] - height + 1), rng.integers(tile.shape[1] - width + 1)
    return tile[top : top + height, left : left + width]
