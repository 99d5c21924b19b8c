"""Measures and connections of triangle meshes. Side `3 f + k` runs from corner k of face f to the next corner."""

import numpy as np
import scipy


def signed_areas(corners: np.ndarray) -> np.ndarray:
    """The areas (F,) of flat triangles (F, 3, 2): positive where they are clockwise with y down."""
    (ax, ay), (bx, by) = (corners[:, 1] - corners[:, 0]).T, (corners[:, 2] - corners[:, 0]).T
    return (ax * by - ay * bx) / 2


def area_vectors(corners: np.ndarray) -> np.ndarray:
    """Normals (F, 3) of triangles (F, 3, 3), as long as their areas, towards where they look anticlockwise."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-300)


def summed(labels: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The sum (count, D) of the rows (N, D) that have each label (N,)."""
    return np.column_stack([np.bincount(labels, column, count) for column in values.T])


def groups(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Labels (count,) from 0 that are equal for all that the pairs link."""
    links = scipy.sparse.coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1].astype(np.int64)


def same_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each distinct row of (N, D), and each row's number (N,) among those."""
    return np.unique(rows, axis=0, return_index=True, return_inverse=True)[1:]


def welded(points: np.ndarray, tolerance: float) -> np.ndarray:
    """The points (N, D), with those that are within `tolerance` of each other made exactly equal."""
    first, number = same_rows(points)
    close = scipy.spatial.cKDTree(points[first]).query_pairs(tolerance, output_type="ndarray")
    group = groups(len(first), *close.T)
    return points[first][np.unique(group, return_index=True)[1]][group][number]


def next_side(sides: np.ndarray) -> np.ndarray:
    return sides - sides % 3 + (sides + 1) % 3


def edge_keys(faces: np.ndarray) -> np.ndarray:
    """A number (3 F,) for each side, which is the same for all sides between two vertices."""
    starts, ends = faces.ravel().astype(np.int64), np.roll(faces, -1, axis=1).ravel().astype(np.int64)
    return np.minimum(starts, ends) * (starts.max() + 1) + np.maximum(starts, ends)


def paired(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two places (P,) of each key that occurs exactly twice."""
    order = np.argsort(keys, kind="stable")
    ends = np.flatnonzero(np.diff(keys[order], append=-1))
    twice = ends[np.diff(ends, prepend=-1) == 2]
    return order[twice - 1], order[twice]


def border_sides(faces: np.ndarray) -> np.ndarray:
    """Whether each side (3 F,) has no single neighbour."""
    border = np.ones(faces.size, bool)
    border[np.concatenate(paired(edge_keys(faces)))] = False
    return border


def compacted(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vertices that the faces use, and the faces (F, 3) in their numbering."""
    used, numbers = np.unique(faces, return_inverse=True)
    return used, numbers.reshape(-1, 3)
