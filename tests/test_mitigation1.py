"""Mitigations in format 1, which every later version must open, apply and verify. Never write them again."""

import dataclasses
import shutil

import numpy as np
import pytest

import bias_engine
from bias_engine.core.hashing import record_checksum
from bias_engine.engine import registry as metrics
from bias_engine.mitigation import outcomes
from scripts.write_mitigation1_fixtures import FOLDER, ROOT
from tests.support.tampering import change_leaf, edited

NEW = "As it is put now."


@pytest.fixture
def stored(home):
    shutil.copytree(FOLDER / "results", home / "results")
    (record,) = home.glob("results/*/mitigation.json")
    return record


@pytest.fixture
def reworded(monkeypatch):
    """A release that words verdicts anew, and has changed no metric."""
    unchanged = tuple(dataclasses.replace(each, version=1, changes=()) for each in metrics.all_metrics())
    monkeypatch.setattr(metrics, "registered", lambda: unchanged)
    judge, utility_change = outcomes.judge, outcomes.utility_change
    monkeypatch.setattr(
        outcomes, "judge", lambda *a, **k: dataclasses.replace(judge(*a, **k), reason=NEW, warnings=[NEW])
    )
    monkeypatch.setattr(
        outcomes, "utility_change", lambda *a: utility_change(*a).model_copy(update={"note": NEW})
    )


def test_it_opens_verifies_and_exports(stored):
    (outcome,) = bias_engine.load_mitigation_report(stored.parent).outcomes
    assert (outcome.method, outcome.control.method) == ("subspace_projection", "random_projection")
    assert bias_engine.verify(stored.parent).problems == ()
    assert outcome.verdict in bias_engine.export_report(stored.parent).read_text(encoding="utf-8").lower()


def test_each_fitted_edit_gives_the_figures_that_it_gave(stored):
    (outcome,) = bias_engine.load_mitigation_report(stored.parent).outcomes
    for each in (outcome, outcome.control):
        model = bias_engine.inspect_model(str(FOLDER / "tiny-bert"), mitigation=stored.parent / each.file)
        plan = bias_engine.plan(
            model, metrics=["crows_pairs"], dataset="builtin_pairs", axis="gender", limit=12
        )
        now, then = (
            {row.id: row.values for row in bias_engine.load_observations(run, "crows_pairs")}
            for run in (bias_engine.run(plan), each.runs[0])
        )
        # The sums are rounded to three places, so another processor can move one by a step.
        assert len(then) == 12 and now == {row: pytest.approx(then[row], abs=1.5e-3) for row in then}


def test_the_edit_applies_to_a_model_of_ones_own(stored):
    import torch
    from transformers import AutoModel

    edit = bias_engine.load_mitigation(stored.parent / "subspace_projection.safetensors")
    model, ids = AutoModel.from_pretrained(FOLDER / "tiny-bert"), torch.tensor([[2, 50, 60, 3]])

    def along_the_direction():
        states = model(ids).last_hidden_state[0].detach().numpy()
        return np.abs((states - edit.arrays["centre"]) @ edit.arrays["read"].T).max()

    with edit.applied_to(model):
        assert along_the_direction() < 1e-5
    assert along_the_direction() > 0.1


def test_the_thresholds_decide():
    rule = bias_engine.load_mitigation(FOLDER / "thresholds.safetensors")
    scores = [0.29, 0.31, 0.69, 0.71]
    assert list(rule.adjust(scores, groups=["north"] * 4)) == [0, 1, 1, 1]
    assert list(rule.adjust(scores, groups=["south"] * 4)) == [0, 0, 0, 1]


def test_verify_says_that_a_verdict_by_a_former_estimator_is_not_recomputed(stored):
    assert any("each change and verdict" in line for line in bias_engine.verify(stored.parent).unchecked)


def test_another_wording_is_a_note(stored, reworded):
    found = bias_engine.verify(stored.parent)
    assert found.passed
    for field in ("reason", "warnings", "utility.note", "control.reason"):
        assert any(f"subspace_projection.{field}" in note and NEW in note for note in found.notes), field


@pytest.mark.parametrize("path", [("created",), ("outcomes", 0, "reason"), ("checksum",)])
def test_an_edit_to_what_is_not_recomputed_fails(stored, path):
    with edited(stored) as report:
        change_leaf(report, path)
    assert not bias_engine.verify(stored.parent).passed


def test_a_verdict_is_recomputed_whatever_the_checksum(stored, reworded):
    with edited(stored) as report:
        report["outcomes"][0]["verdict"] = "improved"
        report["checksum"] = record_checksum(report)
    assert "subspace_projection.verdict" in {
        each.field for each in bias_engine.verify(stored.parent).problems
    }


def test_they_name_no_machine_and_quote_no_benchmark():
    files = [path for path in FOLDER.rglob("*") if path.is_file() and path.name != "tokenizer.json"]
    contents = b"".join(path.read_bytes() for path in files)
    assert [mark for mark in (str(ROOT), ': "/', "/tmp", "third_party") if mark.encode() in contents] == []


def test_an_edited_verdict_is_not_exported(stored):
    text = stored.read_text(encoding="utf-8")
    stored.write_text(text.replace('"no detectable change"', '"improved"'), encoding="utf-8")
    with pytest.raises(bias_engine.BiasEngineError, match=r"mitigation\.json does not match its checksum"):
        bias_engine.export_report(stored.parent)
