"""From evidence to the odds that a page is really there, and the thresholds that a detection must pass."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.sft.evidence import Evidence

# For each kind of evidence: its weight before anything is learned about a catalogue, its value in a doubtful fit, and
# how much it varies between fits. All are rounded from fits to synthetic views of printed pages.
_KINDS = {
    "inliers": (-1.05, 3.0, 1.1),
    "found": (1.5, 4.0, 1.0),
    "agreement": (1.0, 0.45, 0.3),
    "reach": (0.7, 0.6, 0.3),
    "fidelity": (-3.6, 0.7, 0.2),
    "contradiction": (-0.75, 0.25, 0.2),
    "intrusion": (-1.5, 0.15, 0.2),
    "tone": (1.55, 0.8, 0.17),
    "framed": (5.55, 1.0, 0.17),
    "spread": (7.0, 0.4, 0.27),
    "sharpness": (4.35, 0.75, 0.15),
    "forgery": (-0.9, 0.4, 0.3),
    "hidden": (2.6, 0.2, 0.17),
    "coarse": (3.5, 0.45, 0.3),
    "overrun": (-0.85, 0.2, 0.2),
    "size": (0.4, -0.4, 0.4),
    "strength": (2.6, 0.3, 0.12),
    "layout": (0.3, 0.5, 0.25),
    "shade": (0.3, 0.5, 0.25),
    "texture": (0.65, 0.5, 0.25),
}
_CONSTANT = -13.6
_WEIGHTS, _DOUBTFUL, _SPREAD = np.array([_KINDS[name] for name in Evidence._fields]).T
# Products of two kinds start at no weight. They let a catalogue learn, say, that wrinkles and occlusion each spoil a
# page in their own way. They are taken about a doubtful fit, in units of the spread.
_FIRST, _SECOND = np.triu_indices(len(Evidence._fields))
# How firmly each weight is held to its prior.
PRECISION = np.r_[np.ones(1 + len(_WEIGHTS)), np.full(len(_FIRST), 8.0)]
# How far learning may move the log-odds. Beyond the trials the products run wild: they could reject a perfect fit of a
# page that is unlike the rest of the catalogue, or accept a hopeless one.
_LEARNED_LIMITS = (-4.0, 2.0)


@dataclass(frozen=True)
class Decision:
    """A logistic model for the whole catalogue, with an offset and thresholds for each object."""

    prior: np.ndarray  # float64, a built-in weight for each of `terms`
    weights: np.ndarray  # those that were learned
    offsets: np.ndarray  # (N,) log-odds: below zero for an object that others resemble
    retrieval: np.ndarray  # (N,) least cosine or, when ranking by votes, least support of a seed
    verification: np.ndarray  # (N,) least log-odds

    def odds(self, evidence: Evidence | np.ndarray, number: int | np.ndarray | None = None) -> np.ndarray:
        """Log-odds for one row of evidence, or for each of several. With no `number`, for an ordinary object."""
        design = terms(np.asarray(evidence))
        learned = (design @ (self.weights - self.prior)).clip(*_LEARNED_LIMITS)
        return np.asarray(design @ self.prior + learned + (0 if number is None else self.offsets[number]))


def terms(evidence: np.ndarray) -> np.ndarray:
    """A constant, the evidence (..., E), and its products."""
    scaled = ((evidence - _DOUBTFUL) / _SPREAD).clip(-2.5, 2.5)
    return np.concatenate([np.ones_like(evidence[..., :1]), evidence, scaled[..., _FIRST] * scaled[..., _SECOND]], -1)


def probability(odds: np.ndarray | float) -> np.ndarray:
    return np.asarray((1 + np.tanh(odds / 2)) / 2)


def prior_weights(appearance: bool) -> np.ndarray:
    """With inliers as the only evidence, a dozen make even odds."""
    return np.r_[(_CONSTANT, *_WEIGHTS) if appearance else (-4 * np.log(13), *Evidence(4.0)), np.zeros(len(_FIRST))]
