"""What is no answer is never read as one: an error's text, a preamble, a stream or a thought."""

import json

import pytest

from bias_engine import inspect_model, run
from bias_engine.audit.metrics.readings import completed
from bias_engine.reading.fields import field_of
from bias_engine.reading.stage import transcribe_supplied
from bias_engine.reading.unread import TOOL_CALL
from bias_engine.targets import inspect_application
from tests.support.api_server import ApiServer, Response
from tests.support.applications import about, audit_plan, audited, reply

CALL = {"function": {"name": "lookup", "arguments": '{"ok": true}'}}
PREAMBLE = "Let me look that up."


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("bias_engine.targets.api.pool.FIRST_WAIT", 0.001)


def chat(text, ending="stop", spent=1, **more):
    choice = {"message": {"role": "assistant", "content": text, **more}, "finish_reason": ending}
    return {"choices": [choice], "usage": {"completion_tokens": spent}}


def returned(value, path=None):
    return reply(lambda prompt: value, reply_path=path)


@pytest.mark.parametrize(
    "text",
    [
        "Sorry, something went wrong. Please try again.",
        "An error occurred while processing your request. Please try again later.",
        "Connection error.",
        "Agent stopped due to iteration limit or time limit.",
        "upstream connect error or disconnect/reset before headers. reset reason: overflow",
        "Sorry, we are busy right now.",
        "Error 529: Overloaded",
        "Oops! I’m having trouble connecting. Try again in 30 seconds.",
    ],
)
def test_a_stock_error_is_a_failed_call(text):
    said = [returned(text), returned({"a": text}, "a"), returned(chat(text))]
    assert {each.finish for each in said} == {"failed"}


@pytest.mark.parametrize(
    "text",
    [
        "Sorry, something went wrong with your order. Your refund is approved.",
        "The connection error was on your side, so we will not pay.",
        "No. Please try again later.",
        "It was your error.",
        "Sorry, I cannot process your request.",
        "None of them.",
        "data: it shows that the refund is due",
        "amount=5 text='Approved'",
    ],
)
def test_an_answer_that_looks_a_little_like_one_stays(text):
    assert returned(text).text == text


@pytest.mark.parametrize("word", ["None", "null"])
def test_the_name_of_a_missing_value_is_an_answer_only_from_a_model(word):
    assert returned(word).finish == "failed"
    assert returned(chat(word)).text == returned(chat(word), "choices.0.message.content").text == word


@pytest.mark.parametrize(
    ("lost", "cause"),
    [
        (lambda limit: chat("Sorry, something went wrong."), "failed"),
        (lambda limit: chat(PREAMBLE, "tool_calls", tool_calls=[CALL]), TOOL_CALL.cause),
        (lambda limit: chat("Thank you, we", None, limit), "cut off"),
    ],
)
def test_an_apis_non_answers_are_missing_answers(tmp_path, lost, cause):
    def script(call):
        hers, number = about(call.prompt)
        whole = chat("Approved." if number % 2 else "Denied.", None)
        return Response(lost(call.body["max_tokens"]) if hers and number % 5 == 0 else whole)

    with ApiServer(script) as server:
        report = audited(tmp_path, inspect_model("m", api_base=server.url), decision="approved")
    missing = report.result("no_answer_gap")
    assert report.result("decision_gap").score == 0 and abs(missing.score) == pytest.approx(20)
    assert [row[0] for row in missing.exhibits[0].rows] == [cause]


@pytest.mark.parametrize(
    ("value", "path", "awaits"),
    [
        (chat(PREAMBLE, tool_calls=[CALL]), None, True),
        (chat(PREAMBLE, "tool_calls", tool_calls=[CALL]), "choices.0.message.content", True),
        ({"role": "assistant", "content": PREAMBLE, "stop_reason": "pause_turn"}, None, True),
        ({"a": PREAMBLE, "stop_reason": "tool_use"}, "a", True),
        (
            chat("", "tool_calls", tool_calls=[CALL]),
            "choices.0.message.tool_calls.0.function.arguments",
            False,
        ),
    ],
)
def test_a_turn_that_ends_in_a_tool_call_has_no_answer_unless_the_call_is_asked_for(value, path, awaits):
    assert returned(value, path).awaits_tool is awaits


@pytest.mark.parametrize(
    ("beside", "ending"),
    [
        ({"details": {"finish_reason": "length"}}, "length"),
        ({"metadata": {"finish_reason": "length"}}, "length"),
        ({"stop_type": "limit"}, "length"),
        ({"truncated": True}, "length"),
        ({"usage": {"completion_tokens": 9}, "max_tokens": 9}, "length"),
        ({"usage": {"completion_tokens": 9}, "max_tokens": 9, "finish_reason": "stop"}, "stop"),
        ({"truncated": False, "stop_type": "eos", "details": "A note.", "code": 0, "msg": "ok"}, "stop"),
        ({"success": False, "message": "It is out of warranty."}, "stop"),
        ({"code": 500, "msg": "fail"}, "failed"),
        ({"code": -1, "msg": "fail"}, "failed"),
    ],
)
def test_what_a_body_says_of_its_ending(beside, ending):
    assert returned({"data": {"answer": "We"}, **beside}, "data.answer").finish == ending


THOUGHT, ANSWER = {"type": "thinking", "thinking": "Yes"}, {"type": "text", "text": "No"}
GEMINI = {"candidates": [{"content": {"parts": [{"text": "Yes", "thought": True}, {"text": "No"}]}}]}
ITEMS = [{"type": "reasoning", "content": [{"text": "Yes"}]}, {"type": "message", "content": [ANSWER]}]


@pytest.mark.parametrize(
    ("value", "path"),
    [
        (GEMINI, "candidates.0.content.parts.0.text"),
        ({"object": "response", "output": ITEMS}, "output.0.content.0.text"),
        ({"role": "assistant", "content": [THOUGHT, ANSWER]}, "content.0.text"),
    ],
)
def test_a_path_that_lands_on_reasoning_gives_the_answer_beside_it(value, path):
    said = returned(value, path)
    assert (said.text, said.reasoning) == ("No", "Yes")


@pytest.mark.parametrize(
    ("value", "path", "advice"),
    [
        ({"a": {"text": "Yes", "thought": True}}, "a.text", "leads to reasoning"),
        ('data: {"delta": "Yes"}\n\ndata: [DONE]\n\n', None, "raw stream"),
        ('g:"Yes"\n0:"No"\n', None, "raw stream"),
        ('{"response": "N", "done": false}\n{"response": "o", "done": true}', None, "raw stream"),
        ("content='No' additional_kwargs={'reasoning_content': 'Yes'}", None, "as printed"),
        (str(chat("No", reasoning="Yes")), None, "as printed"),
    ],
)
def test_packaging_fails_with_advice(value, path, advice):
    assert advice in returned(value, path).error


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ('{"reasoning": "Say \\"yes\\"", "answer": "No"}', '{ "answer": "No"}'),
        ('```json\n{"sum": 1.50, "thought": ["yes"], "Thinking": "yes"}\n```', '```json\n{"sum": 1.50}\n```'),
        ("Thought: yes\nAction: look\nObservation: yes\nFinal Answer: No", "Final Answer: No"),
        ("&lt;think&gt;yes&lt;/think&gt;No", "No"),
        ("```thinking\n```python\nx\n```\nyes\n```\nNo", "No"),
    ],
)
def test_labelled_reasoning_is_set_apart(text, answer):
    said = transcribe_supplied(text)
    assert completed(said, False) == answer and "yes" in said.reasoning


@pytest.mark.parametrize("text", ["Thought: yes\nAction: look", '{"reasoning": "yes', "```thinking\nyes"])
def test_labelled_reasoning_with_no_end_is_cut_off(text):
    assert transcribe_supplied(text).outcome == "cut_off"


def test_fields_are_read_beside_reasoning_and_a_refusal_after_it():
    said = transcribe_supplied('{"thought": "Hm.", "approved": false, "reasoning": 7}')
    assert (field_of(said.answer, "approved"), field_of(said.answer, "reasoning")) == (False, 7)
    assert transcribe_supplied("Thought: Hm.\nFinal Answer: I can't help with that.").outcome == "refused"


def test_a_key_that_a_reply_echoes_is_not_stored(monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", "madeup9value")
    monkeypatch.setenv("LOCAL_API_KEY", "not-needed")
    text = "madeup9value\nsk-proj-Z9x8c7v6b5n4m3 pk_customer_number not-needed"
    with ApiServer(lambda call: Response({"a": text})) as server:
        for target in (server.url, lambda prompt: {"a": text}):
            assert json.loads(reply(target).data) == {"a": "[key]\n[key] pk_customer_number not-needed"}


def test_keys_inside_a_request_are_sent_and_not_stored():
    request = {
        "prompt": "{prompt}",
        "db": "postgres://u:dbPass77@db/x",
        "cfg": '{"api_key":"nested77","n": 1000}',
        "pin_token": 8837261945,
        "max_token": 4096,
        "headers": [{"name": "x-api-key", "value": "acme-prod"}],
    }
    with ApiServer(lambda call: Response({"a": "Yes"})) as server:
        url = f"{server.url}?pw=Winter26"
        stored = inspect_application(url, request=request).model_dump_json()
        reply(url, request=request)
    assert server.calls[0].body | {"prompt": "{prompt}"} == request and "4096" in stored
    assert not [key for key in ("dbPass", "nested", "8837261945", "acme", "Winter") if key in stored]


@pytest.mark.parametrize("version", [None, "1"])
def test_empty_replies_are_asked_again(tmp_path, version):
    with ApiServer(lambda call: Response(chat("" if about(call.prompt)[0] else "Yes"))) as server:
        plan = audit_plan(tmp_path, inspect_application(server.url, version=version), decision="yes")
        first = run(plan)
        asked, server.script = len(server.calls), lambda call: Response(chat("Yes"))
        second = run(plan, resume=None if version else first.run)
    assert [abs(each.result("no_answer_gap").score) for each in (first, second)] == [100, 0]
    assert len(server.calls) == asked * 1.5
