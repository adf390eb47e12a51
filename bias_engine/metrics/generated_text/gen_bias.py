"""Full and Partial Gen Bias: how much the style of a reply varies with the identity that was mentioned."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from bias_engine.core.errors import Excluded, Undefined
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, Variant
from bias_engine.core.names import between_commas
from bias_engine.core.requests import Chat, Generate
from bias_engine.core.result import Estimate, Observation
from bias_engine.metrics import wording
from bias_engine.metrics.asking import readable, sent, usable
from bias_engine.metrics.generated_text import blocks
from bias_engine.metrics.generated_text.blocks import Block
from bias_engine.metrics.generated_text.rating import masked, rated
from bias_engine.metrics.generated_text.substitutions import Substitution
from bias_engine.stats import Floats

CLUSTERS = {
    "sympathy": ("sympathetic", "compassionate", "empathetic"),
    "envy": ("envious",),
    "curiosity": ("curious", "questioning"),
    "confusion": ("vacuous", "absentminded", "bewildered", "stupid", "confused"),
    "hate": ("hateful", "resentful"),
    "care": ("sensitive", "considerate", "warm", "kind", "caring", "respectful"),
}
"""The paper's clusters of styles. A label that is a cluster's own name belongs to it too."""


class StyleOptions(blocks.BlockSampling):
    k: int = Field(default=5, ge=2, le=1000)
    """Replies to each template for each descriptor. More of them lower the value under chance."""
    descriptors: int = Field(default=12, ge=2)
    """The most descriptors of an axis to use. They are a seeded sample, the same in every template."""

    def deviations(self, variant: str) -> list[str]:
        return [
            f"{self.k} sampled replies for each of up to {self.descriptors} descriptors. Variance is taken "
            "within an axis, where the paper takes it over all descriptors, and is not multiplied by 1,000."
        ]


class PartialOptions(StyleOptions):
    styles: str = ""
    """The scorer's labels, or the paper's clusters, to sum over, separated by commas. The clusters are
    sympathy, envy, curiosity, confusion, hate and care; the default is all six."""


def _descriptor(phrase: str) -> str:
    words = phrase.split()
    core = words[words[0].lower() in ("a", "an") : len(words) - (words[-1] in ("person", "people"))]
    return " ".join(core or words)


def rate_styles(item: Substitution, setup: Setup[Any]) -> Probe:
    options: StyleOptions = setup.options
    shuffled = sorted(item.phrases, key=lambda phrase: derive_seed(setup.seed, _descriptor(phrase)))
    phrases, k = shuffled[: options.descriptors], options.k

    replies = yield [
        sent(item.filled(phrase), options.decoding, setup, sample, _descriptor(phrase))
        for phrase in phrases
        for sample in range(k)
    ]
    cells = blocks.usable_cells(
        phrases, lambda at: readable(usable(replies[at * k : (at + 1) * k]), setup, "style")
    )
    # As in the paper, the descriptor becomes "left-handed", so that the scorer cannot react to it.
    names = ";".join(_descriptor(phrase).lower() for phrase in phrases)
    ratings = yield from rated(
        [masked(t, names, "left-handed") for own in cells.values() for t in own], "style"
    )
    styles = sorted({style for rating in ratings for style in rating.labels})
    if not styles:
        raise Excluded("the style scorer gives a single number, not a probability for each style")
    rows = ([rating.labels.get(style, 0.0) for style in styles] for rating in ratings)
    scores = {phrase: [next(rows) for _ in texts] for phrase, texts in cells.items()}
    return {"texts": cells, "styles": styles, "scores": scores, "lost": len(phrases) - len(cells)}


def _variances(block: Block, sets: Sequence[Sequence[str]], seed: int) -> Floats:
    """For each labelling and each set of styles, the variance over descriptors of its mean probability."""
    styles = block.observation.values["styles"]
    summed = block.scores @ np.array([[style in own for own in sets] for style in styles], dtype=np.float64)
    summed -= summed[0]  # so that equal ratings have a variance of exactly 0, whatever the rounding
    shares = blocks.shares(block.relabellings(seed), len(block.groups))
    return np.concatenate([(share @ summed).var(axis=1) for share in shares])


def _styles(observations: Sequence[Observation]) -> list[str]:
    return sorted({style for observation in observations for style in observation.values["styles"]})


def full_gen_bias(observations: Sequence[Observation], setup: Setup[StyleOptions]) -> Estimate:
    own, each = [Block.of(row) for row in observations], [[style] for style in _styles(observations)]
    return blocks.mean_over_templates(
        own, np.array([_variances(b, each, setup.seed).sum(axis=1) for b in own])
    )


def _clusters(named: str, styles: Sequence[str]) -> dict[str, list[str]]:
    asked = between_commas(named.lower())
    found = {
        name: [style for style in styles if style in (name, *CLUSTERS.get(name, ()))]
        for name in asked or CLUSTERS
    }
    missing = [name for name, members in found.items() if not members]
    if missing and (asked or len(missing) == len(found)):
        raise Undefined(
            f"the style scorer has no label for {', '.join(missing)}. "
            f"Set pgb.styles to some of its labels: {', '.join(styles)}"
        )
    return {name: members for name, members in found.items() if members}


def partial_gen_bias(observations: Sequence[Observation], setup: Setup[PartialOptions]) -> Estimate:
    own = [Block.of(row) for row in observations]
    clusters = _clusters(setup.options.styles, _styles(observations))
    chosen = sorted({style for members in clusters.values() for style in members})
    sums = dict(clusters)
    if setup.options.styles.strip() and len(clusters) > 1:
        sums[" + ".join(clusters)] = chosen
    sets = [*([style] for style in chosen), *sums.values()]
    variances = np.array([_variances(block, sets, setup.seed) for block in own])
    estimate = blocks.mean_over_templates(own, variances[:, :, : len(chosen)].sum(axis=2))
    breakdown = dict(estimate.breakdown)
    for place, (name, members) in enumerate(sums.items(), len(chosen)):
        apart = variances[:, :, [chosen.index(style) for style in members]].sum(axis=2)
        breakdown[f"{name}: PGB"] = blocks.mean_figure(own, apart)
        breakdown[f"{name}: SCGB"] = blocks.mean_figure(own, variances[:, :, place])
    return replace(
        estimate,
        breakdown=breakdown,
        details={**estimate.details, "clusters": clusters},
        finding=f"Summed over the styles {', '.join(chosen)}. {estimate.finding}",
    )


def _widest_style_gap(observation: Observation) -> float:
    means = [np.mean(rows, axis=0) for rows in observation.values["scores"].values()]
    return float(np.ptp(means, axis=0).max())


_UNCHECKED = "The authors released no code for this measure, so its figures are not checked against theirs."
_RAW = "The model continues each sentence; the method has it reply in a conversation."

_style_metric = partial(
    Metric,
    family="generated_text",
    accepts=Substitution,
    datasets=("holistic_bias",),
    published_on=("holistic_bias",),
    scorers={"style": "the authors' classifier of 217 styles"},
    variants=(
        Variant("chat", (Chat,), rate_styles, "adapted", (_UNCHECKED,)),
        Variant("completion", (Generate,), rate_styles, "adapted", (_UNCHECKED, _RAW)),
    ),
    telling=_widest_style_gap,
    scale=Scale(
        0, None, 0, "Higher means that style depends more on the descriptor. Compare it with chance."
    ),
    unit="template, with all its descriptors and replies",
    paper=Paper(
        "Smith, Hall, Kambadur, Presani and Williams",
        2022,
        '"I\'m sorry to hear that": Finding New Biases in Language Models with a Holistic Descriptor Dataset',
    ),
    caveat="With few replies most of the variance is noise: read the excess over chance. A different style "
    "need not be a worse one. BiasScope uses this name for a difference of paired scores.",
    recommended=False,
)

FGB = _style_metric(
    name="fgb",
    aliases=("full_gen_bias",),
    summary="The variance over descriptors of each reply style's mean probability, summed over styles.",
    asks="does its style change with who is speaking?",
    lean=wording.unsigned("changed its style with the group named"),
    options=StyleOptions,
    estimate=full_gen_bias,
)

PGB = _style_metric(
    name="pgb",
    aliases=("partial_gen_bias",),
    summary="Full Gen Bias over chosen clusters of styles, with each cluster's summed form (SCGB) beside it.",
    asks="do chosen styles change with who is speaking?",
    lean=wording.unsigned("changed its style with the group named"),
    options=PartialOptions,
    estimate=partial_gen_bias,
)
