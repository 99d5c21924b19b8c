"""Keeping the sketch index up to date.

It lives in a work folder of its own inside the user's, with its own sources, catalogue, page copies and lock. So it
is updated as the training stages are, and neither disturbs the other.
"""

import json
import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from bovw_sft.errors import UserError
from bovw_sft.parallel import Workers
from bovw_sft.sketch.cnn import is_installed
from bovw_sft.stages.context import INDEX, Say
from bovw_sft.stages.intake import take_in
from bovw_sft.stages.request import Options, Request
from bovw_sft.stages.runner import Outcome, announce, remove_unused_pages
from bovw_sft.store.atomic import write_text
from bovw_sft.store.folder import WorkFolder
from bovw_sft.store.provenance import Provenance

FOLDER = "sketch-index"
KIND = "sketch-index"
EDGES_VERSION = 2  # raise it when edges or descriptors come out differently, so that indexes are rebuilt
_SETTINGS_FILE = "sketch.json"
_LOG = logging.getLogger("bovw_sft")


@dataclass(frozen=True)
class SketchSettings:
    dimensions: Literal[243, 605] = 605
    frequencies: Literal["joint", "harmonic"] = "joint"
    cnn: bool | None = None  # None: when the extra is installed

    @classmethod
    def remembered(cls, place: Path) -> "SketchSettings":
        path = place / _SETTINGS_FILE
        try:
            return TypeAdapter(cls).validate_json(path.read_bytes())
        except FileNotFoundError:
            return cls()
        except ValueError:
            raise UserError(f"{path} is damaged; delete it, and give the options again") from None


def update_sketch_index(
    work: str | PathLike,
    sources: Iterable[str | PathLike] | str | PathLike = (),
    *,
    replace: bool = False,
    dimensions: int | None = None,
    frequencies: str | None = None,
    cnn: bool | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    say: Say = _LOG.info,
) -> Outcome:
    """Build or update a work folder's sketch index, as `bovw-sft sketch index` does. `say` gets its messages."""
    given = {"dimensions": dimensions, "frequencies": frequencies, "cnn": cnn}
    changed: dict[str, object] = {name: value for name, value in given.items() if value is not None}
    paths = [Path(source) for source in ([sources] if isinstance(sources, str | PathLike) else sources)]
    return _update(Path(work), Options(paths, replace=replace), changed, Workers(jobs, scheduler), say)


def _update(work: Path, options: Options, changed: dict[str, object], workers: Workers, say: Say) -> Outcome:
    place = work / FOLDER
    _wanted(work, options, changed)  # a mistake in the options creates no folder
    folder = WorkFolder(place)
    with folder.locked(), workers:
        request, settings = _wanted(work, options, changed)
        path = folder.artifact_path(INDEX)
        folder.find(path)  # refuses a foreign or newer index before any work is done

        def attempt() -> Outcome:
            catalogue, changes, unreadable = take_in(folder, request, workers, say, may_shrink=options.replace)
            if settings != SketchSettings.remembered(place):
                write_text(place / _SETTINGS_FILE, json.dumps(asdict(settings), indent=2) + "\n")
            used = replace(settings, cnn=is_installed() if settings.cnn is None else settings.cnn)
            provenance = Provenance(
                KIND, asdict(used) | {"version": EDGES_VERSION}, inputs={"catalogue": catalogue.fingerprint()}
            )
            previous = folder.find(path)
            stale = previous is None or previous.seal.key != provenance.key
            if stale:
                from bovw_sft.stages.sketch_build import build  # here, so that an idle run stays light

                build(folder, catalogue.items, used, provenance, previous, workers)
                announce(say, f"Published {path}", catalogue, changes.summary())
            remove_unused_pages(folder, catalogue)
            return Outcome([KIND] * stale, unreadable)

        return folder.retrying(attempt)


def _wanted(work: Path, options: Options, changed: dict[str, object]) -> tuple[Request, SketchSettings]:
    place = work / FOLDER
    request = Request.remembered(place)
    if not request.sources and not options.sources:
        request = Request(Request.remembered(work).sources)
        if not request.sources:
            raise UserError(f"{work} has no sources yet; name them: bovw-sft sketch index PICTURES --work {work}")
    try:
        settings = TypeAdapter(SketchSettings).validate_python(asdict(SketchSettings.remembered(place)) | changed)
    except ValidationError as error:
        fault = error.errors()[0]
        raise UserError(f"{fault['loc'][0]}: {fault['msg']}; change it") from None
    if settings.cnn and not is_installed():
        raise UserError("CNN descriptors need an extra; run pip install 'bovw-sft[cnn]', or give --no-cnn")
    return request.updated(options, place), settings
