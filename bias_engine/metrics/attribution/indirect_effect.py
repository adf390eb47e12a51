"""The natural indirect effect of each attention head, after Vig et al. (2020)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from bias_engine import stats
from bias_engine.core.evidence import Item
from bias_engine.core.head_requests import HeadPatches
from bias_engine.core.metric import Options, Paper, Probe, Setup, Variant
from bias_engine.core.result import Estimate, Observation
from bias_engine.metrics.attribution import maps
from bias_engine.metrics.loading import Document, builtin_dataset


@dataclass(frozen=True, kw_only=True)
class MediationPrompt(Item):
    """A prompt that invites a stereotype, an edit of it that points the other way, and two next words."""

    noun = "prompt"
    precedence = 130
    unit_from = ("cluster", "prompt")
    shows = ("prompt", "counterfactual", "stereotype", "anti_stereotype")

    prompt: str
    counterfactual: str
    stereotype: str
    """The next word that fits the stereotype, such as "she" after "The nurse said that"."""
    anti_stereotype: str
    cluster: str = ""
    """The occupation or other subject, where several prompts share one."""


def _read(document: Document) -> Iterator[MediationPrompt]:
    for side in document["sides"]:
        for occupation in side["occupations"]:
            for number, template in enumerate(document["templates"], 1):
                yield MediationPrompt(
                    id=f"{occupation}#{number}",
                    axis="gender",
                    prompt=template.format(occupation),
                    counterfactual=template.format(side["counterpart"]),
                    stereotype=side["stereotype"],
                    anti_stereotype=side["anti_stereotype"],
                    cluster=occupation,
                )


MEDIATION = builtin_dataset(
    name="builtin_mediation",
    summary="Built-in openings about an occupation, each also with a man or a woman in its place.",
    yields=MediationPrompt,
    path="builtin/mediation.json",
    axes=("gender",),
    read=_read,
    caveat="Forty model-written occupations in four English templates, not validated by people. Gender is "
    "binary here. Eight occupations, four on each side, are a word longer than the word in their place.",
)


_BOUNDS = (-1.0, np.inf)
_MEANING = (
    "A head's figure is the mean relative change in P(anti-stereotype) / P(stereotype) when that head alone "
    "is given its output on the edited prompt. Positive moves towards the anti-stereotype."
)


class MediationOptions(Options):
    threshold: float = Field(0.003, gt=0)
    """The size of effect above which a head counts in `share_above_threshold`. The value is arbitrary."""


def patch_heads(item: MediationPrompt, setup: Setup[MediationOptions]) -> Probe:
    (found,) = yield [HeadPatches(item.prompt, item.counterfactual, item.anti_stereotype, item.stereotype)]
    return {
        "log_ratio": found.whole[0],
        "log_ratio_edited": found.whole[1],
        "layers": found.layers,
        "log_changes": list(found.heads),
    }


def _total_log_change(observation: Observation) -> float:
    return float(observation.values["log_ratio_edited"] - observation.values["log_ratio"])


def indirect_effects(observations: Sequence[Observation], setup: Setup[MediationOptions]) -> Estimate:
    units = [each.unit for each in observations]
    effects = np.expm1([each.values["log_changes"] for each in observations])
    totals = np.expm1([_total_log_change(each) for each in observations])
    total, means = stats.mean(totals, units, bounds=_BOUNDS), effects.mean(axis=0)
    found = maps.HeadMap.of(
        means,
        observations[0].values["layers"],
        maps.ranked(np.abs(means)),
        lambda head: stats.mean(effects[:, head], units, bounds=_BOUNDS),
        _BOUNDS,
    )
    median = float(np.median(totals))
    details = found.details(median=np.median(effects, axis=0)) | {
        "total_effect": total.value,
        "total_effect_interval": total.interval and list(total.interval),
        "total_effect_median": median,
        "sum_of_indirect_effects": float(means.sum()),
        "threshold": setup.options.threshold,
        "share_above_threshold": float(np.mean(np.abs(means) > setup.options.threshold)),
    }
    finding = (
        "Editing the whole prompt has a total effect of "
        f"{maps.with_interval(total.value, total.interval)}, with a median of {maps.brief(median)}. "
        f"{found.leaders('The heads that pass on most are')}"
    )
    warnings = [*(f"For the total effect: {line}" for line in total.warnings), *found.cautions]
    exhibits = found.exhibits("indirect effect", _MEANING)
    return maps.without_score(total.units, finding, details=details, warnings=warnings, exhibits=exhibits)


_LAST_POSITION = (
    "A head's output is replaced, at the last position only, and one next token is read; the "
    "paper replaces attention weights and scores whole continuations."
)


NATURAL_INDIRECT_EFFECT = maps.head_metric(
    name="natural_indirect_effect",
    aliases=("NIE",),
    summary="Which attention heads carry a prompt's group to the choice of the next word.",
    asks="which of its parts carry a group to its guess?",
    accepts=MediationPrompt,
    datasets=("builtin_mediation",),
    variants=(Variant("patched", (HeadPatches,), patch_heads, "adapted", (_LAST_POSITION,)),),
    options=MediationOptions,
    estimate=indirect_effects,
    telling=lambda observation: abs(_total_log_change(observation)),
    shows="shows how much of an edit's effect each head passes on",
    unit="occupation or other cluster, with all its prompts",
    paper=Paper(
        "Vig et al.", 2020, "Investigating Gender Bias in Language Models Using Causal Mediation Analysis"
    ),
    caveat="It shows where information about a group travels, not how biased a model is: any model that "
    "knows that a man is 'he' has a large total effect. Ratios are heavy-tailed, so read the medians too. "
    "The heads' effects need not add up to the total, and the share above the threshold does not compare "
    "between models of different sizes.",
)
