"""The search for the best ruled sheet: every direction of bending, and every way of mirroring a bend."""

from dataclasses import replace
from functools import cache

import numpy as np

from bovw_sft.geometry import Camera
from bovw_sft.shape import ruled
from bovw_sft.shape.evidence import Evidence
from bovw_sft.shape.ruled import ANGLES, FAN, FRAME, HINGES, ORIGIN, POSITION, UNKNOWNS, ZOOM
from bovw_sft.shape.ruled_descent import descend
from bovw_sft.shape.ruled_moves import mirrored, reflections, tucked
from bovw_sft.shape.solver import FOCAL_SPREAD, TOLERANCE, Fit
from bovw_sft.shape.start import rigid_motion
from bovw_sft.shape.template import Template

_DIRECTIONS = 6  # 30 degrees apart; a fit swings its rulings that far by itself
# The prior, in radians. Its Cauchy losses (scale, weight) prefer even, gentle bends and still allow a crease.
_ANGLE = (0.2, 1.0)
_CHANGE = (0.05, 1.5)  # from one hinge to the next
_FAN = (0.6, 0.5, 0.7)  # standard deviations
# Races between starts. Each heat is the softness of its steps, and how many sheets survive it.
_FRESH = (((100, 30, 10), 4), ((10, 3, 1), 1))
_FLIP = (((10, 3, 3), 2), ((1, 1), 1))
_JOIN = (((100, 100, 30, 30, 10, 10), 5), ((3, 3, 1, 1), 1))
_RACE_POINTS = 150  # six for each unknown
_REFINE = (10, 3, 1, 1)
_KICK = 1.5  # radians: about a right angle
_ASKEW = (0.35, 1.2)  # radians between rulings and the spine's normal at which the sheet is laid out again

Heats = tuple[tuple[tuple[float, ...], int], ...]


@cache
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
        count = min(len(evidence), _RACE_POINTS)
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
        sheets = self._squared(sheet)[None]
        descend(sheets, self._data, self._prior, TOLERANCE, np.array(_REFINE, float))
        return sheets[0]

    def reflect(self, sheet: np.ndarray) -> np.ndarray:
        """The best of a sheet and the sheets that mirror all or part of it."""
        return self._race(reflections(sheet), _FLIP)

    def redirect(self, sheet: np.ndarray) -> np.ndarray:
        """Like `reflect`, but sheets bent afresh in every direction take part too."""
        fresh = self._race(self._flattened(sheet), _FRESH)
        return self._race(np.vstack([reflections(sheet), reflections(fresh)]), _FLIP)

    def join(self, sheet: np.ndarray) -> np.ndarray:
        """The best sheet when some evidence is far from this one: folded either way at any hinge, or bent afresh."""
        kicks = _KICK * np.eye(ruled.WIDTH)[ANGLES + 1 : UNKNOWNS : 2]
        return self.reflect(self._race(np.vstack([sheet, sheet + kicks, sheet - kicks, self._flattened(sheet)]), _JOIN))

    def tucked(self, sheet: np.ndarray, agrees: np.ndarray) -> np.ndarray:
        """The sheet with any end that the agreeing evidence (N,) lost sight of curled away."""
        return tucked(sheet, self._points_mm[agrees])

    def fit(self, sheet: np.ndarray, template: Template) -> Fit:
        """The sheet as a mesh."""
        rulings, strips = ruled.folded(sheet)
        camera = replace(self._camera, fx=self._camera.fx * sheet[ZOOM], fy=self._camera.fy * sheet[ZOOM])
        misfit = self._evidence.misfit(camera.project(ruled.bend_points(rulings, strips, self._points_mm)))
        xyz_mm = ruled.bend_points(rulings, strips, (template.node_uv - 0.5) * self._size_mm)
        return Fit(template, xyz_mm, camera, misfit)

    def _flat(self, sheet: np.ndarray, spines: np.ndarray) -> np.ndarray:
        """Flat sheets that lie as this one does at its origin, one for each direction (D,) of the spine."""
        sheets = np.tile(sheet, (len(spines), 1))
        along = np.column_stack([np.cos(spines), np.sin(spines)])
        length = np.abs(along) @ self._size_mm
        sheets[:, FAN:UNKNOWNS], sheets[:, ruled.SPINE], sheets[:, ruled.LENGTH] = 0, spines, length
        sheets[:, ruled.ROOT] = np.clip((along @ sheet[ORIGIN:] / length + 0.5) * (HINGES + 1), 0, HINGES).astype(int)
        return sheets

    def _flattened(self, sheet: np.ndarray) -> np.ndarray:
        """Flat sheets hinged in every direction, tilted like this one or like its mirror image."""
        sheets = self._flat(sheet, np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS)
        return np.vstack([sheets, mirrored(sheets)])

    def _squared(self, sheet: np.ndarray) -> np.ndarray:
        """Nearly the same sheet, with a spine that is square to its rulings, so that they span the whole page."""
        if not _ASKEW[0] < abs(sheet[FAN]) < _ASKEW[1]:
            return sheet.copy()
        result = self._flat(sheet, sheet[[ruled.SPINE]] + sheet[FAN])[0]
        scale = result[ruled.LENGTH] / (sheet[ruled.LENGTH] * np.cos(sheet[FAN]))
        middles = (np.arange(HINGES + 1) + 0.5) / (HINGES + 1) - 0.5
        turned = np.r_[0, sheet[ANGLES:UNKNOWNS].cumsum()]
        result[ANGLES:UNKNOWNS] = np.diff(np.interp(middles * scale, middles, turned))
        result[FAN + 1 : ANGLES] = sheet[FAN + 1 : ANGLES] * (scale, scale**2)
        return result

    def _race(self, sheets: np.ndarray, heats: Heats) -> np.ndarray:
        for softness, survivors in heats:
            costs = descend(sheets, self._sample, self._prior, TOLERANCE, np.array(softness, float))
            sheets = sheets[np.argsort(costs)[:survivors]]
        return sheets[0]
