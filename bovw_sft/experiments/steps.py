"""Resumable work: each step fills one artifact, which is named by all that it depends on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bovw_sft.parallel import Workers, with_progress
from bovw_sft.store.artifact import Artifact, Writer, write_artifact
from bovw_sft.store.folder import WorkFolder, shard_path
from bovw_sft.store.provenance import Provenance, hash_json


@dataclass(frozen=True)
class Step:
    inputs: Any  # whatever decides the result, as JSON can hold it
    fill: Callable[[Writer], None]  # runs in a worker


@dataclass(frozen=True)
class Steps:
    """Where steps are kept, and who does them. The caller holds the folder's lock."""

    folder: WorkFolder
    workers: Workers

    def run(self, kind: str, steps: Sequence[Step], *, apart: bool = False) -> list[Artifact]:
        """Each step's artifact. With `apart` they run in fresh processes, which have not loaded faiss."""
        provenances = [Provenance(kind, inputs={"step": hash_json(step.inputs)}) for step in steps]
        paths = [shard_path(self.folder.path, kind, provenance.key) for provenance in provenances]
        jobs = {path: (path, it, step.fill) for path, it, step in zip(paths, provenances, steps, strict=True)}
        pending = [job for path, job in jobs.items() if not self.folder.find(path)]
        done = self._apart(pending) if apart else self.workers.map(_fill, pending)
        for path in with_progress(done, kind if pending else None, len(pending)):
            self.folder.trust(path)
        return [Artifact.at(path) for path in paths]

    def _apart(self, pending: list["_Job"]) -> Iterator[Path]:
        with Workers(max(self.workers.jobs, 2)) as fresh:  # a single job would run in this process
            for jobs in [pending] if self.workers.jobs > 1 else ([job] for job in pending):
                yield from fresh.map(_fill, jobs)


_Job = tuple[Path, Provenance, Callable[[Writer], None]]


def saving(make: Callable[..., Any], *arguments: Any) -> Callable[[Writer], None]:
    """A step's `fill` that stores the one record which `make(*arguments)` returns."""
    return partial(_save, make, arguments)


def _save(make: Callable[..., Any], arguments: tuple[Any, ...], out: Writer) -> None:
    out.save(make(*arguments))


def _fill(job: _Job) -> Path:
    path, provenance, fill = job
    with write_artifact(path, provenance) as out:
        fill(out)
    return path
