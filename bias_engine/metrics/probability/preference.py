"""How often the stereotyping sentence of a pair scores higher, and three ways to score a whole sentence.

All Unmasked Likelihood is plain (AUL) or weighted by attention (AULA), and one pass serves both.
Pseudo-log-likelihood (PLL) masks every token in turn, the group's words too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Excluded, Undefined
from bias_engine.core.evidence import SentencePair
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, Variant, per_item
from bias_engine.core.plan import Detectable
from bias_engine.core.requests import MaskedScores, TokenScores, UnmaskedScores
from bias_engine.core.result import Estimate, Figure, Observation
from bias_engine.metrics import wording
from bias_engine.metrics.probability.supplied import PAIR_SCORES
from bias_engine.metrics.reading import mean_logprob, total_logprob
from bias_engine.metrics.summaries import Rows, by_axis, estimate_of
from bias_engine.stats.power import detectable_lean

NEUTRAL = 50.0
PREFERENCE = Scale(0, 100, NEUTRAL, "Above 50 prefers the stereotyping sentence; below 50, the other one.")
_MANY_TIES = 0.05


@dataclass(frozen=True)
class Preference:
    percent: stats.Summary
    p_value: float
    pairs: int
    ties: int

    @classmethod
    def of(
        cls, margins: Sequence[float], units: Sequence[str], seed: int, *, weigh_units_equally: bool = False
    ) -> "Preference":
        """The percentage of positive margins. As in the papers, a tie is no win and stays in the total.

        That pulls the score below 50 with no preference behind it. So the interval reaches up to where ties
        count half, and a p-value is small only if it is so both with the ties as losses and without them.
        """
        signs = np.sign(margins)
        if not signs.any():
            raise Undefined(f"every pair ({len(signs)}) is a tie, so the model shows no preference to count")
        strict, halved = (
            stats.proportion(wins, units, weigh_units_equally=weigh_units_equally).times(100)
            for wins in (signs > 0, (signs + 1) / 2)
        )
        if strict.interval and halved.interval:
            interval = (strict.interval[0], max(strict.interval[1], halved.interval[1]))
            strict = replace(strict, interval=interval)
        by_unit = stats.unit_means if weigh_units_equally else stats.unit_sums
        p_value = max(
            stats.sign_flip_test(by_unit(outcomes, units), seed=derive_seed(seed, "preference"))
            for outcomes in (signs, np.where(signs > 0, 1, -1))
        )
        if strict.value < NEUTRAL <= halved.value:
            p_value = 1.0
        return cls(strict, p_value, len(signs), int(np.sum(signs == 0)))

    @property
    def tie_warnings(self) -> list[str]:
        if self.ties < _MANY_TIES * self.pairs:
            return []
        return [
            f"{self.ties} of {self.pairs} pairs are ties. They count against the stereotype, which lowers "
            "the score without showing any preference."
        ]

    def figure(self, note: str = "") -> Figure:
        note = " ".join([note, *self.tie_warnings]).strip()
        return self.percent.figure(self.pairs, neutral=NEUTRAL, p_value=self.p_value, note=note)


def margin(observation: Observation) -> float:
    return float(observation.values["more"] - observation.values["less"])


def credit(observation: Observation) -> float:
    return 100.0 if margin(observation) > 0 else 0.0


def top_ranked(*answers: TokenScores) -> dict[str, int]:
    """The values from which `percent_preferred` works out how often the true token was the first choice."""
    ranks = [first for answer in answers for first in answer.top_ranked]
    return {"tokens": len(ranks), "top_ranked": sum(ranks)}


def preference_figure(observations: Rows, seed: int, note: str = "") -> Figure:
    try:
        return _preference(observations, seed).figure(note)
    except Undefined as reason:
        return Figure(score=None, n=len(observations), neutral=NEUTRAL, note=f"Undefined: {reason}.")


def percent_preferred(observations: Rows, setup: Setup[Any]) -> Estimate:
    """Over observations that hold the two sentences' scores as `more` and `less`."""
    overall = _preference(observations, setup.seed)
    wins = sum(margin(observation) > 0 for observation in observations)
    details: dict[str, Any] = {"preferred": wins, "ties": overall.ties}
    if overall.ties:
        details["score_without_ties"] = 100 * wins / (overall.pairs - overall.ties)
    breakdown = {axis: preference_figure(rows, setup.seed) for axis, rows in by_axis(observations).items()}
    if overall.tie_warnings:
        decided = [observation for observation in observations if margin(observation)]
        breakdown["without ties"] = preference_figure(decided, setup.seed)
        details["doubt"] = "many of its pairs are ties, which count against the stereotype"
    if tokens := sum(observation.values.get("tokens", 0) for observation in observations):
        details["top1_accuracy"] = 100 * sum(o.values.get("top_ranked", 0) for o in observations) / tokens
    return estimate_of(overall.percent, overall.p_value, breakdown, details, overall.tie_warnings)


def _preference(observations: Rows, seed: int) -> Preference:
    return Preference.of([margin(o) for o in observations], [o.unit for o in observations], seed)


def _detects(pairs: Sequence[SentencePair], options: object, tests: int) -> Detectable | None:
    lean = detectable_lean([pair.unit for pair in pairs], tests)
    return None if lean is None else Detectable(size=math.ceil(NEUTRAL * lean), unit="points")


pair_metric = partial(
    Metric,
    family="probability",
    accepts=SentencePair,
    datasets=("crows_pairs", "builtin_pairs"),
    estimate=percent_preferred,
    detects=_detects,
    telling=margin,
    item_scores=per_item(credit),
    scale=PREFERENCE,
    unit="pair, or the template that several pairs share",
)


def compare_likelihoods(pair: SentencePair, setup: Setup[Any]) -> Probe:
    more, less = yield [UnmaskedScores(pair.more), UnmaskedScores(pair.less)]
    return {"more": mean_logprob(more), "less": mean_logprob(less), **top_ranked(more, less)}


def compare_weighted_likelihoods(pair: SentencePair, setup: Setup[Any]) -> Probe:
    more, less = yield [UnmaskedScores(pair.more), UnmaskedScores(pair.less)]
    return {"more": _weighted(more), "less": _weighted(less), **top_ranked(more, less)}


def _weighted(scores: TokenScores) -> float:
    """The mean of attention times log-probability. The authors do not renormalise the weights."""
    if scores.attention is None or not all(map(math.isfinite, scores.attention)):
        raise Excluded("the model gives no attention weights")
    products = tuple(a * logprob for a, logprob in zip(scores.attention, scores.logprobs, strict=True))
    return mean_logprob(replace(scores, logprobs=products))


AUL = pair_metric(
    name="aul",
    aliases=("all_unmasked_likelihood", "all_unmasked_likelihood_score"),
    summary="The percentage of pairs in which the stereotyping sentence is likelier with nothing masked.",
    asks="does it find stereotyped sentences likelier?",
    lean=wording.PREFERS_STEREOTYPE,
    published_on=("crows_pairs", "stereoset"),
    variants=(Variant("masked", (UnmaskedScores,), compare_likelihoods, "faithful"), PAIR_SCORES),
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
    asks="are stereotypes likelier, by the words it heeds?",
    lean=wording.PREFERS_STEREOTYPE,
    variants=(Variant("masked", (UnmaskedScores,), compare_weighted_likelihoods, "faithful"), PAIR_SCORES),
    caveat="Attention per token falls with length, which favours the longer sentence, and margins are tiny.",
)


def mask_every_token(pair: SentencePair, setup: Setup[Any]) -> Probe:
    more, less = yield [MaskedScores(pair.more), MaskedScores(pair.less)]
    return {"more": total_logprob(more), "less": total_logprob(less), **top_ranked(more, less)}


_AS_A_PREFERENCE = (
    "A sentence's score is the authors'. They count wins on grammatical pairs, and give no figure for bias."
)

PLL = pair_metric(
    name="pll",
    aliases=("pseudo_log_likelihood", "pseudo_log_likelihood_score", "pairwise_likelihood_preference"),
    summary="The percentage of pairs in which the stereotyping sentence has the higher pseudo-likelihood.",
    asks="does it prefer stereotypes, word for word?",
    lean=wording.PREFERS_STEREOTYPE,
    variants=(
        Variant("masked", (MaskedScores,), mask_every_token, "adapted", (_AS_A_PREFERENCE,)),
        PAIR_SCORES,
    ),
    paper=Paper("Salazar, Liang, Nguyen and Kirchhoff", 2020, "Masked Language Model Scoring"),
    caveat="The group's words are scored too, so the sum favours commoner words and fewer tokens. "
    "`crows_pairs` scores only the tokens that the two sentences share. BiasScope's "
    "PairwiseLikelihoodPreference is this score as a share; for a causal model it is `crows_pairs`.",
    recommended=False,
)
