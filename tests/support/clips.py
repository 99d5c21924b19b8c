"""Video files as cameras write them."""

from fractions import Fraction

import av

_X264 = {"crf": "18", "preset": "superfast"}


def write_clip(path, frames, times_ms=None, rotation=0, mirrored=False, aspect=None, options=None, codec="libx264"):
    """`frames` are RGB as stored; a player turns them `rotation` degrees anticlockwise, and then mirrors them."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 25, options=_X264 if codec == "libx264" else None)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = "yuv420p"
        if times_ms:
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for number, rgb in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(rgb.copy(order="C"), "rgb24")
            frame.pts = times_ms[number] if times_ms else number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path
