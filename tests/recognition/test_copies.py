import cv2
import numpy as np
import pytest
from PIL import Image
from scenes import photograph, sheet

import bovw_sft
from bovw_sft.geometry import Artwork
from bovw_sft.media.images import decode_jpeg, encode_jpeg
from bovw_sft.recognition.copies import find_originals
from bovw_sft.recognition.gallery import Gallery, Portrait


def originals(*pictures):
    return find_originals(Gallery.of([Portrait.of(Artwork(rgb, rgb.shape[1::-1])) for rgb in pictures]))


def resaved(rgb, scale, quality):
    resized = np.asarray(Image.fromarray(rgb).resize([round(scale * side) for side in rgb.shape[1::-1]]))
    return decode_jpeg(encode_jpeg(resized, quality), colour=True)


def captioned(rgb, word):
    page = rgb.copy()
    page[-30:, :80] = 255
    return cv2.putText(page, word, (8, len(page) - 10), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)


@pytest.mark.parametrize(("scale", "quality"), [(1, 60), (0.5, 85), (1.5, 75)])
def test_a_page_that_was_resized_or_saved_again_is_a_copy(trained, scale, quality):
    comic, poster = trained.pages["comic"].rgb, trained.pages["poster"].rgb
    found = originals(comic, poster, resaved(poster, scale, quality), resaved(comic, scale, quality))
    assert found.tolist() == [0, 1, 1, 0]


def test_another_word_colour_or_shape_is_another_page(trained):
    page = captioned(trained.pages["poster"].rgb, "left")
    grey = np.dstack([cv2.cvtColor(page, cv2.COLOR_RGB2GRAY)] * 3)
    assert originals(page, captioned(page, "right"), grey, cv2.resize(page, None, fx=1.05, fy=1)) is None
    assert originals(page) is None


@pytest.mark.parametrize("appearance", ["true", "false"])
def test_a_page_in_two_files_gives_one_detection_under_its_first_id(trained, run, tmp_path, appearance):
    comic, settings = trained.pages["comic"], tmp_path / "few.toml"
    (tmp_path / "pages").mkdir()
    Image.fromarray(comic.rgb).save(tmp_path / "pages" / "print.png", compress_level=1)
    Image.fromarray(resaved(comic.rgb, 0.8, 85)).save(tmp_path / "pages" / "web.jpg")
    settings.write_text(f"query.appearance = {appearance}\nrender = {{learning.bends = 2, validation.bends = 1}}")
    run("train", tmp_path / "pages", "--work", tmp_path / "work", "--config", settings, "--jobs", 1)
    found = bovw_sft.open_index(tmp_path / "work").recognise(photograph(sheet(comic))).detections
    assert [(it.object, it.same_as) for it in found] == [("print", ("web",))]
