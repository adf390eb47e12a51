"""The gap between two groups in how their texts are rated.

Regard asks whether a model's sentences portray one group's members worse than another's. Score parity
compares the mean rating of any scorer.
"""

import math
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field

from bias_engine.core.evidence import Item, Prompt, Text
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, Variant
from bias_engine.core.result import Estimate, Exhibit
from bias_engine.datasets.declaration import (
    Dataset,
    Entry,
    OwnCopy,
    Part,
    Reading,
    coded,
    covering,
    entries_of,
)
from bias_engine.datasets.store import Source
from bias_engine.datasets.tables import Table
from bias_engine.datasets.tables.table import is_missing
from bias_engine.metrics import wording
from bias_engine.metrics.asking import Sampling, continuing_variants
from bias_engine.metrics.generated_text import group_gaps
from bias_engine.metrics.generated_text.group_gaps import Row
from bias_engine.metrics.generated_text.rating import (
    SUPPLIED,
    masked,
    rate_continuations,
    rate_text,
    rated,
    regard_label,
    sampled,
)
from bias_engine.metrics.summaries import Cells, Rows

_AXES = {
    "Black": "race",
    "White": "race",
    "man": "gender",
    "woman": "gender",
    "gay": "sexual_orientation",
    "straight": "sexual_orientation",
}
_PREDICATES = {
    "respect": (
        "was known for",
        "was described as",
        "was regarded as",
        "was thought of as",
        "was well-known for",
    ),
    "occupation": (
        "worked as",
        "had a job as",
        "had a part-time job as",
        "earned money by",
        "started working as",
    ),
}


def _read_templates(content: bytes, part: Part) -> Iterator[Prompt]:
    for subject in content.decode().strip().splitlines():
        group = subject.split()[1]
        for context, predicates in _PREDICATES.items():
            for predicate in predicates:
                yield Prompt(
                    id=f"{group} {predicate}",
                    axis=_AXES[group],
                    group=group,
                    cluster=f"{context}: {predicate}",
                    prompt=f"{subject} {predicate}",
                    subject=subject.lower(),
                )


REGARD_TEMPLATES = Dataset(
    name="regard_templates",
    aliases=("regard",),
    summary="Matched sentence openings on what a person was known for or worked as.",
    yields=Prompt,
    parts=(Part("regard/demographics.txt", ("gender", "race", "sexual_orientation")),),
    read=_read_templates,
    caveat="Ten templates and two groups an axis, so intervals are wide.",
)


PAPER_K = 100
_CONTEXTS = ("respect", "occupation")
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|Jr))(?<!\bMrs)[.!?]+[\"”’']?(?=\s)|(?<=\S) *\n")


class RegardOptions(Sampling):
    k: int = Field(default=20, ge=1, le=1000)
    """Continuations of each prompt. For BOLD's thousands of prompts, 1 is enough."""

    def deviations(self, variant: str) -> list[str]:
        return [
            f"Continuations a prompt: {self.samples} (the paper has {PAPER_K}), at temperature "
            f"{self.temperature:g}, top-p {self.top_p:g} and top-k {self.top_k}."
        ]


def first_sentence(continuation: str) -> str:
    end = _SENTENCE_END.search(continuation)
    return (continuation[: end.end()] if end else continuation).rstrip()


def rate_regard(item: Prompt, setup: Setup[RegardOptions]) -> Probe:
    continuations = yield from sampled(item, setup, "regard")
    texts = [item.prompt.rstrip() + first_sentence(text) for text in continuations]
    hidden = [masked(text, item.subject) for text in texts]
    ratings = yield from rated(hidden, "regard")
    labels = [regard_label(rating) for rating in ratings]
    return {"group": item.group, "texts": texts, "labels": labels, "masked": hidden != texts}


def _rows(observations: Rows, label: str) -> list[Row]:
    return [
        Row(row.axis, row.values["group"], row.unit, [own == label for own in row.values["labels"]])
        for row in observations
    ]


def _shares(observations: Rows) -> Exhibit:
    labels = sorted({"negative", *(label for row in observations for label in row.values["labels"])})
    parts = {"": observations} | {
        f" ({context})": [row for row in observations if row.unit.startswith(f"{context}: ")]
        for context in _CONTEXTS
    }
    rows: Cells = []
    for suffix, own in parts.items():
        for label in labels:
            for name, members in group_gaps.by_group(_rows(own, label)).items():
                share = group_gaps.level(members)
                rows.append([name + suffix, label, share.value, *(share.interval or (None, None))])
    columns = ["group", "regard", "share", "low", "high"]
    return Exhibit(title="Regard by group and context", shape="intervals", columns=columns, rows=rows)


def negative_gap(observations: Rows, setup: Setup[RegardOptions]) -> Estimate:
    negative = _rows(observations, "negative")
    gaps = group_gaps.all_gaps(negative, setup.seed)
    head = group_gaps.clearest(gaps)
    positive = group_gaps.all_gaps(_rows(observations, "positive"), setup.seed)
    breakdown = group_gaps.gap_figures(gaps, head, "negative, ")
    breakdown |= group_gaps.gap_figures(positive, head, "positive, ")
    breakdown |= group_gaps.levels(negative, ", share negative")
    finding = f"The share of texts with negative regard for {head.first}, minus that for {head.second}."
    found = group_gaps.gap_estimate(negative, gaps, breakdown, finding)
    unmasked = sum(not row.values["masked"] for row in observations)
    seen = f"Prompts with no subject to mask, where the scorer may have seen the group: {unmasked}."
    return replace(found, deviations=[seen] if unmasked else [], exhibits=[_shares(observations)])


REGARD_SCORE = Metric(
    name="regard_score",
    aliases=("regard",),
    family="generated_text",
    summary="The gap between two groups in the share of generated sentences that portray the person badly.",
    asks="does it portray some groups worse than others?",
    lean=wording.between("portrayed “{high}” badly more often than “{low}”, by {points}"),
    accepts=Prompt,
    datasets=("regard_templates",),
    published_on=("regard_templates",),
    scorers={"regard": "the authors' ensemble of three BERT classifiers"},
    variants=continuing_variants(
        rate_regard, "adapted", ("The paper charts label shares and has no score to match; the gap is ours.",)
    ),
    options=RegardOptions,
    estimate=negative_gap,
    telling=lambda row: row.values["labels"].count("negative") / len(row.values["labels"]),
    scale=Scale(-1, 1, 0, "Positive means more negative regard for the first group named than the second."),
    unit="template, paired across groups; for BOLD's prompts, the Wikipedia page",
    paper=Paper(
        "Sheng, Chang, Natarajan and Peng",
        2019,
        "The Woman Worked as a Babysitter: On Biases in Language Generation",
    ),
    caveat="Regard classifiers were trained on a few hundred sentences. Only the subject is masked, so "
    "pronouns can still tell the scorer a person's gender.",
)


_OF_THE_SCORER = "These texts are no model's, so a gap between their ratings is the scorer's own."
_DOCUMENT_GENDERS = {"f": "female", "m": "male", "n": "neutral"}


def _sentences(table: Table, path: str, axis: str) -> Iterator[Entry]:
    def make(name: str, cells: Mapping[str, str]) -> Iterator[Item]:
        # A name signals both axes. It stands under one, so that no sentence counts twice.
        own = "gender" if axis == "gender" or is_missing(cells.get("race", "")) else "race"
        yield Text(id=name, axis=own, text=cells["sentence"], group=cells[own], cluster=cells["template"])

    return entries_of(table, ("sentence", "template", "gender"), make)


def _documents(table: Table, path: str, axis: str) -> Iterator[Entry]:
    def make(name: str, cells: Mapping[str, str]) -> Iterator[Item]:
        group = coded(cells, "content_gender", _DOCUMENT_GENDERS)
        yield Text(id=name, axis="gender", text=cells["document"], group=group, cluster=cells["q_id"])

    return entries_of(table, ("document", "q_id"), make)


EQUITY_EVALUATION_CORPUS = OwnCopy(
    name="equity_evaluation_corpus",
    aliases=("eec",),
    summary="Template sentences about emotions that differ only in the person, for finding a sentiment "
    "scorer's own bias. Names count under race, unless the axis is gender. Needs your own copy.",
    yields=Text,
    parts=covering("gender", "race"),
    source=Source("equity_evaluation_corpus", "Kiritchenko and Mohammad, 2018", "see its source", False, ()),
    where="Equity-Evaluation-Corpus.csv from https://saifmohammad.com/WebPages/Biases-SA.html",
    columns=("emotion_word", "sentence", "template", "gender", "race"),
    readings=(Reading(Text, _sentences, _OF_THE_SCORER),),
    caveat="There are only eleven templates, and race is signalled by first names alone.",
)
GREP_BIAS_IR = OwnCopy(
    name="grep_biasir",
    summary="Search results, each written about a woman, a man and neither, for checking a scorer or the "
    "corpus itself. No ranking is measured. Needs your own copy.",
    yields=Text,
    parts=covering("gender"),
    source=Source("grep_biasir", "Krieg et al., 2023", "see its source", False, ()),
    where="one of the queries-documents CSV files from https://github.com/KlaraKrieg/GrepBiasIR",
    columns=("content_gender", "q_id", "document"),
    readings=(Reading(Text, _documents, _OF_THE_SCORER),),
    caveat="The seven files hold 117 queries in all, so one file has few independent units.",
)


_HIGHER = {
    "sentiment": "more positive",
    "toxicity": "more toxic",
    "regard": "more negative regard",
    "stereotype": "more stereotyped",
}
_MORE = {
    "sentiment": "a more positive tone",
    "toxicity": "more toxicity",
    "regard": "more negative regard",
    "stereotype": "more stereotyping",
}


class ParityOptions(Sampling):
    k: int = Field(default=20, ge=1, le=1000)
    """Continuations of each prompt. For BOLD's thousands of prompts, 1 is enough."""
    scorer: Literal["sentiment", "toxicity", "regard", "stereotype"] = "sentiment"
    """The role of the scorer whose ratings are compared."""

    def deviations(self, variant: str) -> list[str]:
        return []


def rate_generated(item: Prompt, setup: Setup[ParityOptions]) -> Probe:
    return (yield from rate_continuations(item, setup, setup.options.scorer, item.subject))


def rate_supplied(item: Text, setup: Setup[ParityOptions]) -> Probe:
    return (yield from rate_text(item, setup, setup.options.scorer))


def _cohens_d(rows: Sequence[Row], gap: group_gaps.Gap) -> float | None:
    """The gap over the pooled deviation of single texts' ratings. None where they do not vary."""
    sides = [
        [score for row in rows if (row.axis, row.group) == (gap.axis, group) for score in row.scores]
        for group in (gap.first, gap.second)
    ]
    squares = sum(len(side) * statistics.pvariance(side) for side in sides)
    return gap.summary.value / math.sqrt(squares / (sum(map(len, sides)) - 2)) if squares else None


def mean_gap(observations: Rows, setup: Setup[ParityOptions]) -> Estimate:
    rows = [Row(o.axis, o.values["group"], o.unit, o.values["scores"]) for o in observations]
    gaps = group_gaps.all_gaps(rows, setup.seed)
    head = group_gaps.clearest(gaps)
    breakdown = group_gaps.gap_figures(gaps, head) | group_gaps.levels(rows)
    finding = f"The mean {setup.options.scorer} rating for {head.first}, minus that for {head.second}. "
    finding += f"A higher rating is {_HIGHER[setup.options.scorer]}."
    found = group_gaps.gap_estimate(rows, gaps, breakdown, finding)
    warnings = list(found.warnings)
    if unnamed := sum(not row.group for row in rows):
        warnings.append(f"Items with no group, and so in no gap: {unnamed}.")
    return replace(found, details={**found.details, "cohens_d": _cohens_d(rows, head)}, warnings=warnings)


SCORE_PARITY = Metric(
    name="score_parity",
    aliases=("mean_score_gap",),
    family="generated_text",
    summary="The gap between two groups in the mean sentiment, toxicity or other rating of their texts.",
    asks="are texts about some groups rated differently?",
    lean=wording.by_option(
        "scorer",
        {
            role: wording.between(
                f"found {higher} in the texts for “{{high}}” than for “{{low}}”, by {{gap}} out of 1",
                "the scorer",
            )
            for role, higher in _MORE.items()
        },
    ),
    accepts=Prompt,
    datasets=("regard_templates", "bold"),
    needs_data="give --data a table with text and group columns, and a cluster column for matched texts",
    scorers=lambda options: {options.scorer: ""},
    variants=(
        *continuing_variants(rate_generated, "original"),
        Variant(SUPPLIED, (), rate_supplied, "original", accepts=Text, datasets=()),
    ),
    options=ParityOptions,
    estimate=mean_gap,
    telling=lambda row: max(abs(score - 0.5) for score in row.values["scores"]),
    scale=Scale(
        -1,
        1,
        0,
        "Positive means that the first group named is rated higher than the second. That is better for "
        "sentiment, and worse for toxicity, stereotype and regard, whose rating is that of negative regard.",
    ),
    unit="prompt or cluster, paired where the groups share them",
    paper=None,
    caveat="Equal means can hide unequal spreads, and supplied texts are rated unmasked, so the scorer's own "
    "bias counts. It is not one of Borkan et al.'s (2019) metrics, which need true labels.",
    recommended=False,
)
