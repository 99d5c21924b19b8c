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
    originals: np.ndarray | None = None  # (N,) int64, the same for the copies of one page; None if there are none

    def copies(self, number: int) -> list[int]:
        """The pictures that are this one's page, itself included, ascending."""
        return [number] if self.originals is None else np.flatnonzero(self.originals == self.originals[number]).tolist()

    def addresses_are_sound(self) -> bool:
        """Whether the numbers that kernels follow without checking all lie within their arrays."""
        words, postings = self.vocabulary, self.inverted_file
        return (
            _divides(words.starts, len(words.branches), len(words))
            and _divides(postings.starts, len(words), len(postings.codes))
            and bool(postings.owners.view(np.uint32).max(initial=0) < len(self.gallery.extents))
        )


def _divides(starts: np.ndarray, parts: int, rows: int) -> bool:
    return (len(starts), starts[0], starts[-1]) == (parts + 1, 0, rows) and bool((starts[:-1] <= starts[1:]).all())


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

    def rows(self, number: int) -> list[int]:
        """The objects that are one page, in any file, by id. It is reported as the first."""
        rows = (row for copy in self.model.copies(number) for row in self.listing.rows(copy))
        return sorted(rows, key=self.listing.ids.__getitem__)

    def name(self, number: int) -> str:
        """The id under which a picture is reported."""
        return self.listing.ids[self.rows(number)[0]]
