import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree

from bovw_sft.features.describe import describe
from bovw_sft.features.pyramid import gaussian_octaves
from bovw_sft.features.sift import opencv_sift, tuned_sift
from bovw_sft.lanes import using_lanes
from bovw_sft.sampling import sample_patch
from bovw_sft.synthesis.artwork import make_page

QUICK = settings(max_examples=25, derandomize=True, deadline=None)
PAGE = cv2.cvtColor(make_page(np.random.default_rng(2), "comic").rgb, cv2.COLOR_RGB2GRAY)[200:800, 60:660].copy()


@QUICK
@given(st.floats(-5, 45), st.floats(-5, 35), st.tuples(*[st.floats(-2, 2)] * 4), st.integers(1, 30))
def test_patches_are_sampled_as_scipy_would(x, y, axes, side):
    image = np.random.default_rng(0).uniform(0, 255, (30, 40)).astype(np.float32)
    out = np.empty(side * side, np.float32)
    sample_patch(image, x, y, axes, side, out)
    down, across = np.mgrid[:side, :side].reshape(2, -1) - (side - 1) / 2
    where = [y + axes[2] * across + axes[3] * down, x + axes[0] * across + axes[1] * down]
    where = np.clip(where, 0, [[28.99], [38.99]])
    assert np.abs(out - ndimage.map_coordinates(image, where, order=1)).max() < 0.02


@QUICK
@given(st.floats(70, 90), st.floats(70, 90), st.floats(2, 9), st.sampled_from([-1, 1]))
def test_a_blob_is_found_at_its_place_and_size(x, y, sigma, sign):
    rows, columns = np.mgrid[:160, :160]
    blob = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2))
    frames = tuned_sift(np.rint(128 + 100 * sign * blob).astype(np.uint8), 1, 2.0).frames
    assert np.hypot(frames[0, 0] - x, frames[0, 1] - y) < 0.12 * sigma
    assert frames[0, 2] == pytest.approx(sigma / 2 ** (1 / 6), rel=0.12)  # a layer is named after its finer Gaussian


def plain_descriptor(image, x, y, sigma, angle):
    down, across = (np.mgrid[:18, :18] - 8.5) * 0.8 * sigma
    cos, sin = np.cos(angle), np.sin(angle)
    patch = ndimage.map_coordinates(image, [y + sin * across + cos * down, x + cos * across - sin * down], order=1)
    histogram = np.zeros((4, 8, 4))
    for row, column in np.ndindex(16, 16):
        gradient = [
            patch[row + 1, column + 2] - patch[row + 1, column],
            patch[row + 2, column + 1] - patch[row, column + 1],
        ]
        low = int(np.floor(np.arctan2(gradient[1], gradient[0]) / (np.pi / 4)))
        directions = np.array([low, low + 1])
        parts = np.linalg.solve([np.cos(directions * np.pi / 4), np.sin(directions * np.pi / 4)], gradient)
        v, u = (row - 7.5) / 4, (column - 7.5) / 4
        cells = np.outer(*(np.maximum(0, 1 - abs(at - np.arange(4) + 1.5)) for at in (v, u)))
        histogram[:, directions % 8] += np.exp(-(u * u + v * v) / 8) * cells[:, None] * parts[:, None]
    clipped = np.minimum(histogram, 0.2 * np.linalg.norm(histogram)).ravel()
    return 512 * np.sqrt(np.abs(clipped) / clipped.sum())


def test_descriptors_equal_a_plain_computation():
    octave = gaussian_octaves(PAGE)[0]
    places = np.random.default_rng(0).uniform([50, 50, 1, 0], [550, 550, 1.4, 1], (12, 4)).astype(np.float32)
    frames, descriptors = describe(octave, places)
    textured = [n for n, (x, y, *_) in enumerate(frames.astype(int)) if PAGE[y - 5 : y + 5, x - 5 : x + 5].std() > 3]
    assert len(textured) >= 4
    for n in textured:
        assert np.abs(descriptors[n] - plain_descriptor(octave[1], *frames[n])).max() < 1.5


def quality(extractor, affine):
    """The shares of keypoints that are found again within 2 px, and that match there by descriptor."""
    first, second = extractor(PAGE), extractor(cv2.warpAffine(cv2.GaussianBlur(PAGE, (0, 0), 0.7), affine, (600, 600)))
    expected = first.frames[:, :2] @ affine[:, :2].T + affine[:, 2]
    inside = ((expected > 20) & (expected < 580)).all(axis=1)
    repeated = KDTree(second.frames[:, :2]).query(expected)[0] < 2
    a, b = first.descriptors.astype(float), second.descriptors.astype(float)
    closest = (a @ b.T - (b**2).sum(axis=1) / 2).argmax(axis=1)
    matched = np.linalg.norm(second.frames[closest, :2] - expected, axis=1) < 2
    return repeated[inside].mean(), matched[inside].mean()


@pytest.mark.parametrize(("angle", "scale", "squash"), [(30, 1.0, 1.0), (100, 0.7, 1.0), (-60, 1.0, 0.7)])
def test_it_repeats_and_matches_about_as_well_as_opencvs(angle, scale, squash):
    affine = cv2.getRotationMatrix2D((300, 300), angle, scale) * [[1], [squash]]
    ours = quality(lambda grey: tuned_sift(grey, 800, 0.7), affine)
    theirs = quality(lambda grey: opencv_sift(grey, 800), affine)
    assert ours[0] > 0.75 * theirs[0] and ours[1] > 0.8 * theirs[1] > 0.1


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (16, 16), (17, 400), (200, 200)])
def test_blank_and_tiny_pictures_have_no_features(shape):
    blank = np.full(shape, 200, np.uint8)
    assert tuned_sift(blank, 100, 0.7).descriptors.shape == (0, 128) == opencv_sift(blank, 100).descriptors.shape


def test_a_dim_region_keeps_keypoints_beside_a_bright_one():
    both = np.hstack([PAGE, (PAGE * 0.15 + 20).astype(np.uint8)])
    assert (tuned_sift(both, 600, 0.7).frames[:, 0] > 600).mean() > 0.15


@pytest.mark.parametrize("lanes", [2, 3])
def test_the_number_of_threads_changes_nothing(lanes):
    alone = tuned_sift(PAGE, 900, 0.7)
    with using_lanes(lanes):
        shared = tuned_sift(PAGE, 900, 0.7)
    assert np.array_equal(alone.frames, shared.frames) and np.array_equal(alone.descriptors, shared.descriptors)


def test_the_pyramid_has_the_blur_that_it_claims():
    for layer, blurred in enumerate(gaussian_octaves(PAGE)[0]):
        expected = ndimage.gaussian_filter(PAGE.astype(float), np.sqrt(4 ** (layer / 3) - 0.25))
        error = np.abs(blurred - expected)[
            12:-12, 12:-12
        ]  # grey levels; sampled filters differ at the sharpest corners
        assert error.mean() < 0.25 and error.max() < 2.5
