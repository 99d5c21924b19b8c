"""Video files, a frame at a time: upright, with square pixels and their real timestamps."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bovw_sft.errors import UnreadableError
from bovw_sft.media.files import open_file
from bovw_sft.media.images import Photo

if TYPE_CHECKING:
    import av

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts"}
    | {".mpg", ".mpeg", ".wmv", ".flv", ".ogv", ".h264", ".h265", ".hevc"}
)
MAX_FRAME_PIXELS = 8192 * 8192  # above 8K

# Only containers that hold their own frames: a playlist could have FFmpeg read other files or the network.
_DEMUXERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,asf,flv,ogg,h264,hevc"
_DECODING_THREADS = 2  # so that the next frame is decoded while this one is tracked
_FALLBACK_RATE = 25  # frames a second, as FFmpeg assumes
_SHORTFALL_S = 0.5  # a video that ends this much before its header says, and lacks frames, was cut off
_TICKS = 90_000  # a second: MPEG's clock, which divides by all the usual frame rates
_ENCODING = {"crf": "20", "preset": "veryfast", "x264-params": "colormatrix=smpte170m"}


@dataclass(frozen=True)
class _Geometry:
    """How the stored picture becomes the upright one."""

    stored_px: tuple[int, int]  # width and height, once its pixels are square
    transposed: bool
    steps: tuple[int, int]  # after that: -1 where rows, or columns, are reversed


class Frame:
    """One decoded frame. Its pixels are converted when asked for."""

    def __init__(self, frame: "av.VideoFrame", time_s: float, geometry: _Geometry, converters: dict[str, Any]) -> None:
        self.time_s = time_s
        self._frame, self._geometry, self._converters = frame, geometry, converters

    def photo(self, max_side_px: int) -> Photo:
        """In grey, reduced to `max_side_px` if larger."""
        width, height = self._geometry.stored_px
        scale = min(max_side_px / max(width, height), 1)
        pixels = self._upright("gray", max(round(width * scale), 1), max(round(height * scale), 1))
        return Photo(pixels, *((height, width) if self._geometry.transposed else (width, height)))

    def rgb(self) -> np.ndarray:
        """At full size (H, W, 3)."""
        return self._upright("rgb24", *self._geometry.stored_px)

    def _upright(self, form: str, width: int, height: int) -> np.ndarray:
        converted = self._converters[form].reformat(self._frame, width, height, form, interpolation="AREA", threads=1)
        pixels, (down, across) = converted.to_ndarray(), self._geometry.steps
        return np.array((pixels.swapaxes(0, 1) if self._geometry.transposed else pixels)[::down, ::across], order="C")


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def read_video(path: Path | str) -> Iterator[Frame]:
    """Every frame that can be decoded, in display order. Damage raises UnreadableError once those are out."""
    import av

    with open_file(path) as file:
        try:
            with av.open(file, "r", options={"format_whitelist": _DEMUXERS}) as container:
                yield from _frames(container, path)
        except av.FFmpegError as error:
            raise UnreadableError(
                f"{path}: not a video, or a damaged one ({error.strerror}); copy it again, or save it as MP4"
            ) from error


def _frames(container: "av.container.InputContainer", path: Path | str) -> Iterator[Frame]:
    import av

    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
        raise UnreadableError(f"{path}: holds no video that can be decoded; save it as MP4 with H.264")
    decoder = stream.codec_context
    if decoder.width * decoder.height > MAX_FRAME_PIXELS:
        raise UnreadableError(f"{path}: frames of {decoder.width}x{decoder.height} are too large; save a smaller copy")
    decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
    decoder.thread_type, decoder.thread_count = "AUTO", _DECODING_THREADS
    converters = {form: av.video.reformatter.VideoReformatter() for form in ("gray", "rgb24")}
    step_s = 1 / float(stream.guessed_rate or _FALLBACK_RATE)
    geometry, origin_s, time_s, packets, damaged = None, 0.0, -step_s, 0, False
    for packet in container.demux(stream):
        packets += packet.size > 0
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            frames, damaged = [], True
        for frame in frames:
            if frame.time is None:
                time_s += step_s
            else:
                if geometry is None or frame.time - origin_s <= time_s:  # the clock starts again in joined recordings
                    origin_s = frame.time - (time_s + step_s)
                time_s = frame.time - origin_s
            geometry = geometry or _geometry(frame, float(stream.sample_aspect_ratio or 1))
            yield Frame(frame, time_s, geometry, converters)
    if geometry is None:
        raise UnreadableError(f"{path}: no frame of the video can be decoded; copy it again")
    promised_s = float((stream.duration or 0) * (stream.time_base or 0))
    if damaged or (packets < stream.frames and time_s + step_s < promised_s - _SHORTFALL_S):
        raise UnreadableError(f"{path}: the video is truncated or damaged, so frames are missing; copy it again")


def _geometry(frame: "av.VideoFrame", pixel_aspect: float) -> _Geometry:
    """The display matrix takes a stored point (x, y) to (a x + c y, b x + d y)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    transposed = abs(b) > abs(a)
    down, across = (-1 if entry < 0 else 1 for entry in ((b, c) if transposed else (d, a)))
    width = min(round(frame.width * pixel_aspect), MAX_FRAME_PIXELS // frame.height)
    return _Geometry((max(width, 1), frame.height), transposed, (down, across))


class VideoWriter:
    """An H.264 MP4 without sound, in which each frame keeps its time. Use it in a `with` block."""

    def __init__(self, path: Path) -> None:
        import av

        self._file = path.open("wb")
        self._container = av.open(self._file, "w", format="mp4")
        self._stream: av.VideoStream | None = None
        self._converter = av.video.reformatter.VideoReformatter()
        self._tick = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        with self._file, suppress(*[Exception] if kind else []), self._container:  # the first error is the one to show
            if self._stream:
                self._container.mux(self._stream.encode(None))

    def write(self, rgb: np.ndarray, time_s: float) -> None:
        """Add a frame (H, W, 3). An odd side gains a pixel, because players need even ones."""
        import av

        if rgb.shape[0] % 2 or rgb.shape[1] % 2:
            rgb = np.pad(rgb, ((0, rgb.shape[0] % 2), (0, rgb.shape[1] % 2), (0, 0)), mode="edge")
        if self._stream is None:
            self._stream = self._container.add_stream("libx264", options=_ENCODING)
            encoder = self._stream.codec_context
            encoder.height, encoder.width = rgb.shape[:2]
            encoder.pix_fmt = "yuv420p"
            self._stream.time_base = encoder.time_base = Fraction(1, _TICKS)
        frame = self._converter.reformat(av.VideoFrame.from_ndarray(rgb, "rgb24"), format="yuv420p", threads=1)
        frame.pts = self._tick = max(round(time_s * _TICKS), self._tick + 1)
        frame.time_base = Fraction(1, _TICKS)
        self._container.mux(self._stream.encode(frame))
