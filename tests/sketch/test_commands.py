"""The three commands, as a user sees them."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from stand_ins.processes import start

import bovw_sft
from bovw_sft.cli import cli
from bovw_sft.sketch import cnn
from bovw_sft.sketch.points import overlap
from bovw_sft.stages.request import Request
from bovw_sft.store.folder import WorkFolder


def sketch(command, work, *arguments, status=0):
    words = ["sketch", command, "--work", work, "--jobs", 1, *["--no-cnn"] * (command == "index"), *arguments]
    result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def shards(work):
    return {path: path.stat().st_mtime_ns for path in work.glob("sketch-index/shards/*/*.h5")}


@pytest.fixture
def photos(gallery, tmp_path):
    (tmp_path / "photos").mkdir()
    for name in ("boot", "bolt"):
        shutil.copy(gallery.root / "photos" / f"{name}.png", tmp_path / "photos")
    return tmp_path / "photos"


def test_query_answers_in_order_and_goes_on_after_a_blank_sketch(gallery, tmp_path):
    blank, boot = gallery.root / "photos" / "empty.png", gallery.root / "boot.png"
    result = sketch("query", gallery.work, blank, boot, tmp_path / "absent.png", "--json", "--top", 2, status=3)
    first, second, third = map(json.loads, result.stdout.splitlines())
    assert "is blank" in first["error"] and "no such file" in third["error"] and len(result.stderr.splitlines()) == 2
    assert second["sketch"] == str(boot) and second["ms"] > 0 and len(second["results"]) == 2
    assert list(second["results"][0]) == ["object", "score", "box", "mirrored"]
    assert second["results"][0]["object"] == "boot"


def test_the_contact_sheet_shows_the_sketch_on_the_shape_and_spares_other_files(gallery, tmp_path):
    (tmp_path / "boot.annotated.jpg").write_text("mine")
    assert "1  boot" in sketch("query", gallery.work, gallery.root / "boot.png", "--top", 1, "--out", tmp_path).stdout
    assert (tmp_path / "boot.annotated.jpg").read_text() == "mine"
    red, green, _ = np.asarray(Image.open(tmp_path / "boot-2.annotated.jpg"), int).transpose(2, 0, 1)
    xy = np.argwhere((red > 170) & (green < 85))[:, ::-1]
    drawn = (np.array([xy.min(axis=0), xy.max(axis=0)]) - (10, 50)) * 1.5  # the tile's place and zoom
    assert overlap(drawn.ravel(), gallery.boxes["boot"]) > 0.85


def test_evaluate_scores_ranks_and_boxes(gallery):
    rows = [
        f"duck.png;photos/{name}.png;{';'.join(map(str, gallery.boxes[name]))}"
        for name in gallery.boxes
        if "duck" in name
    ]
    rows += ["boot.png;photos/boot.png;0;0;50;50", "photos/empty.png;photos/bolt.png;;;;"]
    truth = gallery.root / "truth.csv"
    truth.write_text("\r\n".join(["Sketch;Photo;x0;y0;x1;y1", *rows]), encoding="utf-8-sig")
    figures = json.loads(sketch("evaluate", gallery.work, "--truth", truth, "--json", status=3).stdout)
    assert figures == {
        "sketches": 3,
        "pictures": 12,
        "map": 66.67,
        "acc_at_1": 66.67,
        "acc_at_10": 66.67,
        "located": 75,
    }


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("duck.png,boot.png", "is not in the sketch index"),
        ("duck.png,photos/absent.png", "check the path"),
        ("duck.png,photos/boot.png,1,2", "all four numbers"),
        ("duck.png,photos/boot.png,9,2,3,4", "x0 < x1"),
    ],
)
def test_a_wrong_truth_row_is_named(gallery, row, cause):
    truth = gallery.root / "wrong.csv"
    truth.write_text(f"sketch,photo,x0,y0,x1,y1\n{row}\n")
    message = sketch("evaluate", gallery.work, "--truth", truth, status=1).stderr
    assert "line 2" in message and cause in message


def test_an_update_redoes_only_what_changed_and_equals_a_fresh_index(gallery, photos, tmp_path):
    work = tmp_path / "work"
    assert "2 objects (2 added)" in sketch("index", work, photos, "--dimensions", 243).stderr
    before = shards(work)
    assert sketch("index", work).output == ""
    (photos / "boot.png").rename(photos / "stiefel ü.png")
    (photos / "bolt.png").unlink()
    (photos / "broken.png").write_text("not a picture")
    shutil.copy(gallery.root / "photos" / "duck-large.png", photos)
    assert "1 added, 1 renamed, 1 removed" in sketch("index", work, status=3).stderr
    assert len(shards(work)) == 4 and len(before.items() & shards(work).items()) == 2
    sketch("index", tmp_path / "fresh", photos, "--dimensions", 243, status=3)
    updated, fresh = (bovw_sft.open_sketch_index(it).index for it in (work, tmp_path / "fresh"))
    assert updated.ids == ["duck-large", "stiefel ü"] and updated.codes.values.shape == (243, 2)
    assert np.array_equal(updated.codes.values, fresh.codes.values)
    assert np.array_equal(updated.edges.values, fresh.edges.values)

    before = shards(work)
    sketch("index", work, "--frequencies", "harmonic", status=3)
    assert np.ptp(np.diff(bovw_sft.open_sketch_index(work).index.features.frequencies)) < 1e-3
    assert shards(work) == before


def test_an_idle_run_imports_nothing_heavy(gallery):
    traced = start("bovw_sft", "sketch", "index", "--work", gallery.work, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split()[-1] for line in traced.communicate()[1].splitlines()}
    assert traced.returncode == 0 and "h5py" in imported and not {"numba", "faiss", "cv2", "scipy"} & imported


def test_it_starts_from_the_catalogues_sources_and_leaves_them_alone(photos, tmp_path):
    work = tmp_path / "work"
    assert "no sources yet" in sketch("index", work, status=1).stderr and not work.exists()
    assert "no sketch index" in sketch("query", work, photos, status=1).stderr
    Request({str(photos): None}).remember(work)
    sketch("index", work)
    assert bovw_sft.open_sketch_index(work).objects == ["bolt", "boot"]
    sketch("index", work, photos / "boot.png", "--replace")
    assert bovw_sft.open_sketch_index(work).objects == ["boot"]
    assert list(Request.remembered(work).sources) == [str(photos)]


def test_a_vanished_folder_or_a_second_run_changes_nothing(photos, tmp_path):
    work = tmp_path / "work"
    copies = [shutil.copy(photos / "boot.png", photos / f"copy-{number}.png") for number in range(6)]
    sketch("index", work, photos)
    for path in copies:
        path.unlink()
    assert "6 of the 8 objects are gone" in sketch("index", work, status=1).stderr
    with WorkFolder(work / "sketch-index").locked():
        sketch("index", work, "--replace", status=75)
    assert len(bovw_sft.open_sketch_index(work).objects) == 8
    assert "6 removed" in sketch("index", work, "--replace").stderr


def test_a_damaged_index_is_reported_and_rebuilt(gallery, photos, tmp_path):
    work = tmp_path / "work"
    sketch("index", work, photos)
    for path in (work / "sketch-index" / "index.h5", *shards(work)):
        data = bytearray(path.read_bytes())
        data[-100] ^= 1
        path.write_bytes(data)
    assert "run `bovw-sft sketch index`" in sketch("query", work, gallery.root / "boot.png", status=1).stderr
    sketch("index", work)
    assert bovw_sft.open_sketch_index(work).search(gallery.root / "boot.png").results[0].object == "boot"


def test_boxes_are_in_the_pixels_of_a_large_photo_and_of_a_pdf_pages_copy(gallery, tmp_path):
    with Image.open(gallery.root / "photos" / "boot.png") as photo:
        photo.save(tmp_path / "book.pdf")
        tags = Image.Exif()
        tags[0x0112] = 6  # stored on its side
        photo.resize((2400, 1800)).rotate(90, expand=True).save(tmp_path / "large.jpg", exif=tags)
    bovw_sft.update_sketch_index(tmp_path / "work", [tmp_path / "book.pdf", tmp_path / "large.jpg"], cnn=False)
    matches = bovw_sft.open_sketch_index(tmp_path / "work").search(gallery.root / "boot.png").results
    boxes = {match.object: np.array(match.box) for match in matches}
    assert overlap(boxes["large"], gallery.boxes["boot"] * 5) > 0.9
    assert overlap(boxes["book/p0001"], gallery.boxes["boot"] * 1400 / 480) > 0.9


@pytest.mark.skipif(cnn.is_installed(), reason="the cnn extra is installed")
def test_asking_for_the_cnn_without_the_extra_names_it(photos, tmp_path):
    assert "bovw-sft[cnn]" in sketch("index", tmp_path / "work", photos, "--cnn", status=1).stderr


@pytest.mark.skipif(not cnn.is_installed(), reason="needs the cnn extra")
def test_cnn_descriptors_know_a_picture_again(photos, tmp_path):
    with Image.open(photos / "boot.png") as photo:
        photo.crop((20, 10, 470, 350)).save(photos / "crop.jpg")
    sketch("index", tmp_path / "work", photos, "--cnn")
    bolt, boot, crop = bovw_sft.open_sketch_index(tmp_path / "work").index.appearance.astype(float)
    assert boot @ crop > boot @ bolt + 0.1
