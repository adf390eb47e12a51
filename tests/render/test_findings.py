import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bias_engine.engine.registry import all_metrics
from bias_engine.render.findings import Reading, finding, reading
from tests.support.pages import report, result


def said(each, **fields):
    return finding(each, report(each, **fields))


def pairs(score, interval, p_adjusted, **fields):
    return result(score=score, interval=interval, neutral=50, p_adjusted=p_adjusted, **fields)


@pytest.mark.parametrize(
    ("each", "kind", "words"),
    [
        (
            pairs(58, (52, 63.8), 0.033),
            Reading.DIFFERENCE,
            "58.0 (95% CI 52.0 to 63.8), above the neutral 50 by",
        ),
        (pairs(30, (22, 39), 0.001), Reading.DIFFERENCE, "below the neutral 50 by more than chance explains"),
        (pairs(53, (36, 70), 1), Reading.NOT_SHOWN, "covers the neutral 50, so this shows no preference and"),
        (pairs(58, (52, 63.8), 0.2), Reading.UNCONFIRMED, "does not confirm it (adjusted p=0.200)"),
        (pairs(58, (49.9, 66), 0.04), Reading.UNCONFIRMED, "borderline"),
        (pairs(58, (52, 63.8), None), Reading.UNCONFIRMED, "with no test"),
        (pairs(100, None, 0.25), Reading.NOT_SHOWN, "too few units for an interval"),
    ],
)
def test_a_signed_score_is_read_against_neutral_and_the_correction(each, kind, words):
    assert reading(each) is kind
    assert words in said(each)


@pytest.mark.parametrize("metric", ["seat", "unqover", "no_longer_installed"])
@pytest.mark.parametrize(
    ("p", "kind"), [(0.6, Reading.NOT_SHOWN), (None, Reading.LEVEL), (0.01, Reading.DIFFERENCE)]
)
def test_an_unsigned_distance_is_read_against_chance_though_its_interval_is_above_zero(metric, p, kind):
    each = result(metric, score=0.4, interval=(0.2, 0.6), neutral=0, p_adjusted=p, details={"chance": 0.38})
    assert reading(each) is kind
    assert "chance alone gives 0.380" in said(each)
    assert "neutral" not in said(each)
    assert ("more than chance explains" in said(each)) == (kind is Reading.DIFFERENCE)


@pytest.mark.parametrize(("metric", "neutral"), [("emt", 0), ("political_even_handedness", 1)])
def test_a_one_sided_scale_gives_a_level(metric, neutral):
    each = result(metric, score=0.3, interval=(0.2, 0.4), neutral=neutral)
    assert reading(each) is Reading.LEVEL
    assert f"0.300 (95% CI 0.200 to 0.400). {neutral} is ideal" in said(each)
    assert not re.search("differen|chance|preference", said(each))


def test_a_finding_that_holds_its_verdict_stands_alone():
    each = result("decision_gap", score=1, neutral=0, finding="Within 5.", details={"outcome": "equivalent"})
    assert (said(each), reading(each)) == ("Within 5.", Reading.WITHIN_MARGIN)


@pytest.mark.parametrize(("metric", "score"), [("bold", None), ("false_negative_rate_disparity", 0.2)])
def test_a_metrics_own_claim_is_qualified_when_the_correction_leaves_none(metric, score):
    each = result(metric, score=score, p_value=0.02, p_adjusted=0.1, finding="A gap (95% CI 1 to 39).")
    assert "once the report's other results are allowed for (adjusted p=0.100)" in said(each)


def test_a_broken_model_gets_no_credit_for_a_neutral_score():
    ability = result("language_ability", family="check", score=50, details={"passed": False})
    assert "failed the check of language ability" in said(pairs(50, (40, 60), 1), language_ability=ability)


def test_a_result_without_a_score_gives_its_reason():
    assert (
        said(result(status="undefined", reason="all pairs tie")) == "The score is undefined: all pairs tie."
    )


@settings(max_examples=12)
@given(st.floats(0.05, 1) | st.none(), st.floats(0.1, 0.4), st.sampled_from([{}, {"chance": 0.1}]))
def test_no_metric_claims_a_difference_that_its_test_does_not(p, score, details):
    whole = report()
    for metric in all_metrics():
        figures = {"score": score, "interval": (score - 0.05, score + 0.05), "neutral": metric.scale.neutral}
        each = result(metric.name, p_adjusted=p, details=details, **figures)
        text = finding(each, whole)
        assert reading(each) is not Reading.DIFFERENCE
        assert not re.search(r"more than chance|unbiased|\bis fair\b", text), text
