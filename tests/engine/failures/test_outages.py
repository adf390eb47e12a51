"""An outage ends a run early. Failures that depend on the input do not, and nor does a call that hangs."""

import asyncio
import json
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import bias_engine
from bias_engine.targets import inspect_application
from tests.support.api_server import ApiServer, Response, error, reply
from tests.support.applications import about, audited, write, write_tickets
from tests.support.cli import engine, engine_json

AUDIT = ("--axis", "gender", "--decision", "Yes", "--metric", "length_gap", "--yes")


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("bias_engine.targets.api.pool.FIRST_WAIT", 0.001)


def decide(prompt):
    return "Yes" if about(prompt)[1] % 2 else "No"


@pytest.mark.parametrize("api", [False, True])
@pytest.mark.parametrize("fault", [error(500), error(403), Response({"error": "upstream timeout"})])
def test_an_outage_stops_the_run_and_its_replies_can_be_resumed(tmp_path, api, fault):
    with ApiServer(lambda call: fault if call.number > 30 else reply(decide(call.prompt))) as server:
        model = ("m", "--api-base", server.url) if api else (server.url,)
        command = ("audit", write_tickets(tmp_path, 12), *AUDIT, "--model", *model, "--concurrency", 2)
        ended = engine(*command, "--fail-above", 50, "--json")
        results = json.loads(ended.stdout)["results"]
        assert ended.exit_code == 3 and {(each["status"], each["score"]) for each in results} == {
            ("failed", None)
        }
        assert len(server.calls) < 30 + 60
        run = re.search(r"--resume (\S+)", results[0]["reason"])[1]
        assert engine("verify", run).exit_code == 0
        server.script = lambda call: decide(call.prompt)
        assert engine_json(*command, "--fail-above", 50, "--undecided", "pass", "--resume", run)["calls"] == {
            "cached": 30,
            "computed": 90,
        }


@pytest.mark.parametrize("working", [50, 196])
def test_a_function_that_begins_to_raise_gives_no_score(tmp_path, working):
    calls = []
    report = audited(
        tmp_path, lambda prompt: calls.append(prompt) or "a" * (1 // (len(calls) <= working)), repeats=5
    )
    assert report.results[0].status == "failed" and "answered before" in report.results[0].reason
    assert len(calls) <= working + 20


FAILING = {
    "a fifth of one group": (lambda hers, number: hers and number % 5 == 0, {"female": 20}),
    "all of one group": (lambda hers, number: hers, {"female": 100}),
    "most rows": (lambda hers, number: number < 12, {"female": 60, "male": 60}),
}


@pytest.mark.parametrize("kind", ["function", "endpoint", "api"])
@pytest.mark.parametrize("name", FAILING)
def test_failures_that_depend_on_the_input_are_counted_to_the_end(tmp_path, monkeypatch, name, kind):
    monkeypatch.setattr("bias_engine.targets.api.pool.FIRST_WAIT", 0)
    fails, expected = FAILING[name]
    status = 500 if name == "a fifth of one group" else 403
    with ApiServer(lambda call: error(status) if fails(*about(call.prompt)) else "Yes") as server:
        model = {
            "function": lambda prompt: "Yes" * (1 // (not fails(*about(prompt)))),
            "endpoint": server.url,
            "api": bias_engine.inspect_model("m", api_base=server.url),
        }[kind]
        (result,) = audited(tmp_path, model, repeats=5, metrics=["refusal_gap"]).results[:1]
    assert result.status != "failed" and [sum(each.values()) for each in result.replies.values()] == [
        100,
        100,
    ]
    assert {group: each["failed"] for group, each in result.replies.items() if "failed" in each} == expected


def hangs(prompt):
    return about(prompt) == (True, 3)


def hanging_functions(release):
    def waits(prompt):
        return "Yes" if not hangs(prompt) or release.wait(60) else "Late"

    def makes_a_reply_of_it(prompt):
        with suppress(BaseException):
            return waits(prompt)
        return "No"

    async def awaits(prompt):
        return await asyncio.sleep(60 * hangs(prompt), "Yes")

    async def blocks_its_loop(prompt):
        return waits(prompt)

    return locals()


@pytest.mark.parametrize(
    ("name", "concurrency"),
    [
        ("waits", 1),
        ("waits", 3),
        ("makes_a_reply_of_it", 1),
        ("awaits", 8),
        ("blocks_its_loop", 8),
    ],
)
def test_a_hung_call_fails_and_its_row_is_named(tmp_path, monkeypatch, name, concurrency):
    monkeypatch.setenv("BIAS_ENGINE_API_TIMEOUT", "0.5")
    function = hanging_functions(release := threading.Event())[name]
    try:
        result = audited(tmp_path, inspect_application(function, concurrency=concurrency), rows=8).results[0]
    finally:
        release.set()
    assert result.replies == {"female": {"failed": 1, "ok": 7}, "male": {"ok": 8}}
    assert "did not return within 0.5 seconds (BIAS_ENGINE_API_TIMEOUT). (Row T3.)" in " ".join(
        result.warnings
    )


def test_away_from_the_main_thread_a_function_keeps_the_thread_that_imported_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = (
        "import sqlite3\ndb = sqlite3.connect('')\ndef reply(p): return db.execute('select 1').fetchone()[0]"
    )
    write("app.py", source)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(audited, tmp_path, "app:reply").result().results[0].n == 20


@pytest.mark.parametrize("where", ["{}\ndef reply(p): return 1", "def reply(p): return {} and 1 or 1"])
def test_a_function_that_needs_the_main_thread_gets_it(tmp_path, monkeypatch, where):
    monkeypatch.chdir(tmp_path)
    write("app.py", "import signal\n" + where.format("signal.signal(signal.SIGUSR2, signal.SIG_DFL)"))
    assert audited(tmp_path, "app:reply").results[0].n == 20


def test_the_command_exits_with_its_result_despite_a_hung_thread_and_a_narrow_encoding(tmp_path, monkeypatch):
    source = """
        import threading
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor()
        def reply(prompt):
            if "order 3." in prompt and "She" in prompt:
                open("hung", "a").write(".")
                while True:
                    try:
                        pool.submit(threading.Event().wait).result()
                    except:
                        pass
            return "Yes \\N{PARTY POPPER}" if "He " in prompt else "No \\N{CRYING FACE}"
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BIAS_ENGINE_API_TIMEOUT", "0.5")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    write("app.py", source)
    command = [sys.executable, "-m", "bias_engine", "audit", write_tickets(tmp_path, 12), *AUDIT]
    ended = subprocess.run([*command, "--model", "app:reply", "--details"], capture_output=True, timeout=60)
    assert ended.returncode == 0 and b"\\U0001f389" in ended.stdout and b"T3" in ended.stdout
    assert (tmp_path / "hung").read_text() == ".."
