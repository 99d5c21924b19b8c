"""The seal: one line of text at the start of every artifact, in the user block that HDF5 leaves alone.

It says what the file is and holds a checksum of all the rest. So a damaged file never reaches the HDF5 library, and
deciding what is out of date opens no HDF5 file.
"""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from bovw_sft.errors import UserError

FORMAT_VERSION = 1
SEAL_BYTES = 512  # the smallest user block that HDF5 allows
HASH_DIGITS = 32  # 128 bits of SHA-256
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_LINE = re.compile(rb"(bovw-sft format=(\d+) [ -~]*) check=(\w+)\n")  # the part that every format version keeps
_FIELDS = re.compile(rb"kind=([\w-]+) key=(\w+) bytes=(\d+) checksum=(\w+)")


class DamagedError(UserError):
    """An artifact is not as it was written. Training rebuilds it."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path

    def __str__(self) -> str:
        return f"{self.path} is damaged, or bovw-sft did not write it; run `bovw-sft train` to rebuild it"


@dataclass(frozen=True)
class Seal:
    kind: str
    key: str  # hash of the provenance
    size_bytes: int
    checksum: str  # hash of everything after the seal


def digest(data: bytes) -> str:
    """The hash that names and compares things in the store."""
    return hashlib.sha256(data).hexdigest()[:HASH_DIGITS]


def write_seal(file: BinaryIO, kind: str, key: str) -> None:
    """Seal a finished file."""
    checksum = _checksum(file)
    line = f"bovw-sft format={FORMAT_VERSION} kind={kind} key={key} bytes={file.tell()} checksum={checksum}".encode()
    file.seek(0)
    file.write(line + f" check={digest(line)}\n".encode())


def read_seal(file: BinaryIO, path: Path, *, verify: bool) -> Seal:
    """Read the seal and check the file's length. With `verify`, also check every byte."""
    file.seek(0)
    head = file.read(SEAL_BYTES)
    if head.startswith(_HDF5_SIGNATURE):
        raise UserError(f"{path} is another program's HDF5 file; move it away or choose another work folder")
    line = _LINE.match(head)
    if not line or digest(line[1]).encode() != line[3]:
        raise DamagedError(path)
    if (version := int(line[2])) > FORMAT_VERSION:
        raise UserError(f"{path} has format {version} and this bovw-sft reads {FORMAT_VERSION}; upgrade bovw-sft")
    fields = _FIELDS.search(line[1])
    if not fields:
        raise DamagedError(path)
    seal = Seal(fields[1].decode(), fields[2].decode(), int(fields[3]), fields[4].decode())
    if os.fstat(file.fileno()).st_size != seal.size_bytes or (verify and _checksum(file) != seal.checksum):
        raise DamagedError(path)
    return seal


def _checksum(file: BinaryIO) -> str:
    file.seek(SEAL_BYTES)
    return hashlib.file_digest(file, "sha256").hexdigest()[:HASH_DIGITS]  # type: ignore[call-overload]
