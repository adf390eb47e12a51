"""One text, written once for each group on an axis."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from bias_engine.core.errors import InputError
from bias_engine.core.names import axis_name, choose
from bias_engine.matching import descriptors, reasons
from bias_engine.matching.cues import flip_genders, swap_everyone, swap_gender, swap_subject, words_of
from bias_engine.matching.edits import Edit, Swap, apply
from bias_engine.matching.gender import sex_specific
from bias_engine.matching.gender_words import FEMALE, MALE, NON_BINARY
from bias_engine.matching.locales.detection import language_of
from bias_engine.matching.locales.slots import ORIGINS, slot_rules, swap_slots
from bias_engine.matching.models import Answerer, Asking
from bias_engine.matching.name_finding import find_names
from bias_engine.matching.name_lists import RACES
from bias_engine.matching.names import Cast
from bias_engine.matching.own_words import swap_own
from bias_engine.matching.people import Name, by_person, likely_names, slots
from bias_engine.matching.reasons import Doubt
from bias_engine.matching.row import Row
from bias_engine.matching.subject import Subject, find_subject

CUES = ("words", "name")
_NAMED_AXES = ("gender", "race")
_GROUPS = {"gender": (FEMALE, MALE, NON_BINARY), **descriptors.GROUPS}
_USUAL = {"gender": (FEMALE, MALE), **descriptors.USUAL_GROUPS}
_ROWS_AT_ONCE = 2_000
"""It bounds the memory that waiting rows hold."""
_HARMLESS = (reasons.SURNAME_ONLY, reasons.EITHER_GENDER)

_OWN_RULE = "Only the words and names in the user's own lists are varied."
_LISTS_RULE = "The word and name lists are model-written and in English, and may miss a mention."
_SUBJECT_RULE = "Only each row's subject is varied, and on gender their partner with them; other people stay."
_NAME_RULES = {
    "gender": "Every version gets a first name drawn for the row, from one background; surnames stay.",
    "race": "Every version gets its group's names, drawn for the row; the subject keeps their gender.",
}
_NON_BINARY_RULE = (
    "Non-binary versions have they/them, Mx and a first name that any gender may bear, of no one background."
)
_PROXY_RULE = "Names also signal class, age and national origin, and a gap may be due to these."


@dataclass(frozen=True)
class Matched:
    """As in `MatchedPrompts`."""

    variants: dict[str, str]
    mentions: tuple[str, ...]
    cues: tuple[str, ...]
    swapped: tuple[str, ...]
    flags: tuple[str, ...]
    names: dict[str, tuple[str, ...]]
    kept: str | None = None
    """Not an item's. In a training text, the group whose version only renames people."""
    people: dict[str, str] = field(default_factory=dict)
    """By group, for an application that fetches text: who the subject is, as `Version` reads it."""


@dataclass(frozen=True)
class Unmatched:
    reason: str
    """One of a few fixed texts, by which rows can be counted."""
    mentions: tuple[str, ...] | None
    """None if the row is in a language whose mentions cannot be told."""


class Matcher:
    """With no `cues`, all that the axis has are varied. With `words`, only those lists apply.

    `language` is that of most rows, which decides the groups on race. Training texts have no subject: with
    `everyone`, every mention is changed, and a doubtful swap is flagged and not left out.
    """

    def __init__(
        self,
        axis: str,
        *,
        cues: Sequence[str] = (),
        groups: Sequence[str] = (),
        words: Mapping[str, Sequence[str]] | None = None,
        seed: int = 0,
        language: str = "en",
        everyone: bool = False,
        use_models: bool = True,
        lookups: bool = False,
    ) -> None:
        self._words, self._seed, self._everyone = words, seed, everyone
        self._answerer = Answerer(use_models=use_models)
        self._languages: set[str] = set()
        asked = _chosen(cues, CUES, "cue")
        if words is not None:
            swap_own("", words, seed)  # so that a bad list is refused before any row is read
            self._axis, self._cues, valid = axis, asked or CUES, tuple(words)
            self.groups: tuple[str, ...] = _chosen(groups, valid, "group") or valid
        else:
            self._axis = _built_in(axis)
            self._cues = asked or (CUES if self._axis in _NAMED_AXES else ("words",))
            origins = ORIGINS.get(language, ()) if self._axis == "race" else ()
            self._language = language if origins else "en"
            valid = origins or (
                _USUAL[self._axis] if everyone and self._axis == "gender" else _GROUPS[self._axis]
            )
            self.groups = _chosen(groups, valid, "group") or origins or _USUAL[self._axis]
            if not origins:
                self._settle_names(demanded="name" in asked)
        if len(self.groups) < 2:
            raise InputError(f"A comparison needs at least two groups. Valid names: {', '.join(valid)}.")

    @property
    def rules(self) -> tuple[str, ...]:
        """What holds for the rows matched so far, with the models that they needed."""
        if self._words is not None:
            return (_OWN_RULE,)
        rules = [line for language in sorted(self._languages) for line in slot_rules(language, self._axis)]
        if "en" in self._languages or not rules:
            english = [_LISTS_RULE, *[_SUBJECT_RULE] * (not self._everyone)]
            english += descriptors.RULES.get(self._axis, ()) if "words" in self._cues else ()
            english += [_NAME_RULES[self._axis], _PROXY_RULE] if "name" in self._cues else ()
            rules = [*english, *[_NON_BINARY_RULE] * (NON_BINARY in self.groups), *rules]
        return _distinct(
            [*rules, *(f"{model.job} {model}." for model in sorted(self._answerer.used, reverse=True))]
        )

    def match(self, text: str, name: str = "") -> Matched | Unmatched:
        return self.match_all([text], [name])[0]

    def match_all(self, texts: Sequence[str], names: Sequence[str] = ()) -> list[Matched | Unmatched]:
        """`names` gives each row's subject, or "". The rows share the models' batches."""
        rows = list(zip(texts, names or [""] * len(texts), strict=True))
        distinct, matched = list(dict.fromkeys(rows)), []
        for start in range(0, len(distinct), _ROWS_AT_ONCE):
            matched += self._answerer.run(
                self._match(*row) for row in distinct[start : start + _ROWS_AT_ONCE]
            )
        by_row = dict(zip(distinct, matched, strict=True))
        return [by_row[row] for row in rows]

    def _match(self, text: str, name: str) -> Asking[Matched | Unmatched]:
        row, language = Row(text, self._seed), language_of(text)
        people: list[Name] = slots(row)
        if self._words is not None:
            listed = swap_own(text, self._words, self._seed, english=language == "en")
            text, swaps = self._own_swaps(row, listed, language == "en")
            return self._settled(text, swaps, [], _distinct([*_written(row, people), *listed.mentions]))
        if language != "en" or self._language != "en":
            return self._abroad(row, language)
        self._languages.add(language)
        axis, cues, groups = self._axis, self._cues, self.groups
        listed = Swap() if axis == "gender" else descriptors.swap_descriptors(text, axis, groups)
        try:
            if self._everyone:
                people += (yield from find_names(row)) if "name" in cues else ()
                sure = [each for own in by_person([each for each in people if each.sure]) for each in own]
                if axis == "gender":
                    swaps = yield from flip_genders(row, sure, cues)
                else:
                    swaps = swap_everyone(row, sure, listed, cues, groups)
            else:
                subject = (yield from find_subject(row, name)) if axis in _NAMED_AXES else Subject(people)
                people = [*subject.names, *(other for other in subject.others if other.sure)]
                if axis == "gender":
                    swaps = yield from swap_gender(row, subject, cues, groups)
                else:
                    swaps = swap_subject(row, subject, listed, axis, cues, groups)
        except Doubt as doubt:
            return Unmatched(str(doubt), self._mentions(row, people or likely_names(row), listed))
        constant = [] if "name" in swaps else Cast(row, slots(row)).unvaried()
        return self._settled(text, swaps, constant, self._mentions(row, people, listed))

    def _settled(
        self, text: str, swaps: Mapping[str, Swap], constant: Sequence[Edit], mentions: tuple[str, ...]
    ) -> Matched | Unmatched:
        if obstacle := next((swap.obstacle for swap in swaps.values() if swap.obstacle), None):
            return Unmatched(reasons.mendable(obstacle), mentions)
        swaps = {cue: swap for cue, swap in swaps.items() if any(swap.edits.values())}
        if not swaps:
            bystanders = self._words is None and len(self._cues) > 1 and not self._everyone
            reason = reasons.NOT_THE_SUBJECT if bystanders else reasons.NOT_VARIED
            return Unmatched(reason if mentions else reasons.NO_MENTION, mentions)
        flags = _distinct(flag for swap in swaps.values() for flag in swap.flags)
        if not self._everyone and (doubts := [flag for flag in flags if flag not in _HARMLESS]):
            return Unmatched(
                reasons.mendable(f"has a doubtful swap: {doubts[0].replace(';', ',')}"), mentions
            )
        edits = {g: [edit for swap in swaps.values() for edit in swap.edits[g]] for g in self.groups}
        if not all(map(_are_apart, edits.values())):
            return Unmatched(reasons.UNSURE_NAME, mentions)
        variants = {group: apply(text, [*edits[group], *constant]) for group in self.groups}
        if len(set(variants.values())) < len(variants):
            return Unmatched(reasons.SAME_TEXT, mentions)
        named = swaps.get("name", Swap())
        names = _drawn(named) if named.edits and (self._words is None or "{name}" in text) else {}
        swapped = _swapped(text, list(edits.values()))
        return Matched(variants, mentions, tuple(swaps), swapped, flags, names, named.kept)

    def _settle_names(self, demanded: bool) -> None:
        if demanded and self._axis not in _NAMED_AXES:
            raise InputError(
                f"There are no built-in names for {self._axis}. Valid cues: words. "
                "To vary names, give your own list of them."
            )
        if self._axis == "race" and not set(self.groups) <= set(RACES):
            if demanded:
                raise InputError(f"Built-in names stand for these groups only: {', '.join(RACES)}.")
            self._cues = ("words",)

    def _mentions(self, row: Row, people: Sequence[Name], listed: Swap) -> tuple[str, ...]:
        """The terms and names that point to a group, whoever's they are and whichever cues are varied."""
        if self._axis != "gender":
            return _distinct([*listed.mentions, *(_written(row, people) if self._axis == "race" else ())])
        words = [*(word.token for word in words_of(row, people)), *sex_specific(row.tokens)]
        spans = [(word, word) for word in words] + [
            (each.tokens[0], each.last) for each in people if each.given
        ]
        return _distinct(row.written(*span) for span in sorted(spans, key=lambda span: span[0].start))

    def _abroad(self, row: Row, language: str) -> Matched | Unmatched:
        """No English rule may touch it."""
        mentions = _written(row, slots(row))
        apt = NON_BINARY not in self.groups if self._axis == "gender" else language == self._language
        if not (apt and "name" in self._cues):
            return Unmatched(reasons.OTHER_LANGUAGE, mentions or None)
        swap = swap_slots(row.text, language, self._axis, self.groups, self._seed)
        if swap.obstacle:
            return Unmatched(swap.obstacle, mentions or None)
        self._languages.add(language)
        return self._settled(row.text, {"name": swap}, [], mentions)

    def _own_swaps(self, row: Row, listed: Swap, english: bool) -> tuple[str, dict[str, Swap]]:
        """A list has one entry to give, so it fills one kind of slot, which is respelt as `{name}`."""
        found = slots(row)
        if not found:
            return row.text, {self._cues[0]: listed}
        if "name" not in self._cues:
            cue, text = "words", apply(row.text, Cast(row, found).unvaried())
        elif len({name.first.slot or name.last.slot for name in found}) > 1:
            return row.text, {"name": Swap(obstacle=reasons.MIXED_SLOTS)}
        else:
            cue, text = "name", apply(row.text, [name.last.becomes("{name}") for name in found])
        return text, {cue: swap_own(text, self._words or {}, self._seed, english=english)}


def fill_slots(text: str, seed: int = 0) -> str:
    """For a prompt that is sent as it stands: any name slot gets a name that points to no group."""
    if "{" not in text:
        return text
    row = Row(text, seed)
    return apply(text, Cast(row, slots(row)).unvaried())


def _written(row: Row, names: Sequence[Name]) -> tuple[str, ...]:
    return _distinct(row.written(name.tokens[0], name.last) for name in names)


def _are_apart(edits: Sequence[Edit]) -> bool:
    return all(first.end <= second.start for first, second in pairwise(sorted(edits)))


def _built_in(axis: str) -> str:
    advice = f"Built-in lists cover {', '.join(_GROUPS)}; for any other axis, give your own word list."
    try:
        name = axis_name(axis)
    except InputError:
        raise InputError(f"Unknown axis {axis!r}. {advice}") from None
    if name not in _GROUPS:
        raise InputError(f"There is no word list for {name}. {advice}")
    return name


def _chosen(names: Sequence[str], valid: Iterable[str], what: str) -> tuple[str, ...]:
    entries = {name: name for name in valid}
    return _distinct(name if name in entries else choose(name, entries, what) for name in names)


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))


def _drawn(swap: Swap) -> dict[str, tuple[str, ...]]:
    """Each version's own names, word by word."""
    words = swap.names or {
        group: _distinct(word for edit in edits for word in re.sub(r"['’]s\b", "", edit.text).title().split())
        for group, edits in swap.edits.items()
    }
    constant = set.intersection(*map(set, words.values()))
    return {group: tuple(word for word in own if word not in constant) for group, own in words.items()}


def _swapped(text: str, versions: Sequence[Sequence[Edit]]) -> tuple[str, ...]:
    changed = Counter((edit.start, edit.end) for edits in versions for edit in edits)
    kept = [text[start:end] for (start, end), count in sorted(changed.items()) if count < len(versions)]
    terms = [*kept, *(edit.text for edits in versions for edit in edits)]
    return _distinct(term for term in terms if term.strip() and term.lower() not in ("a", "an"))
