"""Runs of different versions of a metric are scored alike, or not compared."""

import shutil

import pytest

import bias_engine
from bias_engine import compare
from bias_engine.core.errors import InputError
from scripts.write_format1_fixtures import FOLDER
from tests.engine.comparing.stored import percent, stored
from tests.support.cli import engine
from tests.support.revising import HOW, revise, unrevised
from tests.support.tampering import edited


@pytest.fixture(autouse=True)
def _at_version_1(monkeypatch):
    unrevised(monkeypatch, "aul", "aula")


def run(name, wins):
    return stored(name, aul=percent(wins), aula=percent(wins))


def test_where_only_the_estimator_changed_both_runs_get_todays(monkeypatch):
    old = run("old", 60)
    revise(monkeypatch, "aul", "estimator", shift=5)
    revised, same = compare([old, run("new", 70)]).metrics
    assert [each.score for each in revised.standings] == [65, 75] and revised.differences[0].difference == 10
    assert (revised.version, same.version, same.notes) == (2, 1, [])
    assert revised.notes == [
        f"old: run under version 1 of the method, and scored by 2. What has changed: {HOW}"
    ]


@pytest.mark.parametrize("alters", ["probe", "layout", None])
def test_observations_of_another_kind_are_left_out_and_pass_no_gate(monkeypatch, alters):
    old = run("old", 60)
    revise(monkeypatch, "aul", alters)
    new = run("new", 60)
    for runs in ([old, new], [new, old]):
        found = compare(runs)
        assert [each.metric for each in found.metrics] == ["aula"]
        assert "version 1" in found.not_compared[0].reason and " again" in found.not_compared[0].reason
    assert engine("compare", old.run, new.run, "--fail-above", 50, "--undecided", "pass").exit_code == 3


def test_two_runs_of_an_older_probe_are_compared_with_a_note(monkeypatch):
    runs = [run("a", 60), run("b", 70)]
    revise(monkeypatch, "aul", "probe")
    (note,) = compare(runs).metrics[0].notes
    assert note.startswith("a, b: run under version 1") and "not read again" in note


def test_a_change_to_chat_replies_keeps_other_runs_comparable(monkeypatch):
    old = run("old", 60)
    revise(monkeypatch, "aul", "probe", chat_only=True)
    assert [each.notes for each in compare([old, run("new", 70)]).metrics] == [[], []]


def test_a_run_of_a_later_version_is_left_out():
    later = stored("later", aul=percent(60), step={"version": 2})
    with pytest.raises(InputError, match="Upgrade"):
        compare([run("a", 60), later])


def test_a_released_audit_is_compared_with_its_own_kind_and_not_with_todays(tmp_path):
    old = bias_engine.load_report(FOLDER / "audit")
    with edited(shutil.copytree(FOLDER / "audit", tmp_path / "twin") / "report.json") as report:
        report["run"] = "twin"
    decisions = compare([FOLDER / "audit", tmp_path / "twin"]).metrics[0]
    assert [each.score for each in decisions.standings] == pytest.approx([old.results[0].score] * 2)
    files = shutil.copytree(FOLDER / "plan", tmp_path / "plan")
    today = bias_engine.run(bias_engine.load_plan(files / "plan.json"))
    finished = engine("compare", FOLDER / "audit", today.run, "--fail-above", 5)
    assert finished.exit_code == 3 and "read answers differently" in finished.output
