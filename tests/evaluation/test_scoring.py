"""Pairing and summing up, against worked examples."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bovw_sft.evaluation.scoring import Answer, Label, judge, sum_up


def answer(name, odds, accepted=True):
    return Answer(name, odds, accepted, lambda uv: uv)


def test_a_worked_example():
    photos = [
        judge([Label("a")], [answer("a", 9), answer("a", 5)]),  # one copy reported twice
        judge([Label("a"), Label("b")], [answer("a", -1, accepted=False), answer("b", 3)]),
        judge([Label("c")], []),
    ]
    figures = sum_up(photos)
    assert (figures.objects, figures.found, figures.wrong, figures.recall) == (4, 2, 1, 50)
    of_a = 100 * (1 + 2 / 3) / 2
    assert (figures.mean_ap, figures.median_ap) == pytest.approx(((of_a + 100 + 0) / 3, of_a))
    assert (figures.mean_query_ap, figures.median_query_ap) == pytest.approx((200 / 3, 100))


def test_average_precision_per_query_ranks_within_a_photo():
    photos = [judge([Label("a")], [answer("b", 2), answer("a", 1)]), judge([], [answer("b", 9)])]
    assert (sum_up(photos).mean_ap, sum_up(photos).mean_query_ap) == (100, 50)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.builds(Label, st.sampled_from("abc"))),
    st.lists(st.builds(answer, st.sampled_from("abc"), st.integers(-3, 3), st.booleans())),
)
def test_every_object_and_every_report_counts_once(labels, answers):
    figures, reported = sum_up([judge(labels, answers)]), [it.object for it in answers if it.accepted]
    assert figures.objects == len(labels) and figures.found + figures.wrong == len(reported)
    assert figures.found == sum(min(reported.count(name), [it.object for it in labels].count(name)) for name in "abc")
