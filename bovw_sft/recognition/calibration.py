"""Learn the decision from the trials."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bovw_sft.config import Config
from bovw_sft.recognition.decision import Decision, prior_weights
from bovw_sft.recognition.regression import NO_OBJECT, Examples, fit_odds
from bovw_sft.recognition.trials import Trials
from bovw_sft.sft.evidence import Evidence

_LEAST_SUPPORT = 1.2  # about four ordinary matches that agree; chance gives less in every photo
_STAGED_SHARE = 0.3  # trials meet unknown look-alikes far more often than users do, so each counts for less
_BORDERLESS_SHARE = 0.15
_RETRIEVAL_LOSS = 0.002  # share of the right answers that the retrieval threshold may cost, to save time
_MOST_CAUTION = 1.5  # log-odds that look-alikes may cost an object: if they are known, they also compete with it
_HALF_TRUSTED = 40  # objects, at which the weights are half way from the built-in ones to those of the trials
_FEWEST_INLIERS = 6  # any three matches fit a warp


def first_decision(config: Config, objects: int) -> Decision:
    """The decision before any trial."""
    retrieval = _LEAST_SUPPORT if config.query.ranking == "votes" else 0.0
    weights = prior_weights(config.query.appearance)
    return Decision(weights, weights, np.zeros(objects), np.full(objects, retrieval), np.zeros(objects))


def learn_decision(trials: Sequence[Trials], contents: Sequence[str], config: Config) -> Decision:
    """`trials` and `contents` have an entry for each object."""
    first = first_decision(config, len(trials))
    if config.thresholds.rule == "true-positives":
        return _keep_true_positives(trials, first, config.thresholds.true_positive_rate)
    evidence, right, staged, retrieval = (
        np.concatenate([getattr(it, name) for it in trials]) for name in ("evidence", "right", "staged", "retrieval")
    )
    numbers = {content: number for number, content in enumerate(contents)}
    tried = np.array([numbers.get(content, NO_OBJECT) for it in trials for content in it.candidate], int)
    seen = Examples(evidence, right, np.where(staged, _STAGED_SHARE, 1.0), tried)
    weights, offsets = fit_odds([seen, _borderless(seen)], first.weights, len(trials))
    # A few pages have no look-alikes among them, so their trials alone would teach that almost any fit is right.
    trust = len(trials) / (len(trials) + _HALF_TRUSTED)
    weights, offsets = first.weights + trust * (weights - first.weights), trust * offsets
    least_odds = np.full(len(trials), np.log(config.thresholds.false_detection_cost))
    decision = Decision(first.prior, weights, np.maximum(offsets, -_MOST_CAUTION), first.retrieval, least_odds)

    passed = np.sort(retrieval[right][decision.odds(evidence[right], tried[right]) > least_odds[0]])
    if affordable := int(_RETRIEVAL_LOSS * len(passed)):
        decision.retrieval[:] = np.maximum(first.retrieval, passed[affordable - 1])
    return decision


def _borderless(seen: Examples) -> Examples:
    """Synthetic pages always stand out from their ground. So each trial also counts as if its border were invisible,
    as it is on a white table or when the artwork is a crop, whether the answer is right or wrong."""
    evidence = seen.evidence.copy()
    evidence[:, Evidence._fields.index("overrun")] = np.random.default_rng(0).uniform(0.3, 0.95, len(evidence))
    return replace(seen, evidence=evidence, share=_BORDERLESS_SHARE * seen.share)


def _keep_true_positives(trials: Sequence[Trials], decision: Decision, rate: float) -> Decision:
    """The paper's rule: each threshold alone lets `rate` of the object's own views through."""
    floor = decision.weights[0] + decision.weights[1] * np.log(_FEWEST_INLIERS + 0.5)
    for number, own in enumerate(trials):
        needed = int(np.ceil(rate * np.count_nonzero(own.size_px) - 1e-9))
        if own.right.any():
            rank = -min(needed, own.right.sum())
            decision.retrieval[number] = np.sort(own.retrieval[own.right])[rank]
            decision.verification[number] = max(np.sort(decision.odds(own.evidence[own.right]))[rank] - 1e-9, floor)
    return decision
