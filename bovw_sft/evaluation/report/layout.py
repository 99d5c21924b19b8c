"""An evaluation's page: the verdict first, then what explains it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bovw_sft.evaluation.metrics import share_with_interval
from bovw_sft.evaluation.report.charts import Charts
from bovw_sft.evaluation.report.figures import CONDITIONS
from bovw_sft.evaluation.report.page import Block, Html, folded, grid, section, tag, tiles
from bovw_sft.evaluation.report.tables import Table

_MOST_ROWS, _MOST_SETS = 1000, 12
_Records = list[dict[str, Any]]


def lay_out(about: str, tables: Mapping[str, Table], misses: Sequence[Html], wrong: Sequence[Html]) -> list[Block]:
    """`misses` and `wrong` are the cards of the worst ones."""
    records: dict[str, _Records] = {name: table.records() for name, table in tables.items()}
    total = records["summary"][-1]
    unreadable = [photo["problem"] for photo in records["photos"] if photo["problem"]]
    warning = f"Unreadable photos, whose objects count as missed: {len(unreadable)}. " + "".join(unreadable[:1])
    return [
        tag("p", about, class_="note"),
        tag("p", warning, class_="warning") if unreadable else "",
        _headline(total, records["shape"]),
        grid(tables["summary"]),
        tag("p", tables["summary"].note, class_="note"),
        _conditions(tables["conditions"], records["conditions"]),
        _cards(
            "Worst misses",
            misses,
            total["objects"] - total["found"],
            "largest and least hidden first. Green surrounds the true points, and pink is a fit that was turned down.",
        ),
        _cards(
            "Wrong answers",
            wrong,
            total["wrong"],
            "highest score first. Pink is the answer, and green surrounds the labelled objects. A known object that "
            "was left unlabelled also lands here.",
        ),
        _curves(tables["curve"], records["curve"], total),
        _objects(tables, records),
        _shape(tables["shape"], records["findings"]),
        _sets(tables["sets"]),
    ]


def _headline(total: dict[str, Any], shapes: _Records) -> Html:
    recall, low, high = share_with_interval(total["found"], total["objects"])
    facts = []
    if recall is not None:
        detail = f"{total['found']:,} of {total['objects']:,}; 95% interval {low:.0f} to {high:.0f}"
        facts.append((f"{recall:.1f}%", "of the objects were found", detail))
    precision = "" if total["precision"] is None else f"; precision {total['precision']:.1f}%"
    answers = "wrong answer" + "s" * (total["wrong"] != 1)
    facts.append(
        (f"{total['wrong']:,}", answers, f"in {total['photos']:,} photo{'s' * (total['photos'] != 1)}{precision}")
    )
    if recall is not None:
        facts.append((f"{total['mean_ap']:.1f}%", "mean AP per object", f"{total['mean_query_ap']:.1f}% per query"))
    if shapes and shapes[-1]["mm"] is not None:
        facts.append((f"{shapes[-1]['mm']:.1f} mm", "median shape error", f"{shapes[-1]['px']:.1f} px in the photo"))
    return tiles(facts)


def _conditions(table: Table, bands: _Records) -> Html:
    charts = Charts()
    for key, (title, _) in CONDITIONS.items():
        if own := [band for band in bands if band["condition"] == key]:
            ranges = ["{from}+" if it["below"] is None else "{from}\N{EN DASH}{below}" for it in own]
            names = [f"{text}\n({{objects}})".format_map(it) for text, it in zip(ranges, own, strict=True)]
            charts.bands(title, names, [(it["recall"], it["recall_low"], it["recall_high"]) for it in own])
    note = "Bars are 95% intervals, and brackets count the objects. " if bands else ""
    if len({band["condition"] for band in bands}) < len(CONDITIONS):
        note += 'Size needs "uv" and "pixels" in the truth file, bend also "xyz_mm", and occlusion "visible".'
    return section("Recall against size, bend and occlusion", note, charts.html(), folded(table) if bands else "")


def _cards(title: str, cards: Sequence[Html], count: int, legend: str) -> Html:
    note = (
        f"{len(cards)} of {count:,}, {legend} Beside each is the catalogue's picture." if count else "There were none."
    )
    return section(title, note, tag("div", *cards, class_="cards"))


def _curves(table: Table, cuts: _Records, total: dict[str, Any]) -> Html:
    title = "Precision against recall"
    if not (cuts and total["objects"]):
        return section(title, "The curves need photos that show known objects, and at least one fit.")
    charts, last = Charts(5.0), cuts[-1]
    working = None if total["precision"] is None else (total["recall"], total["precision"])
    points = [(cut["recall"], cut["precision"]) for cut in cuts]
    charts.curve("Precision-recall", ("Recall, %", "Precision, %"), points, working, log=False)
    if last["false_positive_rate"] is not None:
        rate = last["false_positive_rate"] * total["wrong"] / max(last["wrong"], 1)
        points = [(cut["false_positive_rate"], cut["recall"]) for cut in cuts]
        charts.curve("ROC", ("False positive rate, %", "Recall, %"), points, (rate, total["recall"]), log=True)
    note = "What one cut-off on the score would give, over every fit that was verified."
    if last["wrong"]:
        clean = max((cut["recall"] for cut in cuts if not cut["wrong"]), default=0.0)
        note += f" A cut-off above every wrong fit would keep a recall of {clean:.1f}%."
    return section(title, note, charts.html(), folded(table))


def _objects(tables: Mapping[str, Table], records: Mapping[str, _Records]) -> Html:
    charts = Charts()
    for title, name, key, labels in (
        ("Recall per object", "objects", "recall", ("Recall, %", "Objects")),
        ("AP per object", "objects", "ap", ("Average precision, %", "Objects")),
        ("AP per query", "photos", "ap", ("Average precision, %", "Photos")),
    ):
        if values := _column(records[name], key):
            charts.histogram(title, labels, values)
    counts = [row["objects"] for row in records["objects"] if row["objects"]]
    note = f"Objects that occur: {len(counts):,}. Median sightings of each: {np.median(counts):g}." if counts else ""
    lists = (folded(tables[name], _MOST_ROWS) for name in ("objects", "photos"))
    return section("Objects and photos", note, charts.html(), *lists)


def _shape(table: Table, findings: _Records) -> Html:
    if not table.rows:
        return section(table.title, 'This needs found objects with "uv", "pixels" and "xyz_mm" in the truth file.')
    charts = Charts()
    for key, title, unit in (
        ("px", "In the photo", "px"),
        ("mm", "Shape", "mm"),
        ("abs_mm", "Shape and position", "mm"),
    ):
        if values := _column(findings, key):
            top = max(float(np.percentile(values, 95)), 1.0)
            step = 10 ** np.floor(np.log10(top))
            labels = f"Error, {unit}; the last bar holds the rest", "Objects"
            charts.histogram(title, labels, values, step * np.ceil(top / step))
    return section(table.title, table.note, grid(table), charts.html())


def _sets(table: Table) -> Html:
    if not table.rows:
        return section(table.title, "These are known only in the work folder in which the index was trained.")
    return section(table.title, f"{table.note} Sets in use: {len(table.rows)}.", grid(table, _MOST_SETS))


def _column(records: _Records, key: str) -> list[float]:
    return [record[key] for record in records if record[key] is not None]
