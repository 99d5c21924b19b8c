"""The one place that starts workers: processes, threads, or a Dask cluster. Results always come in input order."""

import multiprocessing
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Protocol, Self, TypeVar

from bovw_sft.errors import UserError

Task = TypeVar("Task")
Result = TypeVar("Result")

_TASKS_AHEAD = 4  # for each worker: enough to ride out one slow task, few enough to bound memory
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)


def available_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_one_thread() -> None:
    """Keep numerical libraries, whether loaded yet or not, to one thread in this process."""
    from threadpoolctl import threadpool_limits

    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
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
        if self.jobs == 1 or self.jobs < available_cores():  # `jobs` also bounds the work done in this process
            self._stack.enter_context(_at_most_threads(self.jobs))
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
        finally:
            for future in waiting:
                future.cancel()

    def _adopt(self, pool: Pool) -> Pool:
        self._pool = pool
        self._stack.callback(pool.close)
        return pool


class _Processes:
    """A pool of threads that each hand their tasks to a process of their own.

    The standard process pool shares one pipe among its workers, and hangs for good if one is killed while it writes.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._threads = ThreadPoolExecutor(size)
        self._own = threading.local()
        self._processes: list[BaseProcess] = []
        self._starting = threading.Lock()
        self._closed = False
        resource_tracker.ensure_running()  # now, because starting it unblocks the signal that `_start` blocks

    def submit(self, function: Callable[[Any], Any], task: Any) -> Future:
        return self._threads.submit(self._run, pickle.dumps((function, task)))

    def result(self, future: Future) -> Any:
        return future.result()

    def close(self) -> None:
        with self._starting:
            self._closed = True
        for process in self._processes:
            process.kill()
            process.join()
        self._threads.shutdown(cancel_futures=True)

    def _run(self, message: bytes) -> Any:
        pipe = getattr(self._own, "pipe", None) or self._start()
        try:
            pipe.send_bytes(message)
            result, error = pipe.recv()
        except (EOFError, OSError):
            raise UserError(
                "a worker process died, perhaps for lack of memory; run the command again, with fewer --jobs if need be"
            ) from None
        if error:
            raise error
        return result

    def _start(self) -> Connection:
        context = multiprocessing.get_context("spawn")  # faiss and OpenGL hang in a forked child
        self._own.pipe, theirs = context.Pipe()
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})  # the worker inherits this: the parent answers Ctrl-C
        with self._starting, theirs:
            if not self._closed:
                process = context.Process(target=_serve, args=(theirs,), daemon=True)
                process.start()
                self._processes.append(process)
        return self._own.pipe


def _serve(pipe: Connection) -> None:
    def die_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    threading.Thread(target=die_with_parent, daemon=True).start()
    use_one_thread()
    with suppress(EOFError, OSError):  # the parent has gone
        while True:
            pipe.send_bytes(_answer(pipe.recv_bytes()))


def _answer(message: bytes) -> bytes:
    try:
        function, task = pickle.loads(message)
        return pickle.dumps((function(task), None))
    except Exception as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        return pickle.dumps((None, error))


@contextmanager
def _at_most_threads(count: int) -> Iterator[None]:
    from threadpoolctl import threadpool_limits

    before = {name: os.environ[name] for name in _THREAD_VARIABLES if name in os.environ}
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(count)))
    try:
        with threadpool_limits(count):
            yield
    finally:
        for name in _THREAD_VARIABLES:
            del os.environ[name]
        os.environ.update(before)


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
