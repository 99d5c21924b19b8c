import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import CAMERA, photograph, sheet

from bovw_sft.features.backprojection import Regions, back_project, frame_axes
from bovw_sft.features.sift import tuned_sift
from bovw_sft.features.tracks import build_tracks, overlap
from bovw_sft.geometry import Artwork
from bovw_sft.synthesis.bends import KINDS

QUICK = settings(max_examples=20, derandomize=True, deadline=None)
BLANK = Artwork(np.full((594, 420, 3), 255, np.uint8), (210.0, 297.0))


@QUICK
@given(st.sampled_from(KINDS), st.integers(0, 1000))
def test_back_projection_undoes_the_bend_and_the_camera(kind, seed):
    true, rng = sheet(BLANK, kind, seed=seed), np.random.default_rng(seed)
    uv = rng.uniform(0.3, 0.7, (40, 2))
    frames = np.column_stack([true.pixels(uv), rng.uniform(1, 3, 40), rng.uniform(0, 6, 40)]).astype(np.float32)
    rows, regions = back_project(frames, true.surface(), CAMERA, BLANK.extent)
    error_mm = 297 * np.linalg.norm(regions.xy - uv[rows] * BLANK.extent, axis=1)
    assert len(rows) > 30 and np.median(error_mm) < 0.01
    for axis in range(2):  # a small step along each axis of the region lands on that axis of the keypoint
        moved_px = true.pixels(uv[rows] + 0.01 * regions.axes[:, :, axis] / BLANK.extent) - true.pixels(uv[rows])
        assert np.median(np.abs(100 * moved_px - frame_axes(frames[rows])[:, :, axis])) < 0.01


def test_rendered_dots_come_back_to_where_they_are_printed():
    rgb, centres = BLANK.rgb.copy(), np.array([(x, y) for x in (70, 210, 350) for y in (80, 300, 520)])
    for centre in centres.tolist():
        cv2.circle(rgb, centre, 8, (0, 0, 0), -1, cv2.LINE_AA)
    true = sheet(Artwork(rgb, BLANK.size_mm))
    features = tuned_sift(cv2.cvtColor(photograph(true), cv2.COLOR_RGB2GRAY), 3000, 8.0)
    found_mm = 297 * back_project(features.frames, true.surface(), CAMERA, BLANK.extent)[1].xy
    errors_mm = np.linalg.norm(found_mm - (centres[:, None] + 0.5) / 2, axis=2).min(axis=1)
    assert (errors_mm < 0.3).sum() >= 8  # a flat disc may peak on its rim instead


def test_the_back_of_a_page_and_the_background_give_no_regions():
    back = sheet(BLANK, "near-flat", angles_deg=(0, 180, 0))
    frames = np.array([[480, 320, 2, 0], [5, 5, 2, 0]], np.float32)
    assert len(back_project(frames, back.surface(), CAMERA, BLANK.extent)[0]) == 0


@QUICK
@given(st.floats(0, 2.5), st.floats(0.6, 1.6), st.floats(0.6, 1.6), st.floats(0, 3))
def test_overlap_equals_a_count_of_pixels(shift, width, height, angle):
    axes = (frame_axes(np.array([[0, 0, 1, angle]]))[0] * [width, height]).astype(np.float32)
    points = np.mgrid[-8:8:500j, -8:8:500j].reshape(2, -1)
    first = np.linalg.norm(points, axis=0) <= 3
    second = np.linalg.norm(np.linalg.solve(axes, points - [[shift], [0]]), axis=0) <= 3
    found = overlap(np.zeros(2, "f4"), np.eye(2, dtype="f4"), np.array([shift, 0], "f4"), axes)
    assert found == pytest.approx((first & second).sum() / (first | second).sum(), abs=0.035)


def view(*frames):
    frames = np.array(frames, np.float32).reshape(-1, 4)
    return Regions(frames[:, :2].copy(), frame_axes(frames)), np.zeros((len(frames), 128), np.uint8)


def test_keypoints_merge_above_45_percent_overlap_and_keep_their_orientation():
    page = view((0.2, 0.2, 0.01, 0), (0.2, 0.2, 0.01, 2), (0.7, 0.7, 0.01, 0))
    larger = view((0.2, 0.2, 0.0145, 1.9), (0.7, 0.7, 0.0155, 0))  # overlaps of 48% and 42%
    tracks = build_tracks([page, larger, view(), view((0.201, 0.2, 0.01, 2.1), (0.7, 0.7, 0.016, 0))], 0.45)
    assert tracks.track.tolist() == [0, 1, 2, 1, 3, 1, 3]
    assert tracks.first().tolist() == [0, 1, 2, 4]
    assert tracks.repeatability() == pytest.approx([0, 2 / 3, 0, 2 / 3])
