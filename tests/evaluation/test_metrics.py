import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bovw_sft.evaluation.metrics import average_precision


@pytest.mark.parametrize(
    ("positives", "negatives", "options", "expected"),
    [
        ([9, 7, 4], [8, 6, 5], {}, (1 + 2 / 3 + 3 / 6) / 3),
        ([9, 7], [8], {"missed": 2}, (1 + 2 / 3) / 4),
        ([9, 7], [8], {"weight": 4}, (1 + 2 / 6) / 2),
        ([1, 1], [1, 1, 1], {}, 2 / 5),
        ([], [3], {}, 0),
    ],
)
def test_worked_examples(positives, negatives, options, expected):
    assert average_precision(np.array(positives), np.array(negatives), **options) == pytest.approx(expected)


@settings(max_examples=50, derandomize=True)
@given(st.lists(st.booleans(), min_size=1).filter(any))
def test_it_is_the_mean_precision_at_each_right_answer(ranking):
    right, scores = np.array(ranking), -np.arange(len(ranking))
    precision = np.cumsum(right) / np.arange(1, len(right) + 1)
    assert average_precision(scores[right], scores[~right]) == pytest.approx(precision[right].mean())
