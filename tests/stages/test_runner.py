"""The runner, on stand-in stages whose index holds each page's grey level."""

import os
import shutil
from collections import Counter
from types import SimpleNamespace

import h5py
import pytest
from PIL import Image
from stand_ins.pipeline import STAGES, answers, load_index, logged, write_pages

from bovw_sft.errors import BusyError, UnreadableError, UserError
from bovw_sft.output.folder import OutputFolder
from bovw_sft.parallel import Workers
from bovw_sft.stages import pages as page_store
from bovw_sft.stages import runner
from bovw_sft.stages.request import Options
from bovw_sft.stages.status import look_at
from bovw_sft.store import folder as folder_module
from bovw_sft.store.folder import WorkFolder

FROM_SCRATCH = {"render": 3, "extract": 3, "vocab": 1, "thresholds": 1}


class Project:
    def __init__(self, root):
        self.root, self.work = root, root / "work"
        self.pages = write_pages(root / "pages", [10, 20, 30])

    def train(self, *sources, only=None, jobs=1, **options):
        """Returns how many pieces of work each stage did."""
        self.said, before = [], len(logged(self.work))
        options = Options(sources, **options)
        self.outcome = runner.train(self.work, options, Workers(jobs), self.said.append, only, STAGES)
        return Counter(stage for stage, _ in logged(self.work)[before:])

    def config(self, text):
        (self.root / "mine.toml").write_text(text)
        return str(self.root / "mine.toml")

    def levels(self):
        return {name: round(level) for name, (level, _) in answers(self.work).items()}

    def shards(self, kind):
        return sorted((self.work / "shards" / kind).glob("*.h5"))

    def files(self):
        return {path: path.stat().st_mtime_ns for path in self.work.rglob("*.h5")}


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    assert project.train(project.pages) == FROM_SCRATCH
    return project


def test_a_second_run_does_nothing_and_says_nothing(project, monkeypatch):
    assert project.levels() == {"10": 10, "20": 20, "30": 30}
    before = project.files()
    monkeypatch.chdir("/")
    assert not project.train() and not project.said and project.files() == before


def test_only_changed_pages_are_redone_and_orphans_go(project):
    write_pages(project.pages, [40])
    Image.new("L", (40, 30), 25).save(project.pages / "20.png")
    (project.pages / "30.png").unlink()
    assert project.train() == {"render": 2, "extract": 2, "vocab-again": 1, "thresholds": 1}
    assert project.levels() == {"10": 10, "20": 25, "40": 40}
    assert "3 objects (1 added, 1 edited, 1 removed)" in project.said[0]
    assert [len(project.shards(kind)) for kind in ("page", "render", "extract")] == [3, 3, 3]


def test_renames_copies_and_widths_only_publish_again(project):
    before = answers(project.work)
    (project.pages / "10.png").rename(project.pages / "zebra.png")
    shutil.copy(project.pages / "20.png", project.pages / "twin.png")
    assert project.train(width_mm=100) == {"thresholds": 1}
    assert answers(project.work) == {
        "zebra": before["10"],
        "20": before["20"],
        "twin": before["20"],
        "30": before["30"],
    }
    os.utime(project.pages / "30.png")
    assert not project.train()


def test_a_width_stays_with_the_sources_that_it_was_given_for(project):
    def widths_mm():
        index = load_index(project.work)
        return dict(zip(index.ids, index.widths_mm, strict=True))

    project.train(write_pages(project.root / "cards", [90]), width_mm=85)
    project.train()
    assert widths_mm() == {"10": 297, "20": 297, "30": 297, "90": 85}
    project.train(forget=["width-mm"])
    assert widths_mm()["90"] == 297


@pytest.mark.parametrize(
    "text, expected",
    [
        ("seed = 99", FROM_SCRATCH),
        ("[extract]\noverlap = 0.123", {"extract": 3, "vocab": 1, "thresholds": 1}),
        ("[vocab]\nwords = 77", {"vocab": 1, "thresholds": 1}),
        ("[thresholds]\ntrue_positive_rate = 0.123", {"thresholds": 1}),
        ("# nothing", {}),
    ],
)
def test_a_changed_setting_reruns_just_what_depends_on_it(project, text, expected):
    assert project.train(config=project.config(text)) == expected
    (project.root / "mine.toml").unlink()
    assert not project.train()


def test_the_result_is_the_same_with_workers_and_in_any_order(project, tmp_path_factory):
    other = Project(tmp_path_factory.mktemp("other"))
    other.train(other.pages / "30.png")
    other.train(other.pages, jobs=2)
    assert answers(other.work) == answers(project.work)
    project.train(config=project.config("seed = 1"))
    assert answers(other.work) != answers(project.work)


def test_a_stage_on_stale_inputs_names_the_stage_to_run_first(project):
    with pytest.raises(UserError, match=r"extract\.overlap changed.*run `bovw-sft extract` first"):
        project.train(only="vocab", config=project.config("[extract]\noverlap = 0.123"))
    assert not project.train()  # the refused configuration was not remembered
    write_pages(project.pages, [40])
    assert project.train(only="render") == {"render": 1}
    with pytest.raises(UserError, match=r"1 of 4 objects.*run `bovw-sft extract` first"):
        project.train(only="thresholds")
    shutil.rmtree(project.pages)  # later stages do not need the sources
    for stage in ("extract", "vocab", "thresholds"):
        assert project.train(only=stage).total() == 1
    assert project.levels()["40"] == 40


def test_every_damaged_artifact_is_rebuilt(project):
    expected = answers(project.work)
    for path in [*project.work.glob("*.h5"), *(project.shards(kind)[0] for kind in ("page", "render", "extract"))]:
        sound = path.read_bytes()
        path.write_bytes(sound[:-9] + bytes([sound[-9] ^ 1]) + sound[-8:])
        project.train()
        assert path.read_bytes() == sound and answers(project.work) == expected


def test_damage_that_leaves_no_trace_in_the_file_times_is_found_on_reading(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_module, "_stamp", lambda path: str(path.stat().st_size))
    project = Project(tmp_path)
    project.train(project.pages)
    shard = project.shards("extract")[0]
    shard.write_bytes(shard.read_bytes()[:-1] + b"?")
    assert project.train(width_mm=50) == {"extract": 1, "thresholds": 1}


def test_an_unreadable_page_is_reported_and_keeps_its_last_good_version(project):
    (project.pages / "20.png").write_bytes(b"half a download")
    (project.pages / "new.png").write_bytes(b"")
    write_pages(project.pages, [40])
    for config in (None, project.config("seed = 5")):
        project.train(config=config)
        assert project.outcome.unreadable == 2
        assert "20.png" in project.said[0] and "last good version stays" in project.said[0]
        assert "new.png" in project.said[1] and "last good" not in project.said[1]
        assert project.levels() == {"10": 10, "20": 20, "30": 30, "40": 40}


def test_a_page_that_breaks_after_the_scan_keeps_its_last_good_version(project, monkeypatch):
    def broken(item, _):
        raise UnreadableError(f"{item.path}: changed")

    Image.new("L", (40, 30), 25).save(project.pages / "20.png")
    write_pages(project.pages, [40])
    with monkeypatch.context() as patch:
        patch.setattr(page_store, "load_artwork", broken)
        project.train()
    assert project.outcome.unreadable == 2 and project.levels() == {"10": 10, "20": 20, "30": 30}
    project.train()
    assert project.levels() == {"10": 10, "20": 25, "30": 30, "40": 40}


def test_missing_empty_or_shrunken_sources_change_nothing(project):
    share = write_pages(project.root / "share", range(100, 106))
    project.train(share)
    before = project.files()
    shutil.rmtree(share)
    with pytest.raises(UserError, match=r"share is missing.*--replace"):
        project.train()
    share.mkdir()
    with pytest.raises(UserError, match=r"6 of the 9 objects are gone.*--replace"):
        project.train()
    with pytest.raises(UserError, match="no readable image"):
        project.train(share, replace=True)
    with pytest.raises(UserError, match="typo"):
        project.train(project.root / "typo")
    assert project.files() == before
    project.train(replace=True)
    assert sorted(project.levels()) == ["10", "20", "30"]


def test_an_index_without_its_catalogue_does_not_shrink_either(project):
    share = write_pages(project.root / "share", range(100, 106))
    project.train(share)
    (project.work / "catalogue.h5").write_bytes(b"damaged")
    for page in share.iterdir():
        page.unlink()
    with pytest.raises(UserError, match=r"6 of the 9 objects are gone, such as 100,.*--replace"):
        project.train()
    assert len(project.levels()) == 9
    project.train(replace=True)
    assert sorted(project.levels()) == ["10", "20", "30"]


def test_replace_forgets_the_other_sources(project):
    project.train(write_pages(project.root / "other", [70]), replace=True)
    project.train()
    assert project.levels() == {"70": 70}


@pytest.mark.parametrize("name", ["book.pdf", "book.tif"])
def test_pages_that_move_are_named_and_not_redone(project, name):
    def write_book(levels):
        first, *rest = (Image.new("L", (40, 30), level) for level in levels)
        first.save(project.pages / name, save_all=True, append_images=rest)

    write_book([100, 150])
    project.train()
    write_book([50, 100, 150])
    assert project.train()["render"] == 1
    assert "book/p0001 is now book/p0002, book/p0002 is now book/p0003" in project.said[0]
    assert [project.levels()[f"book/p000{page}"] for page in (1, 2, 3)] == [50, 100, 150]


def test_dropping_the_views_changes_no_answer(project):
    expected = answers(project.work)
    assert not project.train(keep_views=False) and not project.shards("render")
    write_pages(project.pages, [40])
    assert project.train() == {"extract": 1, "vocab-again": 1, "thresholds": 1} and not project.shards("render")
    assert answers(project.work).items() > expected.items()
    assert project.train(keep_views=True) == {"render": 4}


def test_backgrounds_are_remembered_and_part_of_the_provenance(project):
    photos = write_pages(project.root / "photos", [200, 210])
    assert project.train(backgrounds=photos) == FROM_SCRATCH
    (photos / "200.png").rename(photos / "desk.png")
    assert not project.train()
    write_pages(photos, [220])
    assert project.train() == FROM_SCRATCH
    assert project.train(forget=["backgrounds"]) == FROM_SCRATCH
    with pytest.raises(UserError, match="not a page of the catalogue"):
        project.train(backgrounds=project.pages)


def test_a_link_that_was_named_through_a_parent_folder_can_be_pointed_elsewhere(project):
    link = project.root / "current"
    link.symlink_to(write_pages(project.root / "spring", [40]))
    project.train(project.pages / ".." / "current", replace=True)
    link.unlink()
    link.symlink_to(write_pages(project.root / "summer", [50]))
    project.train()
    assert project.levels() == {"50": 50}


def test_annotated_photos_among_the_backgrounds_redo_nothing(project):
    photos = write_pages(project.root / "photos", [200])
    project.train(backgrounds=photos)
    with OutputFolder(photos / "out").slot(photos / "200.png").writing("annotated.jpg") as path:
        Image.new("L", (40, 30), 90).save(path, "JPEG")
    assert not project.train()


def test_only_our_own_files_are_deleted_or_replaced(project):
    theirs = [project.work / name for name in ("notes.tmp", "shards/render/mine.h5", f"shards/render/{'a' * 32}.h5")]
    left_behind = project.work / "shards/render/.x.h5.0123.bovw-tmp"
    for path in [*theirs, left_behind]:
        path.write_text("precious")
    project.train(config=project.config("seed = 4"))
    assert all(path.read_text() == "precious" for path in theirs) and not left_behind.exists()
    assert not list(project.work.glob(".*tmp"))

    (project.work / "vocab.h5").unlink()
    h5py.File(project.work / "vocab.h5", "w").close()
    foreign = (project.work / "vocab.h5").read_bytes()
    with pytest.raises(UserError, match=r"vocab\.h5 is another program's"):
        project.train()
    assert (project.work / "vocab.h5").read_bytes() == foreign


def test_a_work_folder_can_be_moved(project):
    project.work = project.work.rename(project.root / "elsewhere")
    assert not project.train()


def test_a_second_run_is_turned_away(project):
    with WorkFolder(project.work).locked(), pytest.raises(BusyError):
        project.train()


def test_a_long_run_that_will_not_fit_stops_early_with_a_fair_estimate(project, monkeypatch):
    def size_bytes():
        return sum(path.stat().st_size for kind in ("render", "extract") for path in project.shards(kind))

    write_pages(project.pages, range(100, 116))
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
        with pytest.raises(UserError, match=r"needs about \d+ kB.*1\.0 kB is free") as caught:
            project.train()
    before = size_bytes()
    assert len(project.levels()) == 3 and project.train()["render"] == 12
    estimate = 1000 * int(str(caught.value).split()[4])
    assert size_bytes() - before <= estimate <= 2 * (size_bytes() - before)


def test_status_says_why_without_changing_anything(project):
    def reasons():
        return {stage.name: "; ".join(stage.reasons) for stage in look_at(project.work, STAGES).stages}

    project.train(config=project.config(""))
    before = project.files()
    assert not any(reasons().values())
    assert look_at(project.work, STAGES).stages[2].size_bytes == (project.work / "vocab.h5").stat().st_size
    project.config("[vocab]\nwords = 77")
    assert list(reasons().values()) == ["", "", "vocab.words changed", "vocab must run first"]
    write_pages(project.pages, [40])
    assert "1 of 4 objects to do" in reasons()["render"] and look_at(project.work, STAGES).changes == "1 added"
    assert project.files() == before
