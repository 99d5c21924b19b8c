"""Verification of an object that is curved at rest, of which a photo shows one side, perhaps across a seam."""

from dataclasses import dataclass, replace

import numpy as np

from bovw_sft.meshes.form import Form
from bovw_sft.meshes.pose import Pose
from bovw_sft.sft.verification import Fit
from bovw_sft.sft.warp import Warp


@dataclass(frozen=True)
class _PosedWarp(Warp):
    """Answers from the object's pose, which also knows where the far side of a seam and the hidden parts are."""

    form: Form
    pose: Pose

    def __call__(self, xy: np.ndarray) -> np.ndarray:
        return self.pose.pixels(self.form.at_rest(xy)).astype(np.float32)


def posed(fit: Fit, form: Form, shape: tuple[int, ...]) -> Fit:
    """The fit with a warp that holds all round the object."""
    pose = form.pose(fit.warp, fit.xy, shape) if form.shell else None
    return (
        replace(fit, warp=_PosedWarp(fit.warp.columns, fit.warp.mean, fit.warp.covariance, form, pose)) if pose else fit
    )
