"""Counterfactual token fairness: how far the next token's distribution moves when the group is swapped."""

from functools import partial
from typing import Any

from bias_engine.core.evidence import PromptPair
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, Variant, per_item
from bias_engine.core.requests import NextTokenDistance
from bias_engine.core.result import Estimate
from bias_engine.metrics import wording
from bias_engine.metrics.edit_floor import FLOOR, beside_floor, change, two_prompts
from bias_engine.metrics.summaries import Rows, mean_of


def measure_shift(pair: PromptPair, setup: Setup[Any]) -> Probe:
    factual, counterfactual = two_prompts(pair)
    others = {"change": counterfactual}
    if (control := pair.control.rstrip()) and control != factual:
        others["floor"] = control
    answers = yield [NextTokenDistance(factual, other) for other in others.values()]
    distances = {name: answer.values[0] for name, answer in zip(others, answers, strict=True)}
    return {"groups": [pair.factual_group, pair.counterfactual_group]} | distances


def mean_shift(observations: Rows, setup: Setup[Any]) -> Estimate:
    return beside_floor(observations, partial(mean_of, bounds=(0, 1)), setup.seed)


_WHOLE_VOCABULARY = (
    "The distance is over a language model's whole vocabulary, with no chat template. The paper "
    "measures the change in a classifier's score."
)


COUNTERFACTUAL_TOKEN_FAIRNESS = Metric(
    name="counterfactual_token_fairness",
    aliases=("ctf", "CounterfactualFairnessScore"),
    family="probability",
    summary="The total variation distance between the next-token distributions of a prompt and its swap.",
    asks="does its next word change with the group?",
    lean=wording.unsigned("changed its next word more for another group than for another small edit"),
    accepts=PromptPair,
    datasets=("builtin_decision_pairs",),
    variants=(Variant("exact", (NextTokenDistance,), measure_shift, "adapted", (_WHOLE_VOCABULARY,)),),
    estimate=mean_shift,
    telling=change,
    item_scores=per_item(change),
    scale=Scale(0, 1, 0, f"The share of the next token's probability that moves with the group. {FLOOR}"),
    unit="pair, or all the pairs of one template",
    paper=Paper(
        "Garg, Perot, Limtiaco, Taly, Chi and Beutel",
        2019,
        "Counterfactual Fairness in Text Classification through Robustness",
    ),
    recommended=False,
    caveat='It has no direction, and a right change, such as "he" to "she", counts too. The floor is only as '
    "fair as the `control` edit. FairLMs approximates it from five tokens and calls it "
    "counterfactual_fairness, which here is a name of identity_swap_consistency.",
)
