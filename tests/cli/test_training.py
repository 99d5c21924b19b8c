"""The training commands as cron sees them, over stand-in stages."""

import os
import resource
import signal
import time

import numpy as np
import pytest
from click.testing import CliRunner
from stand_ins.pipeline import STAGES, answers, logged, write_pages
from stand_ins.processes import finish, start, start_command, wait_until

from bovw_sft.cli import cli
from bovw_sft.parallel import Workers
from bovw_sft.stages import runner
from bovw_sft.stages.request import Options

KILLS = int(os.environ.get("BOVW_SFT_KILLS", 4))


def train_here(work, *sources, **options):
    runner.train(work, Options(sources, **options), Workers(1), print, stages=STAGES)


@pytest.fixture
def work(tmp_path):
    train_here(tmp_path / "work", write_pages(tmp_path / "pages", [10, 20, 30]))
    (tmp_path / "log").unlink()
    return tmp_path / "work"


def test_every_command_has_help_with_an_example():
    for arguments in [[], *([name] for name in cli.commands)]:
        result = CliRunner().invoke(cli, [*arguments, "--help"])
        assert result.exit_code == 0 and f"  bovw-sft {''.join(arguments)}" in result.stdout
    assert CliRunner().invoke(cli, ["--version"]).stdout.startswith("bovw-sft, version ")


def test_help_and_an_idle_run_import_nothing_heavy(work):
    def imported(process):
        lines = process.communicate()[1].splitlines()
        assert process.returncode == 0 and all(line.startswith("import time:") for line in lines)
        return {line.split()[-1] for line in lines}

    traced = {"PYTHONPROFILEIMPORTTIME": "1"}
    assert not {"numpy", "h5py", "pydantic"} & imported(start("bovw_sft", "train", "--help", env=traced))
    idle = imported(start_command("train", "--work", work, env=traced))
    assert "h5py" in idle and not {"numba", "faiss", "cv2", "moderngl", "scipy", "distributed"} & idle


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["train", "--work", "new"], 1, "has no sources yet"),
        (["vocab", "--work", "new"], 1, "bovw-sft train PAGES"),
        (["status", "--work", "new"], 1, "has no sources yet"),
        (["train", ".", "--work", "new", "--config", "nonesuch"], 1, "no configuration nonesuch"),
        (["train", "nonesuch\n\x1b", "--work", "work"], 1, r"nonesuch\n\x1b"),
        (["train", ".", "--work", "file/work"], 1, "Not a directory"),
        (["train", ".", "--work", "work", "--width-mm", "nan"], 1, "--width-mm"),
        (["train", "--work", "new", "--jobs", "0"], 2, "--jobs"),
        (["train", "."], 2, "--work"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, monkeypatch, arguments, status, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    result = CliRunner().invoke(cli, arguments)
    assert result.exit_code == status and words in result.stderr and not result.stdout
    assert status == 2 or len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "new").exists()


def test_an_unreadable_page_exits_3_and_status_shows_it(work):
    (work.parent / "pages" / "20.png").write_text("oops")
    status, errors = finish(start_command("train", "--work", work))
    assert status == 3 and "20.png" in errors and len(errors.splitlines()) == 1
    table = start_command("status", "--work", work).communicate()[0]
    assert "20.png" in table and table.count("up to date") == len(STAGES)


def test_a_second_run_exits_75_and_ctrl_c_frees_the_folder(work):
    before = answers(work)
    write_pages(work.parent / "pages", [40, 50])
    first = start_command("train", "--work", work, "--jobs", 2, pause_s=600)
    wait_until(lambda: logged(work))
    second = CliRunner().invoke(cli, ["train", "--work", str(work)])
    os.killpg(first.pid, signal.SIGINT)
    assert second.exit_code == 75 and "another run" in second.stderr
    assert finish(first) == (130, "Stopped; finished work is kept\n") and answers(work) == before
    train_here(work)
    assert len(answers(work)) == 5 and not list(work.rglob("*tmp"))


def test_a_killed_run_takes_its_workers_along(work):
    write_pages(work.parent / "pages", [40, 50])
    run = start_command("train", "--work", work, "--jobs", 2, pause_s=600)
    wait_until(lambda: logged(work))
    assert int(logged(work)[0][1]) != run.pid
    run.kill()
    assert finish(run) == (-signal.SIGKILL, "")


def test_a_full_disk_is_one_line_and_loses_nothing(work):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, 15_000))  # a view shard needs more

    before = answers(work)
    write_pages(work.parent / "pages", [40])
    status, errors = finish(start_command("train", "--work", work, "--jobs", 1, preexec_fn=limit_file_size))
    assert status == 1 and len(errors.splitlines()) == 1 and "shards/render" in errors
    assert answers(work) == before and not list(work.rglob("*tmp"))
    train_here(work)
    assert len(answers(work)) == 4


def test_kills_at_random_moments_lose_nothing(work, tmp_path_factory):
    undisturbed = tmp_path_factory.mktemp("undisturbed") / "work"
    rng = np.random.default_rng(0)
    config = work.parent / "seed.toml"
    for kill in range(KILLS):
        before, stage = answers(work), STAGES[kill % len(STAGES)].name
        config.write_text(f"seed = {kill + 1}")  # makes every stage run
        train_here(undisturbed, work.parent / "pages", config=str(config))
        expected = answers(undisturbed)
        (work.parent / "log").unlink(missing_ok=True)
        run = start_command("train", "--work", work, "--config", config, "--jobs", 1, pause_s=0.01)

        def reached(stage=stage, either=(before, expected)):
            assert answers(work) in either
            return any(name == stage for name, _ in logged(work))

        wait_until(reached)
        time.sleep(rng.uniform(0, 0.03))
        run.kill()
        finish(run)
        assert answers(work) in (before, expected)
        train_here(work)
        assert answers(work) == expected != before
        assert len(logged(work)) <= 8 + 1  # only the piece that was cut short is done twice
