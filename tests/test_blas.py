import pytest
import scipy.linalg  # noqa: F401 - loads the BLAS that the fits use

from bovw_sft.blas import _libraries, one_blas_thread


def test_the_limit_lasts_until_the_last_of_two_overlapping_fits_ends():
    def counts():
        return {library["num_threads"] for library in _libraries().info()}

    if not counts():
        pytest.skip("this platform's BLAS is not a threaded OpenBLAS")
    with _libraries().limit(limits=2):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert counts() == {1}
        second.__exit__(None, None, None)
        assert counts() == {2}
