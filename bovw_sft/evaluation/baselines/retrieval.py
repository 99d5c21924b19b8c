"""Retrieval from the pages' own descriptors. Each function learns a catalogue, and returns what scores a picture."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import faiss
import numpy as np
from scipy.special import softmax

from bovw_sft.config import VocabSettings
from bovw_sft.features.keypoints import DESCRIPTOR_SIZE
from bovw_sft.ragged import Ragged
from bovw_sft.retrieval.clustering import train_vocabulary
from bovw_sft.retrieval.combined_set import CombinedSet
from bovw_sft.retrieval.descriptor_sets import inverse_document_frequency, query_vector, unit
from bovw_sft.retrieval.vocabulary import UNASSIGNED, Vocabulary

Scorer = Callable[[np.ndarray], np.ndarray]  # from a picture's descriptors (M, 128) to a score for each object (N,)

COMPONENTS = 16  # of VLAD and of Fisher vectors, as in the paper
_MOST_FLAT_WORDS = 1000  # a larger vocabulary is a tree
_MIXTURE_SAMPLES, _MIXTURE_ITERATIONS = 30_000, 20
_LEAST_VARIANCE = 1.0  # reduced descriptors are whole numbers
_MOST_EXACT = 5000  # descriptors; among more, the closest is sought in an inverted file
_PROBES, _RECHECKED, _SAMPLES_A_LIST = 12, 8, 40


def bag_of_words(pages: Sequence[np.ndarray], seed: int, settings: VocabSettings) -> Scorer:
    """The cosine with the first base set, over `settings.words` words."""
    tree = settings.tree or settings.words > _MOST_FLAT_WORDS
    vocabulary = train_vocabulary(
        _shuffled(pages, seed), settings.words, settings.model_copy(update={"tree": tree}), seed
    )
    assigned = [vocabulary.assign(page, settings.ratio) for page in pages]
    held = np.concatenate([np.unique(words[words != UNASSIGNED]) for words in assigned])
    idf = inverse_document_frequency(np.bincount(held, minlength=len(vocabulary))[:, None], len(pages))
    vectors = CombinedSet.of((query_vector(words, idf) for words in assigned), idf)
    return lambda descriptors: vectors.similarities(*query_vector(vocabulary.assign(descriptors, settings.ratio), idf))


def voting_templates(pages: Sequence[np.ndarray], seed: int) -> Scorer:
    """Each descriptor votes for the page that holds its closest one. Votes are divided by the page's descriptors."""
    stored = Ragged.from_rows(pages)
    index: Any
    if len(stored.values) <= _MOST_EXACT:
        index = faiss.IndexFlatL2(DESCRIPTOR_SIZE)
    else:
        lists = min(round(2 * len(stored.values) ** 0.5), len(stored.values) // _SAMPLES_A_LIST)
        index = faiss.index_factory(DESCRIPTOR_SIZE, f"IVF{lists},PQ64x4fs,Refine(SQ8)")
        index.train(_shuffled(pages, seed)[: _SAMPLES_A_LIST * lists].astype(np.float32))
        index.k_factor, faiss.extract_index_ivf(index).nprobe = _RECHECKED, _PROBES
    index.add(stored.values.astype(np.float32))
    owners, sizes = stored.owners, np.maximum(stored.lengths, 1)

    def score(descriptors: np.ndarray) -> np.ndarray:
        closest = index.search(descriptors.astype(np.float32), 1)[1].ravel()
        return np.bincount(owners[closest[closest >= 0]], minlength=len(pages)) / sizes

    return score


def vlad(pages: Sequence[np.ndarray], seed: int) -> Scorer:
    """The cosine of the sums of residuals to each centre."""
    centres = _centres(_shuffled(pages, seed), 128, seed)

    def encode(descriptors: np.ndarray) -> np.ndarray:
        reduced = centres.reduce(descriptors)
        members = (centres.nearest(reduced)[0][:, 0] == np.arange(len(centres))[:, None]).astype(np.float32)
        return members @ reduced.astype(np.float32) - members.sum(axis=1)[:, None] * centres.words

    return _by_cosine(encode, pages)


def fisher_vectors(pages: Sequence[np.ndarray], seed: int) -> Scorer:
    """The cosine of the gradients of a Gaussian mixture's means and deviations, over 64 principal components."""
    sample = _shuffled(pages, seed)[:_MIXTURE_SAMPLES]
    if len(sample) <= COMPONENTS:  # all but blank pages
        return lambda descriptors: np.zeros(len(pages))
    centres, mixture = _centres(sample, 64, seed), cv2.ml.EM.create()
    mixture.setClustersNumber(len(centres))
    mixture.setCovarianceMatrixType(cv2.ml.EM_COV_MAT_DIAGONAL)
    mixture.setTermCriteria((cv2.TERM_CRITERIA_COUNT, _MIXTURE_ITERATIONS, 0))
    reduced = centres.reduce(sample)
    members = np.eye(len(centres))[centres.nearest(reduced)[0][:, 0]]
    mixture.trainM(reduced.astype(np.float64), members)
    shares, means = np.maximum(mixture.getWeights().reshape(-1, 1), 1e-9), mixture.getMeans()
    variances = np.maximum([np.diag(covariance) for covariance in mixture.getCovs()], _LEAST_VARIANCE)
    constants = np.log(shares).ravel() - (np.log(variances) + means**2 / variances).sum(axis=1) / 2

    def encode(descriptors: np.ndarray) -> np.ndarray:
        x = centres.reduce(descriptors).astype(np.float64)
        posterior = softmax(constants + x @ (means / variances).T - x**2 @ (0.5 / variances).T, axis=1).T
        mass, first, second = posterior.sum(axis=1, keepdims=True), posterior @ x, posterior @ x**2
        by_mean = (first - mass * means) / np.sqrt(variances * shares)
        by_deviation = ((second - 2 * means * first + mass * means**2) / variances - mass) / np.sqrt(2 * shares)
        return np.hstack([by_mean, by_deviation])

    return _by_cosine(encode, pages)


def _shuffled(pages: Sequence[np.ndarray], seed: int) -> np.ndarray:
    descriptors = np.concatenate(pages)
    return descriptors[np.random.default_rng(seed).permutation(len(descriptors))]


def _centres(sample: np.ndarray, dimensions: int, seed: int) -> Vocabulary:
    settings = VocabSettings.model_validate({"words": COMPONENTS, "tree": False, "dimensions": dimensions, "ratio": 1})
    return train_vocabulary(sample[:_MIXTURE_SAMPLES], COMPONENTS, settings, seed)


def _by_cosine(encode: Callable[[np.ndarray], np.ndarray], pages: Sequence[np.ndarray]) -> Scorer:
    """Signed square roots come first, which keeps a repeated pattern from ruling a vector."""

    def vector(descriptors: np.ndarray) -> np.ndarray:
        raw = encode(descriptors).ravel()
        return unit(np.sign(raw) * np.sqrt(np.abs(raw)))

    stored = np.array([vector(page) for page in pages])
    return lambda descriptors: stored @ vector(descriptors)
