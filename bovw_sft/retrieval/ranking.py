"""Turn a photo's features into hypotheses: objects, each with its tentative matches."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.features.keypoints import Features
from bovw_sft.features.matches import Matches, pair_up
from bovw_sft.features.seeds import group_supports
from bovw_sft.jit import kernel
from bovw_sft.lanes import in_parts
from bovw_sft.retrieval.inverted_file import InvertedFile, unpack_regions
from bovw_sft.retrieval.vocabulary import Vocabulary

_SHORTLIST = 24
_MOST_MATCHES = 900  # an object
_GRADES = 16  # of weight, by which an object's matches are sorted
_LOWE_RATIO = 0.8


@dataclass(frozen=True)
class Hypothesis:
    """An object that may be in the photo."""

    number: int
    matches: Matches  # best first


def shortlist_by_votes(
    features: Features, vocabulary: Vocabulary, inverted_file: InvertedFile, objects: int, use_codes: bool
) -> list[Hypothesis]:
    """The objects whose votes agree best in geometry. A feature votes once for an object.

    Every object with votes is tried, since a small page gets fewer of them than a large catalogue gets by chance.
    """

    def search(start: int, end: int) -> tuple[np.ndarray, ...]:
        near = inverted_file.search(vocabulary, vocabulary.reduce(features.descriptors[start:end]), use_codes)
        return near.feature + start, near.owner, near.weight, inverted_file.regions.take(near.posting, axis=0)

    feature, owner, weight, packed = map(np.concatenate, zip(*in_parts(search, len(features)), strict=True))
    rows, starts = _group_votes(feature, owner, weight, objects)
    regions = unpack_regions(packed.take(rows, axis=0))
    matches = pair_up(regions, features.frames.take(feature.take(rows), axis=0), weight.take(rows))
    supports = np.concatenate(in_parts(lambda start, end: group_supports(matches, starts[start : end + 1]), objects, 8))
    best = np.argsort(-supports, kind="stable")[: min(_SHORTLIST, np.count_nonzero(supports))]
    return [Hypothesis(number, matches[starts[number] : starts[number + 1]]) for number in best.tolist()]


def match_exhaustively(
    features: Features, vocabulary: Vocabulary, inverted_file: InvertedFile, number: int
) -> Hypothesis:
    """Compare every feature with every posting of one object, and apply Lowe's ratio test."""
    postings = np.flatnonzero(inverted_file.owners == number)
    stored = inverted_file.descriptors(vocabulary, postings).astype(np.float32)
    regions = unpack_regions(inverted_file.regions[postings])
    seen = vocabulary.reduce(features.descriptors).astype(np.float32)
    # Two more columns carry the squared lengths, so that one product gives the distances with no pass over them.
    left = np.column_stack([seen, (seen**2).sum(axis=1), np.ones(len(seen), np.float32)])
    distances = left @ np.column_stack([-2 * stored, np.ones(len(stored), np.float32), (stored**2).sum(axis=1)]).T
    closest, ratio = _ratio_test(distances, regions.xy)
    rows = np.argsort(ratio, kind="stable")[: np.count_nonzero(ratio < _LOWE_RATIO)]
    return Hypothesis(number, pair_up(regions[closest[rows]], features.frames[rows], 1 - ratio[rows] ** 2))


@kernel
def _group_votes(
    feature: np.ndarray, owner: np.ndarray, weight: np.ndarray, objects: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that count, by object and then roughly best first, and where each object's rows start."""
    last_voter = np.full(objects, -1)
    slot = np.full(len(feature), -1)
    places = np.zeros(objects * _GRADES, np.int64)
    for n in range(len(feature)):
        if last_voter[owner[n]] != feature[n]:
            last_voter[owner[n]] = feature[n]
            slot[n] = owner[n] * _GRADES + min(int((1 - np.sqrt(weight[n])) * _GRADES), _GRADES - 1)
            places[slot[n]] += 1
    starts = np.zeros(objects + 1, np.int64)
    for number in range(objects):
        at = starts[number]
        for k in range(number * _GRADES, (number + 1) * _GRADES):
            places[k], at = at, at + places[k]
        starts[number + 1] = min(at, starts[number] + _MOST_MATCHES)
    rows = np.empty(starts[-1], np.int64)
    for n in range(len(feature)):
        if slot[n] >= 0 and places[slot[n]] < starts[owner[n] + 1]:
            rows[places[slot[n]]] = n
            places[slot[n]] += 1
    return rows, starts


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
