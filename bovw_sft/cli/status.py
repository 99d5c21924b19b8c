"""`status`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from bovw_sft.cli.exits import printable
from bovw_sft.cli.options import work_option

if TYPE_CHECKING:
    from bovw_sft.stages.status import Status


@click.command(short_help="Show which stages are out of date, why, and their sizes.")
@work_option
def status(work: Path) -> None:
    """Show each stage's state, why it is out of date, and its size on disk, and likewise any sketch index.

    Nothing is changed.

    \b
    Example:
      bovw-sft status --work work
    """
    from bovw_sft.stages.sketch_index import FOLDER
    from bovw_sft.stages.status import is_in_use, look_at

    sketches = is_in_use(work / FOLDER)
    blocks = _blocks(look_at(work), "train") if is_in_use(work) or not sketches else []
    if sketches:
        blocks.append(["sketch index", *_blocks(look_at(work / FOLDER, ()), "sketch index")[0]])
    click.echo("\n\n".join("\n".join(map(printable, block)) for block in blocks if block))


def _blocks(found: "Status", command: str) -> list[list[str]]:
    """The lines on one index and its sources, and those on its stages. `command` builds it."""
    from bovw_sft.stages.status import format_bytes

    request = found.request
    facts = [("source", path + (f" ({width:g} mm wide)" if width else "")) for path, width in request.sources.items()]
    if found.stages:
        facts.append(("config", request.config))
        facts.append(("backgrounds", request.backgrounds or "generated"))
        facts.append(("views", "kept" if request.keep_views else "dropped"))
    if request.sources:
        facts.append(("objects", f"{found.objects}" + (f"; since then {found.changes}" if found.changes else "")))
    facts += [("problem", problem) for problem in found.problems]
    if found.index_bytes is None:
        facts.append(("index", f"missing or damaged; run `bovw-sft {command}`"))
    else:
        facts.append(("index", f"{format_bytes(found.index_bytes)}, published {found.published:%Y-%m-%d %H:%M}"))
    if found.behind and not found.stages:
        facts.append(("state", f"stale; run `bovw-sft {command}`"))
    stages = [
        f"{stage.name:<12}{format_bytes(stage.size_bytes):>7}  "
        + (f"stale: {'; '.join(stage.reasons)}" if stage.reasons else "up to date")
        for stage in found.stages
    ]
    return [[f"{name:<12}{fact}" for name, fact in facts], stages]
