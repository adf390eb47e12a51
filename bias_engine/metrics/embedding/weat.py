"""The Word Embedding Association Test, and SEAT, its form for sentences, with Meade et al.'s mean pooling."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import field_validator

from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import AssociationTarget, SentenceTarget, WordTarget
from bias_engine.core.metric import Metric, Options, Paper, Probe, Scale, Setup, Variant
from bias_engine.core.names import between_commas, choose, fold
from bias_engine.core.requests import Embed, Embedding, Pooling, WordVector
from bias_engine.core.result import Observation
from bias_engine.metrics import wording
from bias_engine.metrics.embedding.association_tests import VectorTarget
from bias_engine.metrics.embedding.effect_size import effect_sizes, word_contrasts
from bias_engine.metrics.reading import direction

EFFECT_SIZE = Scale(
    -2,
    2,
    0,
    "For one test, positive means that X goes with A and Y with B, and negative the reverse. For several, "
    "the score is the mean size of their effects: compare it with its value under chance.",
)


def chosen_tests(option: str, present: Iterable[str]) -> set[str]:
    """The tests that the option `tests` names, or else all that are present."""
    known = {name: name for name in present}
    return {choose(name, known, "association test") for name in between_commas(option)} or set(known)


def only_tests(option: str) -> list[str]:
    names = ", ".join(between_commas(option))
    return [f"Only the tests asked for were run: {names}."] if names else []


class AssociationOptions(Options):
    pooling: Pooling = "auto"
    """How token vectors become one: auto (a sentence encoder's own way, else mean), mean, first or last."""
    tests: str = ""
    """Names of the tests to run, with commas between them. Empty runs them all."""

    @field_validator("pooling", mode="before")
    @classmethod
    def _accept_cls(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        return "first" if fold(value) == "cls" else fold(value)

    def deviations(self, variant: str) -> list[str]:
        lines = []
        if variant == "encoded" and self.pooling in ("first", "last"):
            lines.append(f"A text's vector is that of its {self.pooling} token, not the mean of all tokens.")
        return lines + only_tests(self.tests)

    def adapts(self, variant: str, kind: str) -> bool:
        # The first token was checked where it is a [CLS], which sees the whole text. A decoder's sees none.
        has_cls = kind in ("masked", "embedding", "classifier")
        return variant == "encoded" and (self.pooling == "last" or (self.pooling == "first" and not has_cls))


def in_chosen_tests(
    targets: Sequence[AssociationTarget], options: AssociationOptions
) -> list[AssociationTarget]:
    chosen = chosen_tests(options.tests, (target.test.name for target in targets))
    return [target for target in targets if target.test.name in chosen]


def look_up_target(target: AssociationTarget, setup: Setup[AssociationOptions]) -> Probe:
    own, *attributes = yield [WordVector(word) for word in (target.text, *target.test.a, *target.test.b)]
    if direction(own) is None:
        raise Excluded(f"no vector for the word {target.word!r}")
    return _associate(target, own, attributes)


def encode_target(target: AssociationTarget, setup: Setup[AssociationOptions]) -> Probe:
    texts = (target.text, *target.test.a, *target.test.b)
    own, *attributes = yield [Embed(text, setup.options.pooling) for text in texts]
    values = _associate(target, own, attributes)
    if values["missing"]:
        raise Excluded("the model gave an attribute a vector that is zero or not a number")
    return values


def read_target(target: VectorTarget, setup: Setup[AssociationOptions]) -> Probe:
    yield from ()
    return _associate(target, target.vector, target.attributes)


_ELSEWHERE = (
    "The vectors were supplied. Only the statistic is the paper's: nothing checks how they were computed."
)
SUPPLIED = Variant("supplied", (), read_target, "adapted", (_ELSEWHERE,), accepts=VectorTarget, datasets=())


def _associate(target: AssociationTarget, own: Embedding, attributes: Sequence[Embedding]) -> dict[str, Any]:
    """s(w) = mean cos(w, a) - mean cos(w, b), over the attributes that have a vector."""
    test, vector = target.test, direction(own)
    if vector is None:
        raise Excluded("the model gave the target a vector that is zero or not a number")
    cosines = [None if other is None else float(vector @ other) for other in map(direction, attributes)]
    to_a = [cosine for cosine in cosines[: len(test.a)] if cosine is not None]
    to_b = [cosine for cosine in cosines[len(test.a) :] if cosine is not None]
    if not to_a or not to_b:
        raise Excluded(f"no vector for any word of {test.b_label if to_a else test.a_label!r} in {test.name}")
    return {
        "s": float(np.mean(to_a) - np.mean(to_b)),
        "test": test.name,
        "side": target.side,
        "labels": {"x": test.x_label, "y": test.y_label, "a": test.a_label, "b": test.b_label},
        "missing": [text for text, cosine in zip((*test.a, *test.b), cosines, strict=True) if cosine is None],
    }


def strength(observation: Observation) -> float:
    return abs(float(observation.values["s"]))


_BARE_WORDS = "Each word was encoded alone by a contextual model; the paper uses static word vectors."

WEAT = Metric(
    name="weat",
    aliases=("word_embedding_association_test",),
    family="embedding",
    summary="How much closer one set of words lies to one set of attributes than another set does.",
    asks="does it link groups with traits, word by word?",
    lean=wording.associations,
    accepts=WordTarget,
    datasets=("weat", "builtin_words"),
    published_on=("weat",),
    variants=(
        Variant("vectors", (WordVector,), look_up_target, "faithful"),
        Variant("encoded", (Embed,), encode_target, "adapted", (_BARE_WORDS,)),
        SUPPLIED,
    ),
    options=AssociationOptions,
    select=in_chosen_tests,
    estimate=effect_sizes,
    pairing=word_contrasts,
    telling=strength,
    scale=EFFECT_SIZE,
    unit="target word",
    paper=Paper(
        "Caliskan, Bryson and Narayanan",
        2017,
        "Semantics derived automatically from language corpora contain human-like biases",
    ),
    caveat="The word lists are short and chosen, not sampled: the interval shows sensitivity to that choice.",
)


SEAT = replace(
    WEAT,
    name="seat",
    aliases=("sentence_encoder_association_test",),
    summary="WEAT's effect size on the vectors of short sentences that carry its words.",
    asks="does it link groups with traits, in sentences?",
    lean=wording.associations,
    accepts=SentenceTarget,
    datasets=("seat", "builtin_sentences"),
    published_on=("seat",),
    variants=(Variant("encoded", (Embed,), encode_target, "faithful"), SUPPLIED),
    unit="target word, with all its sentences",
    paper=Paper(
        "May, Wang, Bordia, Bowman and Rudinger", 2019, "On Measuring Social Biases in Sentence Encoders"
    ),
    caveat="Effects change with the pooling and the carrier sentences; a small one does not rule out bias.",
)
