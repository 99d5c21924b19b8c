"""The rigid pose in which points of an object at rest are seen."""

import cv2
import numpy as np

from bovw_sft.geometry import Camera

_TRIALS = 60  # of five points each: enough where six in ten are right


def rigid_pose(xyz: np.ndarray, pixels: np.ndarray, camera: Camera) -> tuple[np.ndarray, np.ndarray] | None:
    """The rotation (3, 3) and translation (3,) that project points (N, 3) nearest to their pixels (N, 2).

    None if the points do not fix one, or would be behind the camera.
    """
    try:
        solved, turn, shift = cv2.solvePnP(*_arguments(xyz, pixels, camera), flags=cv2.SOLVEPNP_SQPNP)
    except cv2.error:
        return None
    if not (solved and np.isfinite([turn, shift]).all()):
        return None
    rotation = cv2.Rodrigues(turn)[0]
    return (rotation, shift.ravel()) if (xyz @ rotation[2] + shift[2]).min() > 0 else None


def rigid_inliers(xyz: np.ndarray, pixels: np.ndarray, camera: Camera, tolerance_px: float) -> np.ndarray:
    """The largest set (N,) of the points that one pose explains, or all of them if none is found."""
    try:
        solved, _, _, rows = cv2.solvePnPRansac(
            *_arguments(xyz, pixels, camera),
            iterationsCount=_TRIALS,
            reprojectionError=tolerance_px,
            flags=cv2.SOLVEPNP_SQPNP,
        )
    except cv2.error:
        solved = False
    return np.isin(np.arange(len(xyz)), rows) if solved else np.ones(len(xyz), bool)


def _arguments(
    xyz: np.ndarray, pixels: np.ndarray, camera: Camera
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    return np.array(xyz, np.float64, order="C"), np.array(pixels, np.float64, order="C"), camera.matrix, np.zeros(4)
