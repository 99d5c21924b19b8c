"""Writing a report's files, each whole or not at all, and never over an input."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from bovw_sft.errors import UserError
from bovw_sft.evaluation.report.page import Block, document, grid, section
from bovw_sft.evaluation.report.tables import Table
from bovw_sft.store.atomic import replacing


def write_report(
    folder: Path,
    stem: str,
    title: str,
    tables: Sequence[Table],
    *,
    facts: Mapping[str, object] | None = None,
    blocks: Iterable[Block] | None = None,
    inputs: Iterable[Path] = (),
) -> Path:
    """Write `stem.html`, `stem.json` and a `stem-NAME.csv` for each table, and return the page's path.

    The JSON holds the `facts`, and each table's records under "tables". The page shows the `blocks`, or else each
    table under its title. If any file would replace one of the `inputs`, none is written.
    """
    paths = report_paths(folder, stem, [table.name for table in tables])
    prepare(paths, inputs)
    page = document(title, [section(it.title, it.note, grid(it)) for it in tables] if blocks is None else blocks)
    figures = json.dumps({**(facts or {}), "tables": {table.name: table.records() for table in tables}})
    for path, text in zip(paths, [page, figures + "\n", *(table.to_csv() for table in tables)], strict=True):
        with replacing(path) as temporary:
            temporary.write_bytes(text.encode(errors="backslashreplace"))  # a file's name need not be Unicode
    return paths[0]


def report_paths(folder: Path, stem: str, names: Iterable[str]) -> list[Path]:
    """The page, the JSON, and the CSV file of each named table."""
    return [folder / f"{stem}.html", folder / f"{stem}.json", *(folder / f"{stem}-{name}.csv" for name in names)]


def prepare(outputs: Sequence[Path], inputs: Iterable[Path]) -> None:
    """Make the outputs' folders, unless an output is an input. Call this before long work, so that none is wasted.

    Files are compared by identity, so a link or another letter case hides nothing.
    """
    existing = _by_identity(outputs)
    if existing and (clashes := existing.keys() & _by_identity(inputs).keys()):
        raise UserError(f"{existing[min(clashes)]} is an input, which the report would replace; choose another --out")
    for folder in {path.parent for path in outputs}:
        folder.mkdir(parents=True, exist_ok=True)


def _by_identity(paths: Iterable[Path]) -> dict[tuple[int, int], Path]:
    found = {}
    for path in paths:
        with suppress(OSError, ValueError):  # there is no such file, or can be none
            status = path.stat()
            found[status.st_dev, status.st_ino] = path
    return found
