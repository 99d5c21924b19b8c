"""Grades, from made-up keypoints and tallies."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bovw_sft.evaluation.grades import GRADES, Tally, expected_recall, grade, reasons
from bovw_sft.evaluation.keypoints import Detail
from bovw_sft.features.backprojection import Regions
from bovw_sft.features.tracks import Tracks

PRINTED = np.array([[0, 255]], np.uint8)


def detail(count, low=0.05, high=0.95, looks=None, seen=5, views=10):
    """Keypoints on a square page, with so many different descriptors, each on the page and in `seen` of the views."""
    rng = np.random.default_rng(0)
    xy, kinds = rng.uniform(low, high, (count, 2)), rng.integers(0, 256, (looks or count, 128), np.uint8)
    track, view = np.tile(np.arange(count), seen + 1), np.repeat(np.arange(seen + 1), count)
    regions = Regions(xy[track], np.tile(0.01 * np.eye(2), (len(track), 1, 1)))
    return Detail.of(Tracks(track, view, regions, kinds[track % max(len(kinds), 1)], views), (1.0, 1.0))


def tally(found, views, mistaken=0):
    return Tally(np.full(views, 300.0), np.arange(views) < found, mistaken)


def test_only_keypoints_that_come_back_and_are_not_the_outline_count():
    assert len(detail(50, seen=2)) == len(detail(50, seen=0, views=0)) == 50
    assert len(detail(50, seen=1)) == len(detail(50, seen=1, views=4)) == len(detail(50, 0.0, 0.015)) == 0


def test_bad_luck_does_not_make_a_rich_page_poor_but_many_misses_do():
    rich = detail(300)
    assert [grade(rich, tally(*it)) for it in [(4, 4), (2, 4), (0, 4), (0, 0), (8, 40)]] == [
        "good",
        "good",
        "fair",
        "good",
        "poor",
    ]
    assert grade(detail(0), tally(0, 0)) == "poor" and grade(detail(20), tally(38, 40)) == "good"


@pytest.mark.parametrize(
    ("keypoints", "mistaken", "expected"),
    [
        (detail(20), 0, ["few features"]),
        (detail(600, looks=8), 0, ["repetitive"]),
        (detail(40, 0.7, 0.95), 0, ["few features", "all in one corner"]),
        (detail(40, 0.4, 0.6), 0, ["few features", "all in one place"]),
        (detail(300), 9, ["taken for a look-alike"]),
        (detail(300), 0, ["often missed"]),
    ],
)
def test_each_weakness_is_named(keypoints, mistaken, expected):
    assert reasons(keypoints, tally(0, 20, mistaken), PRINTED) == expected


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 300), st.integers(0, 20), st.integers(0, 20))
def test_a_find_never_lowers_a_grade(count, found, missed):
    page, before = detail(count), tally(found, found + missed)
    after = before + tally(1, 1)
    assert 0 <= expected_recall(page, before) < expected_recall(page, after) < 1
    assert GRADES.index(grade(page, before)) <= GRADES.index(grade(page, after))
