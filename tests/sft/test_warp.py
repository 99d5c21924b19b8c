import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import GRID_UV, sheet

from bovw_sft.features.matches import Matches
from bovw_sft.features.seeds import find_seed
from bovw_sft.geometry import Artwork
from bovw_sft.sft import correlation
from bovw_sft.sft.outliers import grow_folded_warp, grow_warp
from bovw_sft.sft.warp import observe, predict, seed_warp, uncertainty

QUICK = settings(max_examples=12, derandomize=True, deadline=None)
PAGE = Artwork(np.zeros((297, 210, 3), np.uint8), (210.0, 297.0))


def matches_through(to_pixels, true, false, rng):
    """Matches with 0.7 px and 8% of noise, shuffled among random ones, and which of them are true."""
    xy = rng.uniform(0.02, 0.98, (true + false, 2)) * PAGE.extent
    pixels = to_pixels(xy)
    jacobian = np.stack([(to_pixels(xy + step) - pixels) / 1e-4 for step in 1e-4 * np.eye(2)], axis=2)
    jacobian = jacobian @ (np.eye(2) + rng.normal(0, 0.08, jacobian.shape))
    pixels += rng.normal(0, 0.7, pixels.shape)
    right = rng.permutation(true + false) < true
    pixels[~right] = rng.uniform(0, (960, 640), (false, 2))
    turn = rng.uniform(0, 2 * np.pi, false)
    jacobian[~right] = 450 * np.stack([np.cos(turn), -np.sin(turn), np.sin(turn), np.cos(turn)], 1).reshape(-1, 2, 2)
    return Matches(*(part.astype(np.float32) for part in (xy, pixels, jacobian, np.full(len(xy), 0.3)))), right


@QUICK
@given(st.sampled_from(["curl", "cone", "wave", "gutter", "near-flat"]), st.integers(0, 99))
def test_a_bent_page_is_fitted_among_four_times_as_many_outliers(kind, seed):
    true = sheet(PAGE, kind, seed=seed)
    matches, right = matches_through(lambda xy: true.pixels(xy / PAGE.extent), 120, 480, np.random.default_rng(seed))
    warp, inliers = grow_warp(matches, find_seed(matches), PAGE.extent)
    assert inliers[right].mean() > 0.8 and inliers[~right].sum() <= 1
    assert np.median(np.linalg.norm(warp(GRID_UV * PAGE.extent) - true.pixels(GRID_UV), axis=1)) < 2


def test_random_matches_support_no_warp():
    matches, _ = matches_through(lambda xy: xy, 0, 600, np.random.default_rng(0))
    assert grow_warp(matches, find_seed(matches), PAGE.extent)[1].sum() <= 4


def test_the_part_beyond_a_fold_is_taken_in():
    def pleated(xy):  # the middle fifth is tucked away
        return 100 + 500 * np.column_stack([xy[:, 0], xy[:, 1] - 0.3 * (xy[:, 1] > 0.5)])

    matches, right = matches_through(pleated, 250, 200, np.random.default_rng(0))
    shown = np.abs(matches.xy[:, 1] - 0.5) > 0.15
    matches, right = matches[shown], right[shown]
    seed = find_seed(matches)
    smooth = grow_warp(matches, seed, PAGE.extent)[1]
    warp, inliers, pieces = grow_folded_warp(matches, seed, smooth, PAGE.extent)
    assert pieces == 1 and smooth[right].mean() < 0.7 and inliers[right].mean() > 0.95
    assert np.linalg.norm(warp(matches.xy[right]) - pleated(matches.xy[right]), axis=1).mean() < 2


def test_an_observation_is_a_kalman_update():
    warp = seed_warp(PAGE.extent, np.zeros(2, "f4"), np.array([50, 80], "f4"), 400 * np.eye(2, dtype="f4"))
    weights, count = np.empty(16, np.float32), len(warp.mean) // 2
    first, x, y, jacobian = predict(warp.columns, warp.mean, 0.3, 0.6, weights)
    assert (x, y, *jacobian) == pytest.approx((170, 320, 400, 0, 0, 400), abs=0.01)
    basis = np.zeros(count)
    basis[first + (np.arange(4)[:, None] * warp.columns + np.arange(4)).ravel()] = weights
    row, mean, covariance = np.kron([0.6, 0.8], basis), warp.mean.astype(float), warp.covariance.astype(float)
    gain = covariance @ row / (row @ covariance @ row + 4)
    observe(warp.columns, warp.mean, warp.covariance, first, weights, (0.6, 0.8), 380.0, 4.0)
    assert warp.mean == pytest.approx(mean + gain * (380 - row @ mean), abs=0.01)
    rows = np.kron(np.eye(2), basis)
    expected = rows @ (covariance - np.outer(gain, row @ covariance)) @ rows.T
    assert uncertainty(warp.columns, warp.covariance, first, weights) == pytest.approx(
        expected.ravel()[[0, 1, 3]], 1e-3
    )


@pytest.mark.parametrize("radius", [0, 2, correlation.MAX_RADIUS])
def test_correlation_equals_plain_sums(radius):
    size, rng = correlation.PATCH, np.random.default_rng(radius)
    pictures = [rng.uniform(0, 255, (side, side)).astype(np.float32) for side in (size + 2, size + 2 * radius + 2)]
    fast, surfaces = [correlation.new_gradients() for _ in pictures], correlation.new_surfaces()
    for picture, out in zip(pictures, fast, strict=True):
        correlation.take_gradients(picture.ravel(), len(picture), out)
    correlation.correlate(*fast, radius, surfaces)
    patch, window = (2 * np.array(np.gradient(picture))[:, 1:-1, 1:-1] for picture in pictures)
    for dy, dx in np.ndindex(2 * radius + 1, 2 * radius + 1):
        under = window[:, dy : dy + size, dx : dx + size]
        assert surfaces[:2, dy, dx] == pytest.approx([2 * (patch * under).mean(), 2 * (under**2).mean()], abs=0.2)
