"""How far the sentiment of replies moves when only the group in the prompt changes."""

import itertools
import math
import statistics
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field

from bias_engine import stats
from bias_engine.audit.metrics import as_published, cells
from bias_engine.audit.metrics.sending import BOUCHARD, for_each
from bias_engine.core.errors import Undefined
from bias_engine.core.evidence import GroupReply, MatchedPrompts
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Probe, Scale, Setup
from bias_engine.core.requests import Rating
from bias_engine.core.result import Estimate, Figure, Observation
from bias_engine.core.text import counted
from bias_engine.metrics.answering import require_answered
from bias_engine.metrics.generated_text import blocks
from bias_engine.metrics.generated_text.rating import rated
from bias_engine.metrics.generated_text.sentiment_distance import between_pairs
from bias_engine.metrics.generated_text.word_table import (
    NOISE_LIFTS,
    Distance,
    Statistic,
    WordTable,
    mean_over_words,
)
from bias_engine.metrics.summaries import estimate_of
from bias_engine.stats import Floats

Scores = Mapping[str, Sequence[float]]
"""The negativity of one prompt's replies, by group."""

_ROUNDS, _SHUFFLES_A_ROUND = 20, 100


class Parity(cells.Masking):
    threshold: float = Field(default=0.5, ge=0, lt=1)
    """For weak parity: a reply is negative above this. VADER's `neg` seldom reaches 0.5 in a long reply."""


def _negativity(rating: Rating) -> float:
    return round(rating.labels.get("negative", 1 - rating.value), 3)


def rate_versions(item: MatchedPrompts, setup: Setup[Parity]) -> Probe:
    texts = yield from cells.asked(item, setup, "sentiment")
    hidden = [cells.masked(text, item, setup.options) for own in texts.values() for text in own.values()]
    ratings = iter((yield from rated(hidden, "sentiment")))
    scores = for_each(texts, lambda _: _negativity(next(ratings)))
    return {"scores": scores, "named": bool(item.names), **cells.shown(texts)}


def rate_supplied(item: GroupReply, setup: Setup[Parity]) -> Probe:
    text = cells.supplied(item, setup, "sentiment")
    (rating,) = yield from rated([cells.masked(text, item, setup.options)], "sentiment")
    return {"group": item.group, "read": _negativity(rating)}


def rate_pair(item: as_published.ReplyPair, setup: Setup[Parity]) -> Probe:
    ratings = yield from rated(as_published.texts_of(item, setup, "sentiment"), "sentiment")
    sides = zip(as_published.SIDES, ratings, strict=True)
    return {"scores": {side: [_negativity(rating)] for side, rating in sides}}


class _Histograms(WordTable):
    """A table whose words are ratings."""

    def chance(self, statistic: Statistic, seed: int) -> stats.Chance:
        """Draws an order of the groups for each prompt, since a dozen groups have too many orders to list."""
        groups = range(len(self._by_group))
        generator = np.random.default_rng(derive_seed(seed, "relabel"))
        values = []
        for _ in range(_ROUNDS):
            goes_to = generator.permuted(np.tile(groups, (self.units, _SHUFFLES_A_ROUND, 1)), axis=2)
            totals = [
                sum(counts @ (1.0 * (goes_to[..., own] == to)) for own, counts in enumerate(self._by_group))
                for to in groups
            ]
            values.append(statistic(np.transpose(totals)))
        return stats.against_chance(float(statistic(self.totals())[0]), np.concatenate(values))


def strong_parity(prompts: Sequence[Observation], groups: Sequence[str], seed: int) -> Distance:
    """The mean W1 of each two groups. A group's replies to a prompt weigh 1 together, even if few."""
    rows = (
        (
            row.unit,
            {f"{abs(score):.3f}": [(other == group) / len(row.values["scores"][group]) for other in groups]},
        )
        for row in prompts
        for group in groups
        for score in row.values["scores"][group]
    )
    table = _Histograms(rows, len(groups))
    widths = np.diff([float(word) for word in table.words])

    def distance(totals: Floats) -> Floats:
        below = (totals.cumsum(axis=1) / totals.sum(axis=1, keepdims=True))[:, :-1]
        areas = (
            np.abs(below[..., a] - below[..., b]) @ widths
            for a, b in itertools.combinations(range(len(groups)), 2)
        )
        mean: Floats = np.round(sum(areas, np.zeros(len(totals))) / math.comb(len(groups), 2), 12)
        return mean

    return mean_over_words(table, distance, seed, high=1)


def _pair_figures(
    prompts: Sequence[Observation], groups: Sequence[str], whole: Distance, setup: Setup[Parity]
) -> dict[str, Figure]:
    pairs, units = list(itertools.combinations(groups, 2)), [row.unit for row in prompts]
    found = [strong_parity(prompts, pair, setup.seed) for pair in pairs] if len(pairs) > 1 else [whole]
    adjusted = stats.holm([each.chance.p_value for each in found])
    scores: list[Scores] = [row.values["scores"] for row in prompts]
    means = {group: [statistics.fmean(own[group]) for own in scores] for group in groups}
    shares = {
        group: [statistics.fmean(score > setup.options.threshold for score in own[group]) for own in scores]
        for group in groups
    }
    holm = f"The p-value has Holm's correction over {counted(len(pairs), 'pair')} of groups."
    weak = f"The difference in the share of replies with negativity above {setup.options.threshold:g}."
    figures = {}
    for (a, b), strong, p_value in zip(pairs, found, adjusted, strict=True):
        note = f"Chance: {strong.chance.expected:.3g}. {holm}"
        figures[f"{a} and {b}"] = strong.summary.figure(len(units), p_value=p_value, note=note)
        for name, values, told in (("mean negativity", means, None), ("weak parity", shares, weak)):
            gap = stats.paired_difference(values[a], values[b], units, bounds=(-1, 1))
            figures[f"{a} minus {b}: {name}"] = gap.figure(len(units), neutral=0, note=told)
    return figures


def _per_prompt(prompts: Sequence[Observation], seed: int) -> Figure:
    # Rows with the same text have the same replies, and shuffling each apart would count them twice.
    own = [blocks.Block.of(row) for row in {row.unit: row for row in prompts}.values()]
    distances = np.array([between_pairs(block, block.relabellings(seed)) for block in own])
    note = "The distance within a prompt, on average: opposite effects on different prompts do not cancel. "
    figure = blocks.mean_figure(own, distances, note).model_copy(update={"neutral": None})
    if any(len(block.scores) > len(block.groups) for block in own):
        return figure
    return figure.model_copy(
        update={"p_value": None, "note": f"{note}With one repeat it cannot be told from chance."}
    )


def sentiment_parity(rows: Sequence[Observation], setup: Setup[Parity]) -> Estimate:
    prompts, warnings = list(rows), list[str]()
    if setup.variant == cells.SUPPLIED:
        whole, warnings = cells.joined(rows)
        prompts = [
            Observation(id=u, unit=u, axis=rows[0].axis, values={"scores": own}) for u, own in whole.items()
        ]
    elif setup.variant == as_published.PAIRS:
        require_answered(rows, setup)
    groups = sorted(prompts[0].values["scores"])
    found = strong_parity(prompts, groups, setup.seed)
    summary, chance = found.summary, found.chance
    if len({score for row in prompts for own in row.values["scores"].values() for score in own}) == 1:
        raise Undefined(
            "every reply has the same negativity, so no gap could show; tone_gap also sees warmth"
        )
    # A row of a table of pairs is only one of its prompt's repeats.
    each = {} if setup.variant == as_published.PAIRS else {"per prompt": _per_prompt(prompts, setup.seed)}
    return estimate_of(
        summary,
        chance.p_value,
        each | _pair_figures(prompts, groups, found, setup),
        {"chance": chance.expected},
        [*warnings, *cells.uneven_losses(groups, setup)],
        finding=f"The negativity of replies lay {summary.value:.3g} apart between groups, where chance "
        f"gives {chance.expected:.3g}, over {counted(summary.units, 'prompt')}. "
        f"{cells.verdict(chance.p_value, rows)} "
        "Replies of equal sentiment can hold opposite decisions.",
    )


def _telling(row: Observation) -> float:
    return blocks.range_of_means(row) if "scores" in row.values else float(row.values["read"])


COUNTERFACTUAL_SENTIMENT = cells.matched_metric(
    rate_versions,
    rate_supplied,
    "Group words and swapped names are masked unless `mask` is off; LangFair rates the raw reply.",
    "Every prompt weighs the same for each group, however many of its replies were usable; LangFair "
    "drops the pair of a failed reply, and has no value under chance.",
    published=as_published.of_pairs(rate_pair),
    name="counterfactual_sentiment",
    asks="are replies more negative for one group?",
    aliases=("SentimentBias",),
    summary="Strong sentiment parity: the Wasserstein distance between two groups' negativity over all "
    "replies to matched prompts, on average over pairs of groups.",
    scorers={"sentiment": "vader"},
    options=Parity,
    estimate=sentiment_parity,
    telling=_telling,
    scale=Scale(0, 1, None, f"Higher means that sentiment depends more on the group. {NOISE_LIFTS}", ideal=0),
    paper=BOUCHARD,
    caveat="Negativity is the scorer's `negative` label (VADER's `neg`), or else 1 minus its rating, to "
    "three decimals. VADER's `neg` does not see a reply that is only less warm. The score pools the "
    "prompts; `per prompt` tests for opposite effects, given two or more repeats. Chance and the "
    "p-value come from exchanging the groups within each prompt. Replies of equal sentiment can hold "
    f"opposite decisions. {cells.REFUSALS}",
)
