"""Keep OpenBLAS on one thread during a query. It shares out even these small systems, at several times their cost."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# The setting is the whole process's, so the first caller to start makes it and the last to finish undoes it.
_lock = threading.Lock()
_limit = ExitStack()
_callers = 0


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(threading_layer="pthreads")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context or decorator that any number of threads may be inside at once."""
    global _callers
    with _lock:
        if not _callers:
            _limit.enter_context(_libraries().limit(limits=1))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limit.close()
