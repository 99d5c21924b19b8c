"""OBJ and GLB files as programs save them, and those that must be refused."""

import json
import struct

import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image
from solids import Model, grid, on_cylinder

from bovw_sft.media.catalogue import load_artwork, scan
from bovw_sft.media.meshes import MAX_FACES

TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8), (300, 200))
CARD = grid(1, 1, lambda st: np.column_stack([st * (150, -100), np.zeros(len(st))]))


def only(path, **options):
    found = scan([path], **options)
    assert not found.problems
    (item,) = found.items
    return item


def difference(path, true=TEXTURE):
    return np.abs(cv2.resize(load_artwork(only(path), 1400).rgb, true.shape[1::-1]) - true.astype(float)).mean()


def edited(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def edit_glb(path, change):
    data = path.read_bytes()
    end = 20 + struct.unpack_from("<I", data, 12)[0]
    change(header := json.loads(data[20:end]))
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 4)
    path.write_bytes(
        data[:8] + struct.pack("<II", 20 + len(text + data[end:]), len(text)) + b"JSON" + text + data[end:]
    )


@pytest.fixture
def obj(tmp_path):
    return Model(CARD, TEXTURE).save(tmp_path / "card.obj")


@pytest.fixture
def glb(tmp_path):
    return Model(CARD, TEXTURE).save(tmp_path / "card.glb")


def test_the_texture_is_neither_flipped_nor_mirrored(obj, glb):
    assert difference(obj) < 1 and difference(glb) < 1


def test_sizes(obj, glb):
    assert only(glb).size_mm == pytest.approx((150, 100)) and only(glb).size_source == "file"
    assert only(obj).size_mm == pytest.approx((297, 198)) and only(obj).size_source == "assumed"
    artwork = load_artwork(only(glb, width_mm=60), 1400)
    assert np.ptp(artwork.body.mesh.xyz_mm, axis=0) == pytest.approx((60, 40, 0), abs=1e-3)


def test_a_glb_in_millimetres_needs_a_width(tmp_path):
    path = Model(CARD, TEXTURE).save(tmp_path / "huge.glb", scale=1)
    assert "a GLB is in metres, so this is 150 m long" in scan([path]).problems[0].message
    assert only(path, width_mm=150).size_mm == pytest.approx((150, 100))


def test_editing_the_texture_or_the_material_changes_the_object(obj):
    first = only(obj)
    assert only(obj, known=[first], mapper=lambda read, paths: [pytest.fail(path) for path in paths]) == first
    Image.fromarray(TEXTURE[::-1]).save(obj.with_suffix(".png"))
    second = only(obj, known=[first])
    edited(obj.with_suffix(".mtl"), b"map_Kd", b"map_Kd -s 2 1 1")
    assert len({first.content, second.content, only(obj, known=[second]).content}) == 3
    assert difference(obj, cv2.resize(np.tile(TEXTURE[::-1], (1, 2, 1)), (300, 200))) < 2


def test_the_pictures_of_an_obj_are_not_objects(obj, tmp_path):
    for name in ("bumps.png", "page.png"):
        Image.fromarray(TEXTURE).save(tmp_path / name)
    edited(obj.with_suffix(".mtl"), b"Kd 1 1 1", b"map_Bump -bm 0.5 bumps.png")
    for sources in ([tmp_path], list(tmp_path.iterdir())):
        found = scan(sources)
        assert [item.id for item in found.items] == ["card", "page"] and not found.problems


def test_an_obj_from_windows(obj, tmp_path):
    obj.with_suffix(".png").rename(tmp_path / "my print ö.png")
    edited(obj.with_suffix(".mtl"), b"map_Kd card.png", "\tmap_Kd C:\\Users\\me\\My Print Ö.PNG\r".encode())
    edited(obj.with_suffix(".mtl"), b"newmtl print", "newmtl Matériau 1".encode())
    edited(obj, b"usemtl print", "g étiquette\nusemtl Matériau 1".encode())
    edited(obj, b"f 1/1 4/4 2/2\nf 1/1 3/3 4/4", b"f -4/-4 -2/-2 -1/-1 -3/-3  # a quad")
    obj.write_bytes(b"\xef\xbb\xbf# made by hand\n" + obj.read_bytes().replace(b"\n", b"\r\n"))
    assert difference(obj) < 1 and len(scan([tmp_path]).items) == 1


def test_an_obj_with_decimal_commas_and_carriage_returns(obj):
    library, rest = obj.read_bytes().split(b"\n", 1)
    obj.write_bytes(library + b"\r" + rest.replace(b".", b",").replace(b"\n", b"\r"))
    assert difference(obj) < 1 and only(obj).native_width == pytest.approx(150)


def test_a_scene_keeps_its_textured_parts_where_it_puts_them(glb, tmp_path):
    left, right = (trimesh.load_mesh(glb, process=False) for _ in range(2))
    right.visual.material.baseColorTexture = Image.fromarray(255 - TEXTURE)
    scene = trimesh.Scene([left, trimesh.creation.icosphere(1)])
    scene.add_geometry(right, transform=trimesh.transformations.translation_matrix((0.15, 0, 0)))
    scene.export(tmp_path / "scene.glb")
    assert only(tmp_path / "scene.glb").size_mm == pytest.approx((300, 100))
    assert difference(tmp_path / "scene.glb", np.hstack([TEXTURE, 255 - TEXTURE])) < 1


def test_a_glb_may_transform_its_texture(glb):
    transform = {"KHR_texture_transform": {"offset": [0.5, 0], "scale": [0.5, 0.5]}}
    edit_glb(
        glb, lambda it: it["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"].update(extensions=transform)
    )
    assert difference(glb, TEXTURE[:100, 150:]) < 1.5


def test_a_hundred_thousand_faces(tmp_path):
    body = load_artwork(only(Model(grid(400, 125, on_cylinder), TEXTURE).save(tmp_path / "dense.glb")), 1400).body
    assert len(body.mesh.faces) == 100_000 and len(body.shell.faces) < 700
    assert np.abs(np.hypot(*body.shell.xyz_mm[:, ::2].T) - 40).max() < 1


REFUSALS = {
    "no UV coordinates": lambda obj: edited(obj, b"f 1/1 4/4 2/2\nf 1/1 3/3 4/4", b"f 1 4 2\nf 1 3 4"),
    "has no texture": lambda obj: edited(obj.with_suffix(".mtl"), b"map_Kd card.png", b""),
    "card.mtl is missing": lambda obj: obj.with_suffix(".mtl").unlink(),
    "card.png: no such file": lambda obj: obj.with_suffix(".png").unlink(),
    "card.png: not an image": lambda obj: obj.with_suffix(".png").write_text("lost"),
    "damaged": lambda obj: edited(obj, b"3/3", b"30/30"),
    "no faces": lambda obj: obj.write_bytes(bytes(range(256))),
    "not numbers": lambda obj: edited(obj, b"v 150.000000", b"v nan"),
    "over the limit of 300,000": lambda obj: edited(obj, b"f 1/1 4/4 2/2\n", b"f 1/1 4/4 2/2\n" * MAX_FACES),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_obj_refusals_name_the_file_and_the_cause(obj, message):
    REFUSALS[message](obj)
    (problem,) = scan([obj]).problems
    assert problem.message.startswith(f"{obj}: ") and message in problem.message and "\n" not in problem.message


@pytest.mark.parametrize(
    ("message", "change"),
    [
        ("no UV coordinates", lambda it: it["meshes"][0]["primitives"][0]["attributes"].pop("TEXCOORD_0")),
        ("has no texture", lambda it: it["materials"][0]["pbrMetallicRoughness"].clear()),
        ("has no texture", lambda it: it["meshes"][0]["primitives"][0].pop("material")),
        ("without compression", lambda it: it.update(extensionsRequired=["KHR_draco_mesh_compression"])),
        ("over the limit", lambda it: it["accessors"][it["meshes"][0]["primitives"][0]["indices"]].update(count=10**9)),
        ("damaged", lambda it: it["bufferViews"].clear()),
    ],
)
def test_glb_refusals(glb, message, change):
    edit_glb(glb, change)
    assert message in scan([glb]).problems[0].message


def test_other_mesh_formats_are_told_what_to_export(tmp_path):
    trimesh.creation.box().export(tmp_path / "box.stl")
    assert "export it as GLB" in scan([tmp_path / "box.stl"]).problems[0].message
