"""Measure the photo through a fitted surface, searching more widely the further a place is from what is known."""

from dataclasses import dataclass

import cv2
import numpy as np

from bovw_sft.shape.border import align_border, page_border
from bovw_sft.shape.evidence import Evidence
from bovw_sft.shape.leap import leap
from bovw_sft.shape.patches import Alignment, PageLevel, align_patches, page_level
from bovw_sft.shape.sighting import Sighting
from bovw_sft.shape.solver import Fit
from bovw_sft.shape.view import Pyramid, SurfaceView

_GAP_CELLS = 64  # along the page's long side
_REACH = 0.3  # how far off the surface may be, for each millimetre from a known place
_RADIUS = 6  # texels, half a patch
# In extents of the page:
_BORDER_SLACK = 0.01  # how far off the border may be even beside a known place
_NEAR = 0.03
_LOST = 0.1
_HORIZON = 0.3  # beyond it a patch that matches is more likely chance
_COVER = 0.12  # a place is covered if a missed patch is this near ...
_CLEAR = 0.05  # ... and every found one this much further
_LOST_SHARE, _LOST_PATCHES = 0.2, 12  # less than this of the texture is not worth a leap
_MATCHES, _MATCH_SLACK_PX = 200, 1.5  # the patches measure the same places better, so matches only steady them
_PHOTO_DETAIL = 0.9  # texels a photo pixel, at most


@dataclass(frozen=True)
class Detail:
    """How closely to look."""

    texels: int  # the page's resolution, as the square root of its area
    slack: float  # the model's own error, added to every measurement, as a share of the page's extent


COARSE = Detail(120, 0.002)  # for ruled sheets, which are off by half a millimetre on A4
FINE = Detail(250, 0.0008)


class Surveyor:
    """Measures one sighting again and again as its surface improves."""

    def __init__(self, sighting: Sighting, matches: Evidence) -> None:
        self._sighting, self._matches = sighting, matches.thinned(_MATCHES).loosened(_MATCH_SLACK_PX)
        self._size_mm = np.array(sighting.size_mm)
        self._extent_mm = float(np.sqrt(self._size_mm.prod()))
        # The outline of a mesh's texture is as often a seam as a border.
        self._border = None if sighting.template else page_border(sighting.page, sighting.mask, sighting.size_mm)
        self._levels: dict[Detail, PageLevel] = {}
        self._cells = np.ceil(self._size_mm * _GAP_CELLS / self._size_mm.max()).astype(np.intp)
        self._patches = Alignment(Evidence.none(), None, np.empty((0, 2)))
        self.photo = Pyramid(sighting.photo)

    def measure(self, fit: Fit, known_uv: np.ndarray, detail: Detail) -> Evidence:
        """Patches, the border and the matches. `known_uv` (K, 2) are places where the fit is known to be right."""
        view = SurfaceView(fit, self.photo)
        level = self._level(detail, fit.px_per_mm)
        gaps_mm = self._gaps_mm(known_uv)
        gap_mm = gaps_mm[self._cell(level.uv)]
        radii = np.minimum(1 + _REACH * gap_mm * level.size[0] / self._size_mm[0], _RADIUS).astype(np.intp)
        radii[gap_mm > _HORIZON * self._extent_mm] = 0
        self._patches = align_patches(level, view, radii, gap_mm < _NEAR * self._extent_mm)
        evidence = self._patches.evidence
        if self._border is not None:
            reach_mm = _BORDER_SLACK * self._extent_mm + _REACH * gaps_mm[self._cell(self._border.uv)]
            evidence += align_border(self._border, view, reach_mm, self._patches.tone)
        return (evidence + self._matches).loosened(detail.slack * self._extent_mm * fit.px_per_mm)

    def leap(self, fit: Fit, known: Evidence, detail: Detail) -> Evidence:
        """Matches in the textured part of the page that is far from all known places, if that part is large."""
        px_per_mm, gaps_mm = fit.px_per_mm, self._gaps_mm(known.uv)
        uv = self._level(detail, px_per_mm).uv
        gap_mm = gaps_mm[self._cell(uv)]
        lost = gap_mm > _LOST * self._extent_mm
        if not len(known) or lost.sum() < max(_LOST_SHARE * len(uv), _LOST_PATCHES):
            return Evidence.none()
        found = leap(self._sighting, uv[lost], known, px_per_mm)
        return found[gaps_mm[self._cell(found.uv)] > _NEAR * self._extent_mm]

    def covered(self, uv: np.ndarray) -> np.ndarray:
        """Whether something else hides page points (N, 2): the last measurement missed all the print round them."""
        cell = self._cell(uv)
        missed_mm, found_mm = (self._gaps_mm(at)[cell] for at in (self._patches.missed_uv, self._patches.evidence.uv))
        return (missed_mm < _COVER * self._extent_mm) & (found_mm > missed_mm + _CLEAR * self._extent_mm)

    def keep(self, matches: Evidence) -> None:
        """Count these matches in every later measurement."""
        self._matches += matches

    def _gaps_mm(self, known_uv: np.ndarray) -> np.ndarray:
        """The distance from each cell of the page to the nearest known place."""
        unknown = np.ones(self._cells[::-1], np.uint8)
        unknown[self._cell(known_uv)] = 0
        return np.minimum(cv2.distanceTransform(unknown, cv2.DIST_L2, 3) / _GAP_CELLS, 1) * self._size_mm.max()

    def _level(self, detail: Detail, px_per_mm: float) -> PageLevel:
        if detail not in self._levels:
            width, height = self._size_mm * min(detail.texels / self._extent_mm, _PHOTO_DETAIL * px_per_mm)
            self._levels[detail] = page_level(self._sighting.page, self._sighting.mask, (round(width), round(height)))
        return self._levels[detail]

    def _cell(self, uv: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cols, rows = np.minimum(np.maximum(uv * self._cells, 0), self._cells - 1).astype(np.intp).T
        return rows, cols
