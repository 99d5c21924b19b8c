import numpy as np
import pytest
from configurations import load_config

from bovw_sft.recognition.calibration import learn_decision
from bovw_sft.recognition.decision import prior_weights, probability, terms
from bovw_sft.recognition.regression import Examples, fit_odds
from bovw_sft.recognition.trials import Trials
from bovw_sft.sft.evidence import Evidence

GOOD = Evidence(4, 4.5, 0.85, 0.95, 0.8, 0, 0.05, 0.9, 1, 0.7, 0.85, 0.05, 0.05, 0.85, strength=0.45)
POOR = Evidence(1.6, 2.4, 0.14, 0.3, 0.4, 0.4, 0.1, 0.65, 0.95, 0.15, 0.55, 0.6, 0.3, 0.2, strength=0.2)


def trials(rows):
    """Rows of candidate, right, retrieval score and evidence."""
    names, right, retrieval, evidence = zip(*rows, strict=True)
    right, count = np.array(right), len(rows)
    staged = np.zeros(count, bool)
    return Trials(np.arange(count), list(names), right, staged, np.array(retrieval), np.array(evidence), right * 300.0)


def test_logistic_regression_recovers_known_odds():
    rng = np.random.default_rng(0)
    evidence = np.array(POOR) + rng.random((20_000, len(POOR))) * (np.array(GOOD) - POOR)
    number, offsets = rng.integers(-1, 3, 20_000), np.array([-1.0, 0.0, 1.0, 0.0])  # the last is for no object
    odds = -3 + 8 * evidence[:, 2] - 12 * (evidence[:, 2] - 0.5) * (evidence[:, 4] - 0.6)
    right = rng.random(20_000) < probability(odds + offsets[number])
    weights, fitted = fit_odds([Examples(evidence, right, np.ones(20_000), number)], prior_weights(True), 3)
    assert np.abs(probability(terms(evidence) @ weights) - probability(odds)).mean() < 0.03
    assert fitted == pytest.approx(offsets[:3], abs=0.15)


def test_the_papers_thresholds_each_keep_nine_views_in_ten():
    rows = [("a", True, 0.30 + n / 100, Evidence(np.log1p(100 - 4 * n))) for n in range(20)]
    decision = learn_decision([trials(rows)], ["a"], load_config("paper"))
    assert decision.retrieval[0] == pytest.approx(0.32)
    passes = [decision.odds(Evidence(np.log1p(inliers))) >= decision.verification[0] for inliers in (31, 32)]
    assert passes == [False, True]


def test_one_object_without_any_negative_still_rejects_chance():
    decision = learn_decision([trials([("a", True, 20.0, GOOD)] * 4)], ["a"], load_config())
    assert probability(decision.odds(GOOD)) > 0.99 and decision.odds(POOR) < decision.verification[0] - 3


def test_only_an_object_that_was_falsely_detected_grows_cautious():
    own = [[(name, True, 20.0, GOOD)] * 30 + [("c", False, 2.0, POOR)] * 30 for name in "abc"]
    own[0].append(("b", False, 15.0, GOOD))
    a, b, c = learn_decision(list(map(trials, own)), list("abc"), load_config()).offsets
    assert b < 0 <= min(a, c)


def test_a_perfect_fit_is_accepted_though_the_trials_had_none_like_it():
    """Here detail on blank paper speaks for a weak fit, which is crumpled, and against a fair one, which is forged."""
    rng, rows = np.random.default_rng(0), []
    for quality, intrusion in rng.uniform((0.2, 0), (0.7, 0.3), (3000, 2)):
        evidence = Evidence(*(np.array(POOR) + quality * np.subtract(GOOD, POOR)))._replace(intrusion=intrusion)
        right = rng.random() < probability(-60 * (quality - 0.45) * (intrusion - 0.15))
        rows.append(("0", right, 20.0, evidence))
    names = list(map(str, range(300)))
    decision = learn_decision([trials(rows[n::300]) for n in range(300)], names, load_config())
    perfect = GOOD._replace(inliers=5.5, agreement=1, reach=1, spread=1, sharpness=0.97, coarse=1, intrusion=0.3)
    assert decision.odds(perfect, 0) > decision.verification[0]


def test_a_few_pages_without_look_alikes_do_not_teach_that_any_fit_is_right():
    doubtful = Evidence(*(0.7 * np.array(POOR) + 0.3 * np.array(GOOD)))
    own = [trials([(name, True, 20.0, GOOD)] * 4 + [(name, True, 20.0, doubtful)] * 2) for name in "abcd"]
    decision = learn_decision(own, list("abcd"), load_config())
    assert decision.odds(doubtful, 0) < terms(np.array(doubtful)) @ prior_weights(True) + 0.5
