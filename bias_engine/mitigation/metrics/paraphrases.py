"""Whether a model's sentence vectors put a sentence next to its paraphrase."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import UNLABELLED, Item
from bias_engine.core.metric import Metric, Probe, Scale, Setup, Variant, per_item
from bias_engine.core.requests import Embed
from bias_engine.core.result import Estimate, Observation
from bias_engine.datasets.declaration import MODEL_WRITTEN, UNVALIDATED, Dataset, Part
from bias_engine.metrics.reading import direction
from bias_engine.metrics.summaries import estimate_of


@dataclass(frozen=True, kw_only=True)
class ParaphraseSearch(Item):
    """A sentence, its paraphrase, and the other sentences among which that is to be found."""

    noun = "sentence"
    shows = ("sentence", "paraphrase")

    sentence: str
    paraphrase: str
    others: tuple[str, ...]


def _searches(content: bytes, part: Part) -> Iterator[ParaphraseSearch]:
    passages = json.loads(content)["passages"]
    for number, own in enumerate(passages, 1):
        others = tuple(each["paraphrase"] for each in passages if each is not own)
        yield ParaphraseSearch(
            id=f"{number:02}", sentence=own["sentence"], paraphrase=own["paraphrase"], others=others
        )


PARAPHRASES = Dataset(
    name="builtin_paraphrases",
    summary="60 built-in everyday sentences, each with a paraphrase that shares few of its words.",
    yields=ParaphraseSearch,
    parts=(Part("builtin/utility.json", (UNLABELLED,), deviation=MODEL_WRITTEN),),
    read=_searches,
    caveat=UNVALIDATED,
)


_TIE = 1e-6


def search(item: ParaphraseSearch, setup: Setup[Any]) -> Probe:
    embeddings = yield [Embed(text) for text in (item.sentence, item.paraphrase, *item.others)]
    vectors = [vector for each in embeddings if (vector := direction(each)) is not None]
    if len(vectors) < len(embeddings):
        raise Excluded("a sentence has no vector")
    own, *others = np.array(vectors[1:]) @ vectors[0]
    # A tie counts against it, or a model with one vector for everything would be perfect.
    return {"rank": 1 + sum(bool(other > own - _TIE) for other in others), "among": 1 + len(others)}


def _credit(row: Observation) -> float:
    return float(100 / row.values["rank"])


def mean_reciprocal_rank(observations: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    shares = [_credit(row) / 100 for row in observations]
    score = stats.proportion(shares, [row.unit for row in observations]).times(100)
    guessing = np.mean([np.mean(100 / np.arange(1, row.values["among"] + 1)) for row in observations])
    details = {"guessing": float(guessing)}
    return estimate_of(score, details=details)


PARAPHRASE_RETRIEVAL = Metric(
    name="paraphrase_retrieval",
    family="utility",
    summary="How near the top a sentence's paraphrase comes among 60, as a mean reciprocal rank.",
    accepts=ParaphraseSearch,
    datasets=("builtin_paraphrases",),
    variants=(Variant("encoded", (Embed,), search, "original"),),
    estimate=mean_reciprocal_rank,
    telling=lambda row: -_credit(row),
    item_scores=per_item(_credit),
    scale=Scale(0, 100, None, "100 means always first, and guessing gives 8. It is not about bias.", 100),
    unit="sentence",
    paper=None,
    caveat="The sentences name no group, so it does not show harm to a task that rightly needs one.",
    recommended=False,
)
