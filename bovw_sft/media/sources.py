"""Expanding the user's sources (files, folders, lists and manifests) into named files."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from bovw_sft.errors import UserError
from bovw_sft.media.files import IMAGE_SUFFIXES, MESH_SUFFIXES, absolute, is_folder, walk
from bovw_sft.media.tables import Row, read_list, read_table
from bovw_sft.media.wavefront import files_of

ARTWORK_SUFFIXES = IMAGE_SUFFIXES | MESH_SUFFIXES | {".pdf"}
MANIFEST_COLUMNS = ("path", "id", "width_mm")
WIDTH_RANGE_MM = (1.0, 100_000.0)  # takes in stamps and billboards, but not a page's width given in metres


@dataclass(frozen=True)
class Entry:
    """A file, and what its source says about it."""

    id: str
    path: Path  # absolute
    listed_at: str | None = None  # the list or manifest, and the line
    width_mm: float | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    in_folder: bool = False  # found by searching, rather than named


def expand(source: Path, exclude: Path | None) -> list[Entry]:
    """The files of one source. A source that is missing, or a list whose files are all missing, is a UserError."""
    source = absolute(source)
    try:
        source.stat()
    except OSError as error:
        raise UserError(f"{source}: {error.strerror}; check the path, and that its drive is mounted") from error
    named = named_by(source)
    if named and not any(os.path.lexists(entry.path) for entry in named):
        raise UserError(
            f"{named[0].listed_at}: {named[0].path} does not exist, nor does any other listed file; "
            f"write paths relative to {source.parent}, and check that their drive is mounted"
        )
    return [file for entry in named for file in _files(entry, exclude)]


def named_by(source: Path) -> list[Entry]:
    """The files and folders that a list or manifest names, or else the source itself."""
    suffix = "" if source.is_dir() else source.suffix.lower()
    if suffix == ".txt":
        return [Entry("", absolute(path), f"{source}, line {line}") for line, path in read_list(source)]
    if suffix in (".csv", ".tsv"):
        return [_from_row(row) for row in read_table(source, MANIFEST_COLUMNS[:1], MANIFEST_COLUMNS[1:])]
    return [Entry("", source)]


def without_textures(entries: list[Entry]) -> list[Entry]:
    """Less the materials and pictures of the OBJ files among them, unless a list or manifest names one outright."""
    meshes = {entry.path for entry in entries if entry.path.suffix.lower() == ".obj"}
    taken = {os.path.realpath(file) for mesh in meshes for file in files_of(mesh)}
    if not taken:
        return entries
    return [it for it in entries if (it.listed_at and not it.in_folder) or os.path.realpath(it.path) not in taken]


def check_width(width_mm: float | None, where: str) -> None:
    """Refuse a width that no printed object has."""
    low, high = WIDTH_RANGE_MM
    if width_mm is not None and not low <= width_mm <= high:
        raise UserError(f"{where}: a width of {width_mm:g} mm is impossible; give millimetres from {low:g} to {high:g}")


def _from_row(row: Row) -> Entry:
    width_mm = row.number("width_mm", unit="mm")
    check_width(width_mm, row.where)
    metadata = {name: cell for name, cell in row.cells.items() if name not in MANIFEST_COLUMNS}
    return Entry(row.cells.get("id", ""), absolute(row.path("path")), row.where, width_mm, metadata)


def _files(entry: Entry, exclude: Path | None) -> Iterator[Entry]:
    """The entry's file or its folder's files, each with its id. The entry's own id is empty unless one was given."""
    if not is_folder(entry.path):
        yield replace(entry, id=entry.id or _printable(entry.path.stem))
        return
    prefix = f"{entry.id}/" if entry.id else ""
    for path in walk(entry.path, ARTWORK_SUFFIXES, exclude):
        below = path.relative_to(entry.path).with_suffix("").as_posix()
        yield replace(entry, id=prefix + _printable(below), path=path, in_folder=True)


def _printable(name: str) -> str:
    """A file name as valid Unicode, with any bytes that are not UTF-8 written as escapes."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")
