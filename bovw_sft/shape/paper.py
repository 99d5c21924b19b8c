"""The search for the best ruled sheet: every direction of bending, and every way of mirroring a bend."""

from dataclasses import dataclass, replace

import numpy as np

from bovw_sft.geometry import Camera
from bovw_sft.shape import ruled
from bovw_sft.shape.evidence import Evidence
from bovw_sft.shape.raster import cross, dot
from bovw_sft.shape.ruled import ANGLES, FAN, FRAME, HINGES, POSITION, UNKNOWNS, ZOOM
from bovw_sft.shape.solver import FOCAL_SPREAD, Fit
from bovw_sft.shape.template import Template

_DIRECTIONS = 6
_TOLERANCE = 4.0
_ANGLE = (0.1, 2.0)
_CHANGE = (0.05, 2.0)
_FAN = (3.0, 4.0, 2.0)
_DAMP = 3.0
_FRESH = ((100, 30, 10), 4, (10, 3, 1), 2, (1, 1))
_FLIP = ((10, 3, 3), 2, (1, 1, 1))
_POINTS = 200
_FLIPS = 4


@dataclass(frozen=True)
class Sheet:
    """One fitted ruled sheet."""

    row: np.ndarray  # (ruled.WIDTH,)
    cost: float


class PaperProblem:
    """Evidence about a flat page, to be explained by a ruled sheet."""

    def __init__(self, size_mm: tuple[float, float], evidence: Evidence, camera: Camera, estimate_focal: bool) -> None:
        self._size_mm, self._camera = np.array(size_mm), camera
        xx, xy, yy = (evidence.precision * (camera.fx**2, camera.fx * camera.fy, camera.fy**2)).T
        a = np.sqrt(xx + 1e-6)
        rays = (evidence.pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
        self._data = np.column_stack(
            [(evidence.uv - 0.5) * size_mm, rays, a, xy / a, np.sqrt(np.maximum(yy - (xy / a) ** 2, 0))]
        )
        self._sample = self._data[np.linspace(0, len(evidence) - 1, min(len(evidence), _POINTS)).astype(np.intp)]
        angles = np.eye(UNKNOWNS)[ANGLES:]
        self._terms = np.vstack([angles, np.diff(angles, axis=0), np.eye(UNKNOWNS)[ZOOM:ANGLES]])
        self._means = self._terms[:, ZOOM]
        scales, weights = np.array(
            [_ANGLE] * HINGES
            + [_CHANGE] * (HINGES - 1)
            + [(10.0, 100 / (FOCAL_SPREAD if estimate_focal else 1e-5) ** 2)]
            + [(10.0, 100 * w) for w in _FAN]
        ).T
        self._scales, self._weights = scales**2, weights
        self._damping = np.diag(np.r_[[1 / self._size_mm.prod()] * 3, np.ones(UNKNOWNS - 3)] * _DAMP)

    def flat_sheets(self, origin_mm: np.ndarray, position_mm: np.ndarray, frame: np.ndarray, zoom: float) -> np.ndarray:
        sheets = np.zeros((_DIRECTIONS, ruled.WIDTH))
        spine = np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS
        along = np.column_stack([np.cos(spine), np.sin(spine)])
        length = np.abs(along) @ self._size_mm
        sheets[:, POSITION : POSITION + 3], sheets[:, FRAME : FRAME + 9], sheets[:, ZOOM] = (
            position_mm,
            frame.ravel(),
            zoom,
        )
        sheets[:, ruled.SPINE], sheets[:, ruled.LENGTH], sheets[:, ruled.ORIGIN :] = spine, length, origin_mm
        sheets[:, ruled.ROOT] = np.clip((along @ origin_mm / length + 0.5) * (HINGES + 1), 0, HINGES).astype(int)
        return np.vstack([sheets, _mirrored(sheets)])

    def start(self, points_mm: np.ndarray) -> np.ndarray:
        page = np.column_stack([self._data[:, :2], np.zeros(len(points_mm))])
        left, _, right = np.linalg.svd((points_mm - points_mm.mean(0)).T @ (page - page.mean(0)))
        left[:, 2] *= np.linalg.det(left @ right)
        sheets = self.flat_sheets(page.mean(0)[:2], points_mm.mean(0), left @ right, 1.0)
        return self.reflect(self._race(sheets, _FRESH)[0])

    def redirect(self, sheet: np.ndarray) -> np.ndarray:
        fresh = self.flat_sheets(
            sheet[ruled.ORIGIN :], sheet[POSITION : POSITION + 3], sheet[FRAME : FRAME + 9], sheet[ZOOM]
        )
        best = self._race(fresh, _FRESH)[0]
        return self._race(np.vstack([_reflections(sheet), _reflections(best)]), _FLIP)[0]

    def reflect(self, sheet: np.ndarray) -> np.ndarray:
        return self._race(_reflections(sheet), _FLIP)[0]

    def refine(self, sheet: np.ndarray, softness=(10, 3, 1, 1)) -> np.ndarray:
        return self._race(sheet[None], (softness,))[0]

    def fit(self, sheet: np.ndarray, template: Template) -> Fit:
        chain = ruled.chains(sheet[None])
        misfit = np.empty((1, len(self._data)))
        ruled.strip_equations(chain.rulings, chain.strips, sheet[ZOOM : ZOOM + 1], self._data, 1.0, misfit)
        xyz = ruled.bend_points(chain.rulings[0], chain.strips[0], (template.node_uv - 0.5) * self._size_mm)
        camera = replace(self._camera, fx=self._camera.fx * sheet[ZOOM], fy=self._camera.fy * sheet[ZOOM])
        return Fit(template, xyz, camera, misfit=misfit[0])

    def _race(self, sheets: np.ndarray, plan: tuple) -> np.ndarray:
        sheets = sheets.copy()
        for stage in plan:
            if isinstance(stage, int):
                sheets = sheets[:stage]
                continue
            for soft in stage:
                self._step(sheets, soft)
            if len(sheets) > 1:
                sheets = sheets[np.argsort(self.costs(sheets, stage[-1]))]
        return sheets

    def costs(self, sheets: np.ndarray, soft: float) -> np.ndarray:
        chain, misfit = ruled.chains(sheets), np.empty((len(sheets), len(self._sample)))
        ruled.strip_equations(chain.rulings, chain.strips, sheets[:, ZOOM].copy(), self._sample, 1.0, misfit)
        prior = np.log1p((sheets[:, :UNKNOWNS] @ self._terms.T - self._means) ** 2 / self._scales) @ self._weights
        return _TOLERANCE * soft * np.log1p(misfit / (_TOLERANCE * soft)).sum(1) + prior

    def _step(self, sheets: np.ndarray, soft: float) -> None:
        count = len(sheets)
        chain, misfit = ruled.chains(sheets), np.empty((count, len(self._sample)))
        sums = ruled.strip_equations(
            chain.rulings, chain.strips, sheets[:, ZOOM].copy(), self._sample, _TOLERANCE * soft, misfit
        )
        sums /= soft
        motions = chain.motions.reshape(count, -1, UNKNOWNS).transpose(0, 2, 1)
        values = sheets[:, :UNKNOWNS] @ self._terms.T - self._means
        weighted = self._terms.T * (self._weights / (self._scales + values**2))[:, None]
        matrix = motions @ (sums[..., :7, :7] @ chain.motions).reshape(count, -1, UNKNOWNS) + weighted @ self._terms
        downhill = motions @ sums[..., :7, 7].reshape(count, -1, 1) - weighted @ values[..., None]
        ruled.advance(sheets, np.linalg.solve(matrix + self._damping, downhill)[..., 0])


def _mirrored(sheets: np.ndarray) -> np.ndarray:
    """Sheets with near and far exchanged along the sightline to their origin."""
    result, position = sheets.copy(), sheets[:, POSITION : POSITION + 3]
    mirror = np.eye(3) - 2 * position[:, :, None] * position[:, None] / dot(position, position)[:, None, None]
    result[:, FRAME : FRAME + 9] = (mirror @ sheets[:, FRAME : FRAME + 9].reshape(-1, 3, 3) * (1, 1, -1)).reshape(-1, 9)
    result[:, ANGLES:UNKNOWNS] *= -1
    return result


def _reflections(sheet: np.ndarray) -> np.ndarray:
    """The sheet, its mirror image, and both with everything beyond one hinge mirrored, for the likeliest hinges."""
    chain, hinge = ruled.chains(sheet[None]), np.arange(HINGES)
    (x, y, cos, sin), beyond = chain.rulings[0].T[..., None], hinge >= sheet[ruled.ROOT]
    outer = chain.strips[0, hinge + beyond]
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
