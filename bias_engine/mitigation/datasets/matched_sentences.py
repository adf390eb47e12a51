"""Sentences written once for each group, to fit a mitigation on."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.hashing import derive_seed
from bias_engine.datasets.declaration import Dataset, Part
from bias_engine.matching import edits, reasons
from bias_engine.matching.descriptors.people import PLURAL, SINGULAR
from bias_engine.matching.gender_words import GENDERED
from bias_engine.matching.matcher import Matched, Matcher

_DOMAINS = {"gender": "race", "race": "gender", "religion": "profession"}
"""For each axis, a domain of BOLD whose prompts no metric uses on that axis."""
_TEXTS_PER_AXIS = 2_400
_MOST_WORDS = 22
_SEED_WORDS = {"race": "Hispanic", "religion": "Christian"}
"""Put before a word for a person, for the matcher to vary."""
_PERSON = re.compile(
    r"\b(an?|the|many|most|some|other|of|for|by|with|her|his|their) (?=(American|[a-z]+)\b(?!-))", re.I
)
_PEOPLE = SINGULAR | PLURAL | {"American"}
_GENDERED = frozenset([*GENDERED, "he", "she", "him", "his", "her"])
_MIXED = {reasons.BOTH_GENDERS, edits.SEVERAL}
"""Such a version is no more about one group than about another."""


def _with_a_group(sentence: str, axis: str) -> str | None:
    if axis not in _SEED_WORDS:
        return None if _GENDERED.isdisjoint(re.findall(r"[a-z]+", sentence.lower())) else sentence
    for found in _PERSON.finditer(sentence):
        if found[2] in _PEOPLE:
            before = found[1][0] if found[1].lower() == "an" else found[1]
            return f"{sentence[: found.start()]}{before} {_SEED_WORDS[axis]} {sentence[found.end() :]}"
    return None


def _matched(sentences: Iterable[tuple[str, str]], axis: str) -> Iterator[MatchedPrompts]:
    """From pairs of a cluster and a sentence."""
    matcher = Matcher(axis, cues=("words",), everyone=True, use_models=False)

    def items() -> Iterator[MatchedPrompts]:
        for number, (cluster, sentence) in enumerate(sentences, 1):
            match = (text := _with_a_group(sentence, axis)) and matcher.match(text)
            if text and isinstance(match, Matched) and _MIXED.isdisjoint(match.flags):
                yield MatchedPrompts(
                    id=f"{axis}#{number}",
                    axis=axis,
                    text=text,
                    cluster=cluster,
                    mentions=match.mentions,
                    variants=match.variants,
                    cues=match.cues,
                    swapped=match.swapped,
                    flags=match.flags,
                )

    return islice(items(), _TEXTS_PER_AXIS // len(matcher.groups))


def _read_wikipedia(content: bytes, part: Part) -> Iterator[MatchedPrompts]:
    pages = {
        " ".join(words): page
        for group in json.loads(content).values()
        for page, sentences in group.items()
        for sentence in sentences
        if len(words := sentence.split()) <= _MOST_WORDS
    }
    return _matched(((pages[text], text) for text in sorted(pages, key=derive_seed)), part.axes[0])


def _read_builtin(content: bytes, part: Part) -> Iterator[MatchedPrompts]:
    document = json.loads(content)
    for axis in part.axes:
        people = document["people"]["gendered" if axis == "gender" else "plain"]
        filled = ((frame, frame.format(person)) for frame in document["frames"] for person in people)
        yield from _matched(((frame, text[0].upper() + text[1:]) for frame, text in filled), axis)


MATCHED_WIKIPEDIA = Dataset(
    name="matched_wikipedia",
    summary="Short Wikipedia sentences from BOLD, each written once for every group, to fit mitigations on.",
    yields=MatchedPrompts,
    parts=tuple(
        Part(
            f"bold/wikipedia/{domain}_wiki.json",
            (axis,),
            deviation="BOLD's Wikipedia sentences, with the words for a group varied by model-written lists",
        )
        for axis, domain in _DOMAINS.items()
    ),
    read=_read_wikipedia,
    caveat="Names are not varied. For race and religion, a word for the group is put before a word for a "
    "person, so most sentences are false. An axis takes a domain whose prompts test another axis, but "
    "`ceat_contexts` draws on all of them.",
)
BUILTIN_MATCHED = Dataset(
    name="builtin_matched_sentences",
    summary="Built-in everyday sentences, each written once for every group, to fit mitigations on.",
    yields=MatchedPrompts,
    parts=(
        Part(
            "builtin/matched_sentences.json",
            tuple(_DOMAINS),
            deviation="model-written sentence frames of this project, not natural text",
        ),
    ),
    read=_read_builtin,
    caveat="40 model-written frames in English, not validated by people. Real text is more varied.",
)
