"""Whether the sheet ends where the page does. Art that is reused on another page is seldom in the same place there."""

import cv2
import numpy as np

from bovw_sft.sft.alignment import Mipmap
from bovw_sft.sft.warp import Warp

_STEPS = (np.arange(12) + 0.5) / 12  # along each side
_ACROSS = np.linspace(-0.04, 0.04, 9)  # of the long side: the warp is this unsure beyond the print
_EDGE = 0.07  # change in the logarithm of brightness over two such steps
_TRUSTED = 0.25  # of the long side: how far from what was found the warp still says where the border is
_UV = np.array([*((at, end) for end in (0, 1) for at in _STEPS), *((end, at) for end in (0, 1) for at in _STEPS)])
_NORMALS = np.repeat([[0, 1], [0, 1], [1, 0], [1, 0]], len(_STEPS), axis=0)


def overrun(photo: Mipmap, warp: Warp, extent: np.ndarray, found_xy: np.ndarray) -> float:
    """The share of the page's border at which the photo shows no edge. `found_xy` is (N, 2), not empty."""
    xy = _UV * extent
    pixels = warp((xy[:, None] + _NORMALS[:, None] * _ACROSS[:, None]).reshape(-1, 2)).reshape(len(xy), -1, 2)
    framed = ((pixels > 0) & (pixels < photo[0].shape[::-1])).all(axis=(1, 2))
    squared = ((xy**2).sum(axis=1)[:, None] - 2 * xy @ found_xy.T + (found_xy**2).sum(axis=1)).min(axis=1)
    weight = framed * np.exp(-squared / _TRUSTED**2)
    profile = np.log(cv2.remap(photo[1], pixels / 2, None, cv2.INTER_LINEAR) + np.float32(25))  # type: ignore[call-overload]
    smooth = np.abs(profile[:, 2:] - profile[:, :-2]).max(axis=1) < _EDGE
    return float(weight @ smooth / (weight.sum() + 1))
