"""Points of a page on the faces of a mesh, and a detailed mesh that follows a simple one."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt

from bovw_sft.geometry import Surface
from bovw_sft.meshes.triangles import area_vectors, same_rows, signed_areas, summed, unit
from bovw_sft.shape.raster import rasterise

_CELLS = 384  # several a face of a simplified mesh


def face_map(uv: np.ndarray, faces: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """For a page of (width, height) cells: the face (H, W) nearest to each, and whether (H, W) that covers it."""
    side = max(size)
    solid = np.flatnonzero(np.abs(signed_areas(uv[faces])) > 1e-14)
    places = uv.astype(np.float64) * size / side
    found = rasterise(places, np.zeros(len(uv)), faces[solid].astype(np.intp), side)[: size[1], : size[0]]
    rows, columns = distance_transform_edt(found < 0, return_distances=False, return_indices=True)
    return solid[found[rows, columns]], found >= 0


def corner_weights(corners: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The barycentric coordinates (N, 3) of each point (N, 2) in its own triangle (N, 3, 2)."""
    x, y = (corners - points[:, None]).transpose(2, 1, 0)
    weights = np.array([x[j] * y[k] - y[j] * x[k] for j, k in ((1, 2), (2, 0), (0, 1))])
    return (weights / weights.sum(axis=0)).T


def printed_normals(surface: Surface) -> np.ndarray:
    """Unit normals (V, 3) out of the printed side, which are the same on both sides of a seam."""
    node = same_rows(surface.xyz_mm)[1]
    normals = area_vectors(surface.xyz_mm[surface.faces].astype(np.float64))
    normals *= -np.sign(signed_areas(surface.uv[surface.faces]))[:, None]
    return unit(summed(node[surface.faces].ravel(), normals.repeat(3, axis=0), len(node)))[node]


@dataclass(frozen=True)
class Binding:
    """Points fixed to a mesh."""

    vertices: np.ndarray  # (N, 3)
    weights: np.ndarray  # (N, 3)

    def at(self, values: np.ndarray) -> np.ndarray:
        """Interpolate one row a vertex (V, D) to the points (N, D)."""
        return np.einsum("nk,nkd->nd", self.weights, values[self.vertices])


class Locator:
    """Binds points of the page to a mesh. A point beside the mesh continues the nearest face."""

    def __init__(self, uv: np.ndarray, faces: np.ndarray) -> None:
        self._uv, self._faces = uv.astype(np.float64), faces
        self._nearest, _ = face_map(self._uv, faces, (_CELLS, _CELLS))

    def __call__(self, uv: np.ndarray) -> Binding:
        column, row = np.clip(uv * _CELLS, 0, _CELLS - 1).astype(np.intp).T
        vertices = self._faces[self._nearest[row, column]]
        return Binding(vertices, corner_weights(self._uv[vertices], uv))
