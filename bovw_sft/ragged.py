"""Rows of different lengths, held as two plain arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Ragged:
    """Row `i` is `values[offsets[i] : offsets[i + 1]]`."""

    values: np.ndarray  # (N, ...) the rows, end to end
    offsets: np.ndarray  # (R + 1,) int64, rising from 0 to N

    @classmethod
    def from_lengths(cls, values: np.ndarray, lengths: np.ndarray | Sequence[int]) -> "Ragged":
        """Cut `values` (N, ...) into consecutive rows of `lengths` (R,)."""
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:], dtype=np.int64)
        if offsets[-1] != len(values):
            raise ValueError(f"the lengths add up to {offsets[-1]}, but there are {len(values)} values")
        return cls(values, offsets)

    @classmethod
    def from_rows(cls, rows: Sequence[np.ndarray], like: np.ndarray | None = None) -> "Ragged":
        """Join rows. Where there may be none, `like` (any, ...) gives the values' type and trailing shape."""
        values = like[:0] if like is not None and not rows else np.concatenate(rows)
        return cls.from_lengths(values, [len(row) for row in rows])

    @property
    def lengths(self) -> np.ndarray:
        """(R,) the number of values in each row."""
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """(N,) the row of each value."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        row = range(len(self))[row]
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[row] for row in range(len(self)))
