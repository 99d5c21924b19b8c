"""`compare` and `reproduce`, from end to end."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from scenes import photograph, sheet

from bovw_sft.cli import cli
from bovw_sft.config_file import parse_config, read_config
from bovw_sft.experiments import comparison, databases
from bovw_sft.experiments.trained import Trained
from bovw_sft.experiments.verification import cosine_thresholds
from bovw_sft.sketch import cnn

QUICK = ["--jobs", 1, "--no-cnn"]
SMALL_PAPER = """
render.learning = {bends = 8, min_size_px = 300, degradation = 0.0}
render.validation = {bends = 6, min_size_px = 400, degradation = 0.0, wrinkles = 0.0}
render.decoy.bends = 0
render.test = {bends = 4, width_px = 800, height_px = 600, min_size_px = 400, max_size_px = 600, degradation = 0.0}
extract.keypoints = 1200
vocab.words = 300
thresholds.rule = "true-positives"
query = {ranking = "cosine", appearance = false}
"""


def by_first_cell(records):
    return {next(iter(record.values())): record for record in records}


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.h5")}


@pytest.fixture(scope="module")
def truth(trained, tmp_path_factory):
    """A photo of the poster, one of the comic under its second id, and one that is missing."""
    folder = tmp_path_factory.mktemp("photos")
    for kind in ("poster", "comic"):
        Image.fromarray(photograph(sheet(trained.pages[kind]))).save(folder / f"{kind}.jpg", quality=92)
    labels = {"poster.jpg": ["poster", "unheard-of"], "comic.jpg": ["comic-reprint"], "gone.jpg": ["poster"]}
    lines = [json.dumps({"image": name, "objects": [{"object": it} for it in ids]}) for name, ids in labels.items()]
    (folder / "truth.jsonl").write_text("\n".join(lines))
    return folder / "truth.jsonl"


def test_compare_measures_every_method_and_resumes(run, tmp_path):
    arguments = ["compare", "--out", tmp_path, "--verified", 4, "--json", *QUICK]
    tables = json.loads(run(*arguments).stdout)["tables"]
    assert tables == json.loads((tmp_path / "comparison.json").read_text())["tables"]
    methods, cases = by_first_cell(tables["methods"])["MeanAP"], by_first_cell(tables["cases"])
    assert list(methods)[1:] == ["CTDS", "T1", "T2", "T3", "FV", "VLAD", "VT", "this configuration"]
    assert methods["this configuration"] == 100 and methods["VT"] > 60  # chance is about 40
    assert cases["Case 4, SfT"]["mean_ap"] == cases["Case 4, GAIM"]["mean_ap"] == 100
    assert (
        cases["Case 1, T1"]["verified"] == 0 < cases["Case 2, T1"]["verified"] <= cases["Case 4, FM"]["verified"] == 4
    )

    damaged = next((tmp_path / "comparison-steps/shards/pages").glob("*.h5"))
    damaged.write_bytes(damaged.read_bytes()[:-9])
    before = stamps(tmp_path)
    assert json.loads(run(*arguments).stdout)["tables"] == tables
    assert [path for path, stamp in stamps(tmp_path).items() if stamp != before[path]] == [damaged]


def test_compare_on_photos_reports_what_it_leaves_out(run, truth, tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, "is_installed", lambda: False)
    result = run("compare", "--truth", truth, "--out", tmp_path, "--jobs", 1, status=3)
    assert all(words in result.stderr for words in ("gone.jpg", "'unheard-of'", "bovw-sft[cnn]"))
    assert "2 pictures of 2 of the 4 objects" in result.stdout
    assert next(line for line in result.stdout.split("\n") if line.startswith("Case 4, SfT")).split()[3] == "100.0"
    assert "bovw-sft[cnn]" in run("compare", "--cnn", status=1).stderr


def test_compare_needs_the_whole_work_folder(trained, run, tmp_path):
    shutil.copy(trained.work / "index.h5", tmp_path)
    assert "give the work folder" in run("compare", "--work", tmp_path, status=1).stderr


def test_thresholds_keep_their_share_of_the_validation_views(trained):
    from bovw_sft.features.keypoints import Features
    from bovw_sft.retrieval.descriptor_sets import query_vector

    folder = Trained.at(trained.work)
    vocabulary, vectors = folder.index.open().index.model.vocabulary, folder.vectors("T1")
    for number, (subject, threshold) in enumerate(zip(folder.subjects, cosine_thresholds(folder, "T1"), strict=True)):
        with subject.shard("extract").open() as stored:
            views = [vocabulary.assign(it.descriptors, 1.0) for it in stored.each(Features, "validation")]
        lowest = min(vectors.similarities(*query_vector(view, vectors.idf))[number] for view in views)
        assert threshold == pytest.approx(lowest, rel=1e-4)  # 90% of two views is both


@pytest.mark.parametrize(
    ("share", "views"), [(1, [1200, 1200, 0, 300]), (0.1, [120, 120, 0, 30]), (1e-9, [2, 2, 0, 2])]
)
def test_a_share_scales_the_views_and_nothing_else(share, views):
    paper = parse_config(read_config("paper"), "paper")
    scaled = parse_config(databases.to_toml(databases.with_share(paper, share)), "scaled")
    assert [split.views for _, split in scaled.render] == views
    assert scaled.model_copy(update={"render": paper.render}) == paper and (scaled == paper) == (share == 1)


def reproduce(*arguments, status):
    result = CliRunner().invoke(cli, list(map(str, ["reproduce", *arguments, *QUICK])), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_reproduce_makes_the_ten_tables_and_resumes(trained, run, truth, tmp_path, monkeypatch):
    from bovw_sft.experiments import reproduction

    pages, out = trained.manifest.parent, tmp_path / "out"
    (tmp_path / "small.toml").write_text(SMALL_PAPER)
    (tmp_path / "pages.csv").write_text(f"path,id\n{pages}/poster.png,poster\n{pages}/comic.png,comic-reprint\n")
    monkeypatch.setattr(reproduction, "DEFAULT", pages / "small.toml")
    shutil.copytree(trained.work / "shards", out / "work/neighbour/shards")  # which spares drawing those views again
    arguments = [tmp_path / "pages.csv", "--out", out, "--config", tmp_path / "small.toml", "--share", 0.5]
    first = reproduce(*arguments, "--truth", truth, status=3)
    report = json.loads((out / "reproduction.json").read_text())
    tables = report["tables"]
    assert report["views"] == {"learning": 4, "validation": 3, "decoy": 0, "test": 2}
    assert [n for n in range(1, 11) if tables[f"table-{n}"]] == [1, 2, 3, 9, 10]
    assert "Table 8" in first.stdout and "needs more pages" in first.stdout
    assert by_first_cell(tables["table-1"])["Published MeanAP"]["CTDS"] == 63.1
    cases = by_first_cell(tables["table-2"])
    assert cases["Case 4, SfT"]["mean_ap"] == cases["default configuration"]["mean_ap"] == 100
    assert [(row["object"], row["default configuration"]) for row in tables["table-10"]] == [
        ("comic-reprint", 100),
        ("poster", 100),
    ]
    assert {row["verdict"] for row in tables["significance"]} == {"not shown", None}  # two objects prove nothing
    assert all(path.stat().st_nlink == 2 for path in (out / "work/photos-paper/shards/extract").iterdir())

    before = stamps(out)
    assert reproduce(*arguments, "--truth", truth, status=3).stdout == first.stdout and stamps(out) == before

    compared = run("compare", "--work", out / "work/paper", "--out", tmp_path / "compared", "--json", *QUICK)
    whole = by_first_cell(json.loads(compared.stdout)["tables"]["cases"])["this configuration"]
    assert whole["mean_ap"] == cases["Case 3, CTDS"]["mean_ap"] > 0  # case 3 is what such an index answers


def test_reproduce_refuses_what_cannot_work(trained, tmp_path):
    page = trained.manifest.parent / "poster.png"
    assert "at least two" in reproduce(page, "--out", tmp_path, status=1).stderr
    assert "no test views" in reproduce(page, "--out", tmp_path, "--config", "fast", status=1).stderr
    assert "above 0" in reproduce(page, "--out", tmp_path, "--share", "nan", status=2).stderr


def test_the_processes_of_the_cnn_load_no_faiss():
    code = "import sys, bovw_sft.experiments.retrieval; sys.exit('faiss' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.skipif(not cnn.is_installed(), reason="needs the cnn extra")
def test_the_cnn_knows_the_pages_in_photos(run, truth, tmp_path):
    result = run("compare", "--truth", truth, "--out", tmp_path, "--jobs", 1, "--cnn", "--json", status=3)
    assert np.isclose(by_first_cell(json.loads(result.stdout)["tables"]["methods"])["MeanAP"]["CNN"], 100)
