import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bovw_sft.ragged import Ragged


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.lists(st.integers(0, 255), max_size=4), max_size=6))
def test_rows_come_back(rows):
    ragged = Ragged.from_rows([np.array(row, np.uint8) for row in rows], like=np.empty(0, np.uint8))
    assert [row.tolist() for row in ragged] == rows
    assert ragged.values.dtype == np.uint8
    assert ragged.owners.tolist() == [at for at, row in enumerate(rows) for _ in row]


def test_indexing_follows_python():
    ragged = Ragged.from_lengths(np.arange(5), [2, 3])
    assert ragged[-1].tolist() == [2, 3, 4]
    with pytest.raises(IndexError):
        ragged[2]


def test_lengths_must_cover_the_values():
    with pytest.raises(ValueError, match="add up to 4"):
        Ragged.from_lengths(np.arange(5), [2, 2])
