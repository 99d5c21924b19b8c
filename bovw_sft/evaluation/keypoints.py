"""What an object's keypoints say of it: how many can be relied on, where they lie, and how many are alike."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.features.tracks import Tracks

_LEAST_SHARE = 0.2  # of the learning views
_BORDER_SIGMAS = 2.0  # a keypoint this near the border is the outline's, which even a blank page has
_ALIKE = 0.97  # cosine of two descriptors
_ELSEWHERE = 0.05  # of the long side
_SAMPLE = 64


@dataclass(frozen=True)
class Detail:
    """The keypoints that come back in many of the learning views."""

    uv: np.ndarray  # (N, 2)
    repeatability: np.ndarray  # (N,) share of the learning views that show each
    repeated: float  # share of them that look just like one elsewhere on the page

    @classmethod
    def of(cls, tracks: Tracks, extent: tuple[float, float]) -> "Detail":
        first, repeatability = tracks.first(), tracks.repeatability()
        twice = min(2 / tracks.views, 1) if tracks.views else 0  # noise alone gives keypoints that show once
        often = np.flatnonzero(repeatability >= (twice and max(twice, _LEAST_SHARE)))
        regions = tracks.regions[first[often]]
        sigma = np.sqrt(np.abs(np.linalg.det(regions.axes)))
        inside = np.minimum(regions.xy, extent - regions.xy).min(axis=1) > _BORDER_SIGMAS * sigma
        xy, kept = regions.xy[inside], often[inside]
        return cls(xy / extent, repeatability[kept], _repeated(xy, tracks.descriptors[first[kept]]))

    def __len__(self) -> int:
        return len(self.uv)

    @property
    def coverage(self) -> float:
        """The share of the page that they are spread over, strays left out."""
        if not len(self):
            return 0.0
        low, high = np.percentile(self.uv, [5, 95], axis=0)
        return float(np.minimum((high - low) / 0.9, 1).prod())


def _repeated(xy: np.ndarray, descriptors: np.ndarray) -> float:
    if not len(xy):
        return 0.0
    units = descriptors.astype(np.float32)
    units /= np.linalg.norm(units, axis=1, keepdims=True).clip(1)
    step = max(len(xy) // _SAMPLE, 1)
    sampled, other = np.nonzero(units[::step] @ units.T > _ALIKE)
    apart = np.abs(xy[::step][sampled] - xy[other]).max(axis=1) > _ELSEWHERE
    return len(np.unique(sampled[apart])) / len(xy[::step])
