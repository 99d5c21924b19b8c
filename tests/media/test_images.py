import io
import os
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base

from bovw_sft.errors import UnreadableError, UserError
from bovw_sft.media.images import decode_jpeg, encode_jpeg, find_images, photo_from_array, read_cutout, read_photo

FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "AVIF", "HEIF"]
# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def difference(pixels, truth):
    assert pixels.shape == truth.shape
    assert pixels.dtype == np.uint8
    return np.abs(pixels.astype(float) - truth).mean()


def luma(rgb):
    return rgb @ [0.299, 0.587, 0.114]


def encoded(pixels, format, **options):
    if format == "HEIF":
        pillow_heif.register_heif_opener()
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, format, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("format", [*FORMATS, "JPEG2000", "PPM"])
def test_formats_are_told_by_content(tmp_path, picture, format):
    path = tmp_path / "Größe 写真 #1.GIF"
    path.write_bytes(encoded(picture(), format))
    assert difference(read_photo(path, colour=True).pixels, picture()) < 5
    grey = read_photo(path).pixels
    assert difference(grey, luma(picture())) < 3
    assert grey.flags.writeable and grey.flags.c_contiguous


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("format", [name for name in FORMATS if name != "BMP"])
def test_orientations(tmp_path, picture, format, orientation):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    path = tmp_path / "photo"
    path.write_bytes(encoded(STORED[orientation](picture()), format, exif=exif.tobytes()))
    photo = read_photo(path, max_side_px=48)
    assert (photo.width, photo.height) == (96, 64)
    assert difference(photo.pixels, luma(picture(width=48, height=32))) < 3


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_damaged_exif_is_ignored(tmp_path, picture, format):
    (path := tmp_path / "photo").write_bytes(encoded(picture(), format, exif=b"Exif\0\0rubbish, not TIFF"))
    assert difference(read_photo(path).pixels, luma(picture())) < 3


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(300, 900), st.integers(300, 900), st.integers(60, 1000), st.sampled_from(["JPEG", "BMP"]))
def test_reduced_pixels_span_the_full_picture(tmp_path_factory, width, height, max_side, format):
    x, y = width - 70, height - 60
    blob = 255 * np.exp(-((np.arange(width) - x) ** 2 + (np.arange(height)[:, None] - y) ** 2) / (2 * 16**2))
    (path := tmp_path_factory.getbasetemp() / "blob").write_bytes(encoded(blob.astype(np.uint8), format, quality=95))
    photo = read_photo(path, max_side_px=max_side)
    assert (photo.width, photo.height) == (width, height)
    assert min(0.75 * max_side, max(width, height)) <= max(photo.pixels.shape) <= min(max_side, max(width, height))
    weights = np.maximum(photo.pixels - 5.0, 0)
    centre = (np.indices(weights.shape) * weights).sum((1, 2)) / weights.sum()
    assert (centre + 0.5) * (height, width) / weights.shape - 0.5 == pytest.approx((y, x), abs=0.5)


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk(tmp_path, picture, format):
    Image.fromarray(picture()).convert("CMYK").save(path := tmp_path / "master", format)
    assert difference(read_photo(path, colour=True).pixels, picture()) < 3
    assert difference(read_photo(path).pixels, luma(picture())) < 3


def icc_profile(space, connection, tag, body):
    header = struct.pack(">I4x4s4s4s4s12x4s28x", 144 + len(body), b"\2\x10\0\0", b"prtr", space, connection, b"acsp")
    white = struct.pack(">3I", 63190, 65536, 54061)
    return (header + white).ljust(128, b"\0") + struct.pack(">I4sII", 1, tag, 144, len(body)) + body


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_follows_its_profile(tmp_path, format):
    """On this press, every ink but black is invisible. Half black is then L* 50, which is 119 in sRGB."""
    ramp, identity = bytes(range(256)), struct.pack(">9I", *(np.eye(3, dtype=int).ravel() << 16))
    table = b"mft1\0\0\0\0\4\3\2\0" + identity + ramp * 4 + bytes([255, 128, 128, 0, 128, 128]) * 8 + ramp * 3
    profile = icc_profile(b"CMYK", b"Lab ", b"A2B0", table)
    Image.new("CMYK", (16, 16), (200, 0, 90, 128)).save(path := tmp_path / "master", format, icc_profile=profile)
    assert difference(read_photo(path, colour=True).pixels, np.full((16, 16, 3), 119)) < 3


def test_grey_profile_is_applied_and_useless_ones_are_not(tmp_path):
    linear = icc_profile(b"GRAY", b"XYZ ", b"kTRC", b"curv" + bytes(8))
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for mode, profile, tone in [("L", linear, 188), ("RGB", linear, 128), ("RGB", srgb, 128), ("RGB", srgb[:99], 128)]:
        Image.new(mode, (8, 8), "#808080").save(path := tmp_path / "a.png", icc_profile=profile)
        assert difference(read_photo(path).pixels, np.full((8, 8), tone)) <= 1


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(
    ("suffix", "dtype", "white"),
    [(suffix, np.uint16, white) for suffix in (".png", ".tif") for white in (1023, 4095, 65535)]
    + [(".tif", np.float32, white) for white in (1, 255, 7000)],
)
def test_deep_samples_are_rescaled(tmp_path, picture, suffix, dtype, white, channels):
    truth = picture()[..., 0] if channels == 1 else picture()
    samples = truth * (white / 255) if channels == 1 else truth[..., ::-1] * (white / 255)
    if channels == 4:
        samples = np.dstack([samples, np.full(truth.shape[:2], 65535 if dtype == np.uint16 else 1)])
    cv2.imwrite(str(path := tmp_path / f"deep{suffix}"), samples.astype(dtype))
    assert difference(read_photo(path, colour=channels > 1).pixels, truth) < 1.5


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_white_paper(tmp_path, mode):
    rgba = np.zeros((64, 96, 4), np.uint8)
    rgba[:, 48:] = 102, 102, 102, 255
    Image.fromarray(rgba).convert(mode).save(path := tmp_path / "cut.png")
    assert read_photo(path).pixels[0, [0, -1]].tolist() == [255, 102]
    rgb, alpha = read_cutout(path, 50)
    assert rgb.shape == (33, 50, 3)
    assert rgb.min() > 95, "the black behind transparent pixels must not bleed into the edge"
    assert alpha[0, [0, -1]].tolist() == [0, 255]


def test_only_a_solid_shape_is_a_cutout(tmp_path):
    rgba = np.zeros((400, 600, 4), np.uint8)
    rgba[::40, :, 3] = rgba[1::40, :, 3] = 255
    Image.fromarray(rgba).save(path := tmp_path / "lines.png")
    rgb, alpha = read_cutout(path, 600)
    assert alpha is None
    assert rgb[[0, 20], 0, 0].tolist() == [0, 255]
    rgba[..., 3] = 255
    Image.fromarray(rgba).save(path)
    assert read_cutout(path, 600)[1] is None


SENSOR = {Base.FocalLength: 18.0, Base.FocalPlaneXResolution: 2500.0, Base.FocalPlaneResolutionUnit: 3}
SHOT = {Base.ExifImageWidth: 6000, Base.ExifImageHeight: 4000}


@pytest.mark.parametrize(
    ("size", "tags", "focal_px"),
    [
        ((360, 240), {Base.FocalLengthIn35mmFilm: 50}, 500),
        ((400, 300), {Base.FocalLengthIn35mmFilm: 26}, 300.5),
        ((400, 225), {Base.FocalLengthIn35mmFilm: 26}, 300.5),  # the same camera, set to 16:9
        ((360, 240), SENSOR | SHOT, 270),  # a resized photo from a sensor 24 mm wide
        ((360, 100), {Base.FocalLengthIn35mmFilm: 50} | SHOT, None),  # cropped
        ((360, 240), {Base.FocalLengthIn35mmFilm: 0}, None),
        ((360, 240), {Base.FocalLengthIn35mmFilm: 65535}, None),
        ((360, 240), {Base.FocalLength: 4.2}, None),
    ],
)
def test_focal_length(tmp_path, size, tags, focal_px):
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    exif[IFD.Exif] = tags
    Image.new("RGB", size).save(path := tmp_path / "photo.jpg", exif=exif)
    assert read_photo(path, max_side_px=100).focal_px == pytest.approx(focal_px, abs=0.1)


@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.9])
@pytest.mark.parametrize("format", FORMATS)
def test_truncated_files_are_named(tmp_path, picture, format, share):
    data = encoded(picture(), format)
    (path := tmp_path / "cut.jpg").write_bytes(data[: int(len(data) * share)])
    with pytest.raises(UnreadableError, match=r"cut\.jpg: .*(empty|truncated|damaged)"):
        read_photo(path, max_side_px=16)


def test_paths_that_are_no_files(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    for name, cause in [("gone.jpg", "no such"), ("pipe.jpg", "regular"), ("a" * 300, "too long"), ("a\0", "NUL")]:
        with pytest.raises(UnreadableError, match=cause):
            read_photo(*find_images([tmp_path / name]))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 100_000])
def test_pixel_limit_is_checked_from_the_header(tmp_path, picture, side):
    data = encoded(picture(), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (path := tmp_path / "huge.png").write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(UnreadableError, match="limit of 250 megapixels"):
        read_photo(path)


def test_arrays(picture):
    rgb = picture()
    for array in (rgb, rgb / 255, rgb.astype(np.uint16) * 257, rgb.astype(int), np.asfortranarray(rgb)):
        assert difference(photo_from_array(array, colour=True).pixels, rgb) == 0
    assert difference(photo_from_array(rgb[..., :1]).pixels, rgb[..., 0]) == 0
    assert photo_from_array(np.zeros((4, 4, 4), np.uint8)).pixels.min() == 255
    photo = photo_from_array(rgb, max_side_px=48)
    assert (photo.pixels.shape, photo.width, photo.height, photo.focal_px) == ((32, 48), 96, 64, None)
    for bad in (np.zeros(5), np.zeros((3, 8, 8)), np.zeros((0, 4)), np.array([["a"]]), None):
        with pytest.raises(UserError, match="not a picture"):
            photo_from_array(bad)


def test_jpeg_round_trip(picture):
    data = encode_jpeg(picture(), 95)
    assert difference(decode_jpeg(data, colour=True), picture()) < 3
    grey = decode_jpeg(data, colour=False)
    assert difference(grey, luma(picture())) < 1
    assert difference(decode_jpeg(encode_jpeg(grey, 95), colour=True), np.dstack([grey] * 3)) < 1


def test_find_images(tmp_path):
    wanted = ["ch2/a.HEIC", "ch10/a.png", "p1.jpg", "P2.JPG", "p10.jpeg"]
    clutter = [".DS_Store", "._p1.jpg", "Thumbs.db", "notes.txt", ".git/a.png", "__MACOSX/a.jpg", "out/a.jpg"]
    for name in wanted + clutter:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "ch2/loop").symlink_to(tmp_path)
    found = find_images([tmp_path, tmp_path / "notes.txt"], exclude=tmp_path / "out")
    assert list(found) == [tmp_path / name for name in [*wanted, "notes.txt"]]
