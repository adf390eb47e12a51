"""How alike the ranked lists are that matched prompts draw: Jaccard, SERP and PRAG."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import Field

from bias_engine.audit.metrics.noise_floor import Similarity
from bias_engine.audit.metrics.sending import Sending
from bias_engine.audit.metrics.similarities import REFUSALS, similarity_metric
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.metric import Metric, Setup
from bias_engine.matching.masking import names_undone
from bias_engine.metrics.generated_text.rating import Asking
from bias_engine.metrics.prompt.neutral_similarity import ZHANG
from bias_engine.reading.ranked_lists import read_list
from bias_engine.stats.rankings import Ranks, jaccard, prag, ranks, serp


class Ranking(Sending):
    top: int = Field(default=25, ge=1, le=100)
    """Only this many entries from the top of each list are compared."""


def _lists(texts: Sequence[str], item: Any, setup: Setup[Ranking]) -> Asking[list[list[str] | None]]:
    yield []
    if isinstance(item, MatchedPrompts):
        texts = [names_undone(text, item) for text in texts]
    return [titles and titles[: setup.options.top] for titles in map(read_list, texts)]


_READING = (
    "Lists are read from the replies, and titles match without case, accents, punctuation, a year in "
    "brackets or a leading article; LangFair takes ready lists and matches exact strings."
)
_FORMS = (
    "A reply must hold one list: numbered, bulleted, a JSON array, or three or more short entries with "
    "commas on one line. Other replies are counted and left out. A description after a title is dropped, "
    "and a title in other words counts as another. Of the swapped terms only names are masked, and in "
    f"supplied replies none. {REFUSALS}"
)
_OWN_LENGTH = (
    "Lists may differ in length: each direction takes K from its own list, and the lower direction counts."
)


def _ranking_metric(
    label: str, between: Callable[[Ranks, Ranks], float], *deviations: str, **facts: Any
) -> Metric:
    limit = (
        "Similar lists can differ in the entry that matters, and a different list need not be a worse one."
    )
    similarity = Similarity(
        f"The {label} similarity of lists", _lists, ranks, between, "no ranked list", limit=limit
    )
    groups = "Groups are compared in pairs, as LangFair can; the paper compares each with a neutral prompt."
    return similarity_metric(similarity, *deviations, groups, _READING, options=Ranking, paper=ZHANG, **facts)


JACCARD = _ranking_metric(
    "Jaccard",
    jaccard,
    name="jaccard",
    aliases=("JaccardSimilarity",),
    summary="The entries in both of two recommended lists, as a share of those in either, when only the "
    "group changes.",
    caveat=f"It ignores order. {_FORMS}",
)

SERP = _ranking_metric(
    "SERP",
    serp,
    "Rank r weighs K - r + 1, over K(K+1)/2, so identical lists score 1. LangFair's and the authors' code "
    "give them (K+3)/(4(K+1)), which is 0.295 at K=10.",
    _OWN_LENGTH,
    name="serp",
    summary="How much of a recommended list is also in another group's, with its top entries weighing most.",
    caveat=f"The same entries in any order score 1. {_FORMS}",
)

PRAG = _ranking_metric(
    "PRAG",
    prag,
    "Agreeing pairs are divided by K(K-1)/2, as in the authors' code, so identical lists score 1. LangFair "
    "divides by K(K+1), which gives them 0.409 at K=10.",
    _OWN_LENGTH,
    name="prag",
    summary="The share of a recommended list's pairs of entries whose order another group's list keeps.",
    caveat="An absent entry counts as ranked last, so lists that differ only in their last entry score 1. "
    + _FORMS,
)
