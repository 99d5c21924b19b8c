"""The combined template descriptor set: for each object, the extended set that retrieves it best."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bovw_sft.ragged import Ragged


@dataclass(frozen=True)
class CombinedSet:
    """One sparse unit vector an object."""

    words: Ragged  # int32
    weights: np.ndarray  # float32, parallel to the words' values
    idf: np.ndarray  # (W, 3) float32

    @classmethod
    def of(cls, vectors: Iterable[tuple[np.ndarray, np.ndarray]], idf: np.ndarray) -> "CombinedSet":
        """From each object's words and weights."""
        words, weights = zip(*vectors, strict=True)
        return cls(Ragged.from_rows(words), np.concatenate(weights), idf)

    def similarities(self, words: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The cosine (N,) between a picture's unit vector and each object's."""
        query = np.zeros(len(self.idf), np.float32)
        query[words] = weights
        return np.bincount(self.words.owners, query[self.words.values] * self.weights, len(self.words))


def choose_set(own: np.ndarray, mean: np.ndarray, views: int, pooling: int) -> int:
    """An object's set, from each set's average precision on its `views` validation views and over the catalogue.

    A few views would choose by luck among so many sets, so the catalogue's mean counts as `pooling` more views.
    """
    return int((views * own + pooling * mean).argmax())
