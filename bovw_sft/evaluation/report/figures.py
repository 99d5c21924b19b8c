"""The tables of an evaluation. The page's charts are drawn from them, so the files hold all that it shows."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import astuple
from itertools import pairwise

import numpy as np

from bovw_sft.evaluation.cases import Case, Finding
from bovw_sft.evaluation.metrics import share_with_interval
from bovw_sft.evaluation.report.tables import Cell, Column, Table
from bovw_sft.evaluation.scoring import by_object, fitted_odds, sum_up
from bovw_sft.retrieval.descriptor_sets import ExtendedSet

NAMES = ("summary", "curve", "conditions", "shape", "objects", "photos", "findings", "sets")

# Each condition's field, its name on the page, and the lower ends of its bands.
CONDITIONS = {
    "size_px": ("Size in the photo, px", (0, 200, 275, 350, 450, 600)),
    "bend": ("Bend: depth over length, %", (0, 10, 15, 20, 30, 45)),
    "occlusion": ("Occlusion: area not shown, %", (0, 5, 15, 30, 50)),
}
_CURVE_POINTS = 400
_BASE_SETS = ("page keypoints", "complete keypoints", "every observation")
_OBJECT, _PHOTO, _TIER = Column("object", "Object"), Column("photo", "Photo"), Column("tier", "Tier")
_COUNTS = Column("objects", "To find"), Column("found", "Found"), Column("wrong", "Wrong")
_RECALL, _PRECISION, _AP = Column("recall", "Recall %"), Column("precision", "Precision %"), Column("ap", "AP %")


def tiers_of(cases: Sequence[Case]) -> dict[str, list[Case]]:
    tiers: dict[str, list[Case]] = {}
    for case in cases:
        if case.tier:
            tiers.setdefault(case.tier, []).append(case)
    return dict(sorted(tiers.items()))


def tabulate(cases: Sequence[Case], catalogue: Collection[str], chosen: Sequence[ExtendedSet]) -> dict[str, Table]:
    """A table for each of `NAMES`. `catalogue` has an id for each distinct picture, and `chosen` its set if known."""
    groups = [*tiers_of(cases).items(), ("all", cases)]
    tables = _summary(groups), _curve(cases, set(catalogue)), _conditions(cases), _shape(groups)
    return {it.name: it for it in (*tables, _objects(cases), _photos(cases), _findings(cases), _sets(chosen))}


def _summary(groups: Sequence[tuple[str, Sequence[Case]]]) -> Table:
    averages = [
        Column(f"{average}{key}_ap", f"{average.title()} AP per {unit} %")
        for key, unit in (("", "object"), ("_query", "query"))
        for average in ("mean", "median")
    ]
    return Table(
        "summary",
        "Summary",
        [_TIER, Column("photos", "Photos"), *_COUNTS, _PRECISION, _RECALL, *averages],
        [[name, *astuple(sum_up([case.verdicts for case in cases]))] for name, cases in groups],
        "Precision and recall are of what a query reports. Average precision (AP) ranks every verified fit by score, "
        "reported or not: per object over all the photos, and per query within each photo.",
    )


def _curve(cases: Sequence[Case], catalogue: set[str]) -> Table:
    verdicts = [verdict for case in cases for verdict in case.verdicts]
    right, wrong = map(np.sort, fitted_odds(verdicts))
    unmet = (len(catalogue) - len(catalogue & {*case.shown, *(it.object for it in case.verdicts)}) for case in cases)
    present, absent = sum(verdict.present for verdict in verdicts), len(wrong) + sum(unmet)
    cuts = np.unique(np.r_[right, wrong])[::-1]
    if len(cuts) > _CURVE_POINTS:  # every step matters where the first wrong fits come in
        even = cuts[np.linspace(0, len(cuts) - 1, _CURVE_POINTS // 2).astype(int)]
        first = np.flatnonzero(np.isin(cuts, wrong))[: _CURVE_POINTS // 4]
        cuts = np.unique(np.r_[even, cuts[first], cuts[(first - 1).clip(0)]])[::-1]
    rows: list[list[Cell]] = []
    for cut in cuts.tolist():
        found, false = (len(odds) - int(np.searchsorted(odds, cut)) for odds in (right, wrong))
        shares = _percent(found, found + false), _percent(found, present), _percent(false, absent)
        rows.append([score_of(cut), found, false, *shares])
    return Table(
        "curve",
        "Figures at each cut-off",
        [
            Column("score", "Least score", ".6f"),
            *_COUNTS[1:],
            _PRECISION,
            _RECALL,
            Column("false_positive_rate", "False positive rate %", ".4f"),
        ],
        rows,
        "The false positive rate is over every pair of a photo and an object that is not in it.",
    )


def score_of(odds: float) -> float:
    return float(np.exp(-np.logaddexp(0, -odds)))


def _percent(part: int, whole: int) -> float | None:
    return share_with_interval(part, whole)[0]


def _conditions(cases: Sequence[Case]) -> Table:
    present = [finding for case in cases for finding in case.findings if finding.verdict.present]
    rows: list[list[Cell]] = []
    for name, (_, edges) in CONDITIONS.items():
        known = [(value, it.verdict.reported) for it in present if (value := getattr(it.conditions, name)) is not None]
        for low, high in pairwise([*edges, np.inf]):
            if found := [reported for value, reported in known if low <= value < high]:
                rows.append([name, low, high, len(found), sum(found), *share_with_interval(sum(found), len(found))])
    bands = Column("condition", "Condition"), Column("from", "From"), Column("below", "Below")
    interval = Column("recall_low", "At least %"), Column("recall_high", "At most %")
    return Table("conditions", "Recall in each band", [*bands, *_COUNTS[:2], _RECALL, *interval], rows)


def _shape(groups: Sequence[tuple[str, Sequence[Case]]]) -> Table:
    rows: list[list[Cell]] = []
    for name, cases in groups:
        errors = [finding.error for case in cases for finding in case.findings if finding.error.px is not None]
        if errors:
            px, mm, abs_mm = (
                [it for it in column if it is not None] for column in zip(*map(astuple, errors), strict=True)
            )
            medians = [float(np.median(values)) if values else None for values in (px, mm, abs_mm)]
            rows.append([name, len(errors), *medians, float(np.percentile(mm, 90, method="higher")) if mm else None])
    errors_as = [
        Column("px", "In the photo, px", ".2f"),
        Column("mm", "Shape, mm", ".2f"),
        Column("abs_mm", "Shape and position, mm"),
        Column("mm_p90", "Shape, 90th percentile, mm", ".2f"),
    ]
    return Table(
        "shape",
        "Shape error",
        [_TIER, Column("objects", "Objects"), *errors_as],
        rows,
        "Medians, over the objects found, of the mean distance between true and fitted points. Shape alone is measured "
        "after the best rotation, shift and scaling.",
    )


def _objects(cases: Sequence[Case]) -> Table:
    rows = []
    for name, verdicts in by_object(verdict for case in cases for verdict in case.verdicts).items():
        it = sum_up([verdicts])
        if it.objects or it.wrong:
            rows.append((name, it.objects, it.found, it.wrong, it.recall, it.mean_ap))
    rows.sort(key=lambda row: (row[2] - row[1] - row[3], row[5] or 0))
    return Table("objects", "Every object, those with most mistakes first", [_OBJECT, *_COUNTS, _RECALL, _AP], rows)


def _photos(cases: Sequence[Case]) -> Table:
    rows: list[list[Cell]] = []
    for case in cases:
        it = sum_up([case.verdicts])
        rows.append([case.name, case.tier, it.objects, it.found, it.wrong, it.mean_query_ap, case.problem])
    return Table("photos", "Every photo", [_PHOTO, _TIER, *_COUNTS, _AP, Column("problem", "Problem")], rows)


def outcome_of(finding: Finding) -> str:
    return "wrong" if not finding.verdict.present else "found" if finding.verdict.reported else "missed"


def _findings(cases: Sequence[Case]) -> Table:
    rows = [
        [
            *(case.name, it.verdict.object, outcome_of(it)),
            None if it.verdict.odds is None else score_of(it.verdict.odds),
            *astuple(it.conditions),
            *astuple(it.error),
        ]
        for case in cases
        for it in case.findings
    ]
    columns = ["photo", "object", "outcome", "score", *CONDITIONS, "px", "mm", "abs_mm"]
    return Table("findings", "Every object to find, and every wrong answer", columns, rows)


def _sets(chosen: Sequence[ExtendedSet]) -> Table:
    def filters(it: ExtendedSet) -> list[Cell]:
        pairs = zip(astuple(it)[1:], astuple(ExtendedSet(it.base))[1:], strict=True)
        return [None if value == unfiltered else value for value, unfiltered in pairs]

    counts = Counter(chosen)
    ranked = sorted(counts, key=lambda it: (-counts[it], astuple(it)))
    return Table(
        "sets",
        "Chosen descriptor sets",
        [
            Column("base", "Base set"),
            Column("min_weight", "Least weight", "g"),
            Column("min_repeatability", "Least repeatability", "g"),
            Column("variability_below", "Words a keypoint, below"),
            Column("objects", "Objects"),
            Column("share", "Share %"),
        ],
        [[_BASE_SETS[it.base], *filters(it), counts[it], _percent(counts[it], len(chosen))] for it in ranked],
        "Training picks for each object the extended set that ranks its validation views best: a base set under up to "
        "three filters.",
    )
