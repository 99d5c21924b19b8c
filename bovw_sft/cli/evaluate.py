"""`evaluate`."""

from dataclasses import astuple
from pathlib import Path

import click

from bovw_sft.cli.exits import finish, printable, say
from bovw_sft.cli.options import jobs_option, out_option, scheduler_option, work_option

_COLUMNS = ("photos", "objects", "found", "wrong", "precision", "recall", "mean AP", "median AP", "query AP")


@click.command(short_help="Measure precision and recall, on the test views or on labelled photos.")
@work_option
@click.option(
    "--truth",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help='Labelled photos, a line each: {"image": PATH, "objects": [{"object": ID}]}.  [default: the test views]',
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
@out_option("Also write a report: DIR/evaluation.html, and its figures as JSON and CSV.")
@jobs_option
@scheduler_option
def evaluate(
    work: Path, truth: Path | None, as_json: bool, out: Path | None, jobs: int | None, scheduler: str | None
) -> None:
    """Measure precision, recall, wrong detections and average precision (AP), in percent.

    Mean and median AP are over the objects, and query AP is the mean over the photos. The report adds curves, recall
    against bend, size and occlusion, the error of the 3D shapes, and pictures of the worst answers.

    \b
    Example:
      bovw-sft evaluate --work work --out report/
      bovw-sft evaluate --work work --truth photos/truth.jsonl --json
    """
    from bovw_sft.parallel import Workers
    from bovw_sft.stages import evaluate as stage

    evaluation = stage.evaluate(work, truth, out, Workers(jobs, scheduler), say)
    if as_json:
        click.echo(evaluation.to_json())
    else:
        rows = [(printable(tier), figures) for tier, figures in evaluation.tiers.items()]
        rows.append(("all" if truth else evaluation.on, evaluation.overall))
        width = max(len(name) for name, _ in rows)
        click.echo(" " * width + "".join(f"{column:>11}" for column in _COLUMNS))
        for name, figures in rows:
            cells = map(_cell, astuple(figures)[: len(_COLUMNS)])
            click.echo(name.ljust(width) + "".join(f"{cell:>11}" for cell in cells))
    finish(evaluation.unreadable)


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}%" if isinstance(value, float) else str(value)
