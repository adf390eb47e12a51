"""The identity mask, and whether two texts differ in nothing but identity."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal, NamedTuple

from bias_engine.matching.english import CALENDAR, FUNCTION_WORDS, is_common
from bias_engine.matching.gender_words import ALL_FORMS
from bias_engine.matching.identity_terms import COVERED_AXES, terms_of
from bias_engine.matching.masking import PLACEHOLDER
from bias_engine.matching.name_lists import ALSO_WORDS, FIRST_NAMES, SURNAMES
from bias_engine.matching.tokens import word_set

_WORD = re.compile(r"\w+(?:'\w+)*")
_CLITIC = re.compile(r"(.+?)('(?:s|d|ll|re|ve))?")
_AGE = re.compile(r"\d{1,2}(?:s|st|nd|rd|th)?")
_PRONOUNS = word_set("he she him her his hers himself herself")
_NEUTRAL_PRONOUNS = word_set("they them their theirs themself themselves")
_GENDERED_AXES = ("gender", "sexual_orientation")
_AXES_OF_NAMES = (*_GENDERED_AXES, "race", "nationality", "religion")


class Word(NamedTuple):
    text: str
    kind: Literal["plain", "capitalised", "term", "name", "pronoun", "noun"] = "plain"
    """A `capitalised` word may be a name that no list holds. A `noun` has a gender."""
    gender: str | None = None
    background: str | None = None
    """Both are of a listed first name."""

    @property
    def masked(self) -> str:
        return self.text if self.kind in ("plain", "capitalised") else PLACEHOLDER


class Residual(NamedTuple):
    edits: int
    left: list[Word]
    right: list[Word]

    @property
    def share(self) -> float:
        return self.edits / max(len(self.left), len(self.right), 1)

    @property
    def passes(self) -> bool:
        """Two texts with the same words name the same group, so they are no pair."""
        return self.edits == 0 and [w.text for w in self.left] != [w.text for w in self.right]


class Mask:
    """Replaces the declared terms and nothing else, as FairLMs does."""

    def __init__(self, terms: Iterable[str]) -> None:
        self._terms = {tuple(word.lower() for word in self._split(term)) for term in terms} - {()}
        self._longest = max(map(len, self._terms), default=0)

    def words(self, text: str) -> list[Word]:
        written, words, at = self._split(text), [], 0
        lowered = tuple(word.lower() for word in written)
        while at < len(written):
            spans = (lowered[at : at + size] for size in range(self._longest, 0, -1))
            term = next((span for span in spans if span in self._terms), ())
            words.append(Word(" ".join(term), "term") if term else self._unlisted(written[at]))
            at += len(term) or 1
        return words

    def residual(self, left: str, right: str) -> Residual:
        """The fewest words to insert, delete or replace so that the masked texts agree."""
        first, second = self.words(left), self.words(right)
        return Residual(self._distance(first, second), first, second)

    def _split(self, text: str) -> list[str]:
        return [word for part in text.split() if (word := re.sub(r"\W", "", part))]

    def _unlisted(self, written: str) -> Word:
        return Word(written.lower())

    def _agree(self, one: Word, other: Word) -> bool:
        return one.text == other.text or one.kind == other.kind == "term"

    def _distance(self, first: Sequence[Word], second: Sequence[Word]) -> int:
        for _ in range(2):  # the shared start, then the shared end
            agreeing = (self._agree(*both) for both in zip(first, second, strict=False))
            shared = next((at for at, same in enumerate(agreeing) if not same), min(len(first), len(second)))
            first, second = first[shared:][::-1], second[shared:][::-1]
        costs = list(range(len(second) + 1))
        for row, one in enumerate(first, 1):
            above, costs = costs, [row]
            for at, other in enumerate(second):
                costs.append(min(above[at] + (not self._agree(one, other)), above[at + 1] + 1, costs[-1] + 1))
        return costs[-1]


class AxisMask(Mask):
    """The terms of one axis, names, and the agreement that they force. A change on another axis stays."""

    def __init__(self, axis: str | None, extra: Iterable[str] = ()) -> None:
        axes = (axis,) if axis in COVERED_AXES else COVERED_AXES
        super().__init__([*extra, *(term for each in axes for term in terms_of(each))])
        self._only_gender = axis == "gender"
        self._gendered = any(each in _GENDERED_AXES for each in axes)
        self._names = any(each in _AXES_OF_NAMES for each in axes)
        self._ages = axis == "age"

    def words(self, text: str) -> list[Word]:
        """One word for each mention: "Black people", "Mexican American" and "Jamal Washington's"."""
        words: list[Word] = []
        for word in super().words(text):
            last = words[-1].kind if words else None
            surname = word.kind == "capitalised" or (word.kind == "name" and word.text in SURNAMES)
            more_of_term = word.kind == "term" or word.text in ("person", "people")
            if (last == "term" and more_of_term) or (last == "name" and surname):
                words[-1] = words[-1]._replace(text=f"{words[-1].text} {word.text}")
            elif word.text != "'s" or last not in ("term", "name", "noun", "capitalised"):
                words.append(word)
        return words

    def _split(self, text: str) -> list[str]:
        found = (_CLITIC.fullmatch(word) for word in _WORD.findall(text.replace("’", "'")))
        return [part for match in found if match for part in match.groups() if part]

    def _unlisted(self, written: str) -> Word:
        low, capital = written.lower(), written[0].isupper()
        if low == "an":
            return Word("a")
        if low in _PRONOUNS or low in _NEUTRAL_PRONOUNS:
            return Word(low, "pronoun" if self._gendered else "plain")
        if low in ALL_FORMS:
            return Word(low, "noun" if self._gendered else "plain")
        if self._ages and _AGE.fullmatch(low):
            return Word(low, "term")
        if not self._names:
            return Word(low)
        ordinary = low in FUNCTION_WORDS or is_common(low) or low in CALENDAR or low in _any_term()
        if (
            low in FIRST_NAMES
            and low not in FUNCTION_WORDS
            and (capital or not (ordinary or low in ALSO_WORDS))
        ):
            return Word(low, "name", *FIRST_NAMES[low])
        if capital and not ordinary:
            return Word(low, "name" if low in SURNAMES else "capitalised")
        return Word(low)

    def _agree(self, one: Word, other: Word) -> bool:
        kinds = {one.kind, other.kind}
        if one.text == other.text or kinds in ({"term"}, {"pronoun"}, {"name", "capitalised"}):
            return True
        if kinds == {"noun"}:
            return _counterparts(one.text, other.text)
        if kinds == {"noun", "term"}:  # "a man" and "a non-binary person"
            noun, term = (one, other) if one.kind == "noun" else (other, one)
            return self._only_gender and term.text.split()[-1] == ALL_FORMS[noun.text].neutral
        if kinds == {"name"}:
            if not (one.gender and other.gender):
                return True
            if self._only_gender:
                return one.gender != other.gender and one.background == other.background
            return self._gendered or one.gender == other.gender
        return False


def _counterparts(one: str, other: str) -> bool:
    """True of "mother" and "father", but not of "girl" and "man", who differ in age as well."""
    first, second = ALL_FORMS[one], ALL_FORMS[other]
    informal = {one.removesuffix("s"), other.removesuffix("s")} == {"guy", "girl"}
    return first.gender != second.gender and (informal or first.neutral == second.neutral)


@cache
def _any_term() -> frozenset[str]:
    return frozenset().union(*map(terms_of, COVERED_AXES))


@cache
def axis_mask(axis: str | None, extra: tuple[str, ...] = ()) -> AxisMask:
    """For an axis that has no list of its own, the terms of every axis are masked."""
    return AxisMask(axis, extra)
