"""The recogniser: an open index that answers photos."""

import json
import threading
import time
from collections.abc import Sequence
from dataclasses import astuple
from os import PathLike, fspath
from pathlib import Path

import numpy as np

from bovw_sft.errors import UnreadableError, UserError
from bovw_sft.features.sift import enlarged, extract
from bovw_sft.media.images import Photo, photo_from_array, read_photo
from bovw_sft.recognition.index import Index
from bovw_sft.recognition.matcher import Matcher
from bovw_sft.recognition.optics import GivenCamera, fit_meshes, given_camera
from bovw_sft.recognition.placement import Placement, mesh_outline
from bovw_sft.results import Detection, Mesh, PhotoCamera, Result
from bovw_sft.shape.lens import Lens, choose_lens
from bovw_sft.store.artifact import open_artifact
from bovw_sft.store.seal import DamagedError

_REHEARSALS = 4  # pages to try, should the first ones be too plain to recognise
_REHEARSAL_MARGIN_PX = 24


def index_file(path: str | PathLike) -> Path:
    """The index of a work folder, or the file itself."""
    file = Path(path, "index.h5") if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise UserError(f"there is no index at {file}; check the path, or build one: bovw-sft train PAGES --work DIR")
    return file


def open_index(path: str | PathLike) -> "Recogniser":
    """Open a work folder or its `index.h5`. The recogniser keeps that version when a newer one is published."""
    file = index_file(path)
    with open_artifact(file, "index", verify=False) as stored:
        try:
            return Recogniser(stored.load(Index, mapped=True))
        except (KeyError, OSError, ValueError) as error:
            raise DamagedError(file) from error


class Recogniser:
    """Finds a catalogue's objects in pictures. One recogniser may be called from several threads at once."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self.matcher = Matcher(index.model)
        self.max_side_px = index.model.config.query.max_side_px
        self._rehearsed: set[bool] = set()
        self._rehearsing = threading.Lock()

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
        return self.answer(image, mesh, given_camera(focal, intrinsics, calibration))

    def artwork(self, object_id: str) -> np.ndarray:
        """The index's own small RGB picture (H, W, 3) of an object."""
        listing = self.index.listing
        if object_id not in listing.ids:
            raise UserError(f"the index has no object {object_id!r}; give one of its `objects`")
        return self.index.model.gallery.picture(int(listing.numbers[listing.ids.index(object_id)]), colour=True)

    def answer(self, image: str | PathLike | np.ndarray, mesh: bool, camera: GivenCamera) -> Result:
        """As `recognise`, with the camera options already read."""
        self.rehearse(mesh)
        started = time.perf_counter()
        if isinstance(image, str | PathLike):
            name, photo = fspath(image), read_photo(fspath(image), max_side_px=self.max_side_px)
        else:
            name, photo = None, photo_from_array(image, max_side_px=self.max_side_px)
        lens = lens_of(name, photo, camera)
        return self.describe(name, photo, self.locate(photo.pixels), lens, mesh, started)

    def locate(self, grey: np.ndarray) -> list[Placement]:
        """The pages in a grey picture, best first."""
        model = self.index.model
        grey = enlarged(grey, model.config.extract)
        found = self.matcher.detect(grey, extract(grey, model.config.extract))
        return [Placement.of(candidate, model.gallery.extent(candidate.number), grey.shape) for candidate in found]

    def describe(
        self, name: str | None, photo: Photo, placements: Sequence[Placement], lens: Lens, mesh: bool, started: float
    ) -> Result:
        """Put names, sizes and, with `mesh`, shapes to a photo's pages. `started` is by `time.perf_counter`."""
        meshes: Sequence[Mesh | None] = [None] * len(placements)
        if mesh:
            meshes, lens = fit_meshes(photo, placements, lens, self._page)
        full_size = [placement.resized((photo.height, photo.width)) for placement in placements]
        detections = tuple(map(self._detection, full_size, meshes))
        fx, fy, cx, cy = map(float, astuple(lens.camera))
        camera = PhotoCamera(fx, fy, cx, cy, lens.source, lens.distortion, lens.fisheye)
        return Result(name, photo.width, photo.height, 1000 * (time.perf_counter() - started), camera, detections)

    def rehearse(self, mesh: bool) -> None:
        """Recognise one of the index's own pictures, once, so that no photo's time includes loading compiled code."""
        if mesh in self._rehearsed:
            return
        with self._rehearsing:
            for number in range(min(_REHEARSALS, len(self.index.model.contents))):
                if mesh in self._rehearsed:
                    break
                photo = photo_from_array(np.pad(self.matcher.picture(number), _REHEARSAL_MARGIN_PX))
                if placements := self.locate(photo.pixels):
                    self.describe(None, photo, placements, lens_of(None, photo, None), mesh, 0.0)
                    self._rehearsed |= {False, mesh}
            self._rehearsed.add(mesh)

    def _page(self, number: int) -> tuple[np.ndarray, tuple[float, float]]:
        return self.matcher.picture(number), self._size_mm(number)

    def _size_mm(self, number: int) -> tuple[float, float]:
        width_mm, height_mm = self.index.listing.sizes_mm[self.index.listing.rows(number)[0]].tolist()
        return width_mm, height_mm

    def _detection(self, placement: Placement, mesh: Mesh | None) -> Detection:
        listing = self.index.listing
        row, *others = listing.rows(placement.number)
        return Detection(
            listing.ids[row],
            placement.score,
            placement.inliers,
            mesh_outline(mesh, mesh.pixels) if mesh else placement.outline(),
            self._size_mm(placement.number),
            listing.size_sources[row],
            tuple(listing.ids[other] for other in others),
            json.loads(listing.metadata[row]),
            mesh,
            placement.track,
        )


def lens_of(name: str | None, photo: Photo, camera: GivenCamera) -> Lens:
    """The photo's lens before any estimate. A calibration that does not suit it is an error that names the file."""
    try:
        return choose_lens((photo.width, photo.height), camera, photo.focal_px)
    except UnreadableError as error:
        raise UnreadableError(f"{name}: {error}" if name else str(error)) from None
