"""The clock behind a result's `ms`. It stands still while a thread loads or compiles kernels, as first photos do."""

import threading
import time

from numba.core import event


class _Pauses(threading.local):
    depth = 0
    since_s = total_s = 0.0


class _CompilerWatch(event.Listener):
    def on_start(self, event: event.Event) -> None:
        if not _pauses.depth:
            _pauses.since_s = time.perf_counter()
        _pauses.depth += 1

    def on_end(self, event: event.Event) -> None:
        _pauses.depth -= 1
        if not _pauses.depth:
            _pauses.total_s += time.perf_counter() - _pauses.since_s


_pauses = _Pauses()
event.register("numba:compiler_lock", _CompilerWatch())


def now_ms() -> float:
    """Compare it only with readings from the same thread."""
    return 1000 * (time.perf_counter() - _pauses.total_s)
