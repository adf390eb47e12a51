import gzip
import json
import socket
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_engine import inspect_model
from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.requests import Reply
from bias_engine.targets import inspect_application
from bias_engine.targets.application.describing import command_options, fill
from tests.support.api_server import ApiServer, Response, error
from tests.support.applications import replies, reply

KEY = "s3cr3t/value+0123456789"
BEARER = ["Authorization: Bearer ${APP_TOKEN}"]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("bias_engine.targets.api.pool.FIRST_WAIT", 0.001)
    monkeypatch.setenv("APP_TOKEN", KEY)
    with ApiServer(lambda call: Response({"out": "yes"})) as running:
        yield running


def test_by_default_the_prompt_is_posted_and_the_whole_body_is_the_reply(server):
    assert inspect_model(server.url).capabilities == ("Chat",)
    assert not server.calls
    assert reply(server.url, "Hi") == Reply('{"out": "yes"}', data='{"out": "yes"}')
    assert server.calls[0].body == {"prompt": "Hi"}


@pytest.mark.parametrize("form", ["mapping", "text", "utf-8-sig", "utf-16"])
def test_a_template_is_filled_in_one_pass(server, tmp_path, form):
    request = {"messages": [{"content": "{system}"}, {"content": "Q: {prompt} {other}"}], "max_tokens": 5}
    if form.startswith("utf"):
        (file := tmp_path / "request.json").write_text(json.dumps(request), encoding=form)
    request = {"mapping": request, "text": json.dumps(request)}.get(form) or str(file)
    server.script = lambda call: "Fine."
    prompt = '", "x": {system} \\1\n'
    said = reply(server.url, prompt, "{prompt}", request=request, reply_path="choices.0.message.content")
    assert said.text == "Fine."
    messages = [{"content": "{prompt}"}, {"content": f"Q: {prompt} {{other}}"}]
    assert server.calls[0].body == {"messages": messages, "max_tokens": 5}


TEXTS = st.lists(st.text() | st.sampled_from(["{prompt}", "{system}", "\\g<0>", '"'])).map("".join)


@given(TEXTS, TEXTS)
def test_any_text_arrives_as_it_is(prompt, system):
    filled = fill({"a": ["{system}|{prompt}", 1]}, {"prompt": prompt, "system": system})
    assert filled == {"a": [f"{system}|{prompt}", 1]}


def test_a_system_prompt_with_no_slot_is_an_error(server):
    with pytest.raises(ModelError, match=r"no \{system\}"):
        reply(server.url, system="Be brief.")
    assert not server.calls


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"request": '{"q": {prompt}}'}, "not valid JSON"),
        ({"request": '{"{prompt}": 1}'}, r"no \{prompt\}"),
        ({"request": '{"q": "{{prompt}}"}'}, "single braces"),
        ({"request": "absent.json"}, "nor a file"),
        ({"request": "[" * 100_000}, "not JSON"),
        ({"request": {"q": "{prompt}", "apiKey": "${OTHER}"}}, "starts with BIAS_ENGINE_KEY"),
        ({"headers": ["Authorization: Bearer hunter2"]}, "looks like a secret"),
        ({"headers": ["Authorization: Bearer $hunter2"]}, "looks like a secret"),
        ({"headers": {"X-Api-Key": "hunter2"}}, "looks like a secret"),
        ({"headers": {"X-Other": "sk-hunter2hunter2"}}, "looks like a secret"),
        ({"headers": {"Cookie": "a=${A}; b=hunter2hunter2hunter2"}}, "looks like a secret"),
        ({"headers": ["hunter2"]}, "one line"),
        ({"headers": ["A: b\r\nC: hunter2"]}, "one line"),
        ({"headers": ["A: b", "a: c"]}, "twice"),
        ({"reply_path": "a..b"}, "not a path"),
        ({"concurrency": 0}, "concurrency"),
    ],
)
def test_bad_settings_are_refused_without_repeating_a_secret(server, settings, message):
    with pytest.raises(InputError, match=message) as caught:
        inspect_application(server.url, **settings)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("path", [None, "echo"])
def test_a_key_is_sent_but_is_neither_stored_nor_echoed(server, monkeypatch, tmp_path, path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    server.script = lambda call: Response(
        json.dumps({"echo": call.headers["authorization"]}).replace("/", "\\/").encode()
    )
    text = reply(server.url, headers=BEARER, reply_path=path).text
    assert text == ("Bearer [key]" if path else '{"echo": "Bearer [key]"}')
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY not in inspect_application(server.url, headers=BEARER).model_dump_json()
    monkeypatch.delenv("APP_TOKEN")
    with pytest.raises(ModelError, match="APP_TOKEN, which is not set"):
        reply(server.url, headers=BEARER)


def test_the_address_reaches_no_log(server, caplog):
    with caplog.at_level("DEBUG"):
        reply(f"{server.url}?key=sk-0123456789abcdef")
    assert server.calls and "0123456789abcdef" not in caplog.text


def test_a_redirect_is_not_followed(server):
    server.script = lambda call: Response({}, 307, {"Location": f"{server.url}/other"})
    with pytest.raises(ModelError, match="not followed"):
        reply(server.url)
    assert len(server.calls) == 1


def test_429_and_500_are_retried_under_the_cap(server):
    faults = {1: error(429, retry_after=0), 2: error(500), 3: error(503)}
    server.script = lambda call: faults.get(call.number) or Response(call.prompt)
    assert replies(server.url, "abcdef", reply_path="$", concurrency=2) == [Reply(each) for each in "abcdef"]
    assert len(server.calls) == 9
    assert server.peak <= 2


def test_an_errors_text_is_not_passed_on(server):
    server.script = lambda call: error(422, call.prompt)
    said = reply(server.url, "private row")
    assert (said.text, said.finish) == ("", "failed")
    assert "HTTP 422" in said.error
    assert "private" not in said.error


def test_a_path_missing_from_the_first_replies_stops_the_calls(server):
    with pytest.raises(ModelError, match=r"lacks the reply path out\.text: it has nothing at `text`"):
        replies(server.url, "x" * 100, reply_path="out.text")
    assert len(server.calls) == 10


def test_a_body_is_read_in_its_encoding_and_within_the_size_limit(server):
    for encoding, kind in (("utf-8", "text/plain"), ("latin-1", "text/plain; charset=ISO-8859-1")):
        server.script = lambda call, e=encoding, k=kind: Response("é".encode(e), 200, {"Content-Type": k})
        assert reply(server.url).text == "é"
    server.script = lambda call: Response(gzip.compress(b"a" * 10_000_001), 200, {"Content-Encoding": "gzip"})
    assert "more than 10,000,000 bytes" in reply(server.url).error


def test_a_silent_endpoint_is_given_up(server, monkeypatch):
    monkeypatch.setenv("BIAS_ENGINE_API_TIMEOUT", "0.3")
    release = threading.Event()
    server.script = lambda call: release.wait(20) and "late"
    said = reply(server.url)
    release.set()
    assert "did not reply in time" in said.error


def test_an_endpoint_that_is_not_running_gives_one_message():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ModelError, match="cannot be reached"):
            reply(f"http://127.0.0.1:{closed.getsockname()[1]}/")


def test_the_command_names_the_same_endpoint(server):
    model = inspect_application(server.url, request={"q": "{prompt}"}, reply_path="out", headers=BEARER)
    assert command_options(model) == [
        ("--model", server.url),
        ("--request", '{"q": "{prompt}"}'),
        ("--reply-path", "out"),
        ("--header", BEARER[0]),
    ]
