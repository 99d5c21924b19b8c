"""The real stages under kills and on a real Dask cluster, while queries run."""

import os
import signal
import threading
import time

import numpy as np
import pytest
from PIL import Image
from scenes import photograph, sheet
from stand_ins.processes import finish, start, wait_until

import bovw_sft
from bovw_sft.stages import STAGES

ROUNDS = -(-int(os.environ.get("BOVW_SFT_KILLS", 1)) // len(STAGES))  # of one kill in each stage
KINDS = ("comic", "cover", "map")
FEW_VIEWS = "render = {learning.bends = 4, validation.bends = 1, decoy.bends = 0, test.bends = 0}\n"


@pytest.fixture
def arguments(trained, tmp_path):
    (tmp_path / "pages").mkdir()
    for kind in KINDS:
        Image.fromarray(trained.pages[kind].rgb).save(tmp_path / "pages" / f"{kind}.jpg")
    (tmp_path / "few.toml").write_text(FEW_VIEWS)
    return [tmp_path / "pages", "--config", tmp_path / "few.toml"]


def answer(work, photo):
    return [(it.object, it.score, it.outline.tolist()) for it in bovw_sft.open_index(work).recognise(photo).detections]


def is_writing(work, stage):
    """Whether a temporary file of the stage exists."""
    return any(work.glob(f"shards/{stage.name}/.*tmp" if stage.per_object else f".{stage.name}.h5*tmp"))


def test_kills_in_every_stage_fail_no_query_and_change_no_answer(trained, run, arguments, tmp_path):
    work, calm, rng = tmp_path / "work", tmp_path / "calm", np.random.default_rng(0)
    photo, asked, stop, kills = photograph(sheet(trained.pages["comic"])), [], threading.Event(), 0
    run("train", *arguments, "--work", work, "--jobs", 1)

    def ask():
        while not stop.wait(0.4):
            try:
                asked.append([name for name, *_ in answer(work, photo)])
            except Exception as error:
                asked.append(error)

    asker = threading.Thread(target=ask)
    asker.start()
    try:
        for seed in range(1, ROUNDS + 1):
            arguments[-1].write_text(f"seed = {seed}\n{FEW_VIEWS}")  # makes every stage run
            for stage in STAGES:
                process = start("bovw_sft", stage.name, "--work", work, "--jobs", 1)
                wait_until(lambda stage=stage, process=process: is_writing(work, stage) or process.poll() is not None)
                time.sleep(rng.uniform(0, 0.25))
                process.kill()
                kills += finish(process)[0] == -signal.SIGKILL
                assert [name for name, *_ in answer(work, photo)] == ["comic"]
                run(stage.name, "--work", work, "--jobs", 1)
            run("train", *arguments, "--work", calm, "--jobs", 1)
            assert answer(work, photo) == answer(calm, photo)
            assert (work / "index.h5").read_bytes() == (calm / "index.h5").read_bytes()
    finally:
        stop.set()
        asker.join()
    print(f"{kills} kills, {len(asked)} queries")
    assert kills >= 0.8 * ROUNDS * len(STAGES) and asked and all(names == ["comic"] for names in asked)


def test_a_cluster_that_loses_a_worker_builds_the_local_index(run, arguments, scheduler, tmp_path):
    local, spread = tmp_path / "local", tmp_path / "spread"
    process = start("bovw_sft", "train", *arguments, "--work", spread, "--scheduler", scheduler.address)
    wait_until(lambda: any(spread.glob("shards/render/*.h5")) or process.poll() is not None)
    assert process.poll() is None, finish(process)
    scheduler.workers[0].kill()
    status, errors = finish(process)
    assert status == 0, errors
    run("train", *arguments, "--work", local, "--jobs", 1)
    assert (spread / "index.h5").read_bytes() == (local / "index.h5").read_bytes()
