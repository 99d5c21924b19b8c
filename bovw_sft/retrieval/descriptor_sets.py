"""Template descriptor sets: TF-IDF vectors of an object, from three sets of keypoints, under three filters.

An extended set is a mask over a base set, so one table an object describes all 192.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from bovw_sft.config import TdsSettings
from bovw_sft.features.tracks import PAGE, Tracks
from bovw_sft.retrieval.vocabulary import UNASSIGNED

BASES = 3  # the page's keypoints; the complete keypoints; every observation of them
_ANY_VARIABILITY = np.iinfo(np.uint16).max


@dataclass(frozen=True)
class WordTable:
    """The words of one object, with a column for each base set."""

    words: np.ndarray  # (N,) int32, ascending
    counts: np.ndarray  # (N, 3) int32
    repeatability: np.ndarray  # (N, 3) float32, of the most repeatable keypoint that has the word
    variability: np.ndarray  # (N, 3) uint16: how many words the most stable such keypoint takes across views


@dataclass(frozen=True)
class ExtendedSet:
    """A base set and its filters. The defaults filter nothing."""

    base: int
    min_weight: float = 0.0
    min_repeatability: float = 0.0
    variability_below: int = _ANY_VARIABILITY


def extended_sets(settings: TdsSettings) -> list[ExtendedSet]:
    """Every combination, starting from the unfiltered first base set."""
    return [
        ExtendedSet(base, *filters)
        for base in range(BASES)
        for filters in product(
            [0.0, *settings.discriminance[base]],
            [0.0, *settings.repeatability],
            [_ANY_VARIABILITY, *settings.stability],
        )
    ]


def word_table(tracks: Tracks, assigned: np.ndarray) -> WordTable:
    """Tabulate an object's words, given the word of each observation."""
    first, valid = tracks.first(), assigned != UNASSIGNED
    words, column = np.unique(assigned[valid], return_inverse=True)
    track = tracks.track[valid]
    pairs = np.unique(track.astype(np.int64) * len(words) + column)
    variability = np.bincount(pairs // max(len(words), 1), minlength=len(first)).astype(np.uint16)
    repeatability = tracks.repeatability().astype(np.float32)
    is_first = np.zeros(len(assigned), bool)
    is_first[first] = True
    table = WordTable(
        words.astype(np.int32),
        np.zeros((len(words), BASES), np.int32),
        np.zeros((len(words), BASES), np.float32),
        np.full((len(words), BASES), _ANY_VARIABILITY - 1, np.uint16),
    )
    for base, member in enumerate([tracks.view[valid] == PAGE, is_first[valid], slice(None)]):
        table.counts[:, base] = np.bincount(column[member], minlength=len(words))
        np.maximum.at(table.repeatability[:, base], column[member], repeatability[track[member]])
        np.minimum.at(table.variability[:, base], column[member], variability[track[member]])
    return table


def inverse_document_frequency(objects_with_word: np.ndarray, objects: int) -> np.ndarray:
    """log(N / n). A word that no object has counts as if one had it."""
    return np.log(objects / np.maximum(objects_with_word, 1)).astype(np.float32)


def tf_idf(counts: np.ndarray, idf: np.ndarray) -> np.ndarray:
    """Equation 1 of the paper, down each column."""
    return (counts / np.maximum(counts.sum(axis=0), 1) * idf).astype(np.float32)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Columns scaled to length 1; a zero column stays zero."""
    return vectors / np.maximum(np.sqrt(np.einsum("i...,i...->...", vectors, vectors)), np.float32(1e-20))


def template_descriptors(table: WordTable, idf: np.ndarray, sets: list[ExtendedSet]) -> np.ndarray:
    """Unit columns (N, len(sets)) over the table's words. `idf` is (W, 3)."""
    base = [s.base for s in sets]
    weights = tf_idf(table.counts, idf[table.words])[:, base]
    kept = weights >= np.array([s.min_weight for s in sets], np.float32)
    kept &= table.repeatability[:, base] >= np.array([s.min_repeatability for s in sets], np.float32)
    kept &= table.variability[:, base] < np.array([s.variability_below for s in sets], np.uint16)
    return unit(weights * kept)


def query_vector(assigned: np.ndarray, idf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A picture's words and their unit TF-IDF weights. One vector meets every set, so it uses the first one's IDF."""
    words, counts = np.unique(assigned[assigned != UNASSIGNED], return_counts=True)
    return words, unit(tf_idf(counts, idf[words, 0]))
