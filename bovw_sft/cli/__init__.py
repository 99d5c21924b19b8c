"""The `bovw-sft` command. These modules hold options, output and exit codes, and import the rest only when run."""

import click

from bovw_sft.cli.completion import completion
from bovw_sft.cli.evaluate import evaluate
from bovw_sft.cli.exits import Commands, stop_on_signals
from bovw_sft.cli.inspect import inspect
from bovw_sft.cli.query import query
from bovw_sft.cli.reproduce import compare, reproduce
from bovw_sft.cli.sketch import sketch
from bovw_sft.cli.status import status
from bovw_sft.cli.training import stage_commands, train


@click.group(
    cls=Commands,
    commands=[train, query, inspect, evaluate, status, sketch, compare, reproduce, *stage_commands(), completion],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="bovw-sft", prog_name="bovw-sft")
def cli() -> None:
    """Recognise bendable printed objects in photos, and recover how each is bent.

    \b
    Example:
      bovw-sft train pages/ --work work
      bovw-sft query desk.jpg --work work --out annotated/

    Exit status: 0 done, 1 failed, 2 wrong usage, 3 done but some inputs were unreadable, 75 another run holds the
    work folder.
    """


def main() -> None:
    """The installed command."""
    stop_on_signals()
    cli(prog_name="bovw-sft")
