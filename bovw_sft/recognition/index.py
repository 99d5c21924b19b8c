"""Everything that a query needs, as it is published in `index.h5`."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.config import Config
from bovw_sft.recognition.decision import Decision
from bovw_sft.recognition.gallery import Gallery
from bovw_sft.retrieval.combined_set import CombinedSet
from bovw_sft.retrieval.inverted_file import InvertedFile
from bovw_sft.retrieval.vocabulary import Vocabulary


@dataclass(frozen=True)
class Model:
    """What recognition knows. Objects are numbered, and identical pictures share a number."""

    config: Config
    contents: list[str]  # each picture's hash, ascending
    vocabulary: Vocabulary
    inverted_file: InvertedFile
    combined_set: CombinedSet | None  # only for ranking by cosine
    gallery: Gallery
    decision: Decision


@dataclass(frozen=True)
class Listing:
    """The catalogue's objects, in order of number and then of id."""

    numbers: np.ndarray  # (M,) int64
    ids: list[str]
    sizes_mm: np.ndarray  # (M, 2) float64
    size_sources: list[str]
    metadata: list[str]  # a JSON object each

    def rows(self, number: int) -> range:
        """The objects that have one picture."""
        return range(*np.searchsorted(self.numbers, [number, number + 1]))


@dataclass(frozen=True)
class Index:
    model: Model
    listing: Listing
