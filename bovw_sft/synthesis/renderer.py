"""Draws textured surfaces with headless OpenGL, on a GPU where there is one and on Mesa's software driver otherwise."""

import os
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import moderngl
import numpy as np

from bovw_sft.errors import UserError
from bovw_sft.geometry import Artwork, Camera, Surface
from bovw_sft.synthesis.cameras import crop_to

_VERTEX_SHADER = """
#version 330
uniform vec4 lens;         // focal lengths and principal point, in clip units
uniform vec2 depth_terms;
uniform vec3 light;
in vec3 xyz_mm;
in vec3 normal;
in vec2 uv;
out vec2 at;
out vec3 facing;
out vec3 halfway;
void main() {
    at = uv;
    facing = normal;
    halfway = light - normalize(xyz_mm);
    gl_Position = vec4(xyz_mm.xy * lens.xy + xyz_mm.z * lens.zw, xyz_mm.z * depth_terms.x + depth_terms.y, xyz_mm.z);
}
"""

# The anisotropic filter is our own: drivers differ in theirs, and the software driver's is slow.
_FRAGMENT_SHADER = """
#version 330
uniform sampler2D artwork;
uniform vec2 texels;
uniform vec3 light;
uniform float shading;
uniform float glare;
uniform float shininess;
in vec2 at;
in vec3 facing;
in vec3 halfway;
out vec4 colour;
const vec3 BLANK = vec3(0.93, 0.92, 0.89);
void main() {
    vec2 dx = dFdx(at), dy = dFdy(at);
    bool front = dx.x * dy.y > dx.y * dy.x;

    // The pixel's footprint is an ellipse on the artwork; three taps lie along its long axis.
    vec2 p = dx * texels, q = dy * texels;
    float a = p.x * p.x + q.x * q.x, b = p.x * p.y + q.x * q.y, c = p.y * p.y + q.y * q.y;
    float split = sqrt(0.25 * (a - c) * (a - c) + b * b);
    float major2 = 0.5 * (a + c) + split, minor2 = major2 - 2.0 * split;
    vec2 axis = a > c ? vec2(major2 - c, b) : vec2(b, major2 - a);
    vec2 tap = axis * sqrt(2.0 * split / (dot(axis, axis) + 1e-12)) * 0.35 / texels;
    float level = 0.5 * log2(max(minor2, major2 / 6.0)) - 0.5;
    vec4 ink = 0.36 * textureLod(artwork, at, level)
        + 0.32 * (textureLod(artwork, at - tap, level) + textureLod(artwork, at + tap, level));
    if (ink.a < 0.5) discard;

    vec3 n = normalize(front ? facing : -facing);
    vec3 lit = (front ? ink.rgb : BLANK) * mix(1.0, max(dot(n, light), 0.0), shading);
    float gleam = glare * exp2(shininess * (dot(n, normalize(halfway)) - 1.0));
    colour = vec4(mix(lit, vec3(1.0), gleam), 1.0);
}
"""


@dataclass(frozen=True)
class Light:
    """One distant lamp. The default leaves the artwork's colours as they are."""

    direction: tuple[float, float, float] = (0.0, 0.0, -1.0)  # unit, towards the lamp, in the camera frame
    shading: float = 0.0  # the share of the light that depends on the surface's normal
    glare: float = 0.0  # how far the centre of a highlight is washed to white
    shininess: float = 100.0  # a highlight halves where the normal is acos(1 - 1 / shininess) from its centre


_UNLIT = Light()


def draw(
    sheets: Sequence[tuple[Artwork, Surface]], camera: Camera, background: np.ndarray, light: Light = _UNLIT
) -> np.ndarray:
    """A copy of `background` (H, W, 3) uint8 with camera-frame surfaces drawn over it, nearest in front.

    The printed side of a face is the one from which its artwork is not mirrored; the other side is blank paper.
    An artwork's arrays must not change between calls, because the last one stays uploaded.
    """
    rgb = background.copy()
    if sheets:
        xyz_mm = np.concatenate([surface.xyz_mm for _, surface in sheets])
        camera, window = crop_to(xyz_mm, camera, (rgb.shape[1], rgb.shape[0]), margin_px=0)
        height, width = rgb[window].shape[:2]
        if not hasattr(_thread, "renderer"):
            _thread.renderer = _Renderer()
        rgba = _thread.renderer.draw(sheets, camera, (width, height), light, float(np.abs(xyz_mm[:, 2]).max()))
        cv2.copyTo(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), cv2.extractChannel(rgba, 3), rgb[window])
    return rgb


_thread = threading.local()


def _open_context() -> moderngl.Context:
    # One worker runs on each core, so the software driver draws in the calling thread instead of starting its own.
    os.environ.setdefault("LP_NUM_THREADS", "0")
    backends: list[dict[str, Any]] = [{"backend": "egl"}, {}] if sys.platform == "linux" else [{}]
    failures = []
    for backend in backends:
        try:
            return moderngl.create_context(require=330, standalone=True, **backend)
        except Exception as error:  # moderngl raises plain Exception
            failures.append(" ".join(str(error).split()))
    raise UserError(
        f"Rendering needs OpenGL 3.3 and found none ({failures[0]}). "
        "On Debian or Ubuntu run: sudo apt-get install libegl1 libgl1 libegl-mesa0 libgl1-mesa-dri"
    )


class _Renderer:
    """One thread's GL context and the buffers that it reuses."""

    def __init__(self) -> None:
        self._context = _open_context()
        self._context.gc_mode = "context_gc"
        self._context.enable(moderngl.DEPTH_TEST)
        self._program: Any = self._context.program(vertex_shader=_VERTEX_SHADER, fragment_shader=_FRAGMENT_SHADER)
        self._vertices = self._context.buffer(reserve=32, dynamic=True)
        self._mesh = self._context.vertex_array(self._program, [(self._vertices, "3f 3f 2f", "xyz_mm", "normal", "uv")])
        self._frame = self._context.simple_framebuffer((1, 1))
        self._uploaded: tuple[Artwork, moderngl.Texture] | None = None

    def draw(
        self,
        sheets: Sequence[tuple[Artwork, Surface]],
        camera: Camera,
        size_px: tuple[int, int],
        light: Light,
        deepest_mm: float,
    ) -> np.ndarray:
        """RGBA (H, W, 4) uint8, transparent where there is no surface."""
        width, height = size_px
        if width > self._frame.width or height > self._frame.height:
            self._frame = self._context.simple_framebuffer(
                (max(width, self._frame.width), max(height, self._frame.height))
            )
        self._frame.viewport = viewport = (0, 0, width, height)
        self._frame.use()
        self._frame.clear(viewport=viewport)
        near_mm, far_mm = deepest_mm / 100, deepest_mm * 1.01
        program = self._program
        program["depth_terms"] = ((far_mm + near_mm) / (far_mm - near_mm), -2 * far_mm * near_mm / (far_mm - near_mm))
        program["lens"] = (
            2 * camera.fx / width,
            2 * camera.fy / height,
            (2 * camera.cx + 1) / width - 1,
            (2 * camera.cy + 1) / height - 1,
        )
        program["light"], program["shading"] = light.direction, light.shading
        program["glare"], program["shininess"] = light.glare, light.shininess
        for artwork, surface in sheets:
            program["texels"] = self._bind(artwork).size
            corners = np.hstack([surface.xyz_mm, _front_normals(surface), surface.uv])[surface.faces].astype(np.float32)
            self._vertices.orphan(corners.nbytes)
            self._vertices.write(corners)
            self._mesh.render(vertices=surface.faces.size)
        rgba = np.empty((height, width, 4), np.uint8)
        self._frame.read_into(rgba, viewport, components=4)
        self._context.gc()
        return rgba

    def _bind(self, artwork: Artwork) -> moderngl.Texture:
        if self._uploaded is None or self._uploaded[0] is not artwork:
            rgba = cv2.cvtColor(artwork.rgb, cv2.COLOR_RGB2RGBA)
            if artwork.alpha is not None:
                rgba[..., 3] = artwork.alpha
            shrink = self._context.info["GL_MAX_TEXTURE_SIZE"] / max(rgba.shape)
            if shrink < 1:
                rgba = cv2.resize(rgba, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
            texture = self._context.texture((rgba.shape[1], rgba.shape[0]), 4, rgba)
            texture.repeat_x = texture.repeat_y = False
            texture.build_mipmaps()
            texture.filter = moderngl.LINEAR_MIPMAP_NEAREST, moderngl.LINEAR
            texture.use()
            self._uploaded = artwork, texture
        return self._uploaded[1]


def _front_normals(surface: Surface) -> np.ndarray:
    """Unit normals (V, 3) on the printed side, averaged over each vertex's faces by area."""
    xyz_mm, uv = surface.xyz_mm[surface.faces], surface.uv[surface.faces]
    first, second = uv[:, 1] - uv[:, 0], uv[:, 2] - uv[:, 0]
    handedness = np.where(first[:, :1] * second[:, 1:] > first[:, 1:] * second[:, :1], 1, -1)
    face_normals = handedness * np.cross(xyz_mm[:, 2] - xyz_mm[:, 0], xyz_mm[:, 1] - xyz_mm[:, 0])
    normals = np.zeros((len(surface.uv), 3))
    np.add.at(normals, surface.faces, face_normals[:, None])
    return normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
