"""How the page's grey levels come out in the photo. It tells the page from a background that has the same edges."""

from dataclasses import dataclass

import numpy as np

_FLARE = 20.0  # grey levels added before any ratio is taken, so that noise in black is not a large factor


@dataclass(frozen=True)
class Tone:
    """Photo grey = gain * page grey + offset, before shading."""

    gain: float
    offset: float

    def shading(self, page_grey: np.ndarray, photo_grey: np.ndarray) -> np.ndarray:
        """The logarithm of the light that it would take for the page's grey to look like the photo's."""
        return np.log((photo_grey + _FLARE) / (np.maximum(self.gain * page_grey + self.offset, 0) + _FLARE))


def fit_tone(page_grey: np.ndarray, photo_grey: np.ndarray, gains: np.ndarray) -> Tone | None:
    """From the means (P,) and contrast gains (P,) of matched patches; None if there are none."""
    if not len(gains):
        return None
    gain = float(np.sort(gains)[len(gains) // 2])
    return Tone(gain, float(np.sort(photo_grey - gain * page_grey)[len(gains) // 2]))
