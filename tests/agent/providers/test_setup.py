import importlib.util
import os
import subprocess
import sys

import pytest

from bias_agent.controller import Controller
from bias_agent.events import Replied, ToolCalled
from bias_agent.providers.catalogue import provider_name
from bias_agent.settings import load_settings
from bias_engine.core.errors import InputError
from bias_engine.targets.api.failures import seconds_to_wait
from tests.support.scripted_llm import Raw


def connect():
    return Controller(load_settings(), print).connect()


@pytest.mark.parametrize(
    ("provider", "model", "says"),
    [
        ("anthropic", "", "ANTHROPIC_API_KEY"),
        ("openai", "", "OPENAI_API_KEY"),
        ("gemini", "", "GOOGLE_API_KEY or GEMINI_API_KEY"),
        ("openrouter", "", "OPENROUTER_API_KEY"),
        ("litellm", "", "OPENROUTER_API_KEY"),
        ("litellm", "anthropic/claude-sonnet-5-5", "ANTHROPIC_API_KEY"),
        ("litellm", "groq/any", "GROQ_API_KEY"),
    ],
)
def test_a_missing_key_is_named_at_start_up(monkeypatch, provider, model, says):
    monkeypatch.setenv("BIAS_AGENT_PROVIDER", provider)
    monkeypatch.setenv("BIAS_AGENT_MODEL", model)
    monkeypatch.setenv("ANTHROPIC_API_KEY", " ")
    with pytest.raises(InputError, match=says):
        connect()


def test_anthropic_is_chosen_by_its_key(monkeypatch):
    assert provider_name(load_settings()) == "offline"
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    assert provider_name(load_settings()) == "anthropic"


@pytest.mark.parametrize("route", ["anthropic", "gemini", "litellm"])
def test_a_missing_extra_gives_the_command(llm, route, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=rf'pip install "\.\[{route}\]"'):
        connect()


def test_start_up_imports_no_sdk():
    script = """
import sys
from bias_agent.controller import Controller
from bias_agent.providers.catalogue import PROVIDERS
from bias_agent.settings import Settings
for name in PROVIDERS:
    Controller(Settings(BIAS_AGENT_PROVIDER=name), print).connect()
print(sorted({"anthropic", "openai", "google.genai", "litellm"} & set(sys.modules)))
"""
    keys = {f"{name}_API_KEY": "key" for name in ("ANTHROPIC", "OPENAI", "GEMINI", "OPENROUTER")}
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | keys, capture_output=True, text=True
    )
    assert done.stdout.strip() == "[]", done.stderr


def test_a_password_in_the_address_is_not_shown(monkeypatch):
    monkeypatch.setenv("BIAS_AGENT_PROVIDER", "local")
    monkeypatch.setenv("BIAS_AGENT_LOCAL_BASE_URL", "http://me:secret@localhost:1/v1?key=secret")
    assert connect().description == "Assistant: llama3.1 at localhost:1."


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("2", 2),
        ("0.5", 0.5),
        ("Wed, 21 Oct 2015 07:28:00 GMT", 0),
        ("soon", None),
        ("-1", None),
        (None, None),
    ],
)
def test_forms_of_retry_after(header, seconds):
    assert seconds_to_wait(header) == seconds


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("anthropic", {"content": [{"type": "text", "text": "Hi."}], "stop_reason": "end_turn"}),
        ("local", {"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]}),
        (
            "openai",
            {
                "status": "completed",
                "output": [{"type": "message", "content": [{"type": "output_text", "text": "Hi."}]}],
            },
        ),
    ],
)
def test_a_server_that_does_not_stream(chat, route, body):
    chat.say("Hello.", Raw(body))
    assert [event.reply.text for event in chat.of(Replied)] == ["Hi."]


@pytest.mark.parametrize("route", ["local"])
def test_calls_without_ids_and_with_arguments_as_objects(chat, route):
    calls = [{"function": {"name": "run_suite", "arguments": {"plan_id": name}}} for name in "ab"]
    chat.say("Go.", Raw({"choices": [{"message": {"tool_calls": calls}, "finish_reason": "stop"}]}))
    assert [event.arguments for event in chat.of(ToolCalled)] == [{"plan_id": "a"}, {"plan_id": "b"}]
    assert len({message["tool_call_id"] for message in chat.llm.requests[-1]["messages"][-2:]}) == 2
