"""Make the demo's catalogue and photos: python scripts/demo.py OUT_DIR."""

import json
from dataclasses import replace
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from bovw_sft.errors import UserError
from bovw_sft.geometry import Artwork, Camera
from bovw_sft.synthesis.artwork import PAGE_KINDS, make_page
from bovw_sft.synthesis.backgrounds import make_desk
from bovw_sft.synthesis.bends import random_bend
from bovw_sft.synthesis.degradation import degrade
from bovw_sft.synthesis.renderer import Light, draw

PAGES = 12
UNKNOWN = "unknown"
PHOTO_PX = (1280, 720)
DESK_PX = (2400, 1800)
DESK_MM_PER_PX = 0.75
LAMP = np.array([-0.35, -0.3, -0.887])  # unit, in the desk's frame: x right, y towards the viewer, z into the desk

# A photo's name, camera distance in mm, camera tilt in degrees, severity, and its sheets.
# A sheet is a page's name, a kind of bend, where it lies on the desk in mm, and how far it is turned in degrees.
Sheet = tuple[str, str, tuple[float, float], float]
PHOTOS: list[tuple[str, float, float, float, list[Sheet]]] = [
    ("curled-poster", 560, 25, 0.2, [("poster-1", "curl", (0, 0), -14)]),
    ("creased-map", 480, 42, 0.3, [("map-1", "crease", (0, 0), 62)]),
    ("two-pages", 590, 28, 0.25, [("comic-1", "wave", (-140, 0), 9), ("cover-1", "corner-curl", (140, 0), -12)]),
    (
        "busy-desk",
        780,
        22,
        0.25,
        [
            ("article-1", "gutter", (-285, -10), -11),
            ("cover-2", "cone", (0, 25), 8),
            ("comic-2", "curl", (290, -20), 168),
        ],
    ),
    ("dim-and-steep", 500, 55, 0.75, [("poster-2", "wave", (10, 10), 28)]),
    ("unknown-page", 540, 24, 0.2, [(UNKNOWN, "cone", (0, 0), 17)]),
]


def photograph(
    sheets: list[Sheet], pages: dict[str, Artwork], distance_mm: float, tilt_deg: float, rng: np.random.Generator
) -> np.ndarray:
    """Bent sheets that rest on a desk and cast shadows on it, drawn at twice the size for smooth edges."""
    width, height = 2 * PHOTO_PX[0], 2 * PHOTO_PX[1]
    camera = Camera(0.8 * width, 0.8 * width, (width - 1) / 2, (height - 1) / 2)
    tilt = Rotation.from_euler("x", -tilt_deg, degrees=True)
    ahead_mm = np.array([0, 0, distance_mm])
    shadow = np.zeros(DESK_PX[::-1], np.uint8)
    placed = []
    for name, bend, at_mm, turn_deg in sheets:
        surface = random_bend(pages[name].size_mm, rng, bend).surface()
        xyz_mm = Rotation.from_euler("z", turn_deg, degrees=True).apply(surface.xyz_mm)
        xyz_mm += (*at_mm, -xyz_mm[:, 2].max())
        cast_px = (xyz_mm - LAMP * xyz_mm[:, 2:] / LAMP[2])[:, :2] / DESK_MM_PER_PX + np.divide(DESK_PX, 2)
        for face in cast_px[surface.faces].astype(np.int32):
            cv2.fillConvexPoly(shadow, face, (130,))
        placed.append((pages[name], replace(surface, xyz_mm=(tilt.apply(xyz_mm) + ahead_mm).astype(np.float32))))

    lit = 255 - cv2.GaussianBlur(shadow, (0, 0), 9)
    desk = cv2.multiply(make_desk(DESK_PX, rng), cv2.merge([lit] * 3), scale=1 / 255)
    corners_px = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * DESK_PX
    corners_mm = np.pad((corners_px - np.divide(DESK_PX, 2)) * DESK_MM_PER_PX, ((0, 0), (0, 1)))
    seen_px = camera.project(tilt.apply(corners_mm / 2) + ahead_mm)
    to_photo, _ = cv2.findHomography(corners_px / 2 + np.divide(DESK_PX, 4), seen_px)
    ground = cv2.warpPerspective(desk, to_photo, (width, height), borderMode=cv2.BORDER_REFLECT)
    x, y, z = tilt.apply(LAMP)
    rgb = draw(placed, camera, ground, Light((x, y, z), shading=0.5, glare=0.15, shininess=60))
    return cv2.resize(rgb, PHOTO_PX, interpolation=cv2.INTER_AREA)


@click.command()
@click.argument("out_dir", type=click.Path(file_okay=False, path_type=Path))
def main(out_dir: Path) -> None:
    """Write a dozen pages to OUT_DIR/pages, and photos of them, with truth.jsonl, to OUT_DIR/photos."""
    try:
        write_demo(out_dir, np.random.default_rng(0))
    except (UserError, OSError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"Wrote {PAGES} pages to {out_dir / 'pages'} and {len(PHOTOS)} photos to {out_dir / 'photos'}")


def write_demo(out_dir: Path, rng: np.random.Generator) -> None:
    for folder in ("pages", "photos"):
        (out_dir / folder).mkdir(parents=True, exist_ok=True)
    pages = {UNKNOWN: make_page(rng, "comic")}
    for number in range(PAGES):
        copy, kind = divmod(number, len(PAGE_KINDS))
        name = f"{PAGE_KINDS[kind]}-{copy + 1}"
        pages[name] = page = make_page(rng, PAGE_KINDS[kind])
        dpi = page.rgb.shape[1] / page.size_mm[0] * 25.4
        Image.fromarray(page.rgb).save(out_dir / "pages" / f"{name}.png", dpi=(dpi, dpi), compress_level=3)
    lines = []
    for name, distance_mm, tilt_deg, severity, sheets in PHOTOS:
        rgb = degrade(photograph(sheets, pages, distance_mm, tilt_deg, rng), severity, rng)
        Image.fromarray(rgb).save(out_dir / "photos" / f"{name}.jpg", quality=90)
        objects = [{"object": page_name} for page_name, *_ in sheets if page_name != UNKNOWN]
        lines.append(json.dumps({"image": f"{name}.jpg", "objects": objects}) + "\n")
    (out_dir / "photos" / "truth.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
