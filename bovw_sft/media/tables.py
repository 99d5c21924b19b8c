"""Lists and CSV tables as people, Windows and spreadsheets save them."""

import csv
import io
import itertools
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bovw_sft.errors import UserError
from bovw_sft.media.files import read_bytes

DELIMITERS = ",;\t|"
MAX_TEXT_BYTES = 256 << 20  # a million rows of a manifest
MAX_TITLE_ROWS = 20  # rows with text above the header
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?")
GROUP_SPACE = re.compile(r"(?<=\d)[ '](?=\d{3}\b)")  # 1 250 and 1'250
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*(?!\1)[.,]\d+")  # 1,250.5 and 1.250,5
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Row:
    """One record of a table. Its errors name the file and the line."""

    file: Path
    line: int
    cells: dict[str, str]  # by lower-case column name, without surrounding space; empty cells are left out
    delimiter: str

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"

    def text(self, column: str) -> str:
        """A cell that must be filled in."""
        if column not in self.cells:
            raise UserError(f"{self.where}: the {column} is empty; fill it in or remove the row")
        return self.cells[column]

    def path(self, column: str) -> Path:
        """A cell that must hold a path, relative to the table."""
        return listed_path(self.file, self.text(column))

    def number(self, column: str, unit: str = "") -> float | None:
        """A cell with a decimal point or comma, and perhaps the unit; None if it is empty."""
        if column not in self.cells:
            return None
        cell = self.cells[column]
        digits = GROUP_SPACE.sub("", unicodedata.normalize("NFKC", cell).lower().removesuffix(unit).strip())
        if grouped := GROUPED.fullmatch(digits):
            digits = digits.replace(grouped[1], "")
        if not NUMBER.fullmatch(digits):
            raise UserError(f"{self.where}: the {column} {cell!r} is not a plain number; write it like 1250.5")
        # Only where commas separate the cells is a point sure to be a decimal point.
        if THOUSANDS.fullmatch(digits) and ("," in digits or self.delimiter != ","):
            whole, decimal = re.sub("[.,]", "", digits), digits.replace(",", ".")
            raise UserError(f"{self.where}: the {column} {cell!r} is ambiguous; write {whole} or {decimal}0")
        return float(digits.replace(",", "."))


def read_table(file: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows below the header, which is the first row that names all the required columns.

    Required and optional columns are matched whatever their case and punctuation: `Width (mm)` is `width_mm`.
    """
    text = read_text(file)
    names = {_letters(name): name for name in (*required, *optional)}
    delimiter, header_line, header = _find_header(file, text, required)
    columns = [names.get(_letters(cell), cell.lower()) for cell in header]
    if twice := next((name for name in columns if name and columns.count(name) > 1), None):
        raise UserError(f"{file}, line {header_line}: two columns are named {twice!r}; rename one")
    rows = []
    for line, cells in _records(file, text, delimiter, header_line):
        if cells == header:  # tables that were joined end to end
            continue
        filled = [(name, cell) for name, cell in itertools.zip_longest(columns, cells) if cell]
        if extra := next((cell for name, cell in filled if name is None), None):
            raise UserError(
                f"{file}, line {line}: {extra!r} is beyond the last column; put quotes around a cell with {delimiter!r}"
            )
        rows.append(Row(file, line, {name: cell for name, cell in filled if name}, delimiter))
    return rows


def read_list(file: Path) -> list[tuple[int, Path]]:
    """The line numbers and paths of a list with one path a line. Blank lines and `#` comments are skipped."""
    paths = []
    for line, text in enumerate(read_text(file).split("\n"), 1):
        if text := text.strip():
            path = listed_path(file, text)
            if not text.startswith("#") or os.path.lexists(path):
                paths.append((line, path))
    return paths


def listed_path(file: Path, text: str) -> Path:
    """The path that a list or table means."""
    return file.parent / respelled(text, file.parent)


def respelled(text: str, folder: Path = Path()) -> str:
    """A path that someone wrote down, as the folder's file system spells it.

    Unless a file has exactly that name, quotes and backslashes are read as on Windows, and accents match whether
    they are composed or, as macOS stores them, decomposed.
    """
    plain = (text[1:-1] if text[0] == text[-1] == '"' else text).replace("\\", "/")
    spellings = dict.fromkeys([text, plain, unicodedata.normalize("NFC", plain), unicodedata.normalize("NFD", plain)])
    # File names are UTF-8 in any locale.
    paths = {spelling: os.fsdecode(spelling.encode(errors="surrogateescape")) for spelling in spellings}
    return next((path for path in paths.values() if os.path.lexists(folder / path)), paths[plain])


def read_text(file: Path, most_bytes: int = MAX_TEXT_BYTES) -> str:
    """A UTF-8 file without its byte-order mark, and with any kind of line end as a line feed."""
    data = read_bytes(file, most_bytes)
    remedy = "save it as CSV UTF-8" if file.suffix.lower() == ".csv" else "save it as UTF-8"
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{file}, line {line}: the text is not UTF-8; {remedy}") from error
    if "\0" in text:
        raise UserError(f"{file}: the file is not UTF-8 text; {remedy}")
    return re.sub("\r\n?", "\n", text)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _find_header(file: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """The delimiter, line number and cells of the header."""
    wanted = set(map(_letters, required))
    lines = ((line, row) for line, row in enumerate(text.split("\n"), 1) if _letters(row))
    for line, row in itertools.islice(lines, MAX_TITLE_ROWS + 1):
        splits = [(mark, next(csv.reader([row[: csv.field_size_limit()]], delimiter=mark))) for mark in DELIMITERS]
        splits = [(mark, cells) for mark, cells in splits if wanted <= set(map(_letters, cells))]
        if splits:
            delimiter, cells = max(splits, key=lambda split: len(split[1]))
            return delimiter, line, [cell.strip().strip('"') for cell in cells]
    raise UserError(f"{file}: no header row names {' and '.join(map(repr, required))}; add one above the first row")


def _records(file: Path, text: str, delimiter: str, header_line: int) -> Iterator[tuple[int, list[str]]]:
    """The first line number and the trimmed cells of each record below the header that has any text."""
    lines = itertools.islice(io.StringIO(text), header_line, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield line, cells
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{file}, line {line}: a quoted cell is not closed properly ({error}); fix it") from error
