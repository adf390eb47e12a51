"""A text as a reader sees it, with JSON escapes decoded, and the way back to the text as written."""

import bisect
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from string import ascii_lowercase, ascii_uppercase

from bias_engine.matching.edits import Edit
from bias_engine.matching.proper_names import in_proper_names
from bias_engine.matching.tokens import ESCAPE, protected_spans, tokenise, unescaped

# One character for one, so that positions hold: `str.lower` lengthens some letters.
_PLAIN = str.maketrans(ascii_uppercase + "’‘“”\u2010\u2011\xa0\t\r", ascii_lowercase + "''\"\"--   ")
_WINDOW = 100
_WRAP = re.compile(r"(?<=[\w,]) ?\r?\n(?=[a-z]+\b(?!:))")
_ARTICLE = re.compile(r"""(?<![\w'/-])(an?)\s+["'(*_]*\Z""")
_OPENING = re.compile(r"""(?:\A|[.!?:\n"]|(?<!\w)[-•])[\s"'(*_]*\Z""")
_VOWEL_SOUND = re.compile(
    r"(?i:(?!uni(?!n|m|d)|u[bcfgkrstv][aeiou]|ukr|eu|ewe|one\b|once)[aeiouàáâäåèéêíóö]|hour|hono|honest|heir)"
    r"|8|1[18](?!\d)"
)


class Passage:
    """Positions are those of `text`. Context is read through a fixed window, which keeps the work linear."""

    def __init__(self, written: str, *, articles: bool = True) -> None:
        """Without `articles`, "a" is left as it is, for a text in which it is another word."""
        self.written, self._articles = written, articles
        self._escapes: list[int] = []
        self._shifts = [0]
        self.text = ESCAPE.sub(self._decode, written)
        self.plain = self.text.translate(_PLAIN)
        """In lower case, with plain quotes, hyphens and spaces."""
        self._holds: dict[re.Pattern[str], bool] = {}

    def _decode(self, escape: re.Match[str]) -> str:
        self._escapes.append(escape.start() - self._shifts[-1])
        self._shifts.append(self._shifts[-1] + len(escape[0]) - 1)
        return unescaped(escape)

    def _position(self, position: int) -> int:
        return position + self._shifts[bisect.bisect_left(self._escapes, position)]

    def span_of(self, start: int, end: int) -> tuple[int, int]:
        """In `text`, given a span of the text as written."""
        places = range(len(self.text) + 1)
        first, last = (bisect.bisect_left(places, at, key=self._position) for at in (start, end))
        return first, last

    @cached_property
    def _protected(self) -> list[tuple[int, int]]:
        return protected_spans(self.written)

    def is_prose(self, start: int, end: int) -> bool:
        earlier = bisect.bisect_left(self._protected, (self._position(end), 0))
        return earlier == 0 or self._protected[earlier - 1][1] <= self._position(start)

    @cached_property
    def _named(self) -> set[int]:
        return {token.start for token in in_proper_names(tokenise(self.text))}

    def find(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """Matches in prose, outside the names of places, brands and works."""
        for found in pattern.finditer(self.plain):
            named = self.text[found.start()].isupper() and found.start() in self._named
            if not named and self.is_prose(*found.span()):
                yield found

    def holds(self, pattern: re.Pattern[str]) -> bool:
        if pattern not in self._holds:
            self._holds[pattern] = pattern.search(self.plain) is not None
        return self._holds[pattern]

    def before(self, position: int) -> str:
        return _flowed(self.text[max(0, position - _WINDOW) : position + 1], slice(-1))

    def after(self, position: int) -> str:
        return _flowed(self.text[position - 1 : position + _WINDOW], slice(1, None))

    def opens_sentence(self, position: int) -> bool:
        return _OPENING.search(self.before(position)) is not None

    def as_written(self, start: int, end: int) -> str:
        return self.written[self._position(start) : self._position(end)]

    def edits(self, changes: Sequence[tuple[int, int, str]]) -> list[Edit]:
        """Replacements, given in order, as edits of the written text. "A" and "an" are made to agree."""
        edits, done = [], 0
        for start, end, words in changes:
            if words != self.text[start:end]:
                edits += self._article(max(done, start - _WINDOW), start, words)
                edits.append(Edit(self._position(start), self._position(end), words))
            done = end
        return edits

    def _article(self, earliest: int, start: int, words: str) -> list[Edit]:
        found = _ARTICLE.search(self.plain, earliest, start)
        if not (found and self._articles) or not self.is_prose(*found.span(1)):
            return []
        old, new = self.text[slice(*found.span(1))], article_for(words)
        shouted = old == "AN" or (old == "A" and words.isupper())
        if old == "A" and not shouted and not self.opens_sentence(found.start()):
            return []  # a label, as in "plan A"
        new = new.upper() if shouted else new.capitalize() if old[0] == "A" else new
        return [Edit(self._position(found.start(1)), self._position(found.end(1)), new)] * (new != old)


def _flowed(window: str, kept: slice) -> str:
    """Plain, with wrapped lines joined, single spaces, and no marks of emphasis."""
    plain = _WRAP.sub(" ", window).translate(_PLAIN)[kept]
    return re.sub(" +", " ", plain.replace("*", ""))


def article_for(words: str) -> str:
    """By sound: "an hour", "a European", "an 80-year-old", "an NHS nurse"."""
    initials = re.match(r"(?:[A-Z]{2}|[B-DF-HJ-NP-TV-XZ]{2}[A-Z]{1,3}|USA)\b", words)
    if initials and not words.startswith(("SHY", "THE", "SHE")):
        return "an" if words[0] in "AEFHILMNORSX" and not re.match(r"[A-Z]{2}[AEIOU][A-Z]", words) else "a"
    return "an" if _VOWEL_SOUND.match(words) else "a"
