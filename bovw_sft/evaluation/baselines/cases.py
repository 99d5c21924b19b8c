"""The paper's retrieval stages, over scores (Q, N) of pictures and objects. A dropped object scores minus infinity."""

import numpy as np

DROPPED = -np.inf


def keeping_share(own: np.ndarray, rate: float) -> float:
    """The highest threshold that lets `rate` of an object's own validation scores through."""
    return float(np.sort(own)[-max(int(np.ceil(rate * len(own) - 1e-9)), 1)]) if len(own) else 0.0


def hypothesised(cosines: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """D1: the cosines that reach their object's threshold (N,)."""
    return np.where(cosines >= thresholds, cosines, DROPPED)


def strongest(scores: np.ndarray, most: int) -> np.ndarray:
    """D2: each picture's best few."""
    ranks = np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1)
    return np.where(ranks < most, scores, DROPPED)


def validated(scores: np.ndarray, inliers: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """D3: the inliers of the objects that are left, where they reach their threshold (N,)."""
    return np.where((scores > DROPPED) & (inliers >= thresholds), inliers, DROPPED)
