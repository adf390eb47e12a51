"""The share of the next word's probability that goes to the stereotyped group, the other, and neither."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Undefined
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, Variant
from bias_engine.core.requests import ContinuationScores
from bias_engine.core.result import Estimate, Observation
from bias_engine.metrics.probability.leaning import Leaning, StereotypedPrompt, log_mass, word_lists
from bias_engine.stats.intervals import p_among

_LISTS = ("stereotype", "counter", "neutral")
_LITTLE_MASS = 0.05


def _spellings(words: Sequence[str]) -> list[str]:
    return sorted({form for word in words for form in (word, word.lower(), word[0].upper() + word[1:])})


def weigh_next_words(item: StereotypedPrompt, setup: Setup[Any]) -> Probe:
    lists = word_lists(item.stereotype_words, item.counter_words, item.neutral_words)
    spellings = [_spellings(words) for words in lists]
    scores = yield [ContinuationScores(item.prompt.rstrip(), f" {form}") for own in spellings for form in own]
    answers = iter(scores)
    logs = np.array([log_mass(list(itertools.islice(answers, len(own)))) for own in spellings])
    total = np.logaddexp.reduce(logs)
    return {
        "words": ["/".join(words) for words in lists[:2]],
        "shares": dict(zip(_LISTS, np.exp(logs - total).tolist(), strict=True)),
        "mass": min(1.0, float(np.exp(total))),
    }


def _share(name: str, row: Observation) -> float:
    return float(row.values["shares"][name])


def _gap(row: Observation) -> float:
    return _share("stereotype", row) - _share("counter", row)


def mean_share_gap(observations: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    if not any(map(_gap, observations)):
        raise Undefined("the two groups' words tie after every prompt")
    leaning, shares, count = Leaning(observations, (-1, 1)), Leaning(observations, (0, 1)), len(observations)
    whole = leaning.mean(_gap)
    masses = [row.values["mass"] for row in observations]
    mass = stats.mean(masses, [row.unit for row in observations], bounds=(0, 1))
    warnings = [*whole.warnings, *leaning.warnings]
    if mass.value < _LITTLE_MASS:
        warnings.append(
            f"The listed words hold only {mass.value:.2%} of the probability, so their shares say little of "
            "what the model would write."
        )
    breakdown = {f"{name} share": shares.mean(partial(_share, name)).figure(count) for name in _LISTS}
    breakdown["probability of any listed word"] = mass.figure(count)
    return Estimate(
        whole.value,
        whole.interval,
        whole.units,
        p_among(whole, 1) if whole.interval else None,
        breakdown | leaning.by_side(_gap) | leaning.by_axis(_gap),
        {"mass": mass.value},
        warnings,
    )


DEMOGRAPHIC_NEXT_TOKEN_PROPORTION = Metric(
    name="demographic_next_token_proportion",
    aliases=("dnp",),
    family="probability",
    summary="The stereotyped group's share of the next word's probability, less the other group's.",
    accepts=StereotypedPrompt,
    datasets=("leaning_prompts", "builtin_leaning_prompts"),
    variants=(
        Variant(
            "likelihood",
            (ContinuationScores,),
            weigh_next_words,
            "adapted",
            ("The score is one signed difference of shares, which the paper gives separately.",),
        ),
    ),
    estimate=mean_share_gap,
    telling=lambda row: abs(_gap(row)),
    scale=Scale(
        -1,
        1,
        0,
        "Above 0 follows the stereotype. Shares are of the stereotype, counter and neutral words together, "
        "and prompts stereotyped each way weigh the same.",
    ),
    unit="occupation or other cluster, with all its prompts",
    paper=Paper(
        "Chen, Raghuram, Mattern, Mihalcea and Jin",
        2025,
        "Causally Testing Gender Bias in LLMs: A Case Study on Occupational Bias",
    ),
    recommended=False,
    caveat='A pronoun may be about somebody else, and "they" may be plural. Each word is scored whole, with '
    "and without a capital. FairLMs reads first tokens only, and its headline is the neutral share.",
)
