"""Views of an object that is not flat at rest: bent without stretching, and turned to show each side of its print."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array, eye_array, kron
from scipy.sparse.linalg import splu
from scipy.spatial.transform import Rotation

from bovw_sft.geometry import Surface
from bovw_sft.meshes.triangles import area_vectors, edge_keys, same_rows, unit

_WAVES = 3
_WAVENUMBERS = (1.0, 2.5)  # radians over the object's radius: one or two lobes across it
_DEEPEST = 0.4  # of the radius, for each wave
_SMOOTHNESS = 6.0  # of the departure from the waves, against its size
_STIFFNESS = (1e2, 1e3, 1e4, 1e4, 1e4)  # of the edges, in each Gauss-Newton step
_SIGHTLINES, _SEEN_COS = 200, 0.1  # to find the largest share of the area that one view shows
_GOLDEN = (5**0.5 - 1) / 2


class Shell:
    """A surface at rest, clockwise from its printed side."""

    def __init__(self, rest: Surface, rng: np.random.Generator) -> None:
        self._rest, self._phase = rest, rng.random()
        first, self._node = same_rows(rest.xyz_mm)
        nodes_mm, faces = rest.xyz_mm[first].astype(np.float64), self._node[rest.faces]
        self._nodes_mm = nodes_mm - (nodes_mm.min(axis=0) + nodes_mm.max(axis=0)) / 2
        self._radius_mm = float(np.linalg.norm(self._nodes_mm, axis=1).max())
        sides = np.unique(edge_keys(faces), return_index=True)[1]
        self._edges = np.column_stack([faces.ravel()[sides], np.roll(faces, -1, axis=1).ravel()[sides]])
        signs, rows = np.tile([1.0, -1.0], len(sides)), np.arange(len(sides)).repeat(2)
        self._across = coo_array((signs, (rows, self._edges.ravel())), (len(sides), len(first))).tocsr()
        self._metric = kron(eye_array(len(first)) + _SMOOTHNESS * self._across.T @ self._across, eye_array(3))

        normals = area_vectors(rest.xyz_mm[rest.faces])
        areas, sightlines = np.linalg.norm(normals, axis=1), unit(rng.normal(size=(_SIGHTLINES, 3)))
        self.most_seen = float(((sightlines @ unit(normals).T > _SEEN_COS) @ areas).max() / areas.sum())
        self._by_place = np.argsort(rest.uv[rest.faces].mean(axis=1)[:, 0])
        self._shares = areas[self._by_place].cumsum() / areas.sum()

    @property
    def long_side_mm(self) -> float:
        """That of a page which takes as much room."""
        return 1.6 * self._radius_mm

    def bent(self, rng: np.random.Generator) -> Surface:
        """A new bend, centred on the origin."""
        xyz_mm = self._nearest_isometry(self._nodes_mm + self._waves_mm(rng))[self._node]
        return replace(self._rest, xyz_mm=xyz_mm.astype(np.float32))

    def turned(self, bent: Surface) -> Surface:
        """A bend with some part of its print towards -z. Successive calls spread evenly over the print."""
        self._phase = (self._phase + _GOLDEN) % 1
        face = self._by_place[np.searchsorted(self._shares[:-1], self._phase)]
        turn, _ = Rotation.align_vectors([0, 0, 1], unit(area_vectors(bent.xyz_mm[bent.faces[[face]]]))[0])
        return replace(bent, xyz_mm=turn.apply(bent.xyz_mm).astype(np.float32))

    def _waves_mm(self, rng: np.random.Generator) -> np.ndarray:
        numbers = unit(rng.normal(size=(_WAVES, 3))) * rng.uniform(*_WAVENUMBERS, (_WAVES, 1)) / self._radius_mm
        depths_mm = unit(rng.normal(size=(_WAVES, 3))) * _DEEPEST * self._radius_mm * rng.random()
        waves_mm = np.sin(self._nodes_mm @ numbers.T + rng.uniform(0, 2 * np.pi, _WAVES)) @ depths_mm
        return waves_mm - waves_mm.mean(axis=0)

    def _nearest_isometry(self, wanted_mm: np.ndarray) -> np.ndarray:
        """Nodes (n, 3) near the wanted ones, whose edges have their lengths at rest. A rigid shape hardly changes."""
        rest_mm, xyz_mm = np.linalg.norm(self._across @ self._nodes_mm, axis=1), wanted_mm
        rows, columns = np.arange(len(rest_mm)).repeat(6), (3 * self._edges[..., None] + np.arange(3)).ravel()
        for stiffness in _STIFFNESS:
            edges_mm = self._across @ xyz_mm
            slopes = np.hstack([unit(edges_mm), -unit(edges_mm)]).ravel()
            jacobian = coo_array((slopes, (rows, columns)), (len(rest_mm), xyz_mm.size)).tocsr()
            pull = stiffness * (jacobian.T @ (rest_mm - np.linalg.norm(edges_mm, axis=1)))
            step = splu((stiffness * jacobian.T @ jacobian + self._metric).tocsc()).solve(pull)
            xyz_mm = xyz_mm + step.reshape(-1, 3)
        return xyz_mm
