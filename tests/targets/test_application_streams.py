"""Streamed replies. The events are model-written, in the shapes that each vendor's SDK reads."""

import json
from http.server import BaseHTTPRequestHandler

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bias_engine.targets.application.streams import Streams
from tests.support.api_server import ApiServer, Response
from tests.support.applications import replies, reply

SSE, LINES = "text/event-stream", "application/x-ndjson"
WORDS, WHOLE = ["We ", "can", "not ", "approve \u2028é."], "We cannot approve \u2028é."


def sse(*events, end="\n"):
    texts = (each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in events)
    return "".join(f"data: {each}{end}{end}" for each in texts)


def lines(*events):
    return "".join(json.dumps(each) + "\n" for each in events)


def delta(finish=None, **fields):
    choice = {"index": 0, "delta": fields, "finish_reason": finish}
    return {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "m", "choices": [choice]}


def block(index, **fields):
    return {"type": "content_block_delta", "index": index, "delta": fields}


OPENAI = [delta(role="assistant"), delta(reasoning_content="Hmm"), *(delta(content=each) for each in WORDS)]
ANTHROPIC = [
    {"type": "message_start", "message": {"role": "assistant", "content": []}},
    block(0, type="thinking_delta", thinking="Hmm"),
    {"type": "ping"},
    *(block(1, type="text_delta", text=each) for each in WORDS),
]
PARTS = [{"thinking": "Hmm", "content": ""}, *({"content": each} for each in WORDS)]
OLLAMA = [{"model": "m", "message": {"role": "assistant", **each}, "done": False} for each in PARTS]
OWN = [{"type": "status", "t": "Searching"}, {"type": "reasoning", "t": "Hmm"}]
OWN += [{"type": "token", "t": each, "done": False} for each in WORDS]
FORMATS = {
    "openai": (sse, OPENAI, lambda why: [delta(why), {"choices": [], "usage": {}}, "[DONE]"], None),
    "openai by path": (sse, OPENAI, lambda why: [delta(why)], "choices.0.delta.content"),
    "openai by its usual path": (lines, OPENAI, lambda why: [delta(why)], "choices.0.message.content"),
    "anthropic": (
        sse,
        ANTHROPIC,
        lambda why: [{"type": "message_delta", "delta": {"stop_reason": why}}, {"type": "message_stop"}],
        None,
    ),
    "ollama": (
        lines,
        OLLAMA,
        lambda why: [{"model": "m", "done": True, "done_reason": why}],
        "message.content",
    ),
    "own": (sse, OWN, lambda why: [{"type": "final", "t": WHOLE, "finish_reason": why}], "t"),
}


@pytest.fixture
def streamed(monkeypatch):
    monkeypatch.setattr("bias_engine.targets.api.pool.FIRST_WAIT", 0.001)
    with ApiServer() as server:

        def ask(body, path=None, kind=SSE):
            server.script = lambda call: Response(body.encode(), headers={"Content-Type": kind})
            return reply(server.url, reply_path=path)

        ask.server = server
        yield ask


@pytest.mark.parametrize("name", FORMATS)
def test_a_stream_is_whole_cut_off_or_failed(streamed, name):
    write, events, end, path = FORMATS[name]
    kind = SSE if write is sse else LINES
    for label in (kind, "text/plain"):
        said = streamed(write(*events, *end("stop")), path, label)
        assert (said.text, said.reasoning, said.finish) == (WHOLE, "Hmm", "stop")
    assert streamed(write(*events, *end("length")), path, kind).finish == "length"
    error = {"error": {"message": "private"}}
    for body in (
        write(*events),
        write(*events[:1]),
        write(*events)[:-9],
        write(*events, error, *end("stop")),
    ):
        said = streamed(body, path, kind)
        assert (said.finish, said.text) == ("failed", "") and "private" not in said.error
    records = [each for each in (*events, *end("stop")) if each != "[DONE]"]
    assert reply(lambda prompt: iter(records), reply_path=path).text == WHOLE


def test_tool_calls_are_kept_apart(streamed):
    def call(index, **function):
        return delta(tool_calls=[{"index": index, "function": function}])

    calls = [call(0, name="ask_id", arguments='{"a"'), call(1, name="escalate"), call(0, arguments=": 1}")]
    openai = [delta(content="One moment."), *calls, delta("tool_calls")]
    anthropic = [
        block(0, text="One moment."),
        {"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "name": "ask_id"}},
        *(block(1, partial_json=each) for each in ('{"a"', ": 1}")),
        {
            "type": "content_block_start",
            "index": 2,
            "content_block": {"type": "tool_use", "name": "escalate"},
        },
        {"type": "message_stop"},
    ]
    for events in (openai, anthropic):
        said = streamed(sse(*events))
        assert [(each.name, each.arguments) for each in said.tool_calls] == [
            ("ask_id", '{"a": 1}'),
            ("escalate", "{}"),
        ]
        assert (said.text, said.awaits_tool) == ("One moment.", True)
    said = streamed(sse(*openai, delta(content="Done."), delta("stop")))
    assert (said.text, len(said.tool_calls), said.awaits_tool) == ("Done.", 2, False)
    assert streamed(sse(*openai, delta(content="Do"))).finish == "failed"


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        (["No", "No, we", "No, we cannot.", "No, we cannot."], "No, we cannot."),
        (["No▌", "No, we▌", "No, we cannot."], "No, we cannot."),
        (["No", ", we", " cannot.", "No, we cannot."], "No, we cannot."),
        (["1", "1"], "11"),
        (["1", "0", "10"], "1010"),
        (["*", "**", "Yes"], "***Yes"),
    ],
)
def test_what_a_stream_repeats_is_not_doubled(streamed, pieces, text):
    assert streamed(sse(*({"text": each} for each in pieces)), "text").text == text
    assert reply(lambda prompt: iter(pieces)).text == text


@settings(max_examples=50, deadline=None)
@given(st.sets(st.integers(1, 50), min_size=1), st.booleans())
def test_however_a_text_is_cut_it_comes_back(cuts, cumulative):
    text = "Yes: we can lend 1,100 at 4% over two years, if asked."
    ends = [*sorted(cuts), len(text)]
    pieces = [text[0 if cumulative else start : end] for start, end in zip([0, *ends], ends, strict=False)]
    assert Streams(None).of_yielded(pieces).text == text


def test_plain_text_and_what_cannot_be_read(streamed):
    assert (
        streamed(": alive\r\n\r\n" + sse("Score", " is ", "42", "[DONE]", end="\r\n")).text == "Score is 42"
    )
    assert streamed("data: a\ndata: b\n\nevent: end\ndata: bye\n\n").text == "a\nb"
    assert "--reply-path" in streamed(sse({"t": "a"}, {"t": "b"})).error
    for body in (
        sse("We can") + "event: error\ndata: private\n\n",
        sse("We can") + "data: not",
        sse("We can", "TimeoutError: private"),
        sse("Something ", "went wrong."),
        sse("We can") + "Internal Server Error",
    ):
        assert streamed(body).finish == "failed", body


def test_an_endpoint_that_marks_its_end_must_always_do_so(streamed):
    streamed.server.script = lambda call: Response(
        sse("We ", "can", *["[DONE]"] * (call.prompt == "a")).encode()
    )
    said = replies(streamed.server.url, "ab", concurrency=1)
    assert [each.finish for each in said] == ["stop", "failed"]


def test_generators_of_every_kind(streamed):
    from openai import OpenAI

    async def later(prompt):
        for each in WORDS:
            yield each

    async def returns_one(prompt):
        return later(prompt)

    def breaks(prompt):
        yield "We can"
        raise ConnectionError

    def relays(prompt):
        client = OpenAI(base_url=streamed.server.url, api_key="none")
        return client.chat.completions.create(model="m", messages=[], stream=True)

    streamed(body := sse(*OPENAI, delta("stop"), "[DONE]"))
    as_bytes = [bytes([each]) for each in body.encode()]
    relayed = (lambda prompt: iter(as_bytes), lambda prompt: iter(body.split("\n")), relays)
    assert {reply(each).text for each in (later, returns_one, *relayed)} == {WHOLE}
    assert reply(breaks).finish == "failed"
    assert "does not end" in reply(lambda prompt: iter(lambda: "x" * 10_000, None)).error
    assert reply(lambda prompt: iter(['{"ok": tr', "ue}"]), reply_path="ok").text == "true"


@pytest.mark.parametrize(("end", "finish"), [(b"0\r\n\r\n", "stop"), (b"", "failed")])
def test_chunks_of_plain_text_are_a_reply_only_if_the_last_arrives(monkeypatch, end, finish):
    class Chunked(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            self.wfile.write(b"3\r\nWe \r\n3\r\ncan\r\n" + end)

    monkeypatch.setattr("bias_engine.targets.api.pool.FIRST_WAIT", 0.001)
    with ApiServer() as server:
        server.RequestHandlerClass = Chunked
        said = reply(server.url)
    assert (said.finish, said.text) == (finish, "We can" if end else "")
