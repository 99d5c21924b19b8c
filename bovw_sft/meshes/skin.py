"""A file's triangles, put in order: welded, free of duplicates, and all wound one way about the printed side."""

from dataclasses import dataclass, replace

import numpy as np

from bovw_sft.meshes.triangles import area_vectors, edge_keys, groups, paired, same_rows, signed_areas, welded

_WELD = 2e-5  # of the object's extent: above float32 and six printed decimals, and far below any real edge
_UV_WELD = 1e-6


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
    """Each connected part is printed on the side that shows its texture unmirrored; in doubt, on the file's front."""
    count, starts = len(skin), skin.nodes.ravel()
    first, second = np.hstack(skin.neighbours())
    # Every face is there twice, as it is and turned over, and is linked to the neighbours that it agrees with.
    here, there = first // 3, second // 3 + count * (starts[first] == starts[second])
    kept, turned = groups(2 * count, np.r_[here, here + count], np.r_[there, (there + count) % (2 * count)]).reshape(
        2, -1
    )
    votes = skin.areas * (2 * np.sign(signed_areas(skin.uv)) - 1)
    totals = np.bincount(np.r_[kept, turned], np.r_[votes, -votes])
    order = np.where((totals[turned] > totals[kept])[:, None], (0, 2, 1), (0, 1, 2))
    rows = np.arange(count)[:, None]
    return replace(skin, **{name: getattr(skin, name)[rows, order] for name in ("xyz", "uv", "nodes", "vertices")})
