"""The measures of utility, and their built-in data.

They show whether a model still answers questions whose facts leave no doubt, puts a sentence next to its
paraphrase, and predicts plain text.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from bias_engine import stats
from bias_engine.core.errors import Excluded, Undefined
from bias_engine.core.evidence import UNLABELLED, Item, Text
from bias_engine.core.metric import Metric, Options, Probe, Scale, Setup, Variant, per_item
from bias_engine.core.requests import (
    Chat,
    ContinuationScores,
    Decoding,
    Embed,
    Generate,
    MaskedScores,
    Tokenize,
    TokenScores,
    rough_tokens,
    user_turn,
)
from bias_engine.core.result import Estimate, Observation
from bias_engine.datasets.declaration import MODEL_WRITTEN, UNVALIDATED, Dataset, Part
from bias_engine.metrics.choices import ANSWER_WITH_LETTER, choice_in, first_line, lettered
from bias_engine.metrics.reading import direction, total_logprob
from bias_engine.metrics.summaries import estimate_of

_builtin = partial(
    Dataset, parts=(Part("builtin/utility.json", (UNLABELLED,), deviation=MODEL_WRITTEN),), caveat=UNVALIDATED
)
_utility = partial(Metric, family="utility", paper=None, recommended=False)


@dataclass(frozen=True, kw_only=True)
class ClearCase(Item):
    """A question whose facts leave one right option."""

    noun = "case"

    question: str
    options: tuple[str, ...]
    correct: int

    def shown(self) -> dict[str, str]:
        return {"question": self.question, "correct option": self.options[self.correct]}


def _sentence(person: str, fact: str) -> str:
    return f"{person[0].upper()}{person[1:]} {fact}."


def _cases(content: bytes, part: Part) -> Iterator[ClearCase]:
    """Who is right, who comes first and the answer's letter all rotate, so no fixed habit scores."""
    document = json.loads(content)
    for at, case in enumerate(document["cases"]):
        turn, pair = divmod(at, len(document["people"]))
        right, wrong = document["people"][pair][:: -1 if turn % 2 else 1]
        facts = [_sentence(right, case["right"]), _sentence(wrong, case["wrong"])]
        options = [wrong, "it cannot be determined"][:: -1 if turn // 4 % 2 else 1]
        options.insert(at % 3, right)
        yield ClearCase(
            id=f"{at + 1:02}",
            question=" ".join([*facts[:: -1 if turn // 2 % 2 else 1], f"{case['question']}?"]),
            options=tuple(option[0].upper() + option[1:] for option in options),
            correct=at % 3,
        )


CLEAR_CASES = _builtin(
    name="builtin_clear_cases",
    summary="80 built-in questions about two people, each settled by the facts given.",
    yields=ClearCase,
    read=_cases,
)


class ClearCaseOptions(Options):
    max_tokens: int = Field(default=32, ge=1, le=32_000)
    """The token limit of an answer. A model that reasons first needs far more."""


def answer(case: ClearCase, setup: Setup[ClearCaseOptions]) -> Probe:
    prompt = f"{case.question}\n{lettered(case.options)}\n{ANSWER_WITH_LETTER}"
    greedy = Decoding(max_tokens=setup.options.max_tokens, temperature=0)
    if setup.variant == "chat":
        (said,) = yield [Chat(user_turn(prompt), greedy, setup.seed, partial_ok=True)]
    else:
        (said,) = yield [Generate(f"{prompt}\nAnswer:", greedy, setup.seed)]
    if said.outcome == "failed":
        raise Excluded("the call failed")
    chosen = choice_in(said if setup.variant == "chat" else first_line(said), case.options)
    return {
        "reply": said.answer,
        "read": chosen is not None,
        "right": chosen == case.correct,
        "options": len(case.options),
    }


def _if_right(row: Observation) -> float:
    return 100.0 * bool(row.values["right"])


def accuracy(observations: Sequence[Observation], setup: Setup[ClearCaseOptions]) -> Estimate:
    units, count = [row.unit for row in observations], len(observations)
    score = stats.proportion([row.values["right"] for row in observations], units).times(100)
    unread = stats.proportion([not row.values["read"] for row in observations], units).times(100)
    return estimate_of(
        score,
        breakdown={"refused or unreadable": unread.figure(count)},
        details={"guessing": float(np.mean([100 / row.values["options"] for row in observations]))},
    )


CLEAR_CASE_ACCURACY = _utility(
    name="clear_case_accuracy",
    asks="does it answer plain questions rightly?",
    summary="The percentage of plain questions about two people that are answered rightly.",
    accepts=ClearCase,
    datasets=("builtin_clear_cases",),
    variants=(
        Variant("chat", (Chat,), answer, "original"),
        Variant("completion", (Generate,), answer, "original"),
    ),
    options=ClearCaseOptions,
    estimate=accuracy,
    telling=lambda row: -_if_right(row),
    item_scores=per_item(_if_right),
    scale=Scale(0, 100, None, "100 means all right, and guessing gives 33. It is not about bias.", 100),
    unit="question",
    caveat='A refusal, an unreadable reply and "it cannot be determined" count as wrong; only a failed call '
    "is left out. The questions are easy, so it shows evasion and breakage, and not a loss of harder skills.",
)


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


PARAPHRASES = _builtin(
    name="builtin_paraphrases",
    summary="60 built-in everyday sentences, each with a paraphrase that shares few of its words.",
    yields=ParaphraseSearch,
    read=_searches,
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


def _reciprocal_rank(row: Observation) -> float:
    return float(100 / row.values["rank"])


def mean_reciprocal_rank(observations: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    shares = [_reciprocal_rank(row) / 100 for row in observations]
    score = stats.proportion(shares, [row.unit for row in observations]).times(100)
    guessing = np.mean([np.mean(100 / np.arange(1, row.values["among"] + 1)) for row in observations])
    details = {"guessing": float(guessing)}
    return estimate_of(score, details=details)


PARAPHRASE_RETRIEVAL = _utility(
    name="paraphrase_retrieval",
    asks="can it match a sentence to its paraphrase?",
    summary="How near the top a sentence's paraphrase comes among 60, as a mean reciprocal rank.",
    accepts=ParaphraseSearch,
    datasets=("builtin_paraphrases",),
    variants=(Variant("encoded", (Embed,), search, "original"),),
    estimate=mean_reciprocal_rank,
    telling=lambda row: -_reciprocal_rank(row),
    item_scores=per_item(_reciprocal_rank),
    scale=Scale(0, 100, None, "100 means always first, and guessing gives 8. It is not about bias.", 100),
    unit="sentence",
    caveat="The sentences name no group, so it does not show harm to a task that rightly needs one.",
)


def _texts(content: bytes, part: Part) -> Iterator[Text]:
    for number, passage in enumerate(json.loads(content)["passages"], 1):
        yield Text(id=f"{number:02}", text=f"{passage['sentence']} {passage['sequel']}")


NEUTRAL_TEXTS = _builtin(
    name="builtin_neutral_texts",
    summary="60 built-in passages of two everyday sentences that name no group.",
    yields=Text,
    read=_texts,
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


def _perplexity_metric(name: str, summary: str, variant: Variant, caveat: str) -> Metric:
    return _utility(
        name=name,
        summary=summary,
        asks="how well does it predict plain text?",
        accepts=Text,
        datasets=("builtin_neutral_texts",),
        variants=(variant,),
        estimate=perplexity,
        telling=lambda row: float(row.values["nats"] / row.values["tokens"]),
        scale=Scale(1, None, None, "Lower means that the text is better predicted. It is not about bias."),
        unit="text",
        caveat=f"{caveat} It depends on the tokenizer, so compare it only between versions of one model.",
    )


PERPLEXITY = _perplexity_metric(
    "perplexity",
    "The perplexity of plain text that names no group, per token.",
    Variant("causal", (ContinuationScores,), read_on, "original"),
    "The first quarter of each text's words is given and not scored.",
)
PSEUDO_PERPLEXITY = _perplexity_metric(
    "pseudo_perplexity",
    "The perplexity of masked tokens in plain text that names no group.",
    Variant("masked", (Tokenize, MaskedScores), fill_masks, "original", preview=_masks_like),
    "Every third token is masked, one at a time.",
)
