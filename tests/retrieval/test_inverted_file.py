import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from bovw_sft.config import VocabSettings
from bovw_sft.retrieval.clustering import train_vocabulary
from bovw_sft.retrieval.inverted_file import (
    Postings,
    build_inverted_file,
    encode_residuals,
    pack_regions,
    unpack_regions,
)

QUICK = settings(max_examples=8, derandomize=True, deadline=None)


def clustered(rng, count):
    centres = np.random.default_rng(0).uniform(20, 90, (30, 128))
    return (centres[rng.integers(30, size=count)] + rng.normal(0, 14, (count, 128))).clip(0, 255).astype(np.uint8)


def vocabulary_of(descriptors, words, dimensions=64, tree=False):
    return train_vocabulary(descriptors, words, VocabSettings(words=0, tree=tree, dimensions=dimensions, ratio=1.0), 0)


@QUICK
@given(st.integers(0, 99), st.sampled_from([64, 128]))
def test_a_flat_vocabulary_gives_the_exact_nearest_words_and_the_ratio_test(seed, dimensions):
    descriptors = clustered(np.random.default_rng(seed), 600)
    vocabulary = vocabulary_of(descriptors, 50, dimensions)
    reduced = vocabulary.reduce(descriptors)
    exact = cdist(reduced, vocabulary.words, "sqeuclidean")
    words, distances = vocabulary.nearest(reduced)
    assert np.array_equal(words, np.argsort(exact, kind="stable")[:, :6])
    assert np.array_equal(distances, np.sort(exact)[:, :6])
    distinct = np.sqrt(distances[:, 0] / distances[:, 1]) <= 0.8
    assert np.array_equal(vocabulary.assign(descriptors, 0.8), np.where(distinct, words[:, 0], -1))
    assert 0 < distinct.mean() < 1


def test_a_tree_nearly_always_gives_the_nearest_word():
    descriptors = clustered(np.random.default_rng(0), 5000)
    vocabulary = vocabulary_of(descriptors, 400, tree=True)
    reduced = vocabulary.reduce(descriptors)
    assert len(vocabulary.branches) > 20 and len(vocabulary) == pytest.approx(400, abs=20)
    assert (vocabulary.nearest(reduced)[0][:, 0] == cdist(reduced, vocabulary.words).argmin(axis=1)).mean() > 0.97


@pytest.mark.parametrize("count", [0, 1, 3])
def test_too_few_descriptors_still_give_a_vocabulary(count):
    vocabulary = vocabulary_of(clustered(np.random.default_rng(0), count), 60, tree=True)
    assert 1 <= len(vocabulary) <= max(count, 1)
    assert (vocabulary.assign(clustered(np.random.default_rng(1), 5), 1.0) >= 0).all()


@QUICK
@given(st.integers(0, 99), st.sampled_from([64, 128]), st.sampled_from([3, 40]))
def test_search_equals_a_plain_scan_of_the_probed_words(seed, dimensions, size):
    rng = np.random.default_rng(seed)
    descriptors = clustered(rng, 1500)
    vocabulary = vocabulary_of(descriptors, size, dimensions)
    stored = vocabulary.reduce(descriptors)
    words = vocabulary.nearest(stored)[0][:, 0]
    codes, regions = encode_residuals(stored, vocabulary.words[words]), np.zeros((1500, 6), np.int16)
    file = build_inverted_file([Postings(words[n::3], codes[n::3], regions[n::3]) for n in range(3)], len(vocabulary))
    decoded = file.descriptors(vocabulary, np.arange(1500))
    word_of = np.repeat(np.arange(len(vocabulary)), np.diff(file.starts))

    queries = stored[:20]
    near = file.search(vocabulary, queries, use_codes=True)
    for feature, probed in enumerate(vocabulary.nearest(queries)[0]):
        distances = np.where(np.isin(word_of, probed), cdist(queries[[feature]], decoded, "sqeuclidean")[0], np.inf)
        order, mine = np.argsort(distances, kind="stable"), near.feature == feature
        assert near.posting[mine].tolist() == order[:10].tolist()
        assert near.weight[mine] == pytest.approx(1 - distances[order[:10]] / distances[order[10]], abs=1e-3)
        assert near.owner[mine][0] == feature % 3

    shared = file.search(vocabulary, queries, use_codes=False)
    assert shared.posting[shared.feature == 7].tolist() == np.flatnonzero(word_of == words[7]).tolist()


def test_packed_regions_are_exact_to_a_fiftieth_of_a_millimetre():
    rng = np.random.default_rng(0)
    xy, axes = rng.random((50, 2)), rng.uniform(-0.2, 0.2, (50, 2, 2))
    regions = unpack_regions(pack_regions(xy, axes))
    assert 297 * max(np.abs(regions.xy - xy).max(), np.abs(regions.axes - axes).max()) < 0.02
