"""Turn a photo's features into hypotheses: objects, each with its tentative matches."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.features.keypoints import Features
from bovw_sft.features.matches import Matches, pair_up
from bovw_sft.features.seeds import group_supports
from bovw_sft.jit import kernel
from bovw_sft.lanes import in_parts
from bovw_sft.retrieval.inverted_file import InvertedFile, unpack_regions
from bovw_sft.retrieval.scanning import squared_distances
from bovw_sft.retrieval.vocabulary import Vocabulary

_SHORTLIST = 24
_MOST_MATCHES = 900  # an object
_GRADES = 16  # of weight, by which an object's matches are sorted
_LOWE_RATIO = 0.8
_SAME_PLACE = 0.02  # of the long side
_FAR_BIT = 30  # set in a squared distance, it rules that posting out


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
    regions = unpack_regions(inverted_file.regions[postings])
    seen, stored = vocabulary.reduce(features.descriptors), inverted_file.descriptors(vocabulary, postings)
    closest, ratio = _ratio_test(seen, stored, regions.xy)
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
def _ratio_test(seen: np.ndarray, stored: np.ndarray, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The runner-up must lie elsewhere on the page, since one keypoint may be stored in several looks."""
    closest, ratio = np.zeros(len(seen), np.int64), np.ones(len(seen), np.float32)
    count = len(xy)
    x, y, distances = xy[:, 0].copy(), xy[:, 1].copy(), np.empty(count, np.int32)
    for n in range(len(seen) if count else 0):
        squared_distances(seen, n, stored, np.int64(0), count, distances)
        least = second = np.int32(1 << _FAR_BIT)
        for k in range(count):
            least = min(least, distances[k])
        best = 0
        while distances[best] != least:
            best += 1
        best_x, best_y = x[best], y[best]
        for k in range(count):
            same = abs(x[k] - best_x) + abs(y[k] - best_y) <= np.float32(_SAME_PLACE)
            second = min(second, np.int32(distances[k] | np.int32(same) << _FAR_BIT))
        closest[n], ratio[n] = best, np.sqrt(max(int(least), 1) / max(int(second), 1))
    return closest, ratio
