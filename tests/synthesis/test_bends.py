import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from bovw_sft.synthesis.bends import KINDS, random_bend

sides_mm = st.floats(20, 1200)
bends = st.builds(
    lambda size_mm, seed, kind: random_bend(size_mm, np.random.default_rng(seed), kind),
    st.tuples(sides_mm, sides_mm),
    st.integers(0, 2**32),
    st.sampled_from(KINDS),
)
quick = settings(max_examples=120, derandomize=True, deadline=None)


def edge_lengths(points, faces):
    return np.linalg.norm(points[faces] - points[np.roll(faces, 1, axis=1)], axis=2)


@quick
@given(bends)
def test_every_edge_keeps_its_length(bend):
    surface = bend.surface()
    flat_mm = edge_lengths(surface.uv * bend.size_mm, surface.faces)
    assert np.abs(edge_lengths(surface.xyz_mm, surface.faces) - flat_mm).max() < 1e-3


@quick
@given(bends)
def test_a_small_mesh_covers_the_page_once(bend):
    surface = bend.surface()
    uv = surface.uv[surface.faces].astype(float)
    areas = np.linalg.det(uv[:, 1:] - uv[:, :1]) / 2
    assert areas.min() >= 0
    assert areas.sum() == pytest.approx(1, abs=1e-6)
    assert 100 <= len(surface.faces) <= 300


@quick
@given(bends)
def test_any_flat_point_is_carried_onto_the_mesh(bend):
    surface = bend.surface()
    weights = np.random.default_rng(0).dirichlet(np.ones(3), len(surface.faces))[..., None]
    flat_mm = (weights * surface.uv[surface.faces]).sum(axis=1) * bend.size_mm
    assert np.abs(bend.apply(flat_mm) - (weights * surface.xyz_mm[surface.faces]).sum(axis=1)).max() < 1e-3


@quick
@given(bends)
def test_points_never_meet_and_never_move_apart(bend):
    flat_mm = np.mgrid[0:1:15j, 0:1:15j].reshape(2, -1).T * bend.size_mm
    ratio = pdist(bend.apply(flat_mm)) / pdist(flat_mm)
    assert ratio.min() > 0.25
    assert ratio.max() < 1 + 1e-9


@pytest.mark.parametrize(("kind", "least_mm", "most_mm"), [("near-flat", 0.5, 10), *((k, 10, 90) for k in KINDS[1:])])
def test_each_kind_leaves_the_plane_by_its_usual_depth(kind, least_mm, most_mm):
    rng = np.random.default_rng(1)
    depths_mm = [np.ptp(random_bend((210, 297), rng, kind).surface().xyz_mm[:, 2]) for _ in range(20)]
    assert least_mm < np.median(depths_mm) < most_mm
