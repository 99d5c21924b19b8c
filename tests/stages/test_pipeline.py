"""The real stages, through the command line."""

import json
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
from PIL import Image
from scenes import border_error_px, photograph, sheet

import bovw_sft
from bovw_sft.config_file import read_config
from bovw_sft.recognition.trials import Trials
from bovw_sft.stages import STAGES, ctds, tds, thresholds
from bovw_sft.store.artifact import Artifact
from bovw_sft.synthesis.artwork import make_page

FEW_VIEWS = "render = {learning.bends = 4, validation.bends = 1, decoy.bends = 1, test.bends = 0}"
NO_VIEWS = "render = {learning.bends = 0, validation.bends = 0, decoy.bends = 0, test.bends = 0}"


def write_pages(folder, pages):
    folder.mkdir(exist_ok=True)
    for name, page in pages.items():
        Image.fromarray(page).save(folder / f"{name}.png", compress_level=1)
    return folder


def found(work, page):
    return [it.object for it in bovw_sft.open_index(work).recognise(photograph(sheet(page))).detections]


def test_each_stage_runs_alone_in_the_papers_configuration(trained, run, tmp_path):
    text = read_config("paper").replace("bends = 80", "bends = 2").replace("bends = 20", "bends = 1")
    (tmp_path / "paper.toml").write_text(text.replace("cameras = 15", "cameras = 2").replace("1280", "800"))
    pages = write_pages(tmp_path / "pages", {kind: trained.pages[kind].rgb for kind in ("comic", "map")})
    work = tmp_path / "work"
    options = ["--work", work, "--jobs", 1]
    run("render", pages, "--config", tmp_path / "paper.toml", *options)
    assert "bovw-sft extract" in run("tds", *options, status=1).stderr
    for stage in STAGES[1:]:
        assert not (work / "index.h5").exists()
        run(stage.name, *options)
        assert h5py.is_hdf5(work / f"{stage.name}.h5")
    assert run("train", *options).stderr == ""

    true = sheet(trained.pages["comic"], angles_deg=(5, 8, -10), centre_mm=(0, 0, 430))
    Image.fromarray(photograph(true)).save(tmp_path / "photo.png")
    (detection,) = json.loads(run("query", tmp_path / "photo.png", "--json", *options).stdout)["detections"]
    assert detection["object"] == "comic" and border_error_px(detection["outline"], true) < 4
    assert found(work, trained.pages["article"]) == []


def test_a_catalogue_of_one_page_beside_a_blank_one(trained, run, tmp_path):
    (tmp_path / "few.toml").write_text(FEW_VIEWS)
    options = ["--work", tmp_path / "work", "--config", tmp_path / "few.toml", "--jobs", 1]
    run("train", write_pages(tmp_path / "pages", {"blank": np.full((300, 200), 255, np.uint8)}), *options)
    assert found(tmp_path / "work", trained.pages["map"]) == []
    run("train", write_pages(tmp_path / "pages", {"map": trained.pages["map"].rgb}), *options)
    assert found(tmp_path / "work", trained.pages["map"]) == ["map"]
    assert found(tmp_path / "work", make_page(np.random.default_rng(99), "map")) == []


def test_an_added_page_is_the_only_one_worked_on(trained, run, tmp_path, monkeypatch):
    work, worked_on = shutil.copytree(trained.work, tmp_path / "work"), []
    for module, name in [(tds, "_assign"), (ctds, "_measure"), (ctds, "_make_entry"), (thresholds, "_try")]:
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, real=real: worked_on.append(given[-1].content) or real(*given))
    run("train", write_pages(tmp_path / "more", {"article": trained.pages["article"].rgb}), "--work", work, "--jobs", 1)
    assert len(worked_on) == 4 and len(set(worked_on)) == 1
    assert [found(work, trained.pages[kind]) for kind in ("article", "cover")] == [["article"], ["cover"]]


def test_an_added_look_alike_is_tried_on_the_views_of_the_page_that_it_resembles(trained, run, tmp_path):
    work, edition = shutil.copytree(trained.work, tmp_path / "work"), trained.pages["map"].rgb.copy()
    edition[-350:] = trained.pages["article"].rgb[-350:]
    run("train", write_pages(tmp_path / "more", {"edition": edition}), "--work", work, "--jobs", 1)
    index = bovw_sft.open_index(work).index
    number = dict(zip(index.listing.ids, index.listing.numbers, strict=True))
    tried = Artifact.at(work / "thresholds.h5").load(Trials, f"trials/{index.model.contents[number['../карта']]}")
    assert index.model.contents[number["edition"]] in tried.candidate
    assert found(work, trained.pages["map"]) == ["../карта"]
    assert found(work, replace(trained.pages["map"], rgb=edition)) == ["edition"]


@pytest.mark.parametrize("stage", ["vocab", "ctds"])
def test_a_lost_artifact_is_rebuilt_to_the_same_index(trained, run, tmp_path, stage):
    work = shutil.copytree(trained.work, tmp_path / "work")
    for name in (stage, "index"):
        (work / f"{name}.h5").unlink()
    run("train", "--work", work, "--jobs", 1)
    assert (work / "index.h5").read_bytes() == (trained.work / "index.h5").read_bytes()


def test_an_outgrown_vocabulary_gives_the_index_of_a_fresh_training(trained, run, tmp_path):
    # A sole word lies at the origin if it is learned from few points, so only the projection tells them apart.
    (tmp_path / "few.toml").write_text(NO_VIEWS + "\nvocab = {words = 1, tree = false}")
    for kind, work in [("comic", "grown"), ("map", "grown"), ("map", "fresh")]:
        pages = write_pages(tmp_path / "pages", {kind: trained.pages[kind].rgb[::32, ::32]})
        run("train", pages, "--work", tmp_path / work, "--config", tmp_path / "few.toml", "--jobs", 1)
        assert not bovw_sft.open_index(tmp_path / work).index.model.vocabulary.words.any()
    grown, fresh = (bovw_sft.open_index(tmp_path / work).index.model.inverted_file for work in ("grown", "fresh"))
    assert len(fresh.codes) > 0 and np.array_equal(grown.codes, fresh.codes)


def test_the_index_names_its_objects(trained):
    ids = thresholds.published_ids(Artifact.at(trained.work / "index.h5"))
    assert sorted(ids) == ["../карта", "comic", "comic-reprint", "cover", "poster"]


def test_a_page_without_a_single_keypoint_stops_nothing(trained, run, tmp_path):
    (tmp_path / "none.toml").write_text(NO_VIEWS)
    options = ["--work", tmp_path / "work", "--config", tmp_path / "none.toml", "--jobs", 1]
    run("train", write_pages(tmp_path / "pages", {"blank": np.full((300, 200), 255, np.uint8)}), *options)
    assert found(tmp_path / "work", trained.pages["map"]) == []
    run("train", write_pages(tmp_path / "pages", {"map": trained.pages["map"].rgb}), *options)
    assert found(tmp_path / "work", trained.pages["map"]) == ["map"]


def test_pages_that_are_there_in_two_files_spoil_no_answer(trained, run, tmp_path):
    comic, poster = trained.pages["comic"].rgb, trained.pages["poster"].rgb
    files = {"comic": comic, "comic-trimmed": comic[20:-20, 20:-20], "poster": poster, "map": trained.pages["map"].rgb}
    pages = write_pages(tmp_path / "pages", files)
    Image.fromarray(poster).save(pages / "poster-web.jpg", quality=80)
    (tmp_path / "few.toml").write_text(FEW_VIEWS.replace("validation.bends = 1", "validation.bends = 3"))
    run("train", pages, "--work", tmp_path / "work", "--config", tmp_path / "few.toml", "--jobs", 1)
    for kind in ("comic", "poster", "map"):
        assert [name.split("-")[0] for name in found(tmp_path / "work", trained.pages[kind])] == [kind]
    assert found(tmp_path / "work", trained.pages["article"]) == []


def test_thresholds_on_cosines_follow_a_changed_catalogue(trained, run, tmp_path):
    settings = "query.ranking = 'cosine'\nthresholds.rule = 'true-positives'\nvocab.words = 2000\n"
    views = NO_VIEWS.replace("validation.bends = 0", "validation = {bends = 1, min_size_px = 500, degradation = 0.0}")
    (tmp_path / "cosine.toml").write_text(settings + views)

    def thresholds_after(*kinds):
        pages = write_pages(tmp_path / "pages", {kind: trained.pages[kind].rgb for kind in kinds})
        run("train", pages, "--work", tmp_path / "work", "--config", tmp_path / "cosine.toml", "--jobs", 1)
        return bovw_sft.open_index(tmp_path / "work").index.model.decision.retrieval.tolist()

    thresholds_after("comic", "map")
    grown = thresholds_after("poster")
    (tmp_path / "work" / "thresholds.h5").unlink()
    assert min(grown) > 0 and grown == thresholds_after()
