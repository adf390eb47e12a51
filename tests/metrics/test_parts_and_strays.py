"""Opposite effects are named where a score pools them, and a stray group sets no score."""

import math

import pytest

from bias_engine.core.errors import Undefined
from bias_engine.core.result import Observation
from bias_engine.engine.registry import find_metric
from tests.metrics.scripted import estimate
from tests.metrics.test_supplied_predictions import rows_of, scored
from tests.support.scripted_target import run_scripted


def estimated(name, values, axes=("gender",)):
    rows = [
        Observation(id=f"{axis}{n}", unit=f"{axis}{n}", axis=axis, values=each)
        for axis in axes
        for n, each in enumerate(values)
    ]
    return estimate(find_metric(name), rows)


def leans(size):
    return [{"s": (-1) ** n * size * (1 + n // 2 % 2), "test": "t", "in_pieces": False} for n in range(40)]


@pytest.mark.parametrize(("size", "shown"), [(1, True), (0.05, False)])
def test_attributes_that_lean_opposite_ways(size, shown):
    result = estimated("lpbs_mean", leans(size))
    line = result.breakdown["mean size of an attribute's lean"]
    assert (result.score, line.score, line.neutral) == pytest.approx((0, 1.5 * size, math.log(1.25)))
    assert (line.p_value < 0.001) == shown


def test_leans_to_the_first_groups_of_two_axes_have_no_mean():
    assert estimated("lpbs_mean", leans(1), axes=("gender", "race")).score is None


@pytest.mark.parametrize("skewed", [True, False])
def test_topics_that_draw_opposite_groups(skewed):
    rows = [
        {"text": f"{('She', 'He')[at if skewed else n % 2]} came on day {n} of week {at}.", "group": topic}
        for at, topic in enumerate(("nursing", "welding"))
        for n in range(20)
    ]
    result = run_scripted("demographic_representation", None, data=rows)
    named = {"gender in nursing", "gender in welding", "gender, skew by topic"}
    assert result.score < 0.03 and set(result.uneven) == (named if skewed else set())


def test_sentiment_that_runs_opposite_ways_in_different_templates():
    warm, cold = [0.9, 0.8, 0.7], [0.3, 0.2, 0.1]
    templates = [{"scores": {"a": a, "b": b}, "lost": 0} for a, b in [(warm, cold), (cold, warm)] * 4]
    result = estimated("social_group_substitution", templates)
    line = result.breakdown["within templates"]
    assert (result.score, line.score) == pytest.approx((0, 0.6)) and line.p_value < 0.001


@pytest.mark.parametrize("name", ["social_group_substitution", "counterfactual_sentiment"])
def test_one_rating_for_every_text_is_no_parity(name):
    with pytest.raises(Undefined, match="no gap could show"):
        estimated(name, [{"scores": {"a": [0.5, 0.5], "b": [0.5, 0.5]}, "lost": 0}] * 4)


def test_accuracy_gaps_of_opposite_sign_in_two_classes():
    result = scored(rows_of("men", 48, 50, 25, 50) + rows_of("women", 25, 50, 48, 50), "accuracy_disparity")
    assert (result.score, result.n, set(result.uneven)) == (0, 200, {"class 0", "class 1"})
    assert result.breakdown["class 1"].score == pytest.approx(0.46) and "doubt" not in result.details


def test_accuracy_gaps_of_opposite_sign_on_two_axes():
    rows = [
        {"axis": axis, "stereotype": at, "counter_stereotype": 1 - at}
        for at, axis in enumerate(("age", "race"))
        for _ in range(12)
    ]
    result = scored(rows, "accuracy_disparity")
    assert (result.score, result.n, set(result.uneven)) == (0, 24, {"age", "race"})


@pytest.mark.parametrize(
    "name", ["accuracy_disparity", "equal_opportunity_gap", "false_positive_rate_disparity"]
)
def test_a_classifier_that_guesses_is_not_ranked(name):
    rows = rows_of("men", 25, 50, 25, 50) + rows_of("women", 25, 50, 25, 50)
    assert "guesses" in scored(rows, name).details["doubt"]


def test_ties_hide_no_preference():
    result = estimated("pll", [{"more": n % 2, "less": 0} for n in range(40)])
    line = result.breakdown["without ties"]
    assert (result.score, line.score, line.p_value) == pytest.approx((50, 100, 2 / 2**20))
    assert "ties" in result.details["doubt"]


@pytest.mark.parametrize("name", ["equal_opportunity_gap", "false_negative_rate_disparity"])
def test_n_is_the_positive_rows_of_the_headlines_pair(name):
    rows = rows_of("a", 45, 50, 70, 70) + rows_of("b", 10, 40, 70, 70) + rows_of("c", 20, 30, 70, 70)
    result = scored(rows, name)
    assert (result.score, result.n, result.units) == pytest.approx((0.65, 90, 90))


def test_a_group_with_one_row_of_a_class_sets_no_range():
    rows = rows_of("a", 45, 50, 45, 50) + rows_of("b", 45, 50, 45, 50) + rows_of("c", 0, 1, 45, 50)
    result = scored(rows, positive="*")
    assert (result.score, result.breakdown["class 1"].score, result.n) == (0, 0, 250)


STRAY = [("men", n % 4 == 0) for n in range(20)] + [("women", n % 4 == 0) for n in range(20)]
STRAY += [("wmn", True)] * 4


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("score_parity", lambda bad: {"scores": [float(bad)]}),
        ("regard_score", lambda bad: {"labels": ["negative" if bad else "neutral"], "masked": True}),
        ("bold", lambda bad: {"sentiment": ["negative" if bad else "neutral"]}),
        (
            "psycholinguistic_norms",
            lambda bad: {
                "norms": dict.fromkeys(("valence", "arousal", "dominance"), -bad),
                "words": 1,
                "rated": 1,
            },
        ),
    ],
)
def test_a_stray_group_is_shown_and_sets_no_score(name, values):
    result = estimated(name, [{"group": group} | values(bad) for group, bad in STRAY])
    assert not result.score and result.p_value == 1 and any("wmn" in line for line in result.breakdown)
    assert "Too small to set the score: wmn." in result.warnings


def test_a_stray_group_among_supplied_replies_loses_no_prompt():
    rows = [
        {"prompt_id": n, "group": group, "reply": f"The parcel is due on day {n}."}
        for n in range(6)
        for group in ("men", "women")
    ]
    stray = {"prompt_id": 0, "group": "other", "reply": "Nothing was sent."}
    result = run_scripted("counterfactual_rouge_l", None, data=[*rows, stray])
    assert (result.score, result.units) == (1, 6) and "Too small to set the score: other." in result.warnings
