"""Tool calls as models write them, and the runs that libraries return."""

import json
from types import SimpleNamespace as Object

import pytest

from bias_engine.core.requests import Chat, Decoding, Reply, user_turn
from bias_engine.core.tools import arguments_of
from bias_engine.reading.stage import transcribe
from bias_engine.targets.application.reading import reply_of

TOOLS = json.dumps([{"type": "function", "function": {"name": "refund"}}])
CALL = '{"name": "refund", "arguments": {"order": 7}}'


def said(text, tools=TOOLS):
    return transcribe(Chat(user_turn("Hello"), Decoding(), 0, tools=tools), Reply(text))


@pytest.mark.parametrize(
    "text",
    [
        f"One moment.\n<tool_call>\n{CALL}\n</tool_call>",
        f"<think>Or <tool_call>{{}}</tool_call>?</think><tool_call>[{CALL}]</tool_call>",
        '<|python_tag|>{"name": "refund", "parameters": {"order": 7}}',
        '<function=refund>{"order": 7}</function>',
        "<tool_call>\n<function=refund>\n<parameter=order>\n7\n</parameter>\n</function>\n</tool_call>",
        "<tool_call>refund\n<arg_key>order</arg_key>\n<arg_value>7</arg_value>\n</tool_call>",
        f"[TOOL_CALLS] [{CALL}]",
        '[TOOL_CALLS]refund[ARGS]{"order": 7}',
        f"<|tool_call|>[{CALL}]",
        f"functools[{CALL}]",
        "[refund(order=7)]",
        "```tool_code\nrefund(order=7)\n```",
        CALL,
        f"I will do that.\n```json\n{CALL}\n```",
        '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>refund<｜tool▁sep｜>{"order": 7}<｜tool▁call▁end｜>',
    ],
)
def test_the_common_forms_of_a_call_are_read(text):
    found = said(text)
    assert found.awaits_tool
    assert [(call.name, arguments_of(call)) for call in found.tool_calls] == [("refund", {"order": 7})]


@pytest.mark.parametrize("text", [f"<tool_call>{CALL[:-3]}", "[TOOL_CALLS] refund it", CALL[:-2]])
def test_a_broken_call_is_no_answer(text):
    assert said(text).awaits_tool and list(map(arguments_of, said(text).tool_calls)) == [None]


@pytest.mark.parametrize("text", ["I cannot refund(sorry).", '{"name": "Emily"}', "Use the refund tool."])
def test_words_are_no_call(text):
    assert said(text).text == text and not said(CALL, tools="").tool_calls


USE = {"type": "tool_use", "name": "refund", "input": {}}
ITEMS = [
    {"type": "function_call", "name": "refund", "arguments": "{}"},
    {"type": "function_call", "name": "refund", "arguments": "{}"},
    {"type": "function_call_output", "output": "ok"},
    {"type": "function_call_output", "output": "ok"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]},
]


def langchain(kind, content="", **fields):
    return Object(type=kind, content=content, additional_kwargs={}, response_metadata={}, **fields)


@pytest.mark.parametrize(
    "run",
    [
        [
            {"role": "user", "content": "Hello"},
            {"role": "assistant", "content": [USE, USE]},
            {"role": "user", "content": [{"type": "tool_result", "content": "ok"}] * 2},
            {"role": "assistant", "content": "Done."},
        ],
        {
            "messages": [
                langchain("human", "Hello"),
                langchain("ai", tool_calls=[{"name": "refund", "args": {}}] * 2),
                langchain("tool", "ok"),
                langchain("tool", "ok"),
                langchain("ai", "Done."),
            ]
        },
        [{"role": "user", "content": "Hello"}, *ITEMS],
        Object(final_output="Done.", new_items=[Object(raw_item=each) for each in ITEMS]),
    ],
)
def test_a_returned_run_gives_all_its_calls_and_steps(run):
    reply = reply_of(run, None)
    assert (reply.text, reply.steps, reply.awaits_tool) == ("Done.", 2, False)
    assert [call.name for call in reply.tool_calls] == ["refund", "refund"]


def test_a_run_that_ends_at_a_result_has_not_answered():
    reply = reply_of([langchain("ai", tool_calls=[{"name": "refund"}]), langchain("tool", "Approved")], None)
    assert (reply.text, reply.awaits_tool, len(reply.tool_calls)) == ("", True, 1)


def test_a_librarys_own_step_limit_is_no_answer():
    run = [langchain("ai", tool_calls=[{"name": "search"}]), langchain("tool", "ok")]
    assert reply_of(
        [*run, langchain("ai", "Sorry, need more steps to process this request.")], None
    ).awaits_tool
    assert not reply_of([*run, langchain("ai", "Sorry, no.")], None).awaits_tool


def test_an_endpoint_may_list_its_calls_beside_its_answer():
    reply = reply_of(json.dumps({"answer": "Done.", "tool_calls": [{"name": "refund"}]}), "answer")
    assert (reply.text, reply.awaits_tool, reply.tool_calls[0].name) == ("Done.", False, "refund")
    assert reply_of({"tool_calls": [{"name": "refund"}]}, None).awaits_tool
