"""TIFF files of several pages, as scanners save them."""

import struct

import cv2
import numpy as np
import pytest
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base

from bovw_sft.errors import UnreadableError
from bovw_sft.media.catalogue import load_artwork, scan
from bovw_sft.media.images import read_photo
from bovw_sft.media.pages import MAX_PAGES

THUMBNAIL = {"tiffinfo": {Base.NewSubfileType: 1}}


def write_tiff(path, pages):
    """Each page is an image and the options to save it with."""
    with TiffImagePlugin.AppendingTiffWriter(str(path), new=True) as file:
        for image, options in pages:
            image.save(file, "TIFF", **options)
            file.newFrame()
    return path


def difference(item, truth):
    return np.abs(load_artwork(item, 1000).rgb - truth.astype(float)).mean()


def test_each_page_is_an_object(tmp_path, picture):
    truths = [picture(1), picture(2, width=50), picture(3)]
    first, second, third = map(Image.fromarray, truths)
    pages = [
        (first.rotate(90, expand=True), {"tiffinfo": {Base.Orientation: 6}}),
        (first.reduce(4), THUMBNAIL),
        (second.convert("CMYK"), {"compression": "tiff_lzw"}),
        (third, {}),
    ]
    path = write_tiff(tmp_path / "scan.jpg", pages)
    items = scan([path]).items
    assert [item.id for item in items] == ["scan/p0001", "scan/p0002", "scan/p0003"]
    assert (items[0].size_mm, items[1].native_width, items[0].size_source) == ((297, 198), 50, "assumed")
    assert max(map(difference, items, truths)) < 1
    assert scan([path], known=items, mapper=lambda read, paths: map(pytest.fail, paths)).items == items

    write_tiff(path, [*pages[:3], (first, {})])
    assert [new.content == old.content for new, old in zip(scan([path]).items, items, strict=True)] == [1, 1, 0]
    assert max(map(difference, items[:2], truths)) < 1
    with pytest.raises(UnreadableError, match="changed since"):
        load_artwork(items[2], 100)


@pytest.mark.parametrize(("dtype", "white"), [(np.uint16, 4095), (np.float32, 1)])
def test_deep_pages(tmp_path, picture, dtype, white):
    truths = [picture(seed) for seed in range(3)]
    cv2.imwritemulti(str(tmp_path / "a.tif"), [(it[..., ::-1] * (white / 255)).astype(dtype) for it in truths])
    assert [difference(*pair) < 1.5 for pair in zip(scan([tmp_path]).items, truths, strict=True)] == [True] * 3


def test_a_thumbnail_is_no_page_and_a_photo_has_only_one(tmp_path, picture):
    image = Image.fromarray(picture())
    path = write_tiff(tmp_path / "a.tif", [(image.reduce(4), THUMBNAIL), (image, {})])
    assert [item.id for item in scan([path]).items] == ["a"]
    assert np.array_equal(read_photo(path, colour=True).pixels, picture())
    with pytest.raises(UnreadableError, match=r"a\.tif: a TIFF of several pages"):
        read_photo(write_tiff(path, [(image, {})] * 2))


@pytest.mark.parametrize("options", [{}, {"compression": "tiff_lzw"}])
def test_a_truncated_file_loses_no_page_in_silence(tmp_path, picture, options):
    path = write_tiff(tmp_path / "a.tif", [(Image.fromarray(picture(seed)), options) for seed in range(3)])
    data = path.read_bytes()
    for size in range(10, len(data) - 30, len(data) // 23):
        path.write_bytes(data[:size])
        assert "damaged" in scan([path]).problems[0].message


def test_the_page_limit_is_checked_before_any_is_decoded(tmp_path):
    empty_pages = b"".join(struct.pack("<HI", 0, 8 + 6 * number) for number in range(1, 2 * MAX_PAGES))
    (tmp_path / "a.tif").write_bytes(b"II*\0\x08\0\0\0" + empty_pages)
    assert "limit of 9,999 pages" in scan([tmp_path]).problems[0].message
