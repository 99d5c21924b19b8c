"""Bringing the work folder's catalogue up to date with the user's files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from bovw_sft.errors import UserError
from bovw_sft.media.catalogue import Item, scan
from bovw_sft.media.files import IMAGE_SUFFIXES, walk
from bovw_sft.parallel import Workers
from bovw_sft.stages.changes import Changes, refuse_losing
from bovw_sft.stages.context import Say
from bovw_sft.stages.pages import copy_page, page_path
from bovw_sft.stages.request import Request
from bovw_sft.store.artifact import write_artifact
from bovw_sft.store.folder import WorkFolder
from bovw_sft.store.provenance import Provenance, hash_json

_CATALOGUE = "catalogue"
MOST_BACKGROUNDS = 1000  # each is copied into the work folder, and views cut many different pieces from each
_FEW_FILES = 4  # are read sooner than workers start


@dataclass(frozen=True)
class Catalogue:
    """The objects and background photos that the stages work on."""

    items: list[Item] = field(default_factory=list)  # sorted by id
    backgrounds: list[Item] = field(default_factory=list)
    origin: str = ""  # `origin_of` the request that it answers

    @classmethod
    def stored(cls, folder: WorkFolder) -> "Catalogue":
        """The work folder's catalogue, which is empty if it is missing or damaged."""
        artifact = folder.find(folder.artifact_path(_CATALOGUE))
        return artifact.load(cls) if artifact else cls()

    def store(self, folder: WorkFolder) -> None:
        provenance = Provenance(_CATALOGUE, inputs={"sources": self.origin, "objects": self.fingerprint()})
        with write_artifact(folder.artifact_path(_CATALOGUE), provenance) as out:
            out.save(self)

    def fingerprint(self) -> str:
        """A hash of all that the index says about the objects."""
        return hash_json([(it.id, it.content, it.size_mm, it.size_source, it.metadata) for it in self.items])

    def pictures(self) -> dict[str, Item]:
        """One item for each distinct picture, by content."""
        return {item.content: item for item in (*self.backgrounds, *self.items)}


def origin_of(request: Request) -> str:
    return hash_json([request.sources, request.backgrounds])


def survey(folder: WorkFolder, request: Request, known: Catalogue, workers: Workers) -> tuple[Catalogue, list[str]]:
    """What the sources hold now, and a line for each unreadable file. Such a file keeps its last good version."""

    def mapper(function: Callable[[str], Any], paths: list[str]) -> Iterable[Any]:
        return workers.map(function, paths, "scan") if len(paths) > _FEW_FILES else map(function, paths)

    if known.items and (missing := next((path for path in request.sources if not Path(path).exists()), None)):
        raise UserError(
            f"the source {missing} is missing, so nothing was changed; check the path and that its drive is mounted, "
            "or name the sources that remain with --replace"
        )
    items: dict[str, Item] = {}
    problems: dict[str, str] = {}
    # A given width comes first, so that it wins where two sources hold one file.
    for width_mm in sorted(dict.fromkeys(request.sources.values()), key=lambda width: width is None):
        sources = [Path(path) for path, width in request.sources.items() if width == width_mm]
        found = scan(sources, width_mm=width_mm, exclude=folder.path, known=known.items, mapper=mapper)
        problems.update((problem.path, problem.message) for problem in found.problems)
        for item in found.items:
            if (other := items.setdefault(item.id, item)).content != item.content:
                raise UserError(f"two objects have the id {item.id!r}: {other.path} and {item.path}; rename one")
    kept = [item for item in known.items if item.path in problems and item.id not in items]
    listed = sorted([*items.values(), *kept], key=lambda item: item.id)
    backgrounds = _survey_backgrounds(request.backgrounds, known, listed, problems) if request.backgrounds else []
    kept_paths = {item.path for item in kept}
    lines = [_unreadable(message, path in kept_paths) for path, message in problems.items()]
    return Catalogue(listed, backgrounds, origin_of(request)), lines


def take_in(
    folder: WorkFolder,
    request: Request,
    workers: Workers,
    say: Say,
    *,
    may_shrink: bool,
    published_ids: Callable[[], list[str]] = list,
) -> tuple[Catalogue, Changes, int]:
    """Scan, copy the new pictures and store the catalogue. Also returns what changed, and how many files are bad.

    `published_ids` are those of the index. They guard it where its catalogue is lost, or was never copied with it.
    """
    known = Catalogue.stored(folder)
    found, problems = survey(folder, request, known, workers)
    for line in problems:
        say(line)
    _refuse_empty(found.items, request)
    changes = Changes.between(known.items, found.items)
    if not may_shrink and not known.items:
        published = published_ids()
        refuse_losing(sorted(set(published) - {item.id for item in found.items}), len(published))
    elif not may_shrink:
        changes.refuse_shrinking(len(known.items))
    elif changes.removed:  # stored now, so that a run that is cut short resumes without --replace
        gone = {item.id for item in changes.removed}
        replace(known, items=[item for item in known.items if item.id not in gone], origin="").store(folder)
    request.remember(folder.path)

    failures = _copy_pictures(folder, found, workers)
    earlier = {item.id: item for item in known.items}
    items = []
    for item in found.items:
        if item.content in failures:
            last = earlier.get(item.id)
            last = last if last and folder.find(page_path(folder.path, last.content)) else None
            say(_unreadable(failures[item.content], last is not None))
            items += [last] if last else []
        else:
            items.append(item)
    for photo in found.backgrounds:
        if photo.content in failures:
            say(failures[photo.content])
    _refuse_empty(items, request)
    catalogue = Catalogue(items, [photo for photo in found.backgrounds if photo.content not in failures], found.origin)
    changes = Changes.between(known.items, items)
    if moved := changes.moved_pages():
        say(moved)
    if catalogue != known:
        catalogue.store(folder)
    return catalogue, changes, len(problems) + len(failures)


def _copy_pictures(folder: WorkFolder, catalogue: Catalogue, workers: Workers) -> dict[str, str]:
    """Copy the pictures that the work folder lacks. Returns why not, by content, for those that cannot be read."""
    new = [item for item in catalogue.pictures().values() if not folder.find(page_path(folder.path, item.content))]
    failures = {}
    for failure, item in zip(workers.map(partial(copy_page, folder.path), new, "read"), new, strict=True):
        if failure:
            failures[item.content] = failure
        else:
            folder.trust(page_path(folder.path, item.content))
    return failures


def _survey_backgrounds(place: str, known: Catalogue, items: Sequence[Item], problems: dict[str, str]) -> list[Item]:
    """The usable background photos. Adds the unreadable ones to `problems`."""
    if not Path(place).is_dir():
        raise UserError(f"the backgrounds folder {place} is missing; mount it, name another or --forget backgrounds")
    paths = list(walk(Path(place), IMAGE_SUFFIXES))
    if len(paths) > MOST_BACKGROUNDS:
        paths = [paths[at * len(paths) // MOST_BACKGROUNDS] for at in range(MOST_BACKGROUNDS)]
    earlier = {photo.path: [photo] for photo in known.backgrounds}
    photos = []
    for path in paths:  # one by one, because two photos may share a stem
        last = earlier.get(str(path), [])
        found = scan([path], known=last)
        problems.update((problem.path, problem.message) for problem in found.problems)
        photos += found.items or last
    pages = {item.content for item in items}  # behind another object, a page would teach that finding it is wrong
    if not (usable := [photo for photo in photos if photo.content not in pages]):
        raise UserError(f"{place} holds no readable photo that is not a page of the catalogue; name another folder")
    return usable


def _unreadable(message: str, kept: bool) -> str:
    return f"{message} (its last good version stays)" if kept else message


def _refuse_empty(items: Sequence[Item], request: Request) -> None:
    if not items:
        raise UserError(
            f"there is no readable image, PDF or mesh in {', '.join(request.sources)}, so nothing was changed; "
            "check the path, and that its drive is mounted"
        )
