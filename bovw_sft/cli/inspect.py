"""`inspect`."""

from collections import Counter
from pathlib import Path

import click

from bovw_sft.cli.exits import printable, say
from bovw_sft.cli.options import jobs_option, out_option, scheduler_option, work_option

_MOST_VIEWS = 10_000
_WIDEST_ID = 40  # a longer one pushes only its own remarks aside


@click.command(short_help="Grade each object, say why it is weak, and name its look-alikes.")
@work_option
@click.option("--object", "ids", metavar="ID", multiple=True, help="Only this object; may be repeated.  [default: all]")
@click.option(
    "--views",
    metavar="N",
    type=click.IntRange(0, _MOST_VIEWS),
    default=0,
    help="Render new views until each object has had N, and then smaller ones until it is lost.  "
    "[default: only those of training]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as one JSON object.")
@out_option("Also draw each object's reliable keypoints, and write DIR/inspection.html with JSON and CSV.")
@jobs_option
@scheduler_option
def inspect(
    work: Path,
    ids: tuple[str, ...],
    views: int,
    as_json: bool,
    out: Path | None,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Tell beforehand which pages will work. Each object is graded good, fair or poor, and the worst come first.

    The grade follows the recall to expect on hard views, from the page's keypoints and from the views in which it was
    found. Ordinary photos do better than that. The work folder is not changed.

    \b
    Example:
      bovw-sft inspect --work work --out grades/
      bovw-sft inspect --work work --object cover --views 40 --json
    """
    from bovw_sft.parallel import Workers
    from bovw_sft.stages import inspect as stage

    inspection = stage.inspect(work, ids, views, out, Workers(jobs, scheduler), say)
    if as_json:
        click.echo(inspection.to_json())
        return
    width = min(max(len(printable(it.object)) for it in inspection.objects), _WIDEST_ID)
    rows = [("grade", "expected", "found", "smallest", "keypoints", "object", "")]
    for it in inspection.objects:
        smallest = "-" if it.smallest_px is None else f"{it.smallest_px} px"
        figures = f"{it.expected_recall:.0f}%", f"{it.found} of {it.views}", smallest, str(it.keypoints)
        rows.append((it.grade, *figures, printable(it.object), printable("; ".join(it.remarks))))
    for grade, *cells, name, remarks in rows:
        click.echo(f"{grade:<5}{''.join(f'{cell:>11}' for cell in cells)}  {name:<{width}}  {remarks}".rstrip())
    counts = Counter(it.grade for it in inspection.objects)
    hint = "" if views else "; --views 40 gives surer figures, and seeks each object's smallest size"
    click.echo("\n" + ", ".join(f"{count} {grade}" for grade, count in counts.items()) + hint)
