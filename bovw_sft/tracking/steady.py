"""Take the jitter out of a tracked page without making it lag.

Optical flow measures how a page moved far more finely than a fit measures where it is, but it drifts. So the last
estimate moves with the flow, and is then drawn part of the way to the new fit: a small part while the page is at rest
and the two agree, and all of it when the page is fast or they do not.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from bovw_sft.results import Mesh
from bovw_sft.tracking.flow import Flow, PageMap

_NODES = 13  # along each side
_GRID_UV = np.stack(np.meshgrid(*[np.linspace(0, 1, _NODES)] * 2), axis=-1).reshape(-1, 2)
_LEAST_GAIN = 0.1  # leaves under a quarter of a fit's noise, and a tenth of its change from frame to frame
# In page sizes, what makes a fit count whole: motion in one frame, and a gap from the flow's prediction.
_FAST, _ASTRAY = 0.02, 0.008
_MESH_MOVED, _MESH_SHIFTED = 0.001, 0.03  # the same for a mesh's motion in the picture and in space


@dataclass(frozen=True)
class SteadyWarp:
    """A fitted warp and a smooth correction to it. It maps uv (N, 2) to pixels (N, 2)."""

    fitted: PageMap  # from uv
    extent: tuple[float, float]
    grid_px: np.ndarray  # (N, 2) where it puts a grid over the page
    correction_px: np.ndarray  # (nodes, nodes, 2) float32

    @classmethod
    def of(cls, fitted: PageMap, extent: tuple[float, float]) -> "SteadyWarp":
        return cls(fitted, extent, fitted(_GRID_UV), np.zeros((_NODES, _NODES, 2), np.float32))

    def __call__(self, uv: np.ndarray) -> np.ndarray:
        where = (uv * (_NODES - 1)).astype(np.float32)[None]
        correction = cv2.remap(self.correction_px, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return self.fitted(uv) + correction[0]

    def on_page(self, xy: np.ndarray) -> np.ndarray:
        """The same for points (N, 2) in units of the page's long side."""
        return self(xy / self.extent)

    @property
    def size_px(self) -> float:
        """The long side of a flat page that faces the camera and is spread as widely."""
        return float(np.sqrt(self.grid_px.var(axis=0).sum() / (_GRID_UV * self.extent).var(axis=0).sum()))

    def gap(self, other: PageMap) -> float:
        """How far another warp of the page lies from this one, in page sizes."""
        return _typical(other(_GRID_UV) - self.grid_px) / self.size_px

    def advanced(self, flow: Flow, fitted: PageMap | None) -> "SteadyWarp":
        """The warp in the next frame, where there may be a new fit."""
        moved_px = flow.motion(_GRID_UV * self.extent)
        grid_px, base, size_px = self.grid_px + moved_px, fitted or self.fitted, self.size_px
        base_px = base(_GRID_UV)
        if fitted:
            speed, gap = _typical(moved_px) / size_px, _typical(base_px - grid_px) / size_px
            grid_px += min(_LEAST_GAIN + speed / _FAST + (gap / _ASTRAY) ** 2, 1.0) * (base_px - grid_px)
        correction_px = (grid_px - base_px).reshape(_NODES, _NODES, 2).astype(np.float32)
        return SteadyWarp(base, self.extent, grid_px, correction_px)


def steadied_mesh(last: Mesh, fitted: Mesh) -> Mesh:
    """The last mesh drawn towards a new one in the same camera. The 3D fit is finer than the flow, so needs none."""
    moved = _typical(fitted.pixels - last.pixels) / np.ptp(fitted.pixels, axis=0).max()
    shifted = _typical(fitted.xyz_mm - last.xyz_mm) / np.ptp(fitted.xyz_mm, axis=0).max()
    gain = min(_LEAST_GAIN + (moved / _MESH_MOVED) ** 2 + (shifted / _MESH_SHIFTED) ** 2, 1.0)
    pixels, xyz_mm = (
        last.pixels + gain * (fitted.pixels - last.pixels),
        last.xyz_mm + gain * (fitted.xyz_mm - last.xyz_mm),
    )
    return replace(fitted, pixels=pixels, xyz_mm=xyz_mm)


def _typical(vectors: np.ndarray) -> float:
    return float(np.median(np.linalg.norm(vectors, axis=1)))
