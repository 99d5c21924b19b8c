"""The files that go with an OBJ: its material libraries, and the pictures that those name."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bovw_sft.errors import UnreadableError
from bovw_sft.media.files import read_bytes
from bovw_sft.media.tables import listed_path

MAX_MESH_BYTES = 256 * 2**20  # of a mesh file or a material library

_LIBRARY = re.compile(rb"mtllib[ \t]+([^\r\n]*\S)")
_MAPS = re.compile(r"map_\w+|bump|norm|disp|decal|refl")
_OPTION = re.compile(r"-([ost]|mm)((?:\s+[-+]?[.0-9]+(?=\s)){1,3})\s+|-(?:bl|bm|boost|cc|clamp|imf|t)\w*\s+\S+\s+")


@dataclass(frozen=True)
class TextureMap:
    """A picture, and how it is laid on: at `uv * scale + offset`, with v upwards."""

    path: Path
    scale: tuple[float, float] = (1.0, 1.0)
    offset: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True)
class Materials:
    libraries: list[Path] = field(default_factory=list)
    colours: dict[str, TextureMap | None] = field(default_factory=dict)  # by material; None for a plain one
    pictures: list[Path] = field(default_factory=list)  # every map, bump and gloss included


def read_mesh_file(path: Path | str) -> bytes:
    return read_bytes(path, MAX_MESH_BYTES, "simplify the mesh")


def read_materials(obj: Path, data: bytes) -> Materials:
    """The materials of an OBJ file that holds `data`. A library that is missing is listed, and defines nothing."""
    found = Materials()
    for line in dict.fromkeys(_text(match) for match in _LIBRARY.findall(data)):
        names = [line] if _beside(obj, line).is_file() else re.split(r"(?i)(?<=\.mtl)\s+", line)
        found.libraries.extend(_beside(obj, name) for name in names)
    for library in filter(Path.is_file, found.libraries):
        name = ""
        for line in _text(read_mesh_file(library)).splitlines():
            key, *rest = line.split(maxsplit=1) or [""]
            if key.lower() == "newmtl":
                found.colours[name := " ".join("".join(rest).split())] = None
            elif rest and _MAPS.fullmatch(key.lower()):
                picture = _texture_map(library, rest[0].strip())
                found.pictures.append(picture.path)
                if key.lower() == "map_kd":
                    found.colours[name] = picture
    return found


def files_of(obj: Path) -> list[Path]:
    """Every file that an OBJ refers to; none if it cannot be read."""
    with suppress(UnreadableError):
        materials = read_materials(obj, read_mesh_file(obj))
        return materials.libraries + materials.pictures
    return []


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\0", "")


def _texture_map(library: Path, text: str) -> TextureMap:
    numbers = {"s": [1.0, 1.0], "o": [0.0, 0.0]}
    while option := _OPTION.match(text):
        if option[1] in numbers:
            given = [float(word) for word in re.findall(r"[-+]?(?:\d+\.?\d*|\.\d+)", option[2])[:2]]
            numbers[option[1]][: len(given)] = given
        text = text[option.end() :]
    (across, up), (right, above) = numbers["s"], numbers["o"]
    return TextureMap(_beside(library, text), (across, up), (right, above))


def _beside(file: Path, name: str) -> Path:
    """Exporters write paths of the author's own disk, and Windows ignores case, so the name alone is tried too."""
    path = Path(os.path.normpath(listed_path(file, name)))
    if os.path.lexists(path):
        return path
    for folder in (path.parent, file.parent):
        with suppress(OSError, StopIteration):
            return next(it for it in sorted(folder.iterdir()) if it.name.casefold() == path.name.casefold())
    return path
