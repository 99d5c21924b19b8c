"""Even meshes of a wanted size, by splitting, collapsing and flipping edges. Borders, seams and creases are kept.

Every step is done to many edges at once, chosen so that no two of them touch one face. Vertices with one `xyz` are one
node, and always change together. The first two columns of `places` are on the page, where faces stay clockwise.
"""

from dataclasses import dataclass, replace

import numpy as np

from bovw_sft.meshes.triangles import (
    area_vectors,
    border_sides,
    compacted,
    edge_keys,
    next_side,
    paired,
    same_rows,
    signed_areas,
    summed,
    unit,
)

_SHORT, _LONG = 0.8, 1.5  # edges between these multiples of the spacing are left alone
_OFF_SURFACE, _OFF_BORDER = 0.15, 0.03  # root mean squared distance from the original, in spacings
_SLIVER = 0.06  # area over the longest side squared; 0.43 for an equilateral triangle
_CREASE_COS = 0.8
_IDLE_ROUNDS = 4
_PASSES = 3
_SEED = 0  # only breaks ties, so that a mesh always gives one result


@dataclass(frozen=True)
class Net:
    places: np.ndarray  # (V, D) on the page in the units of `xyz`, then anything that is to be interpolated
    xyz: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3) int64

    def with_faces(self, faces: np.ndarray) -> "Net":
        used, faces = compacted(faces)
        return Net(self.places[used], self.xyz[used], faces)


def evened(net: Net, spacing: float) -> Net:
    """The same surface with edges of about `spacing`, as far as its features allow."""
    rng = np.random.default_rng(_SEED)
    net = _collapsed(net, spacing, rng)
    for _ in range(_PASSES):
        net = _flipped(_collapsed(_flipped(split(net, _LONG * spacing)), spacing, rng))
    return net


def split(net: Net, longest: float, most_faces: float = np.inf) -> Net:
    """Halve edges until none is over `longest`, or there are `most_faces`. The surface stays exactly as it is."""
    places, xyz, faces = net.places, net.xyz, net.faces
    while len(faces) < most_faces:
        starts, ends = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
        lengths = np.linalg.norm(xyz[starts] - xyz[ends], axis=1)
        _, first, edge = np.unique(edge_keys(same_rows(xyz)[1][faces]), return_index=True, return_inverse=True)
        rank = np.argsort(np.argsort(lengths[first]))[edge].reshape(-1, 3)
        outranked = np.bincount(edge, (rank < rank.max(axis=1, keepdims=True)).ravel()) > 0
        sides = np.flatnonzero((lengths > longest) & ~outranked[edge])
        if not len(sides):
            break
        _, first, middle = np.unique(edge_keys(faces)[sides], return_index=True, return_inverse=True)
        start, end, apex, middle = starts[sides], ends[sides], ends[next_side(sides)], middle + len(xyz)
        places, xyz = (np.vstack([it, (it[start[first]] + it[end[first]]) / 2]) for it in (places, xyz))
        halves = np.column_stack([start, middle, apex, middle, end, apex]).reshape(-1, 3)
        faces = np.vstack([np.delete(faces, sides // 3, axis=0), halves])
    return Net(places, xyz, faces)


def _quality(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For flat triangles (F, 3, 2): the signed area over the longest side squared, and that side."""
    squared = ((corners - np.roll(corners, 1, axis=1)) ** 2).sum(axis=2).max(axis=1)
    return signed_areas(corners) / (squared + 1e-300), np.sqrt(squared)


def _quadrics(net: Net, node: np.ndarray) -> np.ndarray:
    """For each node (N, 2, 17), the planes of its faces and of its borders: their summed quadric, then their weight."""
    count, starts, ends = node.max() + 1, net.faces.ravel(), np.roll(net.faces, -1, axis=1).ravel()
    normals, border = area_vectors(net.xyz[net.faces]).repeat(3, axis=0), border_sides(net.faces)

    def planes(at: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        weight, plane = np.linalg.norm(vectors, axis=1, keepdims=True), unit(vectors)
        plane = np.column_stack([plane, -(plane * net.xyz[at]).sum(axis=1)])
        return summed(
            node[at], np.hstack([(plane[:, None] * plane[..., None]).reshape(-1, 16) * weight, weight]), count
        )

    outward = np.cross(net.xyz[ends[border]] - net.xyz[starts[border]], unit(normals[border]))
    return np.stack([planes(starts, normals), planes(starts[border], outward) + planes(ends[border], outward)], axis=1)


def _collapsed(net: Net, spacing: float, rng: np.random.Generator) -> Net:
    """Move nodes onto neighbours that are too near."""
    node, faces, idle = same_rows(net.xyz)[1], net.faces, 0
    quadrics = _quadrics(net, node)
    while idle < _IDLE_ROUNDS:
        used, faces = compacted(faces)
        live, node = np.unique(node[used], return_inverse=True)
        net, quadrics = Net(net.places[used], net.xyz[used], faces), quadrics[live]
        target = _targets(net, node, quadrics, spacing, rng)
        moving = _apart(node[faces], np.bincount(node, target >= 0) > 0, rng)[node]
        target = np.where(moving, target, np.arange(len(node)))
        moved = np.flatnonzero(moving)[np.unique(node[moving], return_index=True)[1]]
        np.add.at(quadrics, node[target[moved]], quadrics[node[moved]])
        faces = target[faces]
        faces = faces[(node[faces] != np.roll(node[faces], 1, axis=1)).all(axis=1)]
        if not len(faces):
            return net
        idle = 0 if len(moved) > 0.003 * len(live) else idle + 1
    return net.with_faces(faces)


def _targets(net: Net, node: np.ndarray, quadrics: np.ndarray, spacing: float, rng: np.random.Generator) -> np.ndarray:
    """The vertex (V,) that each could move onto, or -1. A border or a seam may only shorten along itself."""
    starts, ends, border = net.faces.ravel(), np.roll(net.faces, -1, axis=1).ravel(), border_sides(net.faces)
    allowed = border | ~np.isin(starts, starts[border])
    source, sink = np.r_[starts[allowed], ends[border]], np.r_[ends[allowed], starts[border]]
    lengths = np.linalg.norm(net.xyz[source] - net.xyz[sink], axis=1)
    order = np.argsort(lengths * rng.uniform(1, 2, len(lengths)))
    order = order[lengths[order] < _SHORT * spacing]
    best = order[np.unique(node[source[order]], return_index=True)[1]]
    point, own = np.column_stack([net.xyz[sink[best]], np.ones(len(best))]), quadrics[node[source[best]]]
    errors = np.einsum("nkq,nq->nk", own[..., :16], (point[:, None] * point[..., None]).reshape(-1, 16))
    best = best[(errors <= own[..., 16] * (spacing * np.array([_OFF_SURFACE, _OFF_BORDER])) ** 2).all(axis=1)]
    goal, target = np.full(len(quadrics), -1), np.full(len(node), -1)
    goal[node[source[best]]] = node[sink[best]]
    chosen = goal[node[source]] == node[sink]
    target[source[chosen]] = sink[chosen]

    apexes, bound = ends[next_side(np.arange(len(ends)))], goal[node[starts]]
    sides = np.flatnonzero((target[starts] >= 0) & (node[ends] != bound) & (node[apexes] != bound))
    before, longest = (it[sides // 3] for it in _quality(net.places[net.faces, :2]))
    after, reach = _quality(net.places[np.column_stack([target[starts], ends, apexes])[sides], :2])
    spoils = (after < np.clip(before / 3, 1e-9, _SLIVER)) | (reach > np.maximum(_LONG * spacing, 1.05 * longest))
    stuck = np.r_[node[target < 0], node[starts[sides[spoils]]]]
    return np.where(np.isin(node, stuck), -1, target)


def _apart(faces: np.ndarray, wanted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Many of the wanted nodes (N,), no two of them on one face."""
    priority, chosen = (rng.permutation(len(wanted)) + 1) * wanted, np.zeros(len(wanted), bool)
    for _ in range(3):
        corners = priority[faces]
        winning = priority > 0
        winning[faces[corners < corners.max(axis=1, keepdims=True)]] = False
        chosen |= winning
        priority[faces[winning[faces].any(axis=1)]] = 0
    return chosen


def _flipped(net: Net) -> Net:
    """Turn the diagonals that make slivers, except on creases."""
    faces = net.faces.copy()
    while True:
        first, second = paired(edge_keys(faces))
        start, end = faces.ravel()[first], faces.ravel()[second]
        left, right = (faces.ravel()[next_side(next_side(sides))] for sides in (first, second))
        turned = np.array([[start, right, left], [end, left, right]]).transpose(0, 2, 1)
        pairs, normals = np.array([first, second]) // 3, unit(area_vectors(net.xyz[faces]))
        gain = np.minimum(*(_quality(net.places[it, :2])[0] for it in turned))
        gain -= np.maximum(_quality(net.places[faces, :2])[0][pairs].min(axis=0), 0)
        gain *= (normals[pairs[0]] * normals[pairs[1]]).sum(axis=1) > _CREASE_COS
        rank, best = np.argsort(np.argsort(gain)), np.zeros(len(faces), np.int64)
        np.maximum.at(best, pairs.ravel(), np.tile(rank, 2))
        chosen = (gain > 1e-6) & (best[pairs] == rank).all(axis=0)
        if not chosen.any():
            return replace(net, faces=faces)
        faces[pairs[:, chosen]] = turned[:, chosen]
