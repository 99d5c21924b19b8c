"""Made-up shapes: as drawings, and planted in cluttered pictures."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

# Outlines with a long side of 1, none of them symmetric.
OUTLINES = {
    "duck": [(0, 0.45), (0.2, 0.55), (0.55, 0.5), (0.6, 0.15), (0.72, 0), (0.85, 0.05), (1, 0.2), (0.78, 0.24),
             (0.8, 0.6), (0.68, 0.8), (0.2, 0.8)],
    "boot": [(0.4, 0), (0.8, 0), (0.8, 1), (0.6, 1), (0.55, 0.85), (0.4, 1), (0, 1), (0.05, 0.8), (0.4, 0.6)],
    "bolt": [(0.3, 0), (0.7, 0), (0.45, 0.38), (0.72, 0.38), (0.05, 1), (0.27, 0.55), (0, 0.55)],
}  # fmt: skip


def outline(name, centre_px, side_px, mirrored=False):
    xy = np.array(OUTLINES[name], float)
    return np.rint((xy - xy.max(axis=0) / 2) * (-1 if mirrored else 1, 1) * side_px + centre_px).astype(np.int32)


def drawing(name, width_px=3, side_px=300):
    """Black on white, 400 px square."""
    canvas = np.full((400, 400), 255, np.uint8)
    return cv2.polylines(canvas, [outline(name, (190, 210), side_px)], True, 0, width_px, cv2.LINE_AA)


def scene(seed, name=None, centre_px=(240, 180), side_px=200, mirrored=False, clutter=25):
    """A picture of 480x360, and the shape's box."""
    rng = np.random.default_rng(seed)
    rgb = cv2.resize(rng.integers(130, 230, (3, 4, 3), np.uint8), (480, 360), interpolation=cv2.INTER_CUBIC)
    for _ in range(clutter):
        centre, axes = rng.integers(0, (480, 360)).tolist(), rng.integers(4, 45, 2).tolist()
        cv2.ellipse(rgb, centre, axes, rng.uniform(0, 180), 0, 360, rng.integers(90, 255, 3).tolist(), -1, cv2.LINE_AA)
    if name is None:
        return rgb, None
    xy = outline(name, centre_px, side_px, mirrored)
    cv2.fillPoly(rgb, [xy], rng.integers(0, 70, 3).tolist(), cv2.LINE_AA)
    return rgb, np.array([*xy.min(axis=0), *xy.max(axis=0)])


@pytest.fixture(scope="session")
def shapes():
    return SimpleNamespace(outline=outline, drawing=drawing, scene=scene)


@pytest.fixture(scope="session")
def gallery(tmp_path_factory):
    """An indexed folder. Tests that change it work on a copy."""
    import bovw_sft

    root = tmp_path_factory.mktemp("gallery")
    scenes = {
        "duck-large": scene(1, "duck", (250, 180), 330),
        "duck-small": scene(2, "duck", (390, 90), 110),
        "duck-mirrored": scene(3, "duck", (150, 230), 190, mirrored=True),
        "boot": scene(4, "boot", (320, 200), 220),
        "bolt": scene(5, "bolt", (120, 150), 240),
        **{f"clutter-{seed}": scene(seed) for seed in range(6, 11)},
    }
    (root / "photos").mkdir()
    for name, (rgb, _) in scenes.items():
        Image.fromarray(rgb).save(root / "photos" / f"{name}.png", compress_level=1)
    Image.new("RGB", (200, 100), "white").save(root / "photos" / "empty.png")
    Image.fromarray(scene(0)[0][100:101]).save(root / "photos" / "sliver.png")
    for name in OUTLINES:
        Image.fromarray(drawing(name)).save(root / f"{name}.png")
    bovw_sft.update_sketch_index(root / "work", root / "photos", cnn=False)
    boxes = {name: box for name, (_, box) in scenes.items()}
    return SimpleNamespace(root=root, work=root / "work", boxes=boxes, finder=bovw_sft.open_sketch_index(root / "work"))
