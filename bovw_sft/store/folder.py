"""The work folder: where artifacts lie, which of them are sound, who may write, and what may be deleted."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple
from pathlib import Path
from typing import TypeVar

from bovw_sft.errors import BusyError, UserError
from bovw_sft.store.artifact import Artifact
from bovw_sft.store.atomic import TEMPORARY_PATTERN, write_text
from bovw_sft.store.seal import HASH_DIGITS, DamagedError, Seal

Result = TypeVar("Result")

_SHARD_NAME = re.compile(rf"[0-9a-f]{{{HASH_DIGITS}}}\.h5")
_LOCK = ".bovw-lock"
_LEDGER = ".bovw-verified.json"


def shard_path(work: Path, kind: str, key: str) -> Path:
    return work.joinpath("shards", kind, f"{key}.h5")


class WorkFolder:
    """Knows which artifacts are sound.

    Checking every byte of every shard would take minutes, so a ledger notes the size and times of each file that has
    passed, and only files that were touched since are checked again. Reading an artifact checks it in any case.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._verified = self._read_ledger()

    def artifact_path(self, name: str) -> Path:
        return self.path / f"{name}.h5"

    def find(self, path: Path) -> Artifact | None:
        """The artifact at `path`, or None if it is missing or damaged. A foreign or newer file is refused."""
        try:
            stamp = _stamp(path)
            if (entry := self._verified.get(str(path))) and entry[0] == stamp:
                return Artifact(path, entry[1])
            artifact = Artifact.at(path, verify=True)
        except (FileNotFoundError, DamagedError):
            self.distrust(path)
            return None
        self._verified[str(path)] = stamp, artifact.seal
        return artifact

    def trust(self, path: Path) -> Artifact:
        """Note an artifact that this run has just written."""
        artifact = Artifact.at(path)
        self._verified[str(path)] = _stamp(path), artifact.seal
        return artifact

    def distrust(self, path: Path) -> None:
        """Have `find` check every byte again."""
        self._verified.pop(str(path), None)

    def retrying(self, attempt: Callable[[], Result]) -> Result:
        """Call `attempt` again each time that a file which looked untouched fails its checksum when it is read."""
        damaged: set[Path] = set()
        while True:
            try:
                return attempt()
            except DamagedError as error:
                if error.path in damaged:
                    raise
                damaged.add(error.path)
                self.distrust(error.path)

    def shards(self, kind: str) -> list[Path]:
        return [path for path in (self.path / "shards" / kind).glob("*.h5") if _SHARD_NAME.fullmatch(path.name)]

    def remove_shards(self, kind: str, keep: Collection[str]) -> None:
        """Delete the shards whose keys are not in `keep`. A file that does not bear our seal is left alone."""
        for path in self.shards(kind):
            if path.stem not in keep:
                with suppress(UserError, IsADirectoryError):
                    Artifact.at(path)
                    path.unlink()
                    self.distrust(path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The kernel holds the lock, so it ends with the process, however that ends."""
        from filelock import FileLock, Timeout

        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / _LOCK, timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise BusyError(f"another run is working in {self.path}; try again when it has finished") from None
        before = dict(self._verified)
        try:
            self._remove_temporary_files()
            yield
        finally:
            with suppress(OSError):  # a full disk must not hide the error that brought us here
                self._remove_temporary_files()
                if self._verified != before:
                    self._write_ledger()
            lock.release()

    def _remove_temporary_files(self) -> None:
        for pattern in (TEMPORARY_PATTERN, f"shards/*/{TEMPORARY_PATTERN}"):
            for path in self.path.glob(pattern):
                path.unlink(missing_ok=True)

    def _read_ledger(self) -> dict[str, tuple[str, Seal]]:
        try:
            rows = json.loads((self.path / _LEDGER).read_bytes())
            return {f"{self.path}{os.sep}{name}": (stamp, Seal(*seal)) for name, stamp, *seal in rows}
        except (OSError, ValueError, TypeError):
            return {}

    def _write_ledger(self) -> None:
        prefix = f"{self.path}{os.sep}"
        rows = [(path.removeprefix(prefix), stamp, *astuple(seal)) for path, (stamp, seal) in self._verified.items()]
        write_text(self.path / _LEDGER, json.dumps(rows))


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
