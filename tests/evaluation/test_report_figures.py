"""A report's figures, against worked examples."""

import numpy as np
import pytest
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from bovw_sft.evaluation.cases import Case, Conditions, Finding, ShapeError
from bovw_sft.evaluation.metrics import share_with_interval
from bovw_sft.evaluation.report.figures import NAMES, tabulate
from bovw_sft.evaluation.report.layout import lay_out
from bovw_sft.evaluation.report.mistakes import worst
from bovw_sft.evaluation.report.page import document
from bovw_sft.evaluation.scoring import Label, Verdict
from bovw_sft.results import Mesh
from bovw_sft.retrieval.descriptor_sets import ExtendedSet

UV = np.stack(np.meshgrid(*[np.linspace(0, 1, 5)] * 2), axis=-1).reshape(-1, 2)
ROOF_MM = np.column_stack([UV * (300, 200), 60 * abs(2 * UV[:, 0] - 1)])
TURNED_MM = Rotation.from_rotvec([0.3, -0.5, 0.2]).apply(ROOF_MM)


def case(*fits, size_px=None):
    """Each fit is a name, whether it is there, and its odds. Those above zero are reported."""
    verdicts = [Verdict(name, present, (odds or 0) > 0, odds) for name, present, odds in fits]
    findings = [Finding(it, Conditions(size_px), ShapeError(), None) for it in verdicts if it.present or it.reported]
    return Case("photo", None, None, [it.object for it in verdicts if it.present], verdicts, findings)


def columns(table, *keys):
    return [tuple(record[key] for key in keys) for record in table.records()]


def test_conditions_and_shape_error_are_in_real_units():
    label = Label("a", False, UV, UV * (400, 100), TURNED_MM, 0.7)
    assert Conditions.of(label) == Conditions(400, pytest.approx(20), 30)

    def error(xyz_mm):
        return ShapeError.of(label, Mesh(UV, Delaunay(UV).simplices, xyz_mm, label.pixels + np.array([3, 4]), None))

    assert vars(error(TURNED_MM + np.array([0, 0, 7]))) == pytest.approx({"px": 5, "mm": 0, "abs_mm": 7}, abs=0.05)
    assert error(2 * ROOF_MM).mm < 0.05 and error(ROOF_MM * (1, 1, -1)).mm > 20  # a mirror image is another shape


def test_curves_bands_and_sets():
    cases = [
        case(("a", True, 3), ("b", False, 2), size_px=500),
        case(("b", True, -1), size_px=450),
        case(("a", True, None)),
    ]
    tables = tabulate(cases, "abcd", [ExtendedSet(2, min_repeatability=0.1)] * 3 + [ExtendedSet(0)])
    assert tuple(tables) == NAMES
    curve = np.array(columns(tables["curve"], "precision", "recall", "false_positive_rate"))
    assert curve == pytest.approx(100 * np.array([(1, 1 / 3, 0), (1 / 2, 1 / 3, 1 / 9), (2 / 3, 2 / 3, 1 / 9)]))
    assert columns(tables["conditions"], "condition", "from", "objects", "recall") == [("size_px", 450, 2, 50)]
    assert columns(tables["objects"], "object", "recall", "wrong", "ap") == [("b", 0, 1, 50), ("a", 50, 0, 50)]
    assert columns(tables["sets"], "min_repeatability", "variability_below", "share") == [
        (0.1, None, 75),
        (None, None, 25),
    ]
    assert share_with_interval(8, 10) == pytest.approx((80, 49.0, 94.3), abs=0.05)


def test_a_long_curve_keeps_its_ends_and_its_first_wrong_fit():
    cases = [case(("a", odds != 777, odds / 100)) for odds in range(1, 2001)]
    counts = columns(tabulate(cases, "a", [])["curve"], "found", "wrong")
    assert len(counts) <= 400 and {(1, 0), (1223, 0), (1223, 1), (1999, 1)} <= set(counts)


def test_the_worst_come_first_and_one_object_does_not_crowd_out_the_rest():
    cases = [
        case((name, True, None), size_px=size_px) for name, size_px in zip("baaaa", range(100, 600, 100), strict=True)
    ]
    assert [it.photo for it in worst(cases, "missed")] == [4, 3, 2, 0, 1]
    assert [it.photo for it in worst([case(("a", False, odds)) for odds in (1, -1, 5)], "wrong")] == [2, 0]


@pytest.mark.parametrize("only", [case(), case(("a", False, 1)), case(("a", True, None)), case(("a", True, 1))])
def test_a_page_is_made_from_whatever_there_is(only):
    page = document("Evaluation", lay_out("", tabulate([only], "a", []), [], []))
    assert ("of the objects were found" in page) == bool(only.shown) and ">None<" not in page and ">nan<" not in page
