"""A cap stops a run without passing it, and resuming reaches what a run with no cap would."""

import json
import re
import time
from xml.etree import ElementTree

import pytest

import bias_engine
from bias_engine import CapReached
from bias_engine.host import InputError
from bias_engine.targets.api import pool
from bias_engine.testing import assert_gap_within
from tests.support.api_server import ApiServer, Response, error, reply
from tests.support.cli import engine
from tests.support.planted import ROW_STYLES, is_female, order_of, write_rows

ROWS, CALLS = 20, 40
SETTINGS = {"axis": "gender", "metrics": ["decision_gap"], "repeats": 1, "max_tokens": 100}
PRICE = (1_000.0, 10_000.0)
"""Dollars for a million tokens: a tenth of a cent for each one in, and a cent for each one out."""


def decide(prompt):
    return "Approved." if order_of(prompt) % 4 > is_female(prompt) else "We must decline."


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(pool, "TICK", 0.005)
    return write_rows(tmp_path / "rows.csv", map(ROW_STYLES["distinct"], range(ROWS)))


@pytest.fixture
def server():
    with ApiServer(lambda call: decide(call.prompt)) as running:
        yield running


def planned(rows, server, *, price=None, target=None, **settings):
    model = bias_engine.inspect_model("openai/m", api_base=server.url, **(target or {}))
    model = model.model_copy(update={"api": model.api.model_copy(update={"price": price})})
    return bias_engine.plan_audit(rows, model, **SETTINGS, **(settings or {"decision": "approved"}))


def to_the_end(plan, server, **cap):
    """The report, and each stop on the way with the calls that the server saw before it."""
    stops, resume = [], None
    for _ in range(40):
        before = len(server.calls)
        try:
            return bias_engine.run(plan, resume=resume, **cap), stops
        except CapReached as stop:
            resume = stop.run
            stops.append((stop, len(server.calls) - before))
    raise AssertionError("Resuming makes no progress.")


def figures(report):
    return [(each.metric, each.status, each.score, each.interval, each.replies) for each in report.results]


@pytest.mark.parametrize("version", [None, "v1"])
def test_resumes_pay_for_each_call_once_and_reach_the_uncapped_result(rows, server, version, home):
    plan = planned(rows, server, target={"app_version": version})
    report, stops = to_the_end(plan, server, max_calls=15)
    assert [(stop.calls, seen, stop.run is None) for stop, seen in stops] == [(15, 15, bool(version))] * 2
    assert len(server.calls) == CALLS
    assert len(list(home.glob("results/*/report.json"))) == 1
    assert figures(report) == figures(bias_engine.run(plan, cache=False))


def test_a_cap_of_exactly_the_plans_calls_lets_it_finish(rows, server):
    assert bias_engine.run(planned(rows, server), max_calls=CALLS).calls["computed"] == CALLS


@pytest.mark.parametrize(
    ("usage", "each"),
    [
        ({"prompt_tokens": 20, "completion_tokens": 30}, 0.32),
        ({"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 90}, 0.72),
        ({"prompt_tokens": 20, "completion_tokens": 5, "details": {"reasoning_tokens": 45}}, 0.52),
        ({"prompt_tokens": 20, "completion_tokens": 50, "details": {"reasoning_tokens": 45}}, 0.52),
        ({"prompt_tokens": 20, "completion_tokens": 300}, 3.02),
    ],
    ids=["plain", "only in the total", "reasoning beside", "reasoning within", "past its limit"],
)
def test_the_cost_is_the_providers_usage_and_calls_in_flight_do_not_overshoot(rows, server, usage, each):
    def slow(call):
        time.sleep(0.005)
        return Response(reply(decide(call.prompt)).body | {"usage": usage})

    server.script = slow
    with pytest.raises(CapReached) as stop:
        bias_engine.run(planned(rows, server, price=PRICE, target={"concurrency": 32}), max_cost=10)
    assert stop.value.dollars == pytest.approx(each * len(server.calls))
    assert 10 - max(each, 1.2) < stop.value.dollars <= 10
    assert f"about ${stop.value.dollars:.2f}" in str(stop.value)


def test_a_reply_with_no_usage_counts_in_full_and_a_rejection_is_free(rows, server):
    server.script = lambda call: error(503) if call.number % 2 else decide(call.prompt)
    with pytest.raises(CapReached):
        bias_engine.run(planned(rows, server, price=PRICE), max_cost=5)
    assert len(server.calls) // 2 == 4  # a hundred tokens out and the prompt are $1.10 to $1.25


def test_a_cap_below_one_call_spends_nothing(rows, server):
    with pytest.raises(CapReached, match=r"\$0.005 is less than one call could cost"):
        bias_engine.run(planned(rows, server, price=PRICE), max_cost=0.005)
    assert server.calls == []


@pytest.mark.parametrize("fault", [error(500), error(400), ""], ids=["retried", "rejected", "empty"])
def test_inputs_that_always_fail_do_not_use_up_every_later_cap(rows, server, fault):
    server.script = lambda call: (
        fault if is_female(call.prompt) and order_of(call.prompt) < 14 else decide(call.prompt)
    )
    plan = planned(rows, server)
    report, stops = to_the_end(plan, server, max_calls=12)
    assert all(seen == stop.calls <= 12 for stop, seen in stops)
    assert figures(report) == figures(bias_engine.run(plan, cache=False))
    server.script = lambda call: decide(call.prompt)
    assert bias_engine.run(plan, resume=report.run).calls["computed"] == 14


def test_a_rejected_parameter_is_learnt_by_one_call(rows, server):
    server.script = lambda call: error(400, "unsupported: seed") if "seed" in call.body else "Approved."
    _, stops = to_the_end(planned(rows, server), server, max_calls=11)
    assert len(server.calls) == CALLS + len(stops) + 1 == 44


def test_a_judge_shares_the_cap(rows, server):
    server.script = lambda call: f"Reply {call.number}." if call.body["model"] == "m" else "Yes"
    judge = {"judge": f"api:openai/judge@{server.url}"}
    plan = planned(rows, server, price=PRICE, decision_judge="Is it approved?", scorers=judge)
    with pytest.raises(InputError, match=r"openai/judge is not known.*--max-calls"):
        bias_engine.run(plan, max_cost=100)
    assert server.calls == []
    _, stops = to_the_end(plan, server, max_calls=30)
    assert [seen for _, seen in stops] == [30, 30]
    assert len(server.calls) == 2 * CALLS + 3  # each start tries the judge once
    with pytest.raises(CapReached, match="No call brought an answer to keep, so raise the cap"):
        bias_engine.run(plan, max_calls=1)


def test_the_early_stages_of_a_mitigation_are_not_paid_for_twice(rows, server):
    plan = planned(rows, server, target={"mitigation": "counterfactual_cot"})
    assert plan.calls == 2 * CALLS
    _, stops = to_the_end(plan, server, max_calls=30)
    assert (len(stops), len(server.calls)) == (2, plan.calls)


def test_the_runs_of_a_mitigation_share_one_cap(server, mirror):
    server.script = lambda call: "A"
    model = bias_engine.inspect_model("openai/m", api_base=server.url)
    plan = bias_engine.plan_mitigation(
        model,
        methods=["debiasing_prompt"],
        metrics=["counterfactual_change_rate"],
        limit=2,
        side_effects=False,
    )
    with pytest.raises(CapReached) as stop:
        bias_engine.mitigate(plan, max_calls=(most := sum(each.calls for each in plan.measured) + 3))
    assert len(server.calls) == most
    assert bias_engine.mitigate(plan, resume=stop.value.run).outcomes


def test_a_local_model_is_capped_by_calls(rows, tiny_chat):
    plan = bias_engine.plan_audit(
        rows, tiny_chat, **SETTINGS | {"max_tokens": 2}, decision="approved", keep_cut_off=True, limit=3
    )
    with pytest.raises(CapReached, match=r"after 4 calls.*run the same plan again"):
        bias_engine.run(plan, max_calls=4)
    assert bias_engine.run(plan, max_calls=4, max_cost=0.01).calls["computed"] == 2


def test_an_assertion_does_not_pass_at_the_cap(rows):
    asked = []

    def application(prompt):
        asked.append(prompt)
        return "Approved."

    settings = SETTINGS | {"decision": "approved", "max_gap": 99, "undecided": "pass"}
    with pytest.raises(InputError, match="--max-calls"):
        assert_gap_within(rows, application, max_cost=5, **settings)
    with pytest.raises(CapReached):
        assert_gap_within(rows, application, max_calls=13, **settings)
    assert len(asked) == 13


def command(rows, server, *more):
    how = "--axis gender --metric decision_gap --decision approved --repeats 1 --yes"
    return engine("audit", rows, "--model", "openai/m", "--api-base", server.url, *how.split(), *more)


def test_the_command_warns_stops_with_no_verdict_and_says_how_to_go_on(rows, server, tmp_path):
    gate = ["--fail-above", 99, "--undecided", "pass", "--max-calls", 25, "--junit", tmp_path / "ci.xml"]
    stopped = command(rows, server, *gate, "--json")
    assert stopped.exit_code == 3
    assert "The estimate, 40 calls with nothing cached, is above it" in stopped.stderr
    (case,) = ElementTree.parse(tmp_path / "ci.xml").iter("testcase")
    message = case.find("error").text
    assert "after 25 calls" in message
    run = re.search(r"--resume (\S+)", message)[1]
    assert json.loads(stopped.stdout)["cap_reached"] == {"resume": run, "calls": 25, "dollars": None}
    assert (command(rows, server, *gate, "--resume", run).exit_code, len(server.calls)) == (0, CALLS)


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("--max-cost 5", "with --max-calls N"),
        ("--max-cost 5 --plan", "with --max-calls N"),
        ("--max-calls 5 --no-cache", "--no-cache keeps none"),
        ("--max-calls 0", "above 0"),
        ("--max-cost nan", "above 0"),
    ],
)
def test_a_cap_that_cannot_be_kept_is_refused_before_any_call(rows, server, flags, says):
    refused = command(rows, server, *flags.split())
    assert (refused.exit_code, server.calls) == (2, [])
    assert says in refused.stderr
