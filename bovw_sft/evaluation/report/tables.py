"""A titled table, as records and as a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Cell = str | int | float | bool | None

_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
)
# Where a spreadsheet would see a formula, a number, a date or a truth value. Some split cells at semicolons and tabs.
_NOT_TEXT = re.compile(
    rf"^(?=[\W\d]|(?:true|false)\s*$|(?:{_MONTH})[\W\d]*\d\s*$)|(?<=[;\t\r\n])(?=[\s\"]*[=+\-@])", re.IGNORECASE
)


@dataclass(frozen=True)
class Column:
    key: str  # in JSON and CSV
    heading: str = ""  # on the page; the key by default
    format: str = ".1f"  # of its floats on the page; the files keep every digit


@dataclass(frozen=True)
class Table:
    name: str  # its key in JSON, and part of its CSV file's name
    title: str
    columns: Sequence[Column | str]
    rows: Sequence[Sequence[Cell]]  # None, or a float that is not finite, is an empty cell
    note: str = ""

    @property
    def header(self) -> list[Column]:
        return [Column(column) if isinstance(column, str) else column for column in self.columns]

    def records(self) -> list[dict[str, Cell]]:
        """A dictionary a row, of values that JSON can hold."""
        keys = [column.key for column in self.header]
        return [dict(zip(keys, map(_plain, row), strict=True)) for row in self.rows]

    def to_csv(self) -> str:
        """With a byte-order mark, without which Excel misreads UTF-8, and an apostrophe before text that looks like
        something else."""
        text = io.StringIO()
        rows = [[column.key for column in self.header], *(record.values() for record in self.records())]
        csv.writer(text).writerows(
            [_NOT_TEXT.sub("'", it) if isinstance(it, str) else it for it in row] for row in rows
        )
        return "\ufeff" + text.getvalue()


def _plain(cell: Cell | np.generic) -> Cell:
    value = cell.item() if isinstance(cell, np.generic) else cell
    return None if isinstance(value, float) and not math.isfinite(value) else value
