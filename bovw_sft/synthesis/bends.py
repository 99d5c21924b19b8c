"""Exactly isometric bends of a rectangular page, by the ruling model of Perriollat and Bartoli (2013).

A few guiding rulings cross the page, each given by two border positions and a bend value. More rulings are
interpolated between them, and each ruling rotates everything beyond it, so the strips between rulings stay rigid.
Flat points are in millimetres from the page's top left corner. The printed side of a flat page faces -z.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from bovw_sft.geometry import Surface

_RULINGS = 50  # about 100 faces; the strongest curl then turns by under 4 degrees a ruling on average
_CORNERS_UV = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])


@dataclass(frozen=True)
class Bend:
    """A page cut into rigid strips. The bent page is centred on the origin and lies along z = 0 on average."""

    size_mm: tuple[float, float]
    rulings_mm: np.ndarray  # (R, 2, 2): the two ends of each ruling on the flat page, in order across the page
    rotations: np.ndarray  # (R + 1, 3, 3): a strip's point p goes to rotation @ p + translation
    translations_mm: np.ndarray  # (R + 1, 3)

    def apply(self, flat_mm: np.ndarray) -> np.ndarray:
        """Flat points of the page (N, 2) to bent points (N, 3)."""
        strip = _strip_of(flat_mm, self.rulings_mm)
        return np.einsum("nij,nj->ni", self.rotations[strip, :, :2], flat_mm) + self.translations_mm[strip]

    def surface(self) -> Surface:
        """The bent page, triangulated along its rulings so that every face is rigid."""
        corners_mm = _CORNERS_UV * self.size_mm
        flat_mm = np.concatenate([self.rulings_mm.reshape(-1, 2), corners_mm])
        # Every vertex is on the page's border, so a strip is convex and its vertices sort around the page's centre.
        x, y = (flat_mm - corners_mm[2] / 2).T
        bearing = np.arctan2(y, x).tolist()
        ends = 2 * len(self.rulings_mm)
        rings = [list(range(max(first - 2, 0), min(first + 2, ends))) for first in range(0, ends + 2, 2)]
        for corner, strip in enumerate(_strip_of(corners_mm, self.rulings_mm)):
            rings[strip].append(ends + corner)
        faces = []
        for ring in rings:
            ring.sort(key=bearing.__getitem__)
            faces += [(ring[0], ring[i], ring[i + 1]) for i in range(1, len(ring) - 1)]
        uv = (flat_mm / self.size_mm).astype(np.float32)
        return Surface(uv, np.array(faces, np.int32), self.apply(flat_mm).astype(np.float32))


@dataclass(frozen=True)
class _Guides:
    """Guiding rulings. A border position is the share of the way across the page along `heading_rad`."""

    heading_rad: float
    ends: np.ndarray  # (2, G): increasing positions on one border and on the other, so that rulings never cross
    curvature: np.ndarray  # (G,): the relative bend value at each guide
    turn_deg: float  # the sum of the rulings' absolute angles
    creases_deg: tuple[float, ...] = ()


def _spread(rng: np.random.Generator, count: int, wander: float) -> np.ndarray:
    """Ends (2, count) of guides over the whole page. `wander` from 0 to 1 makes them less and less parallel."""
    gaps = np.exp(rng.normal(0, 0.3, count - 1) + rng.normal(0, wander, (2, count - 1)))
    ends = np.concatenate([np.zeros((2, 1)), gaps.cumsum(axis=1)], axis=1)
    return 0.02 + 0.96 * ends / ends[:, -1:]


def _any_heading(rng: np.random.Generator) -> float:
    return rng.uniform(0, 2 * np.pi)


def _side_heading(rng: np.random.Generator, spread_rad: float) -> float:
    return int(rng.integers(4)) * np.pi / 2 + rng.normal(0, spread_rad)


def _sign(rng: np.random.Generator) -> int:
    return 1 if rng.random() < 0.5 else -1


def _near_flat(rng: np.random.Generator) -> _Guides:
    return _Guides(_any_heading(rng), _spread(rng, 4, 0.4), rng.normal(size=4), rng.uniform(3, 25))


def _curl(rng: np.random.Generator) -> _Guides:
    curvature = _sign(rng) * rng.uniform(0.2, 1, 4)
    return _Guides(_side_heading(rng, 0.35), _spread(rng, 4, 0.25), curvature, rng.uniform(30, 150))


def _cone(rng: np.random.Generator) -> _Guides:
    wide = np.linspace(0.03, 0.97, 3)
    narrow = rng.uniform(0.3, 0.7) + (wide - 0.5) * rng.uniform(0.1, 0.4)
    curvature = _sign(rng) * rng.uniform(0.4, 1, 3)
    return _Guides(_any_heading(rng), rng.permutation(np.stack([wide, narrow])), curvature, rng.uniform(40, 130))


def _wave(rng: np.random.Generator) -> _Guides:
    lobes = int(rng.integers(2, 5))
    curvature = _sign(rng) * np.sin(np.linspace(0, lobes * np.pi, 2 * lobes + 1)) * rng.uniform(0.6, 1, 2 * lobes + 1)
    return _Guides(_any_heading(rng), _spread(rng, 2 * lobes + 1, 0.35), curvature, lobes * rng.uniform(25, 70))


def _crease(rng: np.random.Generator) -> _Guides:
    sign = _sign(rng)
    creases = tuple(sign * (-1) ** i * rng.uniform(20, 70) for i in range(rng.integers(1, 4)))
    return _Guides(_side_heading(rng, 0.3), _spread(rng, 4, 0.2), rng.normal(size=4), rng.uniform(5, 30), creases)


def _corner_curl(rng: np.random.Generator) -> _Guides:
    start = rng.uniform(0.55, 0.75)
    ends = np.array([0.05, start, start + 0.1, 0.97]) + rng.uniform(-0.02, 0.02, (2, 4))
    heading_rad = _side_heading(rng, 0.2) + np.pi / 4
    return _Guides(heading_rad, ends, -np.array([0, 0.03, 0.8, 1]), rng.uniform(50, 150))


def _gutter(rng: np.random.Generator) -> _Guides:
    reach = rng.uniform(0.12, 0.3)
    ends = np.tile([0.02, reach / 2, reach, 0.6, 0.97], (2, 1))
    heading_rad = int(rng.integers(2)) * np.pi + rng.normal(0, 0.01)
    return _Guides(heading_rad, ends, np.array([1, 0.7, 0.35, 0.04, rng.uniform(-0.15, 0.1)]), rng.uniform(45, 100))


_KINDS: dict[str, Callable[[np.random.Generator], _Guides]] = {
    "near-flat": _near_flat,
    "curl": _curl,
    "cone": _cone,
    "wave": _wave,
    "crease": _crease,
    "corner-curl": _corner_curl,
    "gutter": _gutter,
}
KINDS = tuple(_KINDS)


def random_bend(size_mm: tuple[float, float], rng: np.random.Generator, kind: str | None = None) -> Bend:
    """A bend of one of `KINDS`, or of any, that never passes through itself."""
    guides = _KINDS[kind or KINDS[rng.integers(len(KINDS))]](rng)
    steps = np.arange(len(guides.curvature))
    along = np.linspace(0, steps[-1], _RULINGS)
    ends = np.stack([np.interp(along, steps, border) for border in guides.ends])
    rulings_mm = _rulings_on_border(size_mm, guides.heading_rad, ends)
    angles_deg = np.interp(along, steps, guides.curvature)
    angles_deg *= guides.turn_deg / np.abs(angles_deg).sum()
    for i, crease_deg in enumerate(guides.creases_deg):
        angles_deg[int(_RULINGS * (i + rng.uniform(0.3, 0.7)) / len(guides.creases_deg))] += crease_deg
    rotations, translations_mm = _fold(rulings_mm, angles_deg)
    while not _cannot_self_intersect(rotations):
        angles_deg *= 0.9
        rotations, translations_mm = _fold(rulings_mm, angles_deg)
    return _levelled(Bend(size_mm, rulings_mm, rotations, translations_mm))


def _rulings_on_border(size_mm: tuple[float, float], heading_rad: float, ends: np.ndarray) -> np.ndarray:
    """Border positions (2, R) to ruling ends (R, 2, 2), on the two ways round from the first corner to the last."""
    corners_mm = _CORNERS_UV * size_mm
    reach = corners_mm @ (np.cos(heading_rad), np.sin(heading_rad))
    reach = (reach - reach.min()) / np.ptp(reach)
    rulings_mm = np.empty((ends.shape[1], 2, 2))
    for side, step in enumerate((-1, 1)):
        way = (reach.argmin() + step * np.arange(3)) % 4
        for axis in range(2):
            rulings_mm[:, side, axis] = np.interp(ends[side], reach[way], corners_mm[way, axis])
    return rulings_mm


def _strip_of(flat_mm: np.ndarray, rulings_mm: np.ndarray) -> np.ndarray:
    """How many rulings each point (N, 2) lies beyond."""
    along = rulings_mm[:, 1] - rulings_mm[:, 0]
    forward = np.stack([-along[:, 1], along[:, 0]], axis=1)
    return (flat_mm @ forward.T > (rulings_mm[:, 0] * forward).sum(axis=1)).sum(axis=1)


def _fold(rulings_mm: np.ndarray, angles_deg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each strip's rotation and translation. A positive angle bulges the page towards the viewer."""
    start_mm, end_mm = np.pad(rulings_mm, ((0, 0), (0, 0), (0, 1))).transpose(1, 0, 2)
    axes = (end_mm - start_mm) / np.linalg.norm(end_mm - start_mm, axis=1, keepdims=True)
    hinges = np.tile(np.eye(4), (len(axes) + 1, 1, 1))
    hinges[1:, :3, :3] = Rotation.from_rotvec(axes * np.radians(angles_deg)[:, None]).as_matrix()
    hinges[1:, :3, 3] = start_mm - np.einsum("nij,nj->ni", hinges[1:, :3, :3], start_mm)
    for i in range(1, len(hinges)):
        hinges[i] = hinges[i - 1] @ hinges[i]
    return hinges[:, :3, :3], hinges[:, :3, 3]


def _cannot_self_intersect(rotations: np.ndarray) -> bool:
    """Whether some strip is within 90 degrees of all others.

    In that strip's frame every straight line of the page then keeps advancing along its own direction, so its two
    ends cannot meet. The trace of a rotation exceeds 1 exactly when its angle is under 90 degrees.
    """
    entries = rotations.reshape(-1, 9)
    return bool((entries @ entries.T).min(axis=1).max() > 1)


def _levelled(bend: Bend) -> Bend:
    """The same shape, moved rigidly to lie as near as it can to the flat page centred on the origin."""
    flat_mm = np.mgrid[0:1:7j, 0:1:7j].reshape(2, -1).T * bend.size_mm
    bent_mm = bend.apply(flat_mm)
    centre_mm = bent_mm.mean(axis=0)
    target_mm = np.pad(flat_mm - flat_mm.mean(axis=0), ((0, 0), (0, 1)))
    left, _, right = np.linalg.svd(target_mm.T @ (bent_mm - centre_mm))
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    level = left @ right
    return Bend(bend.size_mm, bend.rulings_mm, level @ bend.rotations, (bend.translations_mm - centre_mm) @ level.T)
