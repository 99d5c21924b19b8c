"""Textured meshes as modelling programs save them. `uv` here counts v downwards, as the product does."""

from dataclasses import dataclass

import numpy as np
import trimesh
from PIL import Image

from bovw_sft.geometry import Surface


@dataclass(frozen=True)
class Model:
    """In glTF's frame, y up, but in millimetres. Faces are anticlockwise from the printed side."""

    surface: Surface
    texture: np.ndarray

    def save(self, path, scale=None):
        """A GLB is saved in metres. An OBJ is written by hand, with a material library and a PNG beside it."""
        uv, faces, xyz = self.surface.uv * (1, -1) + (0, 1), self.surface.faces, self.surface.xyz_mm
        if path.suffix == ".glb":
            material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.fromarray(self.texture))
            visual = trimesh.visual.TextureVisuals(uv=uv, material=material)
            trimesh.Trimesh(xyz * (scale or 0.001), faces, visual=visual, process=False).export(path)
            return path
        lines = [f"mtllib {path.stem}.mtl", "usemtl print"]
        lines += [f"v {x:.6f} {y:.6f} {z:.6f}" for x, y, z in xyz * (scale or 1)]
        lines += [f"vt {u:.6f} {v:.6f}" for u, v in uv]
        lines += [f"f {a}/{a} {b}/{b} {c}/{c}" for a, b, c in faces + 1]
        path.write_text("\n".join(lines) + "\n")
        path.with_suffix(".mtl").write_text(f"newmtl print\nKd 1 1 1\nmap_Kd {path.stem}.png\n")
        Image.fromarray(self.texture).save(path.with_suffix(".png"), compress_level=1)
        return path


def grid(columns, rows, place, to_texture=lambda st: st):
    """A surface over the unit square, whose point (s, t) is at `place` in space and at `to_texture` on its texture."""
    st = np.stack(np.meshgrid(np.linspace(0, 1, columns + 1), np.linspace(0, 1, rows + 1)), -1).reshape(-1, 2)
    corner = np.arange(len(st)).reshape(rows + 1, -1)[:-1, :-1].reshape(-1, 1, 1)
    faces = (corner + np.array([[0, columns + 2, 1], [0, columns + 1, columns + 2]])).reshape(-1, 3)
    return Surface(to_texture(st), faces, place(st))


def joined(*parts):
    starts = np.cumsum([0] + [len(part.uv) for part in parts])
    faces = np.concatenate([part.faces + start for part, start in zip(parts, starts, strict=False)])
    return Surface(np.concatenate([it.uv for it in parts]), faces, np.concatenate([it.xyz_mm for it in parts]))


def on_cylinder(st, radius_mm=40.0, height_mm=100.0, squeeze=0.0):
    """The seam is at the back. `squeeze` makes the section an oval of the same length."""
    s = np.linspace(0, 1, 2001)
    middles = 2 * np.pi * ((s[1:] + s[:-1]) / 2 - 0.5)
    ring = np.r_[0, np.exp(-1j * (middles + squeeze * np.sin(2 * middles))).cumsum()] * 2 * np.pi * radius_mm / 2000
    ring = np.interp(st[:, 0], s, ring - ring[:-1].mean())
    return np.column_stack([ring.real, height_mm * (0.5 - st[:, 1]), ring.imag])


def box(size_mm=(90.0, 140.0, 50.0)):
    """Six sides, each a chart of its own in a 3 by 2 atlas."""
    x, y, z = np.diag(size_mm)
    sides = [(x, y, z), (-z, y, x), (-x, y, -z), (z, y, -x), (x, -z, y), (x, z, -y)]
    return joined(
        *(
            grid(
                1,
                1,
                lambda st, side=side: np.column_stack([st[:, 0] - 0.5, 0.5 - st[:, 1], st[:, 0] * 0 + 0.5]) @ side,
                lambda st, n=n: (0.02 + 0.96 * st + (n % 3, n // 3)) / (3, 2),
            )
            for n, side in enumerate(np.array(sides))
        )
    )
