"""Each compiled derivative against finite differences of its own cost."""

import numpy as np
import pytest

from bovw_sft.shape import ruled
from bovw_sft.shape.energy import add_bending, add_reprojection, add_stretch
from bovw_sft.shape.template import page_template

TEMPLATE = page_template((120.0, 90.0), 12)
RNG = np.random.default_rng(0)
ANCHORS = TEMPLATE.locate(RNG.random((30, 2)))
NODES = TEMPLATE.rest_mm + RNG.normal(0, 2, TEMPLATE.rest_mm.shape) + (0, 0, 400)
TARGETS, PRECISION = RNG.normal(100, 50, (30, 2)), np.tile([2.0, 0.5, 1.0], (30, 1))
TERMS = {
    "reprojection": lambda xyz, band, downhill: add_reprojection(
        xyz, ANCHORS.nodes, ANCHORS.weights, TARGETS, PRECISION, 800.0, 820.0, 4.0, band, downhill,
        np.zeros(xyz.size + 2), np.empty(30),
    ),
    "stretch": lambda xyz, *out: add_stretch(xyz, TEMPLATE.edges, TEMPLATE.edge_terms, 1e4, 0.01, *out),
    "bending": lambda xyz, *out: add_bending(xyz, TEMPLATE.hinges, TEMPLATE.hinge_terms, 50.0, 1.0, *out),
}  # fmt: skip


@pytest.mark.parametrize("name", TERMS)
def test_mesh_terms_point_downhill_with_a_positive_matrix(name):
    def evaluate(xyz):
        band, downhill = np.zeros((xyz.size, 3 * TEMPLATE.reach + 3)), np.zeros(xyz.size)
        return TERMS[name](xyz, band, downhill), band, downhill

    _, band, downhill = evaluate(NODES)
    nudges = 1e-5 * np.eye(NODES.size).reshape(-1, *NODES.shape)
    slopes = np.array([evaluate(NODES + nudge)[0] - evaluate(NODES - nudge)[0] for nudge in nudges]) / 2e-5
    assert np.allclose(downhill, -slopes / 2, atol=1e-5)
    lower = sum(np.diag(band[: len(band) - gap, gap], -gap) for gap in range(band.shape[1]))
    assert np.linalg.eigvalsh(lower).min() > -1e-9


def test_a_ruled_sheet_keeps_lengths_and_moves_as_its_motions_say():
    sheet = np.zeros(ruled.WIDTH)
    sheet[: ruled.TURN], sheet[ruled.ZOOM], sheet[ruled.FRAME : ruled.FRAME + 9] = (10, 0, 500), 1, np.eye(3).ravel()
    sheet[ruled.SPINE], sheet[ruled.LENGTH], sheet[ruled.ROOT] = 0.5, 300, 6
    rng = np.random.default_rng(1)
    sheet[ruled.FAN : ruled.UNKNOWNS] = rng.normal(0, 0.2, ruled.UNKNOWNS - ruled.FAN)
    line = np.linspace((-100, -140), (100, 120), 2000)
    xyz = ruled.bend_points(*ruled.folded(sheet), line)
    assert np.linalg.norm(np.diff(xyz, axis=0), axis=1).sum() == pytest.approx(np.hypot(200, 260), rel=1e-4)

    (rulings, strips), motions = ruled.folded(sheet), np.empty((ruled.HINGES + 1, 7, ruled.UNKNOWNS))
    ruled.fold(sheet, rulings, strips, motions)
    step = rng.normal(0, 1e-6, ruled.UNKNOWNS)
    twists = (motions @ step)[[ruled.place(rulings, strips, u, v, 0)[0] for u, v in line]]
    ruled.advance(sheet, step)
    moved = ruled.bend_points(*ruled.folded(sheet), line) - xyz
    assert np.allclose(moved, twists[:, :3] + np.cross(twists[:, 3:6], xyz), atol=1e-7)
