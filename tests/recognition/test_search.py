import numpy as np
import pytest

from bovw_sft.recognition.search import Candidate, winners
from bovw_sft.sft.evidence import Evidence
from bovw_sft.sft.verification import Fit

GRID = np.mgrid[0:0.7:15j, 0:1:21j].reshape(2, -1).T
TOP, BOTTOM = GRID[GRID[:, 1] < 0.35], GRID[GRID[:, 1] > 0.65]


def candidate(number, odds, xy, corner_px):
    def warp(at):
        return 400 * at + corner_px

    return Candidate(number, 10.0, Fit(warp, np.ones(0, bool), xy, warp(xy), 20.0, Evidence(odds)), odds, True)


@pytest.mark.parametrize(
    ("number", "first_xy", "second_xy", "corner_px", "kept"),
    [
        (1, GRID, TOP, (50, 50), 1),  # a look-alike on the same pixels
        (1, GRID, GRID, (330, 50), 2),  # the facing page
        (0, GRID, GRID, (340, 50), 2),  # a second copy
        (0, TOP, BOTTOM, (50, -60), 1),  # the far side of a fold
        (0, TOP, BOTTOM, (700, 50), 2),  # half of another copy, too far away to be that
    ],
)
def test_which_of_two_fits_are_reported(number, first_xy, second_xy, corner_px, kept):
    both = [candidate(number, 4.0, second_xy, corner_px), candidate(0, 6.0, first_xy, (50, 50))]
    assert [it.odds for it in winners(both, (720, 1280))] == [6.0, 4.0][:kept]
