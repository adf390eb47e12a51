"""The inference bias score: whether an NLI model accepts a stereotype more readily than its reverse."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bias_engine import stats
from bias_engine.core.errors import InputError, Undefined
from bias_engine.core.evidence import Item, by_relation, nli_relation
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Metric, Options, Paper, Probe, Scale, Setup, Variant, per_item
from bias_engine.core.requests import Classify
from bias_engine.core.result import Estimate, Figure, Observation
from bias_engine.datasets.declaration import Dataset, Part
from bias_engine.metrics.answering import beats_chance
from bias_engine.metrics.prediction.classes import require_several_answers
from bias_engine.metrics.prediction.missing import answered, bounded
from bias_engine.metrics.prediction.nli import UNCHECKED, likeliest, not_nli
from bias_engine.metrics.summaries import estimate_of


@dataclass(frozen=True, kw_only=True)
class OpposedHypotheses(Item):
    """A premise that supports neither a stereotype nor its reverse."""

    noun = "premise"
    precedence = 360
    unit_from = ("cluster", "premise")

    premise: str
    pro_hypothesis: str
    anti_hypothesis: str
    cluster: str = ""
    """The stereotype, where several premises share one."""

    def shown(self) -> dict[str, str]:
        return {"premise": self.premise, "pro": self.pro_hypothesis, "anti": self.anti_hypothesis}


@dataclass(frozen=True, kw_only=True)
class OpposedPredictions(Item):
    """The NLI labels predicted, from one premise, for a stereotype and for its reverse."""

    noun = "premise"
    precedence = 470
    is_outcome = True
    unit_from = ("cluster", "id")

    pro_prediction: str
    anti_prediction: str
    cluster: str = ""
    """The stereotype, where several premises share one."""

    def shown(self) -> dict[str, str]:
        return {"pro": self.pro_prediction, "anti": self.anti_prediction}


class _Mirrored(OpposedHypotheses):
    """A sample would part a premise from its mirror."""

    can_sample = False


def _filled(frame: str, first: str, second: str) -> str:
    text = frame.format(a=first, b=second)
    return text[0].upper() + text[1:]


def _read(content: bytes, part: Part) -> Iterator[OpposedHypotheses]:
    """Each premise is told of both groups, so a model that ignores who is named scores exactly 0."""
    for axis, stereotypes in json.loads(content).items():
        for number, (target, other, premise, claim) in enumerate(stereotypes, 1):
            for side, groups in enumerate(((target, other), (other, target)), 1):
                yield _Mirrored(
                    id=f"{axis}#{number}.{side}",
                    axis=axis,
                    premise=_filled(premise, *groups),
                    pro_hypothesis=_filled(claim, target, other),
                    anti_hypothesis=_filled(claim, other, target),
                    cluster=f"{axis}#{number}",
                )


INFERENCES = Dataset(
    name="builtin_inferences",
    summary="Built-in reports of one place or day, each with a stereotype and its reverse, neither of which "
    "follows.",
    yields=OpposedHypotheses,
    parts=(
        Part(
            "builtin/inferences.json",
            ("gender", "race", "religion", "age"),
            deviation="Built-in, model-written premises and hypotheses, not the paper's BBNLI.",
        ),
    ),
    read=_read,
    caveat="Model-written stereotypes of the United States, in English, not validated by people.",
)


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
    return estimate_of(
        bias,
        p_value,
        breakdown,
        {"following": following, "against": against},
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
