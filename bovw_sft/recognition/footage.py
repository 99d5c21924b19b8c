"""The results for one video: tracked pages, steady meshes, and a focal length that all its frames inform."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from bovw_sft.media.images import Photo
from bovw_sft.recognition.optics import GivenCamera, lens_of
from bovw_sft.recognition.reporting import Reporter
from bovw_sft.recognition.tracker import Track, Tracker
from bovw_sft.results import Mesh, Result
from bovw_sft.shape.lens import Lens
from bovw_sft.tracking.steady import steadied_mesh

_FIRST_ESTIMATES = 5  # of the focal length, made in frames that follow one another
_ESTIMATE_EVERY = 15  # frames, after those
_KEPT_ESTIMATES = 31  # the focal length is their median


class Footage:
    """Answers the frames of one video, in order."""

    def __init__(self, reporter: Reporter, name: str | None, mesh: bool, camera: GivenCamera) -> None:
        self._reporter, self._name, self._mesh, self._camera = reporter, name, mesh, camera
        self._tracker = Tracker(reporter.matcher, thorough=mesh)
        self._frame = 0
        self._size_px = (0, 0)
        self._estimates: deque[Lens] = deque(maxlen=_KEPT_ESTIMATES)
        self._meshes: dict[int, Mesh] = {}  # of the last frame, by track
        self._lens: Lens | None = None

    def answer(self, photo: Photo, time_s: float | None, started_ms: float) -> Result:
        """`started_ms` is by `now_ms`, from before the frame was decoded."""
        if (photo.width, photo.height) != self._size_px:
            self._size_px = photo.width, photo.height
            self._estimates.clear()
        tracks = self._tracker.step(photo.pixels)
        lens = lens_of(self._name, photo, self._camera)
        meshes = None
        if self._mesh:
            meshes, lens = self._fit(photo, tracks, lens)
            meshes = self._steadied(tracks, meshes, lens)
        placements = [replace(track.placement, warp=track.warp) for track in tracks]
        result = self._reporter.describe(self._name, photo, placements, lens, meshes, started_ms)
        self._frame += 1
        return replace(result, frame=self._frame - 1, time_s=time_s)

    def _fit(self, photo: Photo, tracks: Sequence[Track], lens: Lens) -> tuple[list[Mesh], Lens]:
        placements, fitted = [track.placement for track in tracks], None
        if lens.source == "assumed" and (len(self._estimates) < _FIRST_ESTIMATES or self._frame % _ESTIMATE_EVERY == 0):
            fitted = self._reporter.shapes(photo, placements, lens)
            if fitted[1].source == "estimated":
                self._estimates.append(fitted[1])
        if self._estimates:
            lens = sorted(self._estimates, key=lambda it: it.camera.fx)[len(self._estimates) // 2]
        return fitted if fitted and fitted[1] == lens else self._reporter.shapes(photo, placements, lens)

    def _steadied(self, tracks: Sequence[Track], meshes: Sequence[Mesh], lens: Lens) -> list[Mesh]:
        last = self._meshes if lens == self._lens else {}
        pairs = zip((track.id for track in tracks), meshes, strict=True)
        self._meshes = {key: steadied_mesh(last[key], mesh) if key in last else mesh for key, mesh in pairs}
        self._lens = lens
        return list(self._meshes.values())
