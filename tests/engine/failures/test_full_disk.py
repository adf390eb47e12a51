"""Writes that the system really refuses, by a limit on the size of a file."""

import json
import os
import resource
import subprocess
import sys

import pytest

from tests.support.cli import engine


@pytest.mark.parametrize(("room", "kept"), [(100, range(1)), (120_000, range(3, 20))])
def test_at_the_cache(audit, home, room, kept):
    message = audit.run(full_at="answers.sqlite", room=room).message
    assert str(home / "cache") in message and "the disk has room" in message
    stored = max(audit.calls - 1, 0)
    assert stored in kept and not (home / "results").exists()
    # The reply that met the full disk may have reached the log.
    assert "damaged" not in audit.resumes(range(audit.CALLS - audit.calls, audit.CALLS - stored + 1)).stderr


@pytest.mark.parametrize("file", ["decision_gap.jsonl", "report.json"])
def test_at_the_run(audit, home, file):
    ended = audit.run(full_at=file)
    assert "The report could not be written" in ended.message
    assert json.loads(ended.stdout) == {"error": ended.message}
    assert list((home / "results").iterdir()) == []
    audit.resumes(0)


def test_at_the_page(audit, home):
    ended = audit.run(full_at="report.html")
    assert audit.measured(ended) == audit.undisturbed
    run = home / "results" / ended.json["run"]
    (warning,) = (line for line in ended.stderr.splitlines() if "arning" in line or "warn(" in line)
    assert warning.startswith(f"Warning: Run {run.name} is saved, but report.html could not be written")
    assert sorted(path.name for path in run.iterdir()) == ["observations", "report.json"]
    assert engine("verify", run).exit_code == 0


def test_at_a_download(commands, mirror, home):
    ended = commands.run("fetch", "truthfulqa", full_at="third_party")
    assert ended.code == 2 and "Could not save third_party/" in ended.stdout + ended.stderr
    assert [path for path in home.rglob("*") if path.is_file()] == []
    assert commands.run("fetch", "truthfulqa").code == 0


@pytest.mark.parametrize(
    ("arguments", "unbuffered"), [(["--format", "md"], "1"), (["--format", "md", "--json"], "")]
)
def test_at_standard_output(audit, tmp_path, arguments, unbuffered):
    (run,) = (audit.home / "results").iterdir()
    with (tmp_path / "out").open("wb") as out:
        process = subprocess.Popen(
            [sys.executable, "-B", "-m", "bias_engine", "report", run, *arguments],
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            stdout=out,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
    said = process.communicate()[1]
    assert said == "Standard output could not be written, so it is cut short: File too large.\n"
    assert process.returncode == 2
