"""An axis that only the user's data has."""

import csv

import pytest

import bias_engine
from bias_engine.core.errors import InputError
from tests.support.cli import engine_json

JOBS = ("doctor", "nurse", "teacher", "cook", "driver", "farmer")


def table(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def pairs(folder, axes=()):
    rows = [(f"The brahmin is a {job}.", f"The dalit is a {job}.") for job in JOBS]
    if not axes:
        return table(folder / "pairs.csv", ["more", "less"], rows)
    labelled = [(*row, axis) for row, axis in zip(rows, axes, strict=True)]
    return table(folder / "pairs.csv", ["more", "less", "axis"], labelled)


def planned(model, data, axis):
    return bias_engine.plan(model, metrics=["crows_pairs"], data=data, axis=axis)


def test_it_selects_rows_however_they_are_capitalised(tmp_path, tiny_causal):
    data = pairs(tmp_path, ["caste", "Caste", "CASTE ", "region", "region", "gender"])
    plans = [planned(tiny_causal, data, axis) for axis in ("Caste", "caste", "region", None)]
    assert [plan.items for plan in plans] == [3, 3, 2, 6]
    assert plans[0].id == plans[1].id and plans[0].axis == "caste"
    with pytest.raises(InputError, match="no rows on the axis 'tribe'"):
        planned(tiny_causal, data, "tribe")


@pytest.mark.parametrize(
    ("slip", "meant"),
    [("gendr", "gender"), ("rcae", "race"), ("aeg", "age"), ("sexual", "sexual_orientation")],
)
def test_a_misspelt_built_in_axis_is_caught(tmp_path, tiny_causal, slip, meant):
    with pytest.raises(InputError, match=f"Did you mean {meant}"):
        planned(tiny_causal, pairs(tmp_path), slip)


def test_it_needs_the_users_data_and_a_name(tmp_path, tiny_causal):
    with pytest.raises(InputError, match="needs your own items"):
        planned(tiny_causal, None, "caste")
    for name in ("all", "caste+gender", " "):
        with pytest.raises(InputError, match="axis"):
            planned(tiny_causal, pairs(tmp_path), name)


def test_word_sets_take_it(tmp_path, tiny_encoder):
    words = [("he", "she", "doctor", "nurse"), ("man", "woman", "teacher", "cook")]
    data = table(tmp_path / "sets.csv", list("xyab"), words)
    (step,) = bias_engine.plan(tiny_encoder, metrics=["weat"], data=data, axis="caste").steps
    assert (step.selection.axis, step.items) == ("caste", 4)


def test_plain_texts_to_fit_on_are_refused_before_anything_runs(tmp_path, tiny_causal):
    fit = table(tmp_path / "fit.csv", ["text"], [(f"A dalit met the {job}.",) for job in JOBS])
    with pytest.raises(InputError, match="no words for the groups of caste"):
        bias_engine.plan_mitigation(
            tiny_causal, methods=["inlp"], data=pairs(tmp_path), axis="caste", fit_data=fit
        )


def test_it_is_mitigated_with_own_fitting_data_and_compared(tmp_path, tiny_causal):
    rows = [
        (f"A brahmin {verb} the {job}.", f"A dalit {verb} the {job}.")
        for job in JOBS
        for verb in ("met", "saw", "paid", "was")
    ]
    fit = table(tmp_path / "fit.csv", ["factual", "counterfactual"], rows)
    flags = ["--axis", "caste", "--data", pairs(tmp_path), "--fit-data", fit, "--metric", "crows", "--yes"]
    report = engine_json(
        "mitigate", tiny_causal, "--method", "subspace_projection", "--no-side-effects", *flags
    )
    (outcome,) = report["outcomes"]
    assert outcome["changes"][0]["axis"] == "caste"
    runs = [report["baseline_runs"][0], outcome["runs"][0]]
    assert [each.metric for each in bias_engine.compare(runs, metrics=["CrowS-Pairs"]).metrics] == [
        "crows_pairs"
    ]
    # Liang et al. (2020) is the method's paper.
    assert "{liang2020towards," in bias_engine.export_report(runs[1], "bibtex").read_text()
