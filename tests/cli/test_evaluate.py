"""`evaluate` from the command line."""

import json
import shutil

import pytest
from PIL import Image
from scenes import CAMERA, GRID_UV, photograph, sheet

from bovw_sft.stages.evaluate import Evaluation
from bovw_sft.store.artifact import Artifact


@pytest.fixture
def alone(trained, tmp_path):
    """A work folder that holds only the index."""
    shutil.copy(trained.work / "index.h5", tmp_path)
    return tmp_path


def test_the_test_views_are_scored_and_the_run_is_recorded(trained, run, tmp_path):
    figures = json.loads(run("evaluate", "--json", "--out", tmp_path, "--jobs", 1).stdout)
    written = json.loads((tmp_path / "evaluation.json").read_text())
    tables = written.pop("tables")
    assert written == figures and sum(row["objects"] for row in tables["sets"]) == 4
    assert {band["condition"] for band in tables["conditions"]} == {"size_px", "bend", "occlusion"}
    (shape,) = tables["shape"]  # most pages are printed 210 mm wide, and their views are drawn at another size
    assert shape["objects"] == figures["found"] and shape["px"] < 2 and shape["mm"] < 3 and shape["abs_mm"] < 10
    assert len(list(tmp_path.glob("evaluation-*.csv"))) == len(tables)
    with Artifact.at(trained.work / "evaluation.h5").open() as stored:
        assert json.loads(stored.load(Evaluation).to_json()) == figures
        assert stored.provenance.inputs["index"] == Artifact.at(trained.work / "index.h5").seal.checksum
    assert figures["photos"] == 8 and figures["wrong"] == 0 and min(figures["recall"], figures["mean_ap"]) >= 75


def test_labelled_photos_are_scored_by_name_place_and_tier(trained, run, alone):
    true = sheet(trained.pages["comic"])
    Image.fromarray(photograph(true)).save(alone / "a.jpg", quality=92)
    here, elsewhere = ({"uv": GRID_UV.tolist(), "pixels": (true.pixels(GRID_UV) + by).tolist()} for by in (0, 200))
    here |= {"xyz_mm": true.xyz_mm(GRID_UV).tolist(), "visible": 0.9}
    rows = [
        {"image": "a.jpg", "tier": "right", "focal": CAMERA.fx, "objects": [{"object": "comic", **here}]},
        {"image": "a.jpg", "tier": "right", "objects": [{"object": "comic-reprint"}]},
        {"image": "a.jpg", "tier": "moved", "objects": [{"object": "comic", **elsewhere}]},
        {"image": "a.jpg", "tier": "none", "objects": [{"object": "comic", "optional": True}]},
        {"image": "gone.jpg", "objects": [{"object": "<typo>"}]},
    ]
    (alone / "truth.jsonl").write_text("\r\n".join(map(json.dumps, rows)), encoding="utf-8-sig")
    arguments = ["--work", alone, "--truth", alone / "truth.jsonl", "--jobs", 1]
    result = run("evaluate", *arguments, "--json", "--out", alone, status=3)
    figures = json.loads(result.stdout)
    assert (figures["objects"], figures["recall"], figures["wrong"], figures["unreadable"]) == (4, 50, 1, 1)
    tiers = {name: (tier["recall"], tier["wrong"]) for name, tier in figures["tiers"].items()}
    assert tiers == {"right": (100, 0), "moved": (0, 1), "none": (None, 0)}
    assert "'<typo>'" in result.stderr and "gone.jpg" in result.stderr
    page = (alone / "evaluation.html").read_text()
    assert "&lt;typo&gt;" in page and "<typo>" not in page
    assert page.count("<figure>") == 2 and all(source.startswith('"data:') for source in page.split("src=")[1:])
    found = json.loads((alone / "evaluation.json").read_text())["tables"]["findings"][0]
    assert (found["outcome"], found["occlusion"]) == ("found", 10) and found["px"] < 2 and found["mm"] < 3
    total = run("evaluate", *arguments, status=3).stdout.splitlines()[-1]
    assert total.split()[:7] == ["all", "5", "4", "2", "1", "66.7%", "50.0%"]


def test_mistakes_get_one_message(run, alone):
    assert "--truth" in run("evaluate", "--work", alone, status=1).stderr
    (alone / "evaluation.json").write_text('\n{"image": "a.jpg", "objects": [{"name": "comic"}]}')
    arguments = ["--work", alone, "--truth", alone / "evaluation.json"]
    assert "line 2: objects.0.object: Field required" in run("evaluate", *arguments, status=1).stderr
    (alone / "evaluation.json").write_text('{"image": "evaluation.html", "focal": 35, "objects": []}')
    assert "line 1: a focal length of 35" in run("evaluate", *arguments, status=1).stderr


@pytest.mark.parametrize(("truth", "photo"), [("evaluation.json", "a.jpg"), ("truth.jsonl", "evaluation-curve.csv")])
def test_the_report_replaces_no_input(run, alone, truth, photo):
    (alone / photo).write_text("mine")
    (alone / truth).write_text(json.dumps({"image": photo, "objects": []}))
    before = {path: path.read_bytes() for path in alone.iterdir()}
    assert "is an input" in run("evaluate", "--work", alone, "--truth", alone / truth, "--out", alone, status=1).stderr
    assert {path: path.read_bytes() for path in alone.iterdir()} == before
