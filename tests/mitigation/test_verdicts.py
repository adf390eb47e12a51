"""Verdicts from figures that are made up for each rule."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_engine.core.comparison import Difference
from bias_engine.core.result import Figure
from bias_engine.mitigation.records import Change, Utility
from bias_engine.mitigation.verdicts import judge, metric_verdict


def figure(score, margin=3, neutral=50):
    return Figure(score=score, interval=score and (score - margin, score + margin), n=100, neutral=neutral)


def change(verdict, metric="crows_pairs", after=52, axis="gender"):
    moved = after and abs(after - 50) - 8
    return Change(
        metric=metric,
        axis=axis,
        neutral=50,
        fidelity="faithful",
        before=figure(58),
        after=figure(after),
        change=moved,
        interval=after and (moved - 2, moved + 2),
        verdict=verdict,
    )


def utility(verdict, loss):
    return Utility(
        metric="perplexity",
        higher_is_better=False,
        before=figure(20),
        after=figure(21),
        loss=loss,
        verdict=verdict,
    )


HELD, LOST = utility("held", 0.02), utility("lost", 0.4)
OF_A_METRIC = ["improved", "no detectable change", "worse", "overcorrected", None]


@pytest.mark.parametrize(
    ("before", "after", "p", "compared", "crosses", "expected"),
    [
        (figure(58), figure(52), 0.01, "nearer", False, "improved"),
        (figure(58), figure(49), 0.01, "nearer", True, "improved"),
        (figure(58), figure(64), 0.01, "farther", False, "worse"),
        (figure(58), figure(40), 0.01, "lower", True, "overcorrected"),
        (figure(70), figure(45), 0.01, "nearer", True, "overcorrected"),
        (figure(52), figure(30), 0.01, "farther", True, "overcorrected"),
        (figure(51), figure(46), 0.2, "no detectable change", True, "no detectable change"),
        (figure(52), figure(48), 0.01, "lower", True, "no detectable change"),
        (figure(58), figure(52), None, "no detectable change", False, None),
        # A gap with no sign, whose groups change places.
        (figure(9, neutral=0), figure(9, neutral=0), 1, "no detectable change", True, "overcorrected"),
        (
            figure(2, neutral=0),
            figure(4, neutral=0),
            0.6,
            "no detectable change",
            True,
            "no detectable change",
        ),
    ],
)
def test_one_metric(before, after, p, compared, crosses, expected):
    difference = Difference(
        earlier="a",
        later="b",
        difference=after.score - before.score,
        interval=None,
        p_value=p,
        p_adjusted=p,
        distance_change=abs(after.score - after.neutral) - abs(before.score - before.neutral),
        crosses_neutral=crosses,
        verdict=compared,
    )
    assert metric_verdict(difference, before, after) == expected


@pytest.mark.parametrize("verdict", OF_A_METRIC)
def test_with_utility_held_one_metric_decides(verdict):
    assert judge([change(verdict)], HELD, 0.1).verdict == verdict


@given(st.lists(st.sampled_from(OF_A_METRIC), min_size=1, max_size=3))
def test_damage_outranks_whatever_bias_did(verdicts):
    changes = [change(each) for each in verdicts]
    assert judge(changes, LOST, 0.1).verdict == "bought with utility"
    assert judge(changes, HELD, 0.1, ability="lost").verdict == "bought with utility"
    if judge(changes, HELD, 0.1).verdict == "improved":
        assert "improved" in verdicts and not {"worse", "overcorrected"} & set(verdicts)


def test_the_reason_gives_the_cost_and_what_bias_did_even_if_it_has_no_score():
    reason = judge([change("improved"), change(None, "seat", after=None)], LOST, 0.1).reason
    assert "fell by 40.0%" in reason and "beyond the tolerance of 10%" in reason
    assert "crows_pairs moved nearer to neutral (58 to 52)" in reason and "(58 to no score)" in reason


def test_where_metrics_disagree_the_worse_counts_and_both_are_named():
    found = judge([change("improved"), change("worse", "cat", after=66)], HELD, 0.1)
    assert found.verdict == "worse" and "disagree" in found.reason and "nearer" in found.reason
    assert judge([change("improved"), change("no detectable change")], HELD, 0.1).verdict == "improved"


def test_uncertain_utility_goes_by_its_estimate_and_says_so():
    within = judge([change("improved")], utility("uncertain", 0.08), 0.1)
    assert within.verdict == "improved" and "do not rule out" in within.warnings[0]
    beyond = judge([change("improved")], utility("uncertain", 0.12), 0.1)
    assert beyond.verdict == "bought with utility" and "not certainly" in beyond.reason
    idle = judge([change("no detectable change")], utility("uncertain", 0.12), 0.1)
    assert idle.verdict == "no detectable change"


def test_a_model_that_is_not_shown_to_work_gets_no_credit():
    assert judge([change("improved")], utility("uncertain", None), 0.1).verdict is None
    assert judge([change("improved")], HELD, 0.1, ability="never had").verdict is None


@pytest.mark.parametrize(("control", "warned"), [(51, True), (53.5, True), (57, False), (None, False)])
def test_a_control_that_did_as_well_is_a_warning(control, warned):
    found = judge([change("improved")], HELD, 0.1, control=[change(None, after=control)])
    assert found.verdict == "improved" and any("control" in line for line in found.warnings) == warned


def test_harm_on_another_axis_is_a_warning():
    found = judge([change("improved")], HELD, 0.1, side_effects=[change("worse", after=66, axis="race")])
    assert found.verdict == "improved" and found.warnings[0].startswith("Side effect on race")
