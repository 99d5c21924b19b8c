"""The options that several commands share."""

from pathlib import Path

import click

MOST_JOBS = 1024

work_option = click.option(
    "--work",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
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
