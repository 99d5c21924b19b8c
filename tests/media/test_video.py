"""Reading and writing video files."""

from fractions import Fraction

import cv2
import numpy as np
import pytest
from clips import write_clip

from bovw_sft.errors import UnreadableError
from bovw_sft.media.video import VideoWriter, read_video

PICTURE = cv2.resize(np.random.default_rng(0).integers(30, 225, (4, 6, 3), np.uint8), (96, 64))


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_frames_come_upright(tmp_path, turns, mirrored):
    stored = np.rot90(PICTURE[:, ::-1] if mirrored else PICTURE, -turns)
    (frame,) = read_video(write_clip(tmp_path / "phone.MOV", [stored], rotation=90 * turns, mirrored=mirrored))
    photo = frame.photo(48)
    assert difference(frame.rgb(), PICTURE) < 6 and (photo.width, photo.height) == (96, 64)
    assert difference(photo.pixels, cv2.resize(cv2.cvtColor(PICTURE, cv2.COLOR_RGB2GRAY), (48, 32))) < 4


def test_anamorphic_pixels_become_square(tmp_path):
    (frame,) = read_video(write_clip(tmp_path / "dv.mp4", [cv2.resize(PICTURE, (72, 64))], aspect=Fraction(4, 3)))
    assert difference(frame.rgb(), PICTURE) < 6


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_variable_frame_rate_keeps_its_times_from_the_first_frame(tmp_path, name):
    clip = write_clip(tmp_path / name, [PICTURE] * 5, times_ms=[500, 533, 600, 1400, 1417])
    assert [frame.time_s for frame in read_video(clip)] == pytest.approx([0, 0.033, 0.1, 0.9, 0.917], abs=1e-4)


@pytest.mark.parametrize(("name", "codec"), [("raw.h264", "libx264"), ("old.avi", "mpeg4")])
def test_other_containers_count_at_their_frame_rate(tmp_path, name, codec):
    clip = write_clip(tmp_path / name, [PICTURE] * 4, codec=codec)
    assert [frame.time_s for frame in read_video(clip)] == pytest.approx([0, 0.04, 0.08, 0.12], abs=1e-4)


def test_what_is_written_reads_back_with_its_times_and_colours(tmp_path):
    times_s = [0, 0.033, 0.5, 0.517, 2.0]
    with VideoWriter(tmp_path / "out.mp4") as writer:
        for time_s in times_s:
            writer.write(PICTURE[:63, :95], time_s)
    frames = list(read_video(tmp_path / "out.mp4"))
    assert [frame.time_s for frame in frames] == pytest.approx(times_s, abs=1e-4)
    assert difference(frames[-1].rgb(), PICTURE) < 6


def test_tags_in_a_cameras_own_encoding_do_no_harm(tmp_path):
    clip = write_clip(tmp_path / "old.mkv", [PICTURE] * 2)
    assert b"Lavf" in clip.read_bytes()
    clip.write_bytes(clip.read_bytes().replace(b"Lavf", "Café".encode("cp1252")))
    assert len(list(read_video(clip))) == 2


def test_a_truncated_video_gives_its_frames_and_then_an_error(tmp_path):
    noise = list(np.random.default_rng(0).integers(0, 255, (60, 64, 96, 3), np.uint8))
    clip = write_clip(tmp_path / "cut.mp4", noise, options={"movflags": "faststart"})
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    frames = []
    with pytest.raises(UnreadableError, match="truncated"):
        frames.extend(read_video(clip))
    assert 20 < len(frames) < 40


def test_other_files_are_refused_and_playlists_are_not_followed(tmp_path):
    write_clip(tmp_path / "private.mp4", [PICTURE])
    for text in ("no video", "ffconcat version 1.0\nfile private.mp4\n"):
        (tmp_path / "list.mp4").write_text(text)
        with pytest.raises(UnreadableError, match=r"list\.mp4: not a video"):
            list(read_video(tmp_path / "list.mp4"))
