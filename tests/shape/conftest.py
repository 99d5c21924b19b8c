from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator
from scipy.spatial.transform import Rotation

from bovw_sft.geometry import Camera, Surface
from bovw_sft.shape.sighting import Sighting
from bovw_sft.shape.template import page_template
from bovw_sft.synthesis.backgrounds import random_background
from bovw_sft.synthesis.renderer import Light, draw

FRAME_PX = (960, 720)
CAMERA = Camera(1000.0, 1000.0, 479.5, 359.5)


def interpolated(surface, values, uv):
    """Values of the vertices at other points, each through the face that it is deepest inside."""
    corners = np.concatenate([surface.uv[surface.faces], np.ones((len(surface.faces), 3, 1))], axis=2)
    solid = np.abs(np.linalg.det(corners)) > 1e-9
    weights = np.column_stack([uv, np.ones(len(uv))]) @ np.linalg.inv(corners[solid])
    face = weights.min(2).argmax(0)
    return np.einsum("nk,nkd->nd", weights[face, np.arange(len(uv))], values[surface.faces[solid][face]])


@dataclass(frozen=True)
class Scene:
    """A rendered photo, matches such as a recogniser finds, and the truth."""

    sighting: Sighting
    truth: Surface
    camera: Camera

    def shown(self, uv):
        """Whether points are in view, by casting their sightlines against every true face."""
        points = interpolated(self.truth, self.truth.xyz_mm, np.clip(uv, 1e-4, 1 - 1e-4))
        a, b, c = self.truth.xyz_mm[self.truth.faces].astype(float).transpose(1, 0, 2)
        turns = np.stack([points @ np.cross(p, q).T for p, q in ((a, b), (b, c), (c, a))])
        normals = np.cross(b - a, c - a)
        hit = (turns > 0).all(0) | (turns < 0).all(0)
        depth = np.where(hit, (normals * a).sum(1) / (points @ normals.T + 1e-30), np.inf)
        du, dv = (interpolated(self.truth, self.truth.xyz_mm, np.clip(uv, 0, 0.998) + d) for d in 1e-3 * np.eye(2))
        here = interpolated(self.truth, self.truth.xyz_mm, np.clip(uv, 0, 0.998))
        normal = np.cross(du - here, dv - here)
        facing = (normal * points).sum(1) / np.linalg.norm(normal, axis=1) / np.linalg.norm(points, axis=1)
        pixels = self.camera.project(points)
        return (depth.min(1) > 0.999) & (facing > 0.25) & ((pixels > 0) & (pixels < FRAME_PX)).all(1)

    def errors(self, shape, where=lambda uv: True):
        """Mean error in pixels and in millimetres, with no alignment, over what the photo shows."""
        uv = np.mgrid[0:1:15j, 0:1:15j].reshape(2, -1).T
        uv = uv[self.shown(uv) & where(uv)]
        true = interpolated(self.truth, self.truth.xyz_mm, uv)
        px = interpolated(shape.surface, shape.pixels, uv) - self.camera.project(true)
        mm = interpolated(shape.surface, shape.surface.xyz_mm, uv) - true
        return np.linalg.norm(px, axis=1).mean(), np.linalg.norm(mm, axis=1).mean()


def make_scene(artwork, bent, turn_deg=(20, -15, 10), *, matched=lambda uv: True, camera=CAMERA, others=(), seed=0):
    rng = np.random.default_rng(seed)
    xyz = Rotation.from_euler("xyz", turn_deg, degrees=True).apply(bent.xyz_mm - bent.xyz_mm.mean(0))
    truth = replace(bent, xyz_mm=(xyz + np.array([10, -5, 0.6 * camera.fx])).astype(np.float32))
    light = Light((0.36, -0.48, -0.8), shading=0.4, glare=0.2)
    rgb = draw([(artwork, truth), *others], camera, random_background(FRAME_PX, (), True, rng), light)
    photo = cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (0, 0), 0.7) + rng.normal(0, 2, rgb.shape[:2])
    scale = 576 / max(artwork.rgb.shape)
    page, mask = (
        None if image is None else cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for image in (cv2.cvtColor(artwork.rgb, cv2.COLOR_RGB2GRAY), artwork.alpha)
    )
    uv = (cv2.goodFeaturesToTrack(page, 150, 0.02, 12, mask=mask).reshape(-1, 2) + 0.5) / page.shape[::-1]
    uv = uv[Scene(None, truth, camera).shown(uv) & matched(uv)]
    pixels = camera.project(interpolated(truth, truth.xyz_mm, uv)) + rng.normal(0, 0.8, uv.shape)
    warp = RBFInterpolator(uv, pixels, smoothing=3e-3)
    pixels[::15] += rng.normal(0, 20, pixels[::15].shape)
    photo = photo.clip(0, 255).astype(np.uint8)
    return Scene(Sighting(photo, page, mask, artwork.size_mm, uv, pixels, warp), truth, camera)


def make_rolled(size_mm, heading):
    """A page bent about lines parallel to its top, with the slope `heading(v)` in radians, positive away."""
    grid = page_template(size_mm, 1200).rest
    v = np.linspace(0, 1, 2001)
    steps = np.exp(1j * heading((v[1:] + v[:-1]) / 2)) * size_mm[1] / 2000
    profile = np.interp(grid.uv[:, 1], v, np.r_[0, steps.cumsum()])
    return replace(grid, xyz_mm=np.column_stack([grid.xyz_mm[:, 0], profile.real, profile.imag]))


@pytest.fixture(scope="session")
def photograph():
    return make_scene


@pytest.fixture(scope="session")
def rolled():
    return make_rolled
