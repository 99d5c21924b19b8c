"""Average precision."""

import numpy as np


def average_precision(positives: np.ndarray, negatives: np.ndarray, *, missed: int = 0, weight: float = 1.0) -> float:
    """The area under the precision-recall curve of two sets of scores.

    `missed` positives were given no score at all. Each negative stands for `weight` of them, if they are a sample.
    Equal scores enter the curve together, so a tie never flatters.
    """
    positives, negatives = np.sort(positives), np.sort(negatives)
    right = len(positives) - np.searchsorted(positives, positives)
    wrong = len(negatives) - np.searchsorted(negatives, positives)
    return float((right / (right + weight * wrong)).sum() / max(len(positives) + missed, 1))
