"""The findings of `inspect`: a row for each object, its reliable keypoints as a picture, and a page of both."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import cv2
import numpy as np

from bovw_sft.evaluation.grades import GOOD, GRADES
from bovw_sft.evaluation.keypoints import Detail
from bovw_sft.evaluation.report.page import Block, Html, grid, image, section, tag, tiles
from bovw_sft.evaluation.report.tables import Column, Table
from bovw_sft.media.images import encode_jpeg

PREVIEW_PX, PICTURE_PX = 300, 1000
MOST_CARDS = 120
_MOST_ROWS = 2000
_SELDOM, _OFTEN = np.array([255, 150, 0]), np.array([0, 110, 255])
_MEANINGS = ("missed more often than found", "wants a close, clear view", "found in most hard views")
_COLUMNS = (
    Column("object", "Object"),
    Column("grade", "Grade"),
    Column("reasons", "Reasons"),
    Column("expected_recall", "Expected recall %", ".0f"),
    Column("recall", "Measured recall %", ".0f"),
    Column("views", "Views"),
    Column("smallest_px", "Smallest found, px"),
    Column("keypoints", "Reliable keypoints"),
    Column("duplicates", "Duplicates"),
    Column("near_duplicates", "Near duplicates"),
    Column("look_alikes", "Look-alikes"),
)


@dataclass(frozen=True)
class Inspected:
    """One object. Shares are in percent."""

    object: str
    grade: str
    reasons: list[str]  # none for a good one
    expected_recall: float
    recall: float | None
    found: int
    views: int
    smallest_px: int | None
    smallest_tried_px: int | None
    keypoints: int
    duplicates: list[str]  # the other ids of the same picture
    near_duplicates: list[str]  # other files of the same page; a photo may be answered with any of them
    look_alikes: list[str]
    picture: str | None  # of its keypoints, within the output folder

    @property
    def remarks(self) -> list[str]:
        kin = (
            ("same as", self.duplicates),
            ("near duplicate of", self.near_duplicates),
            ("looks like", self.look_alikes),
        )
        return [*filter(None, [", ".join(self.reasons)]), *(f"{how} {_some(ids)}" for how, ids in kin if ids)]


def _some(ids: Sequence[str], most: int = 3) -> str:
    return ", ".join(ids[:most]) + (f" and {len(ids) - most} more" if len(ids) > most else "")


def draw_keypoints(rgb: np.ndarray, detail: Detail, side_px: int) -> bytes:
    """A JPEG of the page, paled, with a dot on each keypoint: orange for the least repeatable and blue for the most."""
    size = [max(round(side * side_px / max(rgb.shape[:2])), 1) for side in rgb.shape[1::-1]]
    canvas = cv2.convertScaleAbs(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), alpha=0.55, beta=108)
    radius_px = round(1 + side_px / 250)
    for row in np.argsort(detail.repeatability):
        centre = (detail.uv[row] * size).astype(int).tolist()
        colour = _SELDOM + (_OFTEN - _SELDOM) * np.interp(detail.repeatability[row], (0.25, 0.5), (0, 1))
        cv2.circle(canvas, centre, radius_px, colour.tolist(), -1, cv2.LINE_AA)
    return encode_jpeg(canvas, 85)


def tabulate(objects: Sequence[Inspected]) -> Table:
    cells = ([fields[column.key] for column in _COLUMNS] for fields in map(asdict, objects))
    rows = [["\n".join(cell) if isinstance(cell, list) else cell for cell in row] for row in cells]
    note = (
        "Recall is on rendered views that are small, steep, blurred and partly hidden, so ordinary photos do better. "
        "The grade follows the expected recall, which weighs the keypoints together with those views."
    )
    return Table("objects", "Every object", _COLUMNS, rows, note)


def lay_out(about: str, objects: Sequence[Inspected], table: Table, previews: Mapping[str, bytes]) -> list[Block]:
    """`objects` come worst first, and `previews` are JPEGs for some of them, by id."""
    counts = Counter(it.grade for it in objects)
    facts = [(f"{counts[grade]:,}", grade, meaning) for grade, meaning in zip(GRADES, _MEANINGS, strict=True)]
    twins = sum(bool(it.duplicates or it.near_duplicates) for it in objects)
    facts.append((f"{twins:,}", "duplicated", f"{sum(bool(it.look_alikes) for it in objects):,} have look-alikes"))
    cards = [_card(it, previews[it.object]) for it in objects if it.object in previews]
    rest = f", and {len(cards)} of {len(objects):,} are shown" if len(cards) < len(objects) else ""
    legend = (
        f"The weakest come first{rest}. Dots are the keypoints that come back in many views, from "
        "orange to the surest in blue. A page does best with some hundreds, all over it and not all alike."
    )
    return [
        tag("p", about, class_="note"),
        tiles(facts),
        section("Reliable keypoints", legend, tag("div", *cards, class_="cards pages")),
        section(table.title, table.note, grid(table, _MOST_ROWS)),
    ]


def _card(it: Inspected, preview: bytes) -> Html:
    texts = [f"found in {it.found} of {it.views} views", f"keypoints: {it.keypoints}", *it.remarks]
    badge = tag("mark", it.grade, class_="" if it.grade == GOOD else it.grade)
    caption = tag("figcaption", badge, " ", tag("b", it.object), *(tag("span", text) for text in texts))
    return tag("figure", image(preview, "jpeg", it.object), caption)
