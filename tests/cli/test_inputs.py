"""Files as people have them, through the commands: the same picture as a page, a photo and a sketch."""

import json
import shutil

import cv2
import h5py
import numpy as np
import pillow_heif
import pytest
from PIL import Image
from PIL.ExifTags import Base
from scenes import border_error_px, photograph, sheet

from bovw_sft.media.catalogue import load_artwork, scan
from bovw_sft.stages.sketch_query import read_sketch
from bovw_sft.store import seal
from bovw_sft.store.artifact import write_artifact
from bovw_sft.store.provenance import Provenance


def save_every_way(folder, rgb):
    """Returns how many pictures the folder then holds, among its clutter."""
    folder.mkdir()
    image, exif = Image.fromarray(rgb), Image.Exif()
    exif[Base.Orientation] = 6
    image.rotate(90, expand=True).save(folder / "turned 写真.JPG", exif=exif, quality=95)
    image.convert("CMYK").save(folder / "master.TIF")
    image.save(folder / "really a bitmap.png", "BMP")
    image.save(folder / "web.webp", quality=90, method=0)
    image.save(folder / "modern.avif", quality=90, speed=10)
    pillow_heif.from_pillow(image).save(folder / "phone.HEIC", quality=70, enc_params={"preset": "ultrafast"})
    cv2.imwrite(str(folder / "deep.png"), rgb[..., ::-1].astype(np.uint16) * 16 + rgb[..., ::-1] // 16)
    white = (rgb == 255).all(axis=2, keepdims=True)
    Image.fromarray(np.where(white, 0, np.dstack([rgb, np.full_like(rgb[..., 0], 255)]))).save(folder / "clear.png")
    for name in (".DS_Store", "._deep.png", "Thumbs.db", "notes.txt"):
        (folder / name).write_text("clutter")
    return 8


def answers(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_pages(trained, tmp_path):
    rgb = cv2.resize(trained.pages["article"].rgb, (210, 296), interpolation=cv2.INTER_AREA)
    count, found = save_every_way(tmp_path / "pages", rgb), scan([tmp_path])
    assert len(found.items) == count and not found.problems
    assert max(np.abs(load_artwork(item, 1400).rgb - rgb.astype(int)).mean() for item in found.items) < 3


def test_photos(trained, run, tmp_path):
    true = sheet(trained.pages["poster"])
    count = save_every_way(tmp_path / "photos", photograph(true))
    found = [line["detections"] for line in answers(run("query", tmp_path, "--json"))]
    assert [[it["object"] for it in detections] for detections in found] == [["poster"]] * count
    assert max(border_error_px(detections[0]["outline"], true) for detections in found) < 4


def test_sketches(tmp_path):
    corners = np.array([(40, 30), (280, 60), (120, 100), (60, 200)])
    rgb = cv2.polylines(np.full((240, 320, 3), 255, np.uint8), [corners], True, (0, 0, 0), 3)
    count, true = save_every_way(tmp_path / "sketches", rgb), read_sketch(rgb).xy
    strokes = [read_sketch(item.path).xy for item in scan([tmp_path]).items]
    misses = [np.linalg.norm(xy[:, None] - true, axis=2).min(axis=0).max() for xy in strokes]
    assert len(misses) == count and max(misses) < 0.02, "of the drawing's length"


def test_outputs_among_the_sources_are_not_pages(trained, run, tmp_path):
    Image.fromarray(photograph(sheet(trained.pages["poster"]))).save(tmp_path / "desk.jpg")
    Image.new("L", (8, 70_000)).save(tmp_path / "scroll.png")
    run("query", tmp_path, "--out", tmp_path / "out")
    assert 49_000 < Image.open(tmp_path / "out/scroll.annotated.jpg").height <= 65_500
    shutil.copy(tmp_path / "desk.jpg", tmp_path / "out/mine.annotated.jpg")
    found = scan([tmp_path, tmp_path / "out/desk.1-poster.flat.jpg"])
    assert [item.id for item in found.items] == ["desk", "desk.1-poster.flat", "out/mine.annotated", "scroll"]


def test_paths_on_standard_input_are_read_as_a_lists_are(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my photos").mkdir()
    Image.new("L", (64, 48)).save("my photos/a.png")
    text = '\ufeffmy photos/a.png\r\n \r\n"my photos\\a.png"\r my photos/a.png \r\nmy photos\\gone.png'
    found = answers(run("query", "-", "--json", input=text.encode(), status=3))
    assert [line["image"] for line in found] == ["my photos/a.png"] * 3 + ["my photos\\gone.png"]
    assert ["error" in line for line in found] == [False, False, False, True]


@pytest.mark.parametrize(
    ("kind", "message"),
    [("newer", "upgrade bovw-sft"), ("foreign", "another program's"), ("vocab", "not the index"), ("csv", "not write")],
)
def test_a_file_that_is_no_index_of_ours_is_refused(trained, run, tmp_path, monkeypatch, kind, message):
    index = tmp_path / "index.h5"
    if kind == "newer":
        with monkeypatch.context() as future:
            future.setattr(seal, "FORMAT_VERSION", seal.FORMAT_VERSION + 1)
            with write_artifact(index, Provenance("index")):
                pass
    elif kind == "foreign":
        h5py.File(index, "w").close()
    else:
        shutil.copy(trained.work / "vocab.h5" if kind == "vocab" else trained.manifest, index)
    (line,) = run("query", "a.jpg", "--work", tmp_path, status=1).stderr.splitlines()
    assert str(index) in line and message in line
