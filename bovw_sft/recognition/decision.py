"""From evidence to the odds that a page is really there, and the thresholds that a detection must pass."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.sft.evidence import Evidence

# Log-odds before anything is learned about a catalogue: a constant, then a weight for each kind of evidence.
_PRIOR = np.array([-11.0, *Evidence(-0.3, 1.3, 2.0, 2.0, 0.5, -1.5, -2.0, 0.0, 3.0, 2.0, 4.0, -2.0, 1.0, 3.0)])
_PRIOR_STRENGTH = 1.0  # precision of each weight: a catalogue of one page keeps the prior, a large one overrules it
_NEWTON_STEPS = 25


@dataclass(frozen=True)
class Decision:
    """A logistic model for the whole catalogue, and thresholds for each object."""

    weights: np.ndarray  # (1 + evidence,) float64
    retrieval: np.ndarray  # (N,) least cosine or, when ranking by votes, least support of a seed
    verification: np.ndarray  # (N,) least log-odds

    def odds(self, evidence: Evidence | np.ndarray) -> np.ndarray:
        """Log-odds for one row of evidence, or for each of several."""
        return np.asarray(self.weights[0] + np.asarray(evidence) @ self.weights[1:])


def probability(odds: np.ndarray | float) -> np.ndarray:
    return np.asarray((1 + np.tanh(odds / 2)) / 2)


def prior_weights(appearance: bool) -> np.ndarray:
    """With inliers as the only evidence, a dozen make even odds."""
    return _PRIOR if appearance else np.array([-4 * np.log(13), *Evidence(4.0)])


def fit_weights(evidence: np.ndarray, right: np.ndarray, shares: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Logistic regression of `right` (N,) on `evidence` (N, E), drawn towards the prior. Rows count by `shares`."""
    design = np.column_stack([np.ones(len(evidence)), evidence])
    weights = prior.copy()
    for _ in range(_NEWTON_STEPS):
        guess = probability(design @ weights)
        slope = design.T @ (shares * (right - guess)) - _PRIOR_STRENGTH * (weights - prior)
        curvature = (design.T * shares * guess * (1 - guess)) @ design + _PRIOR_STRENGTH * np.eye(len(prior))
        step = np.linalg.solve(curvature, slope)
        weights += step / max(1.0, np.abs(step).max() / 2)
    return weights
