"""Recognise bendable printed objects in photos and recover how each is bent in 3D.

recogniser = bovw_sft.open_index("work")
for detection in recogniser.recognise("desk.jpg", mesh=True).detections:
    print(detection.object, detection.score, detection.mesh.xyz_mm)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bovw_sft.errors import UnreadableError, UserError

if TYPE_CHECKING:
    from bovw_sft.recognition.recogniser import Recogniser, open_index
    from bovw_sft.results import Detection, Mesh, PhotoCamera, Result
    from bovw_sft.sketch.results import SketchMatch, SketchResult
    from bovw_sft.stages.sketch_index import update_sketch_index
    from bovw_sft.stages.sketch_query import SketchFinder, open_sketch_index

__all__ = ["Detection", "Mesh", "PhotoCamera", "Recogniser", "Result", "UnreadableError", "UserError", "open_index"]
__all__ += ["SketchFinder", "SketchMatch", "SketchResult", "open_sketch_index", "update_sketch_index"]

_SKETCH_MODULES = ("sketch.results", "stages.sketch_index", "stages.sketch_query")


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without numpy."""
    if name in __all__:
        for module in _SKETCH_MODULES if "sketch" in name.lower() else ("results", "recognition.recogniser"):
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
