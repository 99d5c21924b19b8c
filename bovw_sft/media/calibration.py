"""Camera calibration files as OpenCV's samples and ROS write them: YAML, XML or JSON."""

import re
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from bovw_sft.errors import UserError
from bovw_sft.geometry import Camera
from bovw_sft.media.tables import read_text
from bovw_sft.shape.lens import Calibration

MAX_BYTES = 16 << 20  # OpenCV's sample also saves every detected corner, which comes to a megabyte or so
# Keys are compared in lower case and without separators.
_MATRIX_KEYS = ("cameramatrix", "k", "mtx", "intrinsics", "intrinsicmatrix", "intrinsic")
_DISTORTION_KEYS = ("distortioncoefficients", "distcoeffs", "distcoeff", "distcoefs", "distortion", "dist", "d")
_SIZE_KEYS = ("imagesize", "resolution", "cameraresolution")
_PINHOLE_LENGTHS = (0, 4, 5, 8, 12, 14)  # the distortion models that OpenCV has
_MAX_SKEW = 1e-3  # of the focal length: half a pixel at the edge of a 1000 px picture


def read_calibration(path: Path | str) -> Calibration:
    """Read a calibration, or raise UserError."""
    text = read_text(Path(path), MAX_BYTES)
    try:
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        names = storage.root().keys()
        return _calibration({"".join(filter(str.isalnum, name.lower())): storage.getNode(name) for name in names})
    except (cv2.error, SystemError) as error:
        fault = re.search(r"\((\d+)\): (.*)'$", str(error.__cause__ or error))
        where, cause = (f", line {fault[1]}", f" ({fault[2]})") if fault else ("", "")
        raise UserError(
            f"{path}{where}: not a calibration that OpenCV can read{cause}; give its YAML, XML or JSON"
        ) from error
    except ValueError as error:
        raise UserError(f"{path}: {error}") from error


def _calibration(nodes: dict[str, cv2.FileNode]) -> Calibration:
    def numbers(*keys: str) -> list[float]:
        node = next((nodes[key] for key in keys if key in nodes), None)
        values = [] if node is None else _numbers(node)
        if node is not None and not np.isfinite(values).all():
            raise ValueError(f"{node.name()} holds a value that is not a finite number; write it like 1250.5")
        return values

    matrix, distortion = numbers(*_MATRIX_KEYS), numbers(*_DISTORTION_KEYS)
    if len(matrix) != 9:
        raise ValueError("holds no 3x3 camera matrix; save it under the key camera_matrix")
    fx, skew, cx, below, fy, cy, *last = matrix
    if min(fx, fy) <= 0 or abs(skew) > _MAX_SKEW * fx or [below, *last] != [0, 0, 0, 1]:
        raise ValueError("the camera matrix must be [fx 0 cx; 0 fy cy; 0 0 1], row by row, with fx and fy positive")
    model = nodes["distortionmodel"].string().lower() if "distortionmodel" in nodes else ""
    fisheye = model in ("equidistant", "fisheye") or any(numbers("fisheyemodel", "fisheye"))
    if not fisheye and model not in ("", "plumb_bob", "rational_polynomial", "radtan"):
        raise ValueError(f"the distortion model {model!r} is not OpenCV's; use plumb_bob or equidistant")
    if len(distortion) not in ((4,) if fisheye else _PINHOLE_LENGTHS):
        raise ValueError(f"has {len(distortion)} distortion coefficients; give 4, 5, 8, 12 or 14 (4 for a fisheye)")
    size = numbers(*_SIZE_KEYS) or numbers("imagewidth", "width") + numbers("imageheight", "height")
    if size and (len(size) != 2 or min(size) < 1):
        raise ValueError("the image size must be a positive image_width and image_height; correct or remove them")
    size_px = (round(size[0]), round(size[1])) if size else None
    return Calibration(Camera(fx, fy, cx, cy), tuple(distortion), size_px, fisheye)


def _numbers(node: cv2.FileNode) -> list[float]:
    """Every number of a matrix, a nested list or a scalar, row by row, quoted or not. Anything else reads as NaN."""
    if node.isMap():
        values, sides = _numbers(node.getNode("data")), [node.getNode(side) for side in ("rows", "cols")]
        stated = sides[0].real() * sides[1].real() if all(side.isInt() for side in sides) else len(values)
        if stated != len(values) and node.getNode("dt").string() in ("", "d", "f"):
            raise ValueError(f"{node.name()} has {len(values)} numbers for {stated:g} places; use decimal points")
        return values
    if node.isSeq():
        return [number for place in range(node.size()) for number in _numbers(node.at(place))]
    with suppress(ValueError):
        return [node.real() if node.isReal() or node.isInt() else float(node.string())]
    return [np.nan]
