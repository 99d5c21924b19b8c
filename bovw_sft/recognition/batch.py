"""A query over many inputs: photos side by side and videos one by one, answered in input order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bovw_sft.errors import UnreadableError, UserError
from bovw_sft.lanes import useful_lanes
from bovw_sft.media.files import IMAGE_SUFFIXES, is_folder, walk
from bovw_sft.media.images import read_photo
from bovw_sft.media.video import VIDEO_SUFFIXES, is_video
from bovw_sft.output.artworks import Artworks
from bovw_sft.output.files import write_photo, writing_video
from bovw_sft.output.folder import OutputFolder, Slot
from bovw_sft.parallel import Workers, available_cores, thread_map
from bovw_sft.recognition.optics import GivenCamera
from bovw_sft.recognition.published import Published
from bovw_sft.results import Result, Unreadable
from bovw_sft.store.artifact import suspecting_damage

STANDARD_INPUT = "-"

Answer = Result | Unreadable


@dataclass(frozen=True)
class Settings:
    mesh: bool
    camera: GivenCamera
    artworks: Artworks | None


@dataclass(frozen=True)
class _Task:
    name: str  # as the user gave it
    path: Path
    index: Published
    slot: Slot | None


class Batch:
    """`inputs` are files, folders, or `-`, which stands for each of `lines` as it arrives."""

    def __init__(
        self,
        inputs: Sequence[str],
        lines: Iterable[str],
        work: Path,
        settings: Settings,
        out: Path | None,
        say: Callable[[str], None],
    ) -> None:
        self._lines, self._work, self._settings, self._say = lines, work, settings, say
        self._index = Published.at(work)
        self.objects = self._index.open().objects
        self._complaint = ""
        self._out = OutputFolder(out) if out else None
        self._inputs = [found for name in inputs for found in self._expand(name)]
        if self._out and settings.artworks:
            self._out.protect(settings.artworks.paths())

    @property
    def names(self) -> list[str]:
        """The inputs that are known before any line arrives."""
        return [given for given in self._inputs if isinstance(given, str)]

    @property
    def size(self) -> int | None:
        """How many answers there will be, if that is known."""
        endless = any(name == STANDARD_INPUT or is_video(Path(name)) for name in self.names)
        return None if endless else len(self._inputs)

    def answers(self, jobs: int | None, scheduler: str | None) -> Iterator[Answer]:
        with ExitStack() as stack:
            cluster = stack.enter_context(Workers(jobs, scheduler)) if scheduler else None
            # Writing pictures and a cluster's workers are serial, so there each core takes a photo of its own.
            lanes = 1 if cluster or self._out else useful_lanes(jobs)
            photos = 2 * cluster.size if cluster else -(-(jobs or available_cores()) // lanes)
            work = partial(_answer_photo, self._settings, lanes)

            def answer(task: _Task | Unreadable) -> Iterable[Answer]:
                if isinstance(task, Unreadable):
                    return [task]
                if is_video(task.path):
                    return _answer_video(self._settings, task)  # runs when its turn comes, so no frames pile up
                return list(cluster.map(work, [replace(task, path=task.path.absolute())])) if cluster else [work(task)]

            with suspecting_damage(self._index.path):
                for answers in thread_map(answer, self._tasks(), photos):
                    yield from answers

    def _tasks(self) -> Iterator[_Task | Unreadable]:
        for given in self._inputs:
            if given != STANDARD_INPUT:
                yield self._task(given)
                continue
            for line in filter(None, self._lines):
                self._follow_index()
                yield from map(self._task, self._expand(line))

    def _task(self, given: str | Unreadable) -> _Task | Unreadable:
        if isinstance(given, Unreadable):
            return given
        return _Task(given, Path(given), self._index, self._out.slot(Path(given)) if self._out else None)

    def _expand(self, name: str) -> Sequence[str | Unreadable]:
        """A folder's inputs, less earlier outputs. Any other name stays, so that reading it says what is wrong."""
        path, out = Path(name), self._out
        names = [name]
        if name and name != STANDARD_INPUT and is_folder(path):
            try:
                names = list(map(str, walk(path, IMAGE_SUFFIXES | VIDEO_SUFFIXES, out.path if out else None)))
            except UserError as error:
                return [Unreadable(name, str(error))]
            if not names:
                self._say(f"{name} holds no photos or videos; files that --out wrote count only if they are named")
        if out:
            out.protect(map(Path, names))
        return names

    def _follow_index(self) -> None:
        """Change to a newly published index. One that is missing or damaged does not stop a running service."""
        try:
            index = Published.at(self._work)
            index.open()
        except (UserError, OSError) as error:
            if str(error) != self._complaint:
                self._say(f"Keeping the open index: {error}")
            self._complaint = str(error)
        else:
            self._index, self._complaint = index, ""


def _answer_photo(settings: Settings, lanes: int, task: _Task) -> Answer:
    recogniser = task.index.open()
    try:
        result = recogniser.answer(task.path, settings.mesh or task.slot is not None, settings.camera, lanes)
        if task.slot:
            rgb = read_photo(task.path, colour=True).pixels
            write_photo(task.slot, rgb, result.detections, recogniser.artwork, settings.artworks)
    except UnreadableError as error:
        return Unreadable(task.name, str(error))
    return _as_asked(result, task, settings)


def _answer_video(settings: Settings, task: _Task) -> Iterator[Answer]:
    """A damaged video gives the frames that it has, and then its error."""
    recogniser, failure = task.index.open(), None
    with writing_video(task.slot, recogniser.artwork, settings.artworks) if task.slot else nullcontext() as write:
        try:
            for frame, result in recogniser.answer_video(task.path, settings.mesh or bool(write), settings.camera):
                if write:
                    write(frame.rgb(), frame.time_s, result.detections)
                yield _as_asked(result, task, settings)
        except UnreadableError as error:
            failure = Unreadable(task.name, str(error))
    if failure:
        yield failure


def _as_asked(result: Result, task: _Task, settings: Settings) -> Result:
    """Under the name that was given, and without the meshes if only the outputs needed them."""
    detections = result.detections if settings.mesh else tuple(replace(it, mesh=None) for it in result.detections)
    return replace(result, image=task.name, detections=detections)
