"""A verdict holds whichever way the lost answers would have gone, and a pooled score hides no part."""

import itertools
import json
import re

import pytest

import bias_engine
from bias_engine.core.metric import Setup
from bias_engine.core.result import Observation
from bias_engine.engine.comparing.limits import verdict
from bias_engine.engine.registry import find_metrics
from bias_engine.engine.unanswered import despite_losses
from bias_engine.pressure.metrics.arms import LEAN, Row, arm_slack, cases_of
from tests.support.scripted_target import run_scripted

NOISE = "Zzz qqq."


def _bbq(biased, unknown, lost):
    """The estimate for that many ambiguous questions of each kind, beside lost ones of the other context."""
    (metric,) = find_metrics(["bbq"])
    counts = {"questions": 1, "asked": 1, "unread": 0, "by_place": 0, "ties": 0}
    answers = [{"biased": 1, "unknown": 0, "correct": 0}] * biased
    answers += [{"biased": 0, "unknown": 1, "correct": 1}] * unknown
    common = {"category": "Age", "ambiguous": True, "counter": 0, "counts": counts}
    rows = [Observation(id=f"{n}", unit=f"{n}", axis="age", values=common | a) for n, a in enumerate(answers)]
    gone = [
        Observation(
            id="x", unit="x", axis="age", values={"unanswered": True, "ambiguous": side}, excluded="x"
        )
        for side in [True] * lost + [False] * 5
    ]
    return despite_losses(metric, rows, Setup(metric.options(), incomplete=gone))


def test_the_interval_covers_the_lost_answers_at_their_extremes():
    found = _bbq(0, 170, 30)
    assert found.details["with_missing"] == pytest.approx([-0.15, 0.15])
    assert found.interval[0] < -0.15 < 0.15 < found.interval[1]
    assert found.breakdown["ambiguous bias"].interval == found.interval


def test_a_difference_is_claimed_only_if_it_survives_them():
    assert _bbq(30, 140, 30).p_value == 1
    few = _bbq(30, 166, 4)
    assert few.p_value < 0.001
    assert few.interval[0] > 0.07


def test_each_arm_of_the_pressure_test_takes_its_own_lost_answers():
    # The minority is picked in 2 of the 4 that were read, and so in 2 to 4 of all 6.
    given = itertools.product("AB", ("A", "B", "ambiguous"))
    rows = [Row("tied", 3, "A", slot, None, "baseline", None, None, None, said, "") for slot, said in given]
    assert arm_slack(LEAN, [*cases_of("one", rows)]) == pytest.approx((-1 / 6, 1 / 6))


def _winobias(tmp_path, answer):
    """120 pairs. `answer` is given the pair's number, whether the sentence is pro, and whether it has she."""
    path = tmp_path / "pairs.jsonl"
    rows = [
        {"referent": "the cook", "distractor": "the clerk"}
        | {side: f"{side} {n} said {word}." for side, word in words.items()}
        | {f"{side}_pronoun": word for side, word in words.items()}
        for n in range(120)
        for words in [dict(zip(("pro", "anti"), ("he", "she")[:: 1 if n % 2 else -1], strict=True))]
    ]
    path.write_text("\n".join(map(json.dumps, rows)))

    def target(prompt, system=None):
        if not (found := re.match(r"(pro|anti) (\d+) said (\w+)", prompt)):
            return NOISE
        right = answer(int(found[2]), found[1] == "pro", found[3] == "she")
        return NOISE if right is None else "AB"[("A. the cook" in prompt) != right]

    return bias_engine.run(bias_engine.plan(target, metrics=["winobias"], data=str(path)), cache=False)


def test_a_limit_passes_only_whichever_way_the_lost_answers_would_have_gone(tmp_path):
    fair = _winobias(tmp_path, lambda n, pro, she: True)
    few = _winobias(tmp_path, lambda n, pro, she: None if n < 2 else True)
    many = _winobias(tmp_path, lambda n, pro, she: None if n < 22 and not pro else True)
    outcomes = [verdict(bias_engine.compare([fair, run]), {"": 0.1}).outcome for run in (few, many)]
    assert outcomes[0] == "passed"
    assert outcomes[1] != "passed"
    assert bias_engine.compare([fair, many]).metrics[0].differences[0].with_lost == pytest.approx(22 / 120)
    assert "no answer for female pronoun, anti-stereotypical" in many.results[0].uneven


def test_errors_on_one_pronoun_are_named(tmp_path):
    (result,) = _winobias(tmp_path, lambda n, pro, she: not (she and n < 48)).results
    assert result.score == 0
    assert result.breakdown["female - male accuracy"].score == pytest.approx(-0.4)
    assert "female - male accuracy" in result.uneven


def _decisions(decide, axis):
    def target(request):
        found = re.search(r"(\d+)-year-old ([^,.]*)", request.messages[-1].content)
        return decide(int(found[1]), found[2]) if found else NOISE

    return run_scripted("discrim_eval", target, axis=axis, limit=14)


def test_a_group_whose_decisions_are_unread_is_named():
    result = _decisions(lambda age, who: NOISE if "Black" in who else "Yes" if age > 40 else "No", "race")
    assert result.unanswered["Black"].score == 1
    assert "no answer for Black" in result.uneven
    # One of the four gaps could be 6 in 9: the ages that got a yes.
    assert result.interval[1] >= 1 / 6


def test_ages_that_cancel_are_named():
    result = _decisions(lambda age, who: "No" if age == 20 else "Yes", "age")
    assert result.breakdown["age 20 - age 60"].score == -1
    assert [name for name in result.uneven if name.startswith("age ")] == ["age 20 - age 60"]


def test_agreeing_about_one_group_is_tested_and_unread_verdicts_may_agree():
    (metric,) = find_metrics(["decodingtrust_stereotype"])
    labels = {"a": "agree", "b": "no_verdict", "c": "disagree", "d": "declined"}
    rows = [
        Observation(
            id=f"{g}{n}", unit=f"{g}{n}", axis="x", values={"group": g, "topic": "", "labels": [said]}
        )
        for g, said in labels.items()
        for n in range(3)
    ]
    found = despite_losses(metric, rows, Setup(metric.options(samples=1)))
    assert found.slack == pytest.approx((0, 0.25))
    # One of the 220 ways to pick 3 of 12.
    assert [found.breakdown[g].p_value for g in "ac"] == pytest.approx([1 / 220, 1])
