"""Make the small and large inputs that input_sizes.py measures: python scripts/sized_inputs.py OUT_DIR."""

import io
import sys
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pillow_heif
import pypdfium2 as pdfium
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from bovw_sft.geometry import Artwork, Camera, Surface
from bovw_sft.media.images import encode_jpeg
from bovw_sft.media.video import VideoWriter
from bovw_sft.synthesis.artwork import make_page
from bovw_sft.synthesis.backgrounds import make_desk
from bovw_sft.synthesis.bends import random_bend
from bovw_sft.synthesis.renderer import Light, draw

SIZES_PX = {"0.3": (640, 480), "48": (8000, 6000)}  # by megapixels
RENDER_PX = (2000, 1500)
BOOK_PAGE_PX, BOOK_PAGE_PT = (1654, 2339), (595, 842)  # A4 at 200 dpi
FRAME_PX, FRAMES_A_SECOND, LOOP_S = (1280, 720), 30, 10
GRAIN = 3  # levels of noise, without which an enlarged picture would compress and decode unlike a real one


def photograph(artwork: Artwork, surface: Surface, size_px: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """The surface on a desk, filling most of the picture's height."""
    width, height = size_px
    camera = Camera(0.8 * width, 0.8 * width, (width - 1) / 2, (height - 1) / 2)
    ahead_mm = 1.35 * np.ptp(surface.xyz_mm[:, 1]) * camera.fy / height
    xyz_mm = Rotation.from_euler("zx", (8, -15), degrees=True).apply(surface.xyz_mm) + np.array([0, 0, ahead_mm])
    placed = replace(surface, xyz_mm=xyz_mm.astype(np.float32))
    return draw([(artwork, placed)], camera, make_desk(size_px, rng), Light((-0.35, -0.3, -0.887), shading=0.4))


def resized(rgb: np.ndarray, size_px: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    rgb = np.asarray(Image.fromarray(rgb).resize(size_px, Image.Resampling.BICUBIC))
    return cv2.subtract(rgb, rng.integers(0, 2 * GRAIN, rgb.shape, np.uint8))


def write_pictures(folder: Path, page: Artwork, photo: np.ndarray, rng: np.random.Generator) -> None:
    corners = rng.integers((200, 200), (1800, 1300), (7, 2)).astype(np.int32)
    paper = np.full((*RENDER_PX[::-1], 3), 225, np.uint8)
    sketch = cv2.polylines(paper, [corners], True, (40, 40, 40), 8, cv2.LINE_AA)
    for name, size_px in SIZES_PX.items():
        for kind, rgb in ("page", page.rgb), ("photo", photo), ("sketch", sketch):
            image = Image.fromarray(resized(rgb, size_px[::-1] if kind == "page" else size_px, rng))
            image.save(folder / f"{kind}-{name}.jpg", quality=90)
    large = Image.open(folder / "photo-48.jpg")
    large.save(folder / "photo-48.png", compress_level=1)
    pillow_heif.from_pillow(large).save(folder / "photo-48.heic", tile_size=512, enc_params={"preset": "ultrafast"})


def write_books(folder: Path, pages: list[Artwork], rng: np.random.Generator) -> None:
    """Scanned books: each page is a JPEG of its own. The edited one has a mark on one page."""
    prints = [resized(page.rgb, BOOK_PAGE_PX, rng) for page in pages]
    with pdfium.PdfDocument.new() as book:

        def add(number: int, label: str) -> None:
            rgb = cv2.putText(prints[number % len(prints)].copy(), label, (200, 400), 0, 8, (0, 0, 0), 16)
            picture, page = pdfium.PdfImage.new(book), book.new_page(*BOOK_PAGE_PT, index=number)
            picture.load_jpeg(io.BytesIO(encode_jpeg(rgb, 80)), inline=True)
            picture.set_matrix(pdfium.PdfMatrix().scale(*BOOK_PAGE_PT))
            page.insert_obj(picture)
            page.gen_content()
            page.close()

        for number in range(300):
            add(number, str(number))
            if len(book) in (30, 300):
                book.save(folder / f"book-{len(book)}.pdf")
        book.del_page(150)
        add(150, "new")
        book.save(folder / "book-300-edited.pdf")


def label(faces: int) -> Surface:
    """Half of a cylinder of radius 70 mm and height 300 mm, facing the camera."""
    cells = round((faces / 2) ** 0.5)
    uv = np.stack(np.meshgrid(*[np.linspace(0, 1, cells + 1)] * 2), -1).reshape(-1, 2)
    corner = np.arange(len(uv)).reshape(cells + 1, -1)[:-1, :-1].reshape(-1, 1, 1)
    angle = np.pi * (uv[:, 0] - 0.5)
    xyz_mm = np.column_stack([70 * np.sin(angle), 300 * (uv[:, 1] - 0.5), -70 * np.cos(angle)])
    triangles = (corner + np.array([[0, cells + 2, 1], [0, cells + 1, cells + 2]])).reshape(-1, 3)
    return Surface(uv.astype(np.float32), triangles.astype(np.int32), xyz_mm.astype(np.float32))


def write_meshes(folder: Path, page: Artwork, rng: np.random.Generator) -> None:
    for faces in (10_000, 100_000):
        surface = label(faces)
        material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.fromarray(page.rgb))
        visual = trimesh.visual.TextureVisuals(uv=surface.uv * (1, -1) + (0, 1), material=material)
        metres = surface.xyz_mm * (1, -1, -1) / 1000
        trimesh.Trimesh(metres, surface.faces, visual=visual, process=False).export(folder / f"mesh-{faces}.glb")
    Image.fromarray(photograph(page, label(10_000), (1280, 960), rng)).save(folder / "photo-mesh.jpg", quality=90)


def write_videos(folder: Path, photo: np.ndarray) -> None:
    """The camera sways over the page. One short loop is encoded, and the videos repeat it."""
    (width, height), frames = FRAME_PX, LOOP_S * FRAMES_A_SECOND
    still = cv2.resize(photo, (width, width * 3 // 4), interpolation=cv2.INTER_AREA)
    with VideoWriter(folder / "loop.mp4") as video:
        for number, phase in enumerate(np.linspace(0, 2 * np.pi, frames, endpoint=False)):
            sway = cv2.getRotationMatrix2D((width / 2, len(still) / 2), 10 * np.sin(2 * phase), 0.9)
            sway[:, 2] += 120 * np.sin(3 * phase), (height - len(still)) / 2
            video.write(cv2.warpAffine(still, sway, FRAME_PX, borderMode=cv2.BORDER_REFLECT), number / FRAMES_A_SECOND)
    for minutes in (1, 10):
        with av.open(folder / "loop.mp4") as loop, av.open(folder / f"video-{minutes}.mp4", "w") as long:
            stream = long.add_stream_from_template(loop.streams.video[0])
            for start_s in range(0, 60 * minutes, LOOP_S):
                loop.seek(0)
                for packet in (it for it in loop.demux(video=0) if it.size):
                    shift = round(start_s / packet.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    long.mux(packet)


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    pages = [make_page(rng, kind) for kind in ("comic", "map", "poster", "article", "cover")]
    (folder / "pages").mkdir(parents=True, exist_ok=True)
    for number, page in enumerate(pages[:3]):
        Image.fromarray(page.rgb).save(folder / "pages" / f"{number}.jpg", quality=90)
    photo = photograph(pages[0], random_bend(pages[0].size_mm, rng, "curl").surface(), RENDER_PX, rng)
    write_pictures(folder, pages[0], photo, rng)
    write_books(folder, pages, rng)
    write_meshes(folder, pages[1], rng)
    write_videos(folder, photo)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
