"""What would spoil a run is found before its first call, and exit code 1 is kept for a verdict."""

import os
import subprocess
import sys

import pytest

from tests.support.cli import engine


@pytest.mark.parametrize("name", ["results", "cache", "cache/scores"])
@pytest.mark.parametrize("how", ["a file", "read-only"])
def test_a_folder_that_cannot_be_written_is_named_before_any_call(audit, home, name, how):
    (path := home / name).parent.mkdir(exist_ok=True)
    path.touch() if how == "a file" else path.mkdir(0o555)
    message = audit.run(bound_by_permissions=True).message
    assert str(path) in message and "Nothing was run" in message and audit.calls == 0


@pytest.mark.parametrize("error", [KeyError("private"), PermissionError(13, "private"), SystemExit(1)])
def test_a_crash_exits_3_and_quotes_nothing(monkeypatch, error):
    def crash(*arguments, **settings):
        raise error

    monkeypatch.setattr("bias_engine.compare", crash)
    ended = engine("compare", "a", "b", "--json")
    assert ended.exit_code == 3 and type(error).__name__ in ended.stdout
    assert "private" not in ended.stdout + ended.stderr
    monkeypatch.setenv("BIAS_ENGINE_DEBUG", "1")
    assert "Traceback" in engine("compare", "a", "b").stderr


def test_a_closed_pipe_does_not_change_the_exit_code():
    reading, writing = os.pipe()
    os.close(reading)
    ended = subprocess.run(
        [sys.executable, "-m", "bias_engine", "schema"], stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (0, b"")
