"""A drawing gives the same strokes however it was made and saved."""

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree

from bovw_sft import UnreadableError
from bovw_sft.sketch.edges import find_edges
from bovw_sft.stages.sketch_query import read_sketch


def gap(first, second):
    """In long sides: how far nearly all points of each lie from the other."""
    return max(np.percentile(KDTree(a.xy).query(b.xy)[0], 98) for a, b in ((first, second), (second, first)))


def photographed(drawing, ink=0.35, table=None):
    """Grey pencil on grainy paper, with uneven light and a hand's shadow."""
    rng = np.random.default_rng(0)
    page = cv2.resize(drawing, (1000, 1000)).astype(np.float32) / 255
    pressure = cv2.resize(rng.uniform(0.6, 1, (30, 30)), (1000, 1000))
    rgb = (1 - (1 - page) * ink * pressure)[..., None] * (235, 228, 210)
    if table:
        wood = np.array(table) * cv2.resize(rng.uniform(0.7, 1, (200, 4)), (1300, 1200))[..., None]
        wood[100:1100, 150:1150] = rgb
        rgb = wood
    y, x = np.indices(rgb.shape[:2]) / 1000
    light = (1 - 0.25 * x) * (1 - 0.3 / (1 + np.exp(-(x + y - 1.3) * 60)))
    return (rgb * light[..., None] + rng.normal(0, 4, rgb.shape)).clip(0, 255).astype(np.uint8)


def coloured(photo, drawing):
    inside = cv2.resize(drawing - cv2.floodFill(drawing.copy(), None, (190, 280), 0)[1], (1000, 1000)) > 127
    return np.where(inside[..., None], photo * (1, 0.95, 0.6), photo).astype(np.uint8)


def on_glass(drawing, tone):
    return np.dstack([np.full((*drawing.shape, 3), tone, np.uint8), 255 - drawing])


KINDS = {
    "light on dark.png": lambda draw: 255 - draw(),
    "black on transparent.png": lambda draw: on_glass(draw(), 0),
    "white on transparent.png": lambda draw: on_glass(draw(), 255),
    "yellow.png": lambda draw: np.dstack([np.full((400, 400, 2), 255, np.uint8), draw()]),
    "faint.jpg": lambda draw: 215 + draw() // 7,
    "hairline.png": lambda draw: np.pad(draw(1), ((2000, 600), (100, 900)), constant_values=255),
    "marker.png": lambda draw: draw(22),
    "tiny.png": lambda draw: draw(1, 60),
    "cropped tight.png": lambda draw: draw()[88:333, 38:343],
    "filled.png": lambda draw: cv2.floodFill(draw(), None, (190, 280), 0, 250, 0)[1],
    "16 bits.png": lambda draw: draw().astype(np.uint16) * 257,
    "pencil.jpg": lambda draw: photographed(draw(2)),
    "pencil on a table.jpg": lambda draw: photographed(draw(2), table=(190, 140, 90)),
    "pencil on a grey table.jpg": lambda draw: photographed(draw(2), table=(170, 168, 160)),
    "pencil to the border.jpg": lambda draw: photographed(draw(2))[:, 95:],
    "scan with a shadow.png": lambda draw: (np.maximum(draw(), 150) * np.linspace(1.5, 0.75, 400).clip(0, 1)).astype(
        "u1"
    ),
    "coloured in.jpg": lambda draw: coloured(photographed(draw(2), ink=0.8), draw(2)),
    "scan under a black lid.png": lambda draw: np.pad(draw(), 12),
    "chalk.jpg": lambda draw: 255 - photographed(draw(4), ink=0.9),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_drawing_gives_the_same_strokes(shapes, tmp_path, kind):
    pixels = KINDS[kind](lambda *style: shapes.drawing("duck", *style))
    Image.fromarray(pixels).save(tmp_path / kind, compress_level=1)
    clean = read_sketch(shapes.drawing("duck"))
    assert gap(read_sketch(tmp_path / kind), clean) < 0.03
    if pixels.shape[2:] == (4,):
        assert gap(read_sketch(pixels), clean) < 0.01


@pytest.mark.parametrize("name", ["icon.png", "icon.jpg"])
def test_a_silhouette_may_fill_most_of_its_canvas(tmp_path, name):
    disc = cv2.circle(np.full((400, 400), 230, np.uint8), (200, 200), 195, 90, -1, cv2.LINE_AA)
    mug = cv2.rectangle(np.full((400, 400), 255, np.uint8), (10, 30), (300, 380), 0, -1)
    cv2.ellipse(mug, (300, 200), (70, 100), 0, 0, 360, 0, 30, cv2.LINE_AA)
    for icon in (disc, mug, 255 - mug):
        Image.fromarray(icon).save(tmp_path / name)
        assert gap(read_sketch(tmp_path / name), read_sketch(np.pad(icon, 300, mode="edge"))) < 0.02


def test_smooth_shading_has_no_edges(shapes):
    shading, outlined = (find_edges(shapes.scene(0, name, clutter=0)[0]).weight.sum() for name in (None, "duck"))
    assert shading < 0.03 * outlined


def test_strokes_have_the_direction_of_their_lines():
    line = cv2.line(np.full((300, 300), 255, np.uint8), (20, 40), (280, 190), 0, 5)
    assert np.degrees(np.median(read_sketch(line).angle)) == pytest.approx(120, abs=2)


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.full((300, 200), 255, np.uint8),
        lambda: np.zeros((300, 200, 3), np.uint8),
        lambda: np.zeros((300, 200, 4), np.uint8),
        lambda: np.zeros((1, 1), np.uint8),
        lambda: np.pad(np.zeros((2, 2), np.uint8), 100, constant_values=255),
        lambda: photographed(np.full((400, 400), 255, np.uint8)),
        lambda: photographed(np.full((400, 400), 255, np.uint8), table=(190, 140, 90)),
    ],
)
def test_a_blank_sketch_is_refused(make):
    with pytest.raises(UnreadableError, match="the sketch is blank"):
        read_sketch(make())
