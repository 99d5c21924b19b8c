"""A detection as a textured 3D model."""

import io

import numpy as np
import trimesh
from PIL import Image

from bovw_sft.geometry import Surface
from bovw_sft.media.images import encode_jpeg
from bovw_sft.output.mapping import doubled_areas

_METRES_PER_MM = 0.001
_TEXTURE_QUALITY = 92


def upright_m(surface: Surface, size_mm: tuple[float, float]) -> np.ndarray:
    """The vertices (V, 3) in glTF's frame: metres, centred, the page's top towards +y and its print towards +z."""
    flat = np.column_stack([surface.uv * size_mm * (1, -1), np.zeros(len(surface.uv))])
    bent = surface.xyz_mm - surface.xyz_mm.mean(axis=0)
    left, _, right = np.linalg.svd(bent.T @ (flat - flat.mean(axis=0)))
    rotation = left * (1, 1, np.linalg.det(left @ right)) @ right
    return bent @ rotation * _METRES_PER_MM


def to_glb(surface: Surface, size_mm: tuple[float, float], texture: np.ndarray) -> bytes:
    """A binary glTF file of the bent page, printed with `texture` (H, W, 3)."""
    uv = surface.uv * (1, -1) + (0, 1)  # trimesh counts v upwards
    faces = np.where(doubled_areas(uv, surface.faces)[:, None] > 0, surface.faces, surface.faces[:, ::-1])
    material = trimesh.visual.material.PBRMaterial(
        baseColorTexture=Image.open(io.BytesIO(encode_jpeg(texture, _TEXTURE_QUALITY))),
        metallicFactor=0.0,
        roughnessFactor=0.9,
        doubleSided=True,
    )
    visual = trimesh.visual.TextureVisuals(uv=uv, material=material)
    model = trimesh.Trimesh(upright_m(surface, size_mm), faces, visual=visual, process=False)
    return trimesh.exchange.gltf.export_glb(trimesh.Scene(model), include_normals=True)
