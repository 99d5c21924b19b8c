"""Meshes and cut-outs from the command line: a label round a bottle, a garment panel and a star."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh
from click.testing import CliRunner
from PIL import Image
from scenes import CAMERA, DESK
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation
from solids import Model, grid, on_cylinder

import bovw_sft
from bovw_sft.cli import cli
from bovw_sft.features.sift import extract
from bovw_sft.geometry import Artwork
from bovw_sft.synthesis.artwork import make_page
from bovw_sft.synthesis.bends import random_bend
from bovw_sft.synthesis.renderer import Light, draw

rng = np.random.default_rng(21)
LABEL = np.hstack([cv2.resize(make_page(rng, kind).rgb, (500, 700)) for kind in ("comic", "map")])
CLOTH, STAR = (cv2.resize(make_page(rng, kind).rgb, (800, 800)) for kind in ("comic", "map"))
TURN = np.linspace(0, 2 * np.pi, 300, endpoint=False)
STAR_UV = 0.5 + (0.38 + 0.1 * np.cos(5 * TURN))[:, None] * np.column_stack([np.sin(TURN), -np.cos(TURN)])
STAR_ALPHA = cv2.fillPoly(np.zeros((800, 800), np.uint8), [np.int32(STAR_UV * 800)], 255)
TO_CLOTH = np.array([[0.96, 0.28], [-0.28, 0.96]]) / (480, 560)  # millimetres to uv: turned, and stretched


def panel_mm(st):
    """A waisted panel, 300 by 360 mm, about its centre with y down."""
    return np.column_stack([(st[:, 0] - 0.5) * (300 - 110 * np.sin(np.pi * st[:, 1])), (st[:, 1] - 0.5) * 360])


def placed(xyz_mm, angles_deg, distance_mm):
    """From glTF's frame to the camera's. Angles are about the upright axis, then pitch and roll."""
    return Rotation.from_euler("yxz", angles_deg, degrees=True).apply(xyz_mm) * (1, -1, -1) + (10, -5, distance_mm)


def label_truth(yaw_deg, squeeze):
    return lambda uv: placed(on_cylinder(np.asarray(uv), squeeze=squeeze), (yaw_deg, 15, 10), 260)


def sheet_truth(size_mm, to_mm, distance_mm):
    bend = random_bend(size_mm, np.random.default_rng(3), "curl")
    return lambda uv: placed(bend.apply(to_mm(np.asarray(uv))) * (1, -1, -1), (15, -10, 20), distance_mm)


TRUTHS = {
    "front": label_truth(20, 0.15),
    "seam": label_truth(180, 0.1),
    "panel": sheet_truth((300, 360), lambda uv: (uv - 0.5) @ np.linalg.inv(TO_CLOTH) + (150, 180), 620),
    "star": sheet_truth((240, 240), lambda uv: uv * 240, 420),
}
PANEL = grid(
    20, 24, lambda st: np.pad(panel_mm(st) * (1, -1), ((0, 0), (0, 1))), lambda st: panel_mm(st) @ TO_CLOTH + 0.5
)


def photograph(truth, surface, texture, alpha=None):
    sheets = [(Artwork(texture, (1, 1), alpha), replace(surface, xyz_mm=truth(surface.uv)))]
    return draw(sheets, CAMERA, DESK, Light((-0.35, -0.3, -0.887), shading=0.4))


def invoke(*words, status=0):
    result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("meshes")
    for folder in ("art", "photos"):
        (root / folder).mkdir()
    Model(grid(48, 1, on_cylinder), LABEL).save(root / "art/label.glb")
    Model(PANEL, CLOTH).save(root / "art/panel.obj", scale=0.1)
    Image.fromarray(np.dstack([STAR, STAR_ALPHA])).save(root / "art/star.png", compress_level=1)
    (root / "art.csv").write_text("path,width_mm\nart,\nart/panel.obj,300\nart/star.png,240\n")
    (root / "small.toml").write_text("[render.learning]\nbends = 14\n[render.validation]\nbends = 2\n")
    invoke("train", root / "art.csv", "--work", root / "work", "--config", root / "small.toml", "--jobs", 1)
    photos = {name: photograph(TRUTHS[name], grid(96, 1, on_cylinder), LABEL) for name in ("front", "seam")}
    photos["panel"] = photograph(TRUTHS["panel"], PANEL, CLOTH)
    photos["star"] = photograph(TRUTHS["star"], grid(40, 40, on_cylinder), STAR, STAR_ALPHA)
    for name, photo in photos.items():
        Image.fromarray(photo).save(root / f"photos/{name}.jpg", quality=92)
    return root


def query(root, *options):
    """The one detection of each photo, by the photo's stem."""
    result = invoke("query", root / "photos", "--work", root / "work", "--json", "--focal", CAMERA.fx, *options)
    found = {}
    for answer in map(json.loads, result.stdout.splitlines()):
        (found[answer["image"].rpartition("/")[2].removesuffix(".jpg")],) = answer["detections"]
    return found


@pytest.fixture(scope="module")
def found(root):
    return query(root, "--mesh", "--out", root / "out", "--overlay", root / "photos/star.jpg")


@pytest.fixture(scope="module")
def without_meshes(root):
    return query(root)


def gaps(points, others):
    return cKDTree(others).query(points)[0]


def test_each_file_is_one_object_with_its_true_size(root, found):
    assert bovw_sft.open_index(root / "work").objects == ["label", "panel", "star"]
    assert [found[name]["object"] for name in TRUTHS] == ["label", "label", "panel", "star"]
    assert [found[name]["size_source"] for name in TRUTHS] == ["file", "file", "given", "given"]
    assert found["front"]["size_mm"] == pytest.approx([2 * np.pi * 40, 100], abs=0.3)
    assert found["panel"]["size_mm"] == pytest.approx([300, 360], abs=0.3)


@pytest.mark.parametrize(("name", "bound_mm"), [("front", 4), ("seam", 4), ("panel", 3), ("star", 3)])
def test_the_whole_shape_is_right_in_the_camera_frame(found, name, bound_mm):
    mesh = {key: np.array(value) for key, value in found[name]["mesh"].items()}
    true_mm = TRUTHS[name](mesh["uv"])
    assert np.linalg.norm(mesh["xyz_mm"] - true_mm, axis=1).mean() < bound_mm
    assert np.linalg.norm(mesh["pixels"] - CAMERA.project(true_mm), axis=1)[mesh["visible"]].mean() < 1


def test_the_seam_holds_and_only_the_near_side_is_visible(found):
    mesh = {key: np.array(value) for key, value in found["seam"]["mesh"].items()}
    u = mesh["uv"][:, 0]
    assert (u == 0).sum() > 4 and gaps(mesh["xyz_mm"][u == 0], mesh["xyz_mm"][u == 1]).max() == 0
    assert mesh["visible"][np.minimum(u, 1 - u) < 0.15].mean() > 0.95
    assert not mesh["visible"][np.abs(u - 0.5) < 0.24].any()


@pytest.mark.parametrize("name", ["panel", "star"])
def test_outlines_follow_the_shape(found, without_meshes, name):
    ramp, zero = np.linspace(0, 1, 300), np.zeros(300)
    around = np.column_stack([np.r_[ramp, zero + 1, ramp, zero], np.r_[zero, ramp, zero + 1, ramp]])
    border_uv = panel_mm(around) @ TO_CLOTH + 0.5 if name == "panel" else STAR_UV
    border_px = CAMERA.project(TRUTHS[name](border_uv))
    for answers, bound_px in ((found, 2), (without_meshes, 4)):
        outline = np.float32(answers[name]["outline"])
        assert cv2.contourArea(outline, oriented=True) > 0
        assert np.mean([abs(cv2.pointPolygonTest(outline, point, True)) for point in border_px]) < bound_px


@pytest.mark.parametrize("name", ["front", "seam"])
def test_a_closed_label_is_outlined_by_its_silhouette(found, without_meshes, name):
    true = cv2.convexHull(np.float32(CAMERA.project(TRUTHS[name](grid(96, 1, on_cylinder).uv))))
    for answers, bound_px in ((found, 4), (without_meshes, 12)):  # a millimetre is three pixels
        outline = np.float32(answers[name]["outline"])
        assert cv2.contourArea(outline, oriented=True) == pytest.approx(cv2.contourArea(true), rel=0.12)
        assert np.mean([abs(cv2.pointPolygonTest(true, point, True)) for point in outline.tolist()]) < bound_px


def test_nothing_of_a_cut_out_lies_in_its_transparent_part(root, found):
    def depths_px(uv):
        return np.array([cv2.pointPolygonTest(np.float32(STAR_UV * 800), at, True) for at in (uv * 800).tolist()])

    mesh = found["star"]["mesh"]
    uv, faces = np.array(mesh["uv"]), np.array(mesh["faces"])
    assert depths_px(uv[faces].mean(axis=1)).min() > -2
    assert sum(map(cv2.contourArea, np.float32(uv[faces]))) == pytest.approx((STAR_ALPHA > 0).mean(), rel=0.02)
    matcher, grey = (
        bovw_sft.open_index(root / "work").matcher,
        np.array(Image.open(root / "photos/star.jpg").convert("L")),
    )
    (candidate,) = matcher.detect(grey, extract(grey, matcher.model.config.extract))
    inliers = candidate.fit.inliers.sum()
    assert depths_px(candidate.fit.xy[:inliers]).min() > -3 and depths_px(candidate.fit.xy[inliers:]).min() > 10


def test_the_texture_survives_a_round_trip(root, found):
    """In the GLB that comes out, each point has the colour that it had in the one that went in."""
    model = trimesh.load_mesh(root / "out/front.1-label.glb", process=False)
    assert model.area == pytest.approx(2 * np.pi * 0.04 * 0.1, rel=0.02)
    faces = np.array(found["front"]["mesh"]["faces"])

    def colours(picture, uv):
        blurred = cv2.GaussianBlur(cv2.resize(picture, (250, 100), interpolation=cv2.INTER_AREA), (0, 0), 1.5)
        column, row = (uv[faces].mean(axis=1) * (250, 100)).astype(int).T
        return blurred[row, column].astype(float)

    written = colours(np.array(model.visual.material.baseColorTexture), model.visual.uv * (1, -1) + (0, 1))
    uv = np.array(found["front"]["mesh"]["uv"])
    assert np.abs(written - colours(LABEL, uv)).mean() < 3 < 15 < np.abs(written - colours(LABEL[::-1], uv)).mean()
    assert np.corrcoef(model.vertices[:, 1], uv[:, 1])[0, 1] < -0.99  # upright
    assert ((model.triangles_center * (1, 0, 1) * model.face_normals).sum(axis=1) > 0).all()  # printed outside


def test_a_label_is_flattened_on_both_sides_of_its_seam(root, found):
    flat = cv2.resize(
        np.array(Image.open(root / "out/seam.1-label.flat.jpg").convert("L")), (250, 100), interpolation=cv2.INTER_AREA
    )
    true = cv2.resize(cv2.cvtColor(LABEL, cv2.COLOR_RGB2GRAY), (250, 100), interpolation=cv2.INTER_AREA)
    for side in (np.s_[3:-3, 1:35], np.s_[3:-3, -35:-1]):
        assert np.corrcoef(flat[side].ravel(), true[side].ravel())[0, 1] > 0.85
    assert flat[:, 80:170].min() > 250


def test_a_turning_label_keeps_its_track_across_the_seam(root):
    truths = [label_truth(yaw_deg, 0) for yaw_deg in range(120, 241, 6)]
    frames = (photograph(truth, grid(96, 1, on_cylinder), LABEL) for truth in truths)
    results = bovw_sft.open_index(root / "work").track(frames, mesh=True, focal=CAMERA.fx)
    for truth, result in zip(truths, results, strict=True):
        (detection,) = result.detections
        assert (detection.object, detection.track) == ("label", 1)
        assert np.linalg.norm(detection.mesh.xyz_mm - truth(detection.mesh.uv), axis=1).mean() < 6


def test_a_mesh_that_cannot_be_used_is_named_and_the_rest_go_on(root, tmp_path):
    trimesh.creation.box().export(tmp_path / "bare.glb")
    result = invoke("train", tmp_path, "--work", root / "work", "--jobs", 1, status=3)
    assert f"{tmp_path / 'bare.glb'}: the mesh has no UV coordinates" in result.stderr
    assert bovw_sft.open_index(root / "work").objects == ["label", "panel", "star"]
