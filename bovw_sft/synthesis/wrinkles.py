"""Crumpled paper and cloth: ridges on top of a bend, which gather the material around them. Only nearly isometric."""

import numpy as np

from bovw_sft.geometry import Surface
from bovw_sft.synthesis.bends import Bend

_CELLS = 30  # along the long side
_RIDGES = (5, 14)
_WIDTH = (0.02, 0.06)  # of the long side
_LENGTH = (0.15, 0.6)
_STEEPEST = 2.2  # a ridge's height over its width


def wrinkled(bend: Bend, rng: np.random.Generator) -> Surface:
    """The bent page with random ridges, as a fine grid."""
    long_mm = max(bend.size_mm)
    columns, rows = (max(round(_CELLS * side / long_mm), 1) + 1 for side in bend.size_mm)
    uv = np.stack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows)), axis=-1).reshape(-1, 2)
    flat_mm = uv * bend.size_mm
    gathered_mm, height_mm = flat_mm.copy(), np.zeros(len(uv))
    steepness = _STEEPEST * rng.uniform(0.3, 1)
    for _ in range(rng.integers(*_RIDGES)):
        angle = rng.uniform(0, np.pi)
        across = np.array([np.cos(angle), np.sin(angle)])
        offset_mm = flat_mm - rng.random(2) * bend.size_mm
        width_mm, length_mm = long_mm * rng.uniform(*_WIDTH), long_mm * rng.uniform(*_LENGTH)
        distance = offset_mm @ across / width_mm
        slope = steepness * rng.uniform(0.4, 1) * np.exp(-((offset_mm @ (across[1], -across[0]) / length_mm) ** 2))
        height_mm += rng.choice([-1, 1]) * slope * width_mm * np.exp(-(distance**2)) / 2
        # Material that climbs the ridge is missing on either side of it, and less so farther away.
        lost_mm = width_mm * (1 - 1 / np.hypot(1, slope / 2)) * np.tanh(distance) * np.exp(-np.abs(distance) / 8)
        gathered_mm -= 2 * lost_mm[:, None] * across
    xyz_mm = bend.apply(gathered_mm)
    grid_mm = bend.apply(flat_mm).reshape(rows, columns, 3)
    normals = np.cross(np.gradient(grid_mm, axis=1), np.gradient(grid_mm, axis=0)).reshape(-1, 3)
    xyz_mm += normals / np.linalg.norm(normals, axis=1, keepdims=True) * height_mm[:, None]
    corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1, 1)
    faces = (corner + np.array([[0, 1, columns + 1], [0, columns + 1, columns]])).reshape(-1, 3)
    return Surface(uv.astype(np.float32), faces.astype(np.int32), xyz_mm.astype(np.float32))
