import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from bovw_sft.config import ViewSettings
from bovw_sft.geometry import Artwork
from bovw_sft.synthesis.artwork import make_page
from bovw_sft.synthesis.backgrounds import random_background
from bovw_sft.synthesis.cameras import spread_viewpoints
from bovw_sft.synthesis.renderer import draw
from bovw_sft.synthesis.views import render_views

SPLITS = ("learning", "validation", "decoy", "test")
PAGE = make_page(np.random.default_rng(0), "poster")
SETTINGS = ViewSettings(
    wrinkles=0.0,
    bends=2,
    cameras=2,
    width_px=400,
    height_px=300,
    min_size_px=100,
    max_size_px=200,
    max_tilt_deg=60,
    degradation=1,
)


def views(split, artwork=PAGE, backgrounds=(), seed=0, **changes):
    settings = SETTINGS.model_copy(update=changes)
    return list(render_views(artwork, split, settings, np.random.default_rng(seed), backgrounds))


def same(first, second):
    return all(np.array_equal(a.rgb, b.rgb) and a.visible == b.visible for a, b in zip(first, second, strict=True))


def test_views_depend_on_the_seed_and_not_on_the_thread_or_on_earlier_work():
    first = {split: views(split) for split in SPLITS}
    views("learning", make_page(np.random.default_rng(1)), width_px=1500, height_px=1100, max_size_px=900)
    for split in reversed(SPLITS):
        assert same(first[split], views(split))
        assert not same(first[split], views(split, seed=1))
    with ThreadPoolExecutor(2) as threads:
        assert all(map(same, first.values(), threads.map(views, SPLITS)))


def test_a_fresh_process_makes_the_same_clutter():
    arguments = ((400, 300), (), False)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        there = pool.apply(random_background, (*arguments, np.random.default_rng(5)))
    assert np.array_equal(there, random_background(*arguments, np.random.default_rng(5)))


def test_a_clean_learning_view_is_its_mesh_and_camera_on_grey_and_cropped():
    found = views("learning", degradation=0)
    assert len(found) == 4
    assert views("learning", bends=0) == []
    for view in found:
        assert np.array_equal(view.rgb, draw([(PAGE, view.surface)], view.camera, np.full_like(view.rgb, 128)))
        xy_px = view.camera.project(view.surface.xyz_mm)
        margins_px = np.concatenate([xy_px.min(axis=0), view.rgb.shape[1::-1] - xy_px.max(axis=0)])
        assert ((margins_px > 8) & (margins_px < 16)).all()


def test_degradation_does_not_move_the_picture():
    for view in views("learning", bends=8, min_size_px=180):
        clean = draw([(PAGE, view.surface)], view.camera, np.full_like(view.rgb, 128))
        assert np.abs(clean.astype(int) - view.rgb).mean() > 1
        a, b = (cv2.Laplacian(cv2.GaussianBlur(i[..., 1].astype("f"), (0, 0), 2), -1) for i in (clean, view.rgb))
        scores = cv2.matchTemplate(a, b[4:-4, 4:-4], cv2.TM_CCORR_NORMED)
        assert np.unravel_index(scores.argmax(), scores.shape) == (4, 4)


def test_test_views_stand_on_other_clutter_than_validation_views():
    def features(split):
        pictures = [view.rgb for view in views(split, plain, bends=3, degradation=0, width_px=800, height_px=600)]
        return [cv2.SIFT.create(300).detectAndCompute(rgb, None)[1] for rgb in pictures]

    def most_matches(first, second):
        pairs = [cv2.BFMatcher().knnMatch(a, b, 2) for a in first for b in second if a is not b]
        return max(sum(best.distance < 0.4 * other.distance for best, other in found) for found in pairs)

    plain = Artwork(np.full((8, 8, 3), 200, np.uint8), (210, 297))
    validation = features("validation")
    assert most_matches(validation, features("test")) < 10 < most_matches(validation, validation)


@pytest.mark.parametrize("photo_shape", [(3000, 4000), (20, 7)])
def test_the_users_photos_of_any_size_become_the_background(photo_shape):
    photo = np.full((*photo_shape, 3), (1, 254, 3), np.uint8)
    for view in views("validation", backgrounds=[lambda: photo], degradation=0, cameras=1):
        assert view.rgb.shape == (300, 400, 3)
        assert (view.rgb == (1, 254, 3)).all(axis=2).mean() > 0.6


def test_occluders_lower_the_visible_share_but_not_in_learning_views():
    def visible(split, degradation):
        return np.mean([view.visible for view in views(split, bends=15, max_tilt_deg=20, degradation=degradation)])

    assert visible("learning", 1) > 0.98
    assert 0.7 < visible("validation", 1) < visible("validation", 0) - 0.03


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("shape", [(1, 1), (3, 3000), (900, 40)])
def test_blank_artwork_of_any_shape_renders(split, shape):
    artwork = Artwork(np.full((*shape, 3), 255, np.uint8), (shape[1] / 4, shape[0] / 4), np.full(shape, 255, np.uint8))
    for view in views(split, artwork, bends=4, cameras=1, max_size_px=600):
        assert view.surface.xyz_mm[:, 2].min() > 0
        assert 0 <= view.visible <= 1


def test_two_dozen_viewpoints_cover_size_and_tilt_together():
    for seed in range(10):
        found = spread_viewpoints(24, SETTINGS, np.random.default_rng(seed))
        octave = np.log2([viewpoint.size_px / 100 for viewpoint in found])
        tilt_deg = np.degrees([viewpoint.tilt_rad for viewpoint in found])
        assert np.histogram(octave, 24, (0, 1))[0].tolist() == [1] * 24
        assert np.histogram2d(octave, tilt_deg, (3, [0, 28, 45, 60]))[0].min() >= 1
        assert np.histogram([viewpoint.tilt_axis_rad % np.pi for viewpoint in found], 6, (0, np.pi))[0].min() >= 3
