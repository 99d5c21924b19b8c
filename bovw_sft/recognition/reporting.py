"""From the pages that were placed in a photo to its result, with names, sizes and 3D shapes."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from itertools import repeat

from bovw_sft.media.images import Photo
from bovw_sft.recognition.clock import now_ms
from bovw_sft.recognition.forms import finished
from bovw_sft.recognition.index import Index
from bovw_sft.recognition.matcher import Matcher
from bovw_sft.recognition.optics import fit_meshes
from bovw_sft.recognition.placement import Placement
from bovw_sft.results import Detection, Mesh, PhotoCamera, Result
from bovw_sft.shape.lens import Lens


@dataclass(frozen=True)
class Reporter:
    """Serves photos and video frames alike."""

    index: Index
    matcher: Matcher  # for its pictures and forms

    def shapes(self, photo: Photo, placements: Sequence[Placement], lens: Lens) -> tuple[list[Mesh], Lens]:
        """The pages in 3D, and the lens that they share."""
        return fit_meshes(
            photo, placements, lens, lambda n: (self.matcher.picture(n), self._size_mm(n), self.matcher.form(n))
        )

    def describe(
        self,
        name: str | None,
        photo: Photo,
        placements: Sequence[Placement],
        lens: Lens,
        meshes: Sequence[Mesh] | None,
        started_ms: float,
    ) -> Result:
        """Put names and sizes to a photo's pages. `started_ms` is by `now_ms`."""
        full_size = [placement.resized((photo.height, photo.width)) for placement in placements]
        detections = tuple(map(self._detection, full_size, meshes or repeat(None), repeat(lens)))
        fx, fy, cx, cy = map(float, astuple(lens.camera))
        camera = PhotoCamera(fx, fy, cx, cy, lens.source, lens.distortion, lens.fisheye)
        return Result(name, photo.width, photo.height, now_ms() - started_ms, camera, detections)

    def _size_mm(self, number: int) -> tuple[float, float]:
        width_mm, height_mm = self.index.listing.sizes_mm[self.index.rows(number)[0]].tolist()
        return width_mm, height_mm

    def _detection(self, placement: Placement, mesh: Mesh | None, lens: Lens) -> Detection:
        listing = self.index.listing
        row, *others = self.index.rows(placement.number)
        size_mm = self._size_mm(placement.number)
        outline, mesh = finished(placement, mesh, self.matcher.form(placement.number), size_mm, lens)
        return Detection(
            listing.ids[row],
            placement.score,
            placement.inliers,
            outline,
            size_mm,
            listing.size_sources[row],
            tuple(listing.ids[other] for other in others),
            json.loads(listing.metadata[row]),
            mesh,
            placement.track,
        )
