"""Laying meshes flat, simplifying them, and bending them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from solids import box, grid, joined, on_cylinder

from bovw_sft.meshes.baking import bake
from bovw_sft.meshes.skin import make_skin
from bovw_sft.meshes.triangles import area_vectors, border_sides, same_rows, signed_areas
from bovw_sft.meshes.unfolding import unfold
from bovw_sft.synthesis.shells import Shell


def unfolded(surface):
    return unfold(
        make_skin(surface.xyz_mm[surface.faces], surface.uv[surface.faces], np.zeros(len(surface.faces), int))
    )


def shell_of(surface):
    layout = unfolded(surface)
    return bake(layout, [(np.zeros((8, 8, 3), np.uint8), None)], tuple(layout.size), 256).body.shell


def sides(corners):
    return np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)


def ball(st):
    around, down = 2 * np.pi * st[:, 0], np.pi * st[:, 1]
    return 60 * np.column_stack([np.sin(around) * np.sin(down), np.cos(down), np.cos(around) * np.sin(down)])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(0, 6.28), st.floats(0.2, 5), st.integers(0, 99))
def test_a_label_unrolls_whatever_its_charts_and_winding(angle, stretch, seed):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) * (stretch, 1)
    label = joined(
        grid(24, 3, lambda st: on_cylinder(st * (0.75, 1))),
        grid(8, 3, lambda st: on_cylinder(st * (0.25, 1) + (0.75, 0)), lambda st: st @ turn + 9),
    )
    flipped = np.random.default_rng(seed).random((len(label.faces), 1)) < 0.5
    layout = unfolded(replace(label, faces=np.where(flipped, label.faces[:, ::-1], label.faces)))
    assert layout.size == pytest.approx((250.9, 100), abs=0.1)
    assert np.abs(sides(layout.xy[layout.faces]) - sides(layout.skin.xyz)).max() < 0.01
    assert ((area_vectors(layout.skin.xyz) * layout.skin.xyz[:, 0]).sum(axis=1) < 0).all()  # printed outside


def test_a_box_unfolds_to_one_net_and_stays_closed_and_square():
    layout, shell = unfolded(box()), shell_of(box())
    assert len(layout.xy) == 14 and np.abs(sides(layout.xy[layout.faces]) - sides(layout.skin.xyz)).max() < 0.01
    assert not border_sides(same_rows(shell.xyz_mm)[1][shell.faces]).any()
    assert np.abs((np.abs(shell.xyz_mm) - (45, 70, 25)).max(axis=1)).max() < 0.3


def test_a_ball_is_cut_into_pieces_that_are_hardly_distorted():
    layout = unfolded(grid(32, 16, ball))
    scales = np.sqrt(signed_areas(layout.xy[layout.faces]) / layout.skin.areas)
    assert scales.min() > 0.65 and scales.max() < 1.6
    assert layout.skin.areas.sum() == pytest.approx(4 * np.pi * 60**2, rel=0.02)


def test_bends_keep_lengths_and_show_every_side():
    rest, rng = shell_of(grid(48, 1, on_cylinder)), np.random.default_rng(0)
    shell, nearest_u, widths_mm = Shell(rest, rng), [], []
    for _ in range(10):
        bent = shell.turned(shell.bent(rng))
        assert np.abs(sides(bent.xyz_mm[bent.faces]) / sides(rest.xyz_mm[rest.faces]) - 1).max() < 0.01
        nearest_u.append(bent.uv[bent.xyz_mm[:, 2].argmin(), 0])
        widths_mm.append(np.ptp(bent.xyz_mm[:, 2]))
    assert set((np.array(nearest_u) * 3.999).astype(int)) == {0, 1, 2, 3} and np.ptp(widths_mm) > 8
    assert shell.most_seen == pytest.approx(0.48, abs=0.04)
