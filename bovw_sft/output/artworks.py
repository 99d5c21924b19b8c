"""Which artwork to lay onto which object."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from bovw_sft.errors import UserError
from bovw_sft.media.images import read_cutout
from bovw_sft.media.sources import expand
from bovw_sft.media.tables import listed_path
from bovw_sft.output.overlay import MAX_ARTWORK_PX
from bovw_sft.results import Detection

OVERLAY_COLUMN = "overlay"


@dataclass(frozen=True)
class Artworks:
    """Paths are absolute."""

    for_all: Path | None = None
    by_id: dict[str, Path] = field(default_factory=dict)

    @classmethod
    def read(cls, file: Path) -> "Artworks":
        """One image for every object, or a manifest whose `overlay` column gives each its own."""
        if file.suffix.lower() not in (".csv", ".tsv"):
            load_overlay(file.absolute())
            return cls(file.absolute())
        by_id = {}
        for entry in expand(file, None):
            if cell := entry.metadata.get(OVERLAY_COLUMN):
                by_id[entry.id] = path = listed_path(file, cell).absolute()
                if not path.is_file():
                    raise UserError(f"{entry.listed_at}: there is no file {path}; write it relative to {file.parent}")
        if not by_id:
            raise UserError(f"{file} names no artwork to lay on; add a column `{OVERLAY_COLUMN}` of image paths")
        return cls(None, by_id)

    def paths(self) -> list[Path]:
        return [self.for_all] if self.for_all else list(self.by_id.values())

    def of(self, detection: Detection) -> np.ndarray | None:
        """The object's artwork, if it has any. A PDF's row stands for all its pages."""
        ids = [detection.object, *detection.same_as]
        ids += [document for document, _, page in (name.rpartition("/p") for name in ids) if page.isdigit()]
        path = next((self.by_id[name] for name in ids if name in self.by_id), self.for_all)
        return load_overlay(path) if path else None


@lru_cache(maxsize=8)
def load_overlay(path: Path) -> np.ndarray:
    """RGBA (H, W, 4) with premultiplied alpha. The page shows through around a cut-out."""
    on_white, alpha = read_cutout(path, MAX_ARTWORK_PX)
    if alpha is None:
        return cv2.cvtColor(on_white, cv2.COLOR_RGB2RGBA)
    return np.dstack([cv2.subtract(on_white, cv2.merge([255 - alpha] * 3)), alpha])
