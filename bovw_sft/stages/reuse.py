"""Per-object results inside a stage's one artifact, kept from run to run for as long as the vocabulary is the same."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

from bovw_sft.stages.context import Run, Subject
from bovw_sft.store.artifact import Artifact, Reader, Writer

Record = TypeVar("Record")


@dataclass(frozen=True)
class Lineage:
    """Names one training of the vocabulary, which outlives changes to the catalogue."""

    vocabulary: str


def for_each_object(
    run: Run,
    out: Writer,
    group: str,
    cls: type[Record],
    work: Callable[[Subject], Record],
    basis: str = "",
    outdated_by: Callable[[Record], Iterable[str]] | None = None,
) -> Iterator[Record]:
    """Yield each subject's record and store it in `group`. Only those that the last run lacks are worked out.

    `basis` names whatever else the records hold for, besides the vocabulary. `outdated_by` gives the objects, by
    content, whose old records a new one calls into question. They are worked out again.
    """
    with run.artifact("vocab").open(verify=False) as stored:
        lineage = Lineage(stored.load(Lineage, "lineage").vocabulary + basis)
    out.save(lineage, "lineage")
    with ExitStack() as stack:
        old = stack.enter_context(run.previous.open()) if run.previous else None
        kept = set(old.group[group]) if old and old.load(Lineage, "lineage") == lineage else set()
        missing, added = [subject for subject in run.subjects if subject.content not in kept], {}
        if kept and outdated_by:
            added = {subject.content: it for it, subject in zip(run.map(work, missing), missing, strict=True)}
            outdated = kept.intersection(content for record in added.values() for content in outdated_by(record))
            kept, missing = kept - outdated, [subject for subject in run.subjects if subject.content in outdated]
        fresh = run.map(work, missing)
        for subject in run.subjects:
            name = f"{group}/{subject.content}"
            if old and subject.content in kept:
                record = old.load(cls, name)
                out.copy(old, name)
            else:
                record = added.pop(subject.content) if subject.content in added else next(fresh)
                out.save(record, name)
            yield record
        next(fresh, None)  # lets the progress bar finish


def load_for_object(
    artifact: Artifact, group: str, cls: type[Record], subject: Subject, *, mapped: bool = False
) -> Record:
    """One record that `for_each_object` stored."""
    return _opened(artifact)[0].load(cls, f"{group}/{subject.content}", mapped=mapped)


@lru_cache(maxsize=4)
def load_once(artifact: Artifact, cls: type[Record], name: str = "/") -> Record:
    """A large record, mapped once in each worker."""
    return artifact.load(cls, name, mapped=True)


@lru_cache(maxsize=2)
def _opened(artifact: Artifact) -> tuple[Reader, ExitStack]:
    stack = ExitStack()
    return stack.enter_context(artifact.open()), stack
