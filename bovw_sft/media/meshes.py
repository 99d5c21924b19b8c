"""Textured OBJ and GLB files, read with trimesh and laid flat."""

import hashlib
import io
import json
import logging
import re
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from bovw_sft.errors import UnreadableError
from bovw_sft.geometry import Artwork
from bovw_sft.media.decoding import DECODER_ERRORS, MAX_PIXELS
from bovw_sft.media.files import GLB_SIGNATURE, open_file, stamp_of
from bovw_sft.media.images import cutout_of, read_cutout
from bovw_sft.media.wavefront import read_materials, read_mesh_file
from bovw_sft.meshes.baking import Texture, bake
from bovw_sft.meshes.skin import make_skin
from bovw_sft.meshes.triangles import signed_areas
from bovw_sft.meshes.unfolding import Layout, unfold

MAX_FACES = 300_000
_MOST_VERTEX_LINES = 9 * MAX_FACES  # a place, a uv and a normal for every corner
_TEXTURE_SIDE_PX = 4096  # more than a page keeps, because a mesh may use only a corner of its texture
_MM_PER_METRE = 1000.0
_UNSUPPORTED = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_mesh_quantization", "KHR_texture_basisu"}
_NO_UVS = "the mesh has no UV coordinates; unwrap it, and export it with its UVs"
_NO_TEXTURE = "the mesh has no texture; give its material a base colour image, and export it with that"

logging.getLogger("trimesh").addHandler(logging.NullHandler())  # its warnings come just before an error that we report

_Picture = Path | Image.Image


@dataclass(frozen=True)
class MeshFile:
    """The textured part of a mesh file. Lengths are millimetres if it is `to_scale`, and else the file's own."""

    path: str
    content: str  # hex hash of the file, its material libraries and its textures
    companions: dict[str, str]  # the stamp of each of those, by path, from before it was hashed
    to_scale: bool
    layout: Layout
    textures: list[Texture]

    def artwork(self, size_mm: tuple[float, float], max_side_px: int) -> Artwork:
        with _naming(self.path):
            return bake(self.layout, self.textures, size_mm, max_side_px)


@dataclass(frozen=True)
class _Part:
    xyz: np.ndarray  # (F, 3, 3)
    uv: np.ndarray | None  # (F, 3, 2), v upwards
    picture: _Picture | None


def read_mesh(path: str, texture_side_px: int = _TEXTURE_SIDE_PX) -> MeshFile:
    """Raises UnreadableError for a file that is damaged, too large, or has no part with both UVs and a texture."""
    data = read_mesh_file(path)
    to_scale = data.startswith(GLB_SIGNATURE)
    with _naming(path):
        try:
            parts, libraries = (_glb_parts(data), []) if to_scale else _obj_parts(Path(path), data)
        except (*DECODER_ERRORS, KeyError, AttributeError, AssertionError, ArithmeticError) as error:
            raise UnreadableError("not an OBJ or GLB mesh, or a truncated or damaged one; export it again") from error
        xyz, uv, numbers, pictures = _printed_faces(parts)
        textures = [_texture(picture, texture_side_px) for picture in pictures]
        if not len(skin := make_skin(xyz, uv, numbers)):
            raise UnreadableError("the mesh has no area; export it again")
        layout = unfold(skin)
    files = [*libraries, *(picture for picture in pictures if isinstance(picture, Path))]
    content, stamps = hashlib.sha256(data), {str(file): stamp_of(file) for file in files}
    for companion in filter(Path.is_file, files):
        with open_file(companion) as file:
            content.update(hashlib.file_digest(file, "sha256").digest())
    return MeshFile(path, content.hexdigest(), stamps, to_scale, layout, textures)


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        raise UnreadableError(f"{path}: {error}") from error
    except MemoryError as error:
        raise UnreadableError(f"{path}: not enough memory to read the mesh; simplify it") from error


def _check_faces(count: float) -> None:
    if count > MAX_FACES:
        raise UnreadableError(f"the mesh is over the limit of {MAX_FACES:,} triangles; simplify it")


def _printed_faces(parts: list[_Part]) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[_Picture]]:
    """Corners (F, 3, 3), their uv (F, 3, 2) with v downwards, each face's picture (F,), and the pictures."""
    if not parts:
        raise UnreadableError("the file holds no faces; export the mesh again, as OBJ or GLB")
    _check_faces(sum(len(part.xyz) for part in parts))
    printed = [(part.xyz, part.uv, part.picture) for part in parts if part.uv is not None and part.picture is not None]
    if not printed:
        textured, mapped = (any(getattr(part, name) is not None for part in parts) for name in ("picture", "uv"))
        raise UnreadableError(_NO_UVS if textured else _NO_TEXTURE if mapped else f"{_NO_UVS} and a texture")
    keys = [picture if isinstance(picture, Path) else id(picture) for _, _, picture in printed]
    pictures = {key: picture for key, (_, _, picture) in zip(keys, printed, strict=True)}
    numbers = np.repeat([list(pictures).index(key) for key in keys], [len(xyz) for xyz, _, _ in printed])
    xyz, uv = np.concatenate([it[0] for it in printed]), np.concatenate([it[1] for it in printed]) * (1, -1) + (0, 1)
    if not (np.isfinite(xyz).all() and np.isfinite(uv).all()):
        raise UnreadableError("some of the mesh's coordinates are not numbers; repair it, and export it again")
    if not np.abs(signed_areas(uv)).sum() > 1e-9:
        raise UnreadableError(_NO_UVS)
    return xyz, uv, numbers, list(pictures.values())


def _texture(picture: _Picture, max_side_px: int) -> Texture:
    if isinstance(picture, Path):
        try:
            return read_cutout(picture, max_side_px)
        except UnreadableError as error:
            raise UnreadableError(f"its texture {error}") from error
    if picture.width * picture.height > MAX_PIXELS:
        raise UnreadableError(f"its texture is over the limit of {MAX_PIXELS // 10**6} megapixels; use a smaller one")
    try:
        return cutout_of(picture, max_side_px)
    except DECODER_ERRORS as error:
        raise UnreadableError("its texture is truncated or damaged; export it again") from error


def _instances(data: bytes, kind: str, resolver: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray | None, Any]]:
    """For each mesh of the scene, where the scene puts it: its corners (F, 3, 3), their uv (F, 3, 2), its material."""
    scene = trimesh.load_scene(io.BytesIO(data), kind, resolver, process=False)
    for transform, name in (scene.graph[node] for node in sorted(scene.graph.nodes_geometry, key=str)):
        if isinstance(mesh := scene.geometry[name], trimesh.Trimesh) and len(mesh.faces):
            faces = np.asarray(mesh.faces)[:, :: -1 if np.linalg.det(transform) < 0 else 1]
            uv, material = getattr(mesh.visual, "uv", None), getattr(mesh.visual, "material", None)
            xyz = trimesh.transform_points(mesh.vertices, transform)[faces]
            yield xyz, None if uv is None else np.asarray(uv)[faces, :2], material


def _obj_parts(path: Path, data: bytes) -> tuple[list[_Part], list[Path]]:
    """The parts, and the material libraries."""
    data = data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").translate(bytes.maketrans(b"\r", b"\n"))
    _check_obj_size(data)
    materials = read_materials(path, data)
    numbers = {name: number for number, name in enumerate(materials.colours)}
    maps = list(materials.colours.values())

    # trimesh is told the materials' numbers and no more, because it drops a texture that it cannot find in silence.
    def numbered(line: re.Match[bytes]) -> bytes:
        return b"usemtl %d" % numbers.get(" ".join(line[1].decode(errors="replace").split()), -1)

    text = re.sub(rb"usemtl([^\r\n]*)", numbered, data.replace(b"\t", b" "))
    text = b"mtllib numbers\n" + re.sub(rb"#[^\r\n]*|mtllib[^\r\n]*|[\x80-\xff]", b"", text)
    text = text.replace(b",", b".")  # exporters that follow the user's locale write decimal commas
    library = "".join(f"newmtl {number}\n" for number in numbers.values()).encode()
    parts = []
    for xyz, uv, material in _instances(text, "obj", defaultdict(lambda: library)):
        name = str(getattr(material, "name", ""))
        colour = maps[int(name)] if name.isdigit() else maps[0] if len(maps) == 1 else None
        if colour and uv is not None:
            uv = uv * colour.scale + colour.offset
        parts.append(_Part(xyz, uv, colour.path if colour else None))
    missing = next((it for it in materials.libraries if not it.is_file()), None)
    if missing and any(part.uv is not None and part.picture is None for part in parts):
        raise UnreadableError(f"its material file {missing} is missing; copy that and the texture beside the mesh")
    return parts, materials.libraries


def _check_obj_size(data: bytes) -> None:
    """Before it is parsed, which takes many times its size in memory."""
    triangles = 0
    for face in re.finditer(rb"\n[ \t]*f[ \t]([^\n#]*)", data):
        _check_faces(triangles := triangles + len(face[1].split()) - 2)
    if data.count(b"\nv") > _MOST_VERTEX_LINES:
        raise UnreadableError(f"the mesh is over the limit of {3 * MAX_FACES:,} vertices; simplify it")


def _glb_parts(data: bytes) -> list[_Part]:
    (length,) = struct.unpack_from("<I", data, 12)
    header, rest = json.loads(data[20 : 20 + length]), data[20 + length :]
    if packed := _UNSUPPORTED.intersection(header.get("extensionsRequired", ())):
        raise UnreadableError(f"the mesh is compressed ({min(packed)}); export it without compression")
    # trimesh reads the first set of UVs, untransformed. Materials are named by number, to put that right afterwards.
    mappings, materials = {}, header.setdefault("materials", [])
    materials.append({})  # for the parts that have none, whose UVs trimesh would not read
    for number, material in enumerate(materials):
        colour = material.get("pbrMetallicRoughness", {}).get("baseColorTexture", {})
        material["name"] = str(number)
        mappings[str(number)] = colour | colour.get("extensions", {}).get("KHR_texture_transform", {})
    corners, uses = 0, Counter(node.get("mesh") for node in header.get("nodes", ()))
    for number, mesh in enumerate(header.get("meshes", ())):
        for primitive in mesh["primitives"]:
            primitive.setdefault("material", len(materials) - 1)
            attributes, mapping = primitive["attributes"], mappings[str(primitive["material"])]
            corners += (
                max(uses[number], 1) * header["accessors"][primitive.get("indices", attributes["POSITION"])]["count"]
            )
            if (chosen := f"TEXCOORD_{mapping.get('texCoord', 0)}") in attributes:
                if header["accessors"][attributes[chosen]].get("normalized"):
                    raise UnreadableError("the mesh's UVs are quantised; export it without compression")
                attributes["TEXCOORD_0"] = attributes[chosen]
    _check_faces(corners / 3)
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 4)
    data = data[:8] + struct.pack("<II", 20 + len(text) + len(rest), len(text)) + data[16:20] + text + rest
    parts = []
    for xyz, uv, material in _instances(data, "glb"):
        picture = getattr(material, "baseColorTexture", None)
        if uv is not None and picture is not None:
            uv = _transformed(uv, mappings.get(material.name, {}))
        parts.append(_Part(xyz * _MM_PER_METRE, uv, picture))
    return parts


def _transformed(uv: np.ndarray, mapping: dict[str, Any]) -> np.ndarray:
    """Apply KHR_texture_transform, which counts v downwards, to uv (..., 2) that counts it upwards."""
    cos, sin = np.cos(mapping.get("rotation", 0.0)), np.sin(mapping.get("rotation", 0.0))
    scaled = (uv * (1, -1) + (0, 1)) * mapping.get("scale", (1, 1))
    return (scaled @ np.array([[cos, -sin], [sin, cos]]) + mapping.get("offset", (0, 0))) * (1, -1) + (0, 1)
