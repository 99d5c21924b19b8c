"""Gauss-Newton in millimetres: move a template's nodes so that it projects onto the evidence and keeps its lengths."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dpbsv

from bovw_sft.geometry import Camera
from bovw_sft.shape.energy import add_bending, add_reprojection, add_stretch
from bovw_sft.shape.evidence import Evidence
from bovw_sft.shape.template import Template

TOLERANCE = 4.0  # the squared error, in standard deviations, at which the Cauchy loss halves a point's weight
FOCAL_SPREAD = 0.35  # of a guessed focal length's logarithm: two of these span 14 to 56 mm lenses
_AGREES = 6.0  # 95% of two-dimensional Gaussian errors are smaller
_GIVE = 0.01  # the shortening of an edge that is as likely a crease as a mistake
_DAMPING = 30.0  # the cost of moving everything by the object's extent: it holds only what nothing else decides
# In extents of the object:
_LONGEST_STEP = 0.25
_NEAREST = 0.05  # to the camera
_SETTLED = 0.001


@dataclass(frozen=True)
class Material:
    """How dear it is to stretch and to bend, against squared standard deviations of evidence. Size plays no part."""

    stretch: float  # the cost of a strain of 1 everywhere
    bending: float  # the cost of turning by one radian over the object's extent
    crease: float  # the curvature, in those units, from which bending costs in proportion and not by its square


@dataclass(frozen=True)
class Fit:
    """A template bent in front of a camera."""

    template: Template
    xyz_mm: np.ndarray  # (n, 3)
    camera: Camera
    misfit: np.ndarray  # (N,) squared error of each piece of evidence, in standard deviations
    cost: float = np.inf
    focal_spread: float = np.inf  # standard deviation of the focal length's logarithm, from the evidence alone

    @property
    def agrees(self) -> np.ndarray:
        """Which pieces of evidence (N,) the shape explains."""
        return self.misfit < _AGREES

    @property
    def px_per_mm(self) -> float:
        """The object's scale in the photo where it is not foreshortened."""
        return float(np.sqrt(self.camera.fx * self.camera.fy) * len(self.xyz_mm) / self.xyz_mm[:, 2].sum())


class Problem:
    """One template and one body of evidence, to be solved from any number of starts."""

    def __init__(
        self, template: Template, material: Material, evidence: Evidence, focal_guess: float | None = None
    ) -> None:
        """With `focal_guess`, the focal length is an unknown too, held loosely near that value of fx."""
        self.template, self.evidence, self._focal_guess = template, evidence, focal_guess
        self._material = material
        self.anchors = template.locate(evidence.uv)

    def solve(self, xyz: np.ndarray, camera: Camera, softness: tuple[float, ...]) -> Fit:
        """From nodes (n, 3), take one step for each softness: 1 is the true cost, and more lets lengths give."""
        template, spread = self.template, np.inf
        for soft in softness:
            _, _, band, downhill, zoom = self._linearise(xyz, camera, soft)
            band[:, 0] += _DAMPING / (len(xyz) * template.extent_mm**2)
            sides = downhill[None] if self._focal_guess is None else np.array([downhill, zoom[:-2]])
            _, solved, failed = dpbsv(band.T, sides.T, lower=1, overwrite_ab=1)
            if failed or not np.isfinite(solved).all():
                break
            step, change = solved[:, 0], 0.0
            if self._focal_guess is not None:  # it couples with every node, so it is eliminated outside the band
                curvature = max(zoom[-2] - zoom[:-2] @ solved[:, 1], 1e-9)
                slope = zoom[-1] - zoom[:-2] @ step - np.log(camera.fx / self._focal_guess) / FOCAL_SPREAD**2
                change = float(np.clip(slope / (curvature + FOCAL_SPREAD**-2), -0.25, 0.3))
                step, spread = step - change * solved[:, 1], curvature**-0.5
            step = step.reshape(-1, 3)
            longest = np.abs(step - step.mean(0)).max() / template.extent_mm
            share = _LONGEST_STEP / max(longest, _LONGEST_STEP)
            xyz = xyz + share * step
            xyz[:, 2] = np.maximum(xyz[:, 2], _NEAREST * template.extent_mm)
            if change:
                camera = replace(camera, fx=camera.fx * (1 + share * change), fy=camera.fy * (1 + share * change))
            if soft == 1 and longest < _SETTLED:
                break
        cost, misfit, *_ = self._linearise(xyz, camera, 1.0)
        if self._focal_guess is not None:
            cost += (np.log(camera.fx / self._focal_guess) / FOCAL_SPREAD) ** 2
        return Fit(template, xyz, camera, misfit, cost, spread)

    def _linearise(
        self, xyz: np.ndarray, camera: Camera, soft: float
    ) -> tuple[float, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        template, material, evidence, anchors = self.template, self._material, self.evidence, self.anchors
        band, downhill = np.zeros((xyz.size, 3 * template.reach + 3)), np.zeros(xyz.size)
        zoom, misfit = np.zeros(xyz.size + 2), np.empty(len(evidence))
        targets = evidence.pixels - (camera.cx, camera.cy)
        cost = add_reprojection(
            xyz, anchors.nodes, anchors.weights, targets, evidence.precision, float(camera.fx), float(camera.fy),
            TOLERANCE * float(soft), band, downhill, zoom, misfit,
        )  # fmt: skip
        cost += add_stretch(xyz, template.edges, template.edge_terms, material.stretch / soft, _GIVE, band, downhill)
        cost += add_bending(
            xyz, template.hinges, template.hinge_terms, material.bending, material.crease, band, downhill
        )
        return cost, misfit, band, downhill, zoom
