"""Words of an association test in sentences that were found, not built from a template."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from bias_engine.core.evidence.item import Item
from bias_engine.core.requests import Span

Role = Literal["x", "y", "a", "b"]


def place_of(word: str, sentence: str) -> Span | None:
    """Where the word first stands on its own. Case counts, but for the capital that opens a sentence."""
    opening = word[:1].upper() + word[1:]
    for pattern in (rf"(?<!\w)(?<!\w-)({re.escape(word)})", rf"^\W*({re.escape(opening)})"):
        if found := re.search(rf"{pattern}(?!-?\w)", sentence):
            return found.span(1)
    return None


@dataclass(frozen=True, kw_only=True)
class WordContext(Item):
    """One sentence that holds a word of a test. A dataset lists a word that it never found with none."""

    noun = "context"
    can_sample = False
    precedence = 30

    role: Role
    """The word's set: the targets `x` and `y`, or the attributes `a` and `b`."""
    word: str
    sentence: str
    test: str = "test"
    label: str = ""
    """What the word's set is called."""

    @property
    def unit(self) -> str:
        return self.word

    def shown(self) -> dict[str, str]:
        return {"test": self.test, "word": self.word, "sentence": self.sentence}


Context = tuple[str, Span]


@dataclass(frozen=True)
class ContextTest:
    name: str
    labels: Mapping[Role, str]
    contexts: Mapping[Role, Mapping[str, tuple[Context, ...]]]
    """For each set, each word's texts and its place in them."""


@dataclass(frozen=True, kw_only=True)
class ContextTarget(Item):
    """A target word, with its whole test's contexts gathered from their rows."""

    noun = "target"
    can_sample = False

    test: ContextTest
    side: Role
    word: str

    @property
    def unit(self) -> str:
        return self.word

    def shown(self) -> dict[str, str]:
        return {"test": self.test.name, "word": self.word}
