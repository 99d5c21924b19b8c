"""The last stage: fitting the sketch to the stored edges of the best candidates, and ranking them by that."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bovw_sft.sketch.bending import Bend, Elastic
from bovw_sft.sketch.likeness import LooseSketch, describe_box
from bovw_sft.sketch.placing import COARSE, FINE, Stencils, poses_of
from bovw_sft.sketch.points import EdgePoints, bounding_box

_PLACEMENTS = 3  # that are bent, in each picture
_FIRM = 0.3  # the weight of the edges that bound a picture's subject
_BEND_SHARE = 0.2  # of a score; the rest is likeness, whose values lie closer together
_PART_COST = 0.06  # what likeness loses when it is to a part of the picture, which had many parts to offer
# A subject that resembles many other candidates also resembles most sketches of its kind, and is marked down for that.
_PEERS, _NEIGHBOURS, _COMMON, _COMMON_COST = 400, 30, 0.8, 0.5


class Picture:
    """A candidate. What it works out depends on no sketch, so it is worth keeping between queries."""

    def __init__(self, packed: np.ndarray, size_px: np.ndarray) -> None:
        self._packed, self.size_px = packed, size_px

    def edges(self) -> EdgePoints:
        return EdgePoints.unpacked(self._packed)

    @cached_property
    def subject(self) -> np.ndarray:
        """`describe_box` of the box around all its firm edges."""
        edges = self.edges()
        if not len(edges.xy):
            return describe_box(edges, np.zeros(4))
        return describe_box(edges, bounding_box(edges.xy[edges.weight >= min(_FIRM, edges.weight.max() / 2)]))


@dataclass(frozen=True)
class Fit:
    score: float  # from 0 to 1
    bend: Bend
    mirrored: bool


class Fitter:
    """One sketch, ready to be fitted."""

    def __init__(self, sketch: EdgePoints, rng: np.random.Generator) -> None:
        self._poses = poses_of(sketch)
        self._stencils = Stencils(self._poses, FINE)
        self._rough_stencils = Stencils(self._poses[:2], COARSE)
        self._elastics = [Elastic(pose) for pose in self._poses]
        self._loose = LooseSketch(sketch, rng)

    def glance(self, picture: Picture) -> float:
        """A rough score of the sketch's best place, unbent, in a tenth of the time of a fit."""
        return float(sum(place.score for place in self._rough_stencils.place(picture.edges(), picture.size_px, 1)))

    def fit(self, pictures: Sequence[Picture], peers: Sequence[Picture]) -> list[Fit | None]:
        """None where no edge matches the sketch. `peers` are the query's best candidates, best first."""
        subjects, peers = np.array([picture.subject for picture in pictures]), peers[:_PEERS]
        resemblance = subjects @ (subjects if pictures == peers else np.array([peer.subject for peer in peers])).T
        resemblance[resemblance > 1 - 1e-4] = 0  # itself, or a copy
        commonness = np.sort(resemblance, axis=1)[:, -_NEIGHBOURS:].sum(axis=1) / _NEIGHBOURS
        costs = _COMMON_COST * np.maximum(commonness - _COMMON, 0)
        return list(map(self._fit, pictures, self._loose.likeness(subjects), costs))

    def _fit(self, picture: Picture, subject_likeness: np.ndarray, cost: float) -> Fit | None:
        edges = picture.edges()
        placements = self._stencils.place(edges, picture.size_px, _PLACEMENTS)
        if not placements:
            return None
        bend = max((self._elastics[place.pose].bend(edges, place) for place in placements), key=lambda it: it.score)
        mirrored = self._poses[bend.placement.pose].mirrored
        part = self._loose.likeness(describe_box(edges, bend.box)[None])[0, int(mirrored)]
        likeness = max(part - _PART_COST, (part + subject_likeness.max()) / 2 - cost, 0)
        return Fit(float(_BEND_SHARE * bend.score + likeness) / (1 + _BEND_SHARE), bend, mirrored)

    def strokes(self, fit: Fit) -> np.ndarray:
        """(N, 2) the bent sketch, in long sides from the picture's centre."""
        return self._elastics[fit.bend.placement.pose].strokes(fit.bend)
