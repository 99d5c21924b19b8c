"""Searching through the Python API."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from bovw_sft import UserError
from bovw_sft.sketch.methods import SearchOptions
from bovw_sft.sketch.points import overlap
from bovw_sft.sketch.ranking import Ranker
from bovw_sft.stages.sketch_query import read_sketch

DUCKS = {"duck-large", "duck-small", "duck-mirrored"}


def test_planted_shapes_are_found_at_their_place_size_and_mirroring(gallery):
    for name, wanted in (("duck", DUCKS), ("boot", {"boot"}), ("bolt", {"bolt"})):
        matches = gallery.finder.search(gallery.root / f"{name}.png", top=len(wanted)).results
        assert {match.object for match in matches} == wanted
        for match in matches:
            box = gallery.boxes[match.object]
            assert np.abs(match.box - box).max() < 0.05 * (box[2:] - box[:2]).max()
            assert match.mirrored == (match.object == "duck-mirrored")


def test_a_loose_drawing_is_bent_onto_the_outline(gallery, shapes):
    x, y = shapes.outline("duck", (0, 0), 300).T
    loose = np.column_stack([x * 0.9 + 0.08 * y + 200, y * 1.1 + 12 * np.sin(x / 70) + 200]).astype(np.int32)
    drawing = cv2.polylines(np.full((400, 400), 255, np.uint8), [loose], True, 0, 3)
    matches = {match.object: match for match in gallery.finder.search(drawing, top=3, strokes=True).results}
    assert set(matches) == DUCKS
    truth = cv2.polylines(np.zeros((360, 480), np.uint8), [shapes.outline("duck", (250, 180), 330)], True, 1)
    assert KDTree(np.argwhere(truth)[:, ::-1]).query(matches["duck-large"].strokes)[0].mean() < 4  # pixels


@pytest.mark.parametrize("options", [{}, {"candidates": 2}, {"method": "plain"}, {"candidates": 2, "expand": True}])
def test_every_picture_is_ranked_once_and_top_only_cuts_the_list(gallery, options):
    sketch = gallery.root / "duck.png"
    matches = gallery.finder.search(sketch, top=100, **options).results
    scores = [match.score for match in matches]
    assert sorted(match.object for match in matches) == gallery.finder.objects
    assert scores == sorted(scores, reverse=True) and scores[0] <= 1 and scores[-1] >= 0
    assert matches[0].object in DUCKS
    assert gallery.finder.search(sketch, top=3, **options).results == matches[:3]


def test_a_glance_rescues_a_small_shape_that_the_descriptor_ranks_low(gallery):
    def first_four(**options):
        return {match.object for match in gallery.finder.search(gallery.root / "duck.png", top=4, **options).results}

    assert "duck-small" in first_four(candidates=4) - first_four(method="descriptor")


def test_a_single_straight_line_is_a_sketch(gallery):
    for end in ((280, 20), (20, 280)):
        line = cv2.line(np.full((300, 300), 255, np.uint8), (20, 20), end, 0, 1)
        x0, y0, x1, y1 = gallery.finder.search(line, top=1).results[0].box
        assert (x1 - x0 > y1 - y0) == (end[0] > end[1])


def test_expansion_brings_in_what_looks_like_the_best_three(gallery):
    index, sketch = gallery.finder.index, read_sketch(gallery.root / "duck.png")
    appearance = np.eye(len(index.ids), dtype=np.float16)
    appearance[[index.ids.index(name) for name in (*DUCKS, "clutter-7")]] = appearance[index.ids.index("duck-large")]
    ranker = Ranker(replace(index, appearance=appearance))
    before, after = (ranker.rank(sketch, SearchOptions(4, candidates=3, expand=it)) for it in (False, None))
    assert [hit.row for hit in after[:3]] == [hit.row for hit in before[:3]]
    assert index.ids[after[3].row] == "clutter-7" != index.ids[before[3].row]


def test_wrong_options_are_named(gallery):
    for options in ({"top": 0}, {"method": "magic"}, {"candidates": 10**6}):
        with pytest.raises(UserError, match=next(iter(options))):
            gallery.finder.search(gallery.root / "duck.png", **options)


def test_overlap():
    assert overlap(np.array([0, 0, 2, 2]), np.array([1, 0, 3, 2])) == pytest.approx(1 / 3)
    assert overlap(np.array([0, 0, 1, 1]), np.array([2, 2, 3, 3])) == 0
