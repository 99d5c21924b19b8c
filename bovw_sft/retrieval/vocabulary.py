"""Visual words, and the assignment of descriptors to them."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.jit import kernel

BLOCK = 64  # reduced descriptors are a whole number of blocks, so that loops over one have a fixed length
UNASSIGNED = -1
_PROBED_BRANCHES = 4
_FAR = 2**30


@dataclass(frozen=True)
class Vocabulary:
    """A tree of two levels, whose leaves are the words. A flat vocabulary has one branch."""

    mean: np.ndarray  # (128,) float32
    projection: np.ndarray  # (128, D) float32, to units of 1/256 of a descriptor's length
    branches: np.ndarray  # (B, D) int8
    starts: np.ndarray  # (B + 1,) int64: each branch's range of words
    words: np.ndarray  # (W, D) int8

    def __len__(self) -> int:
        return len(self.words)

    def reduce(self, descriptors: np.ndarray) -> np.ndarray:
        """Descriptors (N, 128) in the space of the words, (N, D) int8."""
        return to_bytes((descriptors - self.mean) @ self.projection)

    def nearest(self, reduced: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The closest words (N, count) and their squared distances; UNASSIGNED where there are too few words."""
        return _descend(reduced, self.branches, self.starts, self.words, count)

    def assign(self, descriptors: np.ndarray, ratio: float) -> np.ndarray:
        """Each descriptor's word, or UNASSIGNED where it fails Lowe's ratio test against the second closest."""
        words, distances = self.nearest(self.reduce(descriptors), 2)
        return np.where(distances[:, 0] <= ratio**2 * distances[:, 1], words[:, 0], UNASSIGNED)


def to_bytes(vectors: np.ndarray) -> np.ndarray:
    return np.rint(vectors).clip(-127, 127).astype(np.int8)


@kernel
def keep_closest(ids: np.ndarray, distances: np.ndarray, new_id: int, distance: int) -> None:
    """Insert into a list that is sorted by distance, dropping its last entry."""
    at = len(ids) - 1
    while at > 0 and distances[at - 1] > distance:
        ids[at], distances[at] = ids[at - 1], distances[at - 1]
        at -= 1
    ids[at], distances[at] = new_id, distance


@kernel
def squared_distances(vector: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """From one reduced descriptor to each of `rows`."""
    out[: len(rows)] = 0
    for start in range(0, len(vector), BLOCK):
        base = np.uint64(start)
        for row in range(len(rows)):
            total = np.int32(0)
            for n in range(BLOCK):
                gap = np.int16(vector[base + np.uint64(n)] - rows[row, base + np.uint64(n)])
                total = np.int32(total + np.int32(gap * gap))
            out[row] += total


@kernel
def _scan(
    vector: np.ndarray, rows: np.ndarray, first: int, scratch: np.ndarray, ids: np.ndarray, best: np.ndarray
) -> None:
    squared_distances(vector, rows, scratch)
    worst = best[-1]
    for row in range(len(rows)):
        if scratch[row] < worst:
            keep_closest(ids, best, first + row, scratch[row])
            worst = best[-1]


@kernel
def _descend(
    reduced: np.ndarray, branches: np.ndarray, starts: np.ndarray, words: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    ids = np.full((len(reduced), count), UNASSIGNED, np.int32)
    distances = np.full((len(reduced), count), _FAR, np.int32)
    scratch = np.empty(len(words) + len(branches), np.int32)
    probed = np.empty(min(_PROBED_BRANCHES, len(branches)), np.int32)
    gaps = np.empty_like(probed)
    for n in range(len(reduced)):
        gaps[:] = _FAR
        _scan(reduced[n], branches, np.int64(0), scratch, probed, gaps)
        for branch in probed:
            _scan(reduced[n], words[starts[branch] : starts[branch + 1]], starts[branch], scratch, ids[n], distances[n])
    return ids, distances
