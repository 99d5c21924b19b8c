"""The HTML of a report. Every `str` is escaped on its way in, and the page runs no script and loads nothing."""

import base64
import html
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files

from bovw_sft.evaluation.report.tables import Cell, Column, Table

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@dataclass(frozen=True)
class Html:
    """Markup that is already safe."""

    text: str


Block = Html | str


def tag(name: str, *children: Block, **attributes: str) -> Html:
    """An element. `class_` stands for `class`."""
    opening = name + "".join(f' {key.rstrip("_")}="{html.escape(value)}"' for key, value in attributes.items() if value)
    inner = "".join(child.text if isinstance(child, Html) else html.escape(child) for child in children)
    return Html(f"<{opening}>" if name in ("img", "meta") else f"<{opening}>{inner}</{name}>")


def image(data: bytes, kind: str, description: str) -> Html:
    """An embedded picture, whose `kind` is such as "jpeg" or "svg+xml"."""
    return tag("img", src=f"data:image/{kind};base64,{base64.b64encode(data).decode()}", alt=description)


def section(title: str, note: str, *blocks: Block) -> Html:
    return tag("section", tag("h2", title), tag("p", note, class_="note") if note else "", *blocks)


def tiles(facts: Iterable[tuple[str, str, str]]) -> Html:
    """Headline figures, each with what it is and a detail."""
    boxes = (tag("div", tag("b", figure), name, tag("small", detail)) for figure, name, detail in facts)
    return tag("div", *boxes, class_="tiles")


def grid(table: Table, most_rows: int | None = None) -> Html:
    """A table's cells, without its title and note."""
    columns, records = table.header, table.records()
    kinds = ["text" if any(isinstance(record[it.key], str) for record in records) else "" for it in columns]
    head = tag("tr", *(tag("th", it.heading or it.key, class_=kind) for it, kind in zip(columns, kinds, strict=True)))
    rows = [
        tag(
            "tr", *(tag("td", _shown(record[it.key], it), class_=kind) for it, kind in zip(columns, kinds, strict=True))
        )
        for record in records[:most_rows]
    ]
    rest = len(records) - len(rows)
    more = tag("p", f"{rest:,} more rows are in the CSV and JSON files.", class_="note") if rest else ""
    return tag("div", tag("table", tag("thead", head), tag("tbody", *rows)), more, class_="table")


def folded(table: Table, most_rows: int | None = None) -> Html:
    """A table that opens on a click."""
    note = tag("p", table.note, class_="note") if table.note else ""
    return tag("details", tag("summary", table.title), note, grid(table, most_rows))


def document(title: str, blocks: Iterable[Block]) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", **{"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        Html('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", title),
        tag("style", Html(files(__package__).joinpath("page.css").read_text(encoding="utf-8"))),
    )
    return "<!doctype html>\n" + tag("html", head, tag("body", tag("h1", title), *blocks), lang="en").text + "\n"


def _shown(cell: Cell, column: Column) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return "\N{EN DASH}" if cell is None else format(cell, column.format) if isinstance(cell, float) else str(cell)
