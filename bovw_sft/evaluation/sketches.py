"""Scoring sketch retrieval against a table of which sketch shows what in which picture."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from bovw_sft.errors import UserError
from bovw_sft.evaluation.metrics import average_precision
from bovw_sft.media.catalogue import scan
from bovw_sft.media.tables import Row, read_table
from bovw_sft.sketch.points import overlap
from bovw_sft.sketch.results import SketchMatch

_CORNERS = ("x0", "y0", "x1", "y1")
_LEAST_OVERLAP = 0.5

Wanted = dict[str, list[np.ndarray]]  # one sketch's objects, each with its true boxes (4,)


@dataclass(frozen=True)
class SketchFigures:
    """Shares are in percent."""

    sketches: int
    pictures: int
    map: float  # the mean, over sketches, of average precision over the whole index
    acc_at_1: float  # the sketches with a right picture first
    acc_at_10: float
    located: float | None  # of the right pictures that have true boxes, those whose box overlaps one by half

    def to_json(self) -> str:
        return json.dumps({name: value and round(value, 2) for name, value in asdict(self).items()})


def read_sketch_truth(file: Path, ids: Sequence[str], contents: Sequence[str]) -> dict[Path, Wanted]:
    """By sketch. A photo is matched to the index's objects by its content, so its id and place do not matter."""
    indexed: dict[str, list[str]] = {}
    for name, content in zip(ids, contents, strict=True):
        indexed.setdefault(content, []).append(name)
    objects: dict[Path, list[str]] = {}
    truth: dict[Path, Wanted] = {}
    for row in read_table(file, ("sketch", "photo"), _CORNERS):
        photo, boxes = row.path("photo"), _boxes(row)
        if photo not in objects:
            objects[photo] = _objects(row, photo, indexed)
        for name in objects[photo]:
            truth.setdefault(row.path("sketch").absolute(), {}).setdefault(name, []).extend(boxes)
    if not truth:
        raise UserError(f"{file} lists no sketches; give a row for each sketch and photo that belong together")
    return truth


def _objects(row: Row, photo: Path, indexed: dict[str, list[str]]) -> list[str]:
    try:
        found = scan([photo])
    except UserError as error:
        raise UserError(f"{row.where}: {error}") from None
    if found.problems:
        raise UserError(f"{row.where}: {found.problems[0].message}")
    if not (names := [name for item in found.items for name in indexed.get(item.content, [])]):
        raise UserError(f"{row.where}: {photo} is not in the sketch index; index it, or remove the row")
    return names


def _boxes(row: Row) -> list[np.ndarray]:
    corners = [row.number(name, unit="px") for name in _CORNERS]
    if all(corner is None for corner in corners):
        return []
    box = np.array(corners, float)
    if not (box[:2] < box[2:]).all():
        raise UserError(f"{row.where}: the box needs x0 < x1 and y0 < y1; give all four numbers, or none")
    return [box]


def score_sketches(answers: Iterable[tuple[Wanted, Sequence[SketchMatch]]], pictures: int) -> SketchFigures:
    """Each answer ranks the whole index, or is empty for an unusable sketch. Ties count against the right picture."""
    precisions, ranks, located = [], [], []
    for wanted, matches in answers:
        right = {match.object: match for match in matches if match.object in wanted}
        positives = np.array([match.score for match in right.values()])
        negatives = np.array([match.score for match in matches if match.object not in wanted])
        precisions.append(average_precision(positives, negatives, missed=len(wanted) - len(right)))
        ranks.append(1 + np.count_nonzero(negatives >= positives.max()) if right else np.inf)
        located += [
            name in right and any(overlap(np.array(right[name].box), box) >= _LEAST_OVERLAP for box in boxes)
            for name, boxes in wanted.items()
            if boxes
        ]
    within = [100 * float(np.mean(np.array(ranks) <= count)) for count in (1, 10)]
    boxed = 100 * float(np.mean(located)) if located else None
    return SketchFigures(len(ranks), pictures, 100 * float(np.mean(precisions)), within[0], within[1], boxed)
