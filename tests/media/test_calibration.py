import json

import cv2
import numpy as np
import pytest

from bovw_sft.errors import UserError
from bovw_sft.geometry import Camera
from bovw_sft.media.calibration import MAX_BYTES, read_calibration
from bovw_sft.shape.lens import Calibration

MATRIX = [[810.5, 0, 321.25], [0, 812, 239], [0, 0, 1]]
DISTORTION = (-0.25, 0.125, 0.001, -0.002, 0.0)
EXPECTED = Calibration(Camera(810.5, 812, 321.25, 239), DISTORTION, (640, 480))
ROS = """image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [810.5, 0, 321.25, 0, 812, 239, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.25, 0.125, 0.001, -0.002, 0]
"""


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
@pytest.mark.parametrize(
    "keys", [("camera_matrix", "distortion_coefficients"), ("cameraMatrix", "distCoeffs"), ("K", "D")]
)
def test_reads_what_opencv_writes(tmp_path, suffix, keys):
    storage = cv2.FileStorage(str(tmp_path / f"plain.{suffix}"), cv2.FILE_STORAGE_WRITE)
    storage.write("calibration_time", "Mon 1 Jan")
    storage.write("image_width", 640)
    storage.write("image_height", 480)
    storage.write(keys[0], np.array(MATRIX))
    storage.write(keys[1], np.array([DISTORTION]))
    storage.release()
    assert read_calibration((tmp_path / f"plain.{suffix}").rename(tmp_path / f"caméra ?1.{suffix}")) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        ROS,
        "%YAML:1.0\n---\n" + ROS,
        "\ufeff" + ROS.replace("\n", "\r\n"),
        ROS.replace("\n", "\r"),
        "# calibrated on the bench\n" + ROS,
        json.dumps({"mtx": MATRIX, "dist": [DISTORTION], "image_size": [640, 480]}),
        json.dumps({"mtx": MATRIX, "dist": [DISTORTION], "width": 640, "height": 480}, indent=2),
        json.dumps({"K": np.array(MATRIX, str).tolist(), "D": DISTORTION, "width": "640", "height": "480"}),
    ],
)
def test_reads_what_other_programs_write(tmp_path, text):
    (tmp_path / "camera").write_bytes(text.encode())
    assert read_calibration(tmp_path / "camera") == EXPECTED


def test_size_and_distortion_are_optional(tmp_path):
    (tmp_path / "camera.json").write_text(json.dumps({"K": MATRIX}))
    assert read_calibration(tmp_path / "camera.json") == Calibration(EXPECTED.camera)


@pytest.mark.parametrize("mark", [{"distortion_model": "equidistant"}, {"fisheye_model": 1}, {"fisheye": True}])
def test_fisheye_coefficients_are_not_taken_for_pinhole_ones(tmp_path, mark):
    (tmp_path / "camera.json").write_text(json.dumps({"K": MATRIX, "D": DISTORTION[:4]} | mark))
    assert read_calibration(tmp_path / "camera.json").fisheye


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"focal": 800}, "no 3x3 camera matrix"),
        ({"K": np.transpose(MATRIX).tolist()}, "row by row"),
        ({"K": MATRIX, "D": [0.1, 0.2, 0.3]}, "3 distortion coefficients"),
        ({"K": MATRIX, "D": [0.1, "x", 0, 0]}, "D holds a value that is not a finite number"),
        ({"K": MATRIX, "distortion_model": "omni"}, "omni"),
        ({"K": MATRIX, "image_width": 640}, "image size"),
        ({"K": {"rows": "3", "cols": "3", "data": ["1,5"] * 9}}, "K holds a value that is not"),
        (b"", "empty"),
        (b"\xff\xd8\xff\xe0 a photo", "not UTF-8"),
        (b"K: [1, 2]\nD:\n\tdata: []\n", "line 3: .*Tabs"),
        (b"K: [9, 0, 4, 0, 9, 3, 0, 0, 1]\nD:\n rows: 1\n cols: 4\n data: [0,2, 0,1, 0, 0]", "D has 6 numbers for 4"),
        (b'{"K": [1, 2', "OpenCV can read"),
        (b"[1, 2, 3]", "OpenCV can read"),
    ],
)
def test_mistakes_get_one_line_with_the_cause(tmp_path, content, cause):
    path = tmp_path / "camera.json"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    with pytest.raises(UserError, match=cause) as caught:
        read_calibration(path)
    assert str(path) in str(caught.value)
    assert "\n" not in str(caught.value)


def test_missing_and_huge_files_are_refused(tmp_path):
    with pytest.raises(UserError, match="no such file"):
        read_calibration(tmp_path / "absent.yml")
    (tmp_path / "huge.yml").write_bytes(bytes(MAX_BYTES + 1))
    with pytest.raises(UserError, match="limit of 16 MiB"):
        read_calibration(tmp_path / "huge.yml")
