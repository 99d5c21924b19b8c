"""The published method against its definitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bovw_sft.sketch.descriptor import BOTH, ON_X, ON_Y, SIGMAS, feature_map
from bovw_sft.sketch.edges import find_edges
from bovw_sft.sketch.frequencies import harmonic_spectrum, joint_spectrum
from bovw_sft.sketch.methods import METHODS, Sweep
from bovw_sft.sketch.points import EdgePoints
from bovw_sft.sketch.polynomial import Polynomials
from bovw_sft.sketch.search import best, search
from bovw_sft.sketch.strokes import find_strokes

seeded = settings(derandomize=True, max_examples=8, deadline=None, database=None)


def random_lines(rng, count=4, reach=0.35):
    ends = rng.uniform(-reach, reach, (count, 2, 2))
    xy = np.concatenate([np.linspace(*pair, 30) for pair in ends])
    dx, dy = (ends[:, 1] - ends[:, 0]).T
    return EdgePoints(xy, np.repeat(np.arctan2(dx, -dy) % np.pi, 30), rng.uniform(0.2, 1, len(xy)))


def cosine(features, kernel, view, first, second):
    weights = features.weights(kernel, view)
    return (weights * first * second).sum() / np.sqrt((weights * first**2).sum() * (weights * second**2).sum())


@pytest.mark.parametrize(("count", "bound"), [(5, 0.019), (6, 0.005)])
def test_shared_frequencies_fit_every_kernel_better_than_harmonics(count, bound):
    def worst(spectrum):
        gaps = np.linspace(0, 1, 1000)
        assert len(spectrum.frequencies) == count and spectrum.frequencies[0] == 0 and spectrum.weights.min() > -1e-9
        values = spectrum.weights @ np.cos(np.outer(spectrum.frequencies, gaps))
        return np.abs(values - np.exp(-0.5 * (gaps / np.array(SIGMAS)[:, None]) ** 2)).max()

    harmonic = harmonic_spectrum(SIGMAS, count)
    assert worst(joint_spectrum(SIGMAS, count)) < bound < worst(harmonic) < 2 * bound
    assert np.allclose(harmonic.frequencies, harmonic.frequencies[1] * np.arange(count))


@seeded
@given(st.integers(0, 2**32), st.sampled_from([243, 605]), st.integers(0, 2))
def test_the_inner_product_approximates_the_sum_over_pixel_pairs(seed, dimensions, kernel):
    rng, features = np.random.default_rng(seed), feature_map(dimensions)
    p, q = random_lines(rng), random_lines(rng)
    near = np.exp(-((p.xy[:, None] - q.xy) ** 2).sum(axis=2) / (2 * SIGMAS[kernel] ** 2))
    turns = 2 * (p.angle[:, None] - q.angle)
    parallel = sum(weight * np.cos(n * turns) for n, weight in enumerate(features.angle_weights))
    stored = features.describe(p)
    product = (stored * features.weights(kernel) * features.describe(q)).sum()
    assert stored.size == dimensions
    assert abs(product - p.weight @ (near * parallel) @ q.weight) < 0.002 * p.weight.sum() * q.weight.sum()


@seeded
@given(st.integers(0, 2**32), st.sampled_from([243, 605]))
def test_the_polynomials_equal_explicit_shifting(seed, dimensions):
    rng, features = np.random.default_rng(seed), feature_map(dimensions)
    sketch, codes = random_lines(rng), features.encode(features.describe(random_lines(rng))[None])
    stored = codes.values.reshape(features.shape) * features.steps
    query = Polynomials(sketch, features, Sweep((1.0, 0.6), 0.2, 3))
    surfaces = (query.surfaces(codes.values) * query.inverse_norms(codes, BOTH, slice(None)))[..., 0]
    for x, y, variant in np.ndindex(surfaces.shape):
        posed = sketch.stretched(*query.stretches[variant])
        moved = features.describe(EdgePoints(posed.xy + query.shifts[[x, y]], posed.angle, posed.weight))
        kernel = query.kernels[variant]
        assert surfaces[x, y, variant] == pytest.approx(cosine(features, kernel, BOTH, stored, moved), abs=1e-5)
        for view, step in ((ON_X, x), (ON_Y, y)):
            components, table = query.projection(view)
            score = table[variant, step] @ codes.values[components, 0] * codes.inverse_norms[view, kernel, 0]
            assert score == pytest.approx(cosine(features, kernel, view, stored, moved), abs=1e-5)


def test_a_byte_a_component_costs_under_a_hundredth_and_fits_300_bytes():
    rng, features = np.random.default_rng(0), feature_map(243)
    exact = np.array([features.describe(random_lines(rng, 20, 0.5)) for _ in range(20)])
    codes, sketch = features.encode(exact), features.describe(random_lines(rng))
    assert codes.values.nbytes + codes.inverse_norms.nbytes <= 300 * 20
    for vector, code in zip(exact, codes.values.T, strict=True):
        rounded = code.reshape(features.shape) * features.steps
        assert abs(cosine(features, 2, BOTH, vector, sketch) - cosine(features, 2, BOTH, rounded, sketch)) < 0.01


@pytest.mark.parametrize(
    ("method", "scale", "shift", "mirrored"),
    [("plain", 0.6, (0.15, -0.1), True), ("plain", 0.8, (-0.05, 0), False), ("descriptor", 0.45, (-0.24, 0.16), True)],
)
def test_the_scan_locates_a_planted_shape(shapes, method, scale, shift, mirrored):
    features = feature_map(605)
    rgb, _ = shapes.scene(0, "duck", np.array(shift) * 480 + (240, 180), scale * 480, mirrored, clutter=0)
    pictures = [shapes.scene(1)[0], rgb, shapes.scene(2, "bolt", clutter=0)[0]]
    codes = features.encode(np.array([features.describe(find_edges(picture)) for picture in pictures]))
    sketch = find_strokes(np.dstack([shapes.drawing("duck")] * 3))
    found = search(Polynomials(sketch, features, METHODS[method].sweep), codes, 1)
    assert found.rows.tolist() == [1]
    assert found.stretches[0].tolist() == [-scale if mirrored else scale, scale]
    assert np.abs(found.shifts[0] - shift).max() < 0.01


def test_the_projections_keep_the_best_of_the_exhaustive_search():
    rng, features = np.random.default_rng(0), feature_map(243)
    codes = features.encode(np.array([features.describe(random_lines(rng, 3)) for _ in range(4000)]))
    query = Polynomials(random_lines(rng, 3, 0.5), features, METHODS["fit"].sweep)
    everything = search(query, codes, len(codes))
    assert np.array_equal(search(query, codes, 10, len(codes)).rows, everything.rows[:10])
    assert np.isin(everything.rows[:10], search(query, codes, 10, 400).rows).sum() >= 9


def test_the_axis_along_which_the_sketch_varies_comes_first():
    xy = np.column_stack([np.zeros(50), np.linspace(-0.5, 0.5, 50)])
    upright, level = EdgePoints(xy, np.zeros(50), np.ones(50)), EdgePoints(xy[:, ::-1], np.full(50, 1.57), np.ones(50))
    axes = [Polynomials(line, feature_map(243), METHODS["plain"].sweep).axes() for line in (upright, level)]
    assert axes == [(ON_X, ON_Y), (ON_Y, ON_X)]


def test_ties_at_the_cut_go_to_the_first():
    assert best(np.array([1.0, 2, 1, 3, 1]), 3).tolist() == [0, 1, 3]
