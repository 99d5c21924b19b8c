"""`sketch index`, `sketch query` and `sketch evaluate`."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bovw_sft.cli.exits import Commands, finish, printable, say
from bovw_sft.cli.options import jobs_option, out_option, scheduler_option, work_option
from bovw_sft.errors import UserError
from bovw_sft.sketch.methods import CANDIDATES, METHODS, MOST_CANDIDATES, SearchOptions

if TYPE_CHECKING:
    from bovw_sft.sketch.results import SketchMatch, SketchResult


def _search_options(function: Callable[..., None]) -> Callable[..., None]:
    method = click.option(
        "--method",
        type=click.Choice(list(METHODS)),
        default=SearchOptions.method,
        show_default=True,
        help="fit bends the sketch onto the best candidates; descriptor stops before that; plain is as published.",
    )
    candidates = click.option(
        "--candidates",
        metavar="N",
        type=click.IntRange(1, MOST_CANDIDATES),
        default=CANDIDATES,
        show_default=True,
        help="How many pictures the sketch is fitted to. More finds smaller shapes in a large index.",
    )
    expand = click.option(
        "--expand/--no-expand",
        default=None,
        help="Favour pictures that look like the best three.  [default: if the index has CNN descriptors]",
    )
    return method(candidates(expand(jobs_option(scheduler_option(function)))))


@click.group(cls=Commands, short_help="Find pictures from a hand-drawn sketch.")
def sketch() -> None:
    """Find the pages or photos that hold a hand-drawn shape, and where it is in each. No training is needed.

    \b
    Example:
      bovw-sft sketch index pages/ --work work
      bovw-sft sketch query swan.png --work work --out found/
    """


@sketch.command(short_help="Build or update the sketch index.")
@click.argument("sources", nargs=-1, metavar="[SOURCE]...", type=click.Path(readable=False, path_type=Path))
@work_option
@click.option("--replace", is_flag=True, help="Forget the other sources, and let the index shrink.")
@click.option("--dimensions", type=click.Choice([243, 605]), help="The descriptor's size in bytes.  [default: 605]")
@click.option(
    "--frequencies",
    type=click.Choice(["joint", "harmonic"]),
    help="Found by a linear program for all kernels, or evenly spaced.  [default: joint]",
)
@click.option(
    "--cnn/--no-cnn",
    default=None,
    help="Store CNN descriptors for query expansion.  [default: if the cnn extra is installed]",
)
@jobs_option
@scheduler_option
def index(**given: Any) -> None:
    """Build or update the sketch index, reading only the pictures that are new.

    A SOURCE is as for train. The index remembers its own sources and options, and starts from the catalogue's sources
    if it is given none.

    \b
    Example:
      bovw-sft sketch index pages/ photos/ --work work
    """
    from bovw_sft.stages.sketch_index import update_sketch_index

    outcome = update_sketch_index(**given, say=say)
    if not outcome.built and sys.stderr.isatty():
        say("Everything is up to date")
    finish(outcome.unreadable)


@sketch.command(short_help="Find the pictures that hold a sketch's shape.")
@click.argument(
    "sketches", nargs=-1, required=True, metavar="SKETCH...", type=click.Path(readable=False, path_type=Path)
)
@work_option
@click.option(
    "--top", metavar="N", type=click.IntRange(1), default=SearchOptions.top, show_default=True, help="Results a sketch."
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each sketch.")
@out_option("Write a contact sheet for each sketch, with the sketch laid over each result.")
@_search_options
def query(
    sketches: tuple[Path, ...],
    work: Path,
    as_json: bool,
    out: Path | None,
    jobs: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Rank the indexed pictures for each sketch, with a box round the shape in each.

    A SKETCH is a drawing, a photo of one, or a folder of them.

    \b
    Example:
      bovw-sft sketch query swan.png --work work --top 5 --out found/
    """
    from bovw_sft.parallel import Workers, use_one_thread

    use_one_thread()  # sketches run side by side instead

    from bovw_sft.media.images import find_images
    from bovw_sft.output.contact_sheet import contact_sheet
    from bovw_sft.output.folder import OutputFolder
    from bovw_sft.sketch.results import UnusableSketch
    from bovw_sft.stages.sketch_query import answer_sketches, opened, published

    artifact, folder = published(work), OutputFolder(out) if out else None
    paths = list(find_images(sketches, out))
    if not paths:
        raise UserError(f"there is no image in {', '.join(map(str, sketches))}; give a sketch, or a folder of them")
    if folder:
        folder.protect(paths)
    workers, unusable = Workers(jobs, scheduler), 0
    answers = answer_sketches(artifact, paths, SearchOptions(**options), workers, strokes=bool(out))
    for answer, path in zip(answers, paths, strict=True):
        if as_json:
            click.echo(answer.to_json())
        if isinstance(answer, UnusableSketch):
            unusable += 1
            say(answer.error)
            continue
        if not as_json:
            _show(answer)
        if folder:
            slot = folder.slot(path)
            slot.write("annotated.jpg", contact_sheet(answer.results, opened(artifact).picture))
            slot.close()
    finish(unusable)


def _show(answer: "SketchResult") -> None:
    names = [printable(match.object) for match in answer.results]
    width = max(map(len, ["object", *names]))
    click.echo(f"{printable(answer.sketch or '')}\n{'rank':>6}  {'object':<{width}}  score  box")
    for rank, (name, match) in enumerate(zip(names, answer.results, strict=True), 1):
        box = ",".join(map(str, match.box))
        click.echo(f"{rank:>6}  {name:<{width}}  {match.score:.3f}  {box}{'  mirrored' * match.mirrored}")


@sketch.command(short_help="Measure retrieval and localisation on labelled sketches.")
@work_option
@click.option(
    "--truth",
    required=True,
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A CSV table with the columns sketch and photo, and optionally x0, y0, x1 and y1.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
@_search_options
def evaluate(work: Path, truth: Path, as_json: bool, jobs: int | None, scheduler: str | None, **options: Any) -> None:
    """Measure mean average precision, accuracy at 1 and at 10, and how often the box is right. Shares are in percent.

    \b
    Example:
      bovw-sft sketch evaluate --work work --truth sketches/truth.csv
    """
    from bovw_sft.parallel import Workers, use_one_thread

    use_one_thread()

    from bovw_sft.evaluation.sketches import read_sketch_truth, score_sketches
    from bovw_sft.sketch.results import UnusableSketch
    from bovw_sft.stages.sketch_query import answer_sketches, opened, published

    artifact, unusable = published(work), []
    stored = opened(artifact).index
    wanted = read_sketch_truth(truth, stored.ids, stored.contents)
    everything = SearchOptions(len(stored.ids), **options)

    def rankings() -> Iterator[list["SketchMatch"]]:
        for answer in answer_sketches(artifact, list(wanted), everything, Workers(jobs, scheduler)):
            if isinstance(answer, UnusableSketch):
                unusable.append(answer)
                say(answer.error)
            yield [] if isinstance(answer, UnusableSketch) else answer.results

    figures = score_sketches(zip(wanted.values(), rankings(), strict=True), len(stored.ids))
    if as_json:
        click.echo(figures.to_json())
    else:
        shares = {
            "mAP": figures.map,
            "acc@1": figures.acc_at_1,
            "acc@10": figures.acc_at_10,
            "located": figures.located,
        }
        click.echo(f"{'sketches':<10}{figures.sketches}\n{'pictures':<10}{figures.pictures}")
        for name, share in shares.items():
            click.echo(f"{name:<10}{'-' if share is None else f'{share:.1f}%'}")
    finish(len(unusable))
