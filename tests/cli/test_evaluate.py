"""`evaluate` from the command line."""

import json
import shutil

import pytest
from PIL import Image
from scenes import GRID_UV, photograph, sheet

from bovw_sft.stages.evaluate import Evaluation
from bovw_sft.store.artifact import Artifact


@pytest.fixture
def alone(trained, tmp_path):
    """A work folder that holds only the index."""
    shutil.copy(trained.work / "index.h5", tmp_path)
    return tmp_path


def test_the_test_views_are_scored_and_the_run_is_recorded(trained, run, tmp_path):
    figures = json.loads(run("evaluate", "--json", "--out", tmp_path, "--jobs", 1).stdout)
    assert figures["photos"] == 8 and figures["wrong"] == 0 and min(figures["recall"], figures["mean_ap"]) >= 75
    assert json.loads((tmp_path / "evaluation.json").read_text()) == figures
    with Artifact.at(trained.work / "evaluation.h5").open() as stored:
        assert json.loads(stored.load(Evaluation).to_json()) == figures
        assert stored.provenance.inputs["index"] == Artifact.at(trained.work / "index.h5").seal.checksum


def test_labelled_photos_are_scored_by_name_place_and_tier(trained, run, alone):
    true = sheet(trained.pages["comic"])
    Image.fromarray(photograph(true)).save(alone / "a.jpg", quality=92)
    here, elsewhere = ({"uv": GRID_UV.tolist(), "pixels": (true.pixels(GRID_UV) + by).tolist()} for by in (0, 200))
    rows = [
        {"image": "a.jpg", "tier": "right", "objects": [{"object": "comic", **here}]},
        {"image": "a.jpg", "tier": "right", "objects": [{"object": "comic-reprint"}]},
        {"image": "a.jpg", "tier": "moved", "objects": [{"object": "comic", **elsewhere}]},
        {"image": "a.jpg", "tier": "none", "objects": [{"object": "comic", "optional": True}]},
        {"image": "gone.jpg", "objects": [{"object": "typo"}]},
    ]
    (alone / "truth.jsonl").write_text("\r\n".join(map(json.dumps, rows)), encoding="utf-8-sig")
    arguments = ["--work", alone, "--truth", alone / "truth.jsonl", "--jobs", 1]
    result = run("evaluate", *arguments, "--json", status=3)
    figures = json.loads(result.stdout)
    assert (figures["objects"], figures["recall"], figures["wrong"], figures["unreadable"]) == (4, 50, 1, 1)
    tiers = {name: (tier["recall"], tier["wrong"]) for name, tier in figures["tiers"].items()}
    assert tiers == {"right": (100, 0), "moved": (0, 1), "none": (None, 0)}
    assert "'typo'" in result.stderr and "gone.jpg" in result.stderr
    total = run("evaluate", *arguments, status=3).stdout.splitlines()[-1]
    assert total.split()[:7] == ["all", "5", "4", "2", "1", "66.7%", "50.0%"]


def test_mistakes_get_one_message(run, alone):
    assert "--truth" in run("evaluate", "--work", alone, status=1).stderr
    (alone / "evaluation.json").write_text('\n{"image": "a.jpg", "objects": [{"name": "comic"}]}')
    arguments = ["--work", alone, "--truth", alone / "evaluation.json"]
    assert "line 2: objects.0.object: Field required" in run("evaluate", *arguments, status=1).stderr
    assert "is the truth file" in run("evaluate", *arguments, "--out", alone, status=1).stderr
