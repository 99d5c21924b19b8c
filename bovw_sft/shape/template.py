"""An object at rest, prepared for fitting: welded vertices, edge lengths, hinges and a way from uv to the mesh."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import scipy

from bovw_sft.geometry import Surface
from bovw_sft.shape.raster import cross, dot, rasterise

_FACE_MAP_SIDE = 192  # a point within half a cell of an edge may get the face beside its own, which is harmless
_WELD_TOLERANCE = 1e-5  # of the object's extent: above float32 rounding, far below any real edge


@dataclass(frozen=True)
class Anchors:
    """Points fixed to a template, as barycentric combinations of its nodes."""

    faces: np.ndarray  # (N,)
    nodes: np.ndarray  # (N, 3)
    weights: np.ndarray  # (N, 3)

    def at(self, values: np.ndarray) -> np.ndarray:
        """Interpolate one row a node (n, D) to the points (N, D)."""
        return (self.weights[:, None] @ values[self.nodes])[:, 0]


@dataclass(frozen=True)
class Template:
    """The unknowns are nodes: vertices that a UV seam splits are one node. Neighbours have near indices."""

    rest: Surface
    node_of_vertex: np.ndarray  # (V,)
    rest_mm: np.ndarray  # (n, 3)
    faces: np.ndarray  # (F, 3) nodes, wound so that normals point away from the printed side
    extent_mm: float  # square root of the area
    edges: np.ndarray  # (E, 2)
    edge_terms: np.ndarray  # (E, 2): rest length in mm, share of the area
    hinges: np.ndarray  # (H, 4): an inner edge's two nodes, then the two opposite it
    hinge_terms: np.ndarray  # (H, 6): four weights that sum the nodes to curvature times extent, its rest value, share
    reach: int  # the largest difference between two nodes of one face or hinge
    to_barycentric: np.ndarray  # (F, 3, 3), from (u, v, 1)
    face_map: np.ndarray  # (side, side): the face under each uv, or -1

    def faces_at(self, uv: np.ndarray) -> np.ndarray:
        """The face (N,) under each point (N, 2), or -1."""
        cells = (uv * _FACE_MAP_SIDE).astype(np.intp).clip(0, _FACE_MAP_SIDE - 1)
        return self.face_map[cells[:, 1], cells[:, 0]]

    def locate(self, uv: np.ndarray) -> Anchors:
        """Anchor points (N, 2) to the faces under them."""
        faces = self.faces_at(uv)
        maps = self.to_barycentric[faces]
        return Anchors(faces, self.faces[faces], maps[..., 0] * uv[:, :1] + maps[..., 1] * uv[:, 1:] + maps[..., 2])

    def charts(self, xyz_mm: np.ndarray) -> np.ndarray:
        """For each face the matrix (F, 3, 3) from (u, v, 1) to its point on the mesh with these nodes (n, 3)."""
        return xyz_mm[self.faces].transpose(0, 2, 1) @ self.to_barycentric

    def curvatures(self, xyz_mm: np.ndarray) -> np.ndarray:
        """Each hinge's curvature (H,), times the extent, on the mesh with these nodes (n, 3)."""
        return _curvatures(xyz_mm[self.hinges], self.hinge_terms[:, :4])

    def resting_at(self, curvatures: np.ndarray) -> "Template":
        """A template with these lengths that is at rest with other curvatures (H,)."""
        terms = self.hinge_terms.copy()
        terms[:, 4] = curvatures
        return replace(self, hinge_terms=terms)

    @property
    def node_uv(self) -> np.ndarray:
        """One uv (n, 2) of each node."""
        uv = np.empty((len(self.rest_mm), 2))
        uv[self.node_of_vertex] = self.rest.uv
        return uv


@lru_cache(maxsize=64)
def page_template(size_mm: tuple[float, float], cells: int) -> Template:
    """A flat page as a grid of about `cells` squares. Diagonals alternate, so that no direction bends more easily."""
    across = np.sqrt(cells * size_mm[0] / size_mm[1])
    cols, rows = (int(np.clip(round(count), 2, cells // 2)) for count in (across, cells / across))
    uv = np.stack(np.meshgrid(np.linspace(0, 1, cols + 1), np.linspace(0, 1, rows + 1)), -1).reshape(-1, 2)
    row, col = np.divmod(np.arange(rows * cols), cols)
    corners = (row * (cols + 1) + col)[:, None] + np.array([0, 1, cols + 2, cols + 1])
    corners = np.where((row + col)[:, None] % 2, np.roll(corners, 1, axis=1), corners)
    faces = corners[:, (0, 1, 2, 0, 2, 3)].reshape(-1, 3)
    xyz_mm = np.column_stack([uv * size_mm, np.zeros(len(uv))])
    return mesh_template(Surface(uv.astype(np.float32), faces.astype(np.int32), xyz_mm.astype(np.float32)))


def mesh_template(rest: Surface) -> Template:
    """Prepare any textured triangle mesh. Its printed side is the one from which the texture is not mirrored."""
    points = rest.xyz_mm.astype(np.float64)
    keys = np.rint(points / (_WELD_TOLERANCE * np.ptp(points, axis=0).max()))
    _, first, welded = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    corners_uv = np.concatenate([rest.uv[rest.faces], np.ones((len(rest.faces), 3, 1))], axis=2)
    turn = np.linalg.det(corners_uv)
    areas = _areas(points[first], welded[rest.faces])
    vertices = np.where(turn[:, None] < 0, rest.faces[:, ::-1], rest.faces)[areas > 1e-9 * areas.mean()]

    edges, edge_of_side, hinges = _topology(welded[vertices])
    rank = _narrow_order(points[first], np.vstack([hinges, welded[vertices][:, (0, 1, 2, 2)]]))
    node_of_vertex, edges, hinges = rank[welded], rank[edges], rank[hinges]
    rest_mm, faces = points[first][np.argsort(rank)], node_of_vertex[vertices]

    areas = _areas(rest_mm, faces)
    lengths = np.linalg.norm(rest_mm[edges[:, 0]] - rest_mm[edges[:, 1]], axis=1)
    shares = np.bincount(edge_of_side, np.repeat(areas, 3)) / (3 * areas.sum())
    uv = rest.uv.astype(np.float64)
    corners_uv = np.concatenate([uv[vertices], np.ones((len(vertices), 3, 1))], axis=2).transpose(0, 2, 1)
    corners_uv[np.abs(np.linalg.det(corners_uv)) < 1e-14] = np.eye(3)  # such a face is never in the face map
    return Template(
        rest=rest,
        node_of_vertex=node_of_vertex,
        rest_mm=rest_mm,
        faces=faces,
        extent_mm=float(np.sqrt(areas.sum())),
        edges=edges,
        edge_terms=np.column_stack([lengths, shares]),
        hinges=hinges,
        hinge_terms=_hinge_terms(rest_mm[hinges], areas.sum()),
        reach=int(max(np.ptp(hinges, axis=1).max(initial=0), np.ptp(faces, axis=1).max())),
        to_barycentric=np.linalg.inv(corners_uv),
        face_map=rasterise(uv, np.zeros(len(uv)), vertices.astype(np.intp), _FACE_MAP_SIDE),
    )


def _areas(xyz: np.ndarray, faces: np.ndarray) -> np.ndarray:
    first = xyz[faces[:, 0]]
    return np.linalg.norm(cross(xyz[faces[:, 1]] - first, xyz[faces[:, 2]] - first), axis=1) / 2


def _topology(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The edges (E, 2), the edge (3F,) of each face's sides, and the hinges (H, 4)."""
    sides = faces[:, (0, 1, 2, 1, 2, 0, 2, 0, 1)].reshape(-1, 3)
    keys = sides[:, :2].min(1) * (faces.max() + 1) + sides[:, :2].max(1)
    _, first, edge_of_side = np.unique(keys, return_index=True, return_inverse=True)
    second = np.flatnonzero(sides[first[edge_of_side], 2] != sides[:, 2])
    return sides[first, :2], edge_of_side, np.column_stack([sides[first[edge_of_side[second]]], sides[second, 2]])


def _narrow_order(xyz: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The rank (n,) of each node that keeps coupled groups (G, 4) closest: a sweep along an axis, or Cuthill-McKee."""
    rows, cols = np.repeat(groups, 4, axis=1).ravel(), np.tile(groups, 4).ravel()
    graph = scipy.sparse.coo_array((np.ones(len(rows)), (rows, cols)), shape=(len(xyz), len(xyz))).tocsr()
    orders = [np.argsort(axis, kind="stable") for axis in xyz.T]
    orders.append(scipy.sparse.csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True))
    return min((np.argsort(order) for order in orders), key=lambda rank: np.ptp(rank[groups], axis=1).max())


def _hinge_terms(corners: np.ndarray, area: float) -> np.ndarray:
    """Weights that sum a hinge's corners (H, 4, 3) to zero when it lies flat (Bergou's quadratic bending model)."""
    axis = corners[:, 1] - corners[:, 0]
    length = np.linalg.norm(axis, axis=1)
    wings = [corners[:, k] - corners[:, 0] for k in (2, 3)]
    along = np.array([dot(wing, axis) / length**2 for wing in wings])
    heights = np.array([np.linalg.norm(cross(wing, axis), axis=1) / length for wing in wings])
    weights = np.column_stack([((along - 1) / heights).sum(0), (-along / heights).sum(0), *(1 / heights)])
    weights *= (2 * np.sqrt(area) / heights.sum(0))[:, None]
    return np.column_stack([weights, _curvatures(corners, weights), length * heights.sum(0) / (6 * area)])


def _curvatures(corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    normal = cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 3])
    return dot((weights[:, None] @ corners)[:, 0], normal) / np.sqrt(dot(normal, normal) + 1e-24)
