from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bovw_sft.geometry import Artwork, Surface
from bovw_sft.shape.reconstruct import reconstruct
from bovw_sft.shape.template import mesh_template, page_template
from bovw_sft.synthesis.artwork import make_page
from bovw_sft.synthesis.bends import KINDS, random_bend


@pytest.fixture(scope="module")
def page():
    return make_page(np.random.default_rng(1), "comic")


@pytest.fixture(scope="module")
def arch(page, photograph, rolled):
    return photograph(page, rolled(page.size_mm, lambda v: 1.4 * (v - 0.5)))


def largest_strain(rest_mm, surface):
    a, b = surface.faces[:, (0, 1, 1, 2, 2, 0)].reshape(-1, 2).T
    lengths = np.linalg.norm(surface.xyz_mm[a] - surface.xyz_mm[b], axis=1)
    return np.abs(lengths / np.linalg.norm(rest_mm[a] - rest_mm[b], axis=1) - 1).max()


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_bend_is_recovered_in_millimetres(photograph, kind):
    rng = np.random.default_rng(7)
    page = make_page(rng, "map")
    scene = photograph(page, random_bend(page.size_mm, rng, kind).surface())
    px, mm = scene.errors(reconstruct(scene.sighting, scene.camera))
    assert px < 1.0
    assert mm < 2.0


def test_lengths_are_kept(page, arch):
    surface = reconstruct(arch.sighting, arch.camera).surface
    assert largest_strain(surface.uv * page.size_mm, surface) < 0.01


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("heading", [lambda v: v - 0.5, lambda v: 0.5 * np.sin(2 * np.pi * v)], ids=["arch", "wave"])
def test_a_bend_is_told_from_its_mirror_image(page, photograph, rolled, heading, sign):
    scene = photograph(page, rolled(page.size_mm, lambda v: sign * heading(v)), turn_deg=(0, 0, 20))
    assert scene.errors(reconstruct(scene.sighting, scene.camera))[1] < 2.0


def test_the_border_places_a_blank_half(page, photograph, rolled):
    rgb = page.rgb.copy()
    rgb[len(rgb) // 2 :] = 255
    scene = photograph(Artwork(rgb, page.size_mm), rolled(page.size_mm, lambda v: np.maximum(v - 0.55, 0) * 1.2))
    px, mm = scene.errors(reconstruct(scene.sighting, scene.camera), lambda uv: uv[:, 1] > 0.6)
    assert px < 1.5
    assert mm < 3.0


def test_matches_on_one_side_of_a_crease_are_enough(page, photograph, rolled):
    bent = rolled(page.size_mm, lambda v: np.where(v < 0.5, -0.4, 0.6))
    scene = photograph(page, bent, turn_deg=(5, 15, 0), matched=lambda uv: uv[:, 1] < 0.45)
    px, mm = scene.errors(reconstruct(scene.sighting, scene.camera), lambda uv: uv[:, 1] > 0.5)
    assert px < 1.0
    assert mm < 2.5


def test_the_far_side_of_a_self_occlusion_is_found_and_the_hidden_part_flagged(page, photograph, rolled):
    bent = rolled(page.size_mm, lambda v: 2.0 * np.exp(-(((v - 0.5) / 0.13) ** 2)))
    scene = photograph(page, bent, turn_deg=(10, 10, 0), matched=lambda uv: uv[:, 1] < 0.4)
    shape = reconstruct(scene.sighting, scene.camera)
    px, mm = scene.errors(shape, lambda uv: uv[:, 1] > 0.6)
    assert px < 1.5
    assert mm < 4.0
    v = shape.surface.uv[:, 1]
    assert shape.visible[np.abs(v - 0.5) < 0.04].mean() <= 0.25  # one end of this row is at the silhouette
    assert shape.visible[np.abs(v - 0.5) > 0.25].all()


def test_an_end_that_curls_out_of_sight_does_not_stick_out(page, photograph, rolled):
    scene = photograph(page, rolled(page.size_mm, lambda v: 5 * np.maximum(v - 0.5, 0)), turn_deg=(0, 0, 0))
    shape = reconstruct(scene.sighting, scene.camera)
    assert shape.pixels[:, 1].max() < scene.camera.project(scene.truth.xyz_mm)[:, 1].max() + 12
    assert not shape.visible[shape.surface.uv[:, 1] == 1].any()


def test_an_occluder_and_a_shadow_do_not_bend_the_page(arch):
    photo = arch.sighting.photo.copy()
    photo[:, 520:] //= 2
    cv2.ellipse(photo, (430, 300), (110, 70), 30, 0, 360, 150, -1)
    shape = reconstruct(replace(arch.sighting, photo=photo), arch.camera)
    px, mm = arch.errors(shape)
    assert px < 1.0
    assert mm < 2.0
    from_occluder_px = np.linalg.norm(shape.pixels - (430, 300), axis=1)
    assert shape.visible[from_occluder_px < 45].mean() < 0.5
    assert shape.visible[from_occluder_px > 130].all()


def test_a_half_covered_page_is_not_joined_to_a_copy_that_lies_over_it(page, photograph, rolled):
    flat = rolled(page.size_mm, np.zeros_like)
    copy = replace(flat, xyz_mm=(flat.xyz_mm[:, (1, 0, 2)] * (1, -1, 1) + (-170, 215, 560)).astype(np.float32))
    scene = photograph(page, flat, (-15, 10, 0), matched=lambda uv: uv[:, 1] < 0.45, others=[(page, copy)])
    assert scene.errors(reconstruct(scene.sighting, scene.camera))[1] < 6.0


def test_what_is_outside_the_photo_is_reconstructed_but_not_visible(arch):
    kept = arch.sighting.pixels[:, 1] < 450
    sighting = replace(
        arch.sighting, photo=arch.sighting.photo[:450], uv=arch.sighting.uv[kept], pixels=arch.sighting.pixels[kept]
    )
    shape = reconstruct(sighting, arch.camera)
    assert np.array_equal(shape.visible, shape.pixels[:, 1] <= 449.5)
    assert not shape.visible.all()
    assert arch.errors(shape)[1] < 5.0


def test_cloth_that_no_ruled_sheet_explains(page, photograph):
    grid = page_template(page.size_mm, 1200).rest
    ripples = 7 * np.sin(2 * np.pi * grid.uv[:, 0]) * np.sin(2.5 * np.pi * grid.uv[:, 1])
    scene = photograph(page, replace(grid, xyz_mm=np.column_stack([grid.xyz_mm[:, :2], ripples])), turn_deg=(30, 25, 0))
    px, mm = scene.errors(reconstruct(scene.sighting, scene.camera))
    assert px < 1.2
    assert mm < 6.0


def test_a_cut_out(page, photograph, rolled):
    height, width = page.rgb.shape[:2]
    alpha = cv2.ellipse(np.zeros((height, width), np.uint8), ((width / 2, height / 2), (width, height), 0), 255, -1)
    cut_out = Artwork(np.where(alpha[..., None], page.rgb, 255).astype(np.uint8), page.size_mm, alpha)
    scene = photograph(cut_out, rolled(page.size_mm, lambda v: 1.4 * (v - 0.5)))
    px, mm = scene.errors(reconstruct(scene.sighting, scene.camera), lambda uv: np.hypot(*(uv - 0.5).T) < 0.5)
    assert px < 0.8
    assert mm < 1.5


def test_a_label_round_a_squeezed_bottle_keeps_its_seam(page, photograph):
    def tube(grid, squeeze):
        v = np.linspace(0, 1, 2001)
        heading = 2 * np.pi * (v[1:] + v[:-1]) / 2
        steps = -np.exp(1j * (heading + squeeze * np.sin(2 * heading))) * page.size_mm[1] / 2000
        profile = np.interp(grid.uv[:, 1], v, np.r_[0, steps.cumsum()])
        return Surface(grid.uv, grid.faces, np.column_stack([grid.xyz_mm[:, 0], profile.real, profile.imag]))

    rest = tube(page_template(page.size_mm, 300).rest, 0)
    scene = photograph(page, tube(page_template(page.size_mm, 1200).rest, -0.15), turn_deg=(10, 15, 5))
    shape = reconstruct(replace(scene.sighting, template=mesh_template(rest)), scene.camera)
    px, mm = scene.errors(shape)
    assert px < 1.2
    assert mm < 3.0
    v = shape.surface.uv[:, 1]
    assert np.array_equal(shape.surface.xyz_mm[v == 0], shape.surface.xyz_mm[v == 1])
    assert not shape.visible[v == 0].any()
    assert largest_strain(rest.xyz_mm, shape.surface) < 0.03


@pytest.mark.parametrize("guess_px", [700.0, 1400.0])
def test_the_focal_length_comes_from_the_bend(arch, guess_px):
    shape = reconstruct(arch.sighting, replace(arch.camera, fx=guess_px, fy=guess_px), estimate_focal=True)
    assert shape.focal_estimated
    assert shape.camera.fx == pytest.approx(arch.camera.fx, rel=0.03)
    assert np.allclose(shape.camera.project(shape.surface.xyz_mm), shape.pixels, atol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_flat_page_facing_the_camera_gives_no_focal_length(page, photograph, rolled, seed):
    scene = photograph(page, rolled(page.size_mm, np.zeros_like), turn_deg=(0, 0, 40 * seed), seed=seed)
    guess = replace(scene.camera, fx=800.0, fy=800.0)
    shape = reconstruct(scene.sighting, guess, estimate_focal=True)
    assert not shape.focal_estimated
    assert shape.camera == guess
    assert scene.errors(shape)[0] < 0.5
    assert np.ptp(shape.surface.xyz_mm[:, 2]) < 6.0


def test_threads_give_the_same_answer(arch):
    alone = reconstruct(arch.sighting, arch.camera).surface.xyz_mm
    with ThreadPoolExecutor(4) as pool:
        for shape in pool.map(lambda _: reconstruct(arch.sighting, arch.camera), range(8)):
            assert np.allclose(shape.surface.xyz_mm, alone, atol=1e-3)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    seed=st.integers(0, 1000),
    count=st.integers(3, 40),
    size_mm=st.tuples(*[st.sampled_from([5.0, 60.0, 297.0, 3000.0])] * 2),
    spread_px=st.sampled_from([0.0, 8.0, 300.0, 5000.0]),
    noise_px=st.sampled_from([0.0, 1.0, 100.0]),
    blank=st.booleans(),
    estimate=st.booleans(),
)
def test_a_hopeless_sighting_still_gives_a_finite_shape_in_front_of_the_camera(
    arch, seed, count, size_mm, spread_px, noise_px, blank, estimate
):
    rng = np.random.default_rng(seed)
    linear, uv = rng.normal(0, spread_px, (2, 2)), rng.random((count, 2)) * rng.choice([0, 0.1, 1], 2)
    sighting = replace(
        arch.sighting,
        page=np.full_like(arch.sighting.page, 255) if blank else arch.sighting.page,
        size_mm=size_mm,
        uv=uv,
        pixels=uv @ linear + 300 + rng.normal(0, noise_px, uv.shape),
        warp=lambda uv: uv @ linear + 300,
    )
    shape = reconstruct(sighting, arch.camera, estimate_focal=estimate)
    assert np.isfinite(shape.surface.xyz_mm).all()
    assert np.isfinite(shape.pixels).all()
    assert (shape.surface.xyz_mm[:, 2] > 0).all()
