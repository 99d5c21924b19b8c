"""A Dask cluster as somewhere for `parallel.Workers` to run tasks."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from bovw_sft.errors import UserError

CONNECT_TIMEOUT_S = 5
WORKER_TIMEOUT_S = 60  # how long a cluster may have no workers: enough for Dask to restart one that died
_POLL_S = 5


class Cluster:
    """The scheduler at `address`. Each worker calls `prepare` once, including those that join later."""

    def __init__(self, address: str, prepare: Callable[[], None]) -> None:
        try:
            import distributed
        except ImportError:
            raise UserError("--scheduler needs Dask; in the bovw-sft checkout, run: pip install '.[cluster]'") from None
        for handler in logging.getLogger("distributed").handlers:  # its troubles reach the user as one line instead
            handler.setLevel(logging.CRITICAL)
        self._address = address
        try:
            self._client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S)
        except (OSError, ValueError, TypeError):
            raise UserError(
                f"no Dask scheduler answers at {address}; start `dask scheduler` and give the address that it prints"
            ) from None
        try:
            self.size = self._await_workers()
            self._client.register_worker_callbacks(prepare)
        except ImportError as error:
            self.close()
            raise UserError(f"the cluster at {address} lacks {error.name}; install bovw-sft on every machine") from None
        except BaseException:
            self.close()
            raise

    def submit(self, function: Callable[[Any], Any], task: Any) -> Any:
        with self._connected():
            return self._client.submit(_call, _Parcel(function, task), pure=False)

    def result(self, future: Any) -> Any:
        """Dask gives the task of a worker that dies to another."""
        from distributed import KilledWorker, wait

        with self._connected():
            while not future.done():
                try:
                    wait(future, _POLL_S)
                except TimeoutError:
                    self._await_workers()
            try:
                return future.result()
            except KilledWorker:
                raise UserError("one task killed several Dask workers; give them more memory and run again") from None

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        """Dask reports a lost scheduler with many kinds of error, depending on what it was doing."""
        try:
            yield
        except Exception as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise UserError(f"the Dask scheduler at {self._address} went away; restart it and run again") from None
            raise

    def _await_workers(self) -> int:
        """The number of threads in the cluster, once it has any."""
        try:
            self._client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        except TimeoutError:
            raise UserError(
                f"the cluster has no workers; start some with `dask worker {self._address} --nthreads 1`"
            ) from None
        return max(1, sum(self._client.nthreads().values()))


class _Parcel:
    """Hides a task from Dask, which would search its tuples and dataclasses for tasks of its own."""

    def __init__(self, function: Callable[[Any], Any], task: Any) -> None:
        self.function = function
        self.task = task


def _call(parcel: _Parcel) -> Any:
    return parcel.function(parcel.task)
