"""A font that can show a label."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from PIL import ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Broad fonts of macOS and Windows, which have no fontconfig. Pillow looks for them in the system's font folders.
_WIDE_FONTS = ("Arial Unicode.ttf", "segoeui.ttf", "msyh.ttc", "malgun.ttf", "Nirmala.ttf", "DejaVuSans.ttf")
_NO_GLYPH = "\uffff"  # never a character, so every font draws its sign for a missing one


@lru_cache(maxsize=256)
def font_for(text: str, size_px: int) -> tuple[Font, str]:
    """The font that lacks the fewest of the text's characters, and the text with those written as escapes."""
    best: Font = ImageFont.load_default(size_px)
    missing = _missing(best, text)
    for font in _system_fonts(text, size_px) if missing else ():
        if len(lacks := _missing(font, text)) < len(missing):
            best, missing = font, lacks
        if not missing:
            break
    return best, "".join(ascii(character)[1:-1] if character in missing else character for character in text)


def _missing(font: Font, text: str) -> set[str]:
    sign = bytes(font.getmask(_NO_GLYPH))
    return {it for it in set(text) - {" "} if not it.isprintable() or bytes(font.getmask(it)) == sign}


def _system_fonts(text: str, size_px: int) -> Iterator[Font]:
    names = list(_WIDE_FONTS)
    if program := shutil.which("fc-match"):
        pattern = "sans-serif:charset=" + " ".join(f"{ord(it):x}" for it in set(text) if it.isprintable())
        names.insert(0, subprocess.run([program, "-f", "%{file}", pattern], capture_output=True, text=True).stdout)
    for name in names:
        with suppress(OSError):
            yield ImageFont.truetype(name, size_px)
