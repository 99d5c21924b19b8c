"""Keep OpenBLAS on one thread during a fit. It shares out even these small systems, at several times their cost."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# The setting is the whole process's, so the first fit to start makes it and the last to finish undoes it.
_lock = threading.Lock()
_limit = ExitStack()
_fits = 0


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(threading_layer="pthreads")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context or decorator that any number of threads may be inside at once."""
    global _fits
    with _lock:
        if not _fits:
            _limit.enter_context(_libraries().limit(limits=1))
        _fits += 1
    try:
        yield
    finally:
        with _lock:
            _fits -= 1
            if not _fits:
                _limit.close()
