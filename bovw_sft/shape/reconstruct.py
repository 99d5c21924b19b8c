"""From a recognised page to its 3D shape: start in closed form, then alternate measuring the photo and fitting."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from bovw_sft.geometry import Camera, Surface
from bovw_sft.shape.border import align_border, page_border
from bovw_sft.shape.evidence import Evidence
from bovw_sft.shape.patches import align_patches, page_level
from bovw_sft.shape.solver import Problem
from bovw_sft.shape.start import isometric_points
from bovw_sft.shape.paper import PaperProblem
from bovw_sft.shape.template import page_template
from bovw_sft.shape.view import Pyramid, SurfaceView

_COARSE_CELLS = 63
_FINE_CELLS = 176
_MATCH_SIGMA_PX = 1.2
_MAX_FOCAL_SPREAD = 0.1
_COARSE_TEXELS = 120
_FINE_TEXELS = 250
_COARSE_SLACK = 0.5
_FINE_SLACK = 0.2
_REACH = 0.3
_BORDER_REACH = 0.3
_RADIUS = 6
_HORIZON = 1.0
_PLAN = "rdr"
_FINE_ROUNDS = 1


@dataclass(frozen=True)
class Sighting:
    """A page that was recognised in a photo."""

    photo: np.ndarray  # (H, W) uint8
    page: np.ndarray  # (h, w) uint8
    mask: np.ndarray | None  # (h, w) uint8, a cut-out's alpha
    size_mm: tuple[float, float]  # width, height
    uv: np.ndarray  # (N, 2) matched points of the page; a few may be wrong
    pixels: np.ndarray  # (N, 2) where they are in the photo
    warp: Callable[[np.ndarray], np.ndarray]  # a smooth map from uv (M, 2) to pixels (M, 2) through those matches


@dataclass(frozen=True)
class Shape:
    """The whole page in the camera frame, hidden parts too."""

    surface: Surface
    pixels: np.ndarray  # (V, 2)
    visible: np.ndarray  # (V,) bool: inside the photo, printed side forward, and behind no other part of the page
    camera: Camera
    focal_estimated: bool


def _gaps_mm(known_uv: np.ndarray, size_mm: tuple[float, float]) -> Callable[[np.ndarray], np.ndarray]:
    cell_mm = max(size_mm) / 64
    cells = np.ceil(np.array(size_mm) / cell_mm).astype(int)
    empty = np.ones(cells[::-1], np.uint8)

    def cell(uv: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(np.clip(uv * cells, 0, cells - 1).astype(np.intp).T[::-1])

    empty[cell(known_uv)] = 0
    gaps = np.minimum(cv2.distanceTransform(empty, cv2.DIST_L2, 3), 64) * cell_mm
    return lambda uv: gaps[cell(uv)]


def reconstruct(sighting: Sighting, camera: Camera, *, estimate_focal: bool = False) -> Shape:
    """Recover the page's shape. With `estimate_focal`, the camera's focal length is only a first guess."""
    size_mm = (float(sighting.size_mm[0]), float(sighting.size_mm[1]))
    coarse, fine = page_template(size_mm, _COARSE_CELLS), page_template(size_mm, _FINE_CELLS)
    matches = Evidence.of_points(sighting.uv.astype(np.float64), sighting.pixels.astype(np.float64), _MATCH_SIGMA_PX)
    guess = camera.fx if estimate_focal else None
    photo, border = Pyramid(sighting.photo), page_border(sighting.page, sighting.mask, size_mm)
    levels = {}

    def measure(fit, known, texels, slack):
        view = SurfaceView(fit, photo)
        if texels not in levels:
            per_mm = min(texels / fine.extent_mm, 0.9 * view.px_per_mm)
            size = (round(size_mm[0] * per_mm), round(size_mm[1] * per_mm))
            levels[texels] = page_level(sighting.page, sighting.mask, size)
        level, gaps = levels[texels], _gaps_mm(known, size_mm)
        radii = np.clip(1 + _REACH * gaps(level.uv) * level.size[0] / size_mm[0], 1, _RADIUS).astype(np.intp)
        radii[gaps(level.uv) > _HORIZON * fine.extent_mm] = -1
        patches = align_patches(level, view, radii)
        edges = align_border(border, view, 0.01 * fine.extent_mm + _BORDER_REACH * gaps(border.uv))
        return (patches + edges + matches.loosened(1.5)).loosened(slack * view.px_per_mm)

    paper = PaperProblem(size_mm, matches, camera, estimate_focal)
    sheet = paper.start(isometric_points(coarse, matches.uv, sighting.warp, camera))
    fit = paper.fit(sheet, fine)
    known = matches.uv
    for step in _PLAN:
        evidence = measure(fit, known, _COARSE_TEXELS, _COARSE_SLACK)
        paper = PaperProblem(size_mm, evidence, camera, estimate_focal)
        sheet = paper.refine(sheet)
        if step == "d":
            sheet = paper.redirect(sheet)
        if step == "r":
            sheet = paper.reflect(sheet)
        fit = paper.fit(sheet, fine)
        known = evidence.uv[fit.misfit < 6]
    fit = Problem(fine, evidence, guess).solve(fit, (3, 1))
    known = evidence.uv[fit.misfit < 6]
    for _ in range(_FINE_ROUNDS):
        evidence = measure(fit, known, _FINE_TEXELS, _FINE_SLACK)
        fit = Problem(fine, evidence, guess).solve(fit, (3, 1, 1))
        known = evidence.uv[fit.misfit < 6]
    estimated = fit.focal_spread < _MAX_FOCAL_SPREAD
    if estimate_focal and not estimated:
        xyz = fit.xyz_mm + (0, 0, fit.xyz_mm[:, 2].mean() * (camera.fx / fit.camera.fx - 1))
        fit = Problem(fine, evidence).solve(type(fit)(fine, xyz, camera), (30, 10, 3, 1, 1))
    xyz = fit.xyz_mm[fine.node_of_vertex]
    visible = SurfaceView(fit, photo).visible_nodes()[fine.node_of_vertex]
    surface = Surface(fine.rest.uv, fine.rest.faces, xyz.astype(np.float32))
    return Shape(surface, fit.camera.project(xyz), visible, fit.camera, bool(estimated))
