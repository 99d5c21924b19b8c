import subprocess
import sys

import pytest

START = """
import multiprocessing, threading
from bovw_sft.lanes import in_parts, using_lanes

def work():
    with using_lanes(2):
        print(in_parts(lambda start, end: (start, end), 200), flush=True)

work()
"""
IN_A_FORKED_CHILD = """
child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
child.start()
child.join(20)
"""
AFTER_THE_MAIN_THREAD = "threading.Thread(target=lambda: threading.main_thread().join() or work()).start()"


@pytest.mark.parametrize("again", [IN_A_FORKED_CHILD, AFTER_THE_MAIN_THREAD], ids=["fork", "late thread"])
def test_work_is_done_where_the_first_helpers_are_gone(again):
    done = subprocess.run([sys.executable, "-c", START + again], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["[(0, 100), (100, 200)]"] * 2
