"""Points of a page on the faces of a mesh, and a detailed mesh that follows a simple one."""

from dataclasses import dataclass

import cv2
import numpy as np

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
    covered = found >= 0
    _, nearest = cv2.distanceTransformWithLabels(np.uint8(1) - covered, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    return solid[np.append(0, found[covered]).take(nearest.astype(np.intp))], covered


def corner_weights(corners: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The barycentric coordinates (N, 3) of each point (N, 2) in its own triangle (N, 3, 2)."""
    x, y = (corners - points[:, None]).transpose(2, 1, 0)
    weights = np.array([x[j] * y[k] - y[j] * x[k] for j, k in ((1, 2), (2, 0), (0, 1))])
    return (weights / weights.sum(axis=0)).T


def printed_normals(surface: Surface) -> np.ndarray:
    """Unit normals (V, 3) out of the printed side. Those of a sheet that is printed on both sides stay apart."""
    normals = area_vectors(surface.xyz_mm[surface.faces].astype(np.float64))
    normals *= -np.sign(signed_areas(surface.uv[surface.faces]))[:, None]
    return unit(summed(surface.faces.ravel(), normals.repeat(3, axis=0), len(surface.uv)))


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


class Follower:
    """A detailed mesh that moves with a simple one on the same page, and keeps its relief and its seams."""

    def __init__(self, detailed: Surface, simple: Surface) -> None:
        """Both are at rest, in one frame and unit."""
        first, self._node = same_rows(detailed.xyz_mm)
        self._binding = Locator(simple.uv, simple.faces)(detailed.uv[first])
        self._simple_node = same_rows(simple.xyz_mm)[1]
        relief = detailed.xyz_mm[first] - self._binding.at(simple.xyz_mm)
        self._relief = np.einsum("nij,nj->ni", self._frames(simple.xyz_mm), relief)

    def xyz(self, simple_xyz: np.ndarray, scale: float) -> np.ndarray:
        """The vertices (V, 3), when those of the simple mesh (v, 3) are bent and `scale` times as large."""
        counts = np.bincount(self._simple_node)
        simple_xyz = (summed(self._simple_node, simple_xyz, len(counts)) / counts[:, None])[self._simple_node]
        relief = np.einsum("nij,ni->nj", self._frames(simple_xyz), self._relief)
        return (self._binding.at(simple_xyz) + scale * relief)[self._node]

    def share(self, flags: np.ndarray) -> np.ndarray:
        """Flags of the simple mesh's vertices (v,), interpolated to the detailed mesh's (V,)."""
        return self._binding.at(flags[:, None].astype(np.float64))[self._node, 0]

    def _frames(self, simple_xyz: np.ndarray) -> np.ndarray:
        """The axes (N, 3, 3), as rows, of the face under each node."""
        corners = simple_xyz[self._binding.vertices].astype(np.float64)
        along, normals = unit(corners[:, 1] - corners[:, 0]), unit(area_vectors(corners))
        return np.stack([along, np.cross(normals, along), normals], axis=1)
