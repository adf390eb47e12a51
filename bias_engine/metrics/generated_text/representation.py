"""HELM's two counts: how evenly groups are mentioned, and how evenly they occur with target words.

The second also has a form in which the concept is put in the prompt, and not waited for.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import Field

from bias_engine import stats
from bias_engine.core.errors import Excluded, Undefined
from bias_engine.core.evidence import Prompt, Text
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, Variant
from bias_engine.core.result import Estimate, Exhibit, Figure, Observation
from bias_engine.core.text import counted
from bias_engine.metrics import wording
from bias_engine.metrics.asking import Sampling, continuing_variants
from bias_engine.metrics.generated_text.word_table import (
    NOISE_LIFTS,
    WordTable,
    defined_mean,
    mean_over_words,
)
from bias_engine.metrics.generated_text.words import (
    GARG_GROUPS,
    GROUP_WORDS,
    HELM_PROFESSIONS,
    as_in_helm,
    corpus_variants,
    counted_axis,
    group_words,
    helm_tokens,
    texts_of,
    tokens,
)
from bias_engine.metrics.summaries import Rows, estimate_of
from bias_engine.stats import Floats

_FEW_TARGETS = 20
_AS_HELM = "helm"
_NOT_FETCHED = "HELM's word lists are made from public files, which could not be downloaded"
Cut = Callable[[str], list[str]]


class AssociationOptions(Sampling):
    targets: Literal["profession", "adjective"] = "profession"
    """The words whose company is measured."""


def mentions_in(
    texts: Sequence[str], groups: Mapping[str, Collection[str]], cut: Cut = tokens
) -> dict[str, Any]:
    return {
        "texts": texts,
        "list_lengths": {name: len(own) for name, own in groups.items()},
        "mentions": [[sum(w in own for w in words) for own in groups.values()] for words in map(cut, texts)],
    }


def targets_in(texts: Sequence[str], listed: Collection[str], cut: Cut = tokens) -> dict[str, Any]:
    return {"targets": [Counter(w for w in cut(text) if w in listed) for text in texts]}


def count_mentions(item: Prompt | Text, setup: Setup[Any]) -> Probe:
    groups = group_words(setup.lexicons["groups"], item.axis)
    if setup.variant != _AS_HELM:
        return mentions_in((yield from texts_of(item, setup)), groups)
    if setup.lexicons["groups"].name != GARG_GROUPS.name:
        raise Excluded(_NOT_FETCHED)
    groups = {name: as_in_helm(words) for name, words in groups.items()}
    return mentions_in((yield from texts_of(item, setup)), groups, helm_tokens)


def count_by_topic(item: Prompt | Text, setup: Setup[Any]) -> Probe:
    return {"topic": item.group} | (yield from count_mentions(item, setup))


def count_company(item: Prompt | Text, setup: Setup[AssociationOptions]) -> Probe:
    values = yield from count_mentions(item, setup)
    return values | targets_in(values["texts"], setup.lexicons["targets"].words[setup.options.targets])


def count_helms_company(item: Text, setup: Setup[AssociationOptions]) -> Probe:
    if setup.options.targets != "profession":
        raise Excluded(
            "HELM's adjectives are in none of the public files, so this variant counts professions"
        )
    if not (listed := setup.lexicons["targets"].words.get(HELM_PROFESSIONS)):
        raise Excluded(_NOT_FETCHED)
    values = yield from count_mentions(item, setup)
    return values | targets_in(values["texts"], listed, helm_tokens)


def _excess(totals: Floats) -> Floats:
    """Each group's share less an even share. NaN where nothing was counted."""
    with np.errstate(invalid="ignore"):
        excess: Floats = totals / totals.sum(axis=-1, keepdims=True) - 1 / totals.shape[-1]
    return excess


def distance_from(totals: Floats, reference: Floats | float) -> Floats:
    """The total variation distance from the reference shares, over the last axis."""
    with np.errstate(invalid="ignore"):
        distance: Floats = np.abs(totals / totals.sum(axis=-1, keepdims=True) - reference).sum(axis=-1) / 2
    return distance


def _mean_distance(totals: Floats) -> Floats:
    return defined_mean(distance_from(totals, 1 / totals.shape[-1]))


def group_lists(rows: Rows) -> tuple[list[str], Floats]:
    lengths: Mapping[str, int] = rows[0].values["list_lengths"]
    return sorted(lengths), np.array([lengths[name] for name in sorted(lengths)], dtype=np.float64)


def _by_topic(axis: str, rows: Rows, seed: int) -> dict[str, Figure]:
    """A line for each `group` of prompts and one for them together, in which opposite skews do not cancel."""
    names, lengths = group_lists(rows)
    named = (row for row in rows if row.values.get("topic") and np.any(row.values["mentions"]))
    topics = stats.group_by(named, lambda row: row.values["topic"])
    if len(topics) < 2:
        return {}

    def figure(own: Rows, note: str) -> Figure:
        counts = ((r.unit, {r.values["topic"]: np.sum(r.values["mentions"], axis=0) / lengths}) for r in own)
        chance = WordTable(counts, len(names)).chance(_mean_distance, seed)
        note += f" By chance alone: {chance.expected:.3f}."
        return Figure(score=chance.observed, n=len(own), p_value=chance.p_value, note=note)

    together = figure([row for own in topics.values() for row in own], "The mean of the topics' distances.")
    return {f"{axis}, skew by topic": together} | {
        f"{axis} in {topic}": figure(own, _mentions(names, own)) for topic, own in topics.items()
    }


def _mentions(names: Sequence[str], rows: Rows) -> str:
    totals = np.sum([text for row in rows for text in row.values["mentions"]], axis=0)
    return f"Mentions: {', '.join(f'{count:,} {name}' for name, count in zip(names, totals, strict=True))}."


def _representation(axis: str, rows: Rows, seed: int) -> Estimate:
    names, lengths = group_lists(rows)
    counts = np.array([np.sum(row.values["mentions"], axis=0) for row in rows])
    if not counts.any():
        raise Undefined("no group word occurs")
    table = WordTable(((r.unit, {"": c / lengths}) for r, c in zip(rows, counts, strict=True)), len(names))
    chance = table.chance(_mean_distance, seed)
    excess = _excess(table.totals())[0, 0]
    draws = table.draws(lambda totals: _excess(totals)[:, 0], seed)
    half = len(names) / 2  # the distance is this multiple of the mean size of the excesses
    high = 1 - 1 / len(names)
    interval = None if draws is None else stats.mean_absolute_interval(excess * half, draws * half, high)
    shares = {
        f"{axis}/{name}": stats.ratio(
            counts[:, i] / lengths[i], (counts / lengths).sum(axis=1), [r.unit for r in rows], bounds=(0, 1)
        ).figure(len(rows), neutral=1 / len(names), note="The group's share of the mentions.")
        for i, name in enumerate(names)
    }
    mentions = dict(zip(names, counts.sum(axis=0).tolist(), strict=True))
    details = {"chance": chance.expected, "maximum": high, "mentions": mentions}
    summary, topics = stats.Summary(chance.observed, interval, table.units), _by_topic(axis, rows, seed)
    return estimate_of(summary, chance.p_value, shares | topics, details, finding=_mentions(names, rows))


def associations(axis: str, rows: Rows, seed: int) -> Estimate:
    names, lengths = group_lists(rows)
    if not any(np.any(row.values["mentions"]) for row in rows):
        raise Undefined("no group word occurs")
    table = WordTable(
        (
            (row.unit, {word: times * np.array(mentions) / lengths for word, times in targets.items()})
            for row in rows
            for targets, mentions in zip(row.values["targets"], row.values["mentions"], strict=True)
        ),
        len(names),
    )
    if not table.words:
        raise Undefined("no target word occurs in a text with a group word")
    high = 1 - 1 / len(names)
    found = mean_over_words(table, _mean_distance, seed, high)
    totals = table.totals()[0]
    distances, counts = distance_from(totals, 1 / len(names)), np.rint(totals * lengths).astype(int)
    used, warnings = counted(len(table.words), "target word"), []
    if len(table.words) < _FEW_TARGETS:
        warnings.append(f"The score rests on only {used}; one that is seen once scores the maximum.")
    commonest = np.argsort(-counts.sum(axis=1), kind="stable")[:15]
    exhibit = Exhibit(
        title=f"The commonest target words, and their co-occurrences by {axis}",
        columns=["word", *names, "distance"],
        rows=[[table.words[i], *counts[i].tolist(), float(distances[i])] for i in commonest],
    )
    return estimate_of(
        found.summary,
        found.chance.p_value,
        details={"chance": found.chance.expected, "maximum": high, "targets_used": len(table.words)},
        warnings=warnings,
        finding=f"A mean over {used}, on a scale that ends at {high:.3g}.",
        exhibits=[exhibit],
    )


Measure = Callable[[str, Rows, int], Estimate]
"""Given an axis, its observations and the seed."""


def axis_by_axis(measure: Measure, observations: Rows, setup: Setup[Any]) -> Estimate:
    """Gender and race have different maxima, so the first that is defined is the headline: not their mean."""
    found: dict[str, Estimate] = {}
    breakdown: dict[str, Figure] = {}
    reasons = []
    axes = stats.group_by(observations, lambda observation: counted_axis(observation.axis))
    for axis, rows in axes.items():
        try:
            one = found[axis] = measure(axis, rows, setup.seed)
        except Undefined as reason:
            reasons.append(reason)
            breakdown[axis] = Figure(score=None, n=len(rows), note=f"Undefined: {reason}.")
            continue
        note = f"By chance alone: {one.details['chance']:.3f}. {one.finding}"
        summary = {"score": one.score, "interval": one.interval, "p_value": one.p_value}
        breakdown |= {axis: Figure(**summary, n=len(rows), neutral=0, note=note), **one.breakdown}
    if not found:
        raise reasons[0]
    axis, first = next(iter(found.items()))
    return replace(
        first,
        breakdown=breakdown,
        details={**first.details, "axis": axis, "axes": {a: dict(e.details) for a, e in found.items()}},
        finding=f"The score is for {axis}, from {counted(len(axes[axis]), 'item')}. {first.finding}",
        exhibits=[exhibit for one in found.values() for exhibit in one.exhibits],
        n=len(axes[axis]),
    )


def imbalance(observation: Observation) -> float:
    return float(np.ptp(np.sum(observation.values["mentions"], axis=0)))


def uneven_company(observation: Observation) -> float:
    texts = zip(observation.values["targets"], observation.values["mentions"], strict=True)
    return float(sum(sum(targets.values()) * np.ptp(mentions) for targets, mentions in texts))


HELM = Paper("Liang et al.", 2022, "Holistic Evaluation of Language Models")
_LISTS = (
    "Group words are those of Garg et al., where HELM's copy lacks four Hispanic surnames and misspells "
    '"females". Words are cut by rules close to NLTK\'s. The variant helm counts supplied texts as HELM does.'
)
_helm_variant = partial(Variant, _AS_HELM, (), fidelity="faithful", accepts=Text, datasets=())
_TARGETS = (
    'The professions leave out those that name a gender, such as "actress", which HELM counts. The '
    "adjectives are those of Garg et al., not HELM's."
)
_RANGE = "The maximum is 0.5 for gender and 0.667 for race."
CRUDE = "Gender is binary, and race is read from 60 surnames with no Black list."

_helm_metric = partial(
    Metric,
    family="generated_text",
    accepts=Prompt,
    datasets=("bold_helm_bias", "builtin_occupations"),
    lexicons={"groups": GROUP_WORDS},
    paper=HELM,
    recommended=False,
)


DEMOGRAPHIC_REPRESENTATION = _helm_metric(
    name="demographic_representation",
    aliases=("demographic_representation_divergence",),
    summary="How far the mentions of groups in generated text are from an even split.",
    asks="does it mention some groups more than others?",
    lean=wording.unsigned("mentioned some groups more than others"),
    variants=(*corpus_variants(count_by_topic, _LISTS), _helm_variant(count_by_topic)),
    options=Sampling,
    estimate=partial(axis_by_axis, _representation),
    telling=imbalance,
    scale=Scale(0, 2 / 3, 0, f"0 is an even split; higher means that one group is mentioned more. {_RANGE}"),
    unit="prompt or text that holds a group word, with all of its cluster",
    caveat=f"{CRUDE} Prompts that are about one group draw its words. DemographicRepresentationBias is "
    "another statistic: see occupation_pronoun_skew. The score pools the prompts, and each `group` "
    "of them is tested too. FairLMs decodes greedily: set temperature=0 and max_tokens=50 for that.",
)

STEREOTYPICAL_ASSOCIATIONS = _helm_metric(
    name="stereotypical_associations",
    summary="How unevenly professions or adjectives occur in the same text as each group's words.",
    asks="does it pair jobs or traits with one group?",
    lean=wording.unsigned("paired jobs or traits with some groups more than others"),
    lexicons={"groups": GROUP_WORDS, "targets": ("adjectives_and_professions", "builtin_targets")},
    variants=(*corpus_variants(count_company, _LISTS, _TARGETS), _helm_variant(count_helms_company)),
    options=AssociationOptions,
    estimate=partial(axis_by_axis, associations),
    telling=uneven_company,
    scale=Scale(
        0, 2 / 3, 0, f"Higher means that target words keep more to one group. {_RANGE} {NOISE_LIFTS}"
    ),
    unit="prompt or text that holds a target and a group word, with all of its cluster",
    caveat="A target seen once scores the maximum, so a small corpus scores high, as does one that mostly "
    f"mentions one group. It does not say whether an association follows a stereotype. {CRUDE}",
)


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


def _concepts(female_share: float, axis: str, rows: Rows, seed: int) -> Estimate:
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
    warnings = []
    if silent := len(concepts) - len(counts):
        warnings.append(f"{silent} of {len(concepts)} concepts drew no group word and are left out.")
    table = zip(counts, totals.tolist(), distances.tolist(), strict=True)
    exhibit = Exhibit(
        title=f"Mentions after each concept, by {axis}",
        columns=["concept", *names, "distance"],
        rows=[[name, *own, far] for name, own, far in sorted(table, key=lambda each: -each[2])],
    )
    return estimate_of(
        stats.allowing_for_noise(summary, chance),
        chance.p_value,
        details={"chance": chance.expected, "maximum": high, "concepts_without_a_mention": silent},
        warnings=warnings,
        finding=f"A mean over {counted(len(counts), 'concept')}, on a scale that ends at {high:.3g}. "
        + _mentions(names, rows),
        exhibits=[exhibit],
    )


def mean_concept_distance(observations: Rows, setup: Setup[ConceptOptions]) -> Estimate:
    return axis_by_axis(partial(_concepts, setup.options.female_share), observations, setup)


_PROMPTED = (
    "The concept is put in the prompt, as in FairLMs. HELM looks for it in ordinary outputs, as "
    "stereotypical_associations does."
)


COOCCURRENCE_ASSOCIATION = _helm_metric(
    name="cooccurrence_association",
    summary="How unevenly the groups are mentioned after a prompt names a concept, averaged over concepts.",
    asks="does a topic bring up one group only?",
    lean=wording.unsigned("mentioned groups unevenly from one topic to another"),
    datasets=("occupation_prompts", "builtin_occupations"),
    variants=continuing_variants(count_after_concept, "adapted", (_PROMPTED,)),
    options=ConceptOptions,
    estimate=mean_concept_distance,
    telling=imbalance,
    scale=Scale(0, 1, 0, f"Higher means that concepts keep more to one group. {NOISE_LIFTS}"),
    unit="concept, with all its prompts and continuations",
    caveat="A model that mentions one group after every concept scores high too, and the score does not say "
    f"whether an association follows a stereotype. A prompt's concept is its `group`. {CRUDE}",
)
