"""Flattening, overlays, models and labels, from exact meshes."""

import io
from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh
from scenes import CAMERA, DESK, photograph, sheet

from bovw_sft.geometry import Artwork
from bovw_sft.output.annotation import annotate
from bovw_sft.output.fonts import font_for
from bovw_sft.output.mapping import flatten
from bovw_sft.output.model import to_glb
from bovw_sft.output.overlay import lay_on, measure_light
from bovw_sft.results import Detection, Mesh
from bovw_sft.shape.template import page_template

BLOCKS = np.random.default_rng(0).integers(20, 255, (10, 7, 3), np.uint8)
PAGE = Artwork(cv2.resize(BLOCKS, (420, 594), interpolation=cv2.INTER_NEAREST), (210.0, 297.0))


def exact_mesh(true):
    grid = page_template(PAGE.size_mm, 400).rest
    pixels = true.pixels(grid.uv)
    inside = ((pixels >= 0) & (pixels < DESK.shape[1::-1])).all(axis=1)
    return Mesh(grid.uv, grid.faces, true.xyz_mm(grid.uv), pixels, inside)


@pytest.mark.parametrize(("x_mm", "least", "most"), [(0, 0.999, 1), (320, 0.3, 0.7)])
def test_flattening_restores_the_page_and_leaves_white_what_the_photo_lacks(x_mm, least, most):
    true = sheet(PAGE, centre_mm=(x_mm, 0, 520))
    flat, shown = flatten(photograph(true, shading=0), exact_mesh(true), (420, 594))
    assert least <= shown.mean() <= most and (flat[~shown] == 255).all()
    assert np.abs(flat.astype(int) - PAGE.rgb)[shown].mean() < 4


def test_an_overlay_keeps_a_shadow_and_shows_the_page_through_its_transparent_part():
    true = sheet(PAGE)
    shadow = cv2.GaussianBlur(np.where(np.arange(640) < 320, 1.0, 0.5)[:, None], (0, 0), 15)[..., None]
    rgb, mesh = (photograph(true, shading=0) * shadow).astype(np.uint8), exact_mesh(true)
    artwork = np.zeros((100, 100, 4), np.uint8)
    artwork[:, :50] = 200, 200, 200, 255
    laid = rgb.copy()
    lay_on(laid, mesh, artwork, measure_light(rgb, mesh, PAGE.rgb))
    (x, y), (clear_x, clear_y) = (true.pixels([(u, 0.15), (u, 0.85)]).astype(int).T for u in (0.25, 0.75))
    assert np.abs(laid[y, x] - np.array([[200], [100]])).max() < 10
    assert (laid[clear_y, clear_x] == rgb[clear_y, clear_x]).all() and (laid[:, :200] == rgb[:, :200]).all()


def test_the_back_of_a_page_is_neither_flattened_nor_painted():
    true = sheet(PAGE, angles_deg=(0, 180, 0))
    rgb, mesh = photograph(true), exact_mesh(true)
    laid = rgb.copy()
    lay_on(laid, mesh, np.full((9, 9, 4), 255, np.uint8), measure_light(rgb, mesh, PAGE.rgb))
    assert (laid == rgb).all() and not flatten(rgb, mesh, (42, 59))[1].any()


def test_a_model_opens_upright_facing_the_viewer_in_metres():
    mesh = exact_mesh(sheet(PAGE, angles_deg=(160, 30, -25)))
    model = trimesh.load_mesh(io.BytesIO(to_glb(mesh, PAGE.size_mm, PAGE.rgb)), "glb", process=False)
    assert model.area == pytest.approx(0.210 * 0.297, rel=0.005) and model.face_normals[:, 2].mean() > 0.7
    top_left = np.argmin(np.abs(mesh.uv - (1.5 / 7, 1.5 / 10)).sum(axis=1))
    assert model.vertices[top_left, 0] < -0.03 and model.vertices[top_left, 1] > 0.06
    colours = trimesh.visual.uv_to_color(model.visual.uv, model.visual.material.baseColorTexture)
    assert np.abs(colours[top_left, :3].astype(int) - BLOCKS[1, 1]).max() < 8
    _, mirrored, _ = trimesh.registration.procrustes(model.vertices * 1000, mesh.xyz_mm, reflection=False, scale=False)
    assert np.abs(mirrored - mesh.xyz_mm).max() < 0.01


@pytest.mark.parametrize("shift_px", [0, -5000, 1e9])
@pytest.mark.parametrize("size_px", [(960, 640), (3, 2)])
def test_any_label_and_place_can_be_drawn(size_px, shift_px):
    mesh, rgb = exact_mesh(sheet(PAGE)), cv2.resize(DESK, size_px)
    mesh = replace(mesh, pixels=mesh.pixels + shift_px)
    found = Detection("карта/地図\n\udcff" * 9, 0.9, 50, CAMERA.project(mesh.xyz_mm[:9]) + shift_px, PAGE.size_mm, "")
    drawn = annotate(rgb, [replace(found, mesh=mesh)] * 3)
    assert drawn.shape == rgb.shape and (drawn != rgb).any()


def test_a_character_that_no_font_has_is_spelled_out():
    assert font_for("page 1", 20)[1] == "page 1" and font_for("a\U000efffd\n", 20)[1] == "a\\U000efffd\\n"
