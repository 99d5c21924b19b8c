"""Tracking through the API, against rendered truth."""

import gc
import weakref
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scenes import CAMERA, DESK, border_error_px, photograph, sheet

from bovw_sft import Recogniser
from bovw_sft.recognition.calibration import first_decision


def seen(results):
    return [sorted((found.track, found.object) for found in result.detections) for result in results]


def noisy(rgb, count):
    grey, rng = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.random.default_rng(0)
    return [np.clip(grey + rng.normal(0, 5, grey.shape), 0, 255).astype(np.uint8) for _ in range(count)]


def test_a_moving_page_keeps_its_id_and_is_followed_without_lag(trained, recogniser):
    sheets = [sheet(trained.pages["comic"], "wave", (3 * n, 2 * n, -20), (12 * n - 90, 0, 560)) for n in range(14)]
    results = list(recogniser.track(map(photograph, sheets)))
    assert seen(results) == [[(1, "comic")]] * 14 and [result.frame for result in results] == list(range(14))
    errors_px = [border_error_px(it.detections[0].outline, true) for it, true in zip(results, sheets, strict=True)]
    assert max(errors_px) < 4


@pytest.mark.parametrize("mesh", [False, True])
def test_a_page_at_rest_jitters_less_than_its_single_answers(trained, recogniser, mesh):
    true = sheet(trained.pages["poster"])
    frames, options = noisy(photograph(true), 8), {"mesh": mesh, "focal": CAMERA.fx}
    tracked = [result.detections[0] for result in recogniser.track(frames, **options)]
    single = [recogniser.recognise(frame, **options).detections[0] for frame in frames]

    def jitter_px(detections):
        return np.linalg.norm(np.diff([found.outline for found in detections], axis=0), axis=2).mean()

    assert jitter_px(tracked) < min(0.25, jitter_px(single) / 2)
    if last := tracked[-1].mesh:
        assert np.linalg.norm(last.xyz_mm - true.xyz_mm(last.uv), axis=1).mean() < 10
        assert np.abs(CAMERA.project(last.xyz_mm) - last.pixels).max() < 0.05


def test_a_page_turn_changes_the_answer_at_once(trained, recogniser):
    first, second, stranger = (photograph(sheet(trained.pages[kind])) for kind in ("poster", "cover", "article"))
    answers = seen(recogniser.track([first] * 3 + [second] * 2 + [stranger] * 2 + [first]))
    assert answers == [[(1, "poster")]] * 3 + [[(2, "cover")]] * 2 + [[]] * 2 + [[(1, "poster")]]


def test_a_stranger_that_shares_a_part_of_the_page_does_not_inherit_its_track(trained, recogniser):
    page, other = trained.pages["comic"], trained.pages["article"]
    forged = replace(page, rgb=np.vstack([page.rgb[: len(page.rgb) // 5], other.rgb[len(page.rgb) // 5 :]]))
    answers = seen(recogniser.track([photograph(sheet(page))] * 2 + [photograph(sheet(forged))] * 4))
    assert answers[:2] == [[(1, "comic")]] * 2 and answers[4:] == [[], []]


def test_a_second_copy_is_picked_up_and_each_keeps_its_own_id(trained, recogniser):
    left, right = (sheet(trained.pages["comic"], centre_mm=(x, 0, 600)) for x in (-150, 150))
    frames = [photograph(left)] * 2 + [photograph(left, right)] * 12 + [photograph(right)] * 2
    results = list(recogniser.track(frames))
    assert seen(results)[10:] == [[(1, "comic"), (2, "comic")]] * 4 + [[(2, "comic")]] * 2
    for found in (found for result in results for found in result.detections):
        assert border_error_px(found.outline, left if found.track == 1 else right) < 4


def test_the_focal_length_is_estimated_and_frames_may_change_size(trained, recogniser):
    true = sheet(trained.pages["comic"], "curl", (5, 25, -30))
    frames = [DESK, *noisy(photograph(true), 2), photograph(true, zoom=2)]
    cameras = [result.camera for result in recogniser.track(frames, mesh=True)]
    assert [camera.source for camera in cameras] == ["assumed", "estimated", "estimated", "estimated"]
    assert [camera.fx for camera in cameras[1:]] == pytest.approx([800, 800, 1600], rel=0.1)


def test_frames_are_taken_one_by_one_and_old_ones_are_let_go(trained, recogniser):
    rgb, taken, fits = photograph(sheet(trained.pages["poster"])), [], []

    def camera():
        while True:
            taken.append(weakref.ref(frame := rgb.copy()))
            yield frame

    results = recogniser.track(camera())
    for number in range(1, 13):
        fits.append(weakref.ref(next(results)))
        assert len(taken) == number
    gc.collect()
    assert not any(reference() is not None for reference in taken[:-1] + fits[:-1])


def test_without_the_appearance_check_searches_keep_the_track(trained, recogniser):
    model = recogniser.index.model
    config = model.config.model_copy(update={"query": model.config.query.model_copy(update={"appearance": False})})
    model = replace(model, config=config, decision=first_decision(config, len(model.contents)))
    first, second = (photograph(sheet(trained.pages[kind])) for kind in ("comic", "map"))
    answers = seen(Recogniser(replace(recogniser.index, model=model)).track([first] * 4 + [second]))
    assert all((1, "comic") in answer for answer in answers[:4]) and "../карта" in dict(answers[4]).values()
    assert 1 not in dict(answers[4])
