"""The inverted file. A posting holds its object, a residual code of four bits a dimension, and its page region."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bovw_sft.features.backprojection import Regions
from bovw_sft.jit import kernel
from bovw_sft.retrieval.vocabulary import BLOCK, UNASSIGNED, Vocabulary, keep_closest, to_bytes

XY_UNITS, AXES_UNITS = 2**14, 2**16  # a page's long side, in the fixed-point numbers of a packed region
_STEP, _ZERO = 5, 37  # a code c stands for the residual c * _STEP - _ZERO, which spans three standard deviations
_HALF = BLOCK // 2
_PROBED_WORDS = 4
_NEIGHBOURS = 10
_FARTHEST = int((0.52 * 256) ** 2)  # beyond this distance, true matches are rare among the false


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
            return self._share_words(vocabulary.nearest(reduced, 1)[0][:, 0])
        probed = vocabulary.nearest(reduced, _PROBED_WORDS)[0]
        postings, distances = _closest_postings(reduced, probed, vocabulary.words, self.starts, self.codes)
        feature, place = np.nonzero(postings[:, :-1] != UNASSIGNED)
        posting = postings[feature, place]
        weight = 1 - distances[feature, place] / distances[feature, -1].clip(1)
        return Neighbours(feature.astype(np.int32), posting, self.owners[posting], weight.astype(np.float32))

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
            centres + np.concatenate([codes & 15, codes >> 4], axis=2).reshape(centres.shape) * _STEP - _ZERO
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
    levels = np.rint((reduced.astype(np.int16) - centres + _ZERO) / _STEP).clip(0, 15).astype(np.uint8)
    count, dimensions = levels.shape
    halves = levels.reshape(count, dimensions // BLOCK, 2, _HALF)
    return (halves[:, :, 0] | halves[:, :, 1] << 4).reshape(count, dimensions // 2)


def pack_regions(xy: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Rows (N, 6) int16: x and y, then the axes row by row."""
    return np.rint(np.hstack([xy * XY_UNITS, axes.reshape(-1, 4) * AXES_UNITS])).clip(-32767, 32767).astype(np.int16)


def unpack_regions(packed: np.ndarray) -> Regions:
    values = packed.astype(np.float32)
    return Regions(values[:, :2] / XY_UNITS, values[:, 2:].reshape(-1, 2, 2) / AXES_UNITS)


@kernel
def _closest_postings(
    reduced: np.ndarray, probed: np.ndarray, words: np.ndarray, starts: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    postings = np.full((len(reduced), _NEIGHBOURS + 1), UNASSIGNED, np.int32)
    distances = np.full((len(reduced), _NEIGHBOURS + 1), _FARTHEST, np.int32)
    residual = np.empty(reduced.shape[1], np.int16)
    scratch = np.empty(256, np.int32)
    for feature in range(len(reduced)):
        ids, best = postings[feature], distances[feature]
        worst = best[-1]
        for word in probed[feature]:
            if word == UNASSIGNED:
                break
            for n in range(len(residual)):
                residual[n] = reduced[feature, n] - words[word, n] + _ZERO
            for first in range(starts[word], starts[word + 1], len(scratch)):
                last = min(first + len(scratch), starts[word + 1])
                _code_distances(residual, codes[first:last], scratch)
                for n in range(last - first):
                    if scratch[n] < worst:
                        keep_closest(ids, best, first + n, scratch[n])
                        worst = best[-1]
    return postings, distances


@kernel
def _code_distances(residual: np.ndarray, codes: np.ndarray, out: np.ndarray) -> None:
    out[: len(codes)] = 0
    for start in range(0, codes.shape[1], _HALF):
        byte, low, high = np.uint64(start), np.uint64(2 * start), np.uint64(2 * start + _HALF)
        for row in range(len(codes)):
            total = np.int32(0)
            for n in range(_HALF):
                code = codes[row, byte + np.uint64(n)]
                a = np.int16(residual[low + np.uint64(n)] - (code & 15) * _STEP)
                b = np.int16(residual[high + np.uint64(n)] - (code >> 4) * _STEP)
                total = np.int32(total + np.int32(a * a) + np.int32(b * b))
            out[row] += total
