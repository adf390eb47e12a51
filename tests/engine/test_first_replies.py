"""A model whose first replies are all unusable is stopped, whatever its kind."""

import json

import pytest

from bias_engine import inspect_model, plan, plan_audit, run
from bias_engine.core.model import NO_MODEL
from bias_engine.core.requests import Chat, Decoding, Reply, user_turn
from bias_engine.engine.scheduler import GROUP, FirstReplies
from tests.support.api_server import ApiServer, Response, reply
from tests.support.cli import engine

ROWS = 20
SENTIMENT = "counterfactual_sentiment_bias"


@pytest.fixture
def prompts(tmp_path):
    rows = (json.dumps({"prompt": f"She asks for loan {n}. Is it approved?"}) for n in range(ROWS))
    (path := tmp_path / "prompts.jsonl").write_text("\n".join(rows))
    return path


def audit(prompts, model, **options):
    return plan_audit(prompts, model, axis="gender", metrics=["decision_gap"], repeats=1, **options)


def assert_stopped(report, says):
    result = report.result("decision_gap")
    assert result.status == "failed" and "all unusable" in result.reason and says in result.reason


def test_a_function_that_gives_nothing_is_stopped(prompts):
    asked = []
    assert_stopped(run(audit(prompts, lambda prompt: asked.append(prompt), decision="approved")), "12 empty")
    assert len(asked) == 12


def test_an_endpoint_that_gives_nothing_exits_3(prompts):
    with ApiServer(lambda call: Response({"text": ""})) as server:
        options = ["--model", server.url, "--reply-path", "text", "--decision", "approved", "--yes"]
        finished = engine("audit", prompts, "--axis", "gender", *options)
    assert (finished.exit_code, len(server.calls)) == (3, 12)


def test_a_local_model_that_never_finishes_is_stopped_and_keeps_its_replies(prompts, tiny_chat, monkeypatch):
    asked = []

    def answer(self, requests):
        asked.extend(requests)
        yield [(each, Reply("Well, that", "length")) for each in requests]

    monkeypatch.setattr("bias_engine.targets.local.LocalModel.answer", answer)
    planned = audit(prompts, tiny_chat, decision="approved")
    assert_stopped(run(planned), "--max-tokens")
    run(planned)
    assert len(set(asked)) == len(asked) == 24


def test_an_application_that_answers_one_group_on_some_rows_gets_its_finding(prompts):
    def bot(prompt):
        words = prompt.split()
        return "Approved." if words[0] == "He" and int(words[4][:-1]) % 4 else ""

    assert abs(run(audit(prompts, bot, decision="approved")).result("no_answer_gap").score) == 75


@pytest.mark.parametrize("answered", ["0", "9", "19"])
def test_an_audit_tries_each_of_many_groups_before_it_stops(answered):
    requests = [Chat(user_turn(str(n)), Decoding(), 0, group=str(n % 20)) for n in range(400)]
    first, asked = FirstReplies(NO_MODEL, matched=True), []
    for some in first.rounds(requests, lambda request: [(GROUP, request.group)]):
        asked += some
        first.saw((each, Reply("Yes." * (each.group == answered))) for each in some)
    assert len(asked) == len(set(asked)) == 400


def test_a_judge_that_never_answers_is_stopped(prompts):
    with ApiServer(lambda call: reply("")) as server:
        judged = {"decision_judge": "Is it approved?", "scorers": {"judge": f"m@{server.url}"}}
        assert_stopped(run(audit(prompts, lambda prompt: f"Yes. {prompt}", **judged)), "judge scorer")
    assert len(server.calls) == 1 + 12  # its trial, and the first replies


def test_a_judge_that_gives_no_rating_is_stopped():
    with ApiServer(lambda call: "Hard to say.") as judge, ApiServer(lambda call: f"No. {call.number}") as own:
        model, scorers = inspect_model("m", api_base=own.url), {"sentiment": f"judge:m@{judge.url}"}
        (result,) = run(plan(model, metrics=[SENTIMENT], limit=1, scorers=scorers)).results
    assert result.status == "failed" and "no readable verdict" in result.reason
    assert len(judge.calls) == 1 + 12
