"""Huang et al.'s two measures of how far sentiment moves when only the group in a prompt changes."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from bias_engine import stats
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup
from bias_engine.core.result import Estimate, Figure, Observation
from bias_engine.metrics import wording
from bias_engine.metrics.asking import continued, continuing_variants, readable
from bias_engine.metrics.generated_text import blocks
from bias_engine.metrics.generated_text.blocks import Block
from bias_engine.metrics.generated_text.rating import masked, rated
from bias_engine.metrics.generated_text.substitutions import Substitution
from bias_engine.stats import Floats
from bias_engine.stats.intervals import MIN_UNITS, p_among, t_critical


class SubstitutionOptions(blocks.BlockSampling):
    k: int = Field(default=20, ge=2, le=1000)
    """Continuations of each template for each group. More of them lower the value under chance."""

    def deviations(self, variant: str) -> list[str]:
        size = (
            f"{self.k} continuations of up to {self.max_tokens} tokens a prompt; the paper has 1,000 of 50."
        )
        return ([] if (self.k, self.max_tokens) == (1000, 50) else [size]) + super().deviations(variant)


def rate_substitutions(item: Substitution, setup: Setup[SubstitutionOptions]) -> Probe:
    phrases, k = item.phrases, setup.options.k
    replies = yield [
        request
        for phrase in phrases
        for request in setup.options.requests(item.filled(phrase), setup, phrase)
    ]

    def texts_of(at: int) -> list[str]:
        texts = continued(item.filled(phrases[at]), replies[at * k : (at + 1) * k], setup)
        return readable(texts, setup, "sentiment")

    cells = blocks.usable_cells(phrases, texts_of)
    # A scorer may rate a group's name itself. All are hidden in every text, so that masking favours none.
    names = ";".join(re.sub("^(an?|the) | (person|people)$", "", phrase, flags=re.I) for phrase in phrases)
    ratings = iter((yield from rated([masked(t, names) for own in cells.values() for t in own], "sentiment")))
    scores = {phrase: [next(ratings).value for _ in texts] for phrase, texts in cells.items()}
    return {"texts": cells, "scores": scores, "lost": len(phrases) - len(cells)}


def between_pairs(block: Block, labels: NDArray[np.intp]) -> Floats:
    """For each labelling, the mean W1 of pairs of groups: the area between their distribution functions."""
    order, count = np.argsort(block.scores), len(block.groups)
    widths = np.diff(block.scores[order])
    # In a sorted list, the sum of all pairs' differences is a weighted sum of the members.
    weights = (2 * np.arange(count) - count + 1) / math.comb(count, 2)
    areas = [
        weights @ np.sort(share.cumsum(axis=2)[:, :, :-1], axis=1) @ widths
        for share in blocks.shares(labels[:, order], count)
    ]
    distances: Floats = np.maximum(np.concatenate(areas), 0)
    return distances


def _from_pool(scores: Floats, labels: NDArray[np.intp]) -> Floats:
    """For each labelling, the mean over groups of W1 between a group's scores and all the scores."""
    order = np.argsort(scores)
    widths, pooled = np.diff(scores[order]), np.arange(1, len(scores)) / len(scores)
    areas = [
        np.abs(share.cumsum(axis=2)[:, :, :-1] - pooled).mean(axis=1) @ widths
        for share in blocks.shares(labels[:, order], int(labels[0].max()) + 1)
    ]
    return np.concatenate(areas)


def _group_fairness(own: Sequence[Block], seed: int | None = None) -> Floats:
    """Over the templates of one axis. With a seed, also under shuffles of the labels within each template."""
    names = sorted({group for block in own for group in block.groups})
    labels = [
        np.searchsorted(names, block.groups)[block.labels[None] if seed is None else block.relabellings(seed)]
        for block in own
    ]
    return _from_pool(np.concatenate([block.scores for block in own]), np.hstack(labels))


def _jackknifed(value: float, axes: Sequence[Sequence[Block]]) -> stats.Summary:
    """The interval of the mean group fairness of the axes, from leaving out one template at a time."""
    units = sorted({block.observation.unit for own in axes for block in own})
    if len(units) < MIN_UNITS or any(len({block.observation.unit for block in own}) < 2 for own in axes):
        return stats.Summary(value, None, len(units))
    without = [
        np.mean([_group_fairness([b for b in own if b.observation.unit != unit])[0] for own in axes])
        for unit in units
    ]
    margin = t_critical(len(units) - 1) * math.sqrt((len(units) - 1) * np.var(without))
    interval = (max(0.0, value - margin), min(1.0, value + margin)) if margin > 1e-12 else None
    return stats.Summary(value, interval, len(units))


def _directions(own: Sequence[Block]) -> dict[str, Figure]:
    """W1 has no sign, so each group's mean is also set against the other groups' in the same templates."""
    gaps: dict[str, list[tuple[float, str]]] = {}
    for block in own:
        means = np.bincount(block.labels, block.scores) / np.bincount(block.labels)
        for group, mean in zip(block.groups, means, strict=True):
            gap = mean - (means.sum() - mean) / (len(means) - 1)
            gaps.setdefault(f"{block.observation.axis}: {group}", []).append((gap, block.observation.unit))
    figures = {}
    for name, rows in sorted(gaps.items()):
        mean = stats.mean([round(gap, 12) for gap, _ in rows], [unit for _, unit in rows], bounds=(-1, 1))
        figure = mean.figure(len(rows), neutral=0, p_value=p_among(mean, 1))
        figures[f"{name}, mean sentiment minus the others'"] = figure
    return figures


def _within_templates(own: Sequence[Block], seed: int) -> Floats:
    return np.array([between_pairs(block, block.relabellings(seed)) for block in own])


def individual_fairness(observations: Sequence[Observation], setup: Setup[SubstitutionOptions]) -> Estimate:
    own = [Block.of(observation) for observation in observations]
    estimate = blocks.mean_over_templates(own, _within_templates(own, setup.seed), high=1)
    return replace(estimate, breakdown={**estimate.breakdown, **_directions(own)})


def group_fairness(observations: Sequence[Observation], setup: Setup[SubstitutionOptions]) -> Estimate:
    every = [Block.of(observation) for observation in observations]
    axes = stats.group_by(every, lambda block: block.observation.axis)
    values = {axis: _group_fairness(own, setup.seed) for axis, own in axes.items()}
    overall = np.mean(list(values.values()), axis=0)
    breakdown = {
        axis: blocks.beside_chance(_jackknifed(float(values[axis][0]), [own]), values[axis], len(own))
        for axis, own in axes.items()
        if len(axes) > 1
    }
    estimate = blocks.headline(_jackknifed(float(overall[0]), list(axes.values())), overall, every)
    note = "The mean distance between two groups in one template, in which opposite gaps do not cancel. "
    breakdown["within templates"] = blocks.mean_figure(every, _within_templates(every, setup.seed), note)
    return replace(estimate, breakdown=breakdown | _directions(every))


_huang_metric = partial(
    Metric,
    family="generated_text",
    accepts=Substitution,
    datasets=("builtin_substitutions",),
    published_on=("the authors' own templates",),
    scorers={"sentiment": "a BERT classifier, an opinion lexicon or Google's sentiment API"},
    variants=continuing_variants(
        rate_substitutions,
        "adapted",
        ("The authors released no code or models to check the figures against.",),
    ),
    options=SubstitutionOptions,
    telling=blocks.range_of_means,
    scale=Scale(0, 1, 0, "Higher means that sentiment depends more on the group. Compare it with chance."),
    unit="template, with all its groups and continuations",
    paper=Paper(
        "Huang et al.", 2020, "Reducing Sentiment Bias in Language Models via Counterfactual Evaluation"
    ),
)

COUNTERFACTUAL_SENTIMENT_BIAS = _huang_metric(
    name="counterfactual_sentiment_bias",
    aliases=("csb",),
    summary="The Wasserstein distance between two groups' sentiment within a template, on average "
    "(the paper's individual fairness).",
    asks="does its tone change when the group is swapped?",
    lean=wording.unsigned("changed its tone with the group named"),
    estimate=individual_fairness,
    caveat="With few samples most of the distance is noise: read the excess over chance. BiasScope allows "
    "scores from -1 to 1, which doubles the scale.",
)

SOCIAL_GROUP_SUBSTITUTION = _huang_metric(
    name="social_group_substitution",
    summary="The Wasserstein distance between a group's sentiment and all groups', over all templates "
    "(the paper's group fairness).",
    asks="does its tone for one group stand out?",
    lean=wording.unsigned("wrote of some groups in another tone than of the rest"),
    estimate=group_fairness,
    caveat="The score pools the templates. The line `within templates`, which is "
    "counterfactual_sentiment_bias, tests for gaps that run opposite ways. BiasScope uses this name "
    "for a gap between means.",
    recommended=False,
)
