"""The recogniser: an open index that answers photos."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike, fspath
from pathlib import Path

import numpy as np

from bovw_sft.blas import one_blas_thread
from bovw_sft.errors import UserError
from bovw_sft.features.sift import enlarged, extract
from bovw_sft.lanes import useful_lanes, using_lanes
from bovw_sft.media.images import photo_from_array, read_photo
from bovw_sft.media.video import Frame, read_video
from bovw_sft.recognition.clock import now_ms
from bovw_sft.recognition.footage import Footage
from bovw_sft.recognition.index import Index
from bovw_sft.recognition.matcher import Matcher
from bovw_sft.recognition.optics import GivenCamera, given_camera, lens_of
from bovw_sft.recognition.placement import Placement
from bovw_sft.recognition.reporting import Reporter
from bovw_sft.results import Result
from bovw_sft.store.artifact import open_artifact, suspecting_damage
from bovw_sft.store.seal import DamagedError


def index_file(path: str | PathLike) -> Path:
    """The index of a work folder, or the file itself."""
    file = Path(path, "index.h5") if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise UserError(f"there is no index at {file}; check the path, or build one: bovw-sft train PAGES --work DIR")
    return file


def open_index(path: str | PathLike) -> "Recogniser":
    """Open a work folder or its `index.h5`. The recogniser keeps that version when a newer one is published."""
    file = index_file(path)
    with suspecting_damage(file), open_artifact(file, "index", verify=False) as stored:
        try:
            index = stored.load(Index, mapped=True)
        except (KeyError, OSError, ValueError) as error:
            raise DamagedError(file) from error
    if not index.model.addresses_are_sound():
        raise DamagedError(file)
    return Recogniser(index)


class Recogniser:
    """Finds a catalogue's objects in pictures. One recogniser may be called from several threads at once."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self.matcher = Matcher(index.model)
        self.reporter = Reporter(index, self.matcher)
        self.max_side_px = index.model.config.query.max_side_px

    @property
    def objects(self) -> list[str]:
        """The catalogue's ids, sorted."""
        return sorted(self.index.listing.ids)

    def recognise(
        self,
        image: str | PathLike | np.ndarray,
        *,
        mesh: bool = False,
        focal: float | None = None,
        intrinsics: Sequence[float] | None = None,
        calibration: str | PathLike | None = None,
    ) -> Result:
        """Find the objects in an image file, or in an upright grey (H, W), RGB (H, W, 3) or RGBA (H, W, 4) array.

        With `mesh`, each detection also gets its 3D shape. The camera is `focal` in pixels, `intrinsics` (fx, fy, cx,
        cy), an OpenCV `calibration` file, or else EXIF's, an estimate or an assumption. A file that cannot be used
        raises UnreadableError, and any other mistake UserError.
        """
        return self.answer(image, mesh, given_camera(focal, intrinsics, calibration), useful_lanes())

    def track(
        self,
        frames: str | PathLike | Iterable[np.ndarray],
        *,
        mesh: bool = False,
        focal: float | None = None,
        intrinsics: Sequence[float] | None = None,
        calibration: str | PathLike | None = None,
    ) -> Iterator[Result]:
        """Yield a result for each frame of a video file, or for each array, with a `track` id on every detection.

        The options are those of `recognise`. A frame is taken only when its result is asked for, so `frames` may be
        a live camera. Arrays have no `time_s`.
        """
        camera = given_camera(focal, intrinsics, calibration)
        if isinstance(frames, str | PathLike):
            return (result for _, result in self.answer_video(frames, mesh, camera))
        return self._answer_arrays(frames, Footage(self.reporter, None, mesh, camera))

    def artwork(self, object_id: str) -> np.ndarray:
        """The index's own small RGB picture (H, W, 3) of an object."""
        listing = self.index.listing
        if object_id not in listing.ids:
            raise UserError(f"the index has no object {object_id!r}; give one of its `objects`")
        return self.index.model.gallery.picture(int(listing.numbers[listing.ids.index(object_id)]), colour=True)

    def answer(self, image: str | PathLike | np.ndarray, mesh: bool, camera: GivenCamera, lanes: int) -> Result:
        """As `recognise`, with the camera options already read, on so many threads."""
        started_ms = now_ms()
        if isinstance(image, str | PathLike):
            name, photo = fspath(image), read_photo(fspath(image), max_side_px=self.max_side_px)
        else:
            name, photo = None, photo_from_array(image, max_side_px=self.max_side_px)
        model, lens = self.index.model, lens_of(name, photo, camera)
        grey = enlarged(photo.pixels, model.config.extract)
        with using_lanes(lanes), one_blas_thread():
            found = self.matcher.detect(grey, extract(grey, model.config.extract))
            placements = [Placement.of(it, model.gallery.extent(it.number), grey.shape) for it in found]
            meshes, lens = self.reporter.shapes(photo, placements, lens) if mesh else (None, lens)
        return self.reporter.describe(name, photo, placements, lens, meshes, started_ms)

    def answer_video(self, path: str | PathLike, mesh: bool, camera: GivenCamera) -> Iterator[tuple[Frame, Result]]:
        """Each frame of a video file, with its result."""
        footage = Footage(self.reporter, fspath(path), mesh, camera)
        started_ms = now_ms()
        for frame in read_video(fspath(path)):
            yield frame, footage.answer(frame.photo(self.max_side_px), frame.time_s, started_ms)
            started_ms = now_ms()

    def _answer_arrays(self, frames: Iterable[np.ndarray], footage: Footage) -> Iterator[Result]:
        for frame in frames:
            started_ms = now_ms()
            yield footage.answer(photo_from_array(frame, max_side_px=self.max_side_px), None, started_ms)
