"""The paper's four cases. Every object is verified in every picture once, and each case takes its part of that."""

from dataclasses import dataclass
from time import thread_time

import numpy as np

from bovw_sft.evaluation.baselines.cases import DROPPED, hypothesised, keeping_share, strongest, validated
from bovw_sft.evaluation.baselines.verifiers import VERIFIERS, shape_from_template
from bovw_sft.experiments.queries import Batch, Queries
from bovw_sft.experiments.retrieval import Scores
from bovw_sft.experiments.steps import Step, Steps, saving
from bovw_sft.experiments.trained import CTDS, Trained
from bovw_sft.features.keypoints import Features
from bovw_sft.recognition.published import Published
from bovw_sft.retrieval.ranking import match_exhaustively
from bovw_sft.stages.context import Subject
from bovw_sft.stages.ctds import view_vectors
from bovw_sft.stages.reuse import load_for_object
from bovw_sft.stages.tds import Words

SETS = (CTDS, "T1")  # that the cases are run with


@dataclass(frozen=True)
class _Verified:
    inliers: np.ndarray  # (Q, N, V) for each of `VERIFIERS`
    seconds: np.ndarray  # (Q, N, V), matching included


@dataclass(frozen=True)
class _Own:
    inliers: np.ndarray  # (V,) of an object in its own validation views


def cosine_thresholds(trained: Trained, name: str) -> np.ndarray:
    """The paper's first set of thresholds (N,), from the validation views."""
    vectors, thresholds = trained.vectors(name), []
    for number, subject in enumerate(trained.subjects):
        views = view_vectors(load_for_object(trained.tds, "words", Words, subject).validation, vectors.idf)
        weights = vectors.weights[vectors.words.offsets[number] : vectors.words.offsets[number + 1]]
        cosines = views[vectors.words[number]].T @ weights
        thresholds.append(keeping_share(cosines, trained.config.thresholds.true_positive_rate))
    return np.array(thresholds)


def rankings(trained: Trained, name: str, cosines: Scores) -> dict[str, Scores]:
    """D1 and D2 alone, by the cosine less its threshold and by the cosine itself."""
    thresholds, most = cosine_thresholds(trained, name), trained.config.query.hypotheses
    kept = hypothesised(cosines.values, thresholds)
    return {
        f"{name}, {label}": Scores(strongest(values, most), cosines.seconds, cosines.verified)
        for label, values in (("normalised", kept - thresholds), ("not normalised", kept))
    }


def cases(steps: Steps, trained: Trained, queries: Queries, cosines: dict[str, Scores]) -> dict[str, Scores]:
    """`cosines` are those of `SETS` in these pictures."""
    least_inliers, most = _inlier_thresholds(steps, trained), trained.config.query.hypotheses
    checksum, names = trained.index.checksum, list(VERIFIERS)
    wanted = [
        Step((checksum, names, it.features.seal.key, it.count), saving(_verify, trained.index, it))
        for it in queries.batches
    ]
    parts = [artifact.load(_Verified) for artifact in steps.run("verifiers", wanted)]
    inliers, seconds = np.concatenate([it.inliers for it in parts]), np.concatenate([it.seconds for it in parts])

    def verified(retrieved: Scores, left: np.ndarray) -> Scores:
        tried, sft = left > DROPPED, names.index("SfT")
        total = retrieved.seconds + (tried * seconds[..., sft]).sum(axis=1)
        return Scores(validated(left, inliers[..., sft], least_inliers), total, tried.sum(axis=1))

    results = {}
    for name in SETS:
        own, thresholds = cosines[name], cosine_thresholds(trained, name)
        kept = hypothesised(own.values, thresholds)
        results[f"Case 1, {name}"] = Scores(kept, own.seconds, own.verified)
        results[f"Case 2, {name}"] = verified(own, kept)
        results[f"Case 3, {name}"] = verified(own, strongest(kept - thresholds, most))
        results[f"Case 3, {name}, not normalised"] = verified(own, strongest(kept, most))
    results = dict(sorted(results.items()))
    for at, name in enumerate(names):
        total = queries.seconds + seconds[..., at].sum(axis=1)
        results[f"Case 4, {name}"] = Scores(inliers[..., at], total, np.full(len(total), len(trained.subjects)))
    return results


def _inlier_thresholds(steps: Steps, trained: Trained) -> np.ndarray:
    """The second set. The index's own are not used, since they need not be counts of inliers."""
    wanted = [
        Step((trained.index.checksum, number), saving(_verify_own, trained.index, subject, number))
        for number, subject in enumerate(trained.subjects)
    ]
    rate = trained.config.thresholds.true_positive_rate
    return np.array([keeping_share(artifact.load(_Own).inliers, rate) for artifact in steps.run("validation", wanted)])


def _verify_own(index: Published, subject: Subject, number: int) -> _Own:
    model = index.open().index.model
    with subject.shard("extract").open() as stored:
        views = stored.each(Features, "validation")
        hypotheses = (match_exhaustively(it, model.vocabulary, model.inverted_file, number) for it in views)
        return _Own(np.array([shape_from_template(it.matches, model.gallery.extent(number)) for it in hypotheses]))


def _verify(index: Published, batch: Batch) -> _Verified:
    model = index.open().index.model
    inliers, seconds = np.zeros((2, batch.count, len(model.contents), len(VERIFIERS)), np.float32)
    for row, features in enumerate(batch.each()):
        for number in range(len(model.contents)):
            started = thread_time()
            matches = match_exhaustively(features, model.vocabulary, model.inverted_file, number).matches
            seconds[row, number] = thread_time() - started
            for at, verifier in enumerate(VERIFIERS.values()):
                started = thread_time()
                inliers[row, number, at] = verifier(matches, model.gallery.extent(number))
                seconds[row, number, at] += thread_time() - started
    return _Verified(inliers, seconds)
