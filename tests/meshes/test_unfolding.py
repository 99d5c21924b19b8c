"""Laying meshes flat, simplifying them, and bending them."""

from dataclasses import replace

import cv2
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


def mirrored(surface):
    return replace(surface, uv=surface.uv * (-1, 1) + (1, 0))


def inside_out(surface):
    return replace(surface, faces=surface.faces[:, ::-1])


def outward(surface):
    """Whether each face is printed on the side away from the origin."""
    corners = unfolded(surface).skin.xyz
    return (area_vectors(corners) * corners[:, 0]).sum(axis=1) < 0


@pytest.mark.parametrize("closed", [box(), box((85.0, 55.0, 4.0)), grid(16, 8, ball)], ids=["box", "board", "ball"])
def test_a_closed_object_is_printed_outside_whatever_its_uvs_and_winding(closed):
    for surface in (closed, mirrored(closed), inside_out(closed), inside_out(mirrored(closed))):
        assert outward(surface).all()


def test_an_open_object_is_printed_inside_only_if_its_uvs_and_winding_both_say_so():
    tube = grid(24, 1, on_cylinder)
    assert outward(mirrored(tube)).all() and outward(inside_out(tube)).all()
    assert not outward(inside_out(mirrored(tube))).any()
    assert not outward(mirrored(grid(8, 1, lambda st: on_cylinder(0.4 + 0.2 * st)))).any()  # a curled sheet


def test_a_sheet_with_two_printed_sides_keeps_each_on_its_own():
    def side(sign):
        return grid(2, 2, lambda st: np.pad((st - 0.5) * (90 * sign, -60), ((0, 0), (0, 1))), lambda st: st + sign)

    skin = unfolded(inside_out(joined(side(1), side(-1)))).skin
    assert ((area_vectors(skin.xyz)[:, 2] < 0) == (skin.uv[:, 0, 0] > 0.5)).all()


def test_a_mirrored_texture_under_mirrored_uvs_gives_the_same_page():
    tube = grid(24, 1, on_cylinder)
    rgb = cv2.resize(np.random.default_rng(0).integers(0, 255, (4, 6, 3), np.uint8), (300, 120))
    layouts, textures = (unfolded(tube), unfolded(mirrored(tube))), (rgb, rgb[:, ::-1])
    plain, twice = (bake(it, [(own, None)], (251, 100), 256).rgb for it, own in zip(layouts, textures, strict=True))
    assert plain.shape == twice.shape and np.abs(plain.astype(int) - twice).mean() < 1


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
