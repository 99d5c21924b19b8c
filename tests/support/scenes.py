"""Rendered photos of bent pages, with their exact truth."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from bovw_sft.geometry import Artwork, Camera
from bovw_sft.synthesis.backgrounds import make_desk
from bovw_sft.synthesis.bends import Bend, random_bend
from bovw_sft.synthesis.renderer import Light, draw

SIZE_PX = (960, 640)
CAMERA = Camera(800.0, 800.0, 479.5, 319.5)
DESK = make_desk(SIZE_PX, np.random.default_rng(1))
GRID_UV = np.stack(np.meshgrid(*[np.linspace(0.05, 0.95, 7)] * 2), axis=-1).reshape(-1, 2)


@dataclass(frozen=True)
class Sheet:
    artwork: Artwork
    bend: Bend
    angles_deg: tuple
    centre_mm: tuple

    def xyz_mm(self, uv):
        return self._placed(self.bend.apply(np.asarray(uv, float) * self.artwork.size_mm))

    def pixels(self, uv, camera=CAMERA):
        return camera.project(self.xyz_mm(uv))

    def surface(self):
        bent = self.bend.surface()
        return replace(bent, xyz_mm=self._placed(bent.xyz_mm).astype(np.float32))

    def _placed(self, xyz_mm):
        return Rotation.from_euler("zyx", self.angles_deg, degrees=True).apply(xyz_mm) + self.centre_mm


def sheet(artwork, kind="curl", angles_deg=(10, 12, -20), centre_mm=(0, 0, 520), seed=3):
    """Angles are roll, then about the y and x axes."""
    return Sheet(artwork, random_bend(artwork.size_mm, np.random.default_rng(seed), kind), angles_deg, centre_mm)


def photograph(*sheets, zoom=1, shading=0.4):
    """RGB pixels through `CAMERA`, `zoom` times as large."""
    width, height = zoom * SIZE_PX[0], zoom * SIZE_PX[1]
    camera = Camera(zoom * CAMERA.fx, zoom * CAMERA.fy, (width - 1) / 2, (height - 1) / 2)
    light = Light((-0.35, -0.3, -0.887), shading=shading)
    return draw([(it.artwork, it.surface()) for it in sheets], camera, cv2.resize(DESK, (width, height)), light)


def border_error_px(outline, true, camera=CAMERA):
    """The mean distance from the outline's points to the sheet's true border."""
    ramp = np.linspace(0, 1, 400)
    uv = np.concatenate([np.column_stack([ramp, ramp * 0 + end]) for end in (0, 1)])
    border = true.pixels(np.concatenate([uv, uv[:, ::-1]]), camera)
    return np.linalg.norm(np.asarray(outline)[:, None] - border, axis=2).min(axis=1).mean()
