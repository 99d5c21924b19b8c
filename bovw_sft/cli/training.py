"""`train`, and a command for each of its stages."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from bovw_sft.cli.exits import finish, say
from bovw_sft.cli.options import FOLDER, jobs_option, scheduler_option, work_option
from bovw_sft.errors import UserError
from bovw_sft.stages import STAGES, Stage

_STAGE_OPTIONS = [
    work_option,
    click.option(
        "--config",
        metavar="NAME|FILE",
        type=click.Path(readable=False),
        help="A shipped one, such as paper, or a TOML file of changes.",
    ),
    jobs_option,
    scheduler_option,
]
_SOURCE_OPTIONS = [
    click.argument("sources", nargs=-1, metavar="[SOURCE]...", type=click.Path(readable=False, path_type=Path)),
    *_STAGE_OPTIONS,
    click.option(
        "--backgrounds",
        metavar="DIR",
        type=FOLDER,
        help="Photos of the places where the objects will be seen.  [default: generated clutter]",
    ),
    click.option(
        "--width-mm",
        metavar="MM",
        type=float,
        help="The printed width of the given sources' pages or, if none is given, of all. A manifest's comes first.",
    ),
    click.option("--replace", is_flag=True, help="Forget the other sources, and let the catalogue shrink."),
    click.option(
        "--keep-views/--drop-views",
        default=None,
        help="Store the rendered views, or save their space and draw them whenever they are used.  [default: keep]",
    ),
    click.option(
        "--forget",
        multiple=True,
        type=click.Choice(["backgrounds", "width-mm"]),
        help="Stop using a remembered option.",
    ),
]


def _with(options: list[Callable[[Any], Any]], function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(options):
        function = option(function)
    return function


def _run(only: str | None, work: Path, jobs: int | None, scheduler: str | None, **given: Any) -> None:
    from bovw_sft.parallel import Workers
    from bovw_sft.stages import runner
    from bovw_sft.stages.request import Options

    outcome = runner.train(work, Options(**given), Workers(jobs, scheduler), say, only)
    if not outcome.built and sys.stderr.isatty():
        say("Everything is up to date")
    if any(stage.publishes and stage.name in outcome.built for stage in STAGES):
        name_the_poor(work)
    finish(outcome.unreadable)


def name_the_poor(work: Path) -> None:
    from bovw_sft.stages.grading import summary

    try:
        for line in summary(work):
            say(line)
    except UserError as error:  # the next run has taken the folder already, which does not undo this one
        say(f"The objects were not graded: {error}")


@click.command(short_help="Build or update the index: run every stage that is out of date.")
@partial(_with, _SOURCE_OPTIONS)
def train(**given: Any) -> None:
    """Build or update the index, doing only the work that is out of date.

    A SOURCE is an image, a folder, a PDF, a textured OBJ or GLB, a .txt list of paths or a .csv manifest. The work
    folder remembers the sources and options, and adds new sources to the old ones. A run that publishes an index ends
    by naming the objects that will often be missed.

    \b
    Example:
      bovw-sft train pages/ brochure.pdf --work work
      bovw-sft train --work work
    """
    _run(None, **given)


def stage_commands() -> list[click.Command]:
    return [_stage_command(stage) for stage in STAGES]


def _stage_command(stage: Stage) -> click.Command:
    def run(**given: Any) -> None:
        _run(stage.name, **given)

    number = STAGES.index(stage) + 1
    first = number == 1
    summary = f"Stage {number} of train. {stage.summary}"
    example = f"bovw-sft {stage.name} {'pages/ ' * first}--work work"
    command = click.command(stage.name, short_help=summary, help=f"{summary}\n\n\b\nExample:\n  {example}")
    return command(_with(_SOURCE_OPTIONS if first else _STAGE_OPTIONS, run))
