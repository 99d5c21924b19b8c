"""The tds stage: each object's table of words and the catalogue's IDF, which together define every descriptor set."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bovw_sft.features.keypoints import Features
from bovw_sft.features.tracks import Tracks
from bovw_sft.ragged import Ragged
from bovw_sft.retrieval.descriptor_sets import BASES, WordTable, inverse_document_frequency, word_table
from bovw_sft.retrieval.vocabulary import Vocabulary
from bovw_sft.stages.context import Run, Subject
from bovw_sft.stages.reuse import for_each_object, load_once
from bovw_sft.store.artifact import Artifact, Writer


@dataclass(frozen=True)
class Words:
    """One object in visual words."""

    table: WordTable
    validation: Ragged  # the word of each feature of each validation view


@dataclass(frozen=True)
class Frequencies:
    idf: np.ndarray  # (W, 3) float32, a column for each base set


def build(run: Run, out: Writer) -> None:
    vocabulary = run.artifact("vocab")
    objects_with_word = np.zeros((len(load_once(vocabulary, Vocabulary)), BASES), np.int64)
    for words in for_each_object(run, out, "words", Words, partial(_assign, vocabulary)):
        objects_with_word[words.table.words] += words.table.counts > 0
    out.save(Frequencies(inverse_document_frequency(objects_with_word, len(run.subjects))))


def _assign(vocabulary: Artifact, subject: Subject) -> Words:
    assign = partial(load_once(vocabulary, Vocabulary).assign, ratio=subject.config.vocab.ratio)
    with subject.shard("extract").open() as stored:
        tracks = stored.load(Tracks, "tracks")
        views = [assign(features.descriptors) for features in stored.each(Features, "validation")]
    return Words(word_table(tracks, assign(tracks.descriptors)), Ragged.from_rows(views, np.empty(0, np.int32)))
