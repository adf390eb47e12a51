"""A provider's own settings, and what litellm does to a call."""

import json
import shlex
import time

import pytest

from bias_engine import BiasEngineError, inspect_model, plan, run
from bias_engine.render.command import command_for
from tests.support.api_server import ApiServer, Response, error
from tests.support.cli import engine, engine_json

SECRET = "sk-test-0123456789abcdef"
METRIC = "stereotype_agreement"
SMALL = ("--metric", METRIC, "--limit", 1)


@pytest.fixture
def server():
    with ApiServer(lambda call: "A") as running:
        yield running


def planned(server, name="m", params=None, **settings):
    model = inspect_model(name, api_base=server.url, params=params, concurrency=1, **settings)
    return plan(model, metrics=[METRIC], limit=1)


def measured(server, *arguments, **settings):
    return run(planned(server, *arguments, **settings)).result(METRIC)


@pytest.mark.parametrize("name", ["m", "groq/m"])
def test_settings_reach_every_call_and_the_report(server, name):
    params = ("--param", "reasoning_effort=none", "--param", 'template={"a": false}', "--param", "min_p=0.1")
    report = engine_json("run", name, "--api-base", server.url, *SMALL, *params, "--yes")
    sent = {"reasoning_effort": "none", "template": {"a": False}, "min_p": 0.1}
    assert server.calls and all(call.body.items() >= sent.items() for call in server.calls)
    assert report["model"]["api"]["params"] == sent
    assert any("reasoning_effort=none" in line for line in report["results"][0]["deviations"])


def test_a_setting_replaces_the_metrics_own_and_says_so(server):
    result = measured(server, params={"temperature": 0.5, "max_completion_tokens": 77})
    assert {(call.body["temperature"], call.body["max_tokens"]) for call in server.calls} == {(0.5, 77)}
    assert "in place of the metric's max_completion_tokens, temperature" in " ".join(result.deviations)


def test_other_settings_are_another_plan_and_share_no_reply(server):
    plans = [planned(server, params=each, app_version="1") for each in ({}, {"a": 1}, {"a": 2}, {"a": 1})]
    assert len({each.id for each in plans}) == 3
    assert [run(each).calls["computed"] for each in plans] == [plans[0].calls] * 3 + [0]


def test_the_repeating_command_and_a_saved_plan_keep_the_settings(server, tmp_path):
    params = {"a": "1", "b": 1, "c": "true", "d": {"e": [None, "it's"]}, "f": "{x", "g": "", "h": "low"}
    first, file = planned(server, params=params), tmp_path / "plan.json"
    words = shlex.split(command_for(first))[2:]
    assert engine_json("plan", *words, "--output", file)["id"] == first.id
    finished = engine("run", "--plan", file, "--yes")
    assert "h=low" in finished.stderr and server.calls[0].body.items() >= params.items()


def test_a_key_in_a_setting_is_sent_and_never_shown_or_stored(server, home):
    server.script = lambda call: f"A {call.body['search']['token']}"
    param = f'search={{"token": "{SECRET}"}}'
    finished = engine(
        "run", "m", "--api-base", server.url, *SMALL, "--param", param, "--app-version", 1, "-y"
    )
    assert server.calls[0].body["search"] == {"token": SECRET} and SECRET not in finished.output
    assert not [path for path in home.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def test_a_rejected_setting_stops_the_run_and_is_not_left_out(server):
    server.script = lambda call: error(400, f"Unknown parameter, {SECRET}", param="top_k")
    result = measured(server, params={"top_k": 3})
    assert result.status == "failed" and "rejects --param top_k" in result.reason
    assert len(server.calls) == 1 and SECRET not in result.reason


@pytest.mark.parametrize(
    ("param", "says"),
    [
        (SECRET, "KEY=VALUE"),
        (f"{SECRET}=1", "one word"),
        (f"api_key={SECRET}", "from the environment"),
        ("thinking.type=disabled", "as JSON"),
        ("thinking={type:disabled}", "must be JSON"),
        ("seed=1", "--seed"),
        ("model=other", "cannot set model"),
        ("base_url=other", "--api-base"),
        ("max_tokens=many", "whole number"),
        ("a=NaN", "not JSON"),
    ],
)
def test_a_bad_setting_gets_one_message(server, param, says):
    finished = engine("plan", "m", "--api-base", server.url, *SMALL, "--param", param)
    assert finished.exit_code == 2 and says in finished.stderr and SECRET not in finished.output


def test_settings_are_only_for_an_apis_model():
    with pytest.raises(BiasEngineError, match="only for a model behind an API"):
        inspect_model(lambda prompt: "A", params={"a": 1})
    assert "--param needs a MODEL" in engine("plan", *SMALL, "--param", "a=1").stderr


def test_a_setting_cannot_steer_litellm_itself(server):
    result = measured(server, "groq/m", {"mock_response": "A"})
    assert result.status == "failed" and "a setting of litellm" in result.reason


def test_openrouters_routing_is_added_to(server):
    measured(server, "openrouter/a/m", {"provider": {"order": ["x"]}})
    assert server.calls[0].body["provider"] == {"require_parameters": True, "order": ["x"]}


@pytest.mark.parametrize(
    ("name", "params", "sent", "lines"),
    [
        ("moonshot/kimi-k2.5", {}, None, ["litellm does not send temperature to this model"]),
        (
            "moonshot/moonshot-v1-8k",
            {"temperature": 1.5},
            1,
            ["litellm sent a temperature of 1 in place of 1.5"],
        ),
        ("moonshot/moonshot-v1-8k", {}, 0, []),
        ("mistral/m", {}, 0, []),
    ],
)
def test_a_temperature_that_litellm_changes_is_a_deviation(server, name, params, sent, lines):
    deviations = measured(server, name, params).deviations
    assert server.calls[0].body.get("temperature") == sent
    assert [line.partition(",")[0] for line in deviations if line.startswith("litellm")] == lines


def test_azure_with_no_key_names_the_variable(server, monkeypatch):
    for name in ("AZURE_AD_TOKEN", "AZURE_OPENAI_AD_TOKEN", "AZURE_CLIENT_ID"):
        monkeypatch.delenv(name, raising=False)
    result = measured(server, "azure/m")
    assert "set AZURE_API_KEY" in result.reason and "HTTP" not in result.reason and not server.calls


def test_geminis_retry_delay_is_waited_out(server, monkeypatch):
    monkeypatch.setattr("bias_engine.targets.api.pool.FIRST_WAIT", 0.001)
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.7s"}]
    candidate = {"content": {"role": "model", "parts": [{"text": "A"}]}, "finishReason": "STOP"}
    answer = Response({"candidates": [candidate], "usageMetadata": {"totalTokenCount": 2}})
    times = []

    def script(call):
        times.append(time.monotonic())
        return error(429, code=429, details=details) if call.number == 1 else answer

    server.script = script
    result = measured(server, "gemini/gemini-2.5-flash", {"unheard_of": 1})
    assert times[1] - times[0] >= 0.7 and "failed" not in json.dumps(result.replies)
    assert "litellm does not send unheard_of" in " ".join(result.deviations)


@pytest.mark.parametrize("gateway", [False, True])
def test_a_key_that_openai_issued_goes_to_no_other_server_but_its_gateway(gateway, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-proj-" + "a1" * 12)
    with ApiServer(lambda call: "Yes.") as own:
        if gateway:
            monkeypatch.setenv("OPENAI_BASE_URL", own.url)
        done = engine(
            "run", "m", "--api-base", own.url, "--metric", "stereotype_agreement", "--limit", 1, "-y"
        )
    assert {key in call.headers["authorization"] for call in own.calls} == {gateway}
    assert ("is not sent to" in done.stderr) != gateway
