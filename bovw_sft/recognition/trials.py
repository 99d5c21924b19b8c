"""Trials: verifications on synthetic views, where it is known which answers are right."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bovw_sft.features.backprojection import back_project
from bovw_sft.features.keypoints import Features
from bovw_sft.geometry import Camera, Surface
from bovw_sft.recognition.matcher import Matcher
from bovw_sft.recognition.search import Candidate, are_rivals
from bovw_sft.retrieval.ranking import match_exhaustively
from bovw_sft.sft.evidence import Evidence

LEAST_VISIBLE = 0.25  # an object of which less shows need not be found
_IN_PLACE = 0.1  # of the long side: how far a right fit may be from the truth
_COSINE_RIVALS = 2
_TWIN_GAP = 1.0  # in log-odds; two files of one page fit a view within about half of this


@dataclass(frozen=True)
class TrialView:
    grey: np.ndarray
    features: Features
    surface: Surface
    camera: Camera
    visible: float
    decoy: bool
    words: np.ndarray | None = None  # of its features, if they are known

    @property
    def size_px(self) -> float:
        return float(np.ptp(self.camera.project(self.surface.xyz_mm), axis=0).max())


@dataclass(frozen=True)
class Trials:
    """The verifications on one object's validation and decoy views. Arrays are (T,) unless stated."""

    view: np.ndarray  # int64
    candidate: list[str]  # the content hash of the object that was tried
    right: np.ndarray  # bool; at most one a view
    staged: np.ndarray  # bool: a decoy, or a rival that would be wrong only if the true page were a stranger
    retrieval: np.ndarray  # its cosine, or its seed's support
    evidence: np.ndarray  # (T, E)
    size_px: np.ndarray  # (V,) of the object in each validation view that shows enough of it, else 0


def run_trials(matcher: Matcher, content: str, views: Iterable[TrialView]) -> Trials:
    """Query with each view of one object. A look-alike that is verified there counts as wrong even if it loses to the
    true page, since it would have won had that page been a stranger. The object's twins do not count."""
    contents = matcher.model.contents
    own, rows, sizes_px, contests = bisect_left(contents, content), [], [], []
    for at, view in enumerate(views):
        shows = not view.decoy and view.visible >= LEAST_VISIBLE
        if not view.decoy:
            sizes_px.append(shows * view.size_px)
        candidates, retrieval = _verify(matcher, own, view)
        tried = [c for c in candidates if c.number != own or view.decoy]
        placed = [c for c in candidates if c.number == own and shows and _in_place(c, view, matcher)]
        right = max(placed, key=lambda c: c.odds, default=None)
        if right and right.accepted:
            contests.append({c.number for c in tried if c.accepted and c.odds > right.odds - _TWIN_GAP})
        for c in [*tried, right] if right else tried:
            score = c.support if retrieval is None else retrieval[c.number]
            staged = c is not right and (
                c.number == own or (right is not None and are_rivals(right, c, view.grey.shape))
            )
            rows.append((at, contents[c.number], c is right, staged, score, c.fit.evidence))
    twins = {contents[number] for number in _twins(contests)}
    rows = [row for row in rows if row[1] not in twins]
    view_numbers, names, rights, staging, scores, evidence = zip(*rows, strict=True) if rows else [()] * 6
    return Trials(
        np.array(view_numbers, np.int64),
        list(names),
        np.array(rights, bool),
        np.array(staging, bool),
        np.array(scores, float),
        np.array(evidence, float).reshape(-1, len(Evidence._fields)),
        np.array(sizes_px, float),
    )


def _twins(contests: list[set[int]]) -> list[int]:
    """The objects that fit most of the views as well as the true page does, given those that do so in each view.

    They are that page in another file, size or trim. To call them wrong would teach that no fit can be trusted.
    """
    ties = Counter(number for contest in contests for number in contest)
    return [number for number, count in ties.items() if 2 * count > len(contests)]


def _verify(matcher: Matcher, own: int, view: TrialView) -> tuple[list[Candidate], np.ndarray | None]:
    """The candidates and, when ranking by cosine, every object's. The true object is verified whatever its rank."""
    model = matcher.model
    if model.combined_set is None:
        # The others are verified apart from the true page, as they would be if it were unknown.
        hypotheses = matcher.hypotheses(view.features)
        groups = ([h for h in hypotheses if (h.number == own) == mine] for mine in (True, False))
        return [candidate for group in groups for candidate in matcher.verify(view.grey, group)], None
    cosines = matcher.similarities(view.features, view.words)
    rivals = _COSINE_RIVALS if model.config.thresholds.rule == "false-detections" else 0
    numbers = sorted({own, *np.argsort(-cosines)[:rivals].tolist()})
    hypotheses = [match_exhaustively(view.features, model.vocabulary, model.inverted_file, n) for n in numbers]
    return matcher.verify(view.grey, hypotheses), cosines


def _in_place(candidate: Candidate, view: TrialView, matcher: Matcher) -> bool:
    fit = candidate.fit
    frames = np.column_stack([fit.pixels, np.ones_like(fit.pixels)])
    rows, truth = back_project(frames, view.surface, view.camera, matcher.model.gallery.extent(candidate.number))
    return bool(2 * np.count_nonzero(np.linalg.norm(truth.xy - fit.xy[rows], axis=1) < _IN_PLACE) > len(frames))
