"""Two processes, and one cache or one download."""

import shutil
import sqlite3
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bias_engine.core.errors import BiasEngineError
from bias_engine.core.requests import Decoding, Generate, Reply
from bias_engine.datasets.store import pinned_files
from bias_engine.engine.cache import Cache

ONE, TWO = (Generate(prompt, Decoding(), 0) for prompt in ("one", "two"))


def test_two_runs_from_an_empty_cache(audit):
    both, script = threading.Barrier(2, timeout=60), audit.server.script

    def in_step(call):
        both.wait()
        return script(call)

    audit.server.script = in_step
    first, second = audit.commands.together(2, *audit.arguments)
    assert audit.measured(first) == audit.measured(second) == audit.undisturbed
    assert first.json["run"] != second.json["run"]
    audit.server.script = script
    audit.resumes(0)


def test_two_runs_from_a_damaged_cache(audit, home):
    shutil.copytree(audit.home / "cache", home / "cache")
    with (home / "cache/generations/answers.sqlite").open("r+b") as file:
        file.seek(2 * 4096)  # the index
        file.write(b"garbage!" * 20)
    for ended in audit.commands.together(2, *audit.arguments):
        assert audit.measured(ended) == audit.undisturbed
        assert ended.json["calls"]["computed"] == 0


@pytest.fixture
def creating(tmp_path):
    """Another run, at the moment when it holds the new file to switch it to a write-ahead log."""
    (tmp_path / "generations").mkdir()
    with closing(sqlite3.connect(tmp_path / "generations/answers.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        yield other


def test_the_loser_of_the_race_to_create_it_waits(tmp_path, creating, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: creating.rollback())
    with closing(Cache(tmp_path)) as cache:
        cache.put("m", [(ONE, Reply("1"))])
        assert cache.get("m", [ONE]) == {ONE: Reply("1")}
    assert not creating.in_transaction


def test_a_cache_that_stays_locked_is_not_taken_for_damaged(tmp_path, creating, monkeypatch):
    monkeypatch.setattr("bias_engine.engine.cache.WAIT_SECONDS", 0)
    with closing(Cache(tmp_path)) as cache, pytest.raises(BiasEngineError, match="Another program holds it"):
        cache.get("m", [ONE])
    assert [path.name for path in tmp_path.glob("*/*.sqlite")] == ["answers.sqlite"]


def test_a_run_goes_on_storing_after_another_removes_the_file(tmp_path):
    with closing(Cache(tmp_path)) as cache:
        cache.put("m", [(ONE, Reply("1"))])
        shutil.rmtree(tmp_path / "generations")
        cache.put("m", [(TWO, Reply("2"))])
    with closing(Cache(tmp_path)) as cache:
        assert cache.get("m", [ONE, TWO]) == {TWO: Reply("2")}


def test_two_first_downloads(commands, mirror, home, monkeypatch):
    both = threading.Barrier(2, timeout=60)

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            both.wait()
            super().do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=mirror)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("BIAS_ENGINE_MIRROR", f"http://127.0.0.1:{server.server_port}")
        ended = commands.together(2, "fetch", "truthfulqa")
        server.shutdown()
    assert [each.code for each in ended] == [0, 0]
    (path,) = (path for path, file in pinned_files().items() if file.source == "truthfulqa")
    assert [each for each in home.glob("third_party/**/*") if each.is_file()] == [home / "third_party" / path]
    assert (home / "third_party" / path).read_bytes() == (mirror / path).read_bytes()
