"""Training on a real Dask scheduler and workers, on loopback."""

import os
import signal
import socket

import pytest
from stand_ins.pipeline import STAGES, answers, logged, write_pages
from stand_ins.processes import finish, start_command, wait_until

from bovw_sft import cluster
from bovw_sft.errors import UserError
from bovw_sft.parallel import Workers
from bovw_sft.stages.request import Options
from bovw_sft.stages.runner import train

pytest.importorskip("distributed")


def test_losing_a_worker_changes_no_answer_and_losing_the_scheduler_is_one_line(scheduler, tmp_path):
    address, process = scheduler.address, scheduler.process
    pages = write_pages(tmp_path / "pages", range(10, 90, 10))
    local, spread = tmp_path / "local" / "work", tmp_path / "spread" / "work"
    run = start_command("train", pages, "--work", spread, "--scheduler", address)
    wait_until(lambda: len(logged(spread)) >= 2 or run.poll() is not None)
    assert run.poll() is None, finish(run)
    victim = int(logged(spread)[-1][1])
    assert victim != run.pid
    os.kill(victim, signal.SIGKILL)
    status, errors = finish(run)
    assert status == 0 and errors.startswith("Published") and len(errors.splitlines()) == 1
    train(local, Options([pages]), Workers(1), print, stages=STAGES)
    assert answers(spread) == answers(local)

    done = len(logged(spread))
    run = start_command("train", write_pages(pages, range(100, 130)), "--work", spread, "--scheduler", address)
    wait_until(lambda: len(logged(spread)) > done)
    process.kill()
    status, errors = finish(run)
    assert status == 1 and "went away" in errors and len(errors.splitlines()) == 1
    assert answers(spread) == answers(local)


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as reserved:  # bound but not listening, so connections are refused
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(UserError, match=f"no Dask scheduler answers at {address}"), Workers(scheduler=address):
            pass
