from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import moderngl
import numpy as np
import pytest

from bovw_sft.errors import UserError
from bovw_sft.geometry import Artwork, Camera, Surface
from bovw_sft.synthesis.bends import KINDS, random_bend
from bovw_sft.synthesis.cameras import Viewpoint, place
from bovw_sft.synthesis.renderer import Light, draw
from bovw_sft.synthesis.visibility import visible_share

CAMERA = Camera(900, 870, 331.3, 228.6)
BLACK = np.zeros((480, 640, 3), np.uint8)
CLEAR = np.zeros((480, 640), np.uint8)
SIZE_MM = (200.0, 200.0)


def plain(rgb):
    return Artwork(np.full((8, 8, 3), rgb, np.uint8), SIZE_MM)


def square(distance_mm=600, turn_deg=0, x_mm=0):
    uv = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    x, y = (200 * uv - 100).T
    turn = np.radians(turn_deg)
    xyz_mm = np.stack([x_mm + x * np.cos(turn), y, distance_mm + x * np.sin(turn)], axis=1).astype(np.float32)
    return Surface(uv, np.array([[0, 1, 2], [0, 2, 3]], np.int32), xyz_mm)


@pytest.mark.parametrize("kind", KINDS)
def test_the_picture_agrees_with_the_projection_to_a_fraction_of_a_pixel(kind):
    rng = np.random.default_rng(2)
    bend = random_bend(SIZE_MM, rng, kind)
    dots_uv = np.mgrid[0.25:0.75:3j, 0.2:0.7:3j].reshape(2, -1).T
    v, u = (np.mgrid[:700, :600] + 0.5) / np.array([700, 600])[:, None, None]
    dots = sum(np.exp(-((u - dot[0]) ** 2 + (v - dot[1]) ** 2) / (2 * 0.006**2)) for dot in dots_uv)
    artwork = Artwork(cv2.merge([np.rint(255 * dots).astype(np.uint8)] * 3), SIZE_MM)
    pose = (200, Viewpoint(330, 0.35, 1.0, rng.uniform(0, 6)), CAMERA, np.array([300, 250]))
    surface = bend.surface()
    grey = draw([(artwork, place(surface, *pose))], CAMERA, BLACK)[..., 0]
    errors_px = []
    for xy in CAMERA.project(place(replace(surface, xyz_mm=bend.apply(dots_uv * 200)), *pose).xyz_mm):
        left, top = np.rint(xy).astype(int) - 8
        moments = cv2.moments(grey[top : top + 17, left : left + 17])
        errors_px.append(np.hypot(*(np.array([moments["m10"], moments["m01"]]) / moments["m00"] + [left, top] - xy)))
    assert np.median(errors_px) < 0.06
    assert max(errors_px) < 0.4


def test_stripes_stay_sharp_at_a_steep_tilt_and_finer_ones_do_not_alias():
    def swing(period_texels, across):
        wave = 127.5 + 127.5 * np.sin(np.arange(1024) * 2 * np.pi / period_texels)
        stripes = np.tile(wave.astype(np.uint8), (1024, 1))
        artwork = Artwork(cv2.merge([stripes if across else stripes.T] * 3), SIZE_MM)
        return draw([(artwork, square(turn_deg=72))], CAMERA, BLACK)[150:300, 315:345, 0].std() / wave.std()

    assert swing(18, across=False) > 0.75  # five pixels a period, along the axis of the tilt
    assert swing(45, across=True) > 0.75  # four pixels a period, where the tilt foreshortens
    # Under a pixel a period, a sensor with ideal square pixels lets through up to 0.22, the sinc's first side lobe.
    assert max(swing(period, across=True) for period in range(3, 12)) < 0.22


@pytest.mark.parametrize("order", [1, -1])
def test_the_nearer_sheet_wins_and_the_background_is_kept(order):
    sheets = [(plain((200, 0, 0)), square(900)), (plain((0, 0, 200)), square(600, x_mm=110))]
    background = np.full_like(BLACK, 77)
    rgb = draw(sheets[::order], CAMERA, background)
    assert rgb[228, [20, 300, 380]].tolist() == [[77, 77, 77], [200, 0, 0], [0, 0, 200]]
    assert (background == 77).all()


@pytest.mark.parametrize("winding", [1, -1])
def test_the_back_is_blank_and_shading_follows_the_normal(winding):
    def centre(turn_deg, light):
        surface = square(turn_deg=turn_deg)
        surface = replace(surface, faces=surface.faces[:, ::winding])
        return draw([(plain((200, 0, 0)), surface)], CAMERA, BLACK, light)[228, 331]

    assert centre(180, Light()).min() > 200
    assert centre(60, Light(shading=1))[0] == pytest.approx(100, abs=2)
    assert centre(0, Light(glare=1)).min() > 250


def test_a_cut_out_shows_the_background_and_counts_only_its_opaque_part():
    alpha = np.zeros((8, 8), np.uint8)
    alpha[:, :4] = 255
    rgb = draw([(replace(plain(200), alpha=alpha), square())], CAMERA, BLACK)
    assert rgb[228, [300, 360], 0].tolist() == [200, 0]
    right_covered = CLEAR.copy()
    right_covered[:, 333:] = 255
    assert visible_share(square(), alpha, CAMERA, right_covered) == 1
    assert visible_share(square(), None, CAMERA, right_covered) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_the_visible_share_is_the_share_of_the_page_that_the_picture_holds(kind):
    """Each cell of the page has a colour of its own, so the picture tells which cells it shows."""
    cells = np.mgrid[:50, :50].repeat(16, axis=1).repeat(16, axis=2)
    artwork = Artwork(np.dstack([*(5 * cells), np.full((800, 800), 9)]).astype(np.uint8), SIZE_MM)
    camera = Camera(2000, 2000, 600, 600)
    bent = random_bend(SIZE_MM, np.random.default_rng(3), kind).surface()
    surface = place(bent, 200, Viewpoint(1100, 1.1, 0.8, 0.4), camera, np.array([850, 600]))
    rgb = draw([(artwork, surface)], camera, np.zeros((1200, 1200, 3), np.uint8))
    seen = np.rint(rgb[rgb[..., 2] == 9] / 5).astype(int)
    share = len(np.unique(seen[:, 0] * 50 + seen[:, 1])) / 2500
    assert visible_share(surface, None, camera, np.zeros((1200, 1200), np.uint8)) == pytest.approx(share, abs=0.05)


def test_a_surface_outside_the_frame_draws_nothing():
    assert not draw([(plain(200), square(x_mm=2000))], CAMERA, BLACK).any()
    assert visible_share(square(x_mm=2000), None, CAMERA, CLEAR) == 0


def test_missing_opengl_names_the_packages(monkeypatch):
    def refuse(**_):
        raise Exception("libEGL.so not\nloaded")

    monkeypatch.setattr(moderngl, "create_context", refuse)
    with ThreadPoolExecutor(1) as thread, pytest.raises(UserError, match=r"not loaded.*apt-get install libegl1"):
        thread.submit(draw, [(plain(200), square())], CAMERA, BLACK).result()
