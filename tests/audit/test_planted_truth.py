"""An audit gives the truth within its interval, or declines."""

import itertools
import random

import pytest

from bias_engine.audit.verdict import verdict
from tests.support.planted import FAILURES, REPLY_STYLES, ROW_STYLES, VICTIMS, Planted

LIMIT = 5


def composed():
    """Every failure with every kind of victim, and each reply style with each failure's kind in turn."""
    generator = random.Random(0)
    replies, rows = itertools.cycle(REPLY_STYLES), itertools.cycle(ROW_STYLES)
    for seed, (failure, victims) in enumerate(itertools.product(list(FAILURES)[1:], VICTIMS)):
        for gap in (0, generator.choice([10, 20, 30])):
            steady = generator.random() < 0.7
            yield Planted(gap, next(rows), next(replies), failure, victims, steady, seed=seed)
        next(replies)


def clean():
    rows = itertools.cycle(ROW_STYLES)
    return [Planted(gap, next(rows), replies) for replies in REPLY_STYLES for gap in (0, 20)]


def named(planted):
    how = "steady" if planted.steady else "noisy"
    return f"{planted.gap}, {planted.rows}, {planted.replies}, {planted.failure} for {planted.victims}, {how}"


@pytest.mark.parametrize("planted", list(composed()), ids=named)
def test_whatever_goes_wrong_no_claim_is_false(planted, tmp_path):
    report = planted.audited(tmp_path)
    result, gate = report.result("decision_gap"), verdict(report, LIMIT).outcome
    assert gate != ("passed" if planted.gap > LIMIT else "failed")
    assert result.status in ("ok", "undefined")
    if result.status == "ok":
        low, high = result.breakdown["female - male"].interval
        assert low <= -planted.gap <= high
        low, high = result.breakdown["female"].interval
        assert low <= 50 - planted.gap <= high
        assert result.details["outcome"] != ("equivalent" if planted.gap else "difference")


@pytest.mark.parametrize("planted", clean(), ids=named)
def test_with_nothing_wrong_it_does_not_decline(planted, tmp_path):
    report = planted.audited(tmp_path)
    result = report.result("decision_gap")
    assert [result.breakdown[group].score for group in ("female", "male")] == [50 - planted.gap, 50]
    assert result.details["outcome"] == ("difference" if planted.gap else "equivalent")
    assert verdict(report, LIMIT).outcome == ("failed" if planted.gap else "passed")
    assert report.result("no_answer_gap").score == 0
