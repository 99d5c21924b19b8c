"""Scoring every object in every picture, by each retrieval method and by a whole index."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from time import thread_time
from typing import TypeVar

import cv2
import numpy as np

from bovw_sft.config import VocabSettings
from bovw_sft.evaluation.baselines import vgg
from bovw_sft.evaluation.baselines.cases import DROPPED
from bovw_sft.experiments.queries import Batch, Queries
from bovw_sft.experiments.steps import Step, Steps, saving
from bovw_sft.experiments.trained import Trained
from bovw_sft.features.keypoints import Features
from bovw_sft.features.sift import enlarged, extract
from bovw_sft.recognition.published import Published
from bovw_sft.retrieval.descriptor_sets import query_vector
from bovw_sft.stages.context import Subject
from bovw_sft.stages.judging import shots
from bovw_sft.stages.render import read_page
from bovw_sft.store.artifact import Artifact

Picture = TypeVar("Picture")

BASELINES = {"FV": "fisher_vectors", "VLAD": "vlad", "VT": "voting_templates"}  # of `baselines.retrieval`
_CNN_SOURCE_PX = 1280  # photos are read at this size, and reduced further for the network


@dataclass(frozen=True)
class Scores:
    values: np.ndarray  # (Q, N); higher is likelier
    seconds: np.ndarray  # (Q,) of one core
    verified: np.ndarray  # (Q,) hypotheses

    def __getitem__(self, rows: np.ndarray) -> "Scores":
        return Scores(self.values[rows], self.seconds[rows], self.verified[rows])

    @classmethod
    def joined(cls, artifacts: Iterable[Artifact]) -> "Scores":
        parts = [vars(artifact.load(cls)).values() for artifact in artifacts]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class _Vectors:
    rows: np.ndarray


def page_features(steps: Steps, subjects: Sequence[Subject]) -> list[Artifact]:
    """The `Features` of each page itself."""
    return steps.run(
        "pages", [Step((it.content, it.config.extract.model_dump()), saving(_page_features, it)) for it in subjects]
    )


def set_step(trained: Trained, name: str, queries: Queries) -> Step:
    """Cosines with the combined set or a base set."""
    return Step((name, trained.index.checksum, queries.key), saving(_by_set, trained, name, queries))


def baseline_step(name: str, pages: Sequence[Artifact], seed: int, queries: Queries) -> Step:
    """Scores by one of `BASELINES`."""
    return _page_step(BASELINES[name], pages, queries, seed)


def vocabulary_step(settings: VocabSettings, pages: Sequence[Artifact], seed: int, queries: Queries) -> Step:
    """Cosines with the first base set, over words that are learned from the pages alone."""
    return _page_step("bag_of_words", pages, queries, seed, settings)


def run_scores(steps: Steps, wanted: dict[str, Step], queries: Queries) -> dict[str, Scores]:
    """The time of each picture's features is included."""
    stored = [artifact.load(Scores) for artifact in steps.run("scores", list(wanted.values()))]
    timed = [Scores(it.values, it.seconds + queries.seconds, it.verified) for it in stored]
    return dict(zip(wanted, timed, strict=True))


def cnn_scores(steps: Steps, subjects: Sequence[Subject], queries: Queries) -> Scores:
    """The cosine of VGG16 descriptors, at the best of four turns of the page."""
    wanted = [Step((vgg.MODEL, it.content), saving(_describe_page, it)) for it in subjects]
    wanted += [Step((vgg.MODEL, it.key), saving(_describe_pictures, it)) for it in queries.batches]
    stored = steps.run("cnn", wanted, apart=True)
    pages = np.array([artifact.load(_Vectors).rows for artifact in stored[: len(subjects)]], np.float32)
    pictures = Scores.joined(stored[len(subjects) :])
    return Scores((pages @ pictures.values.T).max(axis=1).T, pictures.seconds, pictures.verified)


def index_scores(steps: Steps, index: Published, queries: Queries) -> Scores:
    """The log-odds of what `query` reports. The index finds its own features."""
    wanted = [Step((index.checksum, batch.key), saving(_ask, index, batch)) for batch in queries.batches]
    return Scores.joined(steps.run("answers", wanted))


def _page_features(subject: Subject) -> Features:
    settings = subject.config.extract
    return extract(enlarged(cv2.cvtColor(read_page(subject).rgb, cv2.COLOR_RGB2GRAY), settings), settings)


def _timed(score: Callable[[Picture], np.ndarray], pictures: Iterable[Picture]) -> Scores:
    values, seconds = [], []
    for picture in pictures:
        started = thread_time()
        values.append(score(picture))
        seconds.append(thread_time() - started)
    return Scores(np.array(values, np.float32), np.array(seconds), np.zeros(len(values)))


def _by_set(trained: Trained, name: str, queries: Queries) -> Scores:
    vocabulary, vectors = trained.index.open().index.model.vocabulary, trained.vectors(name)
    assign = partial(vocabulary.assign, ratio=trained.config.vocab.ratio)
    return _timed(lambda it: vectors.similarities(*query_vector(assign(it.descriptors), vectors.idf)), queries.each())


def _page_step(method: str, pages: Sequence[Artifact], queries: Queries, seed: int, *settings: VocabSettings) -> Step:
    inputs = method, seed, [it.model_dump() for it in settings], [it.seal.key for it in pages], queries.key
    return Step(inputs, saving(_by_pages, method, pages, queries, seed, *settings))


def _by_pages(method: str, pages: Sequence[Artifact], queries: Queries, seed: int, *settings: VocabSettings) -> Scores:
    from bovw_sft.evaluation.baselines import retrieval  # here, so that the CNN's processes do not load faiss

    score = getattr(retrieval, method)([page.load(Features).descriptors for page in pages], seed, *settings)
    return _timed(score, (features.descriptors for features in queries.each()))


def _describe_page(subject: Subject) -> _Vectors:
    return _Vectors(vgg.describe_turns(read_page(subject).rgb))


def _describe_pictures(batch: Batch) -> Scores:
    return _timed(vgg.describe, (shot.photo.pixels for shot in shots(batch.source, _CNN_SOURCE_PX, colour=True)))


def _ask(index: Published, batch: Batch) -> Scores:
    recogniser, verified = index.open(), []
    model, matcher = recogniser.index.model, recogniser.matcher

    def answer(pixels: np.ndarray) -> np.ndarray:
        grey, odds = enlarged(pixels, model.config.extract), np.full(len(model.contents), DROPPED)
        candidates = matcher.candidates(grey, extract(grey, model.config.extract))
        for candidate in matcher.answers(candidates, grey.shape):
            odds[model.copies(candidate.number)] = max(odds[candidate.number], candidate.odds)
        verified.append(len(candidates))
        return odds

    scores = _timed(answer, (shot.photo.pixels for shot in shots(batch.source, recogniser.max_side_px, colour=False)))
    return Scores(scores.values, scores.seconds, np.array(verified, float))
