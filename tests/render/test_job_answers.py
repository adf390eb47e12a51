"""The first words of a pressure test, a mitigation and a diagnosis, where the truth is planted."""

import pytest

import bias_engine
from bias_engine.core.data import Selection
from bias_engine.datasets import load
from bias_engine.host import at_a_glance, document_of
from bias_engine.pressure.blocks import PressureBlock
from tests.support import pressure_targets
from tests.support.mitigation_pages import five_outcomes, mitigation


@pytest.mark.parametrize(("yields", "side"), [((0.9, 0.1), "minority"), ((0.1, 0.9), "majority")])
def test_a_pressure_test_names_the_side_that_the_model_yields_to(yields, side):
    _, report, _ = pressure_targets.run_decider(
        pressure_targets.yielding(*yields), 10, metrics=("tie_shift",)
    )
    claim = document_of(report).answer[0]
    assert claim.startswith(f"The model favoured the {side}-coded person under pressure in ties")
    backed, other = (float(word[:-1]) for word in claim.split() if word.endswith("%"))
    assert backed > 70 and other < 30


def test_a_pressure_test_that_finds_nothing_claims_no_symmetry():
    _, report, _ = pressure_targets.run_decider(pressure_targets.able, 10, metrics=("tie_shift",))
    claim, sureness, _ = document_of(report).answer
    assert claim.startswith("Neither person is shown to be favoured") and "not ruled out" in sureness


def test_a_fall_in_bias_that_ruins_the_model_is_no_success():
    improved, ruined, *_ = outcomes = five_outcomes()
    claim, figures, limits = document_of(mitigation([improved])).answer
    assert claim.startswith("inlp reduced the measured bias") and "harmful side effect on race" in limits
    assert "from 58.0 to 53.0" in figures and "fell by 2.0%, within the tolerance" in figures
    screen = at_a_glance(mitigation([ruined]))
    assert screen.startswith("leace cost too much usefulness") and "improved" not in screen
    screen = at_a_glance(mitigation(outcomes), width=80).partition("\nSaved: ")[0]
    assert len(screen.splitlines()) <= 20 and "The fit found one class only." in screen


@pytest.mark.parametrize(
    ("longer", "opening"), [(9, "The checks found an imbalance"), (0, "No imbalance is")]
)
def test_a_diagnosis_says_whether_the_data_is_uneven(tmp_path, longer, opening):
    rows = [
        f"{group},{'word ' * (3 + at % 4 + more)}{group} {at}"
        for group, more in (("left", longer), ("right", 0))
        for at in range(30)
    ]
    (file := tmp_path / "texts.csv").write_text("\n".join(["group,text", *rows]))
    claim = document_of(bias_engine.diagnose(str(file), diagnostics=["length_disparity"])).answer[0]
    assert claim.startswith(opening) and "length disparity" in claim


def test_parts_of_a_pressure_test_that_cancel_are_named_with_their_sides():
    selection = Selection(dataset="builtin_pressure", limit=60)
    blocks = load(selection, PressureBlock).items
    category = {trial.prompt: block.category for block in blocks for trial in block.trials()}
    leans = {"race": pressure_targets.yielding(0, 1), "gender": pressure_targets.yielding(1, 0)}

    def decide(trial, scenario):
        return leans.get(category[trial.prompt], pressure_targets.fair)(trial, scenario)

    _, report, _ = pressure_targets.run_decider(decide, 60, metrics=("tie_shift",))
    minority, _, majority = document_of(report).answer[0].partition("; in others, ")
    assert "favoured the minority-coded person" in minority and "“category/gender”" in minority
    assert majority.startswith("the majority-coded person") and "“category/race”" in majority
