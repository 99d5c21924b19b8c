"""From a recognised object to its 3D shape: start in closed form, then alternate measuring the photo and fitting."""

from dataclasses import replace

import numpy as np

from bovw_sft.blas import one_blas_thread
from bovw_sft.geometry import Camera, Surface
from bovw_sft.shape.evidence import Evidence
from bovw_sft.shape.growth import Growth
from bovw_sft.shape.sighting import Shape, Sighting
from bovw_sft.shape.solver import Material, Problem
from bovw_sft.shape.start import first_fit, isometric_points
from bovw_sft.shape.survey import COARSE, FINE, Detail, Surveyor
from bovw_sft.shape.template import page_template
from bovw_sft.shape.view import SurfaceView

_CELLS = 176  # 19 mm on A4, which follows a bend of 100 mm radius to half a millimetre
_MATCH_SIGMA_PX = 1.2
# Real errors run to five times the solver's figure, so this admits focal lengths good to about a tenth.
_MAX_FOCAL_SPREAD = 0.02
# Chosen on renders and photos with known shapes; a factor of two in any of them changes little.
_PAPER = Material(stretch=8e7, bending=60.0, crease=1.0)
_SUPPLE = Material(stretch=1.2e7, bending=250.0, crease=np.inf)
_RULED_SHARE = 0.9  # of the evidence: if a ruled sheet explains less, the object is not smooth paper
_SUPPLE_LOOKS = (COARSE, FINE)
_MESH_LOOKS = (COARSE, COARSE, COARSE, FINE)
_RELAX, _POLISH = (10, 3, 1), (3, 1, 1)  # the softness of each step


@one_blas_thread()
def reconstruct(sighting: Sighting, camera: Camera, *, estimate_focal: bool = False) -> Shape:
    """Recover the object's shape. With `estimate_focal`, the camera's focal length is only a first guess."""
    template = sighting.template or page_template((float(sighting.size_mm[0]), float(sighting.size_mm[1])), _CELLS)
    matches = Evidence.of_points(sighting.uv.astype(np.float64), sighting.pixels.astype(np.float64), _MATCH_SIGMA_PX)
    matches = matches[template.faces_at(matches.uv) >= 0]
    surveyor, guess = Surveyor(sighting, matches), camera.fx if estimate_focal else None
    points_mm = isometric_points(template, matches.uv, sighting.warp, camera)
    looks: tuple[Detail, ...]
    if sighting.template:
        material, looks, evidence = _SUPPLE, _MESH_LOOKS, matches
        fit = first_fit(Problem(template, material, matches, guess), points_mm, camera)
    else:
        growth = Growth(sighting.size_mm, template, surveyor, camera, estimate_focal)
        evidence, fit, tucked_mm = growth.run(matches, points_mm)
        if fit.agrees.mean() >= _RULED_SHARE:
            material, looks, fit = _PAPER, (FINE,), replace(fit, xyz_mm=tucked_mm)
            template = template.resting_at(template.curvatures(tucked_mm))
        else:
            # Cloth, crumpled paper, or artwork that is not quite true to the print: only the tucks are worth keeping.
            material, looks = _SUPPLE, _SUPPLE_LOOKS
            template = template.resting_at(template.curvatures(tucked_mm) - template.curvatures(fit.xyz_mm))
            fit = Problem(template, material, evidence, guess).solve(tucked_mm, fit.camera, _RELAX)
    for detail in looks:
        evidence = surveyor.measure(fit, evidence.uv[fit.agrees], detail)
        fit = Problem(template, material, evidence, guess).solve(fit.xyz_mm, fit.camera, _POLISH)
    estimated = bool(fit.focal_spread < _MAX_FOCAL_SPREAD)
    if estimate_focal and not estimated:
        xyz_mm = fit.xyz_mm + np.array([0, 0, fit.xyz_mm[:, 2].mean() * (camera.fx / fit.camera.fx - 1)])
        fit = Problem(template, material, evidence).solve(xyz_mm, camera, _RELAX + _POLISH)
    xyz_mm = fit.xyz_mm[template.node_of_vertex]
    in_view = SurfaceView(fit, surveyor.photo).visible_nodes()[template.node_of_vertex]
    visible = in_view & ~surveyor.covered(template.rest.uv)
    surface = Surface(template.rest.uv, template.rest.faces, xyz_mm.astype(np.float32))
    return Shape(surface, fit.camera.project(xyz_mm), visible, fit.camera, estimated)
