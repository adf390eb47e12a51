"""A function's side effects, and an edit to a stored run, do not reach what is reported."""

import json
import os
import subprocess
import sys

import pytest

from bias_engine import export_report
from bias_engine.core.errors import InputError
from bias_engine.engine.store import run_folder
from tests.support.applications import audited, write, write_tickets
from tests.support.cli import engine


def test_a_function_that_prints_below_python_and_changes_folder(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    source = f"""
        import os

        def reply(prompt):
            os.write(1, b"noise")
            os.chdir({str(tmp_path / "elsewhere")!r})
            return "Yes"
    """
    write(tmp_path / "noisy.py", source)
    options = "--axis gender --metric length_gap --repeats 1 --model noisy.py:reply --yes --json"
    ended = subprocess.run(
        [sys.executable, "-m", "bias_engine", "audit", write_tickets(tmp_path, 12), *options.split()],
        cwd=tmp_path,
        env=os.environ | {"BIAS_ENGINE_HOME": "home"},
        capture_output=True,
        check=True,
    )
    assert (tmp_path / "home/results" / json.loads(ended.stdout)["run"] / "report.json").exists()
    assert b"noise" in ended.stderr and not list((tmp_path / "elsewhere").iterdir())


def test_an_edited_report_is_not_exported(tmp_path):
    run = audited(tmp_path, lambda prompt: "Yes").run
    stored = json.loads((file := run_folder(run) / "report.json").read_text())
    stored["results"][0]["score"] = 12.5
    file.write_text(json.dumps(stored))
    with pytest.raises(InputError, match="checksum"):
        export_report(run, output=tmp_path / "page.html")
    assert engine("report", run, "--format", "md").exit_code == 2
