"""The catalogue: which objects the sources hold, what is in each, and how large each is.

Image, PDF and mesh libraries are imported only when a file has to be read, so scanning an unchanged catalogue is quick.
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from bovw_sft.errors import UnreadableError, UserError
from bovw_sft.media.files import GLB_SIGNATURE, MESH_SUFFIXES, OTHER_MESH_SUFFIXES, open_file, stamp_of
from bovw_sft.media.sources import WIDTH_RANGE_MM, Entry, check_width, expand, without_textures

if TYPE_CHECKING:
    from bovw_sft.geometry import Artwork

ASSUMED_LONG_SIDE_MM = 297.0  # A4
PROOF_SIDE_PX = 64  # a new image is decoded once to prove that it can be; small, because that is quicker
_REMEDIES = {  # for files that people take for sources
    **dict.fromkeys(OTHER_MESH_SUFFIXES, "meshes are read from OBJ and GLB files only; export it as GLB"),
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "a manifest must be a CSV file; save it as CSV UTF-8"),
    **dict.fromkeys(
        (".docx", ".doc", ".odt", ".pptx", ".indd", ".psd", ".svg", ".eps", ".epub"),
        "documents are read from PDF files only; export it as PDF",
    ),
}


@dataclass(frozen=True)
class Item:
    """One object. `Item(**fields)` restores it from `dataclasses.asdict` and JSON."""

    id: str
    path: str  # absolute
    page: int | None  # in a PDF, counted from 1
    content: str  # hex hash of the picture alone: not of its name, size in mm or metadata
    native_width: float  # upright; pixels for an image, millimetres for a PDF page or a GLB, any unit for an OBJ
    native_height: float
    width_mm: float | None = None  # given by the manifest or the option
    metadata: dict[str, str] = field(default_factory=dict)
    file_items: int = 1  # how many objects the file holds
    stamp: str = ""  # the file's size and times when it was hashed, and those of its companions
    mesh: Literal["obj", "glb"] | None = None  # for a mesh, whose size is that of its surface laid flat
    companions: list[str] = field(default_factory=list)  # an OBJ's material and texture files
    tiff_page: int | None = None  # in a TIFF of several pages, counted from 1

    @property
    def number(self) -> int | None:
        """Which page of its file it is, if the file is a document."""
        return self.page or self.tiff_page

    @property
    def size_source(self) -> str:
        """Where `size_mm` comes from: `given`, `file` or `assumed`."""
        if self.width_mm is not None:
            return "given"
        return "file" if self.page is not None or self.mesh == "glb" else "assumed"

    @property
    def size_mm(self) -> tuple[float, float]:
        """The physical width and height."""
        width, height = self.native_width, self.native_height
        if self.width_mm is not None:
            return self.width_mm, self.width_mm * (height / width)
        if self.size_source == "file":
            return width, height
        long = max(width, height)
        return ASSUMED_LONG_SIDE_MM * (width / long), ASSUMED_LONG_SIDE_MM * (height / long)


@dataclass(frozen=True)
class Problem:
    """A file that cannot be read. For a document, `id` lacks the page; its earlier items have the same `path`."""

    id: str
    path: str
    message: str  # one line that names the file, the cause and the remedy


@dataclass(frozen=True)
class Scan:
    """What the sources hold now."""

    items: list[Item]  # sorted by id
    problems: list[Problem]  # sorted by id


Reading = list[Item] | str  # a file's objects, still without ids, or why it cannot be read
Mapper = Callable[[Callable[[str], Reading], list[str]], Iterable[Reading]]


def scan(
    sources: Sequence[Path],
    *,
    width_mm: float | None = None,
    exclude: Path | None = None,
    known: Sequence[Item] = (),
    mapper: Mapper = map,
) -> Scan:
    """List the objects of the sources, leaving out the folder `exclude`.

    `width_mm` applies where a manifest gives none. A file whose size and times are those of `known` items is not read
    again. The others are read through `mapper`, an ordered `map` that may use threads or processes.
    """
    check_width(width_mm, "--width-mm")
    entries = without_textures([entry for source in sources for entry in expand(Path(source), exclude)])
    paths = list(dict.fromkeys(str(entry.path) for entry in entries))
    readings = _unchanged(known)
    changed = [path for path in paths if path not in readings]
    readings.update(zip(changed, mapper(_try_read, changed), strict=True))

    items: dict[str, tuple[Item, Entry]] = {}
    problems: dict[tuple[str, str], Problem] = {}
    for entry in entries:
        path = str(entry.path)
        reading = readings[path] if entry.width_mm or width_mm else _if_plausible(readings[path])
        if isinstance(reading, str):
            message = f"{entry.listed_at}: {reading}" if entry.listed_at else reading
            problems[entry.id, path] = Problem(entry.id, path, message)
            continue
        for found in reading:
            name = entry.id if found.number is None else f"{entry.id}/p{found.number:04d}"
            named = replace(found, id=name, width_mm=entry.width_mm or width_mm, metadata=entry.metadata), entry
            items[name] = _merge(items[name], named) if name in items else named
    return Scan([items[name][0] for name in sorted(items)], [problems[key] for key in sorted(problems)])


def load_artwork(item: Item, max_side_px: int) -> "Artwork":
    """The item's picture. A PDF page is drawn at `max_side_px`; an image is reduced to it, but never enlarged.

    Raises UnreadableError if the file no longer holds the content that was scanned.
    """
    from bovw_sft.geometry import Artwork

    if item.mesh:
        from bovw_sft.media.meshes import read_mesh

        mesh = read_mesh(item.path)
        _check_unchanged(item, mesh.content)
        return mesh.artwork(item.size_mm, max_side_px)
    if item.page is None:
        from bovw_sft.media.images import read_cutout

        rgb, alpha = read_cutout(item.path, max_side_px, item.tiff_page)
    else:
        from bovw_sft.media.pdf import render_page

        rgb, alpha = render_page(item.path, item.page, max_side_px), None
    if stamp_of(item.path) != item.stamp:
        _check_unchanged(item, _content_now(item))
    return Artwork(rgb, item.size_mm, alpha)


def _check_unchanged(item: Item, content: str) -> None:
    if content != item.content:
        raise UnreadableError(f"{item.path}: the file has changed since it was scanned; train again")


def _if_plausible(reading: Reading) -> Reading:
    """Many exporters write millimetres into a GLB, whose lengths are metres."""
    low, high = WIDTH_RANGE_MM
    if isinstance(reading, list) and (item := reading[0]).mesh == "glb" and not low <= max(item.size_mm) <= high:
        return (
            f"{item.path}: a GLB is in metres, so this is {max(item.size_mm) / 1000:.3g} m long; give its width in mm"
        )
    return reading


def _unchanged(known: Sequence[Item]) -> dict[str, Reading]:
    """By path, the objects of each file that is as it was and is known in full."""
    versions: dict[tuple[str, str, int], dict[int, Item]] = {}
    for item in known:
        versions.setdefault((item.path, item.stamp, item.file_items), {})[item.number or 0] = item
    return {
        path: list(pages.values())
        for (path, stamp, count), pages in versions.items()
        if len(pages) == count and stamp_of(path, *next(iter(pages.values())).companions) == stamp
    }


def _try_read(path: str) -> Reading:
    try:
        return _read(path)
    except UnreadableError as error:
        return str(error)


def _read(path: str) -> list[Item]:
    stamp = stamp_of(path)  # taken first, so that a change during the reading is seen by the next scan
    with open_file(path) as file:
        start, suffix = file.read(1024), Path(path).suffix.lower()
    if start.startswith(GLB_SIGNATURE) or suffix in MESH_SUFFIXES:
        return [_read_mesh(path, stamp)]
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in start):
        from bovw_sft.media.pdf import read_pages

        pages = read_pages(path)
        return [
            Item("", path, number, page.content, *page.size_mm, file_items=len(pages), stamp=stamp)
            for number, page in enumerate(pages, 1)
        ]
    if suffix in _REMEDIES:
        raise UnreadableError(f"{path}: {_REMEDIES[suffix]}")
    return _read_image(path, stamp)


def _read_image(path: str, stamp: str) -> list[Item]:
    from bovw_sft.media.decoding import open_pages
    from bovw_sft.media.images import describe_page, read_photo

    with open_pages(path) as images:
        pages = list(map(describe_page, images))
    if pages:
        return [
            Item("", path, None, *page, file_items=len(pages), stamp=stamp, tiff_page=number)
            for number, page in enumerate(pages, 1)
        ]
    photo = read_photo(path, max_side_px=PROOF_SIDE_PX)
    return [Item("", path, None, _hash_file(path), photo.width, photo.height, stamp=stamp)]


def _read_mesh(path: str, stamp: str) -> Item:
    from bovw_sft.media.meshes import read_mesh

    mesh = read_mesh(path, PROOF_SIDE_PX)
    width, height = mesh.layout.size.tolist()
    item = Item("", path, None, mesh.content, width, height, mesh="glb" if mesh.to_scale else "obj")
    return replace(item, companions=list(mesh.companions), stamp=" ".join([stamp, *mesh.companions.values()]))


def _hash_file(path: str) -> str:
    with open_file(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _content_now(item: Item) -> str:
    if item.tiff_page:
        from bovw_sft.media.decoding import open_image
        from bovw_sft.media.images import describe_page

        with open_image(item.path, item.tiff_page) as image:
            return describe_page(image)[0]
    if item.page is None:
        return _hash_file(item.path)
    from bovw_sft.media.pdf import hash_page

    return hash_page(item.path, item.page)


def _merge(first: tuple[Item, Entry], second: tuple[Item, Entry]) -> tuple[Item, Entry]:
    """One id given twice must be one object; the mention that says something about it is kept."""
    (item, entry), (other_item, other) = first, second
    both = " and ".join(
        f"{each.path} ({each.listed_at})" if each.listed_at else str(each.path) for each in (entry, other)
    )
    if item.content != other_item.content:
        raise UserError(f"two objects have the id {item.id!r}: {both}; rename one, or give them ids in a manifest")
    said, other_said = (entry.width_mm, entry.metadata), (other.width_mm, other.metadata)
    if not any(said):
        return second if any(other_said) else first
    if any(other_said) and said != other_said:
        raise UserError(f"the id {item.id!r} has two different widths or sets of metadata: {both}; remove one")
    return first
