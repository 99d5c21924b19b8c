"""What a query answers. Pixels are those of the upright photo at full size; `geometry` defines the frames."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from bovw_sft.geometry import Camera, Surface


@dataclass(frozen=True)
class PhotoCamera(Camera):
    """The camera that took a photo, and how that is known."""

    source: Literal["given", "exif", "estimated", "assumed"]
    distortion: tuple[float, ...] = ()  # OpenCV's coefficients, from a calibration file
    fisheye: bool = False  # whether they are those of its fisheye model


@dataclass(frozen=True)
class Mesh(Surface):
    """A whole object in the camera frame, hidden parts too."""

    pixels: np.ndarray  # (V, 2)
    visible: np.ndarray  # (V,) bool: in the photo, printed side forward, and behind no other part of the object
    # Only for an object that came as a mesh, whose `uv` is on the file's texture:
    page_uv: np.ndarray | None = None  # (V, 2) on its surface laid flat, which is the index's picture of it
    simple: "Mesh | None" = None  # the same shape in a few hundred faces, with `uv` on that picture

    def on_page(self) -> Surface:
        """The mesh with its `uv` on the index's picture of the object."""
        return Surface(self.uv if self.page_uv is None else self.page_uv, self.faces, self.xyz_mm)


@dataclass(frozen=True)
class Detection:
    """One copy of one object."""

    object: str  # its id
    score: float  # from 0 to 1; compares across objects
    inliers: int  # the matches that agree with its warp
    outline: np.ndarray  # (N, 2) pixels, clockwise from the page's top left corner, not clipped to the photo
    size_mm: tuple[float, float]  # width, height
    size_source: str  # "given", "file" or "assumed"
    same_as: tuple[str, ...] = ()  # the other ids of the same picture
    metadata: dict[str, str] = field(default_factory=dict)  # the manifest's other columns
    mesh: Mesh | None = None  # if asked for
    track: int | None = None  # in a video


@dataclass(frozen=True)
class Result:
    """The answer for one photo or video frame."""

    image: str | None  # the path as it was given; None for an array
    width: int
    height: int
    ms: float  # from reading the file to the answer
    camera: PhotoCamera
    detections: tuple[Detection, ...]  # best first
    frame: int | None = None  # in a video, from 0
    time_s: float | None = None  # since its first frame

    def to_json(self) -> str:
        """The line that `query --json` prints."""
        line: dict[str, Any] = {"image": self.image}
        if self.frame is not None:
            line |= {"frame": self.frame, "time_s": None if self.time_s is None else round(self.time_s, 6)}
        camera: dict[str, Any] = {name: round(getattr(self.camera, name), 4) for name in ("fx", "fy", "cx", "cy")}
        camera["source"] = self.camera.source
        if self.camera.distortion:
            camera |= {"distortion": self.camera.distortion, "fisheye": self.camera.fisheye}
        line |= {"width": self.width, "height": self.height, "ms": round(self.ms, 1), "camera": camera}
        line["detections"] = [_detection_fields(detection) for detection in self.detections]
        return json.dumps(line)


@dataclass(frozen=True)
class Unreadable:
    """What stands in a batch for an input that could not be used."""

    image: str
    error: str

    def to_json(self) -> str:
        return json.dumps({"image": self.image, "error": self.error})


def _detection_fields(detection: Detection) -> dict[str, Any]:
    fields: dict[str, Any] = {"object": detection.object}
    if detection.track is not None:
        fields["track"] = detection.track
    fields |= {
        "score": round(detection.score, 6),
        "inliers": detection.inliers,
        "size_mm": [round(side, 2) for side in detection.size_mm],
        "size_source": detection.size_source,
        "same_as": detection.same_as,
        "metadata": detection.metadata,
        "outline": _rounded(detection.outline, 2),
    }
    if mesh := detection.mesh:
        fields["mesh"] = {
            "uv": _rounded(mesh.uv, 6),
            "faces": mesh.faces.tolist(),
            "pixels": _rounded(mesh.pixels, 2),
            "xyz_mm": _rounded(mesh.xyz_mm, 3),
            "visible": mesh.visible.tolist(),
        }
    return fields


def _rounded(array: np.ndarray, digits: int) -> list:
    return array.astype(np.float64).round(digits).tolist()
