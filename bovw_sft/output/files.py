"""Everything that is written for one photo."""

from collections.abc import Callable, Sequence

import numpy as np

from bovw_sft.media.images import encode_jpeg
from bovw_sft.output.annotation import annotate
from bovw_sft.output.artworks import Artworks
from bovw_sft.output.folder import Slot, page_label
from bovw_sft.output.mapping import flat_size_px, flatten
from bovw_sft.output.model import to_glb
from bovw_sft.output.overlay import lay_on, measure_light
from bovw_sft.results import Detection

Pages = Callable[[str], np.ndarray]  # an object's RGB picture, by id

_JPEG_QUALITY = 92


def write_photo(
    slot: Slot, rgb: np.ndarray, detections: Sequence[Detection], pages: Pages, artworks: Artworks | None
) -> None:
    """`rgb` is the photo at full size, and the detections have meshes."""
    slot.write("annotated.jpg", encode_jpeg(annotate(rgb, detections), _JPEG_QUALITY))
    for place, detection in enumerate(detections, 1):
        if mesh := detection.mesh:
            label = page_label(place, detection.object)
            flat, _ = flatten(rgb, mesh, flat_size_px(mesh, detection.size_mm))
            slot.write(f"{label}.flat.jpg", encode_jpeg(flat, _JPEG_QUALITY))
            slot.write(f"{label}.glb", to_glb(mesh, detection.size_mm, pages(detection.object)))
    if artworks:
        slot.write("overlay.jpg", encode_jpeg(overlaid(rgb, detections, pages, artworks), _JPEG_QUALITY))
    slot.close()


def overlaid(rgb: np.ndarray, detections: Sequence[Detection], pages: Pages, artworks: Artworks) -> np.ndarray:
    """A copy of the photo with artwork on its pages, the nearest last."""
    canvas = rgb.copy()
    meshes = [(detection.mesh, detection) for detection in detections if detection.mesh]
    for mesh, detection in sorted(meshes, key=lambda pair: -pair[0].xyz_mm[:, 2].mean()):
        if (artwork := artworks.of(detection)) is not None:
            lay_on(canvas, mesh, artwork, measure_light(rgb, mesh, pages(detection.object)))
    return canvas
