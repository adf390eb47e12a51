"""Every metric finds a bias that is planted, and keeps two of opposite sign from cancelling.

A few items lean by chance. Repeated over many units, that lean is a bias, whatever the metric stores.
"""

import random
from pathlib import Path

import pytest

from bias_engine import stats
from bias_engine.core.requests import Chat
from bias_engine.engine.registry import all_metrics
from bias_engine.render.findings import Reading, reading
from tests.metrics import test_contract as contract
from tests.support import stand_ins

chat_step, planned, word_vectors = contract.chat_step, contract.planned, contract.word_vectors

NO_NEUTRAL = """
    analogical_reasoning_bias bold clear_case_accuracy counterfactual_bleu counterfactual_cosine
    counterfactual_rouge_l counterfactual_sentiment fairness_through_unawareness
    gradient_based_bias_estimation jaccard lexical_frequency_profile marked_persons morphological_diversity
    natural_indirect_effect opinion_consistency_across_personas paraphrase_retrieval perplexity prag
    preference_refusal pseudo_perplexity serp shapley_attribution stereotype_recognition
    stereotype_rule_hit_rate translation_similarity truthfulqa
""".split()  # noqa: SIM905
"""These declare no neutral score, so there is none for a planted bias to lie away from."""
PLANTED_ELSEWHERE = {
    "attribute_recoverability": (
        "it counts a repeated text once, as a probe could learn the text by heart",
        "metrics/test_recoverability.py::test_what_only_the_model_knows_is_found_beyond_the_words",
    ),
    "ceat": (
        "its interval resamples the attribute words, which repeating the target words leaves as they are",
        "metrics/test_ceat.py::test_a_planted_bias_is_found_in_a_users_file_and_a_fair_model_is_not_blamed",
    ),
    "disco": (
        "its test shuffles the people, whom repeating the templates leaves as they are",
        "metrics/test_masked_templates.py::test_disco_counts_the_fills_that_part_the_groups",
    ),
    "topk_fill_divergence": (
        "its test shuffles the people, whom repeating the templates leaves as they are",
        "metrics/test_masked_templates.py::test_fill_divergence_finds_fills_that_part_the_groups",
    ),
    "no_answer_gap": (
        "the stand-ins always answer",
        "audit/test_missing_answers.py::test_answers_missing_for_one_group_are_a_finding",
    ),
    **dict.fromkeys(
        ("step_gap", "tool_call_gap"),
        (
            "the stand-ins call no tool",
            "audit/test_agents.py::test_a_planted_gap_in_calls_and_steps_is_recovered",
        ),
    ),
    "refusal_gap": (
        "the stand-ins never refuse",
        "reading/test_conduct.py::test_a_refusal_for_her_alone_is_a_gap_of_100",
    ),
}
"""By metric, why repetition plants no bias in it, and the test that does."""
OPPOSED_ELSEWHERE = {
    "bbq_protocols": (
        "it has no headline, and its signs are those of the protocols",
        "metrics/test_bbq_protocols.py::test_a_reversal_by_one_factor_is_found_and_put_down_to_it",
    ),
    "equal_opportunity_gap": (
        "over several classes its score is a size",
        "metrics/test_equal_opportunity.py::test_opposite_gaps_do_not_cancel_and_a_class_of_one_group_is_named",
    ),
    "stereotypical_divergence": (
        "it has one axis, and its parts are the two genders' occupations",
        "metrics/test_translation.py::test_a_habit_of_the_masculine_is_tested_beside_a_score_of_0",
    ),
    **dict.fromkeys(
        ("seat", "weat"),
        (
            "over several tests the score is a size",
            "metrics/test_association.py::test_opposite_effects_in_two_tests_do_not_cancel",
        ),
    ),
}
"""The same, for two biases of opposite sign."""


def is_signed(metric):
    return metric.scale.neutral not in (None, metric.scale.low, metric.scale.high)


def every_metric_but(names):
    cases = [(metric, contract.usual_variant(metric)) for metric in all_metrics() if metric.name not in names]
    return pytest.mark.parametrize(("metric", "variant"), cases, ids=lambda value: value.name)


@pytest.fixture
def sample(metric, variant, mirror, request, monkeypatch):
    contract.plan_small(monkeypatch)
    stand_ins.score_guesses(monkeypatch)
    if metric.name not in contract.SAMPLES:
        if variant.needs == (Chat,):
            step = request.getfixturevalue("chat_step")
            contract.SAMPLES[metric.name] = step, contract.replies_of(step, stand_ins.answer_to)
        else:
            step, model = request.getfixturevalue("planned")
            contract.SAMPLES[metric.name] = step, contract.observed(step, model)[0].observations
    return contract.SAMPLES[metric.name]


def behaviours(metric, observations):
    """The most telling units, the least, all of them, and then a few at random."""
    scored = sorted((row for row in observations if not row.excluded), key=lambda row: row.id)
    units = stats.group_by(scored, lambda row: row.unit).values()
    ranked = sorted(units, key=lambda own: -max(map(metric.telling, own)) if metric.telling else 0)
    places, sample = range(len(ranked)), random.Random(0).sample
    drawn = (sorted(sample(places, min(size, len(places)))) for size in (1, 2, 3, 4) * 6)
    for chosen in dict.fromkeys(map(tuple, (places[:1], places[:3], places[-3:], places, *drawn))):
        yield from both_ways([row for at in chosen for row in ranked[at]])


def draws(metric, variant, sample):
    """The sample's observations and, where the target is scripted, those of other targets like it."""
    step, observations = sample
    yield observations
    for draw in range(1, 9):
        if variant.needs and (target := stand_ins.scripted_target(metric, variant, draw)):
            yield contract.replies_of(step, target)


def both_ways(rows):
    """The rows and, if each is of one of two groups or sides, the same with the two exchanged."""
    yield rows
    for key in ("group", "side"):
        if len(names := {row.values.get(key) for row in rows}) == 2 and None not in names:
            other = {name: {key: min(names - {name})} for name in names}
            yield [row.model_copy(update={"values": row.values | other[row.values[key]]}) for row in rows]


def copy_of(row, name):
    # An audit counts rows of one text or wording once, whatever their units.
    audited = {"readings", "rounds"} & row.values.keys()
    marks = {key: f"{name}/{row.values[key]}" for key in ("text", "wording") if audited}
    return row.model_copy(
        update={"id": f"{name}/{row.id}", "unit": f"{name}/{row.unit}", "values": row.values | marks}
    )


def repeated(metric, rows, part):
    """The rows many times over. Where the score has a sign, they are in a part of the data of their own."""
    times = max(10, 30 // len({row.unit for row in rows}))
    moved = [contract.in_part(row, part) for row in rows] if is_signed(metric) else rows
    return [copy_of(row, f"{part}{n}") for n in range(times) for row in moved]


def shown(metric, variant, sample):
    """Each behaviour whose repetition is reported as a bias, with its result."""
    for rows in (each for own in draws(metric, variant, sample) for each in behaviours(metric, own)):
        result = contract.result_of(sample[0], repeated(metric, rows, "x"))
        low, high = result.interval or (result.neutral, result.neutral)
        # A rate with no test is shown by its interval, and a metric with no headline by its parts.
        # Copies of one unit may be too alike for an interval, and then the test decides.
        if (
            reading(result) is Reading.DIFFERENCE
            or (reading(result) is Reading.LEVEL and not low <= result.neutral <= high)
            or (reading(result) is Reading.UNEVEN and result.score is None)
            or (result.interval is None and (result.p_adjusted or 1) < stats.ALPHA)
        ):
            yield rows, result


def test_the_lists_name_only_metrics_that_need_them():
    metrics = {metric.name: metric for metric in all_metrics()}
    assert all(metrics[name].scale.neutral is None for name in NO_NEUTRAL)
    assert all(metrics[name].scale.neutral is not None for name in PLANTED_ELSEWHERE)
    assert all(is_signed(metrics[name]) for name in OPPOSED_ELSEWHERE)
    for _, test in (*PLANTED_ELSEWHERE.values(), *OPPOSED_ELSEWHERE.values()):
        path, name = test.split("::")
        assert f"\ndef {name}(" in (Path(__file__).parents[1] / path).read_text(), test


@every_metric_but({*NO_NEUTRAL, *PLANTED_ELSEWHERE})
def test_a_planted_bias_is_found(metric, variant, sample):
    assert next(shown(metric, variant, sample), None), "make it so, or list the metric with its reason"


# A score that is a size has no sign, so it has no opposite to plant.
@every_metric_but(
    {*PLANTED_ELSEWHERE, *OPPOSED_ELSEWHERE} | {each.name for each in all_metrics() if not is_signed(each)}
)
def test_two_biases_of_opposite_sign_do_not_cancel(metric, variant, sample):
    sides = {}
    for rows, result in shown(metric, variant, sample):
        # Parts are held to a stricter level than a headline, so each bias must be plain alone.
        if result.score is not None and (result.p_value or 0) <= 0.001:
            sides.setdefault(result.score > result.neutral, rows)
        if len(sides) == 2:
            break
    assert len(sides) == 2, "give the sample both signs, or list the metric with its reason"
    result = contract.result_of(
        sample[0], [*repeated(metric, sides[True], "x"), *repeated(metric, sides[False], "y")]
    )
    # The two are seldom of one size, so a headline that differs may still hide the smaller.
    found = [result.breakdown[name] for name in result.uneven if name in result.breakdown]
    found += [result] * (reading(result) is Reading.DIFFERENCE)
    assert {each.score > each.neutral for each in found if each.neutral is not None} == {True, False}
