"""One version of the published index, as a batch hands it to its threads and workers."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from bovw_sft.recognition.recogniser import Recogniser, index_file, open_index
from bovw_sft.store.artifact import Artifact

_opening = threading.Lock()


@dataclass(frozen=True)
class Published:
    """Small and hashable. Each process opens it once."""

    path: Path  # absolute
    checksum: str

    @classmethod
    def at(cls, work: Path) -> "Published":
        """What is published now. This reads only the seal."""
        path = index_file(work).absolute()
        return cls(path, Artifact.at(path).seal.checksum)

    def open(self) -> Recogniser:
        with _opening:
            return _open(self)


@lru_cache(maxsize=2)  # the newest, and the one that earlier photos are still using
def _open(published: Published) -> Recogniser:
    return open_index(published.path)
