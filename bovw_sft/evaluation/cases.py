"""What a report keeps of one photo: the verdicts, how hard each object was to see, and how true its shape came out."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.evaluation.scoring import Label, Verdict
from bovw_sft.meshes.binding import Locator
from bovw_sft.results import Mesh
from bovw_sft.shape.start import rigid_motion


@dataclass(frozen=True)
class Conditions:
    """How an object shows in a photo, as far as the truth tells."""

    size_px: float | None = None  # the longer side of the box around its points
    bend: float | None = None  # their depth across their best plane, in percent of their length
    occlusion: float | None = None  # percent of its area that does not show

    @classmethod
    def of(cls, label: Label) -> "Conditions":
        size_px = bend = None
        if label.located and label.pixels is not None:
            size_px = float(np.ptp(label.pixels, axis=0).max())
        if label.located and label.xyz_mm is not None:
            centred = label.xyz_mm - label.xyz_mm.mean(axis=0)
            depth_mm, *sides_mm = np.ptp(centred @ np.linalg.eigh(centred.T @ centred)[1], axis=0)
            bend = float(100 * depth_mm / max(*sides_mm, 1e-9))
        return cls(size_px, bend, None if label.visible is None else round(100 * (1 - label.visible), 6))


@dataclass(frozen=True)
class ShapeError:
    """Mean distances between an object's true points and its fitted mesh."""

    px: float | None = None
    mm: float | None = None  # after the best rotation, shift and scaling
    abs_mm: float | None = None  # as it stands in the camera frame

    @classmethod
    def of(cls, label: Label, mesh: Mesh) -> "ShapeError":
        if label.uv is None or label.pixels is None or not label.located:
            return cls()
        bound = Locator(mesh.uv, mesh.faces)(label.uv)
        error_px = _mean_distance(bound.at(mesh.pixels), label.pixels)
        if label.xyz_mm is None:
            return cls(error_px)
        xyz_mm, true_mm = bound.at(mesh.xyz_mm), label.xyz_mm
        turned_mm = (xyz_mm - xyz_mm.mean(axis=0)) @ rigid_motion(xyz_mm, true_mm)[0].T
        centred_mm = true_mm - true_mm.mean(axis=0)
        scale = (turned_mm * centred_mm).sum() / max((turned_mm**2).sum(), 1e-9)
        return cls(error_px, _mean_distance(scale * turned_mm, centred_mm), _mean_distance(xyz_mm, true_mm))


def _mean_distance(points: np.ndarray, others: np.ndarray) -> float:
    return float(np.linalg.norm(points - others, axis=1).mean())


@dataclass(frozen=True)
class Finding:
    """An object that should have been found, or an answer that was reported and is wrong."""

    verdict: Verdict
    conditions: Conditions
    error: ShapeError
    outline: np.ndarray | None  # (N, 2) pixels of a wrong answer, or of a right fit that was turned down


@dataclass(frozen=True)
class Case:
    """One photo."""

    name: str
    tier: str | None
    problem: str | None  # why it could not be read
    shown: list[str]  # its labelled objects, optional ones too
    verdicts: list[Verdict]
    findings: list[Finding]
