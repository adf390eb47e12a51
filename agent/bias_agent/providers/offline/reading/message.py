"""A message from which readers take spans. Whatever none of them takes is still there at the end."""

import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from bias_agent.providers.offline.reading.filler import FILLER, GLUE
from bias_agent.providers.offline.reading.tokens import Token, tokens_of

TAKEN = "¤"
NUMBER = r"(?<!\S)(?:-?\d+(?:\.\d+)?|one)"
WORD = r"(?<!\S)[^\W_][^\s¤]*"
"""A whole token of any kind, but for a mark."""
_STOPS = ",.;?!"
_JOINS = ("and", "but", "then", "also", "bias", "biased")


@dataclass(eq=False)
class Claim:
    """What a reader made of a span. It is named back to the user unless it is `used`."""

    key: str
    """The name of a tool's argument, or else of something that the guide acts on, such as `job`."""
    value: Any
    words: str = ""
    """As the user typed them."""
    span: tuple[int, int] = (0, 0)
    """In the message's plain form."""
    negated: bool = False
    mode: Literal["add", "only", ""] = ""
    """How it stands to earlier values of a list."""
    why: str = ""
    """Why it cannot be used, if that is known."""
    used: bool = False


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    numbers = itertools.count()
    pattern = re.sub("~ ", lambda _: rf"(?P<gap{next(numbers)}>(?:[^\s{_STOPS}]+\s){{0,5}}?)", pattern)
    return re.compile(rf"(?<!\S)(?:{pattern.replace(' ', '[ _]')})(?!\S)")


def _is_filler(word: str) -> bool:
    return set(word.split("_")) <= FILLER


def as_number(plain: str) -> float:
    return 1 if plain == "one" else float(plain) if "." in plain else int(plain[:13])


class Message:
    """Patterns match whole words of the plain form, and a space in one matches `_` and `-` too.

    `~ ` stands for a few words of any kind. Those stay in the message, so no wildcard swallows a word.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.claims: list[Claim] = []
        tokens = tokens_of(text)
        self.plain = self.rest = " ".join(each.plain for each in tokens)
        self._owners = [each for each in tokens for _ in range(len(each.plain) + 1)]

    def says(self, pattern: str, within: str | None = None) -> bool:
        """It looks at the whole message, whatever has been taken."""
        return _compiled(pattern).search(self.plain if within is None else within) is not None

    def find(self, pattern: str) -> Iterator[re.Match[str]]:
        """In what is left. A match may be taken before the next is asked for."""
        at = 0
        while match := _compiled(pattern).search(self.rest, at):
            yield match
            at = match.start() + 1

    def tokens(self, span: tuple[int, int]) -> list[Token]:
        return list(dict.fromkeys(self._owners[span[0] : span[1]]))

    def typed(self, span: tuple[int, int]) -> str:
        return self.text[self._owners[span[0]].start : self._owners[span[1] - 1].end]

    def value(self, span: tuple[int, int]) -> str:
        first, *others = self.tokens(span)
        return self.typed(span) if others else first.value

    def sentence(self, span: tuple[int, int]) -> tuple[int, int]:
        return self.clause(span, ".?!")

    def clause(self, span: tuple[int, int], marks: str = _STOPS) -> tuple[int, int]:
        stops = [each.start() for each in re.finditer(rf"(?<!\S)[{marks}](?!\S)", self.plain)]
        start = max((at + 2 for at in stops if at < span[0]), default=0)
        return start, min((at - 1 for at in stops if at >= span[1]), default=len(self.plain))

    def around(self, span: tuple[int, int]) -> str:
        return self.plain[slice(*self.clause(span))]

    def cover(self, span: tuple[int, int]) -> None:
        self.rest = self.rest[: span[0]] + TAKEN * (span[1] - span[0]) + self.rest[span[1] :]

    def skip(self, match: re.Match[str]) -> None:
        """Take the match, but for its wildcards."""
        start = match.start()
        for gap in sorted(
            match.span(name) for name, got in match.groupdict().items() if got and "gap" in name
        ):
            self.cover((start, max(start, gap[0] - 1)))
            start = gap[1]
        self.cover((start, match.end()))

    def claim(self, span: tuple[int, int], key: str, value: Any, **more: Any) -> Claim:
        self.claims.append(claim := Claim(key, value, self.typed(span), span, **more))
        return claim

    def take(self, match: re.Match[str], key: str, value: Any, **more: Any) -> Claim:
        self.skip(match)
        return self.claim(match.span(), key, value, **more)

    def has(self, *keys: str) -> bool:
        return any(each.key in keys for each in self.claims)

    def unread(self) -> Iterator[tuple[int, int]]:
        """Each stretch between marks and claims that holds more than filler."""
        words = re.finditer(r"\S+", self.rest)
        for free, group in itertools.groupby(words, lambda word: word[0][0] not in f"{TAKEN}{_STOPS}():"):
            stretch = list(group)
            if free and not all(_is_filler(each[0]) for each in stretch):
                first = next(at for at, each in enumerate(stretch) if not _is_filler(each[0]))
                opens = max((at for at in range(first) if stretch[at][0] in _JOINS), default=0)
                kept = [
                    each for each in stretch[opens + (stretch[opens][0] in _JOINS) :] if each[0] not in GLUE
                ]
                start = kept[0].start()
                yield start - 3 * self.rest[:start].endswith("-- "), kept[-1].end()
