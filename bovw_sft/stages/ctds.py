"""The ctds stage: each object's best descriptor set, and what the index will store of the object."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from scipy import sparse

from bovw_sft.evaluation.metrics import average_precision
from bovw_sft.features.tracks import Tracks
from bovw_sft.ragged import Ragged
from bovw_sft.recognition.gallery import Portrait
from bovw_sft.retrieval.combined_set import choose_set
from bovw_sft.retrieval.descriptor_sets import ExtendedSet, extended_sets, query_vector, template_descriptors
from bovw_sft.retrieval.inverted_file import Postings
from bovw_sft.retrieval.postings import choose_postings
from bovw_sft.retrieval.vocabulary import Vocabulary
from bovw_sft.stages.context import Run, Subject
from bovw_sft.stages.render import read_page
from bovw_sft.stages.reuse import for_each_object, load_for_object, load_once
from bovw_sft.stages.tds import Frequencies, Words
from bovw_sft.store.artifact import Artifact, Writer


@dataclass(frozen=True)
class Precision:
    by_set: np.ndarray  # (sets,) float32: one object's average precision on the validation views


@dataclass(frozen=True)
class Entry:
    """What the index stores of one object."""

    chosen: ExtendedSet
    postings: Postings
    portrait: Portrait


@dataclass(frozen=True)
class _Negatives:
    """The vectors of a sample of the validation views, a word at a time."""

    views: Ragged  # for each word, the views that have it
    weights: np.ndarray  # parallel to their values
    owners: np.ndarray  # (V,) bytes: the content hash of each view's object
    population: int  # how many views of other objects there are in all


def build(run: Run, out: Writer) -> None:
    tds = run.artifact("tds")
    with run.scratch("negatives") as scratch:
        scratch.save(_sample_negatives(run))
    measured = for_each_object(run, out, "precision", Precision, partial(_measure, tds, run.artifact("negatives")))
    precision = {subject.content: it.by_set for it, subject in zip(measured, run.subjects, strict=True)}
    mean = np.mean(list(precision.values()), axis=0)
    sets, views = extended_sets(run.config.tds), run.config.render.validation.views
    with run.scratch("choices") as scratch:
        chosen = [choose_set(own, mean, views, run.config.ctds.pooling) for own in precision.values()]
        scratch.save(_Choices({content: sets[number] for content, number in zip(precision, chosen, strict=True)}))
    work = partial(_make_entry, run.artifact("vocab"), tds, run.artifact("choices"))
    for _ in for_each_object(run, out, "entries", Entry, work):
        pass


@dataclass(frozen=True)
class _Choices:
    by_content: dict[str, ExtendedSet]


def template_descriptor(tds: Artifact, subject: Subject, chosen: ExtendedSet) -> tuple[np.ndarray, np.ndarray]:
    """The words of one object's set and their weights, a unit vector."""
    table = load_for_object(tds, "words", Words, subject).table
    weights = template_descriptors(table, load_once(tds, Frequencies).idf, [chosen])[:, 0]
    return table.words[weights > 0], weights[weights > 0]


def view_vectors(views: Iterable[np.ndarray], idf: np.ndarray) -> sparse.csr_array:
    """A row for each word and a column for each view."""
    vectors = [query_vector(assigned, idf) for assigned in views]
    words = Ragged.from_rows([words for words, _ in vectors], np.empty(0, np.int32))
    weights = Ragged.from_rows([weights for _, weights in vectors], np.empty(0, np.float32)).values
    return sparse.csc_array((weights, words.values, words.offsets), (len(idf), len(words))).tocsr()


def _sample_negatives(run: Run) -> _Negatives:
    tds, per_object, limit = run.artifact("tds"), run.config.render.validation.views, run.config.ctds.negatives
    subjects = run.subjects[:limit]  # they are sorted by hash, which is as good as shuffled
    taken = min(limit // len(subjects), per_object)
    views = (view for it in subjects for view in islice(load_for_object(tds, "words", Words, it).validation, taken))
    owners = [subject.content for subject in subjects for _ in range(taken)]
    matrix = view_vectors(views, load_once(tds, Frequencies).idf)
    population = per_object * (len(run.subjects) - 1)
    return _Negatives(Ragged(matrix.indices, matrix.indptr), matrix.data, np.array(owners, "S64"), population)


def _measure(tds: Artifact, sample: Artifact, subject: Subject) -> Precision:
    words, idf = load_for_object(tds, "words", Words, subject), load_once(tds, Frequencies).idf
    negatives = load_once(sample, _Negatives)
    descriptors = template_descriptors(words.table, idf, extended_sets(subject.config.tds))
    shape = len(idf), len(negatives.owners)
    others = sparse.csr_array((negatives.weights, negatives.views.values, negatives.views.offsets), shape)
    wrong = (others[words.table.words].T @ descriptors)[negatives.owners != subject.content.encode()]
    right = view_vectors(words.validation, idf)[words.table.words].T @ descriptors
    weight = negatives.population / max(len(wrong), 1)
    by_set = [average_precision(*scores, weight=weight) for scores in zip(right.T, wrong.T, strict=True)]
    return Precision(np.array(by_set, np.float32))


def _make_entry(vocabulary: Artifact, tds: Artifact, choices: Artifact, subject: Subject) -> Entry:
    settings, chosen = subject.config.ctds, load_once(choices, _Choices).by_content[subject.content]
    words = template_descriptor(tds, subject, chosen)[0] if settings.prune else None
    tracks = subject.shard("extract").load(Tracks, "tracks")
    postings = choose_postings(tracks, load_once(vocabulary, Vocabulary), words, settings.postings)
    return Entry(chosen, postings, Portrait.of(read_page(subject)))
