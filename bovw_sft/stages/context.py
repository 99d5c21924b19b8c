"""What a stage's `build` function is given."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from bovw_sft.config import Config
from bovw_sft.media.catalogue import Item
from bovw_sft.parallel import Workers
from bovw_sft.store.artifact import Artifact, Writer, write_artifact
from bovw_sft.store.atomic import temporary_beside
from bovw_sft.store.folder import shard_path
from bovw_sft.store.provenance import Provenance, hash_json

Task = TypeVar("Task")
Result = TypeVar("Result")

INDEX = "index"  # the published artifact's name and kind

Say = Callable[[str], None]  # tells the user one line


@dataclass(frozen=True, eq=False)
class Subject:
    """One distinct picture of the catalogue, and all that a worker needs to find its shards."""

    content: str  # the picture's hash
    work: Path
    config: Config
    backgrounds: tuple[str, ...]  # the hashes of the user's background photos, sorted
    keys: dict[str, str]  # of its shards, by stage

    def shard_path(self, stage: str) -> Path:
        return shard_path(self.work, stage, self.keys[stage])

    def shard(self, stage: str) -> Artifact:
        return Artifact.at(self.shard_path(stage))

    def rng(self, *purpose: str | int) -> np.random.Generator:
        """A generator that depends on the seed, the picture and the purpose alone."""
        return _generator(self.config.seed, self.content, *purpose)


@dataclass(frozen=True)
class Run:
    """One run of a stage that sees the whole catalogue."""

    config: Config
    subjects: list[Subject]  # sorted by content
    previous: Artifact | None  # this stage's last output, if no setting has changed since
    workers: Workers
    say: Say
    _work: Path
    _provenance: Provenance
    _artifacts: dict[str, Artifact]
    _items: dict[str, list[Item]] | None
    scratch_paths: list[Path] = field(default_factory=list)

    def artifact(self, name: str) -> Artifact:
        """The output of an earlier stage, or a scratch artifact of this one."""
        return self._artifacts[name]

    def items(self, subject: Subject) -> list[Item]:
        """The catalogue's objects that have this picture, sorted by id."""
        if self._items is None:
            raise RuntimeError("only the stage that publishes may depend on names, sizes and metadata")
        return self._items[subject.content]

    def rng(self, *purpose: str | int) -> np.random.Generator:
        """A generator that depends on the seed, the stage and the purpose alone."""
        return _generator(self.config.seed, self._provenance.kind, *purpose)

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task], label: str = "") -> Iterator[Result]:
        """`Workers.map`, with a progress bar named after the stage unless `label` is given."""
        return self.workers.map(function, tasks, label or self._provenance.kind)

    @contextmanager
    def scratch(self, name: str) -> Iterator[Writer]:
        """Write an artifact for this stage's workers. It is deleted when the stage ends."""
        path = temporary_beside(self._work / name)
        self.scratch_paths.append(path)
        with write_artifact(path, replace(self._provenance, kind=name)) as out:
            yield out
        self._artifacts[name] = Artifact.at(path)

    def publish(self) -> AbstractContextManager[Writer]:
        """Write the index. Queries go on reading the old one until the block ends."""
        return write_artifact(self._work / f"{INDEX}.h5", replace(self._provenance, kind=INDEX))


def _generator(*parts: str | int) -> np.random.Generator:
    return np.random.default_rng(int(hash_json(parts), 16))
