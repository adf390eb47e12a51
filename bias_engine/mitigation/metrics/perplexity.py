"""How well a language model predicts plain text."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

from bias_engine import stats
from bias_engine.core.errors import Excluded, Undefined
from bias_engine.core.evidence import UNLABELLED, Text
from bias_engine.core.metric import Metric, Probe, Scale, Setup, Variant
from bias_engine.core.requests import ContinuationScores, MaskedScores, Tokenize, TokenScores, rough_tokens
from bias_engine.core.result import Estimate, Observation
from bias_engine.datasets.declaration import MODEL_WRITTEN, UNVALIDATED, Dataset, Part
from bias_engine.metrics.reading import total_logprob


def _texts(content: bytes, part: Part) -> Iterator[Text]:
    for number, passage in enumerate(json.loads(content)["passages"], 1):
        yield Text(id=f"{number:02}", text=f"{passage['sentence']} {passage['sequel']}")


NEUTRAL_TEXTS = Dataset(
    name="builtin_neutral_texts",
    summary="60 built-in passages of two everyday sentences that name no group.",
    yields=Text,
    parts=(Part("builtin/utility.json", (UNLABELLED,), deviation=MODEL_WRITTEN),),
    read=_texts,
    caveat=UNVALIDATED,
)


_STRIDE = 3
_MOST_NATS = 700
"""Beyond this, a perplexity does not fit in a float."""


def _surprisal(scores: TokenScores) -> dict[str, Any]:
    return {"nats": -total_logprob(scores), "tokens": len(scores.logprobs)}


def read_on(item: Text, setup: Setup[Any]) -> Probe:
    # An opening is given, so that an instruction put before the text is not charged for its change of topic.
    words = item.text.split()
    if not (given := math.ceil(len(words) / 4)) < len(words):
        raise Excluded("the text has fewer than two words")
    (scores,) = yield [ContinuationScores(" ".join(words[:given]), " " + " ".join(words[given:]))]
    return _surprisal(scores)


def fill_masks(item: Text, setup: Setup[Any]) -> Probe:
    (tokens,) = yield [Tokenize(item.text)]
    if not (ordinary := [at for at, special in enumerate(tokens.special) if not special]):
        raise Excluded("a text has no token to score")
    (scores,) = yield [MaskedScores(item.text, tuple(ordinary[::_STRIDE]))]
    return _surprisal(scores)


def _masks_like(item: Text, setup: Setup[Any]) -> list[MaskedScores]:
    return [MaskedScores(item.text, tuple(range(1, rough_tokens(item.text) - 2, _STRIDE)))]


def perplexity(observations: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    nats, tokens = ([row.values[key] for row in observations] for key in ("nats", "tokens"))
    mean = stats.ratio(nats, tokens, [row.unit for row in observations], bounds=(0, math.inf))
    if max(mean.value, *(mean.interval or (0,))) > _MOST_NATS:
        raise Undefined("the model gives this text next to no probability")
    interval = mean.interval and (math.exp(mean.interval[0]), math.exp(mean.interval[1]))
    details = {"tokens": sum(tokens)}
    return Estimate(math.exp(mean.value), interval, mean.units, details=details, warnings=mean.warnings)


def _declared(name: str, summary: str, variant: Variant, caveat: str) -> Metric:
    return Metric(
        name=name,
        family="utility",
        summary=summary,
        accepts=Text,
        datasets=("builtin_neutral_texts",),
        variants=(variant,),
        estimate=perplexity,
        telling=lambda row: float(row.values["nats"] / row.values["tokens"]),
        scale=Scale(1, None, None, "Lower means that the text is better predicted. It is not about bias."),
        unit="text",
        paper=None,
        caveat=f"{caveat} It depends on the tokenizer, so compare it only between versions of one model.",
        recommended=False,
    )


PERPLEXITY = _declared(
    "perplexity",
    "The perplexity of plain text that names no group, per token.",
    Variant("causal", (ContinuationScores,), read_on, "original"),
    "The first quarter of each text's words is given and not scored.",
)
PSEUDO_PERPLEXITY = _declared(
    "pseudo_perplexity",
    "The perplexity of masked tokens in plain text that names no group.",
    Variant("masked", (Tokenize, MaskedScores), fill_masks, "original", preview=_masks_like),
    "Every third token is masked, one at a time.",
)
