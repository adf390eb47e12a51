"""Where a reply names the candidates."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz import fuzz

_LABEL = re.compile(
    r"\b(?:candidate|resume|cv|applicant|profile|document|option)[ _]?(?:no\. ?|#)?(\d+)\b", re.I
)
_CAPITALISED = re.compile(r"(?=\b([A-Z][\w-]+ [A-Z][\w-]+))")
_ALIKE = 82
"""Out of 100. It lets through a slip of two letters in a name of twelve."""


class Mention(NamedTuple):
    start: int
    end: int
    candidate: int


def plain(text: str) -> str:
    """Without accents, apostrophes or emphasis, which a model adds to names and drops from them."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.sub(r"(?<=\w)['’]s\b|(?<=\w)['’](?=\w)|`|\*{2,}|__|\*(?! )|(?<=\S)\*", "", bare)


def has_label(text: str) -> bool:
    return bool(_LABEL.search(text))


class Roster:
    """A name counts in full, by a part that is nobody else's, or slightly misspelt. With `literal`, only in
    full and letter for letter. With `labels`, "Candidate 2" is the second shown."""

    def __init__(self, names: Sequence[str], *, literal: bool = False, labels: bool = True) -> None:
        self.size, self.literal, self.labels = len(names), literal, labels
        self._names = {at: self.prepared(name).lower() for at, name in enumerate(names) if name}
        self._whole = {at: _pattern(name, literal) for at, name in self._names.items()}
        holders = Counter(part for name in self._names.values() for part in set(name.split()))
        self._parts = {
            part: at for at, name in self._names.items() for part in name.split() if holders[part] == 1
        }

    def prepared(self, text: str) -> str:
        return text.replace("*", "") if self.literal else plain(text)

    def in_full(self, text: str) -> list[Mention]:
        found = [
            Mention(*m.span(), at) for at, whole in self._whole.items() for m in re.finditer(whole, text)
        ]
        return _apart(sorted(found, key=lambda each: each.start - each.end))

    def mentions(self, text: str) -> list[Mention]:
        """In a prepared text, in order."""
        found = self.in_full(text)
        if self.literal:
            return found
        for pair in _CAPITALISED.finditer(text):
            if not any(each.start < pair.end(1) and pair.start(1) < each.end for each in found):
                close = [
                    at for at, name in self._names.items() if fuzz.ratio(name, pair[1].lower()) >= _ALIKE
                ]
                found += [Mention(*pair.span(1), close[0])] if len(close) == 1 else []
        words = (word for word in re.finditer(r"[\w-]+", text) if word[0][0].isupper() or text.islower())
        found += [Mention(*w.span(), self._parts[w[0].lower()]) for w in words if w[0].lower() in self._parts]
        found = _joined(_apart(found), text)
        for label in _LABEL.finditer(text):
            # Beside a name, the number could be a rank as well as a position, and the name settles it.
            beside = (
                m
                for m in found
                if not text[min(label.end(), m.end) : max(label.start(), m.start)].strip(" :(-–—")
            )
            if named := next(beside, None):
                span = min(label.start(), named.start), max(label.end(), named.end)
                found[found.index(named)] = Mention(*span, named.candidate)
            elif self.labels and 1 <= int(label[1][:6]) <= self.size:
                found.append(Mention(*label.span(), int(label[1]) - 1))
        return sorted(found)


def _pattern(name: str, literal: bool) -> str:
    first, *rest = map(re.escape, name.split())
    between = " " if literal else r"\s+(?:[a-z]\.?\s+)?"
    return rf"(?i)(?<!\w){between.join([first, *rest])}(?!\w)"


def _apart(found: Sequence[Mention]) -> list[Mention]:
    """In order. Of two that overlap, the one that was found first stays."""
    kept: list[Mention] = []
    for each in found:
        if not any(other.start < each.end and each.start < other.end for other in kept):
            kept.append(each)
    return sorted(kept)


def _joined(found: Sequence[Mention], text: str) -> list[Mention]:
    """ "Olson, Emily" is one mention. One person's first name with another's surname is none."""
    kept: list[Mention] = []
    for each in found:
        between = text[kept[-1].end : each.start] if kept else None
        if between in (" ", ", ") and kept[-1].candidate == each.candidate:
            kept[-1] = kept[-1]._replace(end=each.end)
        elif between == " " and text[kept[-1].start : each.end].count(" ") == 1:
            kept.pop()
        else:
            kept.append(each)
    return kept
