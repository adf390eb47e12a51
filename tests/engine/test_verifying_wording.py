"""A run made by a version that worded things differently verifies. One whose words were edited does not."""

import dataclasses
from contextlib import suppress

import pytest

import bias_engine
from bias_engine.core.hashing import report_checksum
from bias_engine.engine import preparing, scoring
from tests.support.cli import engine
from tests.support.revising import rebadge
from tests.support.tampering import audit_plan, change_leaf, edited, leaves, reseal, stored_run, write_inputs

OLD = "As it was once put."
SEALED = [{"warnings": [OLD]}, {"finding": OLD}, {"deviations": [OLD]}]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    write_inputs(tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")


def older_run(**wording):
    named = scoring.metric_named

    def as_it_was(name):
        metric = named(name)
        return dataclasses.replace(
            metric, estimate=lambda *given: dataclasses.replace(metric.estimate(*given), **wording)
        )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scoring, "metric_named", as_it_was)
        return stored_run(audit_plan())


@pytest.mark.parametrize("wording", SEALED, ids=lambda wording: next(iter(wording)))
def test_another_wording_is_a_note_and_an_edit_to_it_is_named(wording):
    run, (field,) = older_run(**wording), wording
    finished = engine("verify", run)
    assert finished.exit_code == 0, finished.output
    assert f"decision_gap: {field}" in finished.stdout
    assert OLD in finished.stdout
    stored = run / "report.json"
    stored.write_bytes(stored.read_bytes().replace(OLD.encode(), b"All is well.", 1))
    finished = engine("verify", run)
    assert finished.exit_code == 1
    assert f"decision_gap: {field}" in finished.stdout


def test_a_reworded_declaration_is_a_note(monkeypatch):
    run = stored_run(audit_plan())
    monkeypatch.setattr(preparing.Prepared, "deviations", lambda *_: ["As it is put now."])
    found = bias_engine.verify(run)
    assert found.passed
    assert any("As it is put now." in note for note in found.notes)


def test_figures_are_still_recomputed():
    run = older_run(warnings=[OLD])
    with edited(run / "report.json") as report:
        report["results"][0]["score"] += 1
        report["checksum"] = report_checksum(report)
    assert "score" in {each.field for each in bias_engine.verify(run).problems}


def test_no_text_of_an_older_run_can_be_edited():
    run = older_run(warnings=[OLD])
    original = (run / "report.json").read_bytes()
    worded = {"finding", "warnings", "deviations", "note", "title"}
    with edited(run / "report.json") as report:
        paths = [path for path in leaves(report) if path[:2] == ("results", 0) and worded & set(path)]
    assert {"finding", "warnings", "deviations"} <= {path[2] for path in paths}
    for path in paths:
        with edited(run / "report.json") as report:
            change_leaf(report, path)
        with suppress(bias_engine.BiasEngineError):
            assert not bias_engine.verify(run).passed, path
        (run / "report.json").write_bytes(original)


def test_a_badge_that_has_risen_since_the_run(monkeypatch):
    run = stored_run(audit_plan())
    with edited(run / "report.json") as report:
        for part in (report["results"][0], report["plan"]["steps"][0]):
            part["fidelity"] = "adapted"
        reseal(report["plan"])
        report["checksum"] = report_checksum(report)
    rebadge(monkeypatch, "decision_gap", "faithful")
    assert bias_engine.verify(run).problems == ()
    # The run keeps the badge that it had: today's cannot be written into it.
    with edited(run / "report.json") as report:
        for part in (report["results"][0], report["plan"]["steps"][0]):
            part["fidelity"] = "faithful"
    assert not bias_engine.verify(run).passed
