"""A mesh that follows the shape of a cut-out, and the outline of a mesh in a photo."""

import cv2
import numpy as np
import scipy

from bovw_sft.meshes.triangles import compacted, signed_areas

_CELLS = 250  # squares that would cover the print, about as many as a whole page's mesh has
_TOLERANCE_PX = 0.8  # of the mask
_BORDER_STEP = 0.5  # of the spacing; border points this close keep Delaunay's triangles from crossing the border
_CLEARANCE = 0.45
_SPECK = 1e-3  # of the print's area: smaller islands and holes are dust
_SILHOUETTE_PX = 1024
_SILHOUETTE_STEPS = 128
_SHIFT = 4  # OpenCV fills at sixteenths of a pixel


def triangulate(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Even triangles over the non-zero part of a mask (H, W): their uv (V, 2), and clockwise faces (F, 3)."""
    area = np.count_nonzero(mask)
    spacing = np.sqrt(area / _CELLS)
    # Traced at twice the size, so that a contour runs within a quarter of a pixel of the true border.
    contours, _ = cv2.findContours(mask.repeat(2, 0).repeat(2, 1), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    contours = [it for it in contours if cv2.contourArea(it) > 4 * _SPECK * area] or list(contours)
    rings = [(_simplified(contour) + 0.5) / 2 for contour in contours]
    border = np.concatenate([densified(ring, _BORDER_STEP * spacing) for ring in rings])
    height, width = mask.shape
    lattice = np.mgrid[spacing / 2 : width : spacing, spacing / 2 : height : spacing].reshape(2, -1).T
    clear = scipy.spatial.cKDTree(border).query(lattice)[0] > _CLEARANCE * spacing
    points = np.vstack([border, lattice[clear & _within(rings, lattice)]])
    faces = scipy.spatial.Delaunay(points).simplices
    faces = faces[_within(rings, points[faces].mean(axis=1)) & (signed_areas(points[faces]) > 1e-6)]
    used, faces = compacted(faces)
    return points[used] / (width, height), faces


def _simplified(contour: np.ndarray) -> np.ndarray:
    """Its corners (N, 2). A strip that is thinner than the tolerance keeps its width."""
    half_width = cv2.contourArea(contour) / cv2.arcLength(contour, True)
    return cv2.approxPolyDP(contour, min(2 * _TOLERANCE_PX, half_width), True)[:, 0]


def _within(rings: list[np.ndarray], points: np.ndarray) -> np.ndarray:
    """Whether each point (N, 2) is inside an odd number of the rings."""
    (x0, y0), (x1, y1) = np.concatenate(rings).T, np.concatenate([np.roll(ring, -1, axis=0) for ring in rings]).T
    x, y = points[:, :1], points[:, 1:]
    crossed = ((y0 > y) != (y1 > y)) & (((x - x0) * (y1 - y0) < (x1 - x0) * (y - y0)) == (y1 > y0))
    return crossed.sum(axis=1) % 2 == 1


def densified(ring: np.ndarray, step: float) -> np.ndarray:
    """A closed polygon (N, 2) with points added until none is more than `step` from the next."""
    sides = np.roll(ring, -1, axis=0) - ring
    parts = np.maximum(np.ceil(np.linalg.norm(sides, axis=1) / step), 1).astype(int)
    side = np.arange(len(ring)).repeat(parts)
    return ring[side] + sides[side] * ((np.arange(len(side)) - (parts.cumsum() - parts)[side]) / parts[side])[:, None]


def silhouette(pixels: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The outer contour (N, 2) of a mesh whose vertices are at `pixels` (V, 2), clockwise from its top left."""
    low = pixels.min(axis=0)
    zoom = (_SILHOUETTE_PX - 3) / max(np.ptp(pixels, axis=0).max(), 1e-6)
    canvas = np.zeros((_SILHOUETTE_PX, _SILHOUETTE_PX), np.uint8)
    for corners in np.rint(((pixels - low) * zoom + 1) * 2**_SHIFT).astype(np.int32)[faces]:
        cv2.fillConvexPoly(canvas, corners, (1,), cv2.LINE_8, _SHIFT)
    contours, _ = cv2.findContours(canvas, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    ring = cv2.approxPolyDP(max(contours, key=cv2.contourArea), 1.0, True)[::-1, 0].astype(np.float64)
    ring = densified(ring, max(cv2.arcLength(ring.astype(np.float32), True) / _SILHOUETTE_STEPS, 1))
    return (np.roll(ring, -ring.sum(axis=1).argmin(), axis=0) - 1) / zoom + low
