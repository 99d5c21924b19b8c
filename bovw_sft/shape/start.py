"""Where a fit starts: the closed-form isometric solution, and its mirror image, which looks almost the same."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solveh_banded

from bovw_sft.geometry import Camera
from bovw_sft.shape.energy import add_bending
from bovw_sft.shape.raster import dot
from bovw_sft.shape.solver import Fit, Problem
from bovw_sft.shape.template import Anchors, Template

_STEP_UV = 0.02  # for the warp's derivatives
_DRAPE = 3e-5  # bending against distance: smooths away the noise of the closed form and keeps its bends
_ANNEALING = (300, 100, 30, 10, 3, 1)


def _sightlines(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    """Unit vectors (N, 3) from the camera through pixels (N, 2)."""
    rays = np.column_stack([(pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy), np.ones(len(pixels))])
    return rays / np.sqrt(dot(rays, rays))[:, None]


def isometric_points(
    template: Template, uv: np.ndarray, warp: Callable[[np.ndarray], np.ndarray], camera: Camera
) -> np.ndarray:
    """Where page points (N, 2) are in space (N, 3), from the warp's derivatives alone.

    One direction on a surface is never foreshortened. Along it a millimetre turns the sightline by 1 / distance, so
    the distance is 1 / sqrt of the largest eigenvalue of the sightlines' metric relative to the surface's own.
    """
    steps = np.where(uv < 0.5, _STEP_UV, -_STEP_UV)
    probes = np.vstack([uv, uv + steps * (1, 0), uv + steps * (0, 1)])
    rays = _sightlines(np.asarray(warp(probes), np.float64), camera).reshape(3, -1, 3)
    du, dv = (rays[1] - rays[0]) / steps[:, :1], (rays[2] - rays[0]) / steps[:, 1:]
    charts = template.charts(template.rest_mm)[template.locate(uv).faces]
    e, f, g = (dot(charts[..., a], charts[..., b]) for a, b in ((0, 0), (0, 1), (1, 1)))
    half_trace = (g * dot(du, du) - 2 * f * dot(du, dv) + e * dot(dv, dv)) / (2 * (e * g - f * f))
    determinant = (dot(du, du) * dot(dv, dv) - dot(du, dv) ** 2) / (e * g - f * f)
    distance = (half_trace + np.sqrt(np.maximum(half_trace**2 - determinant, 0)) + 1e-18) ** -0.5
    typical = np.median(distance)
    return rays[0] * np.clip(distance, typical - template.extent_mm, typical + template.extent_mm)[:, None]


def rigid_motion(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotation (3, 3) and translation (3,) that bring points (N, 3) nearest to others."""
    left, _, right = np.linalg.svd((target - target.mean(0)).T @ (source - source.mean(0)))
    left[:, 2] *= np.linalg.det(left @ right)
    return left @ right, target.mean(0) - left @ right @ source.mean(0)


def _draped(template: Template, anchors: Anchors, points_mm: np.ndarray) -> np.ndarray:
    """The template's nodes (n, 3), moved rigidly and then displaced smoothly towards the points (N, 3)."""
    rotation, translation = rigid_motion(anchors.at(template.rest_mm), points_mm)
    rigid = template.rest_mm @ rotation.T + translation
    full, weight = np.zeros((rigid.size, 3 * template.reach + 3)), _DRAPE * len(points_mm) * template.extent_mm**2
    add_bending(rigid, template.hinges, template.hinge_terms, weight, np.inf, full, np.zeros(rigid.size))
    band = full[::3, ::3].T  # the three coordinates have the same equations
    band[0] += 1e-3
    a, b = np.tril_indices(3)
    first, second = anchors.nodes[:, a], anchors.nodes[:, b]
    np.add.at(band, (abs(first - second), np.minimum(first, second)), anchors.weights[:, a] * anchors.weights[:, b])
    pull = np.zeros_like(rigid)
    np.add.at(pull, anchors.nodes, anchors.weights[..., None] * (points_mm - anchors.at(rigid))[:, None])
    return rigid + solveh_banded(band, pull, lower=True, check_finite=False)


def _mirrored(xyz_mm: np.ndarray) -> np.ndarray:
    """Points (N, 3) with near and far exchanged about their centre. Each stays on its sightline."""
    centre_mm = xyz_mm.mean(0)
    depth = xyz_mm @ centre_mm / (centre_mm @ centre_mm)
    return xyz_mm / np.maximum(2 * depth - 1, 0.3)[:, None]


def first_fit(problem: Problem, points_mm: np.ndarray, camera: Camera) -> Fit:
    """The best mesh from rough positions (N, 3) of the evidence: through them, or through their mirror image."""
    template, anchors = problem.template, problem.anchors
    fit = problem.solve(_draped(template, anchors, points_mm), camera, _ANNEALING)
    points_mm = anchors.at(fit.xyz_mm)
    other = _draped(template, anchors, _mirrored(points_mm))
    return min(fit, problem.solve(other, fit.camera, _ANNEALING), key=lambda candidate: candidate.cost)
