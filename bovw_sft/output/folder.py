"""Names in the output folder. A run replaces only what an earlier run wrote for the same input.

An input's files share a stem. A hidden ledger has a file for each stem, which holds a hash of the input's path and
then the names that were written for it.
"""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from bovw_sft.media.ledger import LEDGER, stem_of
from bovw_sft.store.atomic import replacing, write_text
from bovw_sft.store.seal import digest

_MOST_NUMBERED = 9
_STEM_BYTES, _ID_BYTES = 120, 80  # together, with suffixes and a temporary name, within the usual 255


def page_label(place: int, object_id: str) -> str:
    """The part of a file name that tells a photo's detections apart. It holds no dot or separator."""
    return f"{place}-{_plain(object_id.replace('.', '_'), _ID_BYTES)}"


def _plain(text: str, most_bytes: int) -> str:
    printable = "".join(character if character.isprintable() else "_" for character in text)
    return re.sub(r'[/\\:*?"<>|]|^\.', "_", printable).encode()[:most_bytes].decode(errors="ignore")


@dataclass
class Slot:
    """One input's place in the folder."""

    folder: Path
    stem: str
    written: list[str] = field(default_factory=list)

    @contextmanager
    def writing(self, suffix: str) -> Iterator[Path]:
        """Yield a temporary path, which becomes `stem.suffix` if the block succeeds."""
        name = f"{self.stem}.{suffix}"
        with replacing(self.folder / name) as temporary:
            yield temporary
        self.written.append(name)

    def write(self, suffix: str, data: bytes) -> None:
        with self.writing(suffix) as temporary:
            temporary.write_bytes(data)

    def close(self) -> None:
        """Remove what an earlier run wrote for this input and this one did not."""
        entry = self.folder / LEDGER / self.stem
        owner, *earlier = entry.read_text(encoding="utf-8").split("\n")
        for name in set(earlier) - set(self.written):
            if stem_of(Path(name).name) == self.stem:
                (self.folder / Path(name).name).unlink(missing_ok=True)
        write_text(entry, "\n".join([owner, *self.written]))


class OutputFolder:
    """Hands out slots, in input order."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._ledger = self.path / LEDGER
        self._ledger.mkdir(parents=True, exist_ok=True)
        stems = {stem for entry in self.path.iterdir() if (stem := stem_of(entry.name))}
        self._taken = {stem.casefold() for stem in stems if not (self._ledger / stem).exists()}

    def protect(self, inputs: Iterable[Path]) -> None:
        """Keep these files as they are, even if an earlier run wrote them."""
        for path in map(_real, inputs):
            if path.parent == self.path and (stem := stem_of(path.name)):
                self._taken.add(stem.casefold())

    def slot(self, source: Path) -> Slot:
        """The input's own stem or, if that belongs to another, the stem with a number or, after many, a hash."""
        owner, name = digest(os.fsencode(_real(source))), _plain(source.stem, _STEM_BYTES) or "_"
        stems = (_numbered(name, copy, owner) for copy in itertools.count(1))
        return Slot(self.path, next(it for it in stems if it.casefold() not in self._taken and self._claim(it, owner)))

    def _claim(self, stem: str, owner: str) -> bool:
        with suppress(FileExistsError), (self._ledger / stem).open("x", encoding="utf-8") as entry:
            entry.write(owner)
        return (self._ledger / stem).read_text(encoding="utf-8").startswith(owner)


def _numbered(name: str, copy: int, owner: str) -> str:
    """Counting on would try every earlier stem, and uploads are often all called `image.jpg`."""
    if copy > _MOST_NUMBERED:
        return f"{name}-{digest(f'{owner} {copy}'.encode())[:8]}"
    return f"{name}-{copy}" if copy > 1 else name


def _real(path: Path) -> Path:
    return path if "\0" in str(path) else Path(os.path.realpath(path))
