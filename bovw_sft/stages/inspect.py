"""The inspect command's work: grade each object, find its kin, and draw its keypoints."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from functools import lru_cache, partial
from itertools import compress
from pathlib import Path

from bovw_sft.errors import UserError
from bovw_sft.evaluation.grades import GOOD, GRADES, Tally, expected_recall, grade, reasons
from bovw_sft.evaluation.keypoints import Detail
from bovw_sft.evaluation.metrics import share_with_interval
from bovw_sft.evaluation.report import inspection as report
from bovw_sft.evaluation.report.files import prepare, report_paths, write_report
from bovw_sft.evaluation.report.inspection import Inspected
from bovw_sft.media.sources import named_by
from bovw_sft.parallel import Workers
from bovw_sft.recognition.index import Index, Listing
from bovw_sft.recognition.published import Published
from bovw_sft.stages.context import Say, Subject
from bovw_sft.stages.grading import Training, numbers_of, passing, tally_of
from bovw_sft.stages.probing import passing_for, shrink, try_views
from bovw_sft.stages.render import read_page
from bovw_sft.stages.request import Request
from bovw_sft.stages.trained import first_ids, training_inputs
from bovw_sft.store.artifact import suspecting_damage
from bovw_sft.store.atomic import replacing
from bovw_sft.store.seal import digest

_STEM = "inspection"


@dataclass(frozen=True)
class Inspection:
    objects: list[Inspected]  # worst first

    def facts(self) -> dict[str, object]:
        counts = Counter(it.grade for it in self.objects)
        return {"grades": {name: counts[name] for name in GRADES}, "objects": [asdict(it) for it in self.objects]}

    def to_json(self) -> str:
        return json.dumps(self.facts())


@dataclass(frozen=True)
class _Measured:
    detail: Detail
    tally: Tally
    sizes: Tally  # the same, and the views that only sought its smallest size
    alike: set[int]
    twins: set[int]


def inspect(work: Path, ids: Sequence[str], views: int, out: Path | None, workers: Workers, say: Say) -> Inspection:
    """Inspect some objects or, with no `ids`, all. Each is tried on new views until it has had `views` in all."""
    training, subjects = Training.at(work)
    index = training.index.open().index
    listing, names = index.listing, first_ids(index)
    rows = _rows(listing, ids)
    numbers = sorted({int(listing.numbers[row]) for row in rows})
    pictures = {number: _picture_name(listing.ids[listing.rows(number)[0]]) for number in numbers if out}
    paths = {number: out.absolute() / name for number, name in pictures.items() if out}
    if out:
        _refuse_sources(work, out)
        prepare([*report_paths(out, _STEM, ["objects"]), *paths.values()], training_inputs(work))
    with workers, suspecting_damage(training.index.path):
        tasks = [(number, subjects[number], paths.get(number)) for number in numbers]
        measured = dict(zip(numbers, workers.map(partial(_measure, training, views), tasks, "inspect"), strict=True))

    alike = _both_ways((number, it.alike) for number, it in measured.items())
    twins = _both_ways((number, it.twins) for number, it in measured.items())
    objects = []
    for row in rows:
        number = int(listing.numbers[row])
        near, similar = ({names[it] for it in group} - {names[number]} for group in (twins[number], alike[number]))
        kin = [sorted(near), sorted(similar - near)]
        objects.append(_describe(index, row, measured[number], kin, pictures.get(number)))
    inspection = Inspection(sorted(objects, key=lambda it: (GRADES.index(it.grade), it.expected_recall, it.object)))
    if out:
        say(f"The report is {_write(inspection, index, measured, work, out)}")
    return inspection


def _rows(listing: Listing, ids: Sequence[str]) -> list[int]:
    rows = {name: row for row, name in enumerate(listing.ids)}
    if (unknown := next((name for name in ids if name not in rows), None)) is not None:
        near = get_close_matches(unknown, rows, 1)
        raise UserError(f"the index has no object {unknown!r}; give an id such as {(near or listing.ids)[0]!r}")
    return [rows[name] for name in dict.fromkeys(ids or rows)]


def _picture_name(object_id: str) -> str:
    """Of letters and digits alone, so that it stays in its folder. The hash keeps similar ids apart."""
    plain = re.sub(r"\W+", "-", object_id)[-40:].strip("-")
    return f"keypoints/{plain or 'object'}-{digest(ascii(object_id).encode())[:8]}.jpg"


def _refuse_sources(work: Path, out: Path) -> None:
    request, place = Request.remembered(work), (out / "keypoints").resolve()
    sources = [Path(source) for source in (*request.sources, request.backgrounds) if source and Path(source).exists()]
    for source in (entry.path for it in sources for entry in named_by(it)):
        if place.is_relative_to(source.resolve()) and not place.is_relative_to(work.resolve()):
            raise UserError(
                f"the next training would read the pictures in {out} as part of {source}; choose another --out"
            )


def _measure(training: Training, views: int, task: tuple[int, Subject, Path | None]) -> _Measured:
    (number, subject, picture), matcher = task, training.index.open().matcher
    model, numbers, trials = matcher.model, _numbers(training.index), training.trials_of(subject)
    passed, stored = passing(trials, model, numbers), model.config.render.validation
    sizes = tally = tally_of(trials, passed, model, stored.views)
    if views > stored.views:
        tally += try_views(matcher, numbers, subject, views - stored.views)
        sizes = tally + shrink(matcher, numbers, subject, tally.size_px[tally.found].min(initial=stored.max_size_px))
    detail = training.detail_of(subject, model.gallery.extent(number))
    if picture:
        with replacing(picture) as temporary:
            temporary.write_bytes(report.draw_keypoints(read_page(subject).rgb, detail, report.PICTURE_PX))
    alike, twins = passing_for(matcher, number)
    alike |= {numbers[content] for content in compress(trials.candidate, passed & (trials.view < stored.views))}
    return _Measured(detail, tally, sizes, alike - {number}, twins)


@lru_cache(maxsize=1)
def _numbers(index: Published) -> dict[str, int]:
    return numbers_of(index.open().index.model)


def _both_ways(links: Iterable[tuple[int, set[int]]]) -> dict[int, set[int]]:
    linked: dict[int, set[int]] = defaultdict(set)
    for number, others in links:
        linked[number] |= others
        for other in others:
            linked[other].add(number)
    return linked


def _describe(index: Index, row: int, it: _Measured, kin: list[list[str]], picture: str | None) -> Inspected:
    listing, number = index.listing, int(index.listing.numbers[row])
    given, found, views = grade(it.detail, it.tally), int(it.tally.found.sum()), len(it.tally.found)
    smallest, tried = (
        round(min(px)) if len(px) else None for px in (it.sizes.size_px[it.sizes.found], it.sizes.size_px)
    )
    return Inspected(
        listing.ids[row],
        given,
        [] if given == GOOD else reasons(it.detail, it.tally, index.model.gallery.thumbnail(number)),
        round(100 * expected_recall(it.detail, it.tally), 1),
        share_with_interval(found, views)[0],
        found,
        views,
        smallest,
        tried,
        len(it.detail),
        [listing.ids[other] for other in index.rows(number) if other != row],
        kin[0],
        kin[1],
        picture,
    )


def _write(inspection: Inspection, index: Index, measured: dict[int, _Measured], work: Path, out: Path) -> Path:
    numbers, previews = dict(zip(index.listing.ids, index.listing.numbers.tolist(), strict=True)), {}
    for name in (it.object for it in inspection.objects[: report.MOST_CARDS]):
        rgb = index.model.gallery.picture(numbers[name], colour=True)
        previews[name] = report.draw_keypoints(rgb, measured[numbers[name]].detail, report.PREVIEW_PX)
    table = report.tabulate(inspection.objects)
    about = f"The index in {work}. Each object's picture is also in the folder keypoints, at a larger size."
    blocks = report.lay_out(about, inspection.objects, table, previews)
    return write_report(out, _STEM, "Which pages will work", [table], facts=inspection.facts(), blocks=blocks)
