"""What the sketch index holds."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.ragged import Ragged
from bovw_sft.sketch.descriptor import Codes, FeatureMap


@dataclass(frozen=True)
class SketchIndex:
    """A row for each object. A search scans `codes`, and reads the rest only for its candidates."""

    ids: list[str]
    contents: list[str]  # the pictures' hashes
    size_px: np.ndarray  # (N, 2) width and height
    features: FeatureMap
    codes: Codes
    edges: Ragged  # of `EdgePoints.packed`
    appearance: np.ndarray | None  # (N, A) float16 CNN descriptors of length 1
