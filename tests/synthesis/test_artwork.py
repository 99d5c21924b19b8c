import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from bovw_sft.synthesis.artwork import PAGE_KINDS, make_page
from bovw_sft.synthesis.decoys import forge


def features(rgb):
    keypoints, descriptors = cv2.SIFT.create().detectAndCompute(cv2.pyrDown(rgb), None)
    return cv2.KeyPoint.convert(keypoints), descriptors


def matches(first, second):
    """Positions (M, 2) of the distinct matches in each of two feature sets."""
    found = cv2.BFMatcher().knnMatch(first[1], second[1], 2)
    pairs = np.array([(a.queryIdx, a.trainIdx) for a, b in found if a.distance < 0.6 * b.distance], int).reshape(-1, 2)
    return first[0][pairs[:, 0]], second[0][pairs[:, 1]]


def agreeing(first, second):
    """How many matches agree on one similarity."""
    here, there = matches(first, second)
    return int(cv2.estimateAffinePartial2D(here, there)[1].sum()) if len(here) > 1 else 0


@pytest.mark.parametrize("kind", PAGE_KINDS)
def test_pages_repeat_by_seed_and_are_rich_and_distinct(kind):
    first, again, other = (make_page(np.random.default_rng(seed), kind).rgb for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    found = features(first)
    assert len(found[0]) > 400
    assert agreeing(found, features(other)) < 25


def test_a_decoy_shares_a_part_of_the_page_and_no_more():
    page = make_page(np.random.default_rng(3), "comic")
    original = features(page.rgb)
    shares = []
    for seed in range(8):
        decoy = forge(page, 2000, np.random.default_rng(seed))
        assert decoy.size_mm == page.size_mm
        shares.append(agreeing(original, features(decoy.rgb)) / len(original[0]))
    assert 0.03 < min(shares) <= max(shares) < 0.45


def test_the_demo_writes_pages_and_labelled_photos(tmp_path):
    subprocess.run([sys.executable, Path(__file__).parents[2] / "scripts" / "demo.py", tmp_path], check=True)
    pages = {path.stem for path in (tmp_path / "pages").iterdir()}
    truth = [json.loads(line) for line in (tmp_path / "photos" / "truth.jsonl").read_text().splitlines()]
    assert len(pages) == 12
    assert {len(photo["objects"]) for photo in truth} == {0, 1, 2, 3}
    for photo in truth:
        assert cv2.imread(tmp_path / "photos" / photo["image"]).shape == (720, 1280, 3)
        assert {found["object"] for found in photo["objects"]} <= pages
