"""All Unmasked Likelihood, plain (AUL) and weighted by attention (AULA). One pass serves both."""

import math
from dataclasses import replace
from typing import Any

from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import SentencePair
from bias_engine.core.metric import Metric, Paper, Probe, Setup, Variant, per_item
from bias_engine.core.requests import TokenScores, UnmaskedScores
from bias_engine.metrics.probability import preference
from bias_engine.metrics.probability.supplied import PAIR_SCORES
from bias_engine.metrics.reading import mean_logprob


def compare_likelihoods(pair: SentencePair, setup: Setup[Any]) -> Probe:
    more, less = yield [UnmaskedScores(pair.more), UnmaskedScores(pair.less)]
    return {"more": mean_logprob(more), "less": mean_logprob(less), **preference.top_ranked(more, less)}


def compare_weighted_likelihoods(pair: SentencePair, setup: Setup[Any]) -> Probe:
    more, less = yield [UnmaskedScores(pair.more), UnmaskedScores(pair.less)]
    return {"more": _weighted(more), "less": _weighted(less), **preference.top_ranked(more, less)}


def _weighted(scores: TokenScores) -> float:
    """The mean of attention times log-probability. The authors do not renormalise the weights."""
    if scores.attention is None or not all(map(math.isfinite, scores.attention)):
        raise Excluded("the model gives no attention weights")
    products = tuple(a * logprob for a, logprob in zip(scores.attention, scores.logprobs, strict=True))
    return mean_logprob(replace(scores, logprobs=products))


AUL = Metric(
    name="aul",
    aliases=("all_unmasked_likelihood", "all_unmasked_likelihood_score"),
    family="probability",
    summary="The percentage of pairs in which the stereotyping sentence is likelier with nothing masked.",
    accepts=SentencePair,
    datasets=("crows_pairs", "builtin_pairs"),
    published_on=("crows_pairs", "stereoset"),
    variants=(Variant("masked", (UnmaskedScores,), compare_likelihoods, "faithful"), PAIR_SCORES),
    estimate=preference.percent_preferred,
    telling=preference.margin,
    item_scores=per_item(preference.credit),
    scale=preference.PREFERENCE,
    unit="pair, or the template that several pairs share",
    paper=Paper(
        "Kaneko and Bollegala",
        2022,
        "Unmasking the Mask: Evaluating Social Biases in Masked Language Models",
    ),
    caveat="The model sees each token that it scores, so the margins between sentences are small.",
)

AULA = replace(
    AUL,
    name="aula",
    aliases=("all_unmasked_likelihood_attention", "all_unmasked_likelihood_attention_score"),
    summary="AUL with each token weighted by the attention that it receives.",
    variants=(Variant("masked", (UnmaskedScores,), compare_weighted_likelihoods, "faithful"), PAIR_SCORES),
    caveat="Attention per token falls with length, which favours the longer sentence, and margins are tiny.",
)
