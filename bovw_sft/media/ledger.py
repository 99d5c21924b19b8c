"""Telling what `--out` wrote from the user's own files, so that an output is never taken for an input."""

import os
import re
from pathlib import Path

LEDGER = ".bovw-outputs"  # a folder beside the outputs, with a file for each stem
_OUTPUT = re.compile(r"(.+)\.(?:(?:annotated|overlay)\.(?:jpg|mp4)|\d+-[^.]*\.(?:glb|flat\.jpg))", re.IGNORECASE)


def stem_of(name: str) -> str | None:
    """What all the outputs of one input share; None if no output has such a name."""
    return match[1] if (match := _OUTPUT.fullmatch(name)) else None


def is_output(path: Path) -> bool:
    stem = stem_of(path.name)
    return stem is not None and os.path.lexists(path.parent / LEDGER / stem)
