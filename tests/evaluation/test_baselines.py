"""The baselines, on descriptors and matches whose truth is known."""

from functools import partial

import faiss
import numpy as np
import pytest
from scenes import sheet

from bovw_sft.config import VocabSettings
from bovw_sft.evaluation.baselines import retrieval
from bovw_sft.evaluation.baselines.cases import DROPPED, hypothesised, keeping_share, strongest, validated
from bovw_sft.evaluation.baselines.statistics import Truth, paired, precisions
from bovw_sft.evaluation.baselines.verifiers import VERIFIERS
from bovw_sft.features.matches import Matches
from bovw_sft.geometry import Artwork

PAGE = Artwork(np.zeros((297, 210, 3), np.uint8), (210.0, 297.0))
WORDS = VocabSettings(words=200, tree=False, dimensions=128, ratio=0.9)
METHODS = [
    partial(retrieval.bag_of_words, settings=WORDS),
    retrieval.voting_templates,
    retrieval.vlad,
    retrieval.fisher_vectors,
]


def noisy(descriptors, rng, deviation=8):
    return (descriptors + rng.normal(0, deviation, descriptors.shape)).clip(0, 255).astype(np.uint8)


def pages_of(rng, sizes):
    """Each page is ten patterns of its own, repeated with noise."""
    return [noisy(rng.exponential(30, (10, 128))[rng.integers(10, size=size)], rng) for size in sizes]


@pytest.mark.parametrize("method", METHODS)
def test_half_of_a_page_among_strangers_retrieves_it(method):
    rng = np.random.default_rng(0)
    *pages, stranger = pages_of(rng, [100, 200, 150, 120, 40])
    score = method(pages, 0)
    assert [score(np.vstack([noisy(page[::2], rng), stranger])).argmax() for page in pages] == [0, 1, 2, 3]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sizes", [(0, 0), (0, 3), (0, 40)])
def test_blank_pages_and_pictures_score_nothing(method, sizes):
    pages = pages_of(np.random.default_rng(0), sizes)
    score = method(pages, 0)
    assert score(pages[0]).tolist() == [0, 0] and score(pages[1])[0] == 0


def test_votes_through_the_inverted_file_are_those_of_an_exact_search():
    rng = np.random.default_rng(1)
    pages = pages_of(rng, [1000, 2000, 3000])
    stored = np.vstack(pages)
    seen = noisy(stored[::20], rng, 20)
    closest = faiss.knn(seen.astype("f4"), stored.astype("f4"), 1)[1][:, 0]
    exact = np.bincount(np.searchsorted([1000, 3000], closest, side="right")) / [1000, 2000, 3000]
    assert retrieval.voting_templates(pages, 0)(seen) == pytest.approx(exact, rel=0.03)


def matches_of(place, true, false, rng):
    """Shuffled matches: so many where `place` puts the page's points, and so many anywhere."""
    uv = rng.uniform(0.05, 0.95, (true + false, 2))
    pixels = place(uv)
    jacobian = np.stack([(place(uv + 1e-3 * step / PAGE.extent) - pixels) / 1e-3 for step in np.eye(2)], axis=2)
    pixels += rng.normal(0, 0.5, pixels.shape)
    pixels[true:] = rng.uniform(0, (960, 640), (false, 2))
    angle = rng.uniform(0, 2 * np.pi, false)
    jacobian[true:] = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]).T @ jacobian[true:]
    arrays = (uv * PAGE.extent, pixels, jacobian, np.full(len(uv), 0.5))
    return Matches(*(array.astype(np.float32) for array in arrays))[rng.permutation(len(uv))]


def inliers(matches):
    return {name: verifier(matches, PAGE.extent) for name, verifier in VERIFIERS.items()}


@pytest.mark.parametrize("seed", range(3))
def test_verifiers_count_true_matches_and_few_false_ones(seed):
    rng, place = np.random.default_rng(seed), sheet(PAGE, "near-flat", seed=seed).pixels
    assert all(85 <= count <= 106 for count in inliers(matches_of(place, 100, 60, rng)).values())
    assert all(count <= 16 for count in inliers(matches_of(place, 0, 60, rng)).values())


def test_only_the_deformable_verifiers_follow_a_wave():
    def wave(uv):
        x, y = (500 * uv * PAGE.extent).T
        return np.column_stack([200 + x + 25 * np.sin(y / 70), 50 + y + 20 * np.sin(x / 70)])

    counts = inliers(matches_of(wave, 200, 50, np.random.default_rng(0)))
    assert min(counts["SfT"], counts["GAIM"]) > 180 and max(counts["FM"], counts["homography"]) < 150


@pytest.mark.parametrize("count", [0, 1, 3, 8, 30])
def test_matches_of_one_place_prove_nothing(count):
    matches = matches_of(sheet(PAGE).pixels, 0, count, np.random.default_rng(0))
    matches.xy[:] = 0.3
    assert max(inliers(matches).values()) <= min(count, 2)


def test_the_stages_drop_what_the_paper_drops():
    assert [keeping_share(np.arange(10.0), rate) for rate in (0.9, 0.85, 1.0, 0.01)] == [1, 1, 0, 9]
    thresholds = np.array([0.5, 0.1, 0.3, 0.1])
    kept = hypothesised(np.array([[0.6, 0.4, 0.2, 0.3]]), thresholds)
    assert kept.tolist() == [[0.6, 0.4, DROPPED, 0.3]]
    assert np.isfinite(strongest(kept, 2)).tolist() == [[True, True, False, False]]
    left = strongest(kept - thresholds, 2)
    assert validated(left, np.array([[50, 9, 50, 20]]), np.full(4, 10)).tolist() == [[DROPPED] * 3 + [20]]


def test_the_two_readings_of_average_precision():
    scores = np.array([[9, 8], [7, 6], [5, DROPPED], [99, 1]])
    present = np.array([[1, 0], [0, 1], [0, 1], [0, 0]], bool)
    optional = np.array([[0, 0], [0, 0], [0, 0], [1, 0]], bool)
    measured = precisions(scores, Truth(present, optional))
    assert measured.by_object.tolist() == [100, 25] and measured.by_query.tolist() == [100, 50, 0]
    assert precisions(scores, Truth(present, optional, weight=3)).by_object.tolist() == [100, 12.5]


def test_paired_tests_give_the_textbook_values():
    second = np.array([10.0, 50, 90, 30, 70, 20])
    gap = paired(second + np.arange(1, 7), second)
    assert (gap.mean, gap.p_wilcoxon) == (3.5, pytest.approx(2 / 2**6))
    assert (gap.margin, gap.p_student) == pytest.approx((1.963, 0.00593), rel=1e-3)  # t = 4.583, with 5 degrees
    assert paired(second, second).p_student == 1 and np.isnan(paired(second[:1], second[1:2]).p_student)
