"""What the user says about the camera, and the 3D shapes of a photo's pages in that one camera."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from bovw_sft.errors import UnreadableError, UserError
from bovw_sft.geometry import Camera
from bovw_sft.lanes import each
from bovw_sft.media.calibration import Calibration, read_calibration
from bovw_sft.media.images import Photo
from bovw_sft.meshes.form import Form
from bovw_sft.recognition.forms import shaped
from bovw_sft.recognition.placement import Placement, rescaled
from bovw_sft.results import Mesh
from bovw_sft.shape.lens import Lens, choose_lens
from bovw_sft.shape.sighting import Shape, Sighting

GivenCamera = Calibration | Camera | float | None

FOCAL_RANGE_PX = (50.0, 1e6)  # below it a length is in millimetres or in picture widths


def given_camera(
    focal: float | None, intrinsics: Sequence[float] | None, calibration: str | PathLike | None
) -> GivenCamera:
    """Check and read the one camera option that is set, if any is."""
    if sum(option is not None for option in (focal, intrinsics, calibration)) > 1:
        raise UserError("focal, intrinsics and calibration each describe the camera; give only one")
    if calibration is not None:
        return read_calibration(Path(calibration))
    if intrinsics is not None:
        if np.shape(intrinsics) != (4,) or not np.isfinite(intrinsics).all():
            raise UserError("the intrinsics must be four finite numbers; give fx, fy, cx and cy in pixels")
        fx, fy, cx, cy = map(float, intrinsics)
        return Camera(_focal_px(fx), _focal_px(fy), cx, cy)
    return None if focal is None else _focal_px(focal)


def _focal_px(focal: float) -> float:
    low, high = FOCAL_RANGE_PX
    if not low <= focal <= high:
        raise UserError(
            f"a focal length of {focal:g} is impossible; give {low:g} to {high:.0f} pixels, not millimetres"
        )
    return float(focal)


def lens_of(name: str | None, photo: Photo, camera: GivenCamera) -> Lens:
    """The photo's lens before any estimate. A calibration that does not suit it is an error that names the file."""
    try:
        return choose_lens((photo.width, photo.height), camera, photo.focal_px)
    except UnreadableError as error:
        raise UnreadableError(f"{name}: {error}" if name else str(error)) from None


def fit_meshes(
    photo: Photo,
    placements: Sequence[Placement],
    lens: Lens,
    page: Callable[[int], tuple[np.ndarray, tuple[float, float], Form | None]],
) -> tuple[list[Mesh], Lens]:
    """A mesh for each placement, and their one lens. `page` gives an object's grey picture, size in mm and form.

    An unknown focal length is estimated from the largest page that allows it, and then holds for the others.
    """
    shape, full_px = photo.pixels.shape, (photo.width, photo.height)
    own_px = (shape[1], shape[0])
    sightings = []
    for placement in (it.resized(shape) for it in placements):
        picture, size_mm, form = page(placement.number)
        sighting = Sighting(photo.pixels, picture, None, size_mm, placement.uv, placement.pixels, placement.warp)
        sightings.append(shaped(sighting, form))
    order = sorted(range(len(sightings)), key=lambda n: -np.ptp(sightings[n].pixels, axis=0).prod())
    working = lens.resized(full_px, own_px)
    shapes: dict[int, Shape] = {}
    for n in order:
        if working.source != "assumed":
            break
        fitted, used = working.reconstruct(sightings[n])
        if used.source != working.source:
            working, lens, shapes = used, used.resized(own_px, full_px), {}
        shapes[n] = fitted
    pending = [n for n in order if n not in shapes]
    shapes.update(zip(pending, each(lambda n: working.reconstruct(sightings[n])[0], pending), strict=True))
    return [
        Mesh(it.surface.uv, it.surface.faces, it.surface.xyz_mm, rescaled(it.pixels, shape, full_px[::-1]), it.visible)
        for _, it in sorted(shapes.items())
    ], lens
