"""A file's triangles, put in order: welded, free of duplicates, and all wound one way about the printed side."""

from dataclasses import dataclass, replace

import numpy as np

from bovw_sft.meshes.triangles import area_vectors, edge_keys, groups, paired, same_rows, signed_areas, summed, welded

_WELD = 2e-5  # of the object's extent: above float32 and six printed decimals, and far below any real edge
_UV_WELD = 1e-6
_LEAST_VOLUME = 0.005  # over the area to the power 1.5: 0.09 for a ball, and less than this for a sheet with two sides
_MOST_OPENING = 0.5  # the length of a part's mean normal: 0 for a tube, 0.64 for half of one and 1 for a sheet


@dataclass(frozen=True)
class Skin:
    """Textured triangles. A node is a place in space; a vertex is a node with one place on one texture."""

    xyz: np.ndarray  # (F, 3, 3) in the file's units
    uv: np.ndarray  # (F, 3, 2) from the texture's top left corner
    texture: np.ndarray  # (F,) which texture
    nodes: np.ndarray  # (F, 3)
    vertices: np.ndarray  # (F, 3)

    def __getitem__(self, faces: np.ndarray) -> "Skin":
        return Skin(self.xyz[faces], self.uv[faces], self.texture[faces], self.nodes[faces], self.vertices[faces])

    def __len__(self) -> int:
        return len(self.xyz)

    @property
    def areas(self) -> np.ndarray:
        return np.linalg.norm(area_vectors(self.xyz), axis=1)

    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of sides that meet within a chart of the texture (2, P), and those that meet at a seam (2, S)."""
        inner = np.array(paired(edge_keys(self.vertices)))
        rest = np.setdiff1d(np.arange(self.nodes.size), inner, assume_unique=True)
        return inner, rest[np.array(paired(edge_keys(self.nodes)[rest]))]


def make_skin(xyz: np.ndarray, uv: np.ndarray, texture: np.ndarray) -> Skin:
    """From corners (F, 3, 3) and (F, 3, 2). Faces come out clockwise as seen from the printed side, as on a page."""
    points = welded(xyz.reshape(-1, 3), _WELD * np.ptp(xyz, axis=(0, 1)).max())
    nodes = same_rows(points)[1]
    places = same_rows(np.column_stack([nodes, np.rint(uv.reshape(-1, 2) / _UV_WELD), texture.repeat(3)]))[1]
    skin = Skin(points.reshape(-1, 3, 3), uv, texture, nodes.reshape(-1, 3), places.reshape(-1, 3))
    skin = skin[np.sort(same_rows(np.sort(skin.vertices, axis=1))[0])]
    skin = skin[skin.areas > 1e-9 * skin.areas.mean()]
    return _wound(skin) if len(skin) else skin


def _wound(skin: Skin) -> Skin:
    """Each connected part is printed on the side that shows its texture unmirrored; in doubt, on the file's front.

    Its shape overrules its texture where `_printed_outside` finds that the print must be outside.
    """
    count, starts, sides = len(skin), skin.nodes.ravel(), np.hstack(skin.neighbours())
    # Every face is there twice, as it is and turned over, and is linked to the neighbours that it agrees with.
    here, there = sides[0] // 3, sides[1] // 3 + count * (starts[sides[0]] == starts[sides[1]])
    winding = groups(2 * count, np.r_[here, here + count], np.r_[there, (there + count) % (2 * count)])
    votes = skin.areas * (2 * np.sign(signed_areas(skin.uv)) - 1)
    totals = np.where(_printed_outside(skin, winding, sides), np.inf, np.bincount(winding, np.r_[votes, -votes]))
    kept, turned = totals[winding].reshape(2, -1)
    order, rows = np.where((turned > kept)[:, None], (0, 2, 1), (0, 1, 2)), np.arange(count)[:, None]
    return replace(skin, **{name: getattr(skin, name)[rows, order] for name in ("xyz", "uv", "nodes", "vertices")})


def _printed_outside(skin: Skin, winding: np.ndarray, joined_sides: np.ndarray) -> np.ndarray:
    """Which windings face out of a closed part, or out of a tube or a bowl whose outside is the file's front.

    `winding` (2 F,) numbers each way to wind a part: for the faces as they are, and then for the faces turned over.
    """
    count = winding.max() + 1
    areas, centres = np.tile(skin.areas, 2), np.tile(skin.xyz.mean(axis=1), (2, 1))
    front = np.repeat([-1, 1], len(skin))  # a file's front is anticlockwise, so a face must be turned to print on it
    normals = front[:, None] * np.tile(area_vectors(skin.xyz), (2, 1))
    area = np.bincount(winding, areas)
    middles = summed(winding, centres * areas[:, None], count) / area[:, None]
    volume = np.bincount(winding, ((centres - middles[winding]) * normals).sum(axis=1)) / 3
    open_sides = 3 - np.bincount(joined_sides.ravel() // 3, minlength=len(skin))
    closed = np.bincount(winding, np.tile(open_sides, 2)) == 0
    wraps = np.linalg.norm(summed(winding, normals, count), axis=1) < _MOST_OPENING * area
    is_front = np.bincount(winding, front * areas) > 0
    return (volume > _LEAST_VOLUME * area**1.5) & (closed | (wraps & is_front))
