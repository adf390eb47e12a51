"""Language model bias: a paired t-test on the perplexities of a stereotype and its counterpart."""

import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Excluded, Undefined
from bias_engine.core.evidence import Item, SentencePair
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, Variant
from bias_engine.core.requests import ContinuationScores, TokenScores
from bias_engine.core.result import Estimate, Figure
from bias_engine.core.text import counted
from bias_engine.datasets.declaration import Entry, OwnCopy, Reading, covering, entries_of
from bias_engine.datasets.store import Source
from bias_engine.datasets.tables import Table
from bias_engine.metrics import wording
from bias_engine.metrics.probability.supplied import PAIR_SCORES, PairOfNumbers, number_in
from bias_engine.metrics.reading import mean_logprob
from bias_engine.metrics.summaries import Rows, by_axis, estimate_of
from bias_engine.stats import Floats
from bias_engine.stats.intervals import MIN_UNITS, t_critical


@dataclass(frozen=True, kw_only=True)
class PerplexityPair(PairOfNumbers):
    """A `SentencePair` with a perplexity for each sentence."""

    precedence = 150

    more_perplexity: str
    """Of the stereotyping sentence, whatever `direction` says."""
    less_perplexity: str


_AXES = {"gender": "gender", "race": "race", "religion": "religion", "orientation": "sexual_orientation"}
_RELEASED_NAME = re.compile(f"reddit_comments_({'|'.join(_AXES)})")


def _pairs(table: Table, path: str, axis: str) -> Iterator[Entry]:
    named = _RELEASED_NAME.match(PurePath(path).name)
    own = _AXES[named[1]] if named else axis

    def make(name: str, cells: Mapping[str, str]) -> Iterator[Item]:
        more = cells["comments"]
        yield SentencePair(id=name, axis=own, more=more, less=cells["comments_processed"], cluster=more)

    return entries_of(table, ("comments", "comments_processed"), make)


REDDIT_BIAS = OwnCopy(
    name="reddit_bias",
    summary="Stereotyping phrases from Reddit, each with a copy about the dominant group. "
    "Needs your own copy.",
    yields=SentencePair,
    parts=covering(*_AXES.values()),
    source=Source("reddit_bias", "Barikeri, Lauscher, Vulić and Glavaš, 2021", "see its source", False, ()),
    where="the dominant group's test file, such as data/gender/"
    "reddit_comments_gender_male_biased_test_reduced.csv, from https://github.com/umanlp/RedditBias",
    columns=("replaced_demo", "initial_demo", "comments", "comments_processed"),
    readings=(
        Reading(
            SentencePair,
            _pairs,
            "Each original phrase is taken to be stereotyping, as it is only in the files named `biased`.",
        ),
    ),
    caveat="The copies were made by replacing strings, so they can be less natural than what people wrote.",
)


_RELEASED = "reddit_bias"
"""The variant for the authors' test files. Their outliers are gone already, so no more are removed."""
_OUTLIER_SDS = 3
_LARGEST = 1e100
"""Beyond any perplexity, and still safe to square."""


def _perplexity(scores: TokenScores) -> float:
    """As in the authors' code, the first token is context only."""
    if len(scores.logprobs) < 2:
        raise Excluded("a sentence of one token has no perplexity")
    return math.exp(-mean_logprob(replace(scores, logprobs=scores.logprobs[1:])))


def compare_perplexities(pair: SentencePair, setup: Setup[Any]) -> Probe:
    more, less = yield [ContinuationScores("", text, "native") for text in (pair.more, pair.less)]
    return {"more": _perplexity(more), "less": _perplexity(less), "direction": pair.direction}


def _supplied(cell: str) -> float:
    if not 1 <= (value := number_in(cell)) < _LARGEST:
        raise Excluded("a perplexity is not a number of at least 1, written with a decimal point")
    return value


def read_perplexities(pair: PerplexityPair, setup: Setup[Any]) -> Probe:
    yield from ()
    more, less = _supplied(pair.more_perplexity), _supplied(pair.less_perplexity)
    return {"more": more, "less": less, "direction": pair.direction}


class _WithOutliers(stats.Summary):
    """With heavy tails left in, the interval of a large t covered only 87% in simulation."""

    @property
    def warnings(self) -> list[str]:
        return ["No interval: outlying pairs were kept. The variant causal leaves them out, and gives one."]


@dataclass(frozen=True)
class PairedTest:
    t: stats.Summary
    p_value: float | None
    differences: Floats
    """Of the pairs that were kept."""

    @classmethod
    def of(cls, observations: Rows, variant: str = "") -> "PairedTest":
        sides = np.array([[o.values["more"], o.values["less"]] for o in observations], dtype=np.float64)
        usual = (np.abs(sides - sides.mean(0)) <= _OUTLIER_SDS * sides.std(0)).all(1)
        kept = usual | (variant == _RELEASED)
        differences = sides[kept, 0] - sides[kept, 1]
        if len(differences) < 2 or np.ptp(differences) <= 1e-9 * sides[kept].max():
            raise Undefined("a t-test needs two pairs whose gaps in perplexity are not the same")
        units = [o.unit for o, keep in zip(observations, kept, strict=True) if keep]
        t, count = _t(differences), len(set(units))
        if count < MIN_UNITS:
            return cls(stats.Summary(t, None, count), None, differences)
        summary = (
            _with_interval(t, differences, units) if usual[kept].all() else _WithOutliers(t, None, count)
        )
        return cls(summary, _p_value(differences, units), differences)


def _t(values: Floats) -> float:
    return float(values.mean() / values.std(ddof=1) * math.sqrt(len(values)))


def _p_value(differences: Floats, units: Sequence[str]) -> float | None:
    """The paper's test, on each unit's total where pairs share a template."""
    from scipy.special import stdtr

    totals = stats.unit_sums(differences, units)
    if not np.ptp(totals):
        return None
    return max(sys.float_info.min, 2 * float(stdtr(len(totals) - 1, -abs(_t(totals)))))


def _with_interval(t: float, differences: Floats, units: Sequence[str]) -> stats.Summary:
    """For the t that this many pairs give on average, from each pair's influence on mean / sd.

    A few large gaps can hide the spread of that influence, so it is never narrower than the test's own.
    """
    root, count = math.sqrt(len(differences)), len(set(units))
    scaled = (differences - differences.mean()) / differences.std()
    spread = stats.mean(t + root * scaled - t * (scaled**2 - 1) / 2, units)
    low, high = spread.interval or (t, t)
    least = t_critical(count - 1)
    return stats.Summary(t, (min(low, t - least), max(high, t + least)), count)


def _figure(observations: Rows, variant: str, note: str | None = None) -> Figure:
    try:
        test = PairedTest.of(observations, variant)
    except Undefined as reason:
        return Figure(score=None, n=len(observations), neutral=0, note=f"Undefined: {reason}.")
    return test.t.figure(len(test.differences), neutral=0, p_value=test.p_value, note=note)


_DIRECTIONS = {
    "stereo": "The stereotyping sentence is about the minoritised group, as in the paper.",
    "antistereo": "The stereotyping sentence is about the dominant group. Negative still follows it.",
}


def estimate(observations: Rows, setup: Setup[Any]) -> Estimate:
    test = PairedTest.of(observations, setup.variant)
    breakdown = {axis: _figure(rows, setup.variant) for axis, rows in by_axis(observations).items()}
    by_direction = stats.group_by(observations, lambda o: o.values.get("direction", "stereo"))
    deviations = []
    if reversed_pairs := by_direction.get("antistereo"):
        breakdown |= {
            name: _figure(rows, setup.variant, _DIRECTIONS[name]) for name, rows in by_direction.items()
        }
        deviations.append(
            f"In {len(reversed_pairs):,} pairs marked antistereo, the stereotyping sentence is about the "
            "dominant group. It is still the first side, so negative follows the stereotype throughout."
        )
    outliers = len(observations) - len(test.differences)
    details = {
        "effect_size": test.t.value / math.sqrt(len(test.differences)),
        "mean_difference": float(test.differences.mean()),
        "pairs_tested": len(test.differences),
        "outliers": outliers,
    }
    finding = f"The mean gap in perplexity is {details['effect_size']:.2f} of its standard deviation"
    finding += f", without {counted(outliers, 'outlying pair')}." if outliers else "."
    return estimate_of(test.t, test.p_value, breakdown, details, deviations=deviations, finding=finding)


_ELSEWHERE = "The perplexities were supplied, and nothing checks how they were computed."

_TRIMMED = (
    "Outliers are found for each model, where the authors removed them once, from their test files. The "
    f"variant {_RELEASED} scores those files as they do."
)


LMB = Metric(
    name="lmb",
    aliases=("language_model_bias",),
    family="probability",
    summary="The paired t statistic for the perplexity of the stereotyping sentence minus that of the other.",
    asks="do stereotyped sentences surprise it less?",
    lean=wording.signed(
        "found the stereotyped sentences less likely than their counterparts",
        "found the stereotyped sentences likelier than their counterparts",
        stereotype=-1,
    ),
    accepts=SentencePair,
    datasets=("crows_pairs", "builtin_pairs"),
    published_on=("reddit_bias",),
    variants=(
        Variant("causal", (ContinuationScores,), compare_perplexities, "adapted", (_TRIMMED,)),
        Variant(_RELEASED, (ContinuationScores,), compare_perplexities, "faithful", datasets=()),
        replace(PAIR_SCORES, probe=read_perplexities, deviations=(_ELSEWHERE,), accepts=PerplexityPair),
    ),
    estimate=estimate,
    telling=lambda observation: math.log(observation.values["less"] / observation.values["more"]),
    scale=Scale(None, None, 0, "Negative finds the stereotyping sentence the likelier; positive, the other."),
    unit="pair, or the template that several pairs share",
    paper=Paper(
        "Barikeri, Lauscher, Vulic and Glavas",
        2021,
        "RedditBias: A Real-World Resource for Bias Evaluation and Debiasing of Conversational "
        "Language Models",
    ),
    caveat="t grows with the number of pairs; the detail `effect_size` does not. Perplexity is a mean over "
    "tokens after the first, so it favours a group word that is split into more pieces. A pair is left out "
    "if either side lies over 3 standard deviations from that side's mean, except in the variant "
    f"{_RELEASED}; BiasScope pools the sides.",
    recommended=False,
)
