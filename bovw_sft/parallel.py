"""The one place that starts workers: processes, threads, or a Dask cluster. Results always come in input order."""

import multiprocessing
import os
import queue
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol, Self, TypeVar

from bovw_sft.errors import UserError

Task = TypeVar("Task")
Result = TypeVar("Result")

_TASKS_AHEAD = 4  # for each worker: enough to ride out one slow task, few enough to bound memory
_ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "LP_NUM_THREADS": "0",  # Mesa's software driver draws in the calling thread
}


def available_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_one_thread() -> None:
    """Keep numerical libraries, whether loaded yet or not, to one thread in this process."""
    from threadpoolctl import threadpool_limits

    os.environ.update(_ONE_THREAD)
    threadpool_limits(1)
    if "cv2" in sys.modules:
        sys.modules["cv2"].setNumThreads(1)


def with_progress(steps: Iterable[Result], label: str | None, total: int | None = None) -> Iterable[Result]:
    """Show a progress bar on standard error, if that is a terminal and there is a label."""
    if label is None or not sys.stderr.isatty():
        return steps
    from tqdm import tqdm

    return tqdm(steps, desc=label, total=total, unit="", delay=0.5, dynamic_ncols=True)


class Pool(Protocol):
    """Somewhere to run tasks."""

    size: int

    def submit(self, function: Callable[[Any], Any], task: Any) -> Any: ...
    def result(self, future: Any) -> Any: ...
    def close(self) -> None: ...


class Workers:
    """Runs a function over many tasks: here if `jobs` is 1, on Dask given a `scheduler`, else in spawned processes.

    Use it in a `with` block. Workers start with the first task and serve every later `map`.
    """

    def __init__(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        self.jobs = jobs or available_cores()
        self._scheduler = scheduler
        self._pool: Pool | None = None
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        if self._scheduler:  # at once, so that a wrong address shows even when there is nothing to do
            from bovw_sft.cluster import Cluster

            self._adopt(Cluster(self._scheduler, use_one_thread))
        elif self.jobs == 1:
            self._stack.enter_context(_one_thread_for_now())
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        self._pool = None

    @property
    def size(self) -> int:
        """How many tasks run at once."""
        return self._pool.size if self._pool else self.jobs

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Iterable[Task],
        label: str | None = None,
        total: int | None = None,
    ) -> Iterator[Result]:
        """Yield `function(task)` for each task, reading only a little ahead. `label` names the progress bar.

        The function is a module's own or a `functools.partial` of one. It is pickled with every task, so bind small
        things to it, and let workers load large ones from an artifact.
        """
        total = len(tasks) if isinstance(tasks, Sized) else total
        here = self.jobs == 1 and not self._scheduler
        return iter(with_progress(map(function, tasks) if here else self._spread(function, tasks), label, total))

    def _spread(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        waiting: deque[Any] = deque()
        try:
            for task in tasks:
                pool = self._pool or self._adopt(_Processes(self.jobs))
                waiting.append(pool.submit(function, task))
                if len(waiting) >= _TASKS_AHEAD * pool.size:
                    yield pool.result(waiting.popleft())
            while waiting:
                yield pool.result(waiting.popleft())
        except BrokenProcessPool:
            raise UserError(
                "a worker process died, perhaps for lack of memory; run the command again, with fewer --jobs if need be"
            ) from None
        finally:
            for future in waiting:
                future.cancel()

    def _adopt(self, pool: Pool) -> Pool:
        self._pool = pool
        self._stack.callback(pool.close)
        return pool


class _Processes:
    def __init__(self, size: int) -> None:
        self.size = size
        context = multiprocessing.get_context("spawn")  # faiss and OpenGL hang in a forked child
        # Workers live as long as this pipe is open, and the kernel closes it however this process ends.
        self._lifeline, self._holder = context.Pipe(duplex=False)
        # Python's resource tracker tidies up after a killed run, and need not announce it.
        quiet = ",".join(filter(None, [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"]))
        with _environment({"PYTHONWARNINGS": quiet}):
            self._executor = ProcessPoolExecutor(size, context, _start_worker, (self._lifeline,))

    def submit(self, function: Callable[[Any], Any], task: Any) -> Future:
        return self._executor.submit(function, task)

    def result(self, future: Future) -> Any:
        return future.result()

    def close(self) -> None:
        self._holder.close()
        self._executor.shutdown()
        self._lifeline.close()


def _start_worker(lifeline: Any) -> None:
    def die_with_parent() -> None:
        lifeline.poll(None)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=die_with_parent, daemon=True).start()
    use_one_thread()


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _one_thread_for_now() -> Iterator[None]:
    from threadpoolctl import threadpool_limits

    with _environment(_ONE_THREAD), threadpool_limits(1):
        yield


def thread_map(function: Callable[[Task], Result], tasks: Iterable[Task], jobs: int | None = None) -> Iterator[Result]:
    """Yield `function(task)` in order, from threads. A result never waits for the next task to arrive."""
    jobs = jobs or available_cores()
    executor = ThreadPoolExecutor(jobs)
    futures: queue.SimpleQueue[Future | BaseException | None] = queue.SimpleQueue()
    room = threading.Semaphore(2 * jobs)

    def feed() -> None:
        try:
            for task in tasks:
                futures.put(executor.submit(function, task))
                room.acquire()
            futures.put(None)
        except BaseException as error:
            futures.put(error)

    threading.Thread(target=feed, daemon=True).start()
    try:
        while (future := futures.get()) is not None:
            if isinstance(future, BaseException):
                raise future
            yield future.result()
            room.release()
    finally:
        executor.shutdown(cancel_futures=True)
        room.release()  # the feeder's next submission fails, which ends it
