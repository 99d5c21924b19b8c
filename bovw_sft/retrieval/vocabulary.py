"""Visual words, and the assignment of descriptors to them."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.jit import kernel
from bovw_sft.retrieval.scanning import SCRATCH, empty_list, scan, split_key

UNASSIGNED = -1
_BATCH = 4096  # descriptors that are held as floats at once; an object may have millions
_BRANCHES = empty_list(4, 2**21 - 1)  # that are searched
_WORDS = empty_list(6, 2**21 - 1)  # that are returned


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
        parts, offset = np.split(descriptors, range(_BATCH, len(descriptors), _BATCH)), self.mean @ self.projection
        return np.concatenate([to_bytes(part.astype(np.float32) @ self.projection - offset) for part in parts])

    def nearest(self, reduced: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The six closest words (N, 6) and their squared distances; UNASSIGNED where there are too few words."""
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


@kernel
def _descend(
    reduced: np.ndarray, branches: np.ndarray, starts: np.ndarray, words: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    ids, distances = np.empty((len(reduced), len(_WORDS)), np.int32), np.empty((len(reduced), len(_WORDS)), np.int32)
    scratch = np.empty(SCRATCH, np.int32)
    for n in range(len(reduced)):
        probed, closest = scan(_BRANCHES, reduced, n, branches, np.int64(0), len(branches), scratch), _WORDS
        for k in range(min(len(probed), len(branches))):
            branch = split_key(probed[k])[1]
            closest = scan(closest, reduced, n, words, starts[branch], starts[branch + 1], scratch)
        for k in range(len(closest)):
            distances[n, k], word = split_key(closest[k])
            ids[n, k] = word if closest[k] < _WORDS[0] else UNASSIGNED
    return ids, distances
