"""A textured mesh as an artwork: its print redrawn on the unfolded page, and its shape."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from bovw_sft.errors import UnreadableError
from bovw_sft.geometry import Artwork, Body, Surface
from bovw_sft.meshes.binding import Locator, corner_weights, face_map
from bovw_sft.meshes.remeshing import Net, evened, split
from bovw_sft.meshes.triangles import area_vectors, groups, same_rows, signed_areas, summed, unit
from bovw_sft.meshes.unfolding import Layout

Texture = tuple[np.ndarray, np.ndarray | None]  # RGB (H, W, 3), and alpha (H, W) if it shapes the object

_LEAST_SIDE_PX = 256
_NODES, _ENOUGH_NODES, _MOST_NODES = 220, 450, 1500  # of the mesh that is solved, whose cost grows as their square
_COARSER = 1.35
_ATTEMPTS = 5
_ENOUGH_FACES = 6000  # a mesh with fewer has its long edges split, so that it can show a bend
_FLAT_COS = 0.998  # 3.6 degrees
_BLEED_PX = 7  # further beside the mesh the page is blurred, so that it has no features
_ROWS = 64  # of the page that are drawn at once


def bake(layout: Layout, textures: Sequence[Texture], size_mm: tuple[float, float], max_side_px: int) -> Artwork:
    """The page keeps the textures' detail, up to `max_side_px`."""
    rgb, alpha = _drawn(layout, textures, max_side_px)
    skin, corners = layout.skin, layout.faces.ravel()
    xyz_mm = (skin.xyz - skin.xyz.mean(axis=(0, 1))).reshape(-1, 3) * (size_mm[0] / layout.size[0])
    xy_mm = layout.xy / layout.size * size_mm
    spacing_mm = float(np.sqrt(signed_areas(xy_mm[layout.faces]).sum() / _NODES / np.sin(np.pi / 3)))

    first, vertices = same_rows(np.column_stack([corners, skin.vertices.ravel()]))
    places = np.hstack([xy_mm[corners], skin.uv.reshape(-1, 2)])
    own = split(Net(places[first], xyz_mm[first], vertices.reshape(-1, 3)), 1.2 * spacing_mm, _ENOUGH_FACES)
    own = own.with_faces(own.faces[_printed(own.places[own.faces, :2] / size_mm, alpha)])
    whole = Net(xy_mm, xyz_mm[np.unique(corners, return_index=True)[1]], layout.faces)

    def surface(net: Net) -> Surface:
        uv = net.places[:, :2] / size_mm
        return Surface(uv.astype(np.float32), net.faces.astype(np.int32), net.xyz.astype(np.float32))

    shell = None if _is_flat(layout) else surface(_centred(_simplified(whole, spacing_mm), own, size_mm))
    return Artwork(rgb, size_mm, alpha, Body(surface(own), own.places[:, 2:].astype(np.float32), shell))


def _is_flat(layout: Layout) -> bool:
    normals, faces = area_vectors(layout.skin.xyz), layout.faces
    one_piece = not groups(len(layout.xy), faces[:, :2].ravel(), faces[:, 1:].ravel()).any()
    return one_piece and bool(normals.sum(axis=0) @ unit(normals.sum(axis=0)) > _FLAT_COS * layout.skin.areas.sum())


def _simplified(net: Net, spacing_mm: float) -> Net:
    for attempt in range(_ATTEMPTS):
        net = evened(net, spacing_mm * _COARSER**attempt)
        if (nodes := len(same_rows(net.xyz)[0])) <= _ENOUGH_NODES:
            break
    if nodes > _MOST_NODES:
        raise UnreadableError("the shape is too intricate to bend; export the printed part alone, or smooth it")
    return net


def _centred(simple: Net, own: Net, size_mm: tuple[float, float]) -> Net:
    """Flat faces between points of a curved surface all lie inside it. Move them out until they straddle it."""
    xy_mm, xyz_mm = own.places[own.faces, :2], own.xyz[own.faces].mean(axis=1)
    bound = Locator(simple.places / size_mm, simple.faces)(xy_mm.mean(axis=1) / size_mm)
    node = same_rows(simple.xyz)[1]
    weights = np.maximum(bound.weights, 0) * np.abs(signed_areas(xy_mm))[:, None]
    misses = np.column_stack([xyz_mm - bound.at(simple.xyz), np.ones(len(xyz_mm))])
    sums = summed(node[bound.vertices].ravel(), (weights[..., None] * misses[:, None]).reshape(-1, 4), len(node))
    return replace(simple, xyz=simple.xyz + (sums[:, :3] / (sums[:, 3:] + 1e-12))[node])


def _printed(corners_uv: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Whether each face (F, 3, 2) has print at its centre or near a corner."""
    centres = corners_uv.mean(axis=1, keepdims=True)
    probes = np.concatenate([centres, 0.8 * corners_uv + 0.2 * centres], axis=1) * alpha.shape[::-1]
    column, row = np.minimum(probes.astype(np.intp), np.subtract(alpha.shape[::-1], 1)).T
    printed = (cv2.dilate(alpha, np.ones((3, 3), np.uint8))[row, column] > 127).any(axis=0)
    if not printed.any():
        raise UnreadableError("the texture is transparent wherever the mesh uses it; check its UVs")
    return printed


def _drawn(layout: Layout, textures: Sequence[Texture], max_side_px: int) -> tuple[np.ndarray, np.ndarray]:
    """RGB (H, W, 3) and alpha (H, W)."""
    skin, corners_uv = layout.skin, layout.xy[layout.faces] / layout.size
    sizes_px = np.array([rgb.shape[1::-1] for rgb, _ in textures])
    texels = np.abs(signed_areas(skin.uv * sizes_px[skin.texture, None])).sum()
    side_px = np.clip(np.sqrt(texels / skin.areas.sum()) * layout.size.max(), _LEAST_SIDE_PX, max_side_px)
    width, height = (max(round(side * side_px / layout.size.max()), 1) for side in layout.size)
    nearest, covered = face_map(layout.xy / layout.size, layout.faces, (width, height))
    where = np.empty((height, width, 2), np.float32)
    for top in range(0, height, _ROWS):
        faces = nearest[top : top + _ROWS].ravel()
        row, column = np.divmod(np.arange(len(faces)) + top * width, width)
        weights = corner_weights(corners_uv[faces], (np.column_stack([column, row]) + 0.5) / (width, height))
        weights = np.maximum(weights, 0)  # beside the mesh, the colours of its border go on
        uv = np.einsum("nk,nkd->nd", weights / weights.sum(axis=1, keepdims=True), skin.uv[faces])
        where[top : top + _ROWS] = uv.reshape(-1, width, 2)
    page = np.empty((height, width, 4), np.uint8)
    for number, (rgb, alpha) in enumerate(textures):
        if (own := skin.texture == number).any():
            rgba = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8) if alpha is None else alpha])
            rgba = _at_page_scale(rgba, skin.uv[own], corners_uv[own] * (width, height))
            # A texture repeats beyond its edges, but the edges themselves must not bleed into each other.
            repeats = skin.uv[own].min() < -0.01 or skin.uv[own].max() > 1.01
            xs, ys = cv2.split((where % 1 if repeats else where) * np.array(rgba.shape[1::-1], np.float32) - 0.5)
            drawn = cv2.remap(rgba, xs, ys, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
            np.copyto(page, drawn, where=own[nearest][..., None])
    far = cv2.dilate(covered.astype(np.uint8), np.ones((_BLEED_PX, _BLEED_PX), np.uint8)) == 0
    np.copyto(page, cv2.blur(page, (side := max(width, height) // 8, side)), where=far[..., None])
    return np.ascontiguousarray(page[..., :3]), page[..., 3] * covered


def _at_page_scale(texture: np.ndarray, corners_uv: np.ndarray, corners_px: np.ndarray) -> np.ndarray:
    """The texture reduced along each axis until a texel is no smaller than a pixel of the page, against aliasing."""
    sides_uv, sides_px = (it[:, 1:] - it[:, :1] for it in (corners_uv, corners_px))
    (a, b), (c, d) = sides_uv.transpose(1, 2, 0)[..., None]
    along = d * sides_px[:, 0] - b * sides_px[:, 1], a * sides_px[:, 1] - c * sides_px[:, 0]
    spans_px = np.linalg.norm(along, axis=2).sum(axis=1) / (np.abs(a * d - b * c).sum() + 1e-300)
    size = np.clip(np.rint(spans_px), 1, texture.shape[1::-1]).astype(int)
    return cv2.resize(texture, size.tolist(), interpolation=cv2.INTER_AREA)
