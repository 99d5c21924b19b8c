"""Spread a ruled sheet from the matches over the whole page: round bends, across creases and past hidden parts."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.geometry import Camera
from bovw_sft.shape.evidence import Evidence
from bovw_sft.shape.paper import PaperProblem
from bovw_sft.shape.solver import Fit
from bovw_sft.shape.survey import COARSE, Surveyor
from bovw_sft.shape.template import Template

_TURNS = 5
_STILL = 0.015  # of the page's size in the photo: the sheet has settled once no node moves further in a turn
_KNOWN_POINTS = 120  # few enough that a dozen new matches can pull the sheet their way
# A leap holds if the joined sheet explains this share of the known points, and this share and number of the new ones.
_LEAP_KEEPS, _LEAP_GAINS, _FEWEST_LEAPED = 0.7, 0.4, 6


@dataclass(frozen=True)
class Growth:
    """What stays the same while a sheet grows."""

    size_mm: tuple[float, float]
    template: Template
    surveyor: Surveyor
    camera: Camera
    estimate_focal: bool

    def run(self, matches: Evidence, points_mm: np.ndarray) -> tuple[Evidence, Fit, np.ndarray]:
        """Start from matches and their rough positions (N, 3).

        Returns the evidence gathered, the sheet that explains it, and that sheet's nodes with lost ends tucked away.
        """
        paper = self._problem(matches)
        sheet = paper.start(points_mm)
        sheet, evidence, fit = self._spread(sheet, paper.fit(sheet, self.template), matches.uv)
        if leaped := self._leap(sheet, fit, evidence[fit.agrees]):
            sheet, evidence, fit = self._spread(*leaped)
        paper = self._problem(evidence)
        return evidence, fit, paper.fit(paper.tucked(sheet, fit.agrees), self.template).xyz_mm

    def _leap(self, sheet: np.ndarray, fit: Fit, known: Evidence) -> tuple[np.ndarray, Fit, np.ndarray] | None:
        """A sheet that also holds a part that growing did not reach, and the places where it is right."""
        known = known.thinned(_KNOWN_POINTS)
        found = self.surveyor.leap(fit, known, COARSE)
        if len(found) < _FEWEST_LEAPED:
            return None
        paper = self._problem(known + found)
        sheet = paper.join(sheet)
        fit = paper.fit(sheet, self.template)
        # Matches on another copy of the page agree among themselves, but no one sheet holds them and the known part.
        kept, gained = np.split(fit.agrees, [len(known)])
        if kept.mean() < _LEAP_KEEPS or gained.mean() < _LEAP_GAINS or gained.sum() < _FEWEST_LEAPED:
            return None
        self.surveyor.keep(found[gained])
        return sheet, fit, (known + found).uv[fit.agrees]

    def _spread(self, sheet: np.ndarray, fit: Fit, known_uv: np.ndarray) -> tuple[np.ndarray, Evidence, Fit]:
        for turn in range(_TURNS):
            evidence = self.surveyor.measure(fit, known_uv, COARSE)
            paper = self._problem(evidence)
            sheet = paper.refine(sheet)
            sheet = paper.reflect(sheet) if turn % 2 else paper.redirect(sheet)
            before, fit = fit, paper.fit(sheet, self.template)
            known_uv = evidence.uv[fit.agrees]
            pixels = fit.camera.project(fit.xyz_mm)
            if np.abs(pixels - before.camera.project(before.xyz_mm)).max() < _STILL * np.ptp(pixels, axis=0).max():
                break
        return sheet, evidence, fit

    def _problem(self, evidence: Evidence) -> PaperProblem:
        return PaperProblem(self.size_mm, evidence, self.camera, self.estimate_focal)
