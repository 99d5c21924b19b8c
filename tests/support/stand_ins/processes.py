"""Running the command line over the stand-in stages in processes of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path

ENVIRONMENT = {"PYTHONPATH": str(Path(__file__).parents[1]), "PATH": os.defpath}  # as bare as cron's


def start(module, *arguments, pause_s=0.0, **popen):
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        env={**ENVIRONMENT, "STAND_IN_PAUSE_S": str(pause_s), **popen.pop("env", {})},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True, **popen},
    )


def start_command(*arguments, **options):
    return start("stand_ins.pipeline", *arguments, **options)


def finish(process):
    """The exit status and standard error. This returns only once every worker has gone too, as they share the pipe."""
    output, errors = process.communicate(timeout=120)
    assert output == ""
    return process.returncode, errors


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
