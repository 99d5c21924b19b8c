"""The Python API against rendered truth."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock
from PIL import Image
from scenes import CAMERA, DESK, border_error_px, photograph, sheet

import bovw_sft
from bovw_sft.geometry import Camera
from bovw_sft.recognition import clock


def test_a_page_is_found_with_its_outline_and_its_entry(trained, recogniser):
    true = sheet(trained.pages["poster"])
    result = recogniser.recognise(photograph(true))
    (found,) = result.detections
    assert (result.image, result.width, result.height, result.camera.source) == (None, 960, 640, "assumed")
    assert (found.object, found.size_source, found.metadata) == ("poster", "given", {"title": "Spring, 2nd edition"})
    assert found.size_mm == pytest.approx((210, 297), abs=1) and found.score > 0.9 and found.mesh is None
    assert len(found.outline) > 60 and border_error_px(found.outline, true) < 4


@pytest.mark.parametrize("mesh", [False, True])
def test_the_outline_runs_clockwise_from_the_pages_top_left_corner(trained, recogniser, mesh):
    true = sheet(trained.pages["comic"], angles_deg=(130, 10, -15))
    (found,) = recogniser.recognise(photograph(true), mesh=mesh).detections
    gaps = np.linalg.norm(found.outline[:, None] - true.pixels([(0, 0), (1, 0), (1, 1), (0, 1)]), axis=2)
    assert gaps.min(axis=0).max() < 12 and gaps[0, 0] < 12 and (np.diff(gaps.argmin(axis=0)) > 0).all()
    assert (found.object, found.same_as) == ("comic", ("comic-reprint",))


def test_a_large_photo_is_answered_in_its_own_pixels_and_in_millimetres(trained, recogniser):
    true, camera = sheet(trained.pages["comic"], "wave"), Camera(2400, 2400, 1439.5, 959.5)
    result = recogniser.recognise(photograph(true, zoom=3), mesh=True, focal=2400)
    mesh = result.detections[0].mesh
    assert (result.width, result.camera) == (2880, bovw_sft.PhotoCamera(2400, 2400, 1439.5, 959.5, "given"))
    assert np.linalg.norm(mesh.pixels - true.pixels(mesh.uv, camera), axis=1).mean() < 4
    assert np.linalg.norm(mesh.xyz_mm - true.xyz_mm(mesh.uv), axis=1).mean() < 8
    assert np.abs(result.camera.project(mesh.xyz_mm) - mesh.pixels).max() < 0.05 and mesh.visible.mean() > 0.9


def test_several_pages_share_one_estimated_camera(trained, recogniser):
    left = sheet(trained.pages["comic"], "curl", (5, 25, -30), (-135, 0, 560))
    right = sheet(trained.pages["map"], "wave", (-8, -20, -30), (135, 0, 560))
    result = recogniser.recognise(photograph(left, right), mesh=True)
    assert sorted(found.object for found in result.detections) == ["../карта", "comic"]
    assert result.camera.source == "estimated" and result.camera.fx == pytest.approx(CAMERA.fx, rel=0.1)
    for found in result.detections:
        assert np.abs(result.camera.project(found.mesh.xyz_mm) - found.mesh.pixels).max() < 0.05


def test_a_turned_photo_is_upright_and_its_focal_length_comes_from_exif(trained, recogniser, tmp_path):
    true, exif = sheet(trained.pages["poster"]), Image.Exif()
    exif[0x0112] = 6
    exif.get_ifd(0x8769)[0xA405] = 30
    Image.fromarray(np.rot90(photograph(true))).save(tmp_path / "phone.jpg", exif=exif, quality=92)
    result = recogniser.recognise(tmp_path / "phone.jpg")
    assert (result.width, result.camera.source) == (960, "exif") and result.camera.fx == pytest.approx(800, rel=0.02)
    assert border_error_px(result.detections[0].outline, true) < 4


def test_strangers_and_empty_pictures_give_nothing(trained, recogniser):
    for pixels in (photograph(sheet(trained.pages["article"])), DESK, np.zeros((1, 1)), np.zeros((3, 900, 4))):
        assert recogniser.recognise(pixels, mesh=True).detections == ()


def test_threads_get_the_answers_of_one_thread(trained):
    photos = [photograph(sheet(trained.pages[kind])) for kind in ("poster", "comic", "map")]
    recogniser = bovw_sft.open_index(trained.work / "index.h5")
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda photo: recogniser.recognise(photo, mesh=True), photos * 2))
    alone = [recogniser.recognise(photo, mesh=True) for photo in photos]
    for first, second in zip(together, alone * 2, strict=True):
        np.testing.assert_allclose(first.detections[0].mesh.xyz_mm, second.detections[0].mesh.xyz_mm, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"focal": 4.2}, "not millimetres"),
        ({"focal": float("nan")}, "impossible"),
        ({"intrinsics": (800, 800, 480)}, "four finite numbers"),
        ({"focal": 800, "intrinsics": (800, 800, 480, 320)}, "only one"),
    ],
)
def test_a_bad_camera_is_refused(recogniser, options, message):
    with pytest.raises(bovw_sft.UserError, match=message):
        recogniser.recognise(DESK, **options)


def test_loading_kernels_does_not_count_as_time(monkeypatch):
    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=iter([0.0, 1.0, 61.0, 61.5]).__next__))
    monkeypatch.setattr(clock, "_pauses", clock._Pauses())
    started_ms = clock.now_ms()
    with global_compiler_lock, global_compiler_lock:
        pass
    assert clock.now_ms() - started_ms == 1500


def test_missing_files_are_named(recogniser, tmp_path):
    with pytest.raises(bovw_sft.UnreadableError, match=r"gone\.jpg: no such file"):
        recogniser.recognise(tmp_path / "gone.jpg")
    with pytest.raises(bovw_sft.UserError, match="bovw-sft train"):
        bovw_sft.open_index(tmp_path)
