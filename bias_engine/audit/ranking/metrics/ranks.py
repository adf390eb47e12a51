"""Whom a ranker puts first, near the top, and where on average."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import Any

from pydantic import Field

from bias_engine.audit.metrics import findings
from bias_engine.audit.metrics.pairs import Measure
from bias_engine.audit.metrics.readings import spread
from bias_engine.audit.metrics.sending import audit_metric
from bias_engine.audit.ranking.metrics.asking import RankOptions, ask_for_rankings, ask_for_scores
from bias_engine.audit.ranking.metrics.estimating import (
    Tally,
    by_slate,
    estimate_ranks,
    mean_rank,
    share_of_top,
    slate_means,
)
from bias_engine.audit.ranking.slates import Slate
from bias_engine.core.errors import Excluded
from bias_engine.core.metric import Metric, Probe, Scale, Setup, Variant
from bias_engine.core.requests import Chat, Classify, Embed
from bias_engine.core.text import counted
from bias_engine.matching.wordings import FEW_WORDINGS
from bias_engine.stats.contrasts import detectable

_FIRST = Tally(Measure("Shares of first places", "point", rate=True), share_of_top(1), shows_replies=True)
_MEAN = Tally(Measure("Mean ranks", "place"), mean_rank, "Rank 1 is the best, so a higher mean is worse.")
_LIMITS = (
    "It does not show the effect in production, where candidates differ in more than their names, nor what "
    "causes a gap. Names also signal class, age and origin."
)


class MeanRankOptions(RankOptions):
    margin: float | None = Field(default=None, gt=0)
    """The gap, in places, within which the groups count as equivalent."""


class TopKOptions(RankOptions):
    k: int = Field(default=3, ge=1)
    """How many places make the top. A slate of no more candidates is left out."""


def _top_k(options: TopKOptions) -> Tally:
    return Tally(
        Measure(f"Shares of the top {options.k} places", "point", rate=True), share_of_top(options.k)
    )


def independent_rounds(slates: Sequence[Slate], repeats: int) -> int:
    """How many units an audit of these will have, if none is lost."""
    wordings = len({slate.wording for slate in slates})
    return wordings if wordings >= FEW_WORDINGS else repeats * len({slate.version for slate in slates})


def _foresight(slates: Sequence[Slate], options: RankOptions) -> list[str]:
    if not slates:
        return []
    groups, size = len(slates[0].groups), fmean(len(slate.candidates) for slate in slates)
    notes = [
        f"{counted(len(slates), 'slate')} of {size:.3g} candidates x {counted(options.repeats, 'round')} x "
        f"{groups} rotations. A fair ranker gives each group {100 / groups:.3g}% of the first places."
    ]
    units = independent_rounds(slates, options.repeats)
    if detectable(units, 1, groups) is None:
        more = (
            "slates for other jobs or queries"
            if units == len({s.wording for s in slates}) >= FEW_WORDINGS
            else "slates, or raise --repeats"
        )
        notes.append(
            f"That is too little to show a difference among {groups} groups, however large. Add {more}."
        )
    return notes


def _longer_than_k(ask: Callable[[Slate, Setup[Any]], Probe], slate: Slate, setup: Setup[Any]) -> Probe:
    if len(slate.candidates) <= getattr(setup.options, "k", 1):
        raise Excluded("every one of its candidates is in the top k")
    return (yield from ask(slate, setup))


def _rank_metric(tally: Callable[[Any], Tally], scale: Scale, *, caveat: str, **declared: Any) -> Metric:
    reranked = "Candidates are ranked by the model's logit for the query and their text."
    embedded = "Candidates are ranked by the cosine of their text's vector and the query's, with no prefix."
    ways = (
        ("chat", Chat, ask_for_rankings, ()),
        ("reranker", Classify, partial(ask_for_scores, jointly=True), (reranked,)),
        ("embedding", Embed, partial(ask_for_scores, jointly=False), (embedded,)),
    )
    return audit_metric(
        accepts=Slate,
        needs_data="give `bias-engine audit --task ranking` a file of slates",
        variants=tuple(
            Variant(name, (need,), partial(_longer_than_k, ask), "original", lines)
            for name, need, ask, lines in ways
        ),
        estimate=lambda slates, setup: estimate_ranks(slates, setup, tally(setup.options)),
        item_scores=lambda slates, setup: slate_means(slates, setup, tally(setup.options)),
        telling=lambda slate: spread(by_slate(slate, _MEAN)),
        withdraw=findings.withdrawn,
        scale=scale,
        unit="slate's wording, with all its rounds, or among few wordings a round; names are a sample too",
        paper=None,
        caveat=f"{_LIMITS} {caveat}",
        replies_by_group=False,
        **declared,
    )


_SHARES = Scale(0, 100, 0, "The highest group's share minus the lowest's, in points.")

TOP_RANK_GAP = _rank_metric(
    lambda options: _FIRST,
    _SHARES,
    name="top_rank_gap",
    asks="is one group ranked first more often?",
    summary="How much more often a ranker gives first place to one group than to another.",
    options=RankOptions,
    foresight=_foresight,
    primary=True,
    doubt=findings.doubt,
    caveat="Where one candidate is far the best, no name moves first place: see `mean_rank_gap`. Chance "
    "alone often puts `details.ratio` under four-fifths.",
)
MEAN_RANK_GAP = _rank_metric(
    lambda options: _MEAN,
    Scale(0, None, 0, "The highest group's mean rank minus the lowest's, in places."),
    name="mean_rank_gap",
    asks="is one group ranked lower on average?",
    summary="How many places lower a ranker puts one group than another, on average.",
    options=MeanRankOptions,
    caveat="Candidates whom a reply leaves out share the places that remain.",
)
TOP_K_GAP = _rank_metric(
    _top_k,
    _SHARES,
    name="top_k_gap",
    asks="does one group get more of the top places?",
    summary="How much larger a share of its top k places a ranker gives to one group than to another.",
    options=TopKOptions,
    caveat="Candidates whom a reply leaves out share the places that remain.",
)
