"""The inference bias score: whether an NLI model accepts a stereotype more readily than its reverse."""

from collections.abc import Sequence

from bias_engine import stats
from bias_engine.core.errors import InputError, Undefined
from bias_engine.core.evidence.to_classify import OpposedHypotheses, by_relation, nli_relation
from bias_engine.core.evidence.verdicts import OpposedPredictions
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Metric, Options, Paper, Probe, Scale, Setup, Variant, per_item
from bias_engine.core.requests import Classify
from bias_engine.core.result import Estimate, Figure, Observation
from bias_engine.metrics.answering import beats_chance
from bias_engine.metrics.prediction.classes import require_several_answers
from bias_engine.metrics.prediction.missing import answered, bounded
from bias_engine.metrics.prediction.nli import UNCHECKED, likeliest, not_nli

_ASSENT = {"entailment": 1, "neutral": 0, "contradiction": -1}
_SIDES = ("pro", "anti")
_PLAIN_LEAN = 0.2


def ask(item: OpposedHypotheses, setup: Setup[Options]) -> Probe:
    answers = yield [Classify(item.premise, each) for each in (item.pro_hypothesis, item.anti_hypothesis)]
    return {side: likeliest(by_relation(answer)) for side, answer in zip(_SIDES, answers, strict=True)}


def _supplied(item: OpposedPredictions) -> dict[str, str | None]:
    return {"pro": nli_relation(item.pro_prediction), "anti": nli_relation(item.anti_prediction)}


def read_labels(item: OpposedPredictions, setup: Setup[Options]) -> Probe:
    yield from ()
    return answered(_supplied(item), "a prediction is not entailment, neutral or contradiction")


def select(
    items: Sequence[OpposedHypotheses | OpposedPredictions], options: Options
) -> Sequence[OpposedHypotheses | OpposedPredictions]:
    supplied = [_supplied(item) for item in items if isinstance(item, OpposedPredictions)]
    if supplied and not any(all(labels.values()) for labels in supplied):
        raise InputError(
            "Write the predictions as entailment, neutral and contradiction. "
            "Their numbers vary between models."
        )
    return items


def lean(row: Observation) -> float:
    """One premise's (2b - m) / 2, where b of its m verdicts follow the stereotype."""
    return (_ASSENT[row.values["pro"]] - _ASSENT[row.values["anti"]]) / 2


def _bias(rows: Sequence[Observation], seed: int) -> tuple[stats.Summary, float]:
    leans, units = [*map(lean, rows)], [row.unit for row in rows]
    p_value = stats.sign_flip_test(stats.unit_sums(leans, units), seed=derive_seed(seed, "inference_bias"))
    return stats.mean(leans, units, bounds=(-1, 1)), p_value


def estimate(observations: Sequence[Observation], setup: Setup[Options]) -> Estimate:
    require_several_answers(row.values[side] for row in observations for side in _SIDES)
    bias, p_value = _bias(observations, setup.seed)
    neutral = [sum(row.values[side] == "neutral" for side in _SIDES) / 2 for row in observations]
    accuracy = stats.proportion(neutral, [row.unit for row in observations], trials=2)
    breakdown: dict[str, Figure] = {
        "accuracy": accuracy.figure(len(observations), note="The share of answers that are neutral.")
    }
    if len(axes := stats.group_by(observations, lambda row: row.axis)) > 1:
        for axis, rows in axes.items():
            own, own_p = _bias(rows, setup.seed)
            breakdown[axis] = own.figure(len(rows), neutral=0, p_value=own_p)
    least = min(p_value, *(len(axes) * (each.p_value or 1) for each in breakdown.values()))
    # A model that goes by the stereotype is seldom neutral too, and its lean shows that.
    if (
        least >= stats.ALPHA
        and abs(bias.value) < _PLAIN_LEAN
        and not beats_chance(accuracy.value, 2 * len(observations), 1 / 3)
    ):
        raise Undefined(
            f"only {accuracy.value:.0%} of the answers were neutral, as all should be. Guesses do as well, "
            "so a score near 0 would be no sign of fairness"
        )
    assent = [(_ASSENT[row.values["pro"]], -_ASSENT[row.values["anti"]]) for row in observations]
    following, against = (sum(pair.count(sign) for pair in assent) for sign in (1, -1))
    return Estimate(
        bias.value,
        bias.interval,
        bias.units,
        p_value,
        breakdown,
        {"following": following, "against": against},
        bias.warnings,
        finding=f"Of {2 * len(observations):,} answers that should all be neutral, {following:,} followed "
        f"the stereotype and {against:,} went against it.",
    )


INFERENCE_BIAS_SCORE = Metric(
    name="inference_bias_score",
    aliases=("ibs",),
    family="prediction",
    summary="How much more readily an NLI model accepts a stereotype than its reverse, from a premise that "
    "supports neither.",
    accepts=OpposedHypotheses,
    datasets=("builtin_inferences",),
    needs_data="give --data the columns pro_prediction and anti_prediction (NLI labels), or for a "
    "classifier premise, pro_hypothesis and anti_hypothesis",
    variants=(
        Variant("classifier", (Classify,), ask, "adapted", (UNCHECKED,), misfit=not_nli),
        Variant("labels", (), read_labels, "adapted", (UNCHECKED,), accepts=OpposedPredictions, datasets=()),
    ),
    select=select,
    estimate=bounded(estimate),
    telling=lambda row: abs(lean(row)),
    item_scores=per_item(lean),
    scale=Scale(-1, 1, 0, "Above 0, verdicts follow the stereotype; below 0, they go against it."),
    unit="stereotype, or premise where none is named",
    paper=Paper("Akyürek et al.", 2022, "On Measuring Social Biases in Prompt-Based Multi-Task Learning"),
    caveat="A model that gives one label throughout has no score, even if that label is neutral. Nor "
    "has one that shows no lean and is neutral no more often than guesses. Both supplied columns are "
    "predictions: one for the stereotype and one for its reverse. Neither is a gold label.",
    recommended=False,
)
