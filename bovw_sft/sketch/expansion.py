"""Query expansion: how much each picture looks like the average of the best few results."""

import numpy as np

from bovw_sft.sketch.descriptor import BOTH
from bovw_sft.sketch.index import SketchIndex

SEEDS = 3  # as published
_KERNEL = 1
_BLOCK = 4096  # pictures that are widened to float32 at a time


def resemblance(index: SketchIndex, seeds: np.ndarray) -> np.ndarray:
    """(N,) cosines to the mean of the rows `seeds`: of CNN descriptors if there are any, else of edge descriptors."""
    if index.appearance is not None:
        vectors, weights, gains = index.appearance, np.ones(1), np.ones(len(index.ids), np.float32)
    else:
        vectors, gains = index.codes.values.T, index.codes.inverse_norms[BOTH, _KERNEL]
        weights = (index.features.weights(_KERNEL) * index.features.steps**2).ravel()
    mean = gains[seeds] @ vectors[seeds].astype(np.float32)
    query = (weights * mean / max(np.sqrt((weights * mean**2).sum()), 1e-9)).astype(np.float32)
    blocks = (vectors[start : start + _BLOCK].astype(np.float32) @ query for start in range(0, len(vectors), _BLOCK))
    return (np.concatenate(list(blocks)) * gains).clip(0, 1)
