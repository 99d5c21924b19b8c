"""`query --out`, and videos, from the command line."""

import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh
from clips import write_clip
from PIL import Image
from scenes import GRID_UV, photograph, sheet

from bovw_sft.media.images import read_photo
from bovw_sft.media.video import read_video


def names(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def pixels(path):
    return read_photo(path, colour=True).pixels


def likeness(first, second):
    reduced = (cv2.resize(it, (105, 148), interpolation=cv2.INTER_AREA).ravel() for it in (first, second))
    return np.corrcoef(*reduced)[0, 1]


@pytest.fixture(scope="module")
def photo(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("outputs") / "desk.jpg"
    Image.fromarray(photograph(sheet(trained.pages["map"], angles_deg=(140, 12, -20)), zoom=3)).save(path, quality=92)
    return path


def test_a_photo_leaves_its_picture_its_flat_page_and_its_model(trained, run, photo, tmp_path):
    out, page = tmp_path / "out", trained.pages["map"]
    answer = json.loads(run("query", photo, "--out", out, "--json", "--focal", 2400).stdout)
    assert "mesh" not in answer["detections"][0] and names(tmp_path) == ["out"]
    assert names(out) == ["desk.1-___карта.flat.jpg", "desk.1-___карта.glb", "desk.annotated.jpg"]

    drawn = np.abs(pixels(out / "desk.annotated.jpg").astype(int) - pixels(photo)).max(axis=2) > 30
    x, y = np.rint(answer["detections"][0]["outline"]).astype(int).T
    assert drawn[y, x].mean() > 0.9 and not drawn[:, :300].any()

    flat = pixels(out / "desk.1-___карта.flat.jpg")
    assert len(flat) > 1300 and flat.shape[1] / len(flat) == pytest.approx(210 / 297, abs=0.003)
    assert likeness(flat, page.rgb) > 0.9

    model = trimesh.load_mesh(out / "desk.1-___карта.glb", process=False)
    assert model.area == pytest.approx(0.210 * 0.297, rel=0.03)
    assert likeness(np.asarray(model.visual.material.baseColorTexture), page.rgb) > 0.99


def test_a_manifest_gives_each_object_its_overlay_under_the_photos_shading(trained, run, tmp_path):
    page = trained.pages["comic"]
    left, right = sheet(page, "wave", centre_mm=(-140, 0, 560)), sheet(trained.pages["map"], centre_mm=(140, 0, 560))
    artwork = cv2.resize(np.array([[[230, 40, 40], [240] * 3], [[40, 40, 230], [40, 200, 40]]], np.uint8), (700, 990))
    Image.fromarray(artwork).save(tmp_path / "new.png")
    Image.fromarray(photograph(left, right, shading=0.8)).save(tmp_path / "desk.png", compress_level=1)
    manifest = tmp_path / "pages.csv"
    manifest.write_text(f"path;id;Overlay\n{trained.manifest.with_name('comic.png')};comic-reprint;new.png\n")
    run("query", tmp_path / "desk.png", "--out", tmp_path / "out", "--overlay", manifest)

    laid = pixels(tmp_path / "out" / "desk.overlay.jpg").astype(int)
    shaded, unlit = (photograph(replace(left, artwork=replace(page, rgb=artwork)), right, shading=s) for s in (0.8, 0))
    x, y = np.rint(left.pixels(GRID_UV)).astype(int).T
    assert np.abs(laid - shaded)[y, x].mean() < min(10, np.abs(laid - unlit)[y, x].mean() / 2)
    assert np.abs(laid - shaded)[:, 520:].mean() < 4


def test_inputs_are_never_replaced_and_namesakes_stay_apart(trained, run, tmp_path):
    Image.fromarray(photograph(sheet(trained.pages["poster"]))).save(tmp_path / "desk.jpg")
    (tmp_path / "more").mkdir()
    for name in ("desk.annotated.jpg", "more/desk.jpg"):
        Image.new("RGB", (64, 48), "red").save(tmp_path / name)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.jpg")}
    first = run("query", tmp_path, "--out", tmp_path).stdout
    written = names(tmp_path)
    assert len([name for name in written if name.endswith(".annotated.jpg")]) == 1 + 3
    assert run("query", tmp_path, "--out", tmp_path).stdout == first and names(tmp_path) == written
    assert all(path.read_bytes() == data for path, data in before.items())
    answered = [json.loads(line)["image"] for line in run("query", tmp_path, "--json").stdout.splitlines()]
    assert sorted(answered) == sorted(map(str, before))  # outputs are no inputs, even to a run without --out


def test_a_video_is_answered_by_frame_and_annotated(trained, run, tmp_path):
    sheets = [
        sheet(trained.pages[kind], centre_mm=(5 * n, 0, 520)) for n, kind in enumerate(["poster"] * 3 + ["cover"])
    ]
    frames, times_ms = [photograph(it) for it in sheets], [0, 33, 200, 240]
    clip = write_clip(tmp_path / "clip.MOV", [np.rot90(rgb) for rgb in frames], times_ms, rotation=-90)
    shutil.copy(trained.manifest, tmp_path / "fake.mp4")
    Image.new("RGB", (8, 8), "blue").save(art := tmp_path / ".blue.png")
    result = run("query", tmp_path, "--json", "--out", tmp_path / "out", "--overlay", art, status=3)
    *answers, fake = map(json.loads, result.stdout.splitlines())
    assert [(it["frame"], it["time_s"], it["width"]) for it in answers] == [
        (n, ms / 1000, 960) for n, ms in enumerate(times_ms)
    ]
    found = [(it["track"], it["object"]) for answer in answers for it in answer["detections"]]
    assert found == [(1, "poster")] * 3 + [(2, "cover")] and "not a video" in fake["error"]

    assert names(tmp_path / "out") == ["clip.annotated.mp4", "clip.overlay.mp4"]
    annotated, overlaid = (list(read_video(tmp_path / "out" / name)) for name in names(tmp_path / "out"))
    assert [frame.time_s * 1000 for frame in annotated] == pytest.approx(times_ms, abs=0.1)
    assert 0.01 < (np.abs(annotated[2].rgb().astype(int) - frames[2]).max(axis=2) > 50).mean() < 0.1
    red, green, blue = overlaid[2].rgb()[320, 490].tolist()
    assert blue > 2 * max(red, green)
    rows = run("query", clip).stdout.splitlines()[1:]
    assert [row.split()[1:3] for row in rows] == [["0.00s", "poster"], ["0.24s", "cover"]]
