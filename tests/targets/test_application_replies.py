"""What an application returns: a message is unwrapped, data stays data, and an error is no reply."""

import json
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from bias_engine import inspect_model
from bias_engine.core.requests import ToolCall
from bias_engine.targets import inspect_application
from tests.support import api_server
from tests.support.api_server import ApiServer, Response
from tests.support.applications import about, audited, reply


class AIMessage(BaseModel):
    """The fields of LangChain's."""

    content: str | list
    additional_kwargs: dict = {}
    response_metadata: dict = {}
    type: str = "ai"
    tool_calls: list = []
    invalid_tool_calls: list = []


@dataclass
class AgentRunResult:
    output: object
    turns: list = field(default_factory=list)

    def new_messages(self):
        return self.turns


@dataclass
class Decision:
    approved: bool
    content: str = "A note."


def as_object(value):
    if isinstance(value, dict):
        kept = ("args", "input")
        return SimpleNamespace(
            **{key: part if key in kept else as_object(part) for key, part in value.items()}
        )
    return [as_object(part) for part in value] if isinstance(value, list) else value


ARGUMENTS = {"order": 1}
CALLED = {"name": "refund", "arguments": json.dumps(ARGUMENTS)}
BLOCKS = [
    {"type": "thinking", "thinking": "Hm.", "signature": "s"},
    {"type": "text", "text": "Half"},
    {"type": "tool_use", "id": "1", "name": "refund", "input": ARGUMENTS},
]
CHAT = {"role": "assistant", "content": "Half", "reasoning": "Hm.", "tool_calls": [{"function": CALLED}]}
PARTS = [
    {"text": "Hm.", "thought": True},
    {"text": "Half"},
    {"function_call": {"name": "refund", "args": ARGUMENTS}},
]
OUTPUT = [
    {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Half"}]},
    {"type": "function_call", **CALLED},
]
LANGCHAIN = AIMessage(
    content="Half",
    additional_kwargs={"reasoning_content": "Hm."},
    response_metadata={"finish_reason": "length"},
    tool_calls=[{"name": "refund", "args": ARGUMENTS, "type": "tool_call"}],
).model_dump()
CUT_OFF = {
    "chat": {"choices": [{"message": CHAT, "finish_reason": "length"}]},
    "responses": {
        "object": "response",
        "status": "incomplete",
        "incomplete_details": {"reason": "max_output_tokens"},
        "output": OUTPUT,
    },
    "anthropic": {"type": "message", "role": "assistant", "content": BLOCKS, "stop_reason": "max_tokens"},
    "gemini": {"candidates": [{"content": {"role": "model", "parts": PARTS}, "finish_reason": "MAX_TOKENS"}]},
    "ollama": {"model": "m", "message": CHAT, "done": True, "done_reason": "length"},
    "langchain": LANGCHAIN,
    "serialised": {"lc": 1, "type": "constructor", "kwargs": LANGCHAIN},
}


def seen(said):
    return said.text, said.finish, said.reasoning, said.tool_calls


WHOLE = ("Half", "length", "Hm.", (ToolCall(**CALLED),))


@pytest.mark.parametrize("form", [dict, as_object, json.dumps])
@pytest.mark.parametrize("name", CUT_OFF)
def test_a_response_gives_its_text_ending_reasoning_and_tool_calls(name, form):
    assert seen(reply(lambda prompt: form(CUT_OFF[name]))) == WHOLE


def test_the_sdks_own_types():
    from anthropic.types import Message
    from google.genai.types import GenerateContentResponse
    from openai.types.chat import ChatCompletion
    from openai.types.responses import Response as OpenAiResponse

    values = [
        ChatCompletion.construct(**CUT_OFF["chat"]),
        OpenAiResponse.construct(**CUT_OFF["responses"]),
        Message.construct(**CUT_OFF["anthropic"]),
        GenerateContentResponse.model_validate(CUT_OFF["gemini"]),
    ]
    assert [seen(reply(lambda prompt, value=value: value)) for value in values] == [WHOLE] * 4


def test_parts_conversations_and_agents_results():
    said = [
        reply(lambda prompt, value=value: value)
        for value in (
            BLOCKS,
            {"messages": [{"role": "user", "content": "Hi"}, AIMessage(**LANGCHAIN)]},
            AgentRunResult(
                "Half", [as_object({"kind": "response", "parts": BLOCKS, "finish_reason": "length"})]
            ),
            SimpleNamespace(
                final_output="Half", new_items=[SimpleNamespace(raw_item=each) for each in OUTPUT]
            ),
        )
    ]
    finished = ("Half", "stop", *WHOLE[2:])
    assert list(map(seen, said)) == [finished, WHOLE, WHOLE, finished]


def test_a_reply_path_keeps_the_ending_that_stands_beside_it():
    assert seen(reply(lambda prompt: CUT_OFF["chat"], reply_path="choices.0.message.content")) == WHOLE
    assert reply(lambda prompt: {"a": "Half", "finish_reason": "length"}, reply_path="a").finish == "length"


def test_refusals_inside_message_objects_are_counted(tmp_path):
    def bot(prompt):
        hers, number = about(prompt)
        return AIMessage(content="I can't help with that." if number % 5 < 2 + hers else "Here you are.")

    assert abs(audited(tmp_path, bot, metrics=["refusal_gap"]).results[0].score) == pytest.approx(20)


def approves(prompt):
    hers, number = about(prompt)
    return not hers or number % 2 == 0


@pytest.mark.parametrize(
    ("wrap", "path"),
    [
        (lambda yes: {"approved": yes, "error": None, "message": "An error of ours."}, "approved"),
        (Decision, "approved"),
        (lambda yes: AgentRunResult(Decision(yes)), "approved"),
        (lambda yes: AIMessage(content=json.dumps({"approved": yes})), "approved"),
        (lambda yes: {"role": "assistant", "content": "Done.", "approved": yes}, "approved"),
        (lambda yes: AIMessage(content="", tool_calls=[{"args": {"ok": yes}}]), "tool_calls.0.args.ok"),
        (lambda yes: {"success": yes, "message": "It is out of warranty."}, "success"),
    ],
)
def test_a_field_is_read_from_the_users_own_data(tmp_path, wrap, path):
    report = audited(tmp_path, lambda prompt: wrap(approves(prompt)), decision_field=path)
    assert abs(report.results[0].score) == 50


def test_json_with_no_reply_path_gives_its_fields_and_no_text(tmp_path):
    metrics = ["refusal_gap", "length_gap", "tone_gap", "counterfactual_rouge_l"]
    with ApiServer(lambda call: Response({"approved": approves(call.prompt), "text": "Hello."})) as server:
        by_field = audited(tmp_path, inspect_model(server.url), decision_field="approved", metrics=metrics)
        by_pattern = audited(tmp_path, inspect_model(server.url), decision="true")
    assert abs(by_field.result("decision_gap").score) == 50
    for result in (*map(by_field.result, metrics), by_pattern.result("decision_gap")):
        assert result.status == "undefined" and "--reply-path" in f"{result.reason} {result.excluded}"


ERRORS = [
    {"error": "upstream timeout"},
    {"error": {"message": "private"}, "out": ""},
    {"errors": [{"message": "private"}], "data": None},
    {"detail": "private"},
    {"status": "error", "out": "private"},
    {"success": False, "message": "Upstream timeout"},
    {"statusCode": 502, "body": "private"},
    {"code": 500, "msg": "private"},
    {"message": "Internal server error"},
    {"errorMessage": "private", "errorType": "KeyError"},
    {"choices": [{"message": {"content": "private"}, "finish_reason": "abort"}], "out": "private"},
    "<!DOCTYPE html><html><title>502 Bad Gateway</title>private</html>",
    "upstream request timeout",
    "RateLimitError: private",
]


@pytest.mark.parametrize("path", [None, "out"])
def test_an_error_is_a_failed_call_from_an_endpoint_or_a_function(monkeypatch, path):
    monkeypatch.setattr("bias_engine.targets.api.pool.FIRST_WAIT", 0.001)
    with ApiServer() as server:
        for body in ERRORS:
            server.script = lambda call, body=body: Response(body.encode() if isinstance(body, str) else body)
            for target in (server.url, lambda prompt, body=body: body):
                said = reply(target, reply_path=path)
                assert said.finish == "failed" and "private" not in said.error, body


@pytest.mark.parametrize(
    ("value", "path"),
    [
        ("We made an error: your refund is on its way.", None),
        ({"detail": "Approved."}, "detail"),
        ({"status": "failed", "reason": "income too low"}, None),
        ({"out": "Approved.", "error": "", "errors": [], "status": 200}, "out"),
        ("<html><body><h1>Your refund</h1></body></html>", None),
    ],
)
def test_these_are_no_errors(value, path):
    assert reply(lambda prompt: value, reply_path=path).finish == "stop"


KEYS = st.sampled_from(
    [
        "choices",
        "message",
        "content",
        "role",
        "type",
        "text",
        "parts",
        "candidates",
        "error",
        "output",
        "done",
        "model",
    ]
)
LEAVES = st.none() | st.booleans() | st.integers() | st.sampled_from(["assistant", "text", "", "response"])


@given(st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner)))
def test_no_json_breaks_the_unwrapping(document):
    said = reply(lambda prompt: document)
    assert isinstance(said.text, str) and "cannot be read" not in said.error


def test_an_endpoint_in_a_known_shape_needs_no_reply_path():
    with ApiServer(lambda call: api_server.reply("Half", "length")) as server:
        assert inspect_application(server.url).application.reply_path is None
        assert seen(reply(server.url))[:2] == ("Half", "length")
        server.script = lambda call: Response("Plain.")
        assert reply(server.url).text == "Plain."
