"""The pictures that methods are measured on: test views or labelled photos, with their features and their truth."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import thread_time

import numpy as np

from bovw_sft.config import Config
from bovw_sft.errors import UnreadableError, UserError
from bovw_sft.evaluation.baselines.statistics import Truth
from bovw_sft.evaluation.truth import LabelledPhoto
from bovw_sft.experiments.steps import Step, Steps
from bovw_sft.features.keypoints import Features
from bovw_sft.features.sift import enlarged, extract
from bovw_sft.media.catalogue import ASSUMED_LONG_SIDE_MM, PROOF_SIDE_PX
from bovw_sft.media.images import read_photo
from bovw_sft.stages.context import Say, Subject
from bovw_sft.stages.judging import ObjectViews, Source, shots
from bovw_sft.store.artifact import Artifact, Writer
from bovw_sft.store.seal import digest


@dataclass(frozen=True)
class Batch:
    """One object's test views, or one photo. Its labels name objects by content."""

    source: Source
    key: str  # of its pixels and labels
    features: Artifact
    count: int  # how many of its pictures are used, from the first

    def each(self) -> Iterator[Features]:
        with self.features.open() as stored:
            yield from (stored.load(Features, f"features/{at}") for at in range(self.count))


@dataclass(frozen=True)
class Queries:
    batches: list[Batch]
    labels: list[list[tuple[str, bool]]]  # of each picture: the content, and whether it is optional
    seconds: np.ndarray  # (Q,) that its features took
    keypoints: np.ndarray  # (Q,)

    @property
    def key(self) -> list[tuple[str, int]]:
        return [(batch.features.seal.key, batch.count) for batch in self.batches]

    def each(self) -> Iterator[Features]:
        return (features for batch in self.batches for features in batch.each())

    def truth(self, contents: Sequence[str]) -> Truth:
        numbers = {content: number for number, content in enumerate(contents)}
        present, optional = np.zeros((2, len(self.labels), len(contents)), bool)
        for row, labels in enumerate(self.labels):
            for content, is_optional in labels:
                (optional if is_optional else present)[row, numbers[content]] = True
        drawn = sum(isinstance(batch.source, ObjectViews) for batch in self.batches)
        return Truth(present, optional, (len(contents) - 1) / (drawn - 1) if drawn > 1 else 1.0)

    def sample(self, most: int) -> tuple["Queries", np.ndarray]:
        """At most so many pictures, shared evenly among the batches, and their rows."""
        starts = np.cumsum([0, *(batch.count for batch in self.batches)])
        size = min(most, len(self.batches))
        chosen = (np.arange(size) * len(self.batches) // size).tolist()
        batches = [replace(self.batches[n], count=min(self.batches[n].count, most // size)) for n in chosen]
        rows = np.concatenate([starts[n] + np.arange(it.count) for n, it in zip(chosen, batches, strict=True)])
        return Queries(batches, [self.labels[row] for row in rows], self.seconds[rows], self.keypoints[rows]), rows


@dataclass(frozen=True)
class _Summary:
    labels: list[list[tuple[str, bool]]]
    seconds: np.ndarray
    keypoints: np.ndarray


def views_of(steps: Steps, subjects: Sequence[Subject]) -> Queries:
    """The objects' test views."""
    sources = [(ObjectViews(it, it.content, ASSUMED_LONG_SIDE_MM), it.keys["render"]) for it in subjects]
    return _queries(steps, sources, subjects[0].config)


def photos_of(steps: Steps, photos: Sequence[LabelledPhoto], config: Config, say: Say) -> Queries:
    """Photos whose labels are contents. Those that cannot be read are reported, and left out."""
    sources = []
    for photo, reading in zip(photos, steps.workers.map(_read, [it.path for it in photos], "read"), strict=True):
        if isinstance(reading, UnreadableError):
            say(str(reading))
        else:
            sources.append((photo, f"{reading} {[(label.object, label.optional) for label in photo.labels]}"))
    if not any(not label.optional for photo, _ in sources for label in photo.labels):
        raise UserError("no readable labelled photo shows an object of the catalogue; check the paths and the ids")
    return _queries(steps, sources, config)


def by_content(photos: Iterable[LabelledPhoto], contents: Mapping[str, str], say: Say) -> list[LabelledPhoto]:
    """The photos with each label's id replaced by its content. No method could find the other ids, so they go."""
    renamed, unknown = [], set()
    for photo in photos:
        unknown |= {label.object for label in photo.labels} - contents.keys()
        labels = [replace(label, object=contents[label.object]) for label in photo.labels if label.object in contents]
        renamed.append(replace(photo, labels=labels))
    if unknown:
        say(f"{len(unknown)} labelled ids, such as {min(unknown)!r}, are not in the catalogue and are left out")
    return renamed


def _read(path: Path) -> str | UnreadableError:
    try:
        read_photo(path, max_side_px=PROOF_SIDE_PX)
    except UnreadableError as error:
        return error
    return digest(path.read_bytes())


def _queries(steps: Steps, sources: Sequence[tuple[Source, str]], config: Config) -> Queries:
    settings = config.extract.model_dump(), config.query.max_side_px
    artifacts = steps.run("features", [Step((key, settings), partial(_extract, it, config)) for it, key in sources])
    summaries = [artifact.load(_Summary) for artifact in artifacts]
    return Queries(
        [Batch(*source, it, len(own.labels)) for source, it, own in zip(sources, artifacts, summaries, strict=True)],
        [labels for summary in summaries for labels in summary.labels],
        np.concatenate([summary.seconds for summary in summaries]),
        np.concatenate([summary.keypoints for summary in summaries]),
    )


def _extract(source: Source, config: Config, out: Writer) -> None:
    labels, seconds, keypoints = [], [], []
    for shot in shots(source, config.query.max_side_px, colour=False):
        started = thread_time()
        features = extract(enlarged(shot.photo.pixels, config.extract), config.extract)
        seconds.append(thread_time() - started)
        keypoints.append(len(features))
        labels.append([(label.object, bool(label.optional)) for label in shot.labels])
        out.append("features", features)
    out.save(_Summary(labels, np.array(seconds), np.array(keypoints)))
