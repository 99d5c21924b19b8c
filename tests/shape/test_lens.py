from dataclasses import replace

import cv2
import numpy as np
import pytest

from bovw_sft.errors import UnreadableError
from bovw_sft.geometry import Camera
from bovw_sft.shape.lens import Calibration, Lens, choose_lens
from bovw_sft.synthesis.artwork import make_page

BARREL = (-0.45, 0.1, 0.002, -0.001, 0.0)


@pytest.fixture(scope="module")
def scene(photograph, rolled):
    page = make_page(np.random.default_rng(1), "comic")
    return photograph(page, rolled(page.size_mm, lambda v: 1.4 * (v - 0.5)))


def test_the_user_is_trusted_then_exif_then_an_assumption():
    assert choose_lens((640, 480), 900, 700) == Lens(Camera(900, 900, 319.5, 239.5), "given")
    assert choose_lens((640, 480), Camera(1, 2, 3, 4), 700) == Lens(Camera(1, 2, 3, 4), "given")
    assert choose_lens((640, 480), None, 700) == Lens(Camera(700, 700, 319.5, 239.5), "exif")
    assumed = choose_lens((3600, 2400))
    assert (assumed.source, assumed.camera.fx) == ("assumed", pytest.approx(2800))


def test_a_calibration_scales_with_the_photo_but_fits_no_other_shape():
    calibration = Calibration(Camera(1000, 1010, 639.5, 359.5), BARREL, (1280, 720))
    assert choose_lens((640, 360), calibration) == Lens(Camera(500, 505, 319.5, 179.5), "given", BARREL)
    with pytest.raises(UnreadableError, match=r"720x1280 .* 1280x720"):
        choose_lens((720, 1280), calibration)


def test_only_an_assumed_focal_length_is_replaced(scene):
    _, lens = choose_lens((960, 720)).reconstruct(scene.sighting)
    assert (lens.source, lens.camera.fx) == ("estimated", pytest.approx(scene.camera.fx, rel=0.03))
    exif = choose_lens((960, 720), None, 900)
    assert exif.reconstruct(scene.sighting)[1] == exif


@pytest.mark.parametrize(("distortion", "fisheye"), [(BARREL, False), ((-0.1, 0.02, 0.0, 0.0), True)])
def test_distortion_is_undone_for_the_shape_and_kept_in_the_pixels(scene, distortion, fisheye):
    camera, coefficients = scene.camera, np.array(distortion)
    matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    model = cv2.fisheye if fisheye else cv2

    def distorted(pixels):
        rays = np.column_stack([(pixels - (camera.cx, camera.cy)) / camera.fx, np.ones(len(pixels))])
        return model.projectPoints(rays[:, None], np.zeros(3), np.zeros(3), matrix, coefficients)[0].reshape(-1, 2)

    grid = np.mgrid[:720, :960][::-1].reshape(2, -1).T.astype(np.float32)
    source = model.undistortPoints(grid[:, None], matrix, coefficients, P=matrix).reshape(720, 960, 2)
    sighting = replace(
        scene.sighting,
        photo=cv2.remap(scene.sighting.photo, source, None, cv2.INTER_CUBIC),
        pixels=distorted(scene.sighting.pixels),
        warp=lambda uv: distorted(scene.sighting.warp(uv)),
    )
    shape, _ = Lens(camera, "given", distortion, fisheye).reconstruct(sighting)
    ignored, _ = Lens(camera, "given").reconstruct(sighting)
    assert scene.errors(shape)[1] < 1.0 < 4.0 < scene.errors(ignored)[1]
    assert np.abs(shape.pixels - distorted(camera.project(shape.surface.xyz_mm))).max() < 0.01
    assert np.linalg.norm(shape.pixels - ignored.pixels, axis=1).mean() < 1.0


def test_points_beyond_the_calibrated_field_stay_outside_the_photo():
    lens = Lens(Camera(500, 500, 319.5, 239.5), "given", (-0.2, 0.0, 0.0, 0.0))
    rays = np.column_stack([np.linspace(0, 5, 60), np.zeros(60), np.ones(60)])
    assert (np.diff(lens.project(rays)[:, 0]) > 0).all()
