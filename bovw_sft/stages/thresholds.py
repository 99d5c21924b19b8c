"""The thresholds stage: try a draft of the index on the validation and decoy views, learn from that, and publish."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import compress

import numpy as np

from bovw_sft.features.keypoints import Features
from bovw_sft.features.sift import extract
from bovw_sft.recognition.calibration import first_decision, learn_decision
from bovw_sft.recognition.copies import find_originals
from bovw_sft.recognition.decision import Decision
from bovw_sft.recognition.gallery import Gallery
from bovw_sft.recognition.index import Index, Listing, Model
from bovw_sft.recognition.matcher import Matcher
from bovw_sft.recognition.trials import Trials, TrialView, run_trials
from bovw_sft.retrieval.combined_set import CombinedSet
from bovw_sft.retrieval.inverted_file import build_inverted_file
from bovw_sft.retrieval.vocabulary import Vocabulary
from bovw_sft.stages.context import Run, Subject
from bovw_sft.stages.ctds import Entry, template_descriptor
from bovw_sft.stages.grading import Doubtful
from bovw_sft.stages.render import read_views
from bovw_sft.stages.reuse import for_each_object, load_for_object, load_once
from bovw_sft.stages.tds import Frequencies, Words
from bovw_sft.store.artifact import Artifact, Writer
from bovw_sft.synthesis.crumpling import crumple


def build(run: Run, out: Writer) -> None:
    with run.scratch("draft") as draft:
        draft.save(_draft(run))
    model = run.artifact("draft").load(Model, mapped=True)
    # Any new page moves every cosine, through the IDF.
    basis = run.artifact("tds").seal.checksum if model.combined_set else ""
    work, look_alikes = partial(_try, run.artifact("draft"), run.artifact("tds")), partial(_look_alikes, model.decision)
    trials = list(for_each_object(run, out, "trials", Trials, work, basis, look_alikes))
    decision = learn_decision(trials, model.contents, run.config)
    out.save(decision)
    out.save(Doubtful.of(trials, replace(model, decision=decision)), "doubtful")
    with run.publish() as index:
        index.save(Index(replace(model, decision=decision, originals=find_originals(model.gallery)), _listing(run)))


def published_ids(index: Artifact) -> list[str]:
    return index.load(Listing, "listing").ids


def _draft(run: Run) -> Model:
    vocabulary, tds = run.artifact("vocab").load(Vocabulary), run.artifact("tds")
    entries = [load_for_object(run.artifact("ctds"), "entries", Entry, it, mapped=True) for it in run.subjects]
    combined_set = None
    if run.config.query.ranking == "cosine":
        vectors = (template_descriptor(tds, it, entry.chosen) for it, entry in zip(run.subjects, entries, strict=True))
        combined_set = CombinedSet.of(vectors, load_once(tds, Frequencies).idf)
    return Model(
        run.config,
        [subject.content for subject in run.subjects],
        vocabulary,
        build_inverted_file([entry.postings for entry in entries], len(vocabulary)),
        combined_set,
        Gallery.of([entry.portrait for entry in entries]),
        first_decision(run.config, len(entries)),
    )


def _look_alikes(decision: Decision, trials: Trials) -> list[str]:
    """The objects that were taken for a new one. It has yet to be tried on their views, where it may pass for them."""
    return list(compress(trials.candidate, decision.odds(trials.evidence) > 0))


def _listing(run: Run) -> Listing:
    rows = [(number, item) for number, subject in enumerate(run.subjects) for item in run.items(subject)]
    return Listing(
        np.array([number for number, _ in rows]),
        [item.id for _, item in rows],
        np.array([item.size_mm for _, item in rows]),
        [item.size_source for _, item in rows],
        [json.dumps(item.metadata) for _, item in rows],
    )


@lru_cache(maxsize=1)
def _matcher(draft: Artifact) -> Matcher:
    return Matcher(draft.load(Model, mapped=True))


def _try(draft: Artifact, tds: Artifact, subject: Subject) -> Trials:
    words = iter(load_for_object(tds, "words", Words, subject).validation)  # those views come first
    with subject.shard("extract").open() as stored:
        views = (
            TrialView(it.pixels, features, it.surface, it.camera, it.visible, split == "decoy", next(words, None))
            for split in ("validation", "decoy")
            for it, features in zip(read_views(subject, split, colour=False), stored.each(Features, split), strict=True)
        )
        return run_trials(_matcher(draft), subject.content, _with_crumpled(views, subject))


def _with_crumpled(views: Iterable[TrialView], subject: Subject) -> Iterator[TrialView]:
    """Where wrinkles are wanted, the two largest validation views and the largest decoy come again, crumpled."""
    largest: dict[bool, list[TrialView]] = {False: [], True: []}
    for view in views:
        yield view
        ranked = sorted([*largest[view.decoy], view], key=lambda it: -it.size_px * it.visible)
        largest[view.decoy] = ranked[: 1 if view.decoy else 2]
    for at, view in enumerate(largest[False] + largest[True] if subject.config.render.validation.wrinkles else ()):
        grey = crumple(view.grey, view.size_px, subject.rng("crumple", at))
        yield replace(view, grey=grey, features=extract(grey, subject.config.extract), words=None)
