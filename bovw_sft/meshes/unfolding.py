"""Lay a mesh flat, in as few pieces as its curvature allows, whatever its texture's own layout is.

The texture's charts are sewn together along their seams wherever the surface is nearly developable. Each piece is then
flattened by a least squares conformal map (Levy and others, 2002), which is exact for anything made of paper. A piece
that comes out distorted or overlaps itself is cut in two.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.sparse.linalg import splu

from bovw_sft.errors import UnreadableError
from bovw_sft.meshes.skin import Skin
from bovw_sft.meshes.triangles import area_vectors, compacted, groups, next_side, signed_areas, unit
from bovw_sft.shape.raster import rasterise

MAX_PIECES = 200
_SPECK = 1e-4  # of the area: a loose part this small shows nothing, and is left out
_MOST_SEWN_RAD = 0.6  # Gaussian curvature that closing one seam may trap in a piece
_MOST_SCALE_RATIO = 1.7  # within a piece; the warp of a page absorbs this much, as it does perspective
_MOST_SPOILT = 0.004  # share of a piece that may be turned over or hidden under another part
_OVERLAP_CELLS = 251
_RECTANGULAR = 0.9  # a piece that fills this share of its tightest box is set square to the page
_ALONG_AXIS = 0.8  # mean cosine between the surface and an axis of the model
_GAP = 0.04  # between pieces, of the square root of their area


@dataclass(frozen=True)
class Layout:
    """A skin on a page, in the skin's units."""

    skin: Skin
    faces: np.ndarray  # (F, 3) parallel to the skin's; a cut splits vertices
    xy: np.ndarray  # (V, 2) from the page's top left corner

    @property
    def size(self) -> np.ndarray:
        return self.xy.max(axis=0)


def unfold(skin: Skin) -> Layout:
    """Raises UnreadableError, without a file name, for a surface that falls into more than `MAX_PIECES`."""
    pieces: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    for piece in _pieces(skin, np.arange(len(skin)), _SPECK * skin.areas.sum()):
        pieces.append(piece)
        if len(pieces) > MAX_PIECES:
            break
    if not 0 < len(pieces) <= MAX_PIECES:
        raise UnreadableError(f"the surface does not lie flat in {MAX_PIECES} pieces; export the printed part alone")
    members, faces, places = zip(*pieces, strict=True)
    starts = np.cumsum([0, *map(len, places)])
    corners = _packed(np.array([xy.max(axis=0) for xy in places]))
    return Layout(
        skin[np.concatenate(members)],
        np.concatenate([own + start for own, start in zip(faces, starts, strict=False)]),
        np.concatenate([xy + corner for xy, corner in zip(places, corners, strict=True)]),
    )


def _pieces(whole: Skin, members: np.ndarray, speck: float) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each piece of these faces: which they are (F,), their vertices (F, 3), and the places (V, 2) of those."""
    skin = whole[members]
    starts = skin.nodes.ravel()
    inner, seams = (pairs[:, starts[pairs[0]] != starts[pairs[1]]] for pairs in skin.neighbours())
    chart = groups(len(skin), *inner // 3)
    first, second = np.hstack([inner, seams[:, _sewn(skin, chart, inner, seams)]])
    vertices = groups(len(starts), np.r_[first, second], next_side(np.r_[second, first])).reshape(-1, 3)
    part = groups(len(skin), first // 3, second // 3)
    for number in np.flatnonzero(np.bincount(part, skin.areas) > speck):
        own = np.flatnonzero(part == number)
        piece, faces = skin[own], compacted(vertices[own])[1]
        xy = _conformal(piece, faces)
        if len(own) == 1 or _lies_flat(piece, faces, xy):
            yield members[own], faces, _upright(piece, chart[own], faces, xy)
        else:
            side = _halves(piece, chart[own])
            yield from _pieces(whole, members[own[side]], speck)
            yield from _pieces(whole, members[own[~side]], speck)


def _sewn(skin: Skin, chart: np.ndarray, inner: np.ndarray, seams: np.ndarray) -> np.ndarray:
    """Which seams (S,) to close: one stitch joins two charts, and it runs on for as long as the surface is flat."""
    count, starts = chart.max() + 1, skin.nodes.ravel()
    low, high = np.sort(chart[seams // 3], axis=0)
    corners = skin.xyz.reshape(-1, 3)
    lengths = np.linalg.norm(corners[seams[0]] - corners[seams[1]], axis=1)
    shared = coo_array((-lengths * (low != high), (low, high)), (count, count)).tocsr()
    shared.eliminate_zeros()
    tree = minimum_spanning_tree(shared).tocoo()
    keys, stitches = np.unique(low * count + high, return_index=True)
    sewn = np.zeros(len(lengths), bool)
    joined = np.sort(np.array([tree.row, tree.col], np.int64), axis=0)
    sewn[stitches[np.isin(keys, joined[0] * count + joined[1])]] = True

    forward, back = unit(np.roll(skin.xyz, -1, axis=1) - skin.xyz), unit(np.roll(skin.xyz, 1, axis=1) - skin.xyz)
    curvature = 2 * np.pi - np.bincount(starts, np.arccos(np.clip((forward * back).sum(axis=2), -1, 1)).ravel())
    border = np.setdiff1d(np.arange(len(starts)), np.hstack([inner, seams]), assume_unique=True)
    curvature[starts[np.r_[border, next_side(border)]]] = np.inf
    ends, open_at = starts[seams].T.tolist(), dict[int, set[int]]()
    for seam in np.flatnonzero(~sewn).tolist():
        for node in ends[seam]:
            open_at.setdefault(node, set()).add(seam)
    tips = list(open_at)
    while tips:
        node = tips.pop()
        if len(open_at[node]) == 1 and abs(curvature[node]) < _MOST_SEWN_RAD:
            seam = open_at[node].pop()
            other = sum(ends[seam]) - node
            sewn[seam] = True
            open_at[other].remove(seam)
            curvature[other] += curvature[node]
            tips.append(other)
    return sewn


def _conformal(skin: Skin, faces: np.ndarray) -> np.ndarray:
    """Places (V, 2) that keep every angle as nearly as can be, and the whole area."""
    count, areas = faces.max() + 1, skin.areas
    base, wing = skin.xyz[:, 1] - skin.xyz[:, 0], skin.xyz[:, 2] - skin.xyz[:, 0]
    length = np.linalg.norm(base, axis=1)
    apex = ((base * wing).sum(axis=1) + 2j * areas) / length
    opposite = np.column_stack([apex - length, -apex, length]) / np.sqrt(areas + 1e-6 * areas.mean())[:, None]
    terms = coo_array((opposite.ravel(), (np.arange(faces.size) // 3, faces.ravel()))).tocsc()
    points = np.empty((count, 3))
    points[faces] = skin.xyz
    far = np.linalg.norm(points - points[0], axis=1).argmax()
    pins = [np.linalg.norm(points - points[far], axis=1).argmax(), far]
    free, places = np.setdiff1d(np.arange(count), pins), np.zeros(count, complex)
    adjoint = terms[:, free].conj().T
    options = {"SymmetricMode": True}
    factors = splu((adjoint @ terms[:, free]).tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)
    places[far] = 1
    places[free] = factors.solve(-(adjoint @ (terms @ places)))
    xy = np.column_stack([places.real, places.imag])
    return xy * np.sqrt(areas.sum() / np.abs(signed_areas(xy[faces])).sum())


def _lies_flat(skin: Skin, faces: np.ndarray, xy: np.ndarray) -> bool:
    areas = skin.areas
    ratios = signed_areas(xy[faces]) / areas
    least, low, high = np.quantile(ratios, (_MOST_SPOILT, 0.02, 0.98), weights=areas, method="inverted_cdf")
    if not (least > 0 and high < low * _MOST_SCALE_RATIO**2):
        return False
    places = (xy - xy.min(axis=0)) / np.ptp(xy, axis=0) * (0.99731, 0.99173)  # so that no cell's centre is on an edge
    top, bottom = (rasterise(places, np.zeros(len(xy)), it, _OVERLAP_CELLS) for it in (faces, faces[::-1].copy()))
    return bool(np.count_nonzero((top >= 0) & (top != len(faces) - 1 - bottom)) <= _MOST_SPOILT * (top >= 0).sum())


def _halves(skin: Skin, chart: np.ndarray) -> np.ndarray:
    """One side (F,) of a cut across the direction in which the surface turns most, along seams if there are any."""
    areas, centres = skin.areas, skin.xyz.mean(axis=1)
    spread = np.cov(unit(area_vectors(skin.xyz)).T, aweights=areas, ddof=0)
    spread += np.cov(centres.T, aweights=areas, ddof=0) / areas.sum()
    reach = (centres - np.average(centres, axis=0, weights=areas)) @ np.linalg.eigh(spread)[1][:, -1]
    for side in (chart == np.bincount(chart, areas).argmax(), np.bincount(chart, reach * areas)[chart] > 0, reach > 0):
        if 0.25 < areas[side].sum() / areas.sum() < 1 and not side.all():
            return side
    return np.argsort(np.argsort(reach)) < len(reach) // 2


def _upright(skin: Skin, chart: np.ndarray, faces: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """The piece with its box at the origin, turned as its largest chart lies on the texture.

    It is then set square to its own sides if it is a rectangle, or else to an axis of the model that runs along it.
    """
    main, area = chart == np.bincount(chart, skin.areas).argmax(), skin.areas.sum()
    places = xy @ (1, 1j)
    du, dv = _slopes(places[faces[main]], skin.uv[main])
    if (du.conjugate() * dv).imag < 0:  # a mirrored chart keeps its top at the top
        du = -du
    places *= np.exp(1j * np.angle(du.conjugate() + 1j * dv.conjugate()))
    xy = np.column_stack([places.real, places.imag])
    _, box, angle_deg = cv2.minAreaRect((xy / np.sqrt(area)).astype(np.float32))
    if _RECTANGULAR * box[0] * box[1] > 1:
        axis = max(_slopes(places[faces], skin.xyz) / area, key=abs)
        angle_deg = np.angle(axis, deg=True) if abs(axis) > _ALONG_AXIS else 0.0
    places *= np.exp(-1j * np.radians((angle_deg + 45) % 90 - 45))
    xy = np.column_stack([places.real, places.imag])
    return xy - xy.min(axis=0)


def _slopes(corners: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The gradients (D,) of values (F, 3, D), integrated over triangles (F, 3). Points are complex numbers."""
    opposite = np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1)
    return 0.5j * np.einsum("fk,fkd->d", opposite, values)


def _packed(sizes: np.ndarray) -> np.ndarray:
    """Top left corners (N, 2) for boxes (N, 2), on shelves of a roughly square page."""
    side = np.sqrt(sizes.prod(axis=1).sum())
    corners, x, y, bottom = np.empty_like(sizes), 0.0, 0.0, 0.0
    for box in np.argsort(-sizes[:, 1], kind="stable"):
        if x and x + sizes[box, 0] > max(1.4 * side, sizes[:, 0].max()):
            x, y = 0.0, bottom + _GAP * side
        corners[box] = x, y
        x, bottom = x + sizes[box, 0] + _GAP * side, max(bottom, y + sizes[box, 1])
    return corners
