"""`query` from the command line."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import h5py
import numpy as np
import pytest
from PIL import Image
from scenes import CAMERA, DESK, SIZE_PX, border_error_px, photograph, sheet

from bovw_sft.recognition.index import Index
from bovw_sft.store.artifact import open_artifact, write_artifact
from bovw_sft.store.seal import SEAL_BYTES


@pytest.fixture(scope="module")
def photos(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    Image.fromarray(photograph(sheet(trained.pages["poster"]))).save(folder / "2 poster.JPG", quality=92)
    Image.fromarray(photograph(sheet(trained.pages["cover"]))).save(folder / "10 ö.jpg", quality=92)
    Image.fromarray(DESK).save(folder / "11 desk.jpg")
    return folder


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def found(answers):
    return [[detection["object"] for detection in answer["detections"]] for answer in answers]


def test_json_lines_come_in_input_order_and_match_the_truth(trained, run, photos):
    answers = lines(run("query", photos, "--json", "--mesh", "--intrinsics", 800, 800, 479.5, 319.5, "--jobs", 2))
    assert found(answers) == [["poster"], ["cover"], []]
    assert answers[0]["image"] == str(photos / "2 poster.JPG") and answers[0]["ms"] > 0
    assert answers[0]["camera"] == {"fx": 800, "fy": 800, "cx": 479.5, "cy": 319.5, "source": "given"}
    assert [it["detections"][0]["size_source"] for it in answers[:2]] == ["given", "assumed"]
    true, (detection,) = sheet(trained.pages["poster"]), answers[0]["detections"]
    mesh = detection["mesh"]
    assert len(mesh["uv"]) == len(mesh["visible"]) == np.max(mesh["faces"]) + 1
    assert np.linalg.norm(mesh["pixels"] - true.pixels(mesh["uv"]), axis=1).mean() < 2
    assert np.linalg.norm(mesh["xyz_mm"] - true.xyz_mm(mesh["uv"]), axis=1).mean() < 10
    assert border_error_px(detection["outline"], true) < 2


def test_the_table_has_a_row_for_each_photo(run, photos):
    header, poster, cover, desk = run("query", photos).stdout.splitlines()
    assert header.split()[:3] == ["image", "object", "score"] and desk.endswith("nothing found")
    assert poster[header.index("object") :].startswith("poster") and cover[header.index("object") :].startswith("cover")


def test_unreadable_inputs_keep_their_place_and_give_status_3(run, photos, tmp_path):
    (tmp_path / "cut.jpg").write_bytes((photos / "11 desk.jpg").read_bytes()[:3000])
    result = run("query", tmp_path / "cut.jpg", photos / "2 poster.JPG", "gone.png", "--json", status=3)
    cut, good, gone = lines(result)
    assert set(cut) == {"image", "error"} and "truncated" in cut["error"] and gone["image"] == "gone.png"
    assert found([good]) == [["poster"]] and "mesh" not in good["detections"][0]
    assert len(result.stderr.splitlines()) == 2


def test_a_calibration_undoes_the_lens_distortion(trained, run, tmp_path):
    true, distortion = sheet(trained.pages["comic"], centre_mm=(130, 0, 520)), np.array([-0.25, 0.05, 0, 0])
    matrix = np.array([[CAMERA.fx, 0, CAMERA.cx], [0, CAMERA.fy, CAMERA.cy], [0, 0, 1]])
    where, _ = cv2.initInverseRectificationMap(matrix, distortion, None, matrix, SIZE_PX, cv2.CV_32FC2)
    Image.fromarray(cv2.remap(photograph(true), where, None, cv2.INTER_CUBIC)).save(tmp_path / "wide.jpg", quality=92)
    Image.fromarray(DESK[:, :500]).save(tmp_path / "crop.jpg")
    calibration = {"camera_matrix": matrix.tolist(), "dist": distortion.tolist(), "image_size": SIZE_PX}
    (tmp_path / "camera.json").write_text(json.dumps(calibration))
    crop, wide = lines(run("query", tmp_path, "--json", "--mesh", "--calibration", tmp_path / "camera.json", status=3))
    mesh = wide["detections"][0]["mesh"]
    assert np.linalg.norm(mesh["xyz_mm"] - true.xyz_mm(mesh["uv"]), axis=1).mean() < 10
    assert wide["camera"]["distortion"] == distortion.tolist() and "crop.jpg: the picture is 500x640" in crop["error"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--focal", 0], 2, "not millimetres"),
        (["--focal", 800, "--calibration", "camera.yml"], 2, "give only one"),
        (["--overlay", "art.png"], 2, "--out"),
        (["--calibration", "gone.yml"], 1, "gone.yml: no such file"),
        (["--work", "nowhere"], 1, "no index at nowhere"),
    ],
)
def test_mistakes_get_one_message(run, photos, arguments, status, message):
    result = run("query", photos, *arguments, status=status)
    assert message in result.stderr and not result.stdout


@pytest.mark.parametrize(
    "part", [None, "vocabulary/starts", "inverted_file/starts", "inverted_file/owners", "gallery/pictures/values"]
)
def test_a_damaged_index_is_named(trained, run, photos, tmp_path, part):
    data = bytearray((trained.work / "index.h5").read_bytes())
    with h5py.File(trained.work / "index.h5") as file:
        array = file[f"model/{part}"] if part else None
        start, size = (array.id.get_offset(), array.nbytes) if part else (SEAL_BYTES, 64)
    data[start : start + size] = b"\x7f" * size
    (tmp_path / "index.h5").write_bytes(data)
    (line,) = run("query", photos, "--work", tmp_path, status=1).stderr.splitlines()
    assert "index.h5 is damaged" in line


def test_standard_input_is_answered_line_by_line_from_the_newest_index(trained, photos, tmp_path):
    index = shutil.copy(trained.work / "index.h5", tmp_path)
    command = [sys.executable, "-m", "bovw_sft", "query", "-", "--json", "--work", tmp_path]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as service:

        def ask():
            print(photos / "2 poster.JPG", end="\r\n\n", file=service.stdin, flush=True)
            return found([json.loads(service.stdout.readline())])

        assert ask() == [["poster"]]
        with open_artifact(tmp_path / "index.h5", "index") as stored:
            old, provenance = stored.load(Index), stored.provenance
        with write_artifact(tmp_path / "index.h5", provenance) as out:
            out.save(replace(old, listing=replace(old.listing, ids=[name.upper() for name in old.listing.ids])))
        assert ask() == [["POSTER"]]
        shutil.move(index, tmp_path / "away")
        assert ask() == ask() == [["POSTER"]]
        rest, errors = service.communicate()
    assert (service.returncode, rest, len(errors.splitlines())) == (0, "", 1)


def test_a_cluster_gives_the_same_answers(run, photos):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(1, processes=False, protocol="inproc", dashboard_address=None) as cluster:
        remote = lines(run("query", photos, "--json", "--scheduler", cluster.scheduler_address))
    assert [it["detections"] for it in remote] == [it["detections"] for it in lines(run("query", photos, "--json"))]
