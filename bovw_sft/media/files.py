"""Finding the user's files in folders, and opening them."""

import os
import re
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from bovw_sft.errors import UnreadableError, UserError
from bovw_sft.media.ledger import is_output

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".heic", ".heif", ".hif", ".avif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm"}
)
MESH_SUFFIXES = frozenset({".obj", ".glb"})
OTHER_MESH_SUFFIXES = frozenset({".gltf", ".fbx", ".stl", ".ply", ".dae", ".usdz", ".blend", ".3ds"})
GLB_SIGNATURE = b"glTF"
# Folders that operating systems, archivers and file servers keep for themselves.
SYSTEM_FOLDERS = frozenset(
    {"__macosx", "$recycle.bin", "system volume information", "lost+found", "@eadir", "#recycle"}
)


def natural_key(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `page2` before `Page10`."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def absolute(path: Path) -> Path:
    """Links stay as they are, so that pointing one elsewhere is an edit, unless `..` has to step out of one."""
    if ".." not in path.parts:
        return path.absolute()
    after = len(path.parts) - path.parts[::-1].index("..")
    return Path(os.path.realpath(Path(*path.parts[:after])), *path.parts[after:])


def is_folder(path: Path | os.DirEntry) -> bool:
    """False also where that cannot be told, so that reading the path reports why."""
    try:
        return path.is_dir()
    except OSError:
        return False


def walk(folder: Path, suffixes: Collection[str], exclude: Path | None = None) -> Iterator[Path]:
    """The files below a folder that have one of the lower-case suffixes, in natural order.

    Hidden and system entries are skipped, and so are the folder `exclude` and the files that any `--out` wrote. Links
    are followed unless they form a loop.
    """
    return _walk(folder, suffixes, {exclude.resolve()} if exclude else set())


def _walk(folder: Path, suffixes: Collection[str], closed: set[Path]) -> Iterator[Path]:
    try:
        with os.scandir(folder) as listing:
            entries = [(entry.name, is_folder(entry)) for entry in listing if not entry.name.startswith(".")]
    except OSError as error:
        raise UserError(f"{folder}: cannot list this folder ({error.strerror}); check its permissions") from error
    closed = closed | {folder.resolve()}
    for name, has_entries in sorted(entries, key=lambda entry: natural_key(entry[0])):
        path = folder / name
        if not has_entries:
            if path.suffix.lower() in suffixes and not is_output(path):
                yield path
        elif name.lower() not in SYSTEM_FOLDERS and path.resolve() not in closed:
            yield from _walk(path, suffixes, closed)


def stamp_of(*paths: Path | str) -> str:
    """The files' sizes and times, which change whenever their content does."""
    stamps = []
    for path in paths:
        try:
            status = Path(path).stat()
            stamps.append(f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}")
        except OSError:
            stamps.append("missing")
    return " ".join(stamps)


@contextmanager
def open_file(path: Path | str) -> Iterator[BufferedReader]:
    """A regular, non-empty file, open for reading; anything else is an UnreadableError that names it."""
    if "\0" in str(path):
        raise UnreadableError(f"{str(path)!r}: a path cannot hold a NUL character; give one path a line")
    try:
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableError(f"{path}: not a regular file; give the path of a saved file")
        if status.st_size == 0:
            raise UnreadableError(f"{path}: the file is empty; copy or save it again")
        with Path(path).open("rb") as file:
            yield file
    except (FileNotFoundError, NotADirectoryError) as error:
        raise UnreadableError(f"{path}: no such file; check the path") from error
    except OSError as error:
        raise UnreadableError(f"{path}: cannot be read ({error.strerror}); check the file's permissions") from error


def read_bytes(path: Path | str, most_bytes: int, remedy: str = "check that it is the right file") -> bytes:
    """A whole file. One that is too large is refused without being read."""
    with open_file(path) as file:
        if os.fstat(file.fileno()).st_size > most_bytes:
            raise UnreadableError(f"{path}: over the limit of {most_bytes >> 20} MiB; {remedy}")
        return file.read()
