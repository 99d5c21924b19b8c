"""How much of a surface's print a picture shows."""

import numpy as np

from bovw_sft.geometry import Camera, Surface
from bovw_sft.jit import kernel

_SAMPLES = 600  # evenly spread, so a share is right to about 0.02
_LATTICE = (np.arange(_SAMPLES)[:, None] * (0.7548776662, 0.5698402910) + 0.5) % 1  # steps from the plastic number
_ROOT = np.sqrt(_LATTICE[:, 0])
_WEIGHTS = np.stack([1 - _ROOT, _ROOT * (1 - _LATTICE[:, 1]), _ROOT * _LATTICE[:, 1]], axis=1)  # even over a triangle


def visible_share(surface: Surface, alpha: np.ndarray | None, camera: Camera, covered: np.ndarray) -> float:
    """The share of the printed area that is in the frame, faces the camera, and is hidden by nothing.

    `alpha` is the artwork's cut-out, and `covered` (H, W) is non-zero at the pixels that an occluder takes.
    """
    xyz_mm, uv = surface.xyz_mm[surface.faces].astype(np.float64), surface.uv[surface.faces].astype(np.float64)
    areas = np.linalg.norm(np.cross(xyz_mm[:, 1] - xyz_mm[:, 0], xyz_mm[:, 2] - xyz_mm[:, 0]), axis=1).cumsum()
    face = np.searchsorted(areas, (np.arange(_SAMPLES) + 0.5) / _SAMPLES * areas[-1])
    points_mm = np.einsum("nk,nkd->nd", _WEIGHTS, xyz_mm[face])
    opacity = np.full((1, 1), 255, np.uint8) if alpha is None else np.ascontiguousarray(alpha)
    texel = (np.einsum("nk,nkd->nd", _WEIGHTS, uv[face]) % 1 * opacity.shape[::-1]).astype(int)
    printed = opacity[texel[:, 1], texel[:, 0]] >= 128

    # Row k of a face's duals, dotted with a point, is the weight of corner k in that point.
    duals = np.cross(np.roll(xyz_mm, -1, axis=1), np.roll(xyz_mm, -2, axis=1))
    volumes = (duals[:, 0] * xyz_mm[:, 0]).sum(axis=1)
    duals /= np.where(volumes == 0, np.inf, volumes)[:, None, None]
    first, second = uv[:, 1] - uv[:, 0], uv[:, 2] - uv[:, 0]
    front = volumes * (first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]) > 0

    pixel = np.rint(camera.project(points_mm)).astype(int)
    shown = printed & front[face] & ((pixel >= 0) & (pixel < covered.shape[::-1])).all(axis=1)
    shown[shown] = covered[pixel[shown, 1], pixel[shown, 0]] == 0
    _clear_hidden(shown, points_mm, duals, uv, opacity)
    return float(shown.sum() / max(printed.sum(), 1))


@kernel
def _clear_hidden(
    shown: np.ndarray, points_mm: np.ndarray, duals: np.ndarray, uv: np.ndarray, opacity: np.ndarray
) -> None:
    """Clear `shown` (N,) where an opaque part of some face lies between the camera and the point."""
    height, width = opacity.shape
    for i in range(len(shown)):
        x, y, z = points_mm[i, 0], points_mm[i, 1], points_mm[i, 2]
        for f in range(len(duals) if shown[i] else 0):
            a = duals[f, 0, 0] * x + duals[f, 0, 1] * y + duals[f, 0, 2] * z
            b = duals[f, 1, 0] * x + duals[f, 1, 1] * y + duals[f, 1, 2] * z
            c = duals[f, 2, 0] * x + duals[f, 2, 1] * y + duals[f, 2, 2] * z
            beyond = a + b + c  # the point's distance over the face's, along the same ray
            if beyond > 1.0001 and min(a, b, c) >= 0:
                u = (a * uv[f, 0, 0] + b * uv[f, 1, 0] + c * uv[f, 2, 0]) / beyond
                v = (a * uv[f, 0, 1] + b * uv[f, 1, 1] + c * uv[f, 2, 1]) / beyond
                if opacity[int(v * height) % height, int(u * width) % width] >= 128:
                    shown[i] = False
                    break
