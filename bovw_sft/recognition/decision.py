"""From evidence to the odds that a page is really there, and the thresholds that a detection must pass."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.sft.evidence import Evidence

# Before anything is learned about a catalogue, the log-odds are a constant and a weight for each kind of evidence.
# These are rounded from fits to synthetic views of printed pages.
_PRIOR = (-11.3, *Evidence(-0.5, 1.5, 1.5, 2.3, -1.8, -0.7, -2.2, 1.0, 3.0, 4.5, 3.7, -0.5, 2.5, 3.0, -1.2, -0.5))
# Products of two kinds start at no weight. They let a catalogue learn, say, that wrinkles and occlusion each spoil a
# page in their own way. They are taken about a doubtful fit, in units of how much each kind varies between fits.
_DOUBTFUL = np.array(Evidence(3.0, 4.0, 0.45, 0.6, 0.7, 0.25, 0.15, 0.8, 1.0, 0.4, 0.75, 0.4, 0.2, 0.45, 0.2, -0.4))
_SPREAD = np.array(Evidence(1.1, 1.0, 0.3, 0.3, 0.2, 0.2, 0.2, 0.17, 0.17, 0.27, 0.15, 0.3, 0.17, 0.3, 0.2, 0.4))
_FIRST, _SECOND = np.triu_indices(len(Evidence._fields))
# How firmly each weight is held to its prior: a catalogue of one page keeps it, and a large one overrules it.
_PRECISION = np.r_[np.ones(len(_PRIOR)), np.full(len(_FIRST), 8.0)]


@dataclass(frozen=True)
class Decision:
    """A logistic model for the whole catalogue, and thresholds for each object."""

    weights: np.ndarray  # float64, one for each of `terms`
    retrieval: np.ndarray  # (N,) least cosine or, when ranking by votes, least support of a seed
    verification: np.ndarray  # (N,) least log-odds

    def odds(self, evidence: Evidence | np.ndarray) -> np.ndarray:
        """Log-odds for one row of evidence, or for each of several."""
        return np.asarray(terms(np.asarray(evidence)) @ self.weights)


def terms(evidence: np.ndarray) -> np.ndarray:
    """A constant, the evidence (..., E), and its products."""
    scaled = ((evidence - _DOUBTFUL) / _SPREAD).clip(-2.5, 2.5)
    return np.concatenate([np.ones_like(evidence[..., :1]), evidence, scaled[..., _FIRST] * scaled[..., _SECOND]], -1)


def probability(odds: np.ndarray | float) -> np.ndarray:
    return np.asarray((1 + np.tanh(odds / 2)) / 2)


def prior_weights(appearance: bool) -> np.ndarray:
    """With inliers as the only evidence, a dozen make even odds."""
    return np.r_[_PRIOR if appearance else (-4 * np.log(13), *Evidence(4.0)), np.zeros(len(_FIRST))]


def fit_weights(evidence: np.ndarray, right: np.ndarray, shares: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Logistic regression of `right` (N,) on `evidence` (N, E), drawn towards the prior. Rows count by `shares`."""
    from scipy.optimize import minimize  # here, because queries do not need it

    design = terms(evidence)

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, moved = design @ weights, weights - prior
        total = shares @ np.logaddexp(0, np.where(right, -odds, odds)) + _PRECISION @ moved**2 / 2
        return total, design.T @ (shares * (probability(odds) - right)) + _PRECISION * moved

    def curvature(weights: np.ndarray) -> np.ndarray:
        guess = probability(design @ weights)
        return np.asarray((design.T * (shares * guess * (1 - guess))) @ design + np.diag(_PRECISION))

    best = minimize(cost, prior, jac=True, hess=curvature, method="trust-exact").x
    return np.asarray(best.round(4))  # so that the index does not depend on the order in which threads add
