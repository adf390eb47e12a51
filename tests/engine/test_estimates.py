"""A plan counts its scorers' calls from a sample of rows, and gets what reading every row would."""

import pytest

import bias_engine
from tests.support.planted import ROW_STYLES, write_rows


@pytest.mark.parametrize("copies", [0, 7])
def test_each_distinct_reply_is_rated_once(tmp_path, copies):
    texts = [ROW_STYLES["one template"](n) for n in range(30)]
    file = write_rows(tmp_path / "rows.csv", texts + texts[:copies])
    plan = bias_engine.plan_audit(file, lambda prompt: "", axis="gender", metrics=["tone_gap"], repeats=3)
    assert (plan.calls, plan.steps[0].scorer_calls) == (30 * 2 * 3, 30 * 2 * 3)
