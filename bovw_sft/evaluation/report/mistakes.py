"""The worst misses and wrong answers, as pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from bovw_sft.evaluation.cases import Case, Finding
from bovw_sft.evaluation.report.figures import outcome_of, score_of
from bovw_sft.evaluation.report.page import Html, image, tag
from bovw_sft.evaluation.scoring import Label
from bovw_sft.media.images import Photo, encode_jpeg

_MOST_SHOWN = 12  # of each kind
_MOST_ALIKE = 3  # of one object, while others wait
_SIDE_PX, _PAGE_PX, _JPEG_QUALITY = 480, 240, 80
_MARGIN = 0.15
_TRUE, _FITTED = (0, 230, 118), (255, 45, 140)


@dataclass(frozen=True)
class Mistake:
    photo: int  # its place among the cases
    case: Case
    finding: Finding


def worst(cases: Sequence[Case], outcome: str) -> list[Mistake]:
    """The misses that should have been easiest, or the wrong answers with the highest scores."""

    def badness(mistake: Mistake) -> tuple[float, float]:
        conditions, odds = mistake.finding.conditions, mistake.finding.verdict.odds
        shown = (conditions.size_px or 0) ** 2 * (100 - (conditions.occlusion or 0))
        return shown, np.inf if odds is None else -odds if outcome == "missed" else odds

    mistakes = [
        Mistake(at, case, finding)
        for at, case in enumerate(cases)
        for finding in case.findings
        if outcome_of(finding) == outcome and not case.problem
    ]
    seen: dict[str, int] = {}

    def repeats(mistake: Mistake) -> bool:
        name = mistake.finding.verdict.object
        seen[name] = seen.get(name, 0) + 1
        return seen[name] > _MOST_ALIKE

    return sorted(sorted(mistakes, key=badness, reverse=True), key=repeats)[:_MOST_SHOWN]


def card(mistake: Mistake, photo: Photo, labels: Sequence[Label], page: np.ndarray | None) -> Html:
    """The photo in colour around the mistake, beside the catalogue's RGB picture of the object, if it has one."""
    verdict, outline = mistake.finding.verdict, mistake.finding.outline
    concerned = labels if verdict.label is None else [labels[verdict.label]]
    truths = [_hull(it.pixels) for it in concerned if it.located and it.pixels is not None]
    fitted = [] if outline is None else [outline]
    lines = [(it, _TRUE) for it in truths] + [(it, _FITTED) for it in fitted]
    pictures = [_jpeg(_close_up(photo, truths if verdict.present else fitted, lines), mistake.case.name)]
    if page is not None:
        pictures.append(_jpeg(_scaled(page, _PAGE_PX / max(page.shape[:2])), "The catalogue's picture"))
    texts = mistake.case.name, *(_account(mistake) if page is not None else ["No object of the index has this id"])
    caption = tag("b", verdict.object), *(tag("span", text) for text in texts)
    return tag("figure", tag("div", *pictures), tag("figcaption", *caption))


def _account(mistake: Mistake) -> tuple[str, str]:
    verdict, seen, shown = mistake.finding.verdict, mistake.finding.conditions, mistake.case.shown
    score = "" if verdict.odds is None else f"Score {score_of(verdict.odds):.3f}"
    if not verdict.present:
        if verdict.object in shown:
            return score, "It is in the photo, but elsewhere or already reported"
        return score, f"The photo shows {', '.join(shown) or 'no known object'}"
    parts = ("{:.0f} px", seen.size_px), ("bend {:.0f}%", seen.bend), ("{:.0f}% hidden", seen.occlusion)
    how = ", ".join(text.format(value) for text, value in parts if value is not None)
    return f"{score}: fitted, but turned down" if score else "Not fitted", how


def _hull(pixels: np.ndarray) -> np.ndarray:
    return cv2.convexHull(pixels.astype(np.float32))[:, 0]


def _close_up(
    photo: Photo, around: Sequence[np.ndarray], lines: Sequence[tuple[np.ndarray, tuple[int, int, int]]]
) -> np.ndarray:
    """The square of the photo that holds some points, or all of it, with closed lines. Points are at full size."""
    size = np.array(photo.pixels.shape[1::-1])
    reduction = size[0] / photo.width
    low, high = np.zeros(2, int), size
    if around:
        points = (np.concatenate(around) * reduction).clip(0, size)
        side = np.minimum(max(np.ptp(points, axis=0).max() * (1 + 2 * _MARGIN), _SIDE_PX / 2), size).astype(int)
        low = ((points.min(axis=0) + points.max(axis=0) - side) / 2).clip(0, size - side).astype(int)
        high = low + side
    zoom = _SIDE_PX / (high - low).max()
    canvas = _scaled(photo.pixels[low[1] : high[1], low[0] : high[0]], zoom)
    for line, colour in lines:
        corners = ((line * reduction - low) * zoom).clip(-1e5, 1e5).round().astype(np.int32)
        cv2.polylines(canvas, [corners], True, colour, 2, cv2.LINE_AA)
    return canvas


def _scaled(rgb: np.ndarray, zoom: float) -> np.ndarray:
    size = [max(round(side * zoom), 1) for side in rgb.shape[1::-1]]
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)


def _jpeg(rgb: np.ndarray, description: str) -> Html:
    return image(encode_jpeg(rgb, _JPEG_QUALITY), "jpeg", description)
