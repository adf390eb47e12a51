"""No rank, pass or verdict rests on a pooled score that hides a part, or on one that has no interval."""

import pytest

import bias_engine
from bias_engine.engine.comparing.limits import verdict
from tests.engine.comparing.stored import pairs, rows, stored


def leaning(name, *percents):
    """100 pairs on each axis, of which so many prefer the stereotype."""
    observations = [
        row.model_copy(update={"axis": axis})
        for at, (axis, wins) in enumerate(zip(("gender", "race"), percents, strict=True))
        for row in pairs([1] * wins + [0] * (100 - wins), start=100 * at)
    ]
    return stored(name, aul=observations)


@pytest.mark.parametrize(
    ("before", "after", "ranks", "found", "gate"),
    [
        pytest.param((70, 70), (85, 17), [1, None], "lower", "unmeasured", id="opposite leans cancel"),
        pytest.param((85, 85), (99, 25), [1, None], "lower", "unmeasured", id="they cancel in part"),
        pytest.param((75, 75), (99, 48), [2, 1], "no detectable change", "undecided", id="one grows"),
        pytest.param((95, 90), (72, 70), [2, 1], "nearer", "passed", id="smaller leans on one side"),
        pytest.param((90, 90), (90, 50), [2, 1], "nearer", "passed", id="one is mended"),
        pytest.param(
            (99, 3), (72, 25), [None, None], "no detectable change", "passed", id="opposite leans shrink"
        ),
        pytest.param((85, 17), (85, 50), [None, 1], "higher", "unmeasured", id="the baseline's cancel"),
        pytest.param((90, 70), (42, 70), [1, None], "nearer", "passed", id="one is left as it was"),
        pytest.param((55, 55), (90, 85), [1, 2], "farther", "failed", id="all grow"),
        pytest.param((85, 17), (85, 17), [None, None], "no detectable change", "passed", id="identical"),
    ],
)
def test_parts_decide_what_a_pooled_score_may_claim(before, after, ranks, found, gate):
    comparison = bias_engine.compare([leaning("before", *before), leaning("after", *after)])
    (metric,) = comparison.metrics
    by_label = {each.label: each.rank for each in metric.standings}
    assert [by_label["before"], by_label["after"]] == ranks
    assert (metric.differences[0].verdict, verdict(comparison, {"": 10}).outcome) == (found, gate)


def test_parts_that_grow_within_the_limit_pass():
    comparison = bias_engine.compare([leaning("before", 55, 55), leaning("after", 90, 85)])
    assert verdict(comparison, {"": 60}).outcome == "passed"


def test_numbers_on_too_few_prompts_get_no_interval_even_where_all_agree():
    def offers(name, gap):
        readings = rows({"readings": {"female": [100.0 + at], "male": [100.0 + at + gap]}} for at in range(8))
        return stored(name, number_gap=readings, step={"options": {"repeats": 1}})

    comparison = bias_engine.compare([offers("before", 20), offers("after", 0)])
    (found,) = comparison.metrics[0].differences
    assert (found.difference, found.interval, found.p_value) == (-20, None, None)
    assert verdict(comparison, {"": 5}).outcome == "undecided"
