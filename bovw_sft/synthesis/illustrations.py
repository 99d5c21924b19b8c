"""Random flat-colour pictures. Each public function fills a view (H, W, 3) of a page."""

from collections.abc import Callable

import cv2
import numpy as np

from bovw_sft.synthesis.lettering import Colour, label, make_words

INK = (28, 26, 36)
WHITE = (252, 250, 244)
_PALETTES = (
    "1b2a41 27566b 2f9088 e4704a f2b661 fbeed2",
    "2b1b33 6a2c55 b8455a ee8259 f8c07a fdf0d8",
    "14281f 2c5a40 6b9648 7cb8d2 e9d577 f3f4e0",
    "121e3a 21467e cf4a45 69a8d6 b5dbe8 f6f3ea",
    "301e18 7c3524 c0652f 8aa88a e6c283 f8eedc",
    "1e1b3a 453c82 3f8fa8 e58aa0 f6c9b0 fdf3ec",
    "20262c 3e5361 d1523c e8ac34 a9c9c4 f1eee4",
    "102e33 17645f dc5f57 62bfb0 f5dc8c f4f8ee",
)
_CIRCLE = np.stack([np.cos(np.arange(32) * np.pi / 16), np.sin(np.arange(32) * np.pi / 16)], axis=1)
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def make_palette(rng: np.random.Generator) -> np.ndarray:
    """Six colours (6, 3) that go together, from dark to light."""
    colours = np.frombuffer(bytes.fromhex(_PALETTES[rng.integers(len(_PALETTES))]), np.uint8).reshape(6, 3)
    return np.clip(colours + rng.normal(0, 6, 3) + rng.normal(0, 4, (6, 3)), 0, 255)


def fill(area: np.ndarray, colour: Colour) -> None:
    cv2.rectangle(area, (0, 0), area.shape[1::-1], [float(channel) for channel in colour], cv2.FILLED)


def shape(area: np.ndarray, outline_px: np.ndarray, colour: Colour, ink_px: int = 0) -> None:
    """A filled polygon (N, 2), with a dark line around it if `ink_px` is set."""
    points = [(outline_px * 16).astype(np.int32)]
    cv2.fillPoly(area, points, [float(channel) for channel in colour], cv2.LINE_AA, shift=4)
    if ink_px:
        cv2.polylines(area, points, True, INK, ink_px, cv2.LINE_AA, shift=4)


def _stroke(area: np.ndarray, path_px: np.ndarray, colour: Colour, width_px: float) -> None:
    points = [(path_px * 16).astype(np.int32)]
    cv2.polylines(area, points, False, [float(c) for c in colour], max(int(width_px), 1), cv2.LINE_AA, shift=4)


def ellipse(centre_px: np.ndarray, radii_px: float | np.ndarray) -> np.ndarray:
    return centre_px + _CIRCLE * radii_px


def _blob(centre_px: np.ndarray, radii_px: float | np.ndarray, wobble: float, rng: np.random.Generator) -> np.ndarray:
    waves = np.cos(np.arange(32)[:, None] * np.pi / 16 * (2, 3, 5) + rng.uniform(0, 7, 3))
    return centre_px + _CIRCLE * radii_px * (1 + wobble * waves @ rng.random(3))[:, None]


def star(centre_px: np.ndarray, radius_px: float, rng: np.random.Generator) -> np.ndarray:
    points = int(rng.integers(4, 10))
    turn = np.arange(2 * points) * np.pi / points + rng.uniform(0, 7)
    radii_px = radius_px * np.tile([1, rng.uniform(0.35, 0.7)], points)
    return centre_px + np.stack([np.cos(turn), np.sin(turn)], axis=1) * radii_px[:, None]


def _sky(area: np.ndarray, palette: np.ndarray, rng: np.random.Generator) -> None:
    size = np.array(area.shape[1::-1])
    gradient = np.array([palette[3], palette[4], palette[5], palette[5]], np.uint8)[:, None]
    area[:] = cv2.resize(gradient, size.tolist())
    unit = size.min()
    shape(area, ellipse(size * rng.uniform((0.1, 0.12), (0.9, 0.35)), unit * rng.uniform(0.06, 0.14)), WHITE)
    for centre in size * rng.uniform(0, (1, 0.4), (rng.integers(2, 6), 2)):
        for puff in rng.normal(0, (0.045, 0.008), (5, 2)):
            shape(area, ellipse(centre + unit * puff, unit * rng.uniform(0.015, 0.035) * np.array([1.5, 1])), WHITE)
    for centre in size * rng.uniform(0, (1, 0.45), (rng.integers(4, 14), 2)):
        wings = np.array([[-2, 0], [-1, -0.7], [0, 0.3], [1, -0.7], [2, 0]]) + rng.normal(0, 0.3, (5, 2))
        _stroke(area, centre + wings * unit * rng.uniform(0.006, 0.016), palette[0], unit / 250)


def _house(
    area: np.ndarray, foot_px: np.ndarray, size_px: np.ndarray, palette: np.ndarray, rng: np.random.Generator
) -> None:
    corner = foot_px - size_px * (0.5, 1)
    wall = rng.integers(1, 6)
    shape(area, corner + _SQUARE * size_px, palette[wall] * rng.uniform(0.85, 1), 1)
    peak = np.array([[-0.08, 0], [rng.uniform(0.1, 0.5), -1], [rng.uniform(0.5, 0.9), -1], [1.08, 0]])
    shape(area, corner + peak * size_px[0] * (1, rng.uniform(0.1, 0.55)), palette[(wall + 3) % 4], 1)
    columns = int(rng.integers(2, 5))
    cell = size_px[0] / (columns + 0.4) * np.array([1, rng.uniform(1, 1.6)])
    lit = rng.random((int(size_px[1] / cell[1]), columns))
    for row, column in np.argwhere(lit < 0.8):
        start = corner + cell * (column + 0.4, row + 0.3)
        glass = WHITE if lit[row, column] < 0.35 else INK
        cv2.rectangle(area, start.astype(int).tolist(), (start + cell * 0.55).astype(int).tolist(), glass, cv2.FILLED)


def _tree(
    area: np.ndarray, foot_px: np.ndarray, height_px: float, colour: np.ndarray, rng: np.random.Generator
) -> None:
    _stroke(area, foot_px - np.array([[0, 0], [0, height_px / 2]]), INK, height_px / 16)
    if rng.random() < 0.5:
        shape(area, _blob(foot_px - (0, 0.65 * height_px), 0.3 * height_px, 0.15, rng), colour, 1)
        return
    for tier in range(3):
        boughs = np.array([[-0.3, 0], [0, -0.5], [0.3, 0]]) * (1 - 0.22 * tier) + rng.normal(0, 0.02, (3, 2))
        shape(area, foot_px + height_px * (boughs - (0, 0.2 + 0.24 * tier)), colour, 1)


def landscape(area: np.ndarray, palette: np.ndarray, rng: np.random.Generator) -> None:
    """Mountains, and hills with woods and houses."""
    _sky(area, palette, rng)
    size = np.array(area.shape[1::-1])
    for layer, level in enumerate((0.42, 0.56, 0.7, 0.86)):
        x = np.linspace(0, 1, 48)
        y = level + 0.05 * np.sin(x * rng.uniform(3, 9) + rng.uniform(0, 7))
        y += np.interp(x, np.linspace(0, 1, 14), rng.normal(0, 0.05 / (1 + 2 * layer), 14))
        ridge = size * np.stack([x, y], axis=1)
        shape(area, np.concatenate([ridge, size * _SQUARE[2:]]), 0.85 * palette[3 - layer] + 30)
        for foot in ridge[rng.integers(48, size=(0, 14, 11, 8)[layer])]:
            height_px = size.min() * 0.05 * (layer + 0.3) * rng.uniform(0.7, 1.4)
            foot = foot + np.array([0, size[1] * rng.uniform(0.01, 0.1)])
            if rng.random() < 0.25:
                _house(area, foot, height_px * rng.uniform(0.45, 0.8, 2), palette, rng)
            else:
                _tree(area, foot, height_px, palette[rng.integers(1, 6)], rng)


def town(area: np.ndarray, palette: np.ndarray, rng: np.random.Generator) -> None:
    """Rows of houses, one behind another."""
    _sky(area, palette, rng)
    size = np.array(area.shape[1::-1])
    fill(area[int(0.66 * size[1]) :], palette[1])
    for level in (0.68, 0.84, 1.0):
        x = 0.0
        while x < size[0]:
            house_px = np.array([size.min() * rng.uniform(0.09, 0.19), size[1] * rng.uniform(0.1, 0.26) / level])
            _house(area, np.array([x + house_px[0] / 2, level * size[1]]), house_px, palette, rng)
            x += house_px[0] * rng.uniform(1, 1.7)
            if rng.random() < 0.35:
                _tree(area, np.array([x, level * size[1]]), 0.14 * size.min(), palette[rng.integers(6)], rng)


def garden(area: np.ndarray, palette: np.ndarray, rng: np.random.Generator) -> None:
    """Flowers and leaves, as on a printed cloth."""
    fill(area, palette[rng.choice([0, 5])])
    size = np.array(area.shape[1::-1])
    unit = np.sqrt(size.prod())
    for centre in size * rng.random((26, 2)):
        turn = rng.uniform(0, 7) + np.linspace(0, rng.normal(0, 1), 6)
        steps = np.stack([np.cos(turn), np.sin(turn)], axis=1) * unit * rng.uniform(0.02, 0.04)
        stem, colour = centre + steps.cumsum(axis=0), palette[rng.integers(1, 3)]
        _stroke(area, stem, colour, unit / 220)
        for i, (joint, step) in enumerate(zip(stem, steps, strict=True)):
            out = step + (-1) ** i * np.array([-step[1], step[0]])
            shape(area, joint + 0.6 * out + _CIRCLE @ np.array([0.6 * out, [-0.2 * out[1], 0.2 * out[0]]]), colour)
    for centre in size * rng.random((24, 2)):
        radius_px, petals = unit * rng.uniform(0.025, 0.085), rng.integers(5, 10)
        turn = np.linspace(0, 2 * np.pi, 90)
        for scale, colour in zip((1, 0.6), rng.permutation(palette[2:]), strict=False):
            radii_px = scale * radius_px * (0.55 + 0.45 * abs(np.sin(petals * turn / 2 + rng.uniform(0, 7))))
            shape(area, centre + radii_px[:, None] * np.stack([np.cos(turn), np.sin(turn)], axis=1), colour, 1)
        shape(area, _blob(centre, 0.2 * radius_px, 0.1, rng), palette[0])


def abstract(area: np.ndarray, palette: np.ndarray, rng: np.random.Generator) -> None:
    """Discs, stars, shards and lines, from large to small."""
    fill(area, palette[5])
    size = np.array(area.shape[1::-1])
    for radius_px in np.sqrt(size.prod()) * 0.3 / np.arange(1, 130) ** 0.62:
        centre, kind, (colour, inner) = size * rng.random(2), rng.integers(5), rng.permutation(palette)[:2]
        if kind == 0:
            shape(area, ellipse(centre, radius_px), colour)
            shape(area, ellipse(centre + rng.normal(0, 0.2, 2) * radius_px, 0.5 * radius_px), inner, 1)
        elif kind == 1:
            shape(area, star(centre, radius_px, rng), colour)
        elif kind == 2:
            shape(area, centre + rng.normal(0, radius_px, (3, 2)), colour, 1)
        elif kind == 3:
            shape(area, _blob(centre, 0.8 * radius_px, 0.3, rng), colour)
        else:
            path, gap = centre + rng.normal(0, radius_px, (2, 2)), rng.normal(0, 0.2 * radius_px, 2)
            for i in range(3):
                _stroke(area, path + i * gap, palette[0], radius_px / 25 + 1)


PICTURES: tuple[Callable[[np.ndarray, np.ndarray, np.random.Generator], None], ...] = (
    landscape,
    town,
    garden,
    abstract,
)


def creature(area: np.ndarray, centre_px: np.ndarray, radius_px: float, rng: np.random.Generator) -> None:
    """A cartoon character whose head is at `centre_px`, drawn over what is there."""
    fur, coat, trim = rng.permutation(make_palette(rng)[2:])[:3]

    def at(x: float, y: float) -> np.ndarray:
        return centre_px + radius_px * (np.array([x, y]) + rng.normal(0, 0.04, 2))

    ear = rng.uniform((0.18, 0.25), (0.35, 0.65))
    for side in (-1, 1):
        arm = np.array([at(0.5 * side, 1.2), at(1.2 * side, rng.uniform(1, 1.8)), at(1.5 * side, rng.uniform(0.3, 2))])
        _stroke(area, arm, INK, 0.25 * radius_px + 4)
        _stroke(area, arm, coat, 0.25 * radius_px)
        shape(area, _blob(arm[2], 0.22 * radius_px, 0.2, rng), fur, 2)
        shape(area, _blob(at(0.65 * side, -0.85), ear * radius_px, 0.12, rng), trim, 2)
    shape(area, _blob(at(0, 1.9), radius_px * np.array([0.85, 1.25]), 0.07, rng), coat, 2)
    shape(area, star(at(0, 1.6), 0.4 * radius_px, rng), trim, 1)
    shape(area, _blob(centre_px, radius_px * rng.uniform(0.85, 1.1, 2), 0.06, rng), fur, 2)
    gaze = rng.normal(0, 0.06, 2) * radius_px
    for side in (-1, 1):
        eye = at(0.36 * side, -0.15)
        shape(area, ellipse(eye, radius_px * rng.uniform(0.2, 0.3, 2)), WHITE, 2)
        shape(area, ellipse(eye + gaze, 0.11 * radius_px), INK)
        _stroke(area, np.array([at(0.15 * side, -0.55), at(0.55 * side, -0.55)]), INK, 0.07 * radius_px)
    shape(area, at(0, 0.35) + _CIRCLE[:17] * radius_px * rng.uniform((0.15, 0.1), (0.5, 0.4)), (130, 30, 45), 2)


def chart(area: np.ndarray, palette: np.ndarray, rng: np.random.Generator) -> None:
    """Labelled bars under a line."""
    height, width = area.shape[:2]
    count = int(rng.integers(5, 10))
    step, floor = width / count, height - 20
    for i, (value, word) in enumerate(zip(rng.uniform(0.1, 0.8, count), make_words(count, rng), strict=True)):
        shape(area, (i * step + 4, floor) + _SQUARE * (step - 8, -value * floor), palette[rng.integers(1, 5)])
        label(area, str(int(value * 120)), int(i * step) + 8, int((1 - value) * floor) - 18, 13, INK)
        label(area, word[:4], int(i * step) + 4, floor + 2, 13, INK)
    trend = np.stack([(np.arange(count) + 0.5) * step, rng.uniform(0.05, 0.6, count) * floor], axis=1)
    _stroke(area, trend, palette[0], 2)
    for point in trend:
        shape(area, ellipse(point, 5), WHITE, 2)


def atlas(area: np.ndarray, palette: np.ndarray, rng: np.random.Generator) -> None:
    """Islands with contours, roads and named towns."""
    size = np.array(area.shape[1::-1])
    coarse = (size // 3).tolist()
    relief = np.zeros(coarse[::-1], np.float32)
    for cells in (4, 8, 16, 32, 64):
        octave = rng.standard_normal((cells, cells), np.float32) / cells**0.95
        relief += cv2.resize(octave, coarse, interpolation=cv2.INTER_CUBIC)
    levels = np.quantile(relief[::4, ::4], (0.2, 0.38, 0.58, 0.75, 0.88, 0.96))
    tints = [
        (120, 172, 204),
        (164, 206, 224),
        (196, 220, 164),
        (226, 228, 170),
        (232, 204, 146),
        (204, 164, 120),
        WHITE,
    ]
    colours = np.array(tints) * 0.85 + 0.15 * palette[4]
    relief = cv2.resize(relief, size.tolist())
    band = np.zeros(relief.shape, np.uint8)
    for level in levels.tolist():
        band += relief > level
    table = np.resize(colours.astype(np.uint8), (256, 1, 3))
    area[:] = cv2.applyColorMap(band, table)
    for number in range(2, 7):
        contours = cv2.findContours((band >= number).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_KCOS)[0]
        cv2.polylines(
            area, contours, True, (30, 60, 96) if number == 2 else (140, 112, 76), 1 + (number == 2), cv2.LINE_AA
        )
    cells_px = (np.argwhere(np.ones((7, 9))) + rng.uniform(0.1, 0.7, (63, 2))) / (7, 9) * size
    towns = cells_px[band[cells_px[:, 1].astype(int), cells_px[:, 0].astype(int)] >= 2]
    for start in towns:
        for end in towns[np.linalg.norm(towns - start, axis=1).argsort()[1:][rng.integers(2) :][:1]]:
            road = np.linspace(start, end, 6) + np.pad(rng.normal(0, 6, (4, 2)), ((1, 1), (0, 0)))
            _stroke(area, road, (186, 58, 48), 2)
    for spot, name in zip(towns, make_words(len(towns), rng, 2), strict=True):
        shape(area, ellipse(spot, rng.uniform(4, 8)), palette[rng.integers(6)], 2)
        label(area, name.title(), int(spot[0]) + 10, int(spot[1]) - 12, int(rng.choice([13, 16, 22])), INK)
