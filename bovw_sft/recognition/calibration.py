"""Learn the decision from the trials."""

from collections.abc import Sequence

import numpy as np

from bovw_sft.config import Config
from bovw_sft.recognition.decision import Decision, fit_weights, prior_weights
from bovw_sft.recognition.trials import Trials
from bovw_sft.sft.evidence import Evidence

_LEAST_SUPPORT = 1.2  # about four ordinary matches that agree; chance gives less in every photo
_STAGED_SHARE = 0.3  # trials meet unknown look-alikes far more often than users do, so each counts for less
_BORDERLESS_SHARE = 0.15
_RETRIEVAL_LOSS = 0.002  # share of the right answers that the retrieval threshold may cost, to save time
_MOST_CAUTION = 1.5  # log-odds by which an object's own false detections may raise its threshold
_FEWEST_INLIERS = 6  # any three matches fit a warp


def first_decision(config: Config, objects: int) -> Decision:
    """The decision before any trial."""
    retrieval = _LEAST_SUPPORT if config.query.ranking == "votes" else 0.0
    return Decision(prior_weights(config.query.appearance), np.full(objects, retrieval), np.zeros(objects))


def learn_decision(trials: Sequence[Trials], contents: Sequence[str], config: Config) -> Decision:
    """`trials` and `contents` have an entry for each object."""
    first = first_decision(config, len(trials))
    if config.thresholds.rule == "true-positives":
        return _keep_true_positives(trials, first, config.thresholds.true_positive_rate)
    evidence, right, staged, retrieval = (
        np.concatenate([getattr(it, name) for it in trials]) for name in ("evidence", "right", "staged", "retrieval")
    )
    shares = np.where(staged, _STAGED_SHARE, 1.0)
    # Synthetic pages always stand out from their ground. So each trial also counts as if its border were invisible,
    # as it is on a white table or when the artwork is a crop, whether the answer is right or wrong.
    borderless = evidence.copy()
    borderless[:, Evidence._fields.index("overrun")] = np.random.default_rng(0).uniform(0.3, 0.95, len(evidence))
    both = np.vstack([evidence, borderless]), np.tile(right, 2), np.r_[shares, _BORDERLESS_SHARE * shares]
    decision = Decision(fit_weights(*both, first.weights), first.retrieval, first.verification)
    excess = decision.odds(evidence) - np.log(config.thresholds.false_detection_cost)
    decision.verification[:] = np.log(config.thresholds.false_detection_cost)

    passed = np.sort(retrieval[right & (excess > 0)])
    if affordable := int(_RETRIEVAL_LOSS * len(passed)):
        decision.retrieval[:] = np.maximum(first.retrieval, passed[affordable - 1])

    # An object that passed on another's views has look-alikes, perhaps unknown ones too.
    # It grows more cautious, as far as that evidence goes.
    numbers = {content: number for number, content in enumerate(contents)}
    tried = np.array([numbers.get(content, -1) for it in trials for content in it.candidate], int)
    shown = np.repeat(np.arange(len(trials)), [len(it.right) for it in trials])
    false = (tried != shown) & (excess > 0) & (tried >= 0)
    count = np.bincount(tried[false], minlength=len(trials))
    total = np.bincount(tried[false], excess[false], len(trials))
    decision.verification[:] += np.minimum(total / (count + 2), _MOST_CAUTION)
    return decision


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
