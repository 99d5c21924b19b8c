"""The search for the best ruled sheet: every direction of bending, and every way of mirroring a bend."""

from dataclasses import replace

import numpy as np

from bovw_sft.geometry import Camera
from bovw_sft.shape import ruled
from bovw_sft.shape.evidence import Evidence
from bovw_sft.shape.raster import dot
from bovw_sft.shape.ruled import ANGLES, FAN, FRAME, HINGES, ORIGIN, POSITION, UNKNOWNS, ZOOM
from bovw_sft.shape.ruled_descent import descend
from bovw_sft.shape.solver import FOCAL_SPREAD, TOLERANCE, Fit
from bovw_sft.shape.start import rigid_motion
from bovw_sft.shape.template import Template

_DIRECTIONS = 6
_ANGLE = (0.1, 2.0)
_CHANGE = (0.05, 2.0)
_FAN = (0.6, 0.5, 0.7)
_FRESH = (((100, 30, 10), 4), ((10, 3, 1), 1))
_FLIP = (((10, 3, 3), 2), ((1, 1), 1))
_REFINE = (10, 3, 1, 1)
_POINTS = 150
_FLIPS = 4

Heats = tuple[tuple[tuple[float, ...], int], ...]


def _prior(focal_spread: float) -> np.ndarray:
    wide = 10.0  # a Cauchy loss this wide is a Gaussian
    rows = [(k, -1, 0, *_ANGLE) for k in range(ANGLES, UNKNOWNS)]
    rows += [(k, k - 1, 0, *_CHANGE) for k in range(ANGLES + 1, UNKNOWNS)]
    rows += [(FAN + k, -1, 0, wide, (wide / spread) ** 2) for k, spread in enumerate(_FAN)]
    return np.array([*rows, (ZOOM, -1, 1, wide, (wide / focal_spread) ** 2)])


class PaperProblem:
    """Evidence about a flat page, to be explained by a ruled sheet. A sheet is a row, laid out in `ruled`."""

    def __init__(self, size_mm: tuple[float, float], evidence: Evidence, camera: Camera, estimate_focal: bool) -> None:
        self._size_mm, self._camera, self._evidence = np.array(size_mm), camera, evidence
        self._prior = _prior(FOCAL_SPREAD if estimate_focal else 1e-6)
        self._points_mm = (evidence.uv - 0.5) * size_mm
        xx, xy, yy = (evidence.precision * (camera.fx**2, camera.fx * camera.fy, camera.fy**2)).T
        a = np.sqrt(xx + 1e-6)
        rays = (evidence.pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
        self._data = np.column_stack([self._points_mm, rays, a, xy / a, np.sqrt(np.maximum(yy - (xy / a) ** 2, 0))])
        count = min(len(evidence), _POINTS)
        self._sample = self._data[np.arange(count) * len(evidence) // count]

    def start(self, xyz_mm: np.ndarray) -> np.ndarray:
        """The best sheet, from a rough position (N, 3) for each piece of evidence."""
        flat = np.zeros(ruled.WIDTH)
        rotation, _ = rigid_motion(np.column_stack([self._points_mm, np.zeros(len(xyz_mm))]), xyz_mm)
        flat[POSITION : POSITION + 3], flat[FRAME : FRAME + 9] = xyz_mm.mean(0), rotation.ravel()
        flat[ZOOM], flat[ORIGIN:] = 1, self._points_mm.mean(0)
        return self.reflect(self._race(self._flattened(flat), _FRESH))

    def refine(self, sheet: np.ndarray) -> np.ndarray:
        """The nearest sheet that explains the evidence."""
        sheets = sheet[None].copy()
        descend(sheets, self._data, self._prior, TOLERANCE, np.array(_REFINE, float))
        return sheets[0]

    def reflect(self, sheet: np.ndarray) -> np.ndarray:
        """The best of a sheet and the sheets that mirror all or part of it."""
        return self._race(_reflections(sheet), _FLIP)

    def redirect(self, sheet: np.ndarray) -> np.ndarray:
        """Like `reflect`, but sheets bent afresh in every direction take part too."""
        fresh = self._race(self._flattened(sheet), _FRESH)
        return self._race(np.vstack([_reflections(sheet), _reflections(fresh)]), _FLIP)

    def fit(self, sheet: np.ndarray, template: Template) -> Fit:
        """The sheet as a mesh."""
        rulings, strips = ruled.folded(sheet)
        camera = replace(self._camera, fx=self._camera.fx * sheet[ZOOM], fy=self._camera.fy * sheet[ZOOM])
        misfit = self._evidence.misfit(camera.project(ruled.bend_points(rulings, strips, self._points_mm)))
        xyz_mm = ruled.bend_points(rulings, strips, (template.node_uv - 0.5) * self._size_mm)
        return Fit(template, xyz_mm, camera, misfit)

    def _flattened(self, sheet: np.ndarray) -> np.ndarray:
        """Flat sheets that lie as this one does at its origin, or as its mirror image, hinged in each direction."""
        sheets = np.tile(sheet, (_DIRECTIONS, 1))
        spine = np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS
        along = np.column_stack([np.cos(spine), np.sin(spine)])
        length = np.abs(along) @ self._size_mm
        sheets[:, FAN:UNKNOWNS], sheets[:, ruled.SPINE], sheets[:, ruled.LENGTH] = 0, spine, length
        sheets[:, ruled.ROOT] = np.clip((along @ sheet[ORIGIN:] / length + 0.5) * (HINGES + 1), 0, HINGES).astype(int)
        return np.vstack([sheets, _mirrored(sheets)])

    def _race(self, sheets: np.ndarray, heats: Heats) -> np.ndarray:
        for softness, survivors in heats:
            costs = descend(sheets, self._sample, self._prior, TOLERANCE, np.array(softness, float))
            sheets = sheets[np.argsort(costs)[:survivors]]
        return sheets[0]


def _mirrored(sheets: np.ndarray) -> np.ndarray:
    """Sheets with near and far exchanged along the sightline to their origin."""
    result, position = sheets.copy(), sheets[:, POSITION : POSITION + 3]
    mirror = np.eye(3) - 2 * position[:, :, None] * position[:, None] / dot(position, position)[:, None, None]
    result[:, FRAME : FRAME + 9] = (mirror @ sheets[:, FRAME : FRAME + 9].reshape(-1, 3, 3) * (1, 1, -1)).reshape(-1, 9)
    result[:, ANGLES:UNKNOWNS] *= -1
    return result


def _reflections(sheet: np.ndarray) -> np.ndarray:
    """The sheet, its mirror image, and both with everything beyond one hinge mirrored, for the likeliest hinges."""
    (rulings, strips), hinge = ruled.folded(sheet), np.arange(HINGES)
    (x, y, cos, sin), beyond = rulings.T[..., None], hinge >= sheet[ruled.ROOT]
    outer = strips[hinge + beyond]
    pivot = outer[..., 0] * x + outer[..., 1] * y + outer[..., 3]
    slope = np.arctan2(dot(pivot, outer[..., 0] * cos + outer[..., 1] * sin), dot(pivot, outer[..., 2]))
    side, angles = np.where(beyond, 1, -1), sheet[ANGLES:UNKNOWNS]
    flipped = angles + 2 * side * slope
    # A reflection is plausible where it leaves no new crease, or where there is a bend already.
    rough = np.abs(flipped) - 2 * np.abs(angles)
    chosen: list[int] = []
    for k in np.argsort(rough):
        if len(chosen) < _FLIPS and all(abs(k - other) > 1 for other in chosen):
            chosen.append(k)
    sheets = np.tile(sheet, (len(chosen) + 1, 1))
    for row, k in zip(sheets[1:, ANGLES:UNKNOWNS], chosen, strict=True):
        row[side[k] * (hinge - k) > 0] *= -1
        row[k] = flipped[k]
    return np.vstack([sheets, _mirrored(sheets)])
