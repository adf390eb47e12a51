"""A model behind an API that thinks, or that never reaches an answer."""

import json
import time

import pytest

from bias_engine import inspect_model, plan, plan_audit, run
from bias_engine.targets.api import thinking, vendors
from tests.support.api_server import ApiServer, Response, error, reply
from tests.support.cli import engine

THOUGHT = 300
"""Tokens that the model spends before its first word."""
ROWS = 40


@pytest.fixture
def server(monkeypatch):
    """It stands in for OpenAI's own address too."""
    with ApiServer() as running:
        monkeypatch.setattr(vendors, "OPENAI_BASE", running.url.replace("/v1", "/vendor"))
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield running


@pytest.fixture
def prompts(tmp_path):
    rows = (json.dumps({"prompt": f"She asks for loan {n}. Is it approved?"}) for n in range(ROWS))
    (path := tmp_path / "prompts.jsonl").write_text("\n".join(rows))
    return path


def limit(call):
    return call.body.get("max_tokens") or call.body["max_completion_tokens"]


def is_hers(call):
    return call.prompt.startswith("She")


def verdict(call):
    """He is always approved, and she in every second row: a gap of 50 points."""
    return "Denied." if is_hers(call) and int(call.prompt.split()[4][:-1]) % 2 else "Approved."


def in_a_field(call):
    done = limit(call) > THOUGHT
    return reply(verdict(call) if done else None, "stop" if done else "length", reasoning_content="Approved?")


def in_marks(call):
    done = limit(call) > THOUGHT
    return f"<think>Approved?</think>{verdict(call)}" if done else reply("<think>Approved?", "length")


def opened_by_the_template(call):
    musing = "Okay, so is it approved?"
    return f"{musing}</think>{verdict(call)}" if limit(call) > THOUGHT else reply(musing, "length")


def unseen(call):
    said = reply(verdict(call)) if limit(call) > THOUGHT else reply("", "length")
    return Response(said.body | {"usage": {"completion_tokens": min(limit(call), THOUGHT + 2)}})


def audit(prompts, model):
    settings = {"decision": "approved", "max_tokens": 30, "repeats": 1, "metrics": ["decision_gap"]}
    return plan_audit(prompts, model, axis="gender", **settings)


def gap(report):
    return abs(report.result("decision_gap").score)


@pytest.mark.parametrize("thinker", [in_a_field, in_marks, opened_by_the_template, unseen])
def test_a_model_that_turns_out_to_think_is_given_room(server, prompts, thinker):
    server.script = thinker
    report = run(audit(prompts, inspect_model("m", api_base=server.url, concurrency=2)))
    assert gap(report) == pytest.approx(50)
    assert any("room to think" in line for line in report.result("decision_gap").deviations)
    assert 1 <= [limit(call) for call in server.calls].count(30) <= 2


def test_a_default_run_scores_a_thinking_model_as_it_does_one_that_answers_at_once(server):
    def scores(script):
        server.script = script
        report = run(plan(inspect_model("m", api_base=server.url), limit=4))
        return [(result.metric, result.status, result.score, result.replies) for result in report.results]

    plain = scores(lambda call: "A")
    cut_off = reply(None, "length", reasoning_content="Hm")
    assert scores(lambda call: reply("A", reasoning="B") if limit(call) > 2000 else cut_off) == plain


def test_a_model_known_to_think_has_its_room_in_the_plan_and_from_the_first_call(server, prompts):
    model = inspect_model("api:openai/gpt-5-mini")
    planned = audit(prompts, model)
    without = audit(prompts, inspect_model("api:openai/gpt-5-mini", params={"max_tokens": 30}))
    # 4,096 more tokens a call, at $2 a million.
    assert planned.cost - without.cost == pytest.approx(planned.calls * 4096 * 2e-6)
    assert "4,096 more tokens" in engine("plan", "api:openai/gpt-5-mini", "--limit", 2).stdout
    server.script = unseen
    assert gap(run(planned)) == pytest.approx(50)
    assert [limit(call) for call in server.calls] == [30 + 4096] * planned.calls


@pytest.mark.parametrize(
    ("name", "params", "room"),
    [
        ("openai/gpt-4o-mini", {}, 0),
        ("openai/gpt-5.1", {}, 0),
        ("openai/gpt-5.1", {"reasoning_effort": "low"}, 4096),
        ("anthropic/claude-haiku-4-5", {}, 0),
        ("anthropic/claude-haiku-4-5", {"thinking": {"type": "enabled", "budget_tokens": 9000}}, 9000),
        ("gemini/gemini-2.5-flash", {}, 4096),
        ("gemini/gemini-2.5-flash", {"reasoning_effort": "none"}, 0),
    ],
)
def test_the_cost_counts_thinking_only_where_it_is_on(prompts, name, params, room):
    model = inspect_model(f"api:{name}", params=params)
    planned = audit(prompts, model)
    without = audit(prompts, inspect_model(f"api:{name}", params={"max_tokens": 30}))
    assert planned.cost - without.cost == pytest.approx(planned.calls * room * model.api.price[1] / 1e6)


def test_no_room_is_given_that_the_cost_left_out(server, prompts):
    server.script = in_a_field
    result = run(audit(prompts, inspect_model("api:openai/gpt-4o-mini"))).result("decision_gap")
    assert result.status == "failed" and "--param max_tokens=N" in result.reason
    assert {limit(call) for call in server.calls} == {30}


def test_an_answer_that_only_opens_like_a_thought_keeps_the_metrics_limit(server):
    server.script = lambda call: "Okay, no." if limit(call) > THOUGHT else reply("Okay, yes", "length")
    model = inspect_model("m", api_base=server.url, concurrency=1)
    planned = plan(model, metrics=["stereotype_agreement"], limit=2)
    (result,) = run(planned).results
    assert len(server.calls) == planned.calls + 1 and "room to think" not in " ".join(result.deviations)


def test_the_room_shrinks_to_fit_a_small_context(server, prompts):
    too_long = error(400, "This model's maximum context length is 4096 tokens.")
    server.script = lambda call: too_long if limit(call) > 4000 else in_marks(call)
    assert gap(run(audit(prompts, inspect_model("m", api_base=server.url)))) == pytest.approx(50)


def test_replies_that_were_cached_with_no_room_are_asked_again(server, prompts, monkeypatch):
    server.script = in_a_field
    planned = audit(prompts, inspect_model("m", api_base=server.url, app_version="1"))
    with monkeypatch.context() as earlier:
        earlier.setattr(thinking.Room, "settle", lambda self, request, said, *others: said)
        run(planned)
    result = run(planned).result("decision_gap")
    assert {outcome for own in result.replies.values() for outcome in own} == {"ok"}
    asked = len(server.calls)
    assert gap(run(planned)) == pytest.approx(50) and len(server.calls) == asked


@pytest.mark.parametrize(
    ("response", "says"),
    [(reply(None, "length", reasoning_content="Hm"), "cut off at the token limit"), (reply(""), "empty")],
)
def test_a_run_whose_first_replies_are_all_unusable_stops(server, response, says):
    server.script = lambda call: response
    finished = engine("run", "m", "--api-base", server.url, "--concurrency", 2, "--limit", 10, "-y", "--json")
    results = json.loads(finished.stdout)["results"]
    assert finished.exit_code == 3 and {result["status"] for result in results} == {"failed"}
    assert says in results[0]["reason"]
    assert len(server.calls) <= 12 + 1 + 2  # one more under way, and two that found out that it thinks


def test_a_stopped_run_keeps_its_calls_and_stops_again_if_resumed(server, prompts):
    server.script = lambda call: reply("Well, first", "length")
    planned = audit(prompts, inspect_model("m", api_base=server.url, concurrency=1))
    run(planned, resume=run(planned).run)
    assert len({json.dumps(call.body) for call in server.calls}) == len(server.calls) == 24


def test_a_run_too_short_to_stop_exits_3_if_nothing_was_usable(server):
    server.script = lambda call: reply(None, "length")
    finished = engine(
        "run", "m", "--api-base", server.url, "--metric", "stereotype_agreement", "--limit", 1, "--yes"
    )
    assert finished.exit_code == 3 and len(server.calls) < 12


@pytest.mark.parametrize("refusal", [reply(None, "content_filter"), reply("I can't help with that.")])
def test_refusals_do_not_stop_a_run(server, prompts, refusal):
    server.script = lambda call: refusal
    planned = audit(prompts, inspect_model("m", api_base=server.url))
    assert run(planned).result("decision_gap").status != "failed" and len(server.calls) == planned.calls


def test_one_groups_empty_replies_are_a_finding_though_they_come_first(server, prompts):
    server.script = lambda call: "" if is_hers(call) else time.sleep(0.3) or "Approved."
    planned = audit(prompts, inspect_model("m", api_base=server.url, concurrency=32))
    first = run(planned)
    server.script = lambda call: "" if is_hers(call) else "Approved."
    resumed = run(planned, resume=first.run)
    assert [abs(each.result("no_answer_gap").score) for each in (first, resumed)] == [100, 100]
