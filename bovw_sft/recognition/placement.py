"""Where a recognised page lies in a photo, apart from how it was found."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bovw_sft.geometry import Surface
from bovw_sft.meshes.triangles import signed_areas
from bovw_sft.recognition.decision import probability
from bovw_sft.recognition.search import Candidate

_OUTLINE_STEPS = 24  # along each side of a page
_RAMP, _ZERO = np.arange(_OUTLINE_STEPS) / _OUTLINE_STEPS, np.zeros(_OUTLINE_STEPS)
_BORDER_UV = np.column_stack([np.r_[_RAMP, _ZERO + 1, 1 - _RAMP, _ZERO], np.r_[_ZERO, _RAMP, _ZERO + 1, 1 - _RAMP]])


def rescaled(pixels: np.ndarray, shape: tuple[int, ...], new_shape: tuple[int, ...]) -> np.ndarray:
    """Pixels (N, 2) of a picture, in the same picture at another size. Shapes begin with rows and columns."""
    return (pixels + 0.5) * (new_shape[1] / shape[1], new_shape[0] / shape[0]) - 0.5


@dataclass(frozen=True)
class Placement:
    """A page on a picture of `shape`."""

    number: int
    odds: float
    inliers: int
    uv: np.ndarray  # (N, 2) the points of the page that were found
    pixels: np.ndarray  # (N, 2) their places
    warp: Callable[[np.ndarray], np.ndarray]  # uv (M, 2) to pixels (M, 2)
    shape: tuple[int, ...]
    track: int | None = None

    @classmethod
    def of(cls, candidate: Candidate, extent: tuple[float, float], shape: tuple[int, ...]) -> "Placement":
        fit = candidate.fit
        inliers, uv = int(fit.inliers.sum()), fit.xy / extent
        return cls(candidate.number, candidate.odds, inliers, uv, fit.pixels, lambda at: fit.warp(at * extent), shape)

    @property
    def score(self) -> float:
        return float(probability(self.odds))

    def resized(self, shape: tuple[int, ...]) -> "Placement":
        """The same page on the same picture at another size."""
        return replace(
            self,
            pixels=rescaled(self.pixels, self.shape, shape),
            warp=lambda uv: rescaled(self.warp(uv), self.shape, shape),
            shape=shape,
        )

    def outline(self) -> np.ndarray:
        """The border in pixels (N, 2), clockwise from the page's top left corner."""
        return self.warp(_BORDER_UV)


def mesh_outline(surface: Surface, pixels: np.ndarray) -> np.ndarray:
    """A mesh's longest border in pixels (N, 2), clockwise on the page from the vertex nearest its top left corner."""
    clockwise = signed_areas(surface.uv[surface.faces]) > 0
    faces = np.where(clockwise[:, None], surface.faces, surface.faces[:, ::-1]).astype(np.int64)
    starts, ends, count = faces.ravel(), np.roll(faces, -1, axis=1).ravel(), len(pixels)
    border = ~np.isin(starts * count + ends, ends * count + starts)
    following, loops = dict(zip(starts[border].tolist(), ends[border].tolist(), strict=True)), []
    while following:
        vertex, loop = next(iter(following)), []
        while vertex in following:
            loop.append(vertex)
            vertex = following.pop(vertex)
        loops.append(loop)
    longest = max(loops, key=len)
    corners = pixels[np.roll(longest, -np.argmin(surface.uv[longest].sum(axis=1)))]
    parts = -(-len(_BORDER_UV) // len(corners))
    steps = (np.roll(corners, -1, axis=0) - corners)[:, None] * (np.arange(parts) / parts)[:, None]
    return (corners[:, None] + steps).reshape(-1, 2)
