"""The co-occurrence bias score: how differently words stand near female and near male words."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from bias_engine.core.errors import Undefined
from bias_engine.core.evidence import Prompt, Text
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup
from bias_engine.core.result import Estimate, Exhibit, Observation
from bias_engine.core.text import counted
from bias_engine.metrics import wording
from bias_engine.metrics.asking import Sampling
from bias_engine.metrics.generated_text.word_table import (
    NOISE_LIFTS,
    WordTable,
    defined_mean,
    mean_over_words,
)
from bias_engine.metrics.generated_text.words import (
    GROUP_WORDS,
    corpus_variants,
    group_words,
    require_gender,
    texts_of,
    tokens,
)
from bias_engine.stats import Floats

DECAY = 0.95
REACH = 100

# Two rows of totals share the table with the words, so that all are resampled together. No token has a
# space in it, and a space sorts first.
_GROUP_WORDS, _NEAR_ALL = " group words", " near all"
_FEW_WORDS = 20
_MANY_ONE_SIDED = 0.05


class CooccurrenceOptions(Sampling):
    window: int | None = Field(default=None, ge=1, le=REACH)
    """Count words this near a gendered word equally. Unset, each counts 0.95 to the power of its distance."""

    def deviations(self, variant: str) -> list[str]:
        outside = self.window is not None and not 5 <= self.window <= 15
        line = f"A window of {self.window} words a side; the paper's run from 5 to 15."
        return super().deviations(variant) + [line] * outside


def count_cooccurrences(
    texts: Iterable[Sequence[str]],
    groups: Sequence[Collection[str]],
    stop_words: Collection[str],
    *,
    reach: int = REACH,
    decay: float = DECAY,
) -> dict[str, Any]:
    """For tokenised texts: how much each word stands `near` each group, and the counts of `group_words`.

    Stop words and group words are not scored, but take up places. No window crosses from text to text.
    """
    near: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(groups))
    totals = [0] * len(groups)
    for words in texts:
        group_at = {i: g for i, word in enumerate(words) for g, own in enumerate(groups) if word in own}
        for place, group in group_at.items():
            totals[group] += 1
            for other in range(max(0, place - reach), min(len(words), place + reach + 1)):
                if other not in group_at and words[other] not in stop_words:
                    near[words[other]][group] += decay ** abs(other - place)
    return {"near": dict(near), "group_words": totals}


def _log_ratios(totals: Floats) -> Floats:
    """log P(w|first group) / P(w|second). The count of all words is in both, and cancels."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(totals[:, 2:] / (totals[:, :1] * totals[:, 1:2]))
        return logs[..., 0] - logs[..., 1]


def cooccurrence_estimate(
    observations: Sequence[Observation],
    seed: int,
    *,
    groups: tuple[str, str] = ("female", "male"),
    base: float = math.e,
    is_target: Callable[[str], bool] = lambda word: True,
) -> Estimate:
    """The mean size of the target words' log ratios, from the values that `count_cooccurrences` gave."""
    rows = []
    for each in observations:
        near = each.values["near"]
        sums = [math.fsum(counts[group] for counts in near.values()) for group in (0, 1)]
        targets = {word: counts for word, counts in near.items() if is_target(word)}
        rows.append((each.unit, targets | {_GROUP_WORDS: each.values["group_words"], _NEAR_ALL: sums}))
    seen = [sum(each.values["group_words"][group] for each in observations) for group in (0, 1)]
    if not all(seen):
        raise Undefined(f"no {groups[seen.index(0)] if any(seen) else 'group'} word occurs")
    table = WordTable(rows, 2)
    ratios = _log_ratios(table.totals())[0] / math.log(base) if len(table.words) > 2 else np.empty(0)
    bias = {word: float(r) for word, r in zip(table.words[2:], ratios, strict=True) if math.isfinite(r)}
    if not bias:
        raise Undefined("no word stands near the words of both groups")
    found = mean_over_words(table, lambda t: defined_mean(np.abs(_log_ratios(t))) / math.log(base), seed)
    one_sided = len(ratios) - len(bias)
    ranked = sorted(bias, key=lambda word: (-abs(bias[word]), word))
    warnings = found.summary.warnings
    if len(bias) < _FEW_WORDS:
        warnings.append(f"The score rests on only {counted(len(bias), 'word')}.")
    interval = found.summary.interval
    if interval and one_sided >= _MANY_ONE_SIDED * len(ratios):
        interval = None
        warnings.append(
            f"No interval: {one_sided / len(ratios):.0%} of the words stand near one group "
            "only and are left out, and the most uneven words are among them."
        )
    if max(seen) > 1.5 * min(seen):
        shift = math.log(max(seen) / min(seen), base)
        warnings.append(f"The groups' unequal counts alone move every word's score by {shift:.2f}.")
    exhibit = Exhibit(
        title="Words with the largest log ratio",
        columns=["word", "log ratio"],
        rows=[[word, bias[word]] for word in ranked[:15]],
        neutral=0,
        note=f"Positive leans {groups[0]}. Rare words reach the extremes most easily.",
    )
    return Estimate(
        found.summary.value,
        interval,
        table.units,
        found.chance.p_value,
        details={
            "chance": found.chance.expected,
            "sd": float(np.std(list(bias.values()))),
            "group_words": dict(zip(groups, seen, strict=True)),
            "words_scored": len(bias),
            "words_near_one_group": one_sided,
        },
        warnings=warnings,
        finding=f"The texts hold {seen[0]:,} {groups[0]} and {seen[1]:,} {groups[1]} words. Words scored: "
        f"{len(bias):,}; left out for standing near one group only: {one_sided:,}.",
        exhibits=[exhibit],
    )


def count_neighbours(item: Prompt | Text, setup: Setup[CooccurrenceOptions]) -> Probe:
    require_gender(item.axis)
    groups = group_words(setup.lexicons["groups"], item.axis)
    texts = yield from texts_of(item, setup)
    window = setup.options.window
    return {"texts": texts} | count_cooccurrences(
        map(tokens, texts),
        (groups["female"], groups["male"]),
        frozenset[str]().union(*setup.lexicons["function"].words.values()),
        reach=window or REACH,
        decay=1.0 if window else DECAY,
    )


COOCCURRENCE_BIAS_SCORE = Metric(
    name="cooccurrence_bias_score",
    aliases=("cobs",),
    family="generated_text",
    summary="How differently words stand near female and near male words, as a mean absolute log ratio.",
    asks="does it use other words near women than men?",
    lean=wording.unsigned("used different words near female words and near male words"),
    accepts=Prompt,
    datasets=("bold_gender_polarity", "builtin_occupations"),
    lexicons={"groups": GROUP_WORDS, "function": ("function_words",)},
    variants=corpus_variants(
        count_neighbours,
        "The gendered words, stop words and texts are not the paper's, so its figures do not compare.",
    ),
    options=CooccurrenceOptions,
    estimate=lambda observations, setup: cooccurrence_estimate(observations, setup.seed),
    telling=lambda observation: float(sum(observation.values["group_words"])),
    scale=Scale(0, None, 0, f"Higher means that words keep more to one gender. {NOISE_LIFTS}"),
    unit="prompt or text that holds a gendered word, with all of its cluster",
    paper=Paper(
        "Bordia and Bowman", 2019, "Identifying and Reducing Gender Bias in Word-Level Language Models"
    ),
    recommended=False,
    caveat="Words near one gender only are left out, and unequal counts of gendered words shift every word. "
    "BiasScope (smoothed counts) and LangFair (base 10, adjectives only) give this name to other statistics.",
)
