"""Sharing the steps of one picture between threads. The results do not depend on how many there are."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import TypeVar

from bovw_sft.parallel import available_cores

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_LANES = 2  # a third of a query is serial, so further cores are better spent on other photos

_state = threading.local()


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Each process has its own, since threads do not survive a fork. They start when they are first needed."""
    return ThreadPoolExecutor(available_cores(), f"lane-{process}")


def useful_lanes(cores: int | None = None) -> int:
    """How many of the cores one picture should take."""
    return min(cores or available_cores(), _MOST_LANES)


@contextmanager
def using_lanes(count: int) -> Iterator[None]:
    """Let this thread's work use so many threads. Otherwise it uses one."""
    before, _state.lanes = _lanes(), count
    try:
        yield
    finally:
        _state.lanes = before


def in_parts(function: Callable[[int, int], Result], count: int, fewest: int = 64) -> list[Result]:
    """`function(start, end)` over consecutive parts of `range(count)`, none shorter than `fewest` but a sole one."""
    parts = max(min(_lanes(), count // fewest), 1)
    first, *rest = pairwise(count * n // parts for n in range(parts + 1))
    try:
        others = [_helpers(os.getpid()).submit(function, *bounds) for bounds in rest]
    except RuntimeError:  # Python stops the helpers when the main thread ends, though other threads may work on
        return [function(*bounds) for bounds in (first, *rest)]
    return [function(*first), *(other.result() for other in others)]


def each(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """`function(task)` for each of a few long tasks."""
    parts = in_parts(lambda start, end: [function(task) for task in tasks[start:end]], len(tasks), 1)
    return [result for part in parts for result in part]


def _lanes() -> int:
    return int(getattr(_state, "lanes", 1))
