import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from bovw_sft.geometry import Surface
from bovw_sft.shape.template import mesh_template, page_template


@settings(derandomize=True, max_examples=25, deadline=None)
@given(width=st.floats(5, 2000), height=st.floats(5, 2000))
def test_any_page_is_covered_and_flat(width, height):
    template = page_template((width, height), 176)
    uv = np.vstack([np.random.default_rng(0).random((200, 2)), [(0, 0), (1, 1)]])
    assert (template.faces_at(uv) >= 0).all()
    assert np.allclose(template.locate(uv).at(template.rest_mm)[:, :2], uv * (width, height), atol=1e-3)
    assert np.allclose(template.curvatures(template.rest_mm), 0)
    assert template.reach < 32


def test_a_shuffled_triangle_soup_welds_to_the_same_mesh():
    page = page_template((210.0, 297.0), 176)
    rng = np.random.default_rng(0)
    corners = rng.permuted(rng.permutation(page.rest.faces), axis=1).ravel()
    soup = mesh_template(
        Surface(page.rest.uv[corners], np.arange(len(corners)).reshape(-1, 3), page.rest.xyz_mm[corners])
    )
    assert (len(soup.rest_mm), len(soup.edges), len(soup.hinges)) == (
        len(page.rest_mm),
        len(page.edges),
        len(page.hinges),
    )
    assert np.array_equal(soup.rest_mm[soup.node_of_vertex], page.rest.xyz_mm[corners])
    assert soup.reach <= 2 * page.reach
    a, b, c = soup.rest_mm[soup.faces].transpose(1, 0, 2)
    assert (np.cross(b - a, c - a)[:, 2] > 0).all()


def test_hinges_measure_a_cylinder_s_curvature():
    template = page_template((200.0, 200.0), 144)
    x, y, _ = template.rest_mm.T
    curvatures = template.curvatures(np.column_stack([x, 150 * np.sin(y / 150), 150 * np.cos(y / 150)]))
    assert np.isclose(np.abs(curvatures).max(), 200 / 150, rtol=0.01)
