"""`status`."""

from pathlib import Path

import click

from bovw_sft.cli.exits import printable
from bovw_sft.cli.options import work_option


@click.command(short_help="Show which stages are out of date, why, and their sizes.")
@work_option
def status(work: Path) -> None:
    """Show each stage's state, why it is out of date, and its size on disk. Nothing is changed.

    \b
    Example:
      bovw-sft status --work work
    """
    from bovw_sft.stages.status import format_bytes, look_at

    found = look_at(work)
    request = found.request
    facts = [("source", path + (f" ({width:g} mm wide)" if width else "")) for path, width in request.sources.items()]
    if request.sources:
        facts.append(("config", request.config))
        facts.append(("backgrounds", request.backgrounds or "generated"))
        facts.append(("views", "kept" if request.keep_views else "dropped"))
        facts.append(("objects", f"{found.objects}" + (f"; since then {found.changes}" if found.changes else "")))
    facts += [("problem", problem) for problem in found.problems]
    if found.index_bytes is None:
        facts.append(("index", "missing or damaged; run `bovw-sft train`"))
    else:
        facts.append(("index", f"{format_bytes(found.index_bytes)}, published {found.published:%Y-%m-%d %H:%M}"))
    for name, fact in facts:
        click.echo(printable(f"{name:<12}{fact}"))
    if found.stages:
        click.echo()
    for stage in found.stages:
        state = f"stale: {'; '.join(stage.reasons)}" if stage.reasons else "up to date"
        click.echo(f"{stage.name:<12}{format_bytes(stage.size_bytes):>7}  {state}")
