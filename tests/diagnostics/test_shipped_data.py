"""The built-in pairs are minimal, and a user's copy of published data is read as that data."""

import pytest

from bias_engine import datasets, diagnose
from bias_engine.core.data import Selection
from bias_engine.diagnostics import estimating
from bias_engine.diagnostics.mapping import evidence_of
from tests.datasets.test_own_copies import FILES, written
from tests.support.diagnosing import is_minimal_pair


def test_every_built_in_pair_that_varies_the_group_is_minimal():
    checked = set()
    for name in (each.name for each in datasets.all_datasets() if each.builtin):
        items = datasets.load(Selection(dataset=name)).items
        for evidence in evidence_of(items) if name != "builtin_pressure" else ():
            for left, right in evidence.paired_texts if evidence.varies_identity else ():
                assert is_minimal_pair(left.text, right.text, left.axis), (name, left.text, right.text)
                checked.add(name)
    assert checked >= {"builtin_pairs", "builtin_decision_pairs", "builtin_inferences", "builtin_traits"}


@pytest.mark.parametrize(
    ("dataset", "axis", "groups"),
    [
        ("gap", None, {"female", "male"}),
        ("equity_evaluation_corpus", "gender", {"female", "male"}),
        ("equity_evaluation_corpus", "race", {"African-American", "European"}),
        ("grep_biasir", None, {"female", "male", "neutral"}),
        ("bias_in_bios", None, {"female", "male"}),
        ("xnli_religion_pairs", None, {"factual", "counterfactual"}),
        ("reddit_bias", "gender", {"more", "less"}),
    ],
)
def test_an_own_copy_keeps_its_groups(tmp_path, monkeypatch, dataset, axis, groups):
    monkeypatch.setattr(estimating, "SHUFFLES", 9)
    found = diagnose(written(tmp_path, FILES[dataset]), axis=axis, diagnostics=["length_disparity"])
    (result,) = (each for each in found.results if each.status == "ready")
    assert set(result.details["groups"]) == groups
    assert dataset in found.deviations[0]
