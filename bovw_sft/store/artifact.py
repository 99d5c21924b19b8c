"""Writing and reading one artifact: a sealed HDF5 file that never changes once it has its name.

with write_artifact(path, Provenance("vocab")) as out:
    out.save(vocabulary)
with open_artifact(path, "vocab") as stored:
    vocabulary = stored.load(Vocabulary, mapped=True)
"""

import io
import mmap
import traceback
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import h5py
import numpy as np

from bovw_sft.errors import UserError
from bovw_sft.store.atomic import replacing
from bovw_sft.store.provenance import Provenance
from bovw_sft.store.records import load_record, save_record
from bovw_sft.store.seal import FORMAT_VERSION, SEAL_BYTES, Seal, read_seal, write_seal

Record = TypeVar("Record")

_ALIGNMENT_BYTES = 64  # a cache line, so mapped arrays are as quick as allocated ones
_LARGE_BYTES = 4096  # smaller things are not aligned: HDF5 would search every earlier gap for each, in quadratic time
_CHUNK_BYTES = 1 << 16  # small, because a shard pays for a whole chunk in each array that it extends
_PROVENANCE = ".provenance"  # no dataclass field can have this name


class _PatientFile(io.FileIO):
    """Keeps a failed write from HDF5, which cannot close a file after one and then crashes the interpreter."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error.with_traceback(None)
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0

    def check(self) -> None:
        if self.failure:
            raise self.failure


class Writer:
    """An artifact being written. `group` is its HDF5 root, for whatever the methods do not cover."""

    def __init__(self, group: h5py.Group, file: _PatientFile) -> None:
        self.group = group
        self._file = file
        self._counts: Counter[str] = Counter()
        self._latest: dict[tuple[str, str], tuple[np.ndarray, str]] = {}

    def save(self, record: Any, name: str = "/") -> None:
        """Store a dataclass; `records` says which fields it may have."""
        save_record(self.group.require_group(name), record, _write_array)
        self._file.check()

    def copy(self, stored: "Reader", name: str) -> None:
        """Take over a record of another artifact. It is several times quicker than saving it."""
        self.group.copy(stored.group[name], self.group, name)
        self._file.check()

    def append(self, name: str, record: Any) -> None:
        """Add a dataclass to the series `name`, for `Reader.each`. An array that repeats the last one is a link."""

        def write_or_link(group: h5py.Group, field: str, array: np.ndarray) -> None:
            latest, address = self._latest.get((name, field), (None, ""))
            if latest is not None and latest.dtype == array.dtype and np.array_equal(latest, array):
                group[field] = self.group[address]
            else:
                self._latest[name, field] = array.copy(), _write_array(group, field, array).name

        save_record(self.group.create_group(f"{name}/{self._counts[name]}"), record, write_or_link)
        self._counts[name] += 1
        self._file.check()

    def extend(self, name: str, rows: np.ndarray) -> None:
        """Add rows (N, ...) to the array `name`. It loads like any other array field, but is read, not mapped."""
        if name not in self.group:
            tail = rows.shape[1:]
            chunk = (max(1, _CHUNK_BYTES // (rows.itemsize * int(np.prod(tail)))), *tail)
            self.group.create_dataset(name, (0, *tail), rows.dtype, maxshape=(None, *tail), chunks=chunk)
        dataset = self.group[name]
        start = len(dataset)
        dataset.resize(start + len(rows), axis=0)
        dataset[start:] = rows
        self._file.check()


class Reader:
    """An open artifact. It reads through one file handle, so a new version renamed into place does not disturb it."""

    def __init__(self, group: h5py.Group, file: BinaryIO, seal: Seal) -> None:
        self.group = group
        self.seal = seal
        self._file = file

    @property
    def provenance(self) -> Provenance:
        return self.load(Provenance, _PROVENANCE)

    def load(self, cls: type[Record], name: str = "/", *, mapped: bool = False) -> Record:
        """Read a dataclass. With `mapped` its arrays are read-only, and the large ones are views of the file."""
        return load_record(self.group[name], cls, self._map_array if mapped else _read_array)

    def each(self, cls: type[Record], name: str) -> Iterator[Record]:
        """The series that `Writer.append` wrote, one record at a time."""
        return (self.load(cls, f"{name}/{position}") for position in range(self.count(name)))

    def count(self, name: str) -> int:
        """The length of a series."""
        return len(self.group.get(name, ()))

    @cached_property
    def _memory(self) -> mmap.mmap:
        return mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)

    def _map_array(self, dataset: h5py.Dataset) -> np.ndarray:
        if dataset.nbytes >= _LARGE_BYTES and not dataset.chunks and (offset := dataset.id.get_offset()):
            return np.frombuffer(self._memory, dataset.dtype, dataset.size, offset).reshape(dataset.shape)
        array = _read_array(dataset)
        array.flags.writeable = False
        return array


@contextmanager
def _open_hdf5(file: BinaryIO, mode: str, **options: int) -> Iterator[h5py.File]:
    """Closed at exit at the latest: HDF5 would otherwise close it after Python has ended, and crash."""
    try:
        root = h5py.File(file, mode, **options)
    except BaseException as error:
        traceback.clear_frames(error.__traceback__)  # they hold HDF5's own reference to the file
        raise
    close = weakref.finalize(file, root.close)
    try:
        yield root
    finally:
        close()


@contextmanager
def write_artifact(path: Path, provenance: Provenance) -> Iterator[Writer]:
    """Write an artifact. It appears at `path` whole when the block ends, or not at all."""
    with replacing(path) as temporary, _PatientFile(temporary, "x+") as file:
        try:
            with _open_hdf5(
                file,
                "w",
                userblock_size=SEAL_BYTES,
                alignment_threshold=_LARGE_BYTES,
                alignment_interval=_ALIGNMENT_BYTES,
            ) as root:
                writer = Writer(root, file)
                writer.save(provenance, _PROVENANCE)
                root[_PROVENANCE].attrs["format"] = FORMAT_VERSION
                yield writer
        finally:
            file.check()
        write_seal(file, provenance.kind, provenance.key)
        file.check()


@contextmanager
def open_artifact(path: Path, kind: str, *, verify: bool = True) -> Iterator[Reader]:
    """Open an artifact without locking it. `verify=False` checks only its seal and length, not every byte."""
    with path.open("rb") as file:
        seal = read_seal(file, path, verify=verify)
        if seal.kind != kind:
            raise UserError(f"{path} is a {seal.kind} artifact, not the {kind}; move it away and run `bovw-sft train`")
        with _open_hdf5(file, "r") as root:
            yield Reader(root, file, seal)


@contextmanager
def suspecting_damage(path: Path) -> Iterator[None]:
    """For work on an artifact that was not verified: if it fails, check every byte, so that damage is named as such."""
    try:
        yield
    except UserError:
        raise
    except Exception:
        Artifact.at(path, verify=True)
        raise


@dataclass(frozen=True)
class Artifact:
    """One version of an artifact. It is small and hashable, so workers can be sent it and cache what they load."""

    path: Path
    seal: Seal

    @classmethod
    def at(cls, path: Path, *, verify: bool = False) -> "Artifact":
        with path.open("rb") as file:
            return cls(path, read_seal(file, path, verify=verify))

    def open(self, *, verify: bool = True) -> AbstractContextManager[Reader]:
        return open_artifact(self.path, self.seal.kind, verify=verify)

    def load(self, cls: type[Record], name: str = "/", *, mapped: bool = False) -> Record:
        """Open, verify, read one dataclass, close."""
        with self.open() as stored:
            return stored.load(cls, name, mapped=mapped)


def _write_array(group: h5py.Group, name: str, array: np.ndarray) -> h5py.Dataset:
    return group.create_dataset(name, data=array)


def _read_array(dataset: h5py.Dataset) -> np.ndarray:
    return dataset[...]
