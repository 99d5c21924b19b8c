"""What a sketch query answers."""

import json
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class SketchMatch:
    object: str
    score: float  # from 0 to 1; it orders one sketch's results, and is no probability
    box: tuple[int, int, int, int]  # x0, y0, x1, y1 in the pixels of the indexed picture, clipped to it
    mirrored: bool
    strokes: np.ndarray | None = None  # (N, 2) the sketch as it was laid on the picture, in the same pixels


@dataclass(frozen=True)
class SketchResult:
    sketch: str | None  # the path as given; None for an array
    ms: float  # from reading the sketch to the answer
    results: list[SketchMatch]  # best first

    def to_json(self) -> str:
        results = [
            {"object": match.object, "score": round(match.score, 6), "box": match.box, "mirrored": match.mirrored}
            for match in self.results
        ]
        return json.dumps({"sketch": self.sketch, "ms": round(self.ms, 1), "results": results})


@dataclass(frozen=True)
class UnusableSketch:
    """What stands in a batch for a sketch that is unreadable or blank."""

    sketch: str
    error: str

    def to_json(self) -> str:
        return json.dumps({"sketch": self.sketch, "error": self.error})
