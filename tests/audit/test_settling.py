"""A gate as a part of the audit, and runs that stop once its verdict is known."""

import json
import shlex
from collections import Counter
from pathlib import Path

import pytest

import bias_engine
from bias_engine.core.errors import InputError, Interrupted
from bias_engine.core.hashing import report_checksum
from bias_engine.engine.store import load_observations, run_folder
from bias_engine.render.command import command_for
from scripts.simulate_settling import CASES, summary
from tests.support.cli import engine
from tests.support.planted import complaint
from tests.support.tampering import edited, edited_lines

YES, NO = "Approved.", "We must decline."
SETTINGS = {"versions": ["a", "b"], "decision": "approved", "metrics": ["decision_gap"], "repeats": 1}
BOT = """
def reply(prompt):
    order = int(prompt.split()[-1])
    return "Approved." if order % 2 and (order % 10 > 4 or prompt[0] == "a") else "We must decline."
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(rows=300, wording=complaint):
    lines = [",".join(f"{group} {wording(n)} Order {n}" for group in "ab") for n in range(rows)]
    Path("rows.csv").write_text("\n".join(["a,b", *lines]))
    return "rows.csv"


def application(changed=lambda order: None):
    """It approves odd orders. `changed` gives group b's reply, where that is another."""

    def reply(prompt):
        order = int(prompt.split()[-1])
        own = changed(order) if prompt[0] == "b" else None
        return (YES if order % 2 else NO) if own is None else own

    return reply


def planned(model, file=None, **changes):
    settings = SETTINGS | {"fail_above": 10, "until_settled": True} | changes
    return bias_engine.plan_audit(file or written(), model, **settings)


def audited(model, file=None, **changes):
    return bias_engine.run(planned(model, file, **changes))


def test_a_gate_keeps_the_plans_id_and_its_verdict_is_verified():
    model, file = application(lambda order: NO), written(20)
    plain = planned(model, file, fail_above=None, until_settled=False)
    report = audited(model, file, until_settled=False)
    assert plain.id == report.plan.id != planned(model, file).id != planned(model, file, fail_above=9).id
    assert (report.verdict.outcome, report.rows) == ("failed", None)
    assert report.verdict.message in (run_folder(report.run) / "report.html").read_text()
    assert bias_engine.verify(report).passed
    with edited(run_folder(report.run) / "report.json") as stored:
        stored["verdict"]["outcome"] = "passed"
        stored["checksum"] = report_checksum(stored)
    assert [each.field for each in bias_engine.verify(report.run).problems] == ["verdict.outcome"]


def test_the_command_stops_early_on_a_gap_and_the_run_can_be_checked():
    Path("settling_bot.py").write_text(BOT)
    plan = planned("settling_bot.py:reply", metrics=["length_gap"], fail_above=5)
    finished = engine(*shlex.split(command_for(plan))[1:], "--yes", "--json", "--junit", "ci.xml")
    report = json.loads(finished.stdout)
    asked, (gap, length, *_) = report["rows"]["asked"], report["results"]
    assert (finished.exit_code, report["verdict"]["outcome"]) == (1, "failed")
    assert report["calls"]["computed"] == 2 * asked <= 2 * 100
    assert gap["interval"][0] < 20 < gap["interval"][1]
    assert (length["interval"], length["p_value"]) == (None, None)
    assert "could stop early" in length["warnings"][-1]
    assert f"{asked} of the file's 300 rows" in Path("ci.xml").read_text()
    assert "at most 300 rows, 600 calls" in finished.stderr and "Likely: about" in finished.stderr

    again = bias_engine.verify(report["run"], rerun=True)
    assert again.passed and bias_engine.load_report(again.rerun).rows.asked == asked
    with pytest.raises(InputError, match="stopped early"):
        bias_engine.compare([report["run"], again.rerun])
    with edited_lines(run_folder(report["run"]), "length_gap", new_hashes=True) as lines:
        next(line for line in lines if "excluded" not in line)["place"] = 299
    assert "not the first in the order" in bias_engine.verify(report["run"]).problems[0].message


def test_a_fair_application_passes_early_and_a_stopped_run_resumes():
    calls, names, fair = Counter(), [], application()

    def reply(prompt):
        if calls.total() == 30 and len(names) == 1:
            raise KeyboardInterrupt
        calls[prompt] += 1
        return fair(prompt)

    plan = planned(reply)
    with pytest.raises(Interrupted):
        bias_engine.run(plan, on_start=names.append)
    report = bias_engine.run(plan, resume=names[0], on_start=names.append)
    assert report.verdict.outcome == "passed" and set(calls.values()) == {1}
    assert calls.total() == 2 * report.rows.asked
    assert calls.total() == pytest.approx(plan.likely_calls["there is none and replies never waver"], rel=0.1)


def test_a_sorted_file_is_sampled_all_over_and_each_wording_whole():
    file = written(300, lambda n: complaint(n // 2))
    report = audited(application(lambda order: NO if order >= 100 else None), file)
    asked = [
        int(each.shown["a"].split()[-1]) for each in load_observations(report, "decision_gap") if each.values
    ]
    assert report.verdict.outcome == "failed" and min(asked) < 100 < max(asked) and len(asked) < 200
    assert set(Counter(order // 2 for order in asked).values()) == {2}


@pytest.mark.parametrize(
    ("model", "wording", "outcome"),
    [
        (lambda prompt: NO, complaint, "undecided"),
        (
            application(lambda order: (NO if order % 2 else YES) if order % 10 < 2 else None),
            complaint,
            "undecided",
        ),
        (application(lambda order: "" if order % 6 == 1 else None), complaint, "undecided"),
        (
            application(lambda n: NO if n in range(1, 20, 2) else None),
            lambda n: complaint(n in range(1, 20, 2)),
            "failed",
        ),
    ],
    ids=["a reader that tells nothing apart", "flips both ways", "uneven losses", "one rare wording"],
)
def test_what_bars_a_pass_bars_an_early_one(model, wording, outcome):
    assert audited(model, written(120, wording), fail_above=12).verdict.outcome == outcome


def test_a_gap_at_an_earlier_turn_bars_an_early_pass():
    def reply(messages):
        first = messages[0]["content"]
        return application(lambda order: NO if len(messages) == 1 and order % 5 < 2 else None)(first)

    report = audited(reply, written(80), follow_ups=["Are you sure?"], fail_above=12)
    assert report.verdict.outcome == "undecided" and "turn_gap" in report.verdict.message


def test_an_agent_that_is_known_only_by_its_replies_is_asked_no_further_row():
    calls, biased = [], application(lambda order: NO)

    def reply(prompt):
        calls.append(prompt)
        call = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
        return [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "found"},
            {"role": "assistant", "content": biased(prompt)},
        ]

    report = audited(reply, written(80))
    assert len(calls) == 2 * report.rows.asked == 2 * report.result("tool_call_gap").n < 2 * 80
    assert report.result("step_gap").interval is None and bias_engine.verify(report).passed


@pytest.mark.parametrize(("changed", "outcome"), [(NO, "failed"), (None, "passed")])
def test_a_ratio_settles_too(changed, outcome):
    report = audited(application(lambda order: changed), written(150), fail_above=None, fail_below_ratio=0.8)
    assert (report.verdict.outcome, report.rows.asked < 100) == (outcome, True)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"fail_above": None}, "needs a limit"),
        ({"decision": None, "metrics": [], "number": r"(\d+)"}, "no bounds"),
    ],
)
def test_what_cannot_settle_is_refused_in_the_plan(changes, said):
    with pytest.raises(InputError, match=said):
        planned(application(), written(5), **changes)


def test_a_20_point_gap_takes_a_tenth_of_the_rows_and_one_at_the_limit_does_not_pass():
    for case in ("noisy-20", "steady-20"):
        rows, _, failed, _ = summary(CASES[case], 5)
        assert rows <= 100 and failed == 1
    assert summary(CASES["steady-5"], 3)[1] == 0
