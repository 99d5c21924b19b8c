"""Everything that is written for one photo or video."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import cv2
import numpy as np

from bovw_sft.media.images import photo_from_array
from bovw_sft.media.video import VideoWriter
from bovw_sft.output.annotation import annotate
from bovw_sft.output.artworks import Artworks
from bovw_sft.output.folder import Slot, page_label
from bovw_sft.output.mapping import flat_size_px, flatten
from bovw_sft.output.overlay import lay_on, measure_light
from bovw_sft.results import Detection

Pages = Callable[[str], np.ndarray]  # an object's RGB picture, by id

_JPEG_QUALITY = 92
_LONGEST_JPEG_PX = 65_500  # libjpeg's limit, which a scrolling screenshot can pass


def write_photo(
    slot: Slot, rgb: np.ndarray, detections: Sequence[Detection], pages: Pages, artworks: Artworks | None
) -> None:
    """`rgb` is the photo at full size, and the detections have meshes."""
    from bovw_sft.output.model import to_glb  # here, because trimesh is slow to import

    slot.write("annotated.jpg", _jpeg(annotate(rgb, detections)))
    for place, detection in enumerate(detections, 1):
        if mesh := detection.mesh:
            label = page_label(place, detection.object)
            flat, _ = flatten(rgb, mesh.simple or mesh, flat_size_px(mesh.simple or mesh, detection.size_mm))
            slot.write(f"{label}.flat.jpg", _jpeg(flat))
            slot.write(f"{label}.glb", to_glb(mesh.on_page(), detection.size_mm, pages(detection.object)))
    if artworks:
        slot.write("overlay.jpg", _jpeg(overlaid(rgb, detections, pages, artworks)))
    slot.close()


def _jpeg(rgb: np.ndarray) -> bytes:
    """The pixels are used up: a large photo would take far more memory if they were copied."""
    if max(rgb.shape) > _LONGEST_JPEG_PX:
        rgb = photo_from_array(rgb, colour=True, max_side_px=_LONGEST_JPEG_PX).pixels
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR, dst=rgb)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


@contextmanager
def writing_video(
    slot: Slot, pages: Pages, artworks: Artworks | None
) -> Iterator[Callable[[np.ndarray, float, Sequence[Detection]], None]]:
    """Yield a function that takes each full-size frame, its time and its detections. No frames make no files."""
    writers: dict[str, VideoWriter] = {}
    with ExitStack() as stack:

        def add(suffix: str, rgb: np.ndarray, time_s: float) -> None:
            if suffix not in writers:
                writers[suffix] = stack.enter_context(VideoWriter(stack.enter_context(slot.writing(suffix))))
            writers[suffix].write(rgb, time_s)

        def write(rgb: np.ndarray, time_s: float, detections: Sequence[Detection]) -> None:
            add("annotated.mp4", annotate(rgb, detections), time_s)
            if artworks:
                add("overlay.mp4", overlaid(rgb, detections, pages, artworks), time_s)

        yield write
    if writers:
        slot.close()


def overlaid(rgb: np.ndarray, detections: Sequence[Detection], pages: Pages, artworks: Artworks) -> np.ndarray:
    """A copy of the photo with artwork on its pages, the nearest last."""
    canvas = rgb.copy()
    meshes = [(detection.mesh.simple or detection.mesh, detection) for detection in detections if detection.mesh]
    for mesh, detection in sorted(meshes, key=lambda pair: -pair[0].xyz_mm[:, 2].mean()):
        if (artwork := artworks.of(detection)) is not None:
            lay_on(canvas, mesh, artwork, measure_light(rgb, mesh, pages(detection.object)))
    return canvas
