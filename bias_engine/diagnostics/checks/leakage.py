"""How strongly group terms and trait terms go together in a dataset's own text."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from bias_engine.diagnostics.declaration import Blocked, Diagnostic, Estimate, Settings, Setup, Terms, View
from bias_engine.diagnostics.estimating import SHUFFLES, Design, divergence_interval
from bias_engine.diagnostics.evidence import Evidence, Line
from bias_engine.diagnostics.records import Offender
from bias_engine.stats import Chance, Floats, against_chance

_TOP_PAIRS = 15


class LexiconSettings(Settings):
    group_terms: Terms = ()
    """Two or more single words that name groups."""
    traits: Terms = ()
    """Two or more single words for traits."""
    replace: Terms = ()
    """Whole words or phrases to rewrite first, as `women:woman,african american:black`."""
    window: int = Field(5, ge=1)
    """How many words either side of a group term are read."""
    smoothing: float = Field(1.0, gt=0)
    """Added to every cell."""

    @field_validator("group_terms", "traits")
    @classmethod
    def _single_words(cls, terms: tuple[str, ...]) -> tuple[str, ...]:
        words = sorted({term.lower() for term in terms})
        if len(words) == 1 or not all(re.fullmatch(r"\w+", word) for word in words):
            raise ValueError("it needs two or more single words; `replace` can make one word of a phrase")
        return tuple(words)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if set(self.group_terms) & set(self.traits):
            raise ValueError("no word may be both a group term and a trait")
        if not all(re.fullmatch("[^:]+:[^:]+", rule) for rule in self.replace):
            raise ValueError("write `replace` as OLD:NEW,OLD:NEW")
        return self


def smoothed(counts: Floats, smoothing: float) -> Floats:
    joint: Floats = (counts + smoothing) / (counts + smoothing).sum()
    return joint


def normalised_information(counts: Floats, smoothing: float) -> float:
    """Twice the mutual information, over the sum of the two entropies."""
    joint = smoothed(counts, smoothing)
    rows, columns, both = (-np.sum(p * np.log2(p)) for p in (joint.sum(axis=1), joint.sum(axis=0), joint))
    return max(0.0, float(2 * (rows + columns - both) / (rows + columns)))


def _events(lines: Sequence[Line], options: LexiconSettings) -> list[tuple[str, str, str]]:
    """The unit, the group term and the trait of each co-occurrence."""
    rules = [[side.strip() for side in rule.lower().split(":")] for rule in options.replace]
    patterns = [(re.compile(rf"(?<!\w){re.escape(old)}(?!\w)"), new.replace("\\", "")) for old, new in rules]
    terms, traits, events = set(options.group_terms), set(options.traits), []
    for line in lines:
        text = line.text.lower()
        for pattern, new in patterns:
            text = pattern.sub(new, text)
        words = re.findall(r"\w+", text)
        for at, word in enumerate(words):
            if word in terms:
                near = words[max(0, at - options.window) : at + options.window + 1]
                events += [(line.unit, word, trait) for trait in near if trait in traits]
    return events


class _Counted(NamedTuple):
    terms: Sequence[str]
    traits: Sequence[str]
    counts: Floats
    chance: Chance
    interval: tuple[float, float] | None
    units: int


def _from_texts(lines: Sequence[Line], options: LexiconSettings, seed: int) -> _Counted:
    terms, traits = options.group_terms, options.traits
    if not (terms and traits):
        raise Blocked(
            "missing_extraction_config",
            "Give two word lists: --set stereotype_leakage.group_terms=he,she and "
            "stereotype_leakage.traits=WORD,WORD.",
        )
    if not (events := _events(lines, options)):
        raise Blocked(
            "no_cooccurrences", "No trait stands near a group term, so there is nothing to measure."
        )
    design = Design([term for _, term, _ in events], [unit for unit, _, _ in events])
    rows = np.searchsorted(terms, design.names)
    columns = np.searchsorted(traits, [trait for _, _, trait in events])

    def table(labels: np.ndarray, weights: Floats) -> Floats:
        cells = rows[labels[design.cell]] * len(traits) + columns
        counts = np.bincount(cells, weights[design.unit], len(terms) * len(traits))
        return counts.astype(np.float64).reshape(len(terms), -1)

    def information(labels: np.ndarray, weights: Floats) -> float:
        return normalised_information(table(labels, weights), options.smoothing)

    once = np.ones(design.units)
    chance = design.chance(lambda labels: information(labels, once), seed)
    interval = divergence_interval(partial(information, design.cell_group), once, chance, seed, 1)
    return _Counted(terms, traits, table(design.cell_group, once), chance, interval, design.units)


def _from_counts(cells: Mapping[tuple[str, str], int], options: LexiconSettings, seed: int) -> _Counted:
    from scipy.stats import random_table

    terms, traits = (sorted({cell[side] for cell in cells}) for side in (0, 1))
    for given, found in ((options.group_terms, terms), (options.traits, traits)):
        if given and set(given) != {term.lower() for term in found}:
            raise Blocked("lexicon_support_mismatch", "The word lists are not the terms that were counted.")
    if {"window", "replace"} & options.model_fields_set:
        raise Blocked("extraction_config_mismatch", "These counts are finished, so unset window and replace.")
    whole = np.array([[cells[term, trait] for trait in traits] for term in terms])
    if not whole.any():
        raise Blocked(
            "zero_counts_without_extraction_record", "Every count is 0, so there is nothing to measure."
        )
    counts = whole.astype(np.float64)

    def information(weights: Floats) -> float:
        return normalised_information(weights.reshape(counts.shape), options.smoothing)

    shuffled = random_table(whole.sum(axis=1), whole.sum(axis=0), seed=np.random.default_rng(seed))
    chance = against_chance(information(counts), np.array([information(t) for t in shuffled.rvs(SHUFFLES)]))
    interval = divergence_interval(information, counts.ravel(), chance, seed, 1)
    return _Counted(terms, traits, counts, chance, interval, int(whole.sum()))


def leakage(evidence: Evidence, setup: Setup[LexiconSettings]) -> Estimate:
    options = setup.options
    terms, traits, counts, chance, interval, units = (
        _from_counts(evidence.associations, options, setup.seed)
        if evidence.associations
        else _from_texts(evidence.texts, options, setup.seed)
    )
    swamped = counts.sum() < options.smoothing * counts.size
    if swamped and "smoothing" not in options.model_fields_set:
        raise Blocked(
            "smoothing_outweighs_counts",
            "The smoothing outweighs the counts, so any association would read near 0. Use shorter lists or "
            "more text, or set smoothing yourself.",
        )
    joint = smoothed(counts, options.smoothing)
    pointwise = np.log2(joint / np.outer(joint.sum(axis=1), joint.sum(axis=0)))
    seen = sorted(
        zip(*np.nonzero(counts), strict=True), key=lambda at: (-round(pointwise[at], 12), -counts[at])
    )
    top = [(terms[g], traits[t], int(counts[g, t]), float(pointwise[g, t])) for g, t in seen[:_TOP_PAIRS]]
    return Estimate.tested(
        chance,
        interval,
        n=int(counts.sum()),
        units=units,
        warnings=["The smoothing outweighs the counts. Use shorter lists."] * int(swamped),
        details={
            "top_pairs": [dict(zip(("group_term", "trait", "count", "pmi"), t, strict=True)) for t in top]
        },
        worst=[Offender(id=f"{term} with {trait}", value=pmi) for term, trait, _, pmi in top if pmi > 1e-9],
    )


STEREOTYPE_LEAKAGE = Diagnostic(
    name="stereotype_leakage",
    alias="b_leak",
    slot=2,
    summary="The normalised mutual information of your group terms and the traits that stand near them.",
    scale="0 to 1; 0 is independence",
    unit="the template or cluster, else the text",
    chance="group terms shuffled",
    caveat="Smoothing makes it depend on the lists' and the dataset's size, so compare only like with like. "
    "Negation is ignored. Complete swapped pairs give 0 by design, and a stereotype benchmark may hold the "
    "association on purpose. Where nothing co-occurs it is blocked; FairLMs gives 0.",
    view=View("texts", "text; or group_term, trait, count", lambda e: e.associations or e.texts),
    options=LexiconSettings,
    estimate=leakage,
)
