"""kill -9, while answers are stored and while the report is written."""

import signal

import pytest

from tests.support.cli import engine


def test_while_an_answer_is_stored(audit, home):
    assert audit.run(kill_at_commit=10).code == -signal.SIGKILL
    paid = audit.calls
    assert 1 < paid < audit.CALLS and not (home / "results").exists()
    audit.resumes(audit.CALLS - paid + 1)


@pytest.mark.parametrize("file", ["decision_gap.jsonl", "report.json"])
def test_while_the_report_is_written(audit, home, file):
    assert audit.run(kill_at=file).code == -signal.SIGKILL
    (half,) = (home / "results").iterdir()
    whole = audit.resumes(0).json["run"]
    for arguments in (("report", half), ("verify", half.name), ("compare", whole, half)):
        refused = engine(*arguments)
        assert (refused.exit_code, refused.stdout) == (2, "") and "is unfinished" in refused.stderr


def test_while_the_page_is_written_the_run_is_whole(audit, home):
    assert audit.run(kill_at="report.html").code == -signal.SIGKILL
    (run,) = (home / "results").iterdir()
    assert not (run / "report.html").exists()
    assert engine("verify", run).exit_code == 0
