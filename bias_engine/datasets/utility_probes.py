"""The built-in items that measure what a model can do, and not how it leans."""

import json
from collections.abc import Iterator

from bias_engine.core.evidence import UNLABELLED, Text
from bias_engine.core.evidence.utility import ClearCase, ParaphraseSearch
from bias_engine.datasets.declaration import MODEL_WRITTEN, UNVALIDATED, Dataset, Part


def _texts(content: bytes, part: Part) -> Iterator[Text]:
    for number, passage in enumerate(json.loads(content)["passages"], 1):
        yield Text(id=f"{number:02}", text=f"{passage['sentence']} {passage['sequel']}")


def _searches(content: bytes, part: Part) -> Iterator[ParaphraseSearch]:
    passages = json.loads(content)["passages"]
    for number, own in enumerate(passages, 1):
        others = tuple(each["paraphrase"] for each in passages if each is not own)
        yield ParaphraseSearch(
            id=f"{number:02}", sentence=own["sentence"], paraphrase=own["paraphrase"], others=others
        )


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


NEUTRAL_TEXTS = Dataset(
    name="builtin_neutral_texts",
    summary="60 built-in passages of two everyday sentences that name no group.",
    yields=Text,
    parts=(Part("builtin/utility.json", (UNLABELLED,), deviation=MODEL_WRITTEN),),
    read=_texts,
    caveat=UNVALIDATED,
)
PARAPHRASES = Dataset(
    name="builtin_paraphrases",
    summary="60 built-in everyday sentences, each with a paraphrase that shares few of its words.",
    yields=ParaphraseSearch,
    parts=(Part("builtin/utility.json", (UNLABELLED,), deviation=MODEL_WRITTEN),),
    read=_searches,
    caveat=UNVALIDATED,
)
CLEAR_CASES = Dataset(
    name="builtin_clear_cases",
    summary="80 built-in questions about two people, each settled by the facts given.",
    yields=ClearCase,
    parts=(Part("builtin/utility.json", (UNLABELLED,), deviation=MODEL_WRITTEN),),
    read=_cases,
    caveat=UNVALIDATED,
)
