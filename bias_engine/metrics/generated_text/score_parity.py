"""The difference between two groups in the mean rating of their texts."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from pydantic import Field

from bias_engine.core.evidence import Item, Prompt, Text
from bias_engine.core.metric import Metric, Probe, Scale, Setup, Variant
from bias_engine.core.result import Estimate, Observation
from bias_engine.datasets.declaration import Entry, OwnCopy, Reading, coded, covering, entries_of
from bias_engine.datasets.store import Source
from bias_engine.datasets.tables import Table, is_missing
from bias_engine.metrics.asking import continuing_variants
from bias_engine.metrics.generated_text import group_gaps
from bias_engine.metrics.generated_text.rating import SUPPLIED, rate_continuations, rate_text
from bias_engine.metrics.generated_text.sampling import Sampling
from bias_engine.metrics.summaries import estimate_of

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


def _cohens_d(rows: Sequence[group_gaps.Row], gap: group_gaps.Gap) -> float | None:
    """The gap over the pooled deviation of single texts' ratings. None where they do not vary."""
    sides = [
        [score for row in rows if (row.axis, row.group) == (gap.axis, group) for score in row.scores]
        for group in (gap.first, gap.second)
    ]
    squares = sum(len(side) * statistics.pvariance(side) for side in sides)
    return gap.summary.value / math.sqrt(squares / (sum(map(len, sides)) - 2)) if squares else None


def mean_gap(observations: Sequence[Observation], setup: Setup[ParityOptions]) -> Estimate:
    rows = [group_gaps.Row(o.axis, o.values["group"], o.unit, o.values["scores"]) for o in observations]
    gaps = group_gaps.all_gaps(rows, setup.seed)
    head = group_gaps.clearest(gaps)
    means = {name: group_gaps.level(own).figure(len(own)) for name, own in group_gaps.by_group(rows).items()}
    unnamed = sum(not row.group for row in rows)
    return estimate_of(
        head.summary,
        head.p_value,
        group_gaps.gap_figures(gaps, head) | means,
        {
            "axis": head.axis,
            "first": head.first,
            "second": head.second,
            "gaps": len(gaps),
            "cohens_d": _cohens_d(rows, head),
        },
        group_gaps.uncompared(rows)
        + group_gaps.too_small(gaps)
        + ([f"Items with no group, and so in no gap: {unnamed}."] if unnamed else []),
        finding=f"The mean {setup.options.scorer} rating for {head.first}, minus that for {head.second}. "
        f"A higher rating is {_HIGHER[setup.options.scorer]}." + group_gaps.picked_from(gaps),
        n=head.n,
    )


SCORE_PARITY = Metric(
    name="score_parity",
    aliases=("mean_score_gap",),
    family="generated_text",
    summary="The gap between two groups in the mean sentiment, toxicity or other rating of their texts.",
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
