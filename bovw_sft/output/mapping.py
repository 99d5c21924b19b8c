"""Carry pixels between a photo and a page, through the triangles of a mesh."""

from collections.abc import Iterator

import cv2
import numpy as np

from bovw_sft.results import Mesh

_SHIFT = 4  # OpenCV fills at sixteenths of a pixel
_FAR_PX = 1e5  # beyond any photo, and within OpenCV's fixed point
_NOWHERE = -1e4
_MOST_FLAT_PX = 6000  # A3 at 360 dpi
_LEAST_FLAT_PX = 256
_NEAREST_PART = 90  # percentile of the faces' scales at which the flattened page keeps the photo's detail
_BAND_PX = 2**16  # are mapped at once, so that the maps of a large photo stay in the cache
_REMAP_LIMIT_PX = 32000  # OpenCV's remap indexes with 16 bits


def doubled_areas(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Twice the signed area (F,) of each face, from its vertices' places (V, 2)."""
    first, second, third = points[faces].astype(np.float64).transpose(1, 0, 2)
    (ax, ay), (bx, by) = (second - first).T, (third - first).T
    return ax * by - ay * bx


def printed_side_forward(mesh: Mesh) -> np.ndarray:
    """For each face (F,), whether the photo would show its artwork unmirrored."""
    return doubled_areas(mesh.pixels, mesh.faces) * doubled_areas(mesh.uv, mesh.faces) > 0


def face_map(points_px: np.ndarray, faces: np.ndarray, order: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """The face (H, W) that lies last in `order` on each pixel, or -1."""
    numbers = np.full(size_px[::-1], -1, np.int32)
    corners = np.rint(np.clip(points_px, -_FAR_PX, _FAR_PX) * 2**_SHIFT).astype(np.int32)[faces]
    for face in order.tolist():
        cv2.fillConvexPoly(numbers, corners[face], (face,), cv2.LINE_8, _SHIFT)
    return numbers


def carried(
    numbers: np.ndarray, points_px: np.ndarray, faces: np.ndarray, values: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    """Interpolate the vertices' `values` (V, 2) over a face map: bands of its rows, each with a map for `cv2.remap`."""
    corners = np.dstack([points_px[faces], np.ones(faces.shape)])
    solid = np.abs(doubled_areas(points_px, faces)) > 1e-6
    affine = np.zeros((len(faces) + 1, 3, 2), np.float32)
    affine[:, 2] = _NOWHERE
    affine[:-1][solid] = np.linalg.solve(corners[solid], values[faces[solid]])
    y, x = (np.arange(count, dtype=np.float32) for count in numbers.shape)
    step, coefficients = max(_BAND_PX // len(x), 1), np.ascontiguousarray(affine.T)
    for rows in (slice(top, top + step) for top in range(0, len(y), step)):
        band = numbers[rows].astype(np.intp)
        yield rows, cv2.merge([a[band] * x + b[band] * y[rows, None] + c[band] for a, b, c in coefficients])


def flatten(rgb: np.ndarray, mesh: Mesh, size_px: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The page (h, w, 3) as the photo shows it, and where (h, w) it does. Other parts are white."""
    points_px = mesh.uv * size_px - 0.5
    numbers = face_map(points_px, mesh.faces, np.arange(len(mesh.faces)), size_px)
    low = np.clip(mesh.pixels.min(axis=0) - 4, 0, np.subtract(rgb.shape[1::-1], 1)).astype(int)
    high = np.maximum(mesh.pixels.max(axis=0) + 4, low + 1).astype(int)
    window = rgb[low[1] : high[1], low[0] : high[0]]
    # Sampling a much sharper photo would alias, so it is first reduced to about the page's scale.
    zoom = min(1.5 * max(size_px) / sharpest_side_px(mesh, size_px), _REMAP_LIMIT_PX / max(window.shape), 1.0)
    if zoom < 1:
        size = [max(round(side * zoom), 1) for side in window.shape[1::-1]]
        source = cv2.resize(window, size, interpolation=cv2.INTER_AREA)
    else:
        source = window
    source_px = (mesh.pixels - low + 0.5) * np.divide(source.shape[1::-1], window.shape[1::-1]) - 0.5
    flat, shown = np.empty((*numbers.shape, 3), np.uint8), np.append(_seen_faces(mesh, rgb.shape), False)[numbers]
    for rows, where in carried(numbers, points_px, mesh.faces, source_px):
        flat[rows] = cv2.remap(source, where, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        shown[rows] &= cv2.inRange(where, np.array([-1.0, -1.0]), np.array(source.shape[1::-1], float)) > 0
        flat[rows][~shown[rows]] = 255
    return flat, shown


def _seen_faces(mesh: Mesh, shape: tuple[int, ...]) -> np.ndarray:
    """Faces (F,) that the rest of the page does not hide. The photo's edge is left to a test of each pixel."""
    outside = ((mesh.pixels < -0.5) | (mesh.pixels > np.subtract(shape[1::-1], 0.5))).any(axis=1)
    return printed_side_forward(mesh) & (mesh.visible | outside)[mesh.faces].any(axis=1)


def sharpest_side_px(mesh: Mesh, proportions: tuple[float, float]) -> float:
    """The long side that the page would have if all of it were as large as the photo shows its nearest part."""
    extent = np.divide(proportions, max(proportions))
    areas = np.abs(doubled_areas(mesh.pixels, mesh.faces) / (doubled_areas(mesh.uv * extent, mesh.faces) + 1e-18))
    return max(float(np.sqrt(np.percentile(areas, _NEAREST_PART))), 1.0)


def sized(proportions: tuple[float, float], long_side_px: float) -> tuple[int, int]:
    """Width and height in pixels."""
    width, height = (max(round(side * long_side_px / max(proportions)), 1) for side in proportions)
    return width, height


def flat_size_px(mesh: Mesh, size_mm: tuple[float, float]) -> tuple[int, int]:
    """The page's true rectangle, large enough to keep the photo's detail."""
    return sized(size_mm, float(np.clip(sharpest_side_px(mesh, size_mm), _LEAST_FLAT_PX, _MOST_FLAT_PX)))
