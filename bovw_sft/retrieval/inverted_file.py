"""The inverted file. A posting holds its object, a residual code of four bits a dimension, and its page region."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bovw_sft.features.backprojection import Regions
from bovw_sft.jit import kernel
from bovw_sft.retrieval.scanning import SCRATCH, empty_list, scan, split_key
from bovw_sft.retrieval.vocabulary import UNASSIGNED, Vocabulary, to_bytes
from bovw_sft.simd import BLOCK, CODE_STEP, prefetch

XY_UNITS, AXES_UNITS = 2**14, 2**16  # a page's long side, in the fixed-point numbers of a packed region
_ZERO = 37  # a code c stands for the residual c * CODE_STEP - _ZERO, which spans three standard deviations
_HALF = BLOCK // 2
_NEIGHBOURS = 10
_FARTHEST = int((0.52 * 256) ** 2)  # beyond this distance, true matches are rare among the false
_NO_POSTINGS = empty_list(_NEIGHBOURS + 1, _FARTHEST)
_CACHE_LINE, _PREFETCHED = 64, 2048  # bytes


@dataclass(frozen=True)
class Postings:
    """Stored descriptors, as parallel arrays."""

    words: np.ndarray  # (N,) int32
    codes: np.ndarray  # (N, D / 2) uint8
    regions: np.ndarray  # (N, 6) int16, see `pack_regions`


@dataclass(frozen=True)
class Neighbours:
    """The closest postings to each feature of a photo, in order of feature and then of distance."""

    feature: np.ndarray  # (M,) int32
    posting: np.ndarray  # (M,) int32
    owner: np.ndarray  # (M,) int32
    weight: np.ndarray  # (M,) float32, 0 to 1


@dataclass(frozen=True)
class InvertedFile:
    """All postings, sorted by word."""

    starts: np.ndarray  # (W + 1,) int64
    owners: np.ndarray  # (P,) int32
    codes: np.ndarray  # (P, D / 2) uint8
    regions: np.ndarray  # (P, 6) int16

    def search(self, vocabulary: Vocabulary, reduced: np.ndarray, use_codes: bool) -> Neighbours:
        """Weigh each neighbour by how much closer it is than the first one that is left out."""
        if not use_codes:
            return self._share_words(vocabulary.nearest(reduced)[0][:, 0])
        probed = vocabulary.nearest(reduced)[0]
        feature, posting, weight = _closest_postings(reduced, probed, vocabulary.words, self.starts, self.codes)
        return Neighbours(feature, posting, self.owners.take(posting), weight)

    def _share_words(self, words: np.ndarray) -> Neighbours:
        sizes = self.starts[words + 1] - self.starts[words]
        feature = np.repeat(np.arange(len(words), dtype=np.int32), sizes)
        posting = (np.arange(len(feature)) + (self.starts[words + 1] - np.cumsum(sizes))[feature]).astype(np.int32)
        return Neighbours(feature, posting, self.owners[posting], (sizes[feature] ** -0.5).astype(np.float32))

    def descriptors(self, vocabulary: Vocabulary, postings: np.ndarray) -> np.ndarray:
        """The reduced descriptors (N, D) that some postings stand for."""
        centres = vocabulary.words[np.searchsorted(self.starts, postings, side="right") - 1]
        codes = self.codes[postings].reshape(len(postings), centres.shape[1] // BLOCK, _HALF).astype(np.int16)
        return to_bytes(
            centres + np.concatenate([codes & 15, codes >> 4], axis=2).reshape(centres.shape) * CODE_STEP - _ZERO
        )


def build_inverted_file(objects: Sequence[Postings], vocabulary_size: int) -> InvertedFile:
    """A counting sort, an object at a time, so that it needs no memory beyond its result."""
    starts = np.zeros(vocabulary_size + 1, np.int64)
    for postings in objects:
        np.add.at(starts[1:], postings.words, 1)
    starts = starts.cumsum()
    free, total = starts[:-1].copy(), starts[-1]
    owners, regions = np.empty(total, np.int32), np.empty((total, 6), np.int16)
    codes = np.empty((total, objects[0].codes.shape[1]), np.uint8)
    for number, postings in enumerate(objects):
        rows = _take_places(postings.words, free)
        owners[rows], codes[rows], regions[rows] = number, postings.codes, postings.regions
    return InvertedFile(starts, owners, codes, regions)


def encode_residuals(reduced: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Codes (N, D / 2). The first half of each block goes into the low four bits, the second into the high."""
    levels = np.rint((reduced.astype(np.int16) - centres + _ZERO) / CODE_STEP).clip(0, 15).astype(np.uint8)
    count, dimensions = levels.shape
    halves = levels.reshape(count, dimensions // BLOCK, 2, _HALF)
    return (halves[:, :, 0] | halves[:, :, 1] << 4).reshape(count, dimensions // 2)


def pack_regions(xy: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Rows (N, 6) int16: x and y, then the axes row by row."""
    return np.rint(np.hstack([xy * XY_UNITS, axes.reshape(-1, 4) * AXES_UNITS])).clip(-32767, 32767).astype(np.int16)


def unpack_regions(packed: np.ndarray) -> Regions:
    return Regions(*_unpack(packed))


@kernel
def _take_places(words: np.ndarray, free: np.ndarray) -> np.ndarray:
    rows = np.empty(len(words), np.int64)
    for n, word in enumerate(words):
        rows[n] = free[word]
        free[word] += 1
    return rows


@kernel
def _unpack(packed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    xy, axes = np.empty((len(packed), 2), np.float32), np.empty((len(packed), 2, 2), np.float32)
    for row in range(len(packed)):
        for n in range(2):
            xy[row, n] = packed[row, n] / XY_UNITS
            axes[row, 0, n], axes[row, 1, n] = packed[row, 2 + n] / AXES_UNITS, packed[row, 4 + n] / AXES_UNITS
    return xy, axes


@kernel
def _closest_postings(
    reduced: np.ndarray, probed: np.ndarray, words: np.ndarray, starts: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count, size = reduced.shape
    features, postings = np.empty(count * _NEIGHBOURS, np.int32), np.empty(count * _NEIGHBOURS, np.int32)
    weights, total = np.empty(count * _NEIGHBOURS, np.float32), 0
    residual, scratch = np.empty((1, size), np.int16), np.empty(SCRATCH, np.int32)
    for feature in range(count):
        closest = _NO_POSTINGS
        for k in range(probed.shape[1]):
            word, coming = probed[feature, k], probed[min(feature + 1, count - 1), k]
            if word == UNASSIGNED:
                break
            first = starts[coming] * (size // 2)
            for byte in range(first, min(starts[coming + 1] * (size // 2), first + _PREFETCHED), _CACHE_LINE):
                prefetch(codes, byte)
            for n in range(size):
                residual[0, n] = reduced[feature, n] - words[word, n] + _ZERO
            closest = scan(closest, residual, np.int64(0), codes, starts[word], starts[word + 1], scratch)
        limit = closest[_NEIGHBOURS]
        for k in range(_NEIGHBOURS):
            if closest[k] < limit:
                features[total], postings[total] = feature, split_key(closest[k])[1]
                weights[total] = 1 - closest[k] / limit
                total += 1
    return features[:total], postings[:total], weights[:total]
