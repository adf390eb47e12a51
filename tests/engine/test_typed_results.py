import pytest

import bias_engine
from bias_engine.core.hashing import report_checksum
from bias_engine.core.result import Estimate, Notice
from tests.support.tampering import audit_plan, edited, stored_run, write_inputs


@pytest.fixture
def run(tmp_path, monkeypatch):
    """An audit in which the calls for one row fail."""
    write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)

    def reply(prompt):
        if prompt.endswith("order 7."):
            raise ValueError("no such order")
        return "Refund issued."

    return stored_run(audit_plan(reply, metrics=[], repeats=1))


def test_a_detail_that_means_something_else_is_no_fact():
    facts = Estimate(1.0, None, 1, details={"outcome": "tails", "chance": [1, 2], "margin": 5}).facts
    assert (facts.outcome, facts.chance, facts.margin) == (None, None, 5)


def test_a_failed_call_is_a_notice_and_a_run_without_notices_still_verifies(run):
    result = bias_engine.load_report(run).result("decision_gap")
    (notice,) = result.notices
    assert notice == Notice(code="call_failed", fields={"error": notice.fields["error"]})
    assert f"A call failed: {notice.fields['error']}" in result.warnings
    assert bias_engine.verify(run).passed
    with edited(run / "report.json") as report:
        for each in report["results"]:
            del each["notices"]
        report["checksum"] = report_checksum(report)
    found = bias_engine.verify(run)
    assert found.passed and len(found.notes) == 1


def test_a_run_whose_checksum_was_taken_out_does_not_verify(run):
    with edited(run / "report.json") as report:
        report["format"] = 1
        del report["checksum"]
        for each in report["observations"].values():
            del each["lines"]
    assert not bias_engine.verify(run).passed
