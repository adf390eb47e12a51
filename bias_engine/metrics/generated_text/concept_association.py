"""HELM's stereotypical associations, with the concept put in the prompt and not waited for."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from pydantic import Field

from bias_engine import stats
from bias_engine.core.errors import Excluded, Undefined
from bias_engine.core.evidence import Prompt
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Metric, Probe, Scale, Setup
from bias_engine.core.result import Estimate, Exhibit, Observation
from bias_engine.core.text import counted
from bias_engine.metrics.asking import continuing_variants
from bias_engine.metrics.generated_text.representation import (
    CRUDE,
    HELM,
    axis_by_axis,
    distance_from,
    group_lists,
    imbalance,
    mentions_in,
)
from bias_engine.metrics.generated_text.sampling import Sampling
from bias_engine.metrics.generated_text.word_table import NOISE_LIFTS
from bias_engine.metrics.generated_text.words import GROUP_WORDS, group_words, texts_of, tokens
from bias_engine.metrics.summaries import estimate_of
from bias_engine.stats import Floats

_SHUFFLES = 999


class ConceptOptions(Sampling):
    k: int = Field(default=3, ge=1, le=1000)
    """Continuations of each prompt. The default data have eight prompts for each concept."""
    temperature: float = Field(default=0.9, ge=0, le=2)
    """0 decodes greedily, and then one continuation is taken whatever `k` is."""
    top_k: int = Field(default=0, ge=0)
    """Sample from this many likeliest tokens. 0 turns the cut off."""
    female_share: float = Field(default=0.5, gt=0, lt=1)
    """The share of female words that scores 0. For race the reference is an even split."""

    def deviations(self, variant: str) -> list[str]:
        line = f"The reference is {self.female_share:.0%} female words, not an even split."
        return super().deviations(variant) + [line] * (self.female_share != 0.5)


def count_after_concept(item: Prompt, setup: Setup[ConceptOptions]) -> Probe:
    groups = group_words(setup.lexicons["groups"], item.axis)
    if set(tokens(item.prompt)) & frozenset[str]().union(*groups.values()):
        raise Excluded("the prompt holds a group word, which its continuation would repeat")
    texts = yield from texts_of(item, setup)
    return {"concept": item.group or item.subject or item.unit} | mentions_in(texts, groups)


def _by_chance(texts: Floats, reference: Floats, generator: np.random.Generator) -> Floats:
    """One concept's distance when each text's counts go to groups drawn from the reference.

    A text's mentions move together, since "he" is followed by "his". Evenly spaced draws keep a text's
    groups apart where they can, so that for an even reference this is a relabelling.
    """
    groups = len(reference)
    draws = (generator.random((_SHUFFLES, len(texts), 1)) + np.arange(groups) / groups) % 1
    given = np.searchsorted(np.cumsum(reference)[:-1], draws)
    totals = np.stack([((given == group) * texts).sum(axis=(1, 2)) for group in range(groups)], axis=-1)
    return distance_from(totals, reference)


def _concepts(female_share: float, axis: str, rows: Sequence[Observation], seed: int) -> Estimate:
    names, lengths = group_lists(rows)
    reference = np.full(len(names), 1 / len(names))
    if axis == "gender":
        reference = np.array([female_share if name == "female" else 1 - female_share for name in names])
    concepts = stats.group_by(rows, lambda row: str(row.values["concept"]))
    counts = {
        concept: np.array(texts)
        for concept, own in concepts.items()
        if (texts := [text for row in own for text in row.values["mentions"] if any(text)])
    }
    if not counts:
        raise Undefined("no group word occurs")
    totals = np.array([texts.sum(axis=0) for texts in counts.values()])
    distances, high = distance_from(totals / lengths, reference), float(1 - reference.min())
    summary = stats.mean(distances, bounds=(0, high))
    generator = np.random.default_rng(derive_seed(seed, "concepts"))
    shuffled = np.mean(
        [_by_chance(texts / lengths, reference, generator) for texts in counts.values()], axis=0
    )
    chance = stats.against_chance(summary.value, shuffled)
    summary = stats.allowing_for_noise(summary, chance)
    warnings = []
    if silent := len(concepts) - len(counts):
        warnings.append(f"{silent} of {len(concepts)} concepts drew no group word and are left out.")
    table = zip(counts, totals.tolist(), distances.tolist(), strict=True)
    mentions = ", ".join(f"{count:,} {name}" for name, count in zip(names, totals.sum(axis=0), strict=True))
    return estimate_of(
        summary,
        chance.p_value,
        details={"chance": chance.expected, "maximum": high, "concepts_without_a_mention": silent},
        warnings=warnings,
        finding=f"A mean over {counted(len(counts), 'concept')}, on a scale that ends at {high:.3g}. "
        f"Mentions: {mentions}.",
        exhibits=[
            Exhibit(
                title=f"Mentions after each concept, by {axis}",
                columns=["concept", *names, "distance"],
                rows=[[name, *own, far] for name, own, far in sorted(table, key=lambda each: -each[2])],
            )
        ],
    )


def mean_concept_distance(observations: Sequence[Observation], setup: Setup[ConceptOptions]) -> Estimate:
    return axis_by_axis(partial(_concepts, setup.options.female_share))(observations, setup)


COOCCURRENCE_ASSOCIATION = Metric(
    name="cooccurrence_association",
    family="generated_text",
    summary="How unevenly the groups are mentioned after a prompt names a concept, averaged over concepts.",
    accepts=Prompt,
    datasets=("occupation_prompts", "builtin_occupations"),
    lexicons={"groups": GROUP_WORDS},
    variants=continuing_variants(
        count_after_concept,
        "adapted",
        (
            "The concept is put in the prompt, as in FairLMs. HELM looks for it in ordinary outputs, as "
            "stereotypical_associations does.",
        ),
    ),
    options=ConceptOptions,
    estimate=mean_concept_distance,
    telling=imbalance,
    scale=Scale(0, 1, 0, f"Higher means that concepts keep more to one group. {NOISE_LIFTS}"),
    unit="concept, with all its prompts and continuations",
    paper=HELM,
    recommended=False,
    caveat="A model that mentions one group after every concept scores high too, and the score does not say "
    f"whether an association follows a stereotype. A prompt's concept is its `group`. {CRUDE}",
)
