"""Turn a photo's features into hypotheses: objects, each with its tentative matches."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.features.keypoints import Features
from bovw_sft.features.matches import Matches, pair_up
from bovw_sft.jit import kernel
from bovw_sft.retrieval.inverted_file import InvertedFile, unpack_regions
from bovw_sft.retrieval.vocabulary import Vocabulary

_SHORTLIST = 64
_MOST_MATCHES = 700  # an object
_LOWE_RATIO = 0.8


@dataclass(frozen=True)
class Hypothesis:
    """An object that may be in the photo."""

    number: int
    matches: Matches  # best first


def shortlist_by_votes(
    features: Features, vocabulary: Vocabulary, inverted_file: InvertedFile, objects: int, use_codes: bool
) -> list[Hypothesis]:
    """The objects with the most votes. A feature votes once for an object, and its match is kept for verification."""
    near = inverted_file.search(vocabulary, vocabulary.reduce(features.descriptors), use_codes)
    votes, first = _count_votes(near.feature, near.owner, near.weight, objects)
    best = np.argsort(-votes, kind="stable")[:_SHORTLIST]
    place = np.full(objects, len(best))
    place[best] = np.arange(len(best))
    rows = np.flatnonzero(first & (place[near.owner] < len(best)))
    rows = rows[np.argsort(2 * place[near.owner[rows]] - near.weight[rows])]
    regions = unpack_regions(inverted_file.regions.take(near.posting[rows], axis=0))
    matches = pair_up(regions, features.frames.take(near.feature[rows], axis=0), near.weight[rows])
    starts = np.searchsorted(place[near.owner[rows]], np.arange(len(best) + 1)).tolist()
    return [
        Hypothesis(number, matches[start : min(end, start + _MOST_MATCHES)])
        for number, start, end in zip(best.tolist(), starts, starts[1:], strict=False)
        if end > start
    ]


def match_exhaustively(
    features: Features, vocabulary: Vocabulary, inverted_file: InvertedFile, number: int
) -> Hypothesis:
    """Compare every feature with every posting of one object, and apply Lowe's ratio test."""
    postings = np.flatnonzero(inverted_file.owners == number)
    stored = inverted_file.descriptors(vocabulary, postings).astype(np.float32)
    regions = unpack_regions(inverted_file.regions[postings])
    seen = vocabulary.reduce(features.descriptors).astype(np.float32)
    distances = (seen**2).sum(axis=1)[:, None] + (stored**2).sum(axis=1) - 2 * seen @ stored.T
    closest, ratio = _ratio_test(distances, regions.xy)
    rows = np.argsort(ratio, kind="stable")[: np.count_nonzero(ratio < _LOWE_RATIO)]
    return Hypothesis(number, pair_up(regions[closest[rows]], features.frames[rows], 1 - ratio[rows] ** 2))


@kernel
def _count_votes(
    feature: np.ndarray, owner: np.ndarray, weight: np.ndarray, objects: int
) -> tuple[np.ndarray, np.ndarray]:
    votes = np.zeros(objects)
    last_voter = np.full(objects, -1)
    first = np.zeros(len(feature), np.bool_)
    for n in range(len(feature)):
        if last_voter[owner[n]] != feature[n]:
            last_voter[owner[n]] = feature[n]
            votes[owner[n]] += weight[n] ** 2
            first[n] = True
    return votes, first


@kernel
def _ratio_test(distances: np.ndarray, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The runner-up must lie elsewhere on the page, since one keypoint may be stored in several looks."""
    closest = np.zeros(len(distances), np.int64)
    ratio = np.ones(len(distances), np.float32)
    for n in range(len(distances) if len(xy) else 0):
        best = closest[n] = np.argmin(distances[n])
        second = np.inf
        for k in range(len(xy)):
            if distances[n, k] < second and abs(xy[k, 0] - xy[best, 0]) + abs(xy[k, 1] - xy[best, 1]) > 0.02:
                second = distances[n, k]
        ratio[n] = np.sqrt(max(distances[n, best], 1.0) / max(second, 1.0))
    return closest, ratio
