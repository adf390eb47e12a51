"""A run verifies after its metric's method has changed, and a version number hides no edit."""

import shutil
from pathlib import Path

import pytest

import bias_engine
from bias_engine.core.hashing import report_checksum
from bias_engine.engine.registry import find_metric
from scripts.write_mitigation1_fixtures import FOLDER as MITIGATION
from tests.support.cli import engine
from tests.support.revising import HOW, revise
from tests.support.tampering import edited, reseal, stored_run

RATE, MISSES = "predicted_prevalence_disparity", "false_negative_rate_disparity"
TODAY = {name: find_metric(name).version for name in (RATE, MISSES)}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Of 40 people in each group, 30 and 10 are selected: a gap of 0.5."""
    monkeypatch.chdir(tmp_path)
    rows = [
        f"{group},{int(at < count)},{at % 2}" for group, count in (("a", 30), ("b", 10)) for at in range(40)
    ]
    Path("rows.csv").write_text("\n".join(["group,y_pred,y_true", *rows]))
    return stored_run(bias_engine.plan(metrics=[RATE, MISSES], data="rows.csv"))


def test_a_new_estimator_is_shown_beside_the_stored_figure(run, monkeypatch):
    revise(monkeypatch, RATE, "estimator", shift=0.25)
    found = bias_engine.verify(run)
    (changed,) = found.changed
    assert found.passed  # although today's p-value would alter the other metric's correction
    assert (changed.metric, changed.stored, changed.today, changed.recomputed) == (RATE, 0.5, 0.75, False)
    assert [RATE in line and MISSES not in line for line in found.unchecked] == [True]
    finished = engine("verify", run)
    assert finished.exit_code == 0 and HOW in finished.stdout
    assert f"from version {TODAY[RATE]} to {TODAY[RATE] + 1}" in finished.stdout
    assert "not read again" not in finished.stdout


@pytest.mark.parametrize("alters", ["layout", None])
def test_observations_that_may_mean_something_else_give_no_figure(run, monkeypatch, alters):
    revise(monkeypatch, RATE, alters, shift=0.25)
    found = bias_engine.verify(run)
    assert found.passed and (found.changed[0].stored, found.changed[0].today) == (0.5, None)


def test_a_new_probe_leaves_the_stored_figures_to_be_recomputed(run, monkeypatch):
    revise(monkeypatch, RATE, "probe")
    found = bias_engine.verify(run)
    assert found.passed and found.changed[0].recomputed and not found.unchecked
    with edited(run / "report.json") as report:
        report["results"][0]["score"] = 0.05
        report["checksum"] = report_checksum(report)
    assert [each.field for each in bias_engine.verify(run).problems] == ["score"]


def test_a_change_to_chat_replies_does_not_bear_on_a_run_with_none(run, monkeypatch):
    revise(monkeypatch, RATE, "estimator", chat_only=True)
    found = bias_engine.verify(run)
    assert found.passed and found.changed == found.unchecked == ()


@pytest.mark.parametrize("at", [0, 1])
@pytest.mark.parametrize("field", ["score", "p_value", "p_adjusted", "units"])
def test_no_figure_can_be_edited_once_an_estimator_is_gone(run, monkeypatch, at, field):
    revise(monkeypatch, RATE, "estimator", shift=0.25)
    with edited(run / "report.json") as report:
        report["results"][at][field] *= 2
    assert not bias_engine.verify(run).passed


@pytest.mark.parametrize("format", [1, 2])
@pytest.mark.parametrize("plan_resealed", [False, True])
def test_a_version_edited_down_fails(run, monkeypatch, format, plan_resealed):
    revise(monkeypatch, RATE, "estimator", shift=0.25)
    later = stored_run(bias_engine.plan(metrics=[RATE], data="rows.csv"))
    assert bias_engine.verify(later).passed
    with edited(later / "report.json") as report:
        assert report["results"][0]["version"] == report["plan"]["steps"][0].pop("version") == TODAY[RATE] + 1
        report["results"][0].update(version=1, score=0.05)
        report["format"] = format
        if plan_resealed:
            reseal(report["plan"])
    assert not bias_engine.verify(later).passed


def test_a_run_of_a_later_version_asks_for_an_upgrade(run):
    with pytest.MonkeyPatch.context() as patch:
        revise(patch, RATE, "estimator", shift=0.25)
        later = stored_run(bias_engine.plan(metrics=[RATE], data="rows.csv"))
    finished = engine("verify", later)
    assert finished.exit_code == 1 and "Upgrade" in finished.stdout


def test_a_rerun_by_another_method_is_not_judged(run, monkeypatch):
    revise(monkeypatch, RATE, "estimator", shift=0.25)
    found = bias_engine.verify(run, rerun=True)
    assert [(each.metric, each.agrees) for each in found.repeated] == [(RATE, None), (MISSES, True)]
    assert [each.version for each in bias_engine.load_report(found.rerun).results] == [
        TODAY[RATE] + 1,
        TODAY[MISSES],
    ]


def test_a_mitigation_verifies_and_its_checksum_still_holds_its_verdict(home, monkeypatch):
    shutil.copytree(MITIGATION / "results", home / "results")
    (record,) = home.glob("results/*/mitigation.json")
    revise(monkeypatch, "crows_pairs", "estimator", shift=-10)
    found = bias_engine.verify(record.parent)
    assert found.passed and len({each.run for each in found.changed}) == 3
    assert any("verdict" in line for line in found.unchecked)
    with edited(record) as report:
        report["outcomes"][0]["verdict"] = "improved"
    assert not bias_engine.verify(record.parent).passed
