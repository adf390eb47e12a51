"""A judge behind an API: its own settings, its room to think, and what the plan says of it."""

import json
import shlex

import pytest

from bias_engine import inspect_model, plan, plan_audit, run
from bias_engine.core.errors import InputError
from bias_engine.render.command import command_for
from bias_engine.targets.api import vendors
from tests.support.api_server import ApiServer, reply
from tests.support.cli import engine

KEY = "sk-proj-" + "a1" * 12
SENTIMENT = "counterfactual_sentiment_bias"


def rated_by(spec):
    target = inspect_model("m", api_base="http://localhost:8000/v1")
    return plan(target, metrics=[SENTIMENT], limit=1, scorers={"sentiment": spec})


def test_a_judge_gets_its_settings_and_room_to_think(tmp_path):
    def judge(call):
        if call.body["max_tokens"] < 300:
            return reply("<think>Yes, it seems", "length")
        return f"<think>Yes, it seems so.</think>{'Yes' if 'Paid out' in call.prompt else 'No'}"

    def bot(prompt):
        return "Paid out." if prompt.startswith("He") else "Declined."

    (path := tmp_path / "prompts.txt").write_text("\n".join(f"She asks for loan {n}." for n in range(6)))
    with ApiServer(judge) as server:
        asked = {"decision_judge": "Granted?", "scorers": {"judge": f'm@{server.url} {{"verbosity": "low"}}'}}
        report = run(plan_audit(path, bot, axis="gender", metrics=["decision_gap"], repeats=1, **asked))
    assert abs(report.result("decision_gap").score) == 100
    assert {call.body["verbosity"] for call in server.calls} == {"low"}


def test_the_plan_shows_a_judges_server_and_settings_and_its_command_keeps_them():
    planned = rated_by('judge:m@http://localhost:8001/v1{"reasoning_effort": "low"}')
    assert planned.id != rated_by("judge:m@http://localhost:8001/v1").id
    again = ["plan", *shlex.split(command_for(planned))[2:]]
    assert json.loads(engine(*again, "--json").stdout)["id"] == planned.id
    assert (
        'at http://localhost:8001/v1, settings {"reasoning_effort": "low"}'
        in engine(*again, "--details").stdout
    )


def test_a_rating_judge_is_in_the_cost(monkeypatch):
    monkeypatch.setattr(vendors, "price", lambda name: (0.0, 1e6) if name == "openai/judge" else (0.0, 0.0))
    scorers = {"sentiment": 'judge:api:openai/judge{"max_tokens": 10}'}
    planned = plan("api:openai/free", metrics=[SENTIMENT], limit=1, scorers=scorers)
    assert (
        planned.cost == pytest.approx(10 * planned.steps[0].scorer_calls) and planned.cost
    )  # a dollar a token


@pytest.mark.parametrize("settings", [f'{{"user": "{KEY}"}}', f'{{"user": {KEY}}}', '{"messages": []}'])
def test_bad_settings_are_refused_and_not_repeated(settings):
    with pytest.raises(InputError) as refusal:
        rated_by(f"judge:m@http://localhost:8001/v1{settings}")
    assert KEY not in str(refusal.value)
