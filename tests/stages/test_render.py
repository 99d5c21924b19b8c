import numpy as np
import pytest
from PIL import Image

from bovw_sft.parallel import Workers
from bovw_sft.stages.plan import stored_plan
from bovw_sft.stages.render import read_page, read_views
from bovw_sft.stages.request import Options
from bovw_sft.stages.runner import train
from bovw_sft.store.folder import WorkFolder

COUNTS = {"learning": 2, "validation": 3, "decoy": 1, "test": 4}
SMALL = "cameras = 1\nwidth_px = 320\nheight_px = 240\nmin_size_px = 120\nmax_size_px = 150\ndegradation = 0\n"
RED, GREEN, BLUE = np.eye(3, dtype=np.uint8) * 200


def render(root, **options):
    """Renders a red page with a transparent corner, on green and blue backgrounds."""
    page = np.full((1500, 2000, 4), (*RED, 255), np.uint8)
    page[:200, :200, 3] = 0
    Image.fromarray(page).save(root / "page.png")
    (root / "photos").mkdir()
    for name, colour in {"desk.png": GREEN, "desk.jpg": BLUE}.items():
        Image.new("RGB", (400, 300), tuple(colour)).save(root / "photos" / name)
    (root / "small.toml").write_text("".join(f"[render.{it}]\nbends = {n}\n{SMALL}" for it, n in COUNTS.items()))
    options = Options([root / "page.png"], str(root / "small.toml"), root / "photos", **options)
    train(root / "work", options, Workers(1), print, "render")
    (root / "page.png").unlink()
    return stored_plan(WorkFolder(root / "work")).subjects[0]


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    return render(tmp_path_factory.mktemp("render"))


def test_the_page_is_stored_with_its_alpha(subject):
    page = read_page(subject)
    assert page.rgb.shape == (1050, 1400, 3) and page.size_mm == pytest.approx((297, 222.75))
    assert np.abs(page.rgb[500:].astype(int) - RED).max() <= 3
    assert page.alpha[:130, :130].max() == 0 and page.alpha[150:].min() == 255


def test_each_split_has_its_views_in_grey_or_colour(subject):
    for split, count in COUNTS.items():
        pairs = list(
            zip(read_views(subject, split, colour=False), read_views(subject, split, colour=True), strict=True)
        )
        assert len(pairs) == count
        assert all((*grey.pixels.shape, 3) == colour.pixels.shape and 0 < grey.visible <= 1 for grey, colour in pairs)


def test_the_stored_mesh_and_camera_lie_on_the_page_in_the_picture(subject):
    for view in read_views(subject, "test", colour=True):
        faces = view.surface.faces
        inner = (np.abs(view.surface.uv[faces].mean(axis=1) - 0.55) < 0.35).all(axis=1)
        x, y = view.camera.project(view.surface.xyz_mm[faces[inner]].mean(axis=1)).round().astype(int).T
        assert (view.pixels[y, x].argmax(axis=1) == 0).mean() > 0.9


def test_test_views_have_backgrounds_of_their_own(subject):
    def colours(*splits):
        views = [view for split in splits for view in read_views(subject, split, colour=True)]
        return {np.median(view.pixels, axis=(0, 1)).argmax() for view in views}

    assert sorted([*colours("validation", "decoy"), *colours("test")]) == [1, 2]


def test_dropped_views_are_drawn_again_exactly(subject, tmp_path):
    dropped = render(tmp_path, keep_views=False)
    assert not dropped.shard_path("render").exists()
    for split in ("learning", "test"):
        for kept, drawn in zip(*(read_views(it, split, colour=True) for it in (subject, dropped)), strict=True):
            assert np.array_equal(kept.pixels, drawn.pixels) and kept.camera == drawn.camera
            assert np.array_equal(kept.surface.xyz_mm, drawn.surface.xyz_mm)
