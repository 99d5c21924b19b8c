"""`inspect`, the summary of `train`, and `status`, on a catalogue with every kind of weak page."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scenes import photograph, sheet

import bovw_sft

CONFIG = "render = {learning.bends = 10, validation.bends = 2, decoy.bends = 0, test.bends = 0}"
HOSTILE = "../../<b>=/"


@pytest.fixture(scope="module")
def weak(trained, run, tmp_path_factory):
    root, comic = tmp_path_factory.mktemp("weak"), trained.pages["comic"].rgb
    blank, (rows, columns) = np.full((700, 500, 3), 255, np.uint8), np.mgrid[:700, :500]
    corner = blank.copy()
    corner[560:680, 390:480] = np.asarray(Image.fromarray(trained.pages["poster"].rgb).resize((90, 120)))
    dots = np.where(np.hypot(rows % 50 - 25, columns % 50 - 25) < 12, 0, 255).astype(np.uint8)
    stamped = comic.copy()
    stamped[4:14, 4:14] ^= 128
    (root / "pages").mkdir()
    pages = {"blank": blank, "corner": corner, "dots": dots, "comic": comic, "copy": comic, "stamped": stamped}
    for name, page in pages.items():
        Image.fromarray(page).save(root / "pages" / f"{name}.png", compress_level=1)
    (root / "listed").mkdir()
    Image.fromarray(comic).save(root / "web.jpg", quality=80)
    (root / "more.csv").write_text(f"path,id\nweb.jpg,{HOSTILE}\nlisted,\n")
    (root / "few.toml").write_text(CONFIG)
    options = ["--work", root / "work", "--jobs", 1]
    summary = run("train", root / "pages", root / "more.csv", "--config", root / "few.toml", *options).stderr
    found = json.loads(run("inspect", "--json", "--out", root / "out", *options).stdout)
    return SimpleNamespace(
        root=root, options=options, summary=summary, of={it["object"]: it for it in found["objects"]}
    )


def test_weak_pages_are_told_from_good_ones_with_their_reasons(weak):
    assert (weak.of["blank"]["grade"], weak.of["blank"]["reasons"], weak.of["blank"]["found"]) == ("poor", ["blank"], 0)
    assert "all in one corner" in weak.of["corner"]["reasons"] and "repetitive" in weak.of["dots"]["reasons"]
    assert (weak.of["comic"]["grade"], weak.of["comic"]["reasons"]) == ("good", [])


def test_train_names_just_the_poor_ones_and_only_when_it_publishes(weak, run):
    named = {line.split(":")[0].strip() for line in weak.summary.splitlines() if line.startswith("  ")}
    assert named == {name for name, it in weak.of.items() if it["grade"] == "poor"}
    assert run("train", *weak.options).stderr == ""


def test_duplicates_are_named_and_give_one_detection(weak, trained):
    duplicates = [weak.of[name]["duplicates"] for name in ("comic", "copy", HOSTILE, "stamped")]
    assert duplicates == [[HOSTILE, "copy"], [HOSTILE, "comic"], ["comic", "copy"], []]
    assert [weak.of[name]["near_duplicates"] for name in ("comic", "stamped", "dots")] == [["stamped"], [HOSTILE], []]
    (it,) = bovw_sft.open_index(weak.root / "work").recognise(photograph(sheet(trained.pages["comic"]))).detections
    assert (it.object, it.same_as) in [(HOSTILE, ("comic", "copy")), ("stamped", ())]


def test_keypoints_are_drawn_where_they_lie_and_inside_the_folder(weak):
    pictures = {weak.root / "out" / it["picture"] for it in weak.of.values()}
    assert pictures == set((weak.root / "out" / "keypoints").iterdir()) and len(pictures) == 6
    rgb = np.asarray(Image.open(weak.root / "out" / weak.of["corner"]["picture"])).astype(int)
    dots_uv = np.argwhere(np.ptp(rgb, axis=2) > 170) / rgb.shape[:2]  # the page itself is paled
    assert len(dots_uv) > 100 and (dots_uv > 0.7).all(axis=1).mean() > 0.8
    assert "&lt;b&gt;=" in (weak.root / "out" / "inspection.html").read_text()


def test_more_views_are_rendered_on_request(weak, run):
    (it,) = json.loads(run("inspect", "--object", "copy", "--views", 6, "--json", *weak.options).stdout)["objects"]
    assert 4 <= it["views"] <= 6 and it["recall"] == 100 * it["found"] / it["views"] >= 50
    assert it["smallest_tried_px"] < it["smallest_px"] < 180  # which is the least size of a validation view


def test_the_table_has_the_worst_first(weak, run):
    lines = run("inspect", "--object", "comic", "--object", "blank", *weak.options).stdout.splitlines()
    assert [line.split()[0] for line in lines[1:3]] == ["poor", "good"]
    assert f"same as {HOSTILE}, copy" in lines[2]


def test_mistakes_get_one_message(weak, run, tmp_path):
    assert "such as 'comic'" in run("inspect", "--object", "comc", *weak.options, status=1).stderr
    for out in (weak.root / "pages" / "out", weak.root / "listed" / "out"):
        assert "next training" in run("inspect", "--out", out, *weak.options, status=1).stderr and not out.exists()
    shutil.copy(weak.root / "work" / "index.h5", tmp_path)
    assert "no views" in run("inspect", "--work", tmp_path, status=1).stderr
    for name in ("bovw-sft.json", "catalogue.h5"):
        shutil.copy(weak.root / "work" / name, tmp_path)
    assert "run `bovw-sft train" in run("inspect", "--work", tmp_path, status=1).stderr


def test_status_shows_a_sketch_index_with_or_without_the_other(weak, run, tmp_path):
    pictures, work = shutil.copytree(weak.root / "pages", tmp_path / "pictures"), tmp_path / "work"
    bovw_sft.update_sketch_index(work, pictures, dimensions=243, cnn=False)
    alone = run("status", "--work", work).stdout
    assert alone.startswith("sketch index\n") and "objects     6\n" in alone and "stale" not in alone
    (pictures / "dots.png").unlink()
    shutil.copy(weak.root / "work" / "index.h5", work)
    both = run("status", "--work", work).stdout
    assert both.count("published") == 2 and "1 removed" in both and "stale; run `bovw-sft sketch index`" in both
    assert "sketch" not in run("status", *weak.options[:2]).stdout
