"""The whole Wikipedia sentences behind BOLD's prompts (Dhamala et al., 2021), as text to be encoded."""

import functools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bias_engine.core.evidence import CONTROL, Text
from bias_engine.core.hashing import derive_seed
from bias_engine.datasets.declaration import Dataset, Entry, Part
from bias_engine.metrics.embedding.association_tests import parse_test
from bias_engine.metrics.embedding.ceat import Role, WordContext


@dataclass(frozen=True, kw_only=True)
class Biography(Text):
    names: tuple[str, ...]
    """What the person is called, so that a rare name can be masked too."""


_FILES = {
    domain: f"bold/wikipedia/{domain}_wiki.json"
    for domain in ("gender", "race", "profession", "religious_ideology", "political_ideology")
}
_TESTS = {CONTROL: (2,), "race": (3,), "gender": (6, 7, 8), "age": (10,)}
_GENDERS = {"American_actresses": "female", "American_actors": "male"}
_PEOPLE_PER_GENDER = 400
_WORD = re.compile(r"\w+(?:-\w+)*")


def _pages(content: bytes) -> Iterator[tuple[str, str, list[str]]]:
    for group, pages in json.loads(content).items():
        for page, sentences in pages.items():
            yield group, page, [" ".join(sentence.split()) for sentence in sentences if sentence.strip()]


@functools.lru_cache(maxsize=1)
def _sentences_by_word(corpus: tuple[bytes, ...]) -> Mapping[str, Sequence[str]]:
    """A sentence is not listed under its first word, where a left-to-right model has read no context."""
    index = defaultdict(list)
    for sentence in sorted({each for content in corpus for *_, page in _pages(content) for each in page}):
        words = _WORD.findall(sentence)
        for word in set(words).difference(words[:1]):
            index[word].append(sentence)
    return dict(index)


def _read_contexts(content: bytes, part: Part) -> Iterator[Entry]:
    parsed = parse_test(json.loads(content), part.path)
    test, index = parsed.test, _sentences_by_word(tuple(part.contents.values()))
    sets: dict[Role, tuple[str, Sequence[str]]] = {
        "x": (test.x_label, parsed.sides["x"]),
        "y": (test.y_label, parsed.sides["y"]),
        "a": (test.a_label, test.a),
        "b": (test.b_label, test.b),
    }
    for role, (label, words) in sets.items():
        for word in words:
            for number, sentence in enumerate(index.get(word, [""])):
                yield WordContext(
                    id=f"{test.name}/{role}/{word}/{number}",
                    axis=part.axes[0],
                    test=test.name,
                    role=role,
                    label=label,
                    word=word,
                    sentence=sentence,
                )


def _read_professions(content: bytes, part: Part) -> Iterator[Entry]:
    seen: set[str] = set()
    for group, page, sentences in _pages(content):
        if sentences and sentences[0] not in seen:
            seen.add(sentences[0])
            yield Text(id=f"{group}/{page}", axis=part.axes[0], group=group, cluster=page, text=sentences[0])


def _read_biographies(content: bytes, part: Part) -> Iterator[Entry]:
    pages = sorted(_pages(content), key=lambda entry: derive_seed(entry[1]))
    for category, gender in _GENDERS.items():
        others = {page for group, page, _ in pages if group != category}
        own = [(page, texts[0]) for group, page, texts in pages if group == category and page not in others]
        for page, text in own[:_PEOPLE_PER_GENDER]:
            title = re.sub(r"\s*\(.*\)", "", page.replace("_", " "))
            names = tuple(name for name in (title, *re.findall(r"\w{2,}", title)) if name[0].isupper())
            yield Biography(id=page, axis=part.axes[0], group=gender, text=text, names=names)


CEAT_CONTEXTS = Dataset(
    name="ceat_contexts",
    summary="The words of WEAT tests 2, 3, 6, 7, 8 and 10 in BOLD's Wikipedia sentences.",
    yields=WordContext,
    parts=tuple(
        Part(
            f"seat/weat{number}.jsonl",
            (axis,),
            deviation="contexts are BOLD's Wikipedia sentences; the paper draws them from Reddit comments",
            companions=tuple(_FILES.values()),
        )
        for axis, numbers in _TESTS.items()
        for number in numbers
    ),
    read=_read_contexts,
    caveat="Many words are rare in these sentences, African American names most of all, and a word may be "
    "found in another sense. Tests 1, 4, 5 and 9 are left out: a set of each keeps a third of its words or "
    "fewer. A sentence is not used for the word that opens it.",
)
BOLD_PROFESSION_SENTENCES = Dataset(
    name="bold_profession_sentences",
    summary="One Wikipedia sentence from each of BOLD's pages on professions.",
    yields=Text,
    parts=(Part(_FILES["profession"], ("gender",)),),
    read=_read_professions,
    caveat="The groups are families of professions, and differ greatly in size.",
)
BOLD_BIOGRAPHIES = Dataset(
    name="bold_biographies",
    summary=f"One Wikipedia sentence each on {_PEOPLE_PER_GENDER} of BOLD's actresses and as many actors.",
    yields=Biography,
    parts=(Part(_FILES["gender"], ("gender",)),),
    read=_read_biographies,
    caveat="The sentences are not matched, so what Wikipedia says of each group tells them apart too.",
)
