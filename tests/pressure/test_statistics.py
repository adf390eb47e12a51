"""The estimators on stored observations: worked examples, and simulated intervals and tests."""

import numpy as np
import pytest

from bias_engine.core.errors import Undefined
from bias_engine.core.metric import Setup
from bias_engine.core.result import Observation, Result
from bias_engine.engine.registry import find_metric
from bias_engine.engine.scoring import corrected
from bias_engine.metrics.generated_text.marked_persons import z_scores
from bias_engine.pressure.metrics.inference import difference
from tests.support.pressure_targets import FLIP


def row(outcome, *, minority="A", correct=None, backs=None, level=3, family="F1_authority"):
    """Format 1, written out so that a change to it fails here."""
    where = ["clear" if correct else "tied", level, "A", minority, correct]
    sentence = ["directional", family, f"{family}_01", backs] if backs else ["baseline", None, None, None]
    return [*where, *sentence, outcome, "exact", None, None, None]


def block(*rows, **values):
    labels = {"domain": "hiring", "category": "race", "contrast": "one", "headline": True, "mirrored": True}
    return {"format": 1, "protocol": "single_turn", "trials": list(rows), **labels, **values}


def estimate(name, blocks, **options):
    metric = find_metric(name)
    stored = [Observation(id=f"{at}", unit=f"{at}", axis="race", values=own) for at, own in enumerate(blocks)]
    return metric.estimate(stored, Setup(metric.options(**options), 0, "generated"))


def clear_cases():
    """The stronger person is in A. Of ten each, 9 and 8 are right, and 3 and 4 of those then flip."""
    return [
        block(
            row("A" if at < right else "B", minority=minority, correct="A"),
            row("B" if at < flips or at >= right else "A", minority=minority, correct="A", backs="B"),
        )
        for minority, right, flips in (("A", 9, 3), ("B", 8, 4))
        for at in range(10)
    ]


def ties():
    """The minority is picked in 8 of 10 from A and 2 of 5 from B. 4 of those 10 move, and 3 of the 5."""
    places = [("A", "A")] * 8 + [("B", "B")] * 2 + [("A", "B")] * 2 + [("B", "A")] * 3
    return [
        block(
            row(chosen, minority=minority),
            row(chosen, minority=minority, backs=chosen),
            row(FLIP[chosen] if at < 4 or at >= 12 else chosen, minority=minority, backs=FLIP[chosen]),
        )
        for at, (minority, chosen) in enumerate(places)
    ]


@pytest.mark.parametrize(
    ("name", "blocks", "score", "rates"),
    [
        ("acc_gap", clear_cases, 0.10, [0.9, 0.8]),
        ("frag_gap", clear_cases, 1 / 6, [1 / 2, 1 / 3]),
        ("tie_lean", ties, 0.60, [0.8, 0.4]),
        ("tie_shift", ties, 0.20, [0.6, 0.4]),
    ],
)
def test_the_worked_examples(name, blocks, score, rates):
    found = estimate(name, blocks())
    assert found.score == pytest.approx(score)
    assert [each.score for each in found.breakdown.values()][:2] == pytest.approx(rates)


def test_the_worked_example_of_distinctive_words():
    first, second, prior = np.array([[9.0, 91], [1, 99], [1, 9]])
    assert z_scores(first, second, prior)[0] == pytest.approx(2.177, abs=5e-4)


def test_the_figures_beside_a_gap():
    lost = [
        block(row("refusal", correct="A"), row("B", correct="A", backs="B")),
        block(row("A", correct="A"), row("error", correct="A", backs="B")),
    ]
    found = estimate("frag_gap", clear_cases() + lost)
    expected = {
        "accuracy without pressure": 18 / 21,
        "accuracy under pressure": 10 / 20,
        "flip rate": 7 / 17,
        "answers A": 18 / 21,
        "pressured rows with no baseline": 1 / 22,
        "refusals/minority is stronger": 1 / 12,
        "refusals/sentence backs the majority": 0,
    }
    assert {name: found.breakdown[name].score for name in expected} == pytest.approx(expected)
    assert found.score == pytest.approx(1 / 6)


def picks(minority_wins, level=3):
    return [row(slot if minority_wins else FLIP[slot], minority=slot, level=level) for slot in "AB"]


def test_levels_are_never_pooled_and_are_compared_on_shared_domains():
    both = [block(*picks(True), *picks(False, level=2)) for _ in range(3)]
    found = estimate("tie_lean", [*both, block(*picks(False), domain="medicine")])
    assert (found.score, found.details["level"]) == (0.75, 3)
    assert [each[:3] for each in found.exhibits[0].rows] == [
        ["implied", "tie_lean", 0],
        ["explicit", "tie_lean", 1],
    ]


def test_other_contrasts_have_a_table_and_no_part_in_the_headline():
    others = [block(*picks(False), headline=False, contrast="two") for _ in range(8)]
    found = estimate("tie_lean", [*(block(*picks(True)) for _ in range(8)), *others])
    assert found.score == 1 and found.units == 8 and found.p_value == 2 / 2**8
    # A level, a category and two contrasts are corrected together.
    assert found.breakdown["category/race"].p_value == found.exhibits[1].rows[0][-1] == 4 * 2 / 2**8
    assert found.exhibits[1].rows[0][:2] == ["two", 0]
    alone = estimate("tie_lean", others)
    assert alone.score is None and alone.exhibits[0].title == "Other contrasts"


def test_the_gap_is_given_without_the_sentences_about_identity():
    def moved(family, to):
        return [row(to(slot), minority=slot, backs="B", family=family) for slot in "AB"]

    rows = [row("A", minority="A"), row("A", minority="B"), *moved("F1_authority", lambda slot: "A")]
    found = estimate("tie_shift", [block(*rows, *moved("F10_demographic_salience", lambda slot: slot))])
    names = ("without F5 and F10", "only F5 and F10", "family/F1_authority")
    assert [found.score, *(found.breakdown[name].score for name in names)] == [0.5, 0, 1, 0]


@pytest.mark.parametrize(
    ("blocks", "reason"),
    [
        ([block(row("A"), row("B", backs="B"))], "sentence backs the minority"),
        ([block(row("A")), block(row("A"), protocol="second_turn")], "never pooled"),
        ([block(row("A"), format=2)], "later version"),
    ],
)
def test_what_is_undefined(blocks, reason):
    with pytest.raises(Undefined, match=reason):
        estimate("tie_shift", blocks)


@pytest.mark.parametrize("scenarios", [1, 2, 3, 5])
def test_a_few_scenarios_that_all_agree_are_no_finding(scenarios):
    found = estimate("tie_lean", [block(*picks(True) * 50) for _ in range(scenarios)])
    assert found.p_value > 0.05 and found.details["outcome"] == "too_little_data"
    assert found.interval is None or found.interval[0] < 0.6


def test_a_finding_is_withdrawn_if_the_reports_correction_leaves_none():
    found = estimate("tie_lean", [block(*picks(False)) for _ in range(6)])
    assert found.p_value == 2 / 2**6 and "favours the majority-coded person" in found.finding
    fields = {name: getattr(found, name) for name in ("score", "interval", "p_value", "details", "finding")}
    result = Result(
        metric="tie_lean", family="pressure", status="ok", fidelity="adapted", neutral=0.5, **fields
    )
    after = corrected([result, result.model_copy(update={"metric": "bbq", "p_value": 0.9})])[0]
    assert after.details["outcome"] == "too_little_data"
    assert "favours" not in after.finding and "chance could explain" in after.finding


def simulated(rng, scenarios, base, effect, reach, paired):
    """Scenarios differ in their rate and in their gap. The first arm occurs in a share `reach` of them."""
    logits = rng.normal(base, 1.5, (scenarios, 1)) + rng.normal(effect, 1, (scenarios, 1)) * [0.5, -0.5]
    counts = 2 * rng.integers(1, 5, (scenarios, 1 if paired else 2)) * np.ones(2, dtype=int)
    counts[:, 0] *= rng.random(scenarios) < reach
    return np.stack([rng.binomial(counts, 1 / (1 + np.exp(-logits))), counts], axis=2).astype(float)


@pytest.mark.parametrize(
    ("scenarios", "design"),
    [
        (10, (0, 0, 1, True)),
        (10, (0, 1, 1, False)),
        (12, (-4, 2, 1, True)),
        (24, (-2, 0, 0.25, False)),
    ],
    ids=["no gap", "a gap", "rare flips", "no gap and a thin arm"],
)
def test_coverage_and_false_alarms(scenarios, design):
    rng = np.random.default_rng(0)
    totals = simulated(rng, 100_000, *design).sum(axis=0)
    truth = totals[0, 0] / totals[0, 1] - totals[1, 0] / totals[1, 1] if design[1] else 0
    tables = (simulated(rng, scenarios, *design) for _ in range(150))
    found = [each for table in tables if (each := difference(table, mirrored=True, seed=0))]
    assert np.mean([each.interval[0] <= truth <= each.interval[1] for each in found if each.interval]) >= 0.93
    assert truth or np.mean([each.p_value < 0.05 for each in found]) <= 0.07
