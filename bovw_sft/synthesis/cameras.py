"""Random cameras, spread evenly over size and tilt."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from bovw_sft.config import ViewSettings
from bovw_sft.geometry import Camera, Surface

_FOCAL_IN_FRAMES = (0.65, 1.5)  # of the frame's long side: 23 to 54 mm lenses in 35 mm terms
_MIN_DISTANCE_IN_SIDES = 1.2  # no point of a page is over 0.71 long sides from its centre, so all stay in front
_TILT_POWER = 0.7  # under 1 favours steep tilts, as directions drawn evenly over a sphere do
_GOLDEN, _SILVER = (5**0.5 - 1) / 2, 2**0.5 - 1  # irrational steps, whose multiples fill a range most evenly


@dataclass(frozen=True)
class Viewpoint:
    """How an object is turned to the line of sight, and how large it looks."""

    size_px: float  # the object's long side, were it flat, central and facing the camera
    tilt_rad: float
    tilt_axis_rad: float  # in the page's plane
    roll_rad: float


def spread_viewpoints(count: int, settings: ViewSettings, rng: np.random.Generator) -> list[Viewpoint]:
    """One viewpoint in each of `count` bands of size and of tilt, paired along a lattice, in random order."""
    index = np.arange(count)
    size = (index + rng.random(count)) / count
    tilt = (((index * _GOLDEN + rng.random()) % 1).argsort().argsort() + rng.random(count)) / count
    size_px = settings.min_size_px * (settings.max_size_px / settings.min_size_px) ** size
    tilt_rad = np.radians(settings.max_tilt_deg) * tilt**_TILT_POWER
    # Opposite axes foreshorten alike, so the even spread is over half a turn.
    axis_rad = np.pi * ((index * _SILVER + rng.random()) % 1 + rng.integers(2, size=count))
    roll_rad = rng.uniform(0, 2 * np.pi, count)
    return [Viewpoint(size_px[i], tilt_rad[i], axis_rad[i], roll_rad[i]) for i in rng.permutation(count)]


def random_camera(frame_px: tuple[int, int], size_px: float, rng: np.random.Generator) -> Camera:
    """A camera for a frame (width, height), with a lens long enough to stand clear of an object of `size_px`."""
    focal_px = max(max(frame_px) * rng.uniform(*_FOCAL_IN_FRAMES), _MIN_DISTANCE_IN_SIDES * size_px)
    return Camera(focal_px, focal_px, (frame_px[0] - 1) / 2, (frame_px[1] - 1) / 2)


def place(surface: Surface, long_side_mm: float, viewpoint: Viewpoint, camera: Camera, at_px: np.ndarray) -> Surface:
    """Move a surface that is centred on the origin into the camera frame, with its centre seen at `at_px` (2,)."""
    axis = np.array([np.cos(viewpoint.tilt_axis_rad), np.sin(viewpoint.tilt_axis_rad), 0])
    x, y = (at_px - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    off_axis = np.hypot(x, y)
    aim = np.array([-y, x, 0]) * (np.arctan(off_axis) / off_axis if off_axis else 0)
    aiming, roll, tilt = Rotation.from_rotvec([aim, [0, 0, viewpoint.roll_rad], axis * viewpoint.tilt_rad]).as_matrix()
    centre_mm = np.array([x, y, 1]) * camera.fx * long_side_mm / viewpoint.size_px
    return replace(surface, xyz_mm=(surface.xyz_mm @ (aiming @ roll @ tilt).T + centre_mm).astype(np.float32))


def place_in_frame(
    surface: Surface,
    long_side_mm: float,
    viewpoint: Viewpoint,
    camera: Camera,
    frame_px: tuple[int, int],
    overhang: float,
    rng: np.random.Generator,
) -> Surface:
    """Place a surface anywhere in the frame, which it may leave by about `overhang` of its extent."""
    middle_px = np.array([camera.cx, camera.cy])
    xy_px = camera.project(place(surface, long_side_mm, viewpoint, camera, middle_px).xyz_mm)
    low_px, high_px = xy_px.min(axis=0), xy_px.max(axis=0)
    slack_px = np.maximum((frame_px - (high_px - low_px) * (1 - 2 * overhang)) / 2, 0)
    at_px = 2 * middle_px - (low_px + high_px) / 2 + rng.uniform(-1, 1, 2) * slack_px
    return place(surface, long_side_mm, viewpoint, camera, at_px)


def crop_to(
    xyz_mm: np.ndarray, camera: Camera, frame_px: tuple[int, int], margin_px: int
) -> tuple[Camera, tuple[slice, slice]]:
    """The frame's rows and columns around some points (N, 3), never empty, and the camera of that window."""
    xy_px = camera.project(xyz_mm) if xyz_mm[:, 2].min() > 0 else np.array([(0, 0), frame_px])
    low = np.clip(np.floor(xy_px.min(axis=0)) - margin_px, 0, np.subtract(frame_px, 1))
    high = np.clip(np.ceil(xy_px.max(axis=0)) + margin_px + 1, low + 1, frame_px)
    (left, top), (right, bottom) = low.astype(int).tolist(), high.astype(int).tolist()
    return replace(camera, cx=camera.cx - left, cy=camera.cy - top), (slice(top, bottom), slice(left, right))
