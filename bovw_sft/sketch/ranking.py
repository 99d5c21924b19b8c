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
        self._picture = lru_cache(_KEPT_PICTURES)(lambda row: Picture(index.edges[row], index.size_px[row]))

    def rank(self, sketch: EdgePoints, options: SearchOptions) -> list[Hit]:
        """The best `options.top`, best first."""
        index, method = self._index, METHODS[options.method]
        query = Polynomials(sketch, index.features, method.sweep)
        found = _hits(sketch, search(query, index.codes, max(options.top, options.candidates)))
        hits, rest = found[: options.candidates], found[options.candidates :]
        fitter = Fitter(sketch, np.random.default_rng(0)) if method.fits else None
        fitted = partial(self._fitted, fitter, [self._picture(hit.row) for hit in hits])
        hits = _sorted(fitted(hits))

        if index.appearance is not None if options.expand is None else options.expand:
            seeds = np.array([hit.row for hit in hits[:SEEDS]])
            alike = resemblance(index, seeds)
            newcomers = np.setdiff1d(best(alike, _NEWCOMERS), [hit.row for hit in hits])
            hits += fitted(_hits(sketch, locate(query, index.codes, newcomers)))
            rest = [hit for hit in rest if hit.row not in newcomers]
            alike[seeds] = 1
            share = _EXPANSION_SHARE if method.fits else 1.0
            hits = _sorted([replace(it, score=(1 - share) * it.score + share * float(alike[it.row])) for it in hits])

        # Pictures beyond the candidates keep the scan's order, with their scores scaled to follow on.
        scale = min(hits[-1].score / rest[0].score, 1.0) if rest and rest[0].score else 1.0
        return (hits + [replace(hit, score=min(hit.score * scale, hits[-1].score)) for hit in rest])[: options.top]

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


def _sorted(hits: list[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: -hit.score)
