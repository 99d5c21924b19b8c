"""Choose the descriptors that the index stores for an object."""

import numpy as np

from bovw_sft.features.tracks import PAGE, Tracks
from bovw_sft.jit import kernel
from bovw_sft.retrieval.inverted_file import Postings, encode_residuals, pack_regions
from bovw_sft.retrieval.scanning import squared_distance
from bovw_sft.retrieval.vocabulary import Vocabulary, to_bytes

_SAME_LOOK = 0.36 * 256  # observations of a keypoint that lie this close together are stored as their mean
_CELLS = 8  # along the page's long side, for spreading
_PAGE_VOTES = 1.5  # what being on the page itself is worth, in views: close-ups resemble the page
_UNCHOSEN = 0.5  # the worth that is left to a descriptor whose word is not in the object's chosen set


def choose_postings(tracks: Tracks, vocabulary: Vocabulary, chosen_words: np.ndarray | None, limit: int) -> Postings:
    """The looks of the keypoints that most views show, spread over the page and over scales.

    A keypoint looks different when it is tilted or blurred, so its observations are grouped by descriptor and each
    group competes for a place. Groups whose word is among `chosen_words` come first.
    """
    reduced = vocabulary.reduce(tracks.descriptors)
    look = _group_looks(reduced, tracks.track, np.argsort(tracks.track, kind="stable"))
    sizes = np.bincount(look)
    order, starts = np.argsort(look, kind="stable"), np.cumsum(sizes) - sizes

    def mean(values: np.ndarray) -> np.ndarray:
        return (np.add.reduceat(values[order], starts, dtype=np.float32).T / sizes).T

    means, xy, axes = to_bytes(mean(reduced)), mean(tracks.regions.xy), mean(tracks.regions.axes)
    words = vocabulary.nearest(means)[0][:, 0]
    votes = np.bincount(look, np.where(tracks.view == PAGE, _PAGE_VOTES, 1))
    worth = votes + np.bincount(tracks.track)[tracks.track[order[starts]]] / (tracks.views + 1)
    if chosen_words is not None:
        worth *= np.where(np.isin(words, chosen_words), 1, _UNCHOSEN)
    octave = np.floor(np.log2(np.abs(np.linalg.det(axes)) + 1e-12) / 2)
    column, row = np.floor(xy * _CELLS).T
    cell = (octave * (_CELLS + 1) + row) * (_CELLS + 1) + column
    ranked = np.lexsort((-worth, cell))
    place = np.arange(len(ranked)) - np.searchsorted(cell[ranked], cell[ranked])
    kept = np.sort(ranked[np.argsort(-worth[ranked] / (place + 2) ** 0.35, kind="stable")[:limit]])
    return Postings(
        words[kept], encode_residuals(means[kept], vocabulary.words[words[kept]]), pack_regions(xy[kept], axes[kept])
    )


@kernel
def _group_looks(reduced: np.ndarray, track: np.ndarray, by_track: np.ndarray) -> np.ndarray:
    """Number the observations so that each joins the closest group of its track, or founds a new one."""
    look = np.empty(len(track), np.int64)
    means = np.empty_like(reduced)
    sums = np.zeros(reduced.shape, np.int32)
    sizes = np.zeros(len(track), np.int32)
    first, count, current = np.int64(0), np.int64(0), np.int32(-1)
    for row in by_track:
        if track[row] != current:
            first, current = count, track[row]
        group, closest = count, _SAME_LOOK**2
        for other in range(first, count):
            distance = squared_distance(reduced, row, means, other)
            if distance < closest:
                group, closest = np.int64(other), distance
        if group == count:
            count += 1
        look[row] = group
        sizes[group] += 1
        for n in range(reduced.shape[1]):
            sums[group, n] += reduced[row, n]
            means[group, n] = sums[group, n] // sizes[group]
    return look
