"""Which pages each frame of a video shows.

Optical flow turns a tracked page into matches, which then pass the same verification as any hypothesis. That is done
in every frame, or in every other while the flow loses almost nothing. The whole frame is searched only now and then,
and whenever a track weakens.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from bovw_sft.features.sift import enlarged, extract
from bovw_sft.recognition.matcher import Matcher
from bovw_sft.recognition.placement import Placement
from bovw_sft.recognition.search import Candidate, are_rivals, winners
from bovw_sft.retrieval.ranking import Hypothesis
from bovw_sft.tracking.flow import Flow, FlowFrame, follow, spread_out
from bovw_sft.tracking.steady import SteadyWarp

_SEARCH_EVERY = 10  # frames, while every track is sound
_SEARCHES_AFTER_LOSS = 4  # frames, since a page that goes is often uncovering another
_WEAKENING = 1.5  # fall in log-odds since the last search that calls for another: a look-alike may have taken over
_MOST_UNVERIFIED = 2  # frames for which flow alone may carry a page through blur or glare
_CARRYING_SHARE = 0.5  # of its points that the flow must then keep
_TRUSTED_SHARE = 0.9  # of its points that it must keep for a page that was just verified to skip a frame
_REMEMBERED = 30  # frames for which a lost page keeps its id
_SAME_SHEET, _RETURNING = 0.25, 1.0  # in page sizes: how far a page may be found from its track, and from a lost one
_FEWEST_POINTS = 4


@dataclass(frozen=True)
class Track:
    id: int
    candidate: Candidate  # its last verification
    placement: Placement  # in the last frame that showed it, as fitted
    warp: SteadyWarp
    xy: np.ndarray  # (N, 2) the page points to follow
    peak_odds: float  # since the last search
    unverified: int = 0  # frames in a row


@dataclass
class _Lead:
    """What the new frame says about a track."""

    track: Track
    flow: Flow | None = None  # None for a track that was lost earlier
    candidate: Candidate | None = None
    trusted: bool = False  # its verification was skipped

    @property
    def sound(self) -> bool:
        return self.trusted or (self.candidate is not None and self.candidate.odds > self.track.peak_odds - _WEAKENING)


class Tracker:
    """The state of one video. A `thorough` tracker skips no verification, which gives a 3D fit a better start."""

    def __init__(self, matcher: Matcher, thorough: bool) -> None:
        self._matcher, self._thorough = matcher, thorough
        self._ids = itertools.count(1)
        self._tracks: list[Track] = []
        self._lost: list[Track] = []
        self._previous: FlowFrame | None = None
        self._shape: tuple[int, ...] = ()
        self._since_search = self._searches_owed = 0

    def step(self, pixels: np.ndarray) -> list[Track]:
        """The pages in the next grey frame, best first."""
        config = self._matcher.model.config
        grey = enlarged(pixels, config.extract)
        if grey.shape != self._shape:
            self._shape, self._tracks, self._lost = grey.shape, [], []
        frame = FlowFrame.of(grey)
        leads = self._follow(grey, frame)
        self._previous, self._since_search = frame, self._since_search + 1

        due = self._since_search >= _SEARCH_EVERY or self._searches_owed > 0
        search = due or not leads or not all(lead.sound for lead in leads)
        found = self._matcher.detect(grey, extract(grey, config.extract)) if search else []
        if search:
            self._since_search, self._searches_owed = 0, max(self._searches_owed - 1, 0)
        leads += [_Lead(track) for track in self._lost]
        newcomers = self._assign(found, leads)

        tracks = [self._start(candidate, next(self._ids)) for candidate in newcomers]
        shown = newcomers + [lead.candidate for lead in leads if lead.candidate]
        self._lost = []
        for lead in leads:
            if track := self._continue(lead, shown, search):
                tracks.append(track)
                continue
            if lead.flow:
                self._searches_owed = _SEARCHES_AFTER_LOSS
            if lead.track.unverified < _REMEMBERED:
                self._lost.append(replace(lead.track, unverified=lead.track.unverified + 1))
        self._tracks = sorted(tracks, key=lambda track: -track.candidate.odds)
        return self._tracks

    def _follow(self, grey: np.ndarray, frame: FlowFrame) -> list[_Lead]:
        """Verify each track where the flow puts it. Counting inliers alone cannot, since flow makes its own."""
        leads = []
        for track in self._tracks:
            assert self._previous is not None
            flow = follow(self._previous, frame, track.xy, track.warp.on_page)
            trusted = flow.kept >= _TRUSTED_SHARE and not (self._thorough or track.unverified)
            leads.append(lead := _Lead(track, flow, trusted=trusted))
            if not lead.trusted and len(flow.matches) >= _FEWEST_POINTS and self._matcher.model.config.query.appearance:
                verified = self._matcher.verify(grey, [Hypothesis(track.candidate.number, flow.matches)])
                lead.candidate = max((it for it in verified if it.accepted), key=lambda it: it.odds, default=None)
        if len(leads) > 1:
            kept = {id(it) for it in winners([it.candidate for it in leads if it.candidate], grey.shape)}
            for lead in leads:
                lead.candidate = lead.candidate if id(lead.candidate) in kept else None
        return leads

    def _assign(self, found: list[Candidate], leads: list[_Lead]) -> list[Candidate]:
        """Give a search's pages to their tracks, nearest first, and return the rest.

        The search has compared each page with its look-alikes and a track has not, so the search decides between them.
        """
        pairs = []
        for (n, candidate), (m, lead) in itertools.product(enumerate(found), enumerate(leads)):
            if candidate.number == lead.track.candidate.number:
                warp = lead.track.warp.advanced(lead.flow, None) if lead.flow else lead.track.warp
                gap = warp.gap(self._place(candidate).warp)
                reach = _SAME_SHEET if lead.candidate or lead.trusted else _RETURNING
                if gap < reach or self._meets(lead.candidate, [candidate]):
                    pairs.append((lead.flow is None, gap, n, m))
        free, unmatched = dict(enumerate(found)), dict(enumerate(leads))
        for *_, n, m in sorted(pairs):
            if n in free and m in unmatched:
                candidate, lead = free.pop(n), unmatched.pop(m)
                if not lead.candidate or candidate.odds > lead.candidate.odds:
                    lead.candidate = candidate
        for lead in unmatched.values():
            if self._meets(lead.candidate, found):
                lead.candidate = None
        return list(free.values())

    def _meets(self, candidate: Candidate | None, others: list[Candidate]) -> bool:
        return candidate is not None and any(are_rivals(other, candidate, self._shape) for other in others)

    def _place(self, candidate: Candidate) -> Placement:
        return Placement.of(candidate, self._matcher.model.gallery.extent(candidate.number), self._shape)

    def _start(self, candidate: Candidate, number: int) -> Track:
        placement, fit = replace(self._place(candidate), track=number), candidate.fit
        warp = SteadyWarp.of(placement.warp, self._matcher.model.gallery.extent(candidate.number))
        patches = fit.xy[placement.inliers :]  # unlike a track's inliers, these were seen to look like the page
        xy = spread_out(patches if len(patches) >= _FEWEST_POINTS else fit.xy)
        return Track(number, candidate, placement, warp, xy, candidate.odds)

    def _continue(self, lead: _Lead, shown: list[Candidate], searched: bool) -> Track | None:
        """The track in the new frame, unless it is lost."""
        old, flow = lead.track, lead.flow
        if lead.candidate:
            new = self._start(lead.candidate, old.id)
            warp = old.warp.advanced(flow, new.placement.warp) if flow else new.warp
            return replace(new, warp=warp, peak_odds=new.peak_odds if searched else max(new.peak_odds, old.peak_odds))
        carried = flow is not None and flow.kept >= _CARRYING_SHARE and len(flow.matches) >= _FEWEST_POINTS
        if not (flow and carried) or old.unverified >= _MOST_UNVERIFIED:
            return None
        warp, xy = old.warp.advanced(flow, None), flow.matches.xy
        moved = replace(old.candidate, fit=replace(old.candidate.fit, xy=xy, pixels=flow.matches.pixels))
        if self._meets(moved, shown):
            return None
        placement = replace(old.placement, uv=xy / warp.extent, pixels=flow.matches.pixels, inliers=len(xy), warp=warp)
        return replace(old, placement=placement, warp=warp, xy=xy, unverified=old.unverified + 1)
