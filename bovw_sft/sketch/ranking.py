"""One query from end to end: the scan, the fit of its best candidates, and query expansion."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from bovw_sft.sketch.expansion import SEEDS, resemblance
from bovw_sft.sketch.fitting import Fitter, Picture
from bovw_sft.sketch.index import SketchIndex
from bovw_sft.sketch.methods import METHODS, SearchOptions
from bovw_sft.sketch.points import EdgePoints
from bovw_sft.sketch.polynomial import Polynomials
from bovw_sft.sketch.search import Located, best, locate, search

_KEPT_PICTURES = 1024  # 64 kB each
_GLANCES = 5  # for each candidate, so many of the scan's best are looked at roughly
_NEWCOMERS = 100  # that expansion may add to the candidates
_EXPANSION_SHARE = 0.3  # of a fitted score; the published method replaces its scores instead


@dataclass(frozen=True)
class Hit:
    """Positions are in long sides of the picture, from its centre."""

    row: int
    score: float
    box: np.ndarray  # (4,)
    mirrored: bool
    strokes: Callable[[], np.ndarray]  # (N, 2)


class Ranker:
    """Ranks an index's pictures. It may be called from several threads at once."""

    def __init__(self, index: SketchIndex) -> None:
        self._index = index
        self._picture = lru_cache(_KEPT_PICTURES)(self._stored)

    def rank(self, sketch: EdgePoints, options: SearchOptions) -> list[Hit]:
        """The best `options.top`, best first."""
        index, method = self._index, METHODS[options.method]
        query = Polynomials(sketch, index.features, method.sweep)
        fitter = Fitter(sketch, np.random.default_rng(0)) if method.fits else None
        glanced = _GLANCES * options.candidates
        found = _hits(sketch, search(query, index.codes, max(options.top, glanced)))
        if fitter and len(found) > options.candidates:
            glances = [
                replace(it, score=(it.score + fitter.glance(self._stored(it.row))) / 2) for it in found[:glanced]
            ]
            found = _followed(_sorted(glances), found[glanced:])
        hits, rest = found[: options.candidates], found[options.candidates :]
        fitted = partial(self._fitted, fitter, [self._picture(hit.row) for hit in hits])
        hits = _sorted(fitted(hits))

        if index.appearance is not None if options.expand is None else options.expand:
            seeds = np.array([hit.row for hit in hits[:SEEDS]])
            alike = resemblance(index, seeds)
            newcomers = np.setdiff1d(best(alike, _NEWCOMERS), [hit.row for hit in hits])
            hits += fitted(_hits(sketch, locate(query, index.codes, newcomers)))
            rest = [hit for hit in rest if hit.row not in newcomers]
            alike[seeds] = 1 - 1e-4 * np.arange(len(seeds))  # they stay first, and in their order
            share = _EXPANSION_SHARE if method.fits else 1.0
            hits = _sorted([replace(it, score=(1 - share) * it.score + share * float(alike[it.row])) for it in hits])

        return _followed(hits, rest)[: options.top]

    def _stored(self, row: int) -> Picture:
        return Picture(self._index.edges[row], self._index.size_px[row])

    def _fitted(self, fitter: Fitter | None, peers: list[Picture], hits: list[Hit]) -> list[Hit]:
        if not fitter or not hits:
            return hits
        fits = fitter.fit([self._picture(hit.row) for hit in hits], peers)
        return [
            Hit(hit.row, fit.score, fit.bend.box, fit.mirrored, partial(fitter.strokes, fit))
            if fit
            else replace(hit, score=0.0)
            for hit, fit in zip(hits, fits, strict=True)
        ]


def _hits(sketch: EdgePoints, located: Located) -> list[Hit]:
    halves = np.abs(located.stretches) * sketch.extent / 2
    boxes = np.hstack([located.shifts - halves, located.shifts + halves])
    columns = located.rows.tolist(), located.scores.clip(0, 1).tolist(), boxes, located.stretches, located.shifts
    return [
        Hit(row, score, box, bool(stretch[0] < 0), partial(_posed, sketch, stretch, shift))
        for row, score, box, stretch, shift in zip(*columns, strict=True)
    ]


def _posed(sketch: EdgePoints, stretch: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return sketch.xy * stretch + shift


def _followed(hits: list[Hit], rest: list[Hit]) -> list[Hit]:
    """Pictures that a stage did not look at keep their order, with their scores scaled to follow on."""
    last = hits[-1].score
    scale = 0.999 * last / rest[0].score if rest and rest[0].score else 0.0
    return hits + [replace(hit, score=hit.score * scale) for hit in rest]


def _sorted(hits: list[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: -hit.score)
