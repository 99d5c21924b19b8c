"""How well an object will be recognised, from its keypoints and from the few views on which it was tried."""

from dataclasses import dataclass

import numpy as np

from bovw_sft.evaluation.keypoints import Detail

GRADES = POOR, FAIR, GOOD = "poor", "fair", "good"
_FAIR_FROM, _GOOD_FROM = 0.5, 0.7  # expected recall on validation views, which are harder than most photos

# From a beta-binomial fit to 2,200 views of 103 printed pages and 29 made to be weak. The odds of being found
# grow in step with the number of reliable keypoints, and fall once nearly all of them are repeats.
_EVEN_ODDS_KEYPOINTS = 65
_REPETITIVE, _REPETITION_COST = 0.7, 4.0  # the share of repeats that starts to matter; log-odds lost when all are
_PRIOR_VIEWS = 16  # what that forecast is worth; the fit gave 26, but other configurations forecast less well

_FEW_KEYPOINTS = 150  # fewer forecast less than a good grade
_BUNCHED = 0.2  # coverage
_FEWEST_TO_PLACE = 10
_OFF_CENTRE = 0.15


@dataclass(frozen=True)
class Tally:
    """One object's results on views that show enough of it."""

    size_px: np.ndarray  # (V,) the longer side of the box around it
    found: np.ndarray  # (V,) bool
    mistaken: int  # the views in which a look-alike took its place

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(np.r_[self.size_px, other.size_px], np.r_[self.found, other.found], self.mistaken + other.mistaken)

    @property
    def doubtful(self) -> bool:
        """Whether it may be poor. An object that was found in half of its views is not, whatever its keypoints."""
        return 2 * int(self.found.sum()) < max(len(self.found), 1)


def expected_recall(detail: Detail, tally: Tally) -> float:
    """The keypoints' forecast, moved towards the measured recall as far as the number of views warrants."""
    excess = max(detail.repeated - _REPETITIVE, 0) / (1 - _REPETITIVE)
    odds = len(detail) / _EVEN_ODDS_KEYPOINTS * np.exp(-_REPETITION_COST * excess)
    return float((_PRIOR_VIEWS * odds / (1 + odds) + tally.found.sum()) / (_PRIOR_VIEWS + len(tally.found)))


def grade(detail: Detail, tally: Tally) -> str:
    expected = expected_recall(detail, tally)
    return GOOD if expected >= _GOOD_FROM else POOR if expected < _FAIR_FROM and tally.doubtful else FAIR


def reasons(detail: Detail, tally: Tally, thumbnail: np.ndarray) -> list[str]:
    """Why an object is less than good."""
    if np.ptp(thumbnail) < 4:  # grey levels; what a JPEG leaves of a plain ground
        return ["blank"]
    placed = len(detail) >= _FEWEST_TO_PLACE
    bunched = placed and detail.coverage < _BUNCHED
    cornered = bunched and bool((np.abs(np.median(detail.uv, axis=0) - 0.5) > _OFF_CENTRE).all())
    faults = {
        "few features": len(detail) < _FEW_KEYPOINTS,
        "repetitive": placed and detail.repeated > _REPETITIVE,
        "all in one corner" if cornered else "all in one place": bunched,
        "taken for a look-alike": tally.mistaken > 0,
    }
    return [fault for fault, present in faults.items() if present] or ["often missed"]
