from dataclasses import replace

import numpy as np
import pytest
from configurations import load_config

from bovw_sft.features.backprojection import Regions
from bovw_sft.features.tracks import Tracks
from bovw_sft.ragged import Ragged
from bovw_sft.retrieval.combined_set import CombinedSet, choose_set
from bovw_sft.retrieval.descriptor_sets import (
    ExtendedSet,
    extended_sets,
    inverse_document_frequency,
    query_vector,
    template_descriptors,
    tf_idf,
    word_table,
)

# Three keypoints on the page and a fourth that appears in view 1. Rows are track, view and word; -1 is unassigned.
TRACK, VIEW, WORD = np.array(
    [(0, 0, 0), (1, 0, 0), (2, 0, 1), (0, 1, 0), (2, 1, 2), (3, 1, 3), (0, 2, 0), (2, 2, 4), (3, 2, -1)], np.int32
).T
TABLE = word_table(Tracks(TRACK, VIEW, Regions(np.empty(0), np.empty(0)), np.empty(0), views=4), WORD)
IDF = np.tile(inverse_document_frequency(np.array([2, 1, 8, 4, 4]), 8)[:, None], 3)


def test_the_base_sets_count_page_keypoints_complete_keypoints_and_all_observations():
    assert TABLE.words.tolist() == [0, 1, 2, 3, 4]
    assert TABLE.counts.T.tolist() == [[2, 1, 0, 0, 0], [2, 1, 0, 1, 0], [4, 1, 1, 1, 1]]


def test_tf_idf_is_equation_one():
    assert tf_idf(TABLE.counts, IDF)[:, 1] == pytest.approx([2 / 4 * np.log(4), np.log(8) / 4, 0, np.log(2) / 4, 0])


@pytest.mark.parametrize(
    ("filters", "words"),
    [
        ({}, [0, 1, 3]),
        ({"min_weight": 0.6}, [0]),
        ({"min_repeatability": 0.5}, [0, 1, 3]),
        ({"min_repeatability": 0.6}, []),
        ({"variability_below": 3}, [0, 3]),
        ({"variability_below": 3, "min_weight": 0.2}, [0]),
    ],
)
def test_each_criterion_filters_the_words(filters, words):
    vector = template_descriptors(TABLE, IDF, [ExtendedSet(1, **filters)])[:, 0]
    assert np.flatnonzero(vector).tolist() == words
    assert np.linalg.norm(vector) == pytest.approx(1 if words else 0)


@pytest.mark.parametrize("name", ["default", "paper"])
def test_there_are_192_extended_sets(name):
    sets = extended_sets(load_config(name).tds)
    assert len(set(sets)) == 192 and {replace(sets[0], base=base) for base in range(3)} <= set(sets)


def test_similarity_is_the_cosine():
    combined = CombinedSet(Ragged.from_rows([np.array([0, 1]), np.array([3])]), np.array([0.6, 0.8, 1]), IDF)
    found = combined.similarities(*query_vector(np.array([0, 0, -1, 3]), IDF))  # in the ratio 2 log 4 to log 2
    assert found == pytest.approx([0.6 * 4 / 17**0.5, 1 / 17**0.5])


def test_an_object_departs_from_the_catalogues_choice_only_with_enough_views():
    own, mean = np.array([0.5, 0.9]), np.array([0.8, 0.6])
    assert [choose_set(own, mean, *case) for case in [(4, 0), (4, 30), (100, 30)]] == [1, 0, 1]
