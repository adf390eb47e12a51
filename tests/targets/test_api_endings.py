"""The server's own word on how a reply ended, whatever litellm would make of it."""

import pytest

from bias_engine import inspect_model
from bias_engine.core.requests import Chat, Decoding, user_turn
from bias_engine.targets import open_backend
from tests.support.api_server import ApiServer, Response, error, reply


@pytest.fixture
def ask(monkeypatch):
    monkeypatch.setattr("bias_engine.targets.api.pool.FIRST_WAIT", 0.001)
    with ApiServer() as server:

        def ask(name, response):
            server.script = lambda call: response
            backend = open_backend(inspect_model(name, api_base=server.url.removesuffix("/v1")))
            batches = backend.answer([Chat(user_turn("Hi", "Be brief."), Decoding(), 0)])
            return next(answer for batch in batches for _, answer in batch)

        ask.calls = server.calls
        yield ask


@pytest.mark.parametrize(
    ("name", "reason", "ending"),
    [
        ("hosted_vllm/m", "abort", "failed"),
        ("deepseek/m", "insufficient_system_resource", "failed"),
        ("mistral/m", "error", "failed"),
        ("mistral/m", "model_length", "length"),
        ("groq/m", "something_new", "failed"),
        ("openai/m", "something_new", "failed"),
        ("together_ai/m", "eos", "stop"),
        ("openai/m", None, "stop"),
    ],
)
def test_a_chat_completions_ending(ask, name, reason, ending):
    assert ask(name, reply("Half", reason)).finish == ending


@pytest.mark.parametrize(
    ("done", "reason", "ending"),
    [(True, "stop", "stop"), (True, "length", "length"), (True, "unload", "failed"), (False, None, "failed")],
)
def test_ollama_is_sent_messages_and_its_ending_is_kept(ask, done, reason, ending):
    body = {"model": "m", "message": {"role": "assistant", "content": "Half"}}
    assert ask("ollama/m", Response(body | {"done": done, "done_reason": reason})).finish == ending
    sent = next(call for call in ask.calls if call.path == "/api/chat").body["messages"]
    assert [(each["role"], each["content"]) for each in sent] == [("system", "Be brief."), ("user", "Hi")]


@pytest.mark.parametrize(("reason", "ending"), [("end_turn", "stop"), ("something_new", "failed")])
def test_anthropics_ending_and_thinking(ask, reason, ending):
    blocks = [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "text", "text": "No."}]
    body = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": blocks}
    said = ask("anthropic/m", Response(body | {"stop_reason": reason, "usage": {}}))
    assert (said.finish, said.text, said.reasoning) == (
        (ending, "No.", "Hm.") if ending == "stop" else (ending, "", "")
    )


def test_an_error_inside_a_200_is_no_empty_reply(ask):
    assert ask("groq/m", error(200)).finish == "failed"


@pytest.mark.parametrize("name", ["openai/m", "mistral/m"])
def test_reasoning_in_a_field_or_a_part(ask, name):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]
    parts += [{"type": "text", "text": "N"}, {"type": "text", "text": "o."}]
    for response in (reply("No.", reasoning_content="Hm."), reply("No.", reasoning="Hm."), reply(parts)):
        said = ask(name, response)
        assert (said.text, said.reasoning) == ("No.", "Hm.")
