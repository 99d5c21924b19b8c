"""Where a curved object is in a photo, all round: a rigid pose of its shape at rest, and a smooth correction."""

from dataclasses import dataclass

import numpy as np
import scipy

from bovw_sft.geometry import Camera
from bovw_sft.meshes.triangles import unit
from bovw_sft.shape.rigid import rigid_inliers, rigid_pose

_FOCALS_IN_SIDES = (0.75, 1.3, 2.6)  # of the photo's long side; the correction absorbs what lies between
_MOST_POINTS = 96
_REACH = 0.4  # of the points' spread: how far a correction carries
_NOISE = 0.03  # variance of a point, over that of the correction
_GIVE, _GIVE_PX = 0.15, 3.0  # a share of the pixels' spread, and a fixed part
_NEAREST = 0.2  # of the known points' depth: a wrong pose must not put anything behind the camera


@dataclass(frozen=True)
class Pose:
    """Points are those of the object at rest, in any unit."""

    camera: Camera
    rotation: np.ndarray  # (3, 3)
    translation: np.ndarray  # (3,)
    known: np.ndarray  # (K, 3)
    corrections_px: np.ndarray  # (K, 2) weights of a Gaussian about each known point

    def pixels(self, xyz: np.ndarray) -> np.ndarray:
        """Points (N, 3) to pixels (N, 2)."""
        placed = self._placed(xyz)
        placed[:, 2] = np.maximum(placed[:, 2], _NEAREST * self._placed(self.known)[:, 2].mean())
        return self.camera.project(placed) + _nearness(xyz, self.known) @ self.corrections_px

    def facing(self, xyz: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """The cosine (N,) between each unit normal (N, 3) and the way from its point to the camera."""
        return -(unit(self._placed(xyz)) * (normals @ self.rotation.T)).sum(axis=1)

    def _placed(self, xyz: np.ndarray) -> np.ndarray:
        return xyz @ self.rotation.T + self.translation


def fit_pose(xyz: np.ndarray, pixels: np.ndarray, shape: tuple[int, ...]) -> Pose | None:
    """From points (N, 3) and their pixels (N, 2) in a photo of `shape`. None if they are all in one place or line."""
    chosen = np.linspace(0, len(xyz) - 1, min(len(xyz), _MOST_POINTS)).astype(int)
    xyz, pixels, fits = xyz[chosen].astype(np.float64), pixels[chosen].astype(np.float64), []
    for camera in _cameras(shape):
        if motion := rigid_pose(xyz, pixels, camera):
            fits.append((pixels - camera.project(xyz @ motion[0].T + motion[1]), camera, *motion))
    if not fits:
        return None
    misses_px, camera, rotation, translation = min(fits, key=lambda fit: np.abs(fit[0]).sum())
    corrections_px = np.linalg.solve(_nearness(xyz, xyz) + _NOISE * np.eye(len(xyz)), misses_px)
    return Pose(camera, rotation, translation, xyz, corrections_px)


def nearly_rigid(xyz: np.ndarray, pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Which points (N,) agree on one pose, give or take what a closed object can bend."""
    return rigid_inliers(xyz, pixels, _cameras(shape)[1], _GIVE * float(np.linalg.norm(pixels.std(axis=0))) + _GIVE_PX)


def _cameras(shape: tuple[int, ...]) -> list[Camera]:
    focals_px = [share * max(shape) for share in _FOCALS_IN_SIDES]
    return [Camera(focal_px, focal_px, (shape[1] - 1) / 2, (shape[0] - 1) / 2) for focal_px in focals_px]


def _nearness(xyz: np.ndarray, known: np.ndarray) -> np.ndarray:
    squared = scipy.spatial.distance.cdist(xyz, known, "sqeuclidean")
    return np.exp(-squared / (2 * _REACH**2 * known.var(axis=0).sum()))
