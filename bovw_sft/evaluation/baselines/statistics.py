"""Both readings of average precision, and paired tests between methods."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from bovw_sft.evaluation.baselines.cases import DROPPED
from bovw_sft.evaluation.metrics import average_precision

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Truth:
    """What each picture shows."""

    present: np.ndarray  # (Q, N) bool
    optional: np.ndarray  # (Q, N) bool: too little of the object shows, so it counts neither way
    weight: float = 1.0  # how many views of other objects each one stands for, where only some objects were drawn


@dataclass(frozen=True)
class Precisions:
    """Average precisions, in percent."""

    by_object: np.ndarray  # how well an object's scores rank the pictures; for each object that occurs
    by_query: np.ndarray  # how well a picture's scores rank the objects; for each picture that shows one


@dataclass(frozen=True)
class Difference:
    """Between two methods on the same objects."""

    mean: float
    margin: float
    p_student: float  # two-sided, paired
    p_wilcoxon: float  # two-sided, of signed ranks


def precisions(scores: np.ndarray, truth: Truth) -> Precisions:
    """A present object that was dropped counts as missed."""
    absent = ~truth.present & ~truth.optional
    return Precisions(
        _by_row(scores.T, truth.present.T, absent.T, truth.weight), _by_row(scores, truth.present, absent, 1.0)
    )


def margin(values: np.ndarray) -> float:
    """Half the width of the confidence interval of their mean, by Student's t."""
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1) * stats.sem(values)) if len(values) > 1 else np.nan


def paired(first: np.ndarray, second: np.ndarray) -> Difference:
    """What there are too few pairs to tell is NaN."""
    gaps = np.round(first - second, 9)
    mean = float(gaps.mean()) if len(gaps) else np.nan
    if len(gaps) < 2 or not gaps.any():
        p = np.nan if len(gaps) < 2 else 1.0
        return Difference(mean, margin(gaps), p, p)
    student = stats.ttest_1samp(gaps, 0).pvalue if np.ptp(gaps) else 0.0
    return Difference(mean, margin(gaps), float(student), float(stats.wilcoxon(gaps).pvalue))


def _by_row(scores: np.ndarray, present: np.ndarray, absent: np.ndarray, weight: float) -> np.ndarray:
    kept = scores > DROPPED
    found, missed, wrong = present & kept, (present & ~kept).sum(axis=1), absent & kept
    return 100 * np.array(
        [
            average_precision(scores[n, found[n]], scores[n, wrong[n]], missed=missed[n], weight=weight)
            for n in np.flatnonzero(present.any(axis=1))
        ]
    )
