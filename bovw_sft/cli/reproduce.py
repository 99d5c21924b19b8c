"""`compare` and `reproduce`: the paper's experiments."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bovw_sft.cli.exits import finish, printable, say
from bovw_sft.cli.options import FOLDER, jobs_option, out_option, scheduler_option, work_option

if TYPE_CHECKING:
    from bovw_sft.evaluation.report.tables import Table

_SOURCE = click.Path(readable=False, path_type=Path)
_truth_option = click.option(
    "--truth", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path), help="Labelled photos, as for evaluate."
)
_verified_option = click.option(
    "--verified",
    metavar="N",
    type=click.IntRange(2),
    help="In how many pictures to verify every object, by every verifier.  [default: 20,000 over the objects]",
)
_cnn_option = click.option(
    "--cnn/--no-cnn", default=None, help="Measure the VGG16 baseline.  [default: if the cnn extra is installed]"
)


@click.command(short_help="Compare retrieval methods and verifiers on a trained work folder.")
@work_option
@_truth_option
@_verified_option
@_cnn_option
@click.option("--json", "as_json", is_flag=True, help="Print the tables as one JSON object.")
@out_option("Also write DIR/comparison.html, with JSON and CSV files.")
@jobs_option
@scheduler_option
def compare(
    work: Path,
    truth: Path | None,
    verified: int | None,
    cnn: bool | None,
    as_json: bool,
    out: Path | None,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Compare the paper's retrieval methods, cases and verifiers, on the test views or on labelled photos.

    It resumes where it stopped, from comparison-steps/ in the --out folder or else in the work folder.

    \b
    Example:
      bovw-sft compare --work work
      bovw-sft compare --work work --truth photos/truth.jsonl --out comparison/
    """
    from bovw_sft.experiments import comparison
    from bovw_sft.parallel import Workers

    report = comparison.compare(work, truth, out, comparison.Effort(verified, cnn), Workers(jobs, scheduler), say)
    if as_json:
        click.echo(json.dumps({"tables": {table.name: table.records() for table in report.tables}}))
    else:
        click.echo("\n\n".join(map(_as_text, report.tables)))
    finish(report.unreadable)


def _share(_context: click.Context, _option: click.Parameter, share: float) -> float:
    if not 0 < share <= 1:  # unlike click's range, this refuses NaN
        raise click.BadParameter("give a share above 0 and at most 1, such as 0.05")
    return share


@click.command(short_help="Reproduce the tables of Rantson and Bartoli's paper on your own pages.")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...", type=_SOURCE)
@out_option("For reproduction.html, and all the work.", required=True)
@click.option(
    "--share", default=0.05, show_default=True, callback=_share, help="Of the configuration's views; 1 is the paper's."
)
@_truth_option
@click.option("--comic", metavar="SOURCE", type=_SOURCE, help="The pages of table 5.  [default: the second fifty]")
@click.option(
    "--backgrounds", metavar="DIR", type=FOLDER, help="Photos to put behind the views.  [default: generated clutter]"
)
@click.option("--config", metavar="NAME|FILE", default="paper", show_default=True, help="The method's settings.")
@_verified_option
@_cnn_option
@jobs_option
@scheduler_option
def reproduce(
    out: Path, verified: int | None, cnn: bool | None, jobs: int | None, scheduler: str | None, **given: Any
) -> None:
    """Make the paper's tables 1 to 8, and with --truth 9 and 10, beside its published figures.

    The databases of 20 to 1,000 objects are nested random samples of the pages, filled from the first SOURCE first.
    This takes hours, and resumes where it stopped.

    \b
    Example:
      bovw-sft reproduce pages/ --out reproduction/ --share 0.02
    """
    from bovw_sft.experiments import comparison, reproduction
    from bovw_sft.parallel import Workers

    setup = reproduction.Setup(effort=comparison.Effort(verified, cnn), **given)
    report = reproduction.reproduce(setup, out, Workers(jobs, scheduler), say)
    click.echo("\n\n".join(map(_as_text, report.tables)))
    finish(report.unreadable)


def _as_text(table: "Table") -> str:
    header = table.header
    lines = [[column.heading or column.key for column in header]] if header else []
    for record in table.records():
        cells = zip(header, record.values(), strict=True)
        lines.append(["-" if it is None else format(it, at.format * isinstance(it, float)) for at, it in cells])
    lines = [list(map(printable, line)) for line in lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    rows = ["  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]) for first, *rest in lines]
    return "\n".join([table.title, *([click.wrap_text(printable(table.note), 110)] if table.note else []), *rows])
