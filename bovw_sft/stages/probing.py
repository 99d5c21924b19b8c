"""Further trials of one object, beyond those of training: on new views, at small sizes, and against the others."""

from dataclasses import replace
from itertools import count

import numpy as np

from bovw_sft.evaluation.grades import Tally
from bovw_sft.features.sift import extract
from bovw_sft.recognition.matcher import Matcher
from bovw_sft.recognition.trials import TrialView, run_trials
from bovw_sft.stages.context import Subject
from bovw_sft.stages.grading import passing, tally_of
from bovw_sft.stages.render import read_views

_SHRINKING, _TRIES = 0.8, 2  # from one size to the next; views at each
_LEAST_PX = 32
_EASY = {"max_tilt_deg": 30.0, "degradation": 0.3, "wrinkles": 0.0}
_TWIN_GAP = 0.25  # in merit, on the flat picture; within it a photo's bend and blur decide which page wins


def try_views(
    matcher: Matcher, numbers: dict[str, int], subject: Subject, views: int, batch: int = 0, **changes: float
) -> Tally:
    """Render validation views that nothing has seen, under changed settings. Each `batch` has views of its own."""
    config = subject.config
    settings = config.render.validation.model_copy(update={"bends": views, "cameras": 1, **changes})
    render = config.render.model_copy(update={"validation": settings})
    # With no shard under its key, a subject's views are drawn.
    unseen = replace(
        subject,
        config=config.model_copy(update={"render": render, "seed": config.seed + 1 + batch}),
        keys={"render": ""},
    )
    shown = (
        TrialView(view.pixels, extract(view.pixels, config.extract), view.surface, view.camera, view.visible, False)
        for view in read_views(unseen, "validation", colour=False)
    )
    trials = run_trials(matcher, subject.content, shown)
    return tally_of(trials, passing(trials, matcher.model, numbers), matcher.model, views)


def shrink(matcher: Matcher, numbers: dict[str, int], subject: Subject, from_px: float) -> Tally:
    """Show the object clearly at ever smaller sizes, until it is missed in every view of one size."""
    tally = Tally(np.empty(0), np.empty(0, bool), 0)
    for step in count(1):
        size_px = max(round(from_px * _SHRINKING**step), _LEAST_PX)
        tried = try_views(matcher, numbers, subject, _TRIES, step, min_size_px=size_px, max_size_px=size_px, **_EASY)
        tally += tried
        if size_px == _LEAST_PX or not tried.found.any():
            break
    return tally


def passing_for(matcher: Matcher, number: int) -> tuple[set[int], set[int]]:
    """The other objects that pass on this one's flat picture, and those of them that fit it as well as it does itself.

    Training's trials leave the latter out, and do not try every pair after the catalogue has grown.
    """
    grey = matcher.picture(number)
    hypotheses = matcher.hypotheses(extract(grey, matcher.model.config.extract))
    others = [it for it in matcher.verify(grey, [h for h in hypotheses if h.number != number]) if it.accepted]
    own = matcher.verify(grey, [h for h in hypotheses if h.number == number]) if others else []
    best = max((it.fit.evidence.merit for it in own if it.accepted), default=np.inf)
    return {it.number for it in others}, {it.number for it in others if it.fit.evidence.merit > best - _TWIN_GAP}
