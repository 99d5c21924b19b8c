"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

MOST_JOBS = 1024
FOLDER = click.Path(file_okay=False, path_type=Path)

work_option = click.option(
    "--work",
    required=True,
    metavar="DIR",
    type=FOLDER,
    help="The work folder, which holds index.h5.",
)
jobs_option = click.option(
    "--jobs",
    metavar="N",
    type=click.IntRange(1, MOST_JOBS),
    help="How many cores to use.  [default: all that this process may]",
)
scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Do the work on this Dask cluster, whose workers must see the same folders.",
)


def out_option(written: str, *, required: bool = False) -> Callable[[Any], Any]:
    """`written` is its help: what the command puts into the folder."""
    return click.option("--out", required=required, metavar="DIR", type=FOLDER, help=written)
