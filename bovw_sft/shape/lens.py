"""Which camera took a photo, and reconstruction through a lens that distorts."""

from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from bovw_sft.errors import UnreadableError
from bovw_sft.geometry import Camera
from bovw_sft.shape.reconstruct import reconstruct
from bovw_sft.shape.sighting import Shape, Sighting

ASSUMED_FOCAL_IN_DIAGONALS = 28 / np.hypot(36, 24)  # a 28 mm lens on 35 mm film, as on phones and webcams
_ASPECT_TOLERANCE = 0.005  # resizing rounds each side to whole pixels
_MAP_STEP_PX = 8  # distortion is so smooth that a map this coarse is right to a hundredth of a pixel
_WIDEST_TANGENT = 3.0  # 72 degrees from the axis: beyond it a pinhole picture stretches without bound
_CANVAS_MARGIN = 0.5  # of the photo's size on each side, the most that straightening may add
_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-6)

Source = Literal["given", "exif", "estimated", "assumed"]


@dataclass(frozen=True)
class Calibration:
    """A camera as it was calibrated."""

    camera: Camera
    distortion: tuple[float, ...] = ()  # in OpenCV's order: k1, k2, p1, p2, k3 and so on
    size_px: tuple[int, int] | None = None  # width and height of the calibration's pictures, if the file says
    fisheye: bool = False  # then `distortion` is the four coefficients of OpenCV's fisheye model


@dataclass(frozen=True)
class Lens:
    """A photo's camera, and how it is known."""

    camera: Camera
    source: Source
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    def resized(self, size_px: tuple[int, int], new_size_px: tuple[int, int]) -> "Lens":
        """The lens of the same picture resampled from one (width, height) to another."""
        x, y = new_size_px[0] / size_px[0], new_size_px[1] / size_px[1]
        old = self.camera
        return replace(self, camera=Camera(old.fx * x, old.fy * y, (old.cx + 0.5) * x - 0.5, (old.cy + 0.5) * y - 0.5))

    @property
    def distorts(self) -> bool:
        return self.fisheye or any(self.distortion)

    def project(self, xyz_mm: np.ndarray) -> np.ndarray:
        """Camera-frame points (N, 3) to pixels (N, 2) of the photo as it was taken."""
        if not self.distorts:
            return self.camera.project(xyz_mm)
        rays = (xyz_mm[:, :2] / xyz_mm[:, 2:]).astype(np.float64)
        # Outside the calibrated field a polynomial turns back, and would put far points inside the picture.
        scale = np.maximum(np.linalg.norm(rays, axis=1, keepdims=True) / self._field(), 1)
        return self._distorted(rays / scale) * scale * (self.camera.fx, self.camera.fy) + self._centre

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """The sightlines (N, 3), with z = 1, of pixels (N, 2) of the photo as it was taken."""
        points = (pixels - self._centre) / (self.camera.fx, self.camera.fy)
        if self.distorts:
            undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
            points = undistort(points[:, None], np.eye(3), np.array(self.distortion), criteria=_UNTIL).reshape(-1, 2)
            points *= np.minimum(self._field() / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12), 1)
        return np.column_stack([points, np.ones(len(points))])

    def reconstruct(self, sighting: Sighting) -> tuple[Shape, "Lens"]:
        """The shape, with its pixels in the photo as it was taken, and this lens or the one estimated in its place."""
        if self.distorts:
            return self._through_distortion(sighting), self
        shape = reconstruct(sighting, self.camera, estimate_focal=self.source == "assumed")
        return shape, Lens(shape.camera, "estimated") if shape.focal_estimated else self

    def _through_distortion(self, sighting: Sighting) -> Shape:
        """Reconstruct in a straightened copy of the photo, large enough to keep its corners."""
        size = np.array(sighting.photo.shape[::-1])
        rim = (size - 1) * np.array([(x, y) for x in (0, 0.5, 1) for y in (0, 0.5, 1)])
        reached = np.clip(self.camera.project(self.rays(rim)), -_CANVAS_MARGIN * size, (1 + _CANVAS_MARGIN) * size)
        corner = np.floor(reached.min(0))
        pinhole = Lens(replace(self.camera, cx=self.camera.cx - corner[0], cy=self.camera.cy - corner[1]), self.source)
        cols, rows = (int(cells) for cells in (reached.max(0) - corner) // _MAP_STEP_PX + 2)
        centres = (np.mgrid[:rows, :cols][::-1].reshape(2, -1).T + 0.5) * _MAP_STEP_PX - 0.5
        coarse = self.project(pinhole.rays(centres)).reshape(rows, cols, 2).astype(np.float32)
        xs, ys = (cv2.resize(coarse[..., axis], None, fx=_MAP_STEP_PX, fy=_MAP_STEP_PX) for axis in range(2))
        straightened = replace(
            sighting,
            photo=cv2.remap(sighting.photo, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE),
            pixels=pinhole.project(self.rays(sighting.pixels)),
            warp=lambda uv: pinhole.project(self.rays(sighting.warp(uv))),
        )
        shape = reconstruct(straightened, pinhole.camera)
        pixels = self.project(shape.surface.xyz_mm)
        inside = ((pixels >= -0.5) & (pixels <= size - 0.5)).all(1)
        return Shape(shape.surface, pixels, shape.visible & inside, self.camera, False)

    @property
    def _centre(self) -> np.ndarray:
        return np.array([self.camera.cx, self.camera.cy])

    def _distorted(self, rays: np.ndarray) -> np.ndarray:
        coefficients, zero = np.array(self.distortion), np.zeros(3)
        if self.fisheye:
            return cv2.fisheye.distortPoints(rays[:, None], np.eye(3), coefficients).reshape(-1, 2)
        points = np.column_stack([rays, np.ones(len(rays))])
        return cv2.projectPoints(points, zero, zero, np.eye(3), coefficients)[0].reshape(-1, 2)

    def _field(self) -> float:
        """The tangent of the widest angle up to which the distortion still moves outwards."""
        tangents = np.linspace(0, _WIDEST_TANGENT, 151)
        radii = self._distorted(np.column_stack([tangents, np.zeros_like(tangents)]))[:, 0]
        return float(tangents[max(int(np.append(np.diff(radii) <= 0, True).argmax()), 1)])


def choose_lens(
    size_px: tuple[int, int], given: Calibration | Camera | float | None = None, exif_focal_px: float | None = None
) -> Lens:
    """The lens of an upright photo of this (width, height): what the user gave, else EXIF's, else an assumption.

    `given` is a calibration, intrinsics or a focal length in pixels. A calibration is scaled to a resized photo, and
    raises UnreadableError for a photo of another shape, whose crop or rotation cannot be known.
    """
    width, height = size_px
    if isinstance(given, Calibration):
        made_for = given.size_px or size_px
        if abs(made_for[0] * height / (made_for[1] * width) - 1) > _ASPECT_TOLERANCE:
            raise UnreadableError(
                f"the picture is {width}x{height} but the calibration is for {made_for[0]}x{made_for[1]}; "
                "calibrate with pictures of the same shape and orientation"
            )
        return Lens(given.camera, "given", given.distortion, given.fisheye).resized(made_for, size_px)
    if isinstance(given, Camera):
        return Lens(given, "given")
    focal_px = float(given or exif_focal_px or ASSUMED_FOCAL_IN_DIAGONALS * np.hypot(width, height))
    source: Source = "given" if given else "exif" if exif_focal_px else "assumed"
    return Lens(Camera(focal_px, focal_px, (width - 1) / 2, (height - 1) / 2), source)
