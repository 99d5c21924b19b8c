"""Average precision, and how sure a measured share is."""

import numpy as np

_Z = 1.96  # standard deviations that hold 95%


def average_precision(positives: np.ndarray, negatives: np.ndarray, *, missed: int = 0, weight: float = 1.0) -> float:
    """The area under the precision-recall curve of two sets of scores.

    `missed` positives were given no score at all. Each negative stands for `weight` of them, if they are a sample.
    Equal scores enter the curve together, so a tie never flatters.
    """
    positives, negatives = np.sort(positives), np.sort(negatives)
    right = len(positives) - np.searchsorted(positives, positives)
    wrong = len(negatives) - np.searchsorted(negatives, positives)
    return float((right / (right + weight * wrong)).sum() / max(len(positives) + missed, 1))


def share_with_interval(hits: int, tries: int) -> tuple[float | None, float | None, float | None]:
    """The share in percent, and the ends of its 95% Wilson interval. All are None without a try."""
    if not tries:
        return None, None, None
    middle = (hits + _Z**2 / 2) / (tries + _Z**2)
    reach = _Z * (hits * (tries - hits) / tries + _Z**2 / 4) ** 0.5 / (tries + _Z**2)
    share = hits / tries
    return 100 * share, 100 * min(max(middle - reach, 0.0), share), 100 * max(min(middle + reach, 1.0), share)
