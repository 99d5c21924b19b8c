"""`query`."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bovw_sft.cli.exits import finish, printable, say
from bovw_sft.cli.options import jobs_option, out_option, scheduler_option, work_option
from bovw_sft.errors import UserError

if TYPE_CHECKING:
    from bovw_sft.results import Detection, Result

_LEAST_NAME_WIDTH = 24


@click.command(short_help="Find the catalogue's objects in photos and videos.")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...", type=click.Path(readable=False, allow_dash=True))
@work_option
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each photo or frame.")
@click.option("--mesh", is_flag=True, help="Also recover each object's 3D shape.")
@click.option("--focal", metavar="PX", type=float, help="The focal length, in pixels of the full-size photo.")
@click.option("--intrinsics", metavar="FX FY CX CY", type=float, nargs=4, help="The camera matrix, in pixels.")
@click.option(
    "--calibration",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="An OpenCV calibration, with its lens distortion.",
)
@out_option("Write annotated photos and videos, and each photographed page flattened and as a 3D model.")
@click.option(
    "--overlay",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Lay this image onto every page in --out, or the images in this manifest's `overlay` column.",
)
@jobs_option
@scheduler_option
def query(
    inputs: tuple[str, ...],
    work: Path,
    as_json: bool,
    mesh: bool,
    focal: float | None,
    intrinsics: tuple[float, float, float, float] | None,
    calibration: Path | None,
    out: Path | None,
    overlay: Path | None,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Find which objects are in each photo or video frame, where they are, and how they are bent.

    An INPUT is a photo, a folder, a video, or - for paths on standard input, each answered as it arrives. With no
    camera option the focal length comes from EXIF, is estimated from the bend, or is assumed.

    \b
    Example:
      bovw-sft query desk.jpg --work work
      bovw-sft query photos/ clip.mp4 --work work --json --mesh --out annotated/
    """
    if sum(option is not None for option in (focal, intrinsics, calibration)) > 1:
        raise click.UsageError("--focal, --intrinsics and --calibration each describe the camera; give only one")
    if overlay and not out:
        raise click.UsageError("--overlay makes pictures; give --out DIR for them")

    from bovw_sft.parallel import use_one_thread, with_progress

    use_one_thread()  # photos run side by side instead
    gc.disable()  # collecting among the libraries' objects, as they load and at exit, would slow a short run

    from bovw_sft.output.artworks import Artworks
    from bovw_sft.recognition.batch import Batch, Settings
    from bovw_sft.recognition.optics import given_camera
    from bovw_sft.results import Unreadable

    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)

    try:
        camera = given_camera(focal, intrinsics, calibration)
    except UserError as error:
        raise error if calibration else click.UsageError(str(error)) from None
    settings = Settings(mesh, camera, Artworks.read(overlay) if overlay else None)
    batch = Batch(inputs, _standard_input(), work, settings, out, say)
    table, unreadable = _Table(batch.names, batch.objects, mesh), 0
    for answer in with_progress(batch.answers(jobs, scheduler), None if sys.stdout.isatty() else "query", batch.size):
        if as_json:
            click.echo(answer.to_json())
        if isinstance(answer, Unreadable):
            unreadable += 1
            say(answer.error)
        elif not as_json:
            table.show(answer)
    finish(unreadable)


def _standard_input() -> Iterator[str]:
    """The paths, read as a list's are. Unbuffered, because Python cannot exit while a thread waits on a buffer."""
    from bovw_sft.media.tables import respelled

    stream = sys.stdin.buffer
    for line in chain.from_iterable(map(bytes.splitlines, getattr(stream, "raw", stream))):
        name = os.fsdecode(line.removeprefix(b"\xef\xbb\xbf"))
        if name.strip():
            yield name if os.path.lexists(name) or not os.path.lexists(meant := respelled(name.strip())) else meant


class _Table:
    """A row for each detection, printed as it comes. A video gets rows where what it shows changes."""

    def __init__(self, names: list[str], objects: list[str], mesh: bool) -> None:
        self._name_width = max([_LEAST_NAME_WIDTH, *map(len, names)])
        self._object_width = max(map(len, ["nothing found", *objects]))
        self._header = self._row("image", "object", "score", "inliers", "centre px", "distance" if mesh else "")
        self._tracks: set[int | None] = set()

    def show(self, result: "Result") -> None:
        name, tracks = result.image or "", {detection.track for detection in result.detections}
        if result.frame is not None:
            if result.frame and tracks == self._tracks:
                return
            name, self._tracks = f"{name} {result.time_s:.2f}s", tracks
        if self._header:
            click.echo(self._header)
            self._header = ""
        for cells in [_cells(detection) for detection in result.detections] or [("nothing found",)]:
            click.echo(self._row(name, *cells))

    def _row(self, name: str, found: str, *numbers: str) -> str:
        start = f"{printable(name):<{self._name_width}}  {printable(found):<{self._object_width}}"
        return (start + "".join(f"{cell:>11}" for cell in numbers)).rstrip()


def _cells(detection: "Detection") -> tuple[str, ...]:
    x, y = detection.outline.mean(axis=0)
    cells = [detection.object, f"{detection.score:.3f}", str(detection.inliers), f"{x:.0f},{y:.0f}"]
    if detection.mesh:
        cells.append(f"{(detection.mesh.xyz_mm.mean(axis=0) ** 2).sum() ** 0.5:.0f} mm")
    if detection.same_as:
        cells.append(printable(f"  same as {', '.join(detection.same_as)}"))
    return tuple(cells)
