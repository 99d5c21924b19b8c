"""The inverted file. A posting holds its object, a residual code of four bits a dimension, and its page region."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bovw_sft.features.backprojection import Regions
from bovw_sft.jit import kernel
from bovw_sft.retrieval.vocabulary import KEY_IDS, UNASSIGNED, Vocabulary, sort_key, split_key, to_bytes
from bovw_sft.simd import BLOCK, CODE_STEP, keep_smallest, squared_code_gap

XY_UNITS, AXES_UNITS = 2**14, 2**16  # a page's long side, in the fixed-point numbers of a packed region
_ZERO = 37  # a code c stands for the residual c * CODE_STEP - _ZERO, which spans three standard deviations
_HALF = BLOCK // 2
_NEIGHBOURS = 10
_FARTHEST = int((0.52 * 256) ** 2)  # beyond this distance, true matches are rare among the false
_NO_KEYS = (float(_FARTHEST * KEY_IDS),) * (_NEIGHBOURS + 1)
_BATCH = 256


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
    words = np.concatenate([postings.words for postings in objects])
    owners = np.repeat(np.arange(len(objects), dtype=np.int32), [len(postings.words) for postings in objects])
    order = np.argsort(words, kind="stable")
    return InvertedFile(
        np.concatenate([[0], np.cumsum(np.bincount(words, minlength=vocabulary_size))]),
        owners[order],
        np.concatenate([postings.codes for postings in objects])[order],
        np.concatenate([postings.regions for postings in objects])[order],
    )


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
    residual, batch = np.empty(size, np.int16), np.empty((_BATCH, 2), np.int32)
    for feature in range(count):
        closest = _NO_KEYS
        for k in range(probed.shape[1]):
            word = probed[feature, k]
            if word == UNASSIGNED:
                break
            for n in range(size):
                residual[n] = reduced[feature, n] - words[word, n] + _ZERO
            for first in range(starts[word], starts[word + 1], _BATCH):
                # Few postings beat the worst one kept, but a branch on that would be mispredicted too often.
                passed, worst = np.uint64(0), split_key(closest[_NEIGHBOURS])[0]
                for posting in range(first, min(first + _BATCH, starts[word + 1])):
                    distance = squared_code_gap(residual, 0, codes, posting * (size // 2))
                    if size > BLOCK:
                        distance += squared_code_gap(residual, BLOCK, codes, posting * (size // 2) + _HALF)
                    batch[passed, 0], batch[passed, 1] = distance, posting
                    passed += np.uint64(distance < worst)
                for row in range(passed):
                    closest = keep_smallest(closest, sort_key(batch[row, 0], batch[row, 1]))
        limit = closest[_NEIGHBOURS]
        for k in range(_NEIGHBOURS):
            if closest[k] < limit:
                features[total], postings[total] = feature, split_key(closest[k])[1]
                weights[total] = 1 - closest[k] / limit
                total += 1
    return features[:total], postings[:total], weights[:total]
