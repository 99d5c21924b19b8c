"""The vocab stage: visual words from the descriptors of the complete keypoints."""

from dataclasses import astuple, dataclass
from functools import partial

import numpy as np

from bovw_sft.features.tracks import Tracks
from bovw_sft.retrieval.vocabulary import Vocabulary
from bovw_sft.stages.context import Run, Subject
from bovw_sft.stages.reuse import Lineage
from bovw_sft.store.artifact import Writer
from bovw_sft.store.seal import digest

_KEYPOINTS_A_WORD = 90  # about 50 postings, which balances finding a word against scanning its list
_MOST_WORDS = 2**17
_SURVEYED = 32  # objects whose keypoints are counted
_SAMPLES_A_WORD = 24
_FEWEST_SAMPLES = 100_000
_OUTGROWN = 2  # the words are learned again once under half of the catalogue had a part in them


@dataclass(frozen=True)
class _Origin:
    contents: list[str]  # the pictures that the words were learned from


def build(run: Run, out: Writer) -> None:
    contents = [subject.content for subject in run.subjects]
    origin = run.previous.load(_Origin, "origin") if run.previous else _Origin([])
    if run.previous and _OUTGROWN * len(set(origin.contents).intersection(contents)) > len(contents):
        vocabulary, lineage = run.previous.load(Vocabulary), run.previous.load(Lineage, "lineage")
    else:
        vocabulary, origin = _learn(run), _Origin(contents)
        lineage = Lineage(digest(b"".join(array.tobytes() for array in astuple(vocabulary))))
    out.save(vocabulary)
    out.save(origin, "origin")
    out.save(lineage, "lineage")


def _learn(run: Run) -> Vocabulary:
    from bovw_sft.retrieval.clustering import train_vocabulary

    settings, rng = run.config.vocab, run.rng()
    words = settings.words or _suitable_size(run)
    quota = -(-max(_SAMPLES_A_WORD * words, _FEWEST_SAMPLES) // len(run.subjects))
    sample = np.concatenate(list(run.map(partial(_sample, quota), run.subjects)))
    return train_vocabulary(sample[rng.permutation(len(sample))], words, settings, int(rng.integers(2**31)))


def _suitable_size(run: Run) -> int:
    keypoints = np.mean([len(_sample(None, subject)) for subject in run.subjects[:_SURVEYED]]) * len(run.subjects)
    return int(np.clip(keypoints / _KEYPOINTS_A_WORD, 1, _MOST_WORDS))


def _sample(quota: int | None, subject: Subject) -> np.ndarray:
    tracks = subject.shard("extract").load(Tracks, "tracks")
    return tracks.descriptors[subject.rng("vocab").permutation(tracks.first())[:quota]]
