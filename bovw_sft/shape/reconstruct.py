"""From a recognised object to its 3D shape: start in closed form, then alternate measuring the photo and fitting."""

import numpy as np

from bovw_sft.geometry import Camera, Surface
from bovw_sft.shape.evidence import Evidence
from bovw_sft.shape.paper import PaperProblem
from bovw_sft.shape.sighting import Shape, Sighting
from bovw_sft.shape.solver import Fit, Problem
from bovw_sft.shape.start import first_fit, isometric_points
from bovw_sft.shape.survey import Detail, Surveyor
from bovw_sft.shape.template import Template, page_template
from bovw_sft.shape.view import SurfaceView

__all__ = ["Shape", "Sighting", "reconstruct"]

_CELLS = 176
_MATCH_SIGMA_PX = 1.2
_MAX_FOCAL_SPREAD = 0.1
_COARSE = Detail(120, 0.002)
_FINE = Detail(250, 0.0008)
_AGREES = 6.0
_ROUNDS = 5
_STILL = 0.015
_MESH_ROUNDS = 2
_POLISH = (3, 1, 1)
_RULED_SHARE = 0.85


def reconstruct(sighting: Sighting, camera: Camera, *, estimate_focal: bool = False) -> Shape:
    """Recover the object's shape. With `estimate_focal`, the camera's focal length is only a first guess."""
    template = sighting.template or page_template((float(sighting.size_mm[0]), float(sighting.size_mm[1])), _CELLS)
    matches = Evidence.of_points(sighting.uv.astype(np.float64), sighting.pixels.astype(np.float64), _MATCH_SIGMA_PX)
    matches = matches[template.faces_at(matches.uv) >= 0]
    surveyor, guess = Surveyor(sighting, matches), camera.fx if estimate_focal else None
    points_mm = isometric_points(template, matches.uv, sighting.warp, camera)
    if sighting.template:
        evidence, fit = matches, first_fit(Problem(template, matches, guess), points_mm, camera)
    else:
        evidence, fit = _grow_sheet(sighting.size_mm, template, surveyor, matches, points_mm, camera, estimate_focal)
    details = [_FINE]
    if sighting.template or np.mean(fit.misfit < _AGREES) < _RULED_SHARE:
        fit = Problem(template, evidence, guess).solve(fit.xyz_mm, fit.camera, (30, 10, 3))
        details = [_COARSE] * _MESH_ROUNDS + details
    for detail in details:
        evidence = surveyor.measure(fit, evidence.uv[fit.misfit < _AGREES], detail)
        fit = Problem(template, evidence, guess).solve(fit.xyz_mm, fit.camera, _POLISH)
    estimated = bool(fit.focal_spread < _MAX_FOCAL_SPREAD)
    if estimate_focal and not estimated:
        xyz_mm = fit.xyz_mm + np.array([0, 0, fit.xyz_mm[:, 2].mean() * (camera.fx / fit.camera.fx - 1)])
        fit = Problem(template, evidence).solve(xyz_mm, camera, (30, 10, 3, 1, 1))
    xyz_mm = fit.xyz_mm[template.node_of_vertex]
    visible = SurfaceView(fit, surveyor.photo).visible_nodes()[template.node_of_vertex]
    surface = Surface(template.rest.uv, template.rest.faces, xyz_mm.astype(np.float32))
    return Shape(surface, fit.camera.project(xyz_mm), visible, fit.camera, estimated)


def _grow_sheet(
    size_mm: tuple[float, float],
    template: Template,
    surveyor: Surveyor,
    evidence: Evidence,
    points_mm: np.ndarray,
    camera: Camera,
    estimate_focal: bool,
) -> tuple[Evidence, Fit]:
    """Fit a ruled sheet to the matches and let it gather evidence outwards from them, until it stops moving."""
    paper = PaperProblem(size_mm, evidence, camera, estimate_focal)
    sheet = paper.start(points_mm)
    fit, known_uv = paper.fit(sheet, template), evidence.uv
    for turn in range(_ROUNDS):
        evidence = surveyor.measure(fit, known_uv, _COARSE)
        paper = PaperProblem(size_mm, evidence, camera, estimate_focal)
        sheet = paper.refine(sheet)
        sheet = paper.reflect(sheet) if turn % 2 else paper.redirect(sheet)
        before, fit = fit, paper.fit(sheet, template)
        known_uv = evidence.uv[fit.misfit < _AGREES]
        pixels = fit.camera.project(fit.xyz_mm)
        if np.abs(pixels - before.camera.project(before.xyz_mm)).max() < _STILL * np.ptp(pixels, axis=0).max():
            break
    return evidence, fit
