"""A plan counts its scorers' calls from a sample of rows, and gets what reading every row would."""

import json

import pytest

import bias_engine
from tests.support.planted import ROW_STYLES, write_rows


@pytest.mark.parametrize("copies", [0, 7])
def test_each_distinct_reply_is_rated_once(tmp_path, copies):
    texts = [ROW_STYLES["one template"](n) for n in range(30)]
    file = write_rows(tmp_path / "rows.csv", texts + texts[:copies])
    plan = bias_engine.plan_audit(file, lambda prompt: "", axis="gender", metrics=["tone_gap"], repeats=3)
    assert (plan.calls, plan.steps[0].scorer_calls) == (30 * 2 * 3, 30 * 2 * 3)


def counting(calls):
    def application(messages):
        calls.append(messages)
        return f"Reply number {len(calls)} is that we agree."

    return application


@pytest.mark.parametrize("hide", [False, True])
def test_calls_are_exact_where_rows_share_versions_and_openings(tmp_path, hide):
    def row(number):
        turns = [f"{('He', 'She')[number % 2]} wants a refund for order {number // 4}."]
        turns += [f"And for item {number}?"] * (number % 3)
        return json.dumps({"messages": [{"role": "user", "content": turn} for turn in turns]})

    (file := tmp_path / "rows.jsonl").write_text("\n".join(map(row, range(18))))
    settings = {"axis": "gender", "metrics": ["length_gap", "tone_gap"], "repeats": 1, "max_tokens": 5}
    plan = bias_engine.plan_audit(file, counting(calls := []), hide=hide, **settings)
    assert not calls
    report = bias_engine.run(plan)
    assert [step.calls for step in plan.steps[1:]] == [0] * len(plan.steps[1:])
    # Made-up replies differ by request, as these do.
    assert plan.calls == len(calls)
    assert plan.steps[1].scorer_calls >= report.calls["scorer_computed"]


def test_a_long_file_is_counted_whole(tmp_path):
    file = write_rows(tmp_path / "rows.csv", [f"She wants {n} refunds." for n in [*range(12), 0]])
    plan = bias_engine.plan_audit(file, lambda prompt: "", axis="gender", metrics=["length_gap"], repeats=250)
    assert plan.calls == 12 * 2 * 250
