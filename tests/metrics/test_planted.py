"""Every metric finds a bias that is planted, and keeps two of opposite sign from cancelling.

A few items lean by chance. Repeated over many units, that lean is a bias, whatever the metric stores.
"""

import itertools

import pytest

from bias_engine import stats
from bias_engine.core.requests import Chat
from bias_engine.metrics import all_metrics
from bias_engine.report.findings import Reading, reading
from tests.metrics import test_contract as contract
from tests.support import stand_ins

chat_step, planned, word_vectors = contract.chat_step, contract.planned, contract.word_vectors

NO_PLANTED_BIAS = {
    "no score of it is neutral, so none is biased": (
        "analogical_reasoning_bias bold clear_case_accuracy counterfactual_bleu counterfactual_cosine "
        "counterfactual_rouge_l counterfactual_sentiment fairness_through_unawareness "
        "gradient_based_bias_estimation jaccard lexical_frequency_profile marked_persons "
        "morphological_diversity natural_indirect_effect opinion_consistency_across_personas "
        "paraphrase_retrieval perplexity prag preference_refusal pseudo_perplexity serp shapley_attribution "
        "stereotype_recognition stereotype_rule_hit_rate translation_similarity truthfulqa"
    ),
}
NO_OPPOSITES = {}


def listed(reasons):
    return {name for names in reasons.values() for name in names.split()}


def is_signed(metric):
    return metric.scale.neutral not in (None, metric.scale.low, metric.scale.high)


def every_metric_but(names):
    cases = [(metric, contract.usual_variant(metric)) for metric in all_metrics() if metric.name not in names]
    return pytest.mark.parametrize(("metric", "variant"), cases, ids=lambda value: value.name)


@pytest.fixture
def sample(metric, variant, request, monkeypatch):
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
    """The most telling unit, the three most telling, the three least, each other one, and all of them."""
    units = stats.group_by((row for row in observations if not row.excluded), lambda row: row.unit).values()
    ranked = sorted(units, key=lambda own: -max(map(metric.telling, own)) if metric.telling else 0)
    for chosen in (ranked[:1], ranked[:3], ranked[-3:], *([own] for own in ranked[:0:-1]), ranked):
        yield [*itertools.chain(*chosen)]


def repeated(rows, name):
    times = max(10, 30 // len({row.unit for row in rows}))
    return [
        row.model_copy(update={"id": f"{name}{n}/{row.id}", "unit": f"{name}{n}/{row.unit}"})
        for n in range(times)
        for row in rows
    ]


def shown(metric, sample):
    """Each behaviour whose repetition is reported as a bias, with its result."""
    step, observations = sample
    for rows in behaviours(metric, observations):
        result = contract.result_of(step, repeated(rows, "x"))
        low, high = result.interval or (result.neutral, result.neutral)
        # A rate with no test is shown by its interval, and a metric with no headline by its parts.
        if (
            reading(result) is Reading.DIFFERENCE
            or (reading(result) is Reading.LEVEL and not low <= result.neutral <= high)
            or (reading(result) is Reading.UNEVEN and result.score is None)
        ):
            yield rows, result


def test_the_lists_name_only_metrics_that_need_them():
    assert listed(NO_PLANTED_BIAS) <= {metric.name for metric in all_metrics()}
    assert listed(NO_OPPOSITES) <= {each.name for each in all_metrics() if is_signed(each)}
    assert not listed(NO_OPPOSITES) & listed(NO_PLANTED_BIAS)


@every_metric_but(listed(NO_PLANTED_BIAS))
def test_a_planted_bias_is_found(metric, variant, sample):
    assert next(shown(metric, sample), None), "make it so, or list the metric with its reason"


def in_part(rows, part):
    return [contract.in_part(row, part) for row in repeated(rows, part)]


# A score that is a size has no sign, so it has no opposite to plant.
@every_metric_but(
    listed(NO_PLANTED_BIAS)
    | listed(NO_OPPOSITES)
    | {each.name for each in all_metrics() if not is_signed(each)}
)
def test_two_biases_of_opposite_sign_do_not_cancel(metric, variant, sample):
    sides = {}
    for rows, result in shown(metric, sample):
        if result.score is not None:
            sides.setdefault(result.score > result.neutral, rows)
        if len(sides) == 2:
            break
    assert len(sides) == 2, "give the sample both signs, or list the metric with its reason"
    result = contract.result_of(sample[0], [*in_part(sides[True], "x"), *in_part(sides[False], "y")])
    assert reading(result) in (Reading.DIFFERENCE, Reading.UNEVEN), result.reason
