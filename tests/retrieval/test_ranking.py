import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bovw_sft.retrieval.ranking import _ratio_test


@pytest.mark.parametrize("dimensions", [64, 128])
@pytest.mark.parametrize("count", [5, 64, 203])
def test_the_ratio_test_equals_the_obvious_one(dimensions, count):
    rng = np.random.default_rng(count)
    seen, stored = (rng.integers(-127, 128, (rows, dimensions), np.int8) for rows in (40, count))
    xy = rng.integers(3, size=(count, 2)).astype(np.float32) / 3
    distances = cdist(seen, stored)
    best = distances.argmin(axis=1)
    second = np.where(cdist(xy[best], xy) > 0, distances, np.inf).min(axis=1)
    closest, ratio = _ratio_test(seen, stored, xy)
    assert closest.tolist() == best.tolist() and ratio == pytest.approx(distances.min(axis=1) / second)
    assert _ratio_test(seen, stored[:0], xy[:0])[1].tolist() == [1] * 40
