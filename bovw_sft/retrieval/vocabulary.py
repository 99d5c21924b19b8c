"""Visual words, and the assignment of descriptors to them."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.jit import inlined, kernel
from bovw_sft.simd import BLOCK, keep_smallest, squared_gap

UNASSIGNED = -1
_PROBES = 4  # branches that are searched, and words that are returned
KEY_IDS = 2**32  # a distance and an id sort as one float: distance * KEY_IDS + id
_NOTHING = (2.0**21 * KEY_IDS,) * _PROBES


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
        return to_bytes(descriptors.astype(np.float32) @ self.projection - self.mean @ self.projection)

    def nearest(self, reduced: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The four closest words (N, 4) and their squared distances; UNASSIGNED where there are too few words."""
        return _descend(reduced, self.branches, self.starts, self.words)

    def assign(self, descriptors: np.ndarray, ratio: float) -> np.ndarray:
        """Each descriptor's word, or UNASSIGNED where it fails Lowe's ratio test against the second closest."""
        words, distances = self.nearest(self.reduce(descriptors))
        return np.where(distances[:, 0] <= ratio**2 * distances[:, 1], words[:, 0], UNASSIGNED)


@kernel
def to_bytes(vectors: np.ndarray) -> np.ndarray:
    """Round vectors (N, D) to int8."""
    out = np.empty(vectors.shape, np.int8)
    for row in range(len(vectors)):
        for n in range(vectors.shape[1]):
            out[row, n] = min(max(np.int32(np.rint(vectors[row, n])), np.int32(-127)), np.int32(127))
    return out


@inlined
def sort_key(distance: int, number: int) -> float:
    return float(min(distance, 2**21 - 1) * KEY_IDS + number)


@inlined
def split_key(key: float) -> tuple[int, int]:
    """The distance and the id."""
    return int(key) // KEY_IDS, int(key) % KEY_IDS


@inlined
def squared_distance(first: np.ndarray, first_row: int, second: np.ndarray, second_row: int) -> int:
    """Between rows of two arrays of reduced descriptors, which are one or two blocks long."""
    size = first.shape[1]
    total = squared_gap(first, first_row * size, second, second_row * size)
    if size > BLOCK:
        total += squared_gap(first, first_row * size + BLOCK, second, second_row * size + BLOCK)
    return int(total)


@kernel
def _descend(
    reduced: np.ndarray, branches: np.ndarray, starts: np.ndarray, words: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    ids, distances = np.empty((len(reduced), _PROBES), np.int32), np.empty((len(reduced), _PROBES), np.int32)
    for n in range(len(reduced)):
        probed = closest = _NOTHING
        for branch in range(len(branches)):
            probed = keep_smallest(probed, sort_key(squared_distance(reduced, n, branches, branch), branch))
        for k in range(min(_PROBES, len(branches))):
            branch = split_key(probed[k])[1]
            for word in range(starts[branch], starts[branch + 1]):
                closest = keep_smallest(closest, sort_key(squared_distance(reduced, n, words, word), word))
        for k in range(_PROBES):
            distances[n, k], word = split_key(closest[k])
            ids[n, k] = word if closest[k] < _NOTHING[0] else UNASSIGNED
    return ids, distances
