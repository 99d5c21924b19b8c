"""Starting shapes: the closed-form isometric solution, and the mirrored shapes that look almost the same."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solveh_banded

from bovw_sft.geometry import Camera
from bovw_sft.shape.energy import add_bending
from bovw_sft.shape.raster import dot
from bovw_sft.shape.solver import Fit, Problem
from bovw_sft.shape.template import Anchors, Template

_STEP_UV = 0.02
_DRAPE = 0.3


def sightlines(pixels: np.ndarray, camera: Camera) -> np.ndarray:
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
    rays = sightlines(np.asarray(warp(probes), np.float64), camera).reshape(3, -1, 3)
    du, dv = (rays[1] - rays[0]) / steps[:, :1], (rays[2] - rays[0]) / steps[:, 1:]
    charts = template.charts(template.rest_mm)[template.locate(uv).faces]
    e, f, g = (dot(charts[..., a], charts[..., b]) for a, b in ((0, 0), (0, 1), (1, 1)))
    half_trace = (g * dot(du, du) - 2 * f * dot(du, dv) + e * dot(dv, dv)) / (2 * (e * g - f * f))
    determinant = (dot(du, du) * dot(dv, dv) - dot(du, dv) ** 2) / (e * g - f * f)
    distance = (half_trace + np.sqrt(np.maximum(half_trace**2 - determinant, 0)) + 1e-18) ** -0.5
    typical = np.median(distance)
    return rays[0] * np.clip(distance, typical - template.extent_mm, typical + template.extent_mm)[:, None]


def placed(template: Template, anchors: Anchors, points_mm: np.ndarray) -> np.ndarray:
    """The template's nodes (n, 3), moved rigidly as near to the points (N, 3) as they go."""
    rest = anchors.at(template.rest_mm)
    left, _, right = np.linalg.svd((rest - rest.mean(0)).T @ (points_mm - points_mm.mean(0)))
    left[:, 2] *= np.linalg.det(left @ right)
    return (template.rest_mm - rest.mean(0)) @ left @ right + points_mm.mean(0)


def draped(template: Template, anchors: Anchors, points_mm: np.ndarray) -> np.ndarray:
    """The template's nodes (n, 3), placed and then smoothly displaced towards the points (N, 3)."""
    rigid = placed(template, anchors, points_mm)
    full = np.zeros((rigid.size, 3 * template.reach + 3))
    stiffness = _DRAPE * 1e-3 * len(points_mm)
    add_bending(rigid, template.hinges, template.hinge_terms, stiffness, np.inf, full, np.zeros(rigid.size))
    band = full[::3, ::3].T / 1.0
    band *= template.extent_mm**2 * 1e-1
    band[0] += 1e-3
    a, b = np.tril_indices(3)
    first, second = anchors.nodes[:, a], anchors.nodes[:, b]
    np.add.at(band, (abs(first - second), np.minimum(first, second)), anchors.weights[:, a] * anchors.weights[:, b])
    pull = np.zeros_like(rigid)
    np.add.at(pull, anchors.nodes, anchors.weights[..., None] * (points_mm - anchors.at(rigid))[:, None])
    return rigid + solveh_banded(band, pull, lower=True, check_finite=False)


def mirrored(fit: Fit, centre_mm: np.ndarray) -> Fit:
    """The shape with near and far exchanged about a point (3,). Every node stays on its sightline."""
    depth = fit.xyz_mm @ centre_mm / (centre_mm @ centre_mm)
    return Fit(fit.template, fit.xyz_mm / np.maximum(2 * depth - 1, 0.3)[:, None], fit.camera)


def first_fit(problem: Problem, warp: Callable[[np.ndarray], np.ndarray], camera: Camera) -> Fit:
    """The better of the closed-form shape and its mirror image, each refined against the evidence."""
    template, anchors = problem.template, problem.anchors
    points = isometric_points(template, problem.evidence.uv, warp, camera)
    fit = problem.solve(Fit(template, draped(template, anchors, points), camera), (100, 30, 10, 10, 3, 1, 1))
    return best_mirror(problem, fit)


def best_mirror(problem: Problem, fit: Fit) -> Fit:
    centre = problem.anchors.at(fit.xyz_mm).mean(0)
    other = problem.solve(mirrored(fit, centre), (30, 10, 3, 1, 1))
    return min(fit, other, key=lambda candidate: candidate.cost)
