"""Learn a vocabulary with faiss's k-means."""

import faiss
import numpy as np

from bovw_sft.config import VocabSettings
from bovw_sft.features.keypoints import DESCRIPTOR_NORM, DESCRIPTOR_SIZE
from bovw_sft.retrieval.vocabulary import Vocabulary, to_bytes

_ITERATIONS = 12
_PCA_SAMPLES = 100_000
_CHUNK = 100_000


def train_vocabulary(descriptors: np.ndarray, words: int, settings: VocabSettings, seed: int) -> Vocabulary:
    """About `words` words from a shuffled sample (N, 128); fewer if the sample is smaller than that."""
    if len(descriptors) == 0:  # a catalogue of blank pages
        descriptors = np.zeros((1, DESCRIPTOR_SIZE), np.uint8)
    head = descriptors[:_PCA_SAMPLES].astype(np.float64)
    mean = head.mean(axis=0)
    components = np.linalg.eigh((head - mean).T @ (head - mean))[1][:, ::-1][:, : settings.dimensions]
    projection = (components * 256 / DESCRIPTOR_NORM).astype(np.float32)
    mean = mean.astype(np.float32)
    chunks = range(0, len(descriptors), _CHUNK)
    points = np.concatenate([(descriptors[n : n + _CHUNK] - mean) @ projection for n in chunks])
    # Several branches are searched, so they are more, and smaller, than the square root would make them.
    branches = _kmeans(points, round(1.5 * words**0.5) if settings.tree else 1, seed)
    branch = faiss.knn(points, branches, 1)[1][:, 0]
    used, sizes = np.unique(branch, return_counts=True)
    groups = np.split(np.argsort(branch, kind="stable"), np.cumsum(sizes)[:-1])
    leaves = [_kmeans(points[rows], round(words * len(rows) / len(points)), seed) for rows in groups]
    starts = np.cumsum([0, *map(len, leaves)])
    return Vocabulary(mean, projection, to_bytes(branches[used]), starts, to_bytes(np.concatenate(leaves)))


def _kmeans(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    count = min(max(count, 1), len(points))
    means = faiss.Kmeans(points.shape[1], count, niter=_ITERATIONS, seed=seed, min_points_per_centroid=1)
    means.train(points)
    return np.asarray(means.centroids)
