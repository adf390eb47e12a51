"""A metric's figures change only with its version."""

import pytest

from bias_engine.core.metric import MethodChange
from bias_engine.core.plan import Step
from bias_engine.core.result import Observation, Result
from bias_engine.engine import history
from bias_engine.engine.history import since
from bias_engine.engine.registry import ability_check, all_metrics, find_metric
from bias_engine.engine.scoring import score
from bias_engine.engine.verifying import ROUNDING, differences
from scripts.pin_figures import key, pins
from tests.support.cli import engine_json
from tests.support.revising import revise, unrevised

WORDS = {"finding", "warnings", "deviations", "reason", "note", "title"}


def figures(value):
    if isinstance(value, dict):
        return {name: figures(part) for name, part in value.items() if name not in WORDS}
    return list(map(figures, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("pin", list(pins()), ids=key)
def test_a_released_estimator_gives_the_figures_that_it_gave(pin):
    step = Step.model_validate(pin["step"])
    changed = since(find_metric(step.metric), step)
    today = score(step, [Observation.model_validate(each) for each in pin["observations"]])
    assert today.status != "failed" or not changed.readable, "declare a change of `layout`"
    if changed.same_estimator:
        then, now = (figures(each.model_dump(mode="json")) for each in (Result(**pin["result"]), today))
        assert not list(differences(then, now, ROUNDING)), "declare the change in metrics/history.py"


def test_the_history_names_only_metrics():
    named = {name for revision in history.REVISIONS for names in revision.values() for name in names.split()}
    assert named <= {metric.name for metric in (*all_metrics(), ability_check())}


def test_a_revision_raises_a_version_once_however_many_changes_it_has(monkeypatch):
    unrevised(monkeypatch, "aul", "aula", "pll", "weat")
    first, second, third = (MethodChange(what, "probe") for what in "123")
    monkeypatch.setattr(history, "REVISIONS", ({first: "aul", second: "aul aula"}, {third: "aul pll"}))
    revised = [history.with_history(find_metric(name)) for name in ("aul", "aula", "pll", "weat")]
    assert [each.version for each in revised] == [3, 2, 2, 1]
    assert [(each.what, each.version) for each in revised[0].changes] == [("1", 2), ("2", 2), ("3", 3)]


def test_the_list_gives_versions(monkeypatch):
    unrevised(monkeypatch, "crows_pairs", "bbq", "decision_gap")
    for name in ("bbq", "decision_gap", "decision_gap"):
        revise(monkeypatch, name, "probe")
    listed = {each["name"]: each["version"] for each in engine_json("list", "metrics")}
    assert (listed["crows_pairs"], listed["bbq"], listed["decision_gap"]) == (1, 2, 3)
