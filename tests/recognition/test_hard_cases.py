"""Look-alikes, copies and spoiled pages, on the shared index."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scenes import DESK, border_error_px, photograph, sheet

from bovw_sft.synthesis.crumpling import crumple


def names(recogniser, rgb):
    return sorted(detection.object for detection in recogniser.recognise(rgb).detections)


def test_two_copies_are_two_detections(trained, recogniser):
    copies = [sheet(trained.pages["poster"], "wave", (20 * side, 10, -10), (170 * side, 0, 680)) for side in (-1, 1)]
    found = sorted(recogniser.recognise(photograph(*copies)).detections, key=lambda it: it.outline[:, 0].mean())
    assert [detection.object for detection in found] == ["poster", "poster"]
    assert all(border_error_px(it.outline, true) < 4 for it, true in zip(found, copies, strict=True))


def test_both_pages_of_an_open_book(trained, recogniser):
    left = sheet(trained.pages["comic"], "gutter", (0, -12, -15), (-100, 0, 520), seed=1)
    right = sheet(trained.pages["cover"], "gutter", (0, 12, -15), (100, 0, 520), seed=2)
    assert names(recogniser, photograph(left, right)) == ["comic", "cover"]


@pytest.mark.parametrize("kind", ["poster", "comic", "cover"])
def test_a_stranger_with_a_known_masthead_gets_no_answer(trained, recogniser, kind):
    stranger = trained.pages["article"].rgb.copy()
    stranger[:210] = trained.pages[kind].rgb[:210]
    assert names(recogniser, photograph(sheet(replace(trained.pages[kind], rgb=stranger)))) == []


def test_a_grey_print_and_a_coloured_in_page_are_still_the_page(trained, recogniser):
    page, rng = trained.pages["comic"], np.random.default_rng(0)
    grey = np.repeat(cv2.cvtColor(page.rgb, cv2.COLOR_RGB2GRAY)[..., None], 3, axis=2)
    crayon = np.full_like(grey, 255)
    for _ in range(25):
        stroke = (rng.uniform(0, 1, 2) * (735, 1040) + rng.normal(0, 45, (8, 2))).astype(np.int32)
        cv2.polylines(crayon, [stroke], False, rng.integers(90, 256, 3).tolist(), 22)
    for rgb in (grey, cv2.multiply(grey, crayon, scale=1 / 255)):
        assert names(recogniser, photograph(sheet(replace(page, rgb=rgb)))) == ["comic"]


def test_a_small_dim_blurred_and_partly_hidden_page(trained, recogniser):
    rgb = photograph(sheet(trained.pages["cover"], angles_deg=(70, 35, 10), centre_mm=(0, 0, 950)))
    cv2.circle(rgb, (580, 350), 60, (200, 160, 130), -1)
    noise = np.random.default_rng(0).normal(0, 3, rgb.shape)
    assert names(recogniser, (0.4 * cv2.GaussianBlur(rgb, (0, 0), 1.4) + noise).clip(0, 255).astype(np.uint8)) == [
        "cover"
    ]


def test_a_small_page_in_a_twelve_megapixel_photo(trained, recogniser):
    rgb = cv2.resize(DESK, (4032, 3024))
    rgb[2000:2640, 300:1260] = photograph(sheet(trained.pages["cover"], centre_mm=(0, 0, 600)))  # 400 px long
    (found,) = recogniser.recognise(rgb).detections
    assert found.object == "cover" and np.linalg.norm(found.outline.mean(axis=0) - (780, 2320)) < 30


def test_most_crumplings_of_a_page_with_no_visible_border_are_found(trained, recogniser):
    grey = cv2.cvtColor(trained.pages["comic"].rgb, cv2.COLOR_RGB2GRAY)
    flat = np.pad(cv2.resize(grey, None, fx=0.55, fy=0.55, interpolation=cv2.INTER_AREA), 120, mode="edge")
    answers = [names(recogniser, crumple(flat, 570, np.random.default_rng(seed))) for seed in range(6)]
    assert answers.count(["comic"]) >= 4 and answers.count(["comic"]) + answers.count([]) == 6
