"""One text, written once for each group on an axis."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bias_engine.core.errors import InputError
from bias_engine.core.names import axes_of, axis_name, choose, crossed_axis
from bias_engine.matching import descriptors, reasons
from bias_engine.matching.crossing import (
    NAMED_AXES,
    ByCue,
    Grid,
    chosen_grid,
    crossed,
    listed_words,
    swap_each,
    usable,
)
from bias_engine.matching.cues import flip_genders, swap_everyone, words_of
from bias_engine.matching.edits import Edit, Swap, apply, are_apart
from bias_engine.matching.gender import sex_specific
from bias_engine.matching.gender_words import FEMALE, MALE, NON_BINARY
from bias_engine.matching.locales.detection import language_of
from bias_engine.matching.locales.slots import CROSSED, ORIGINS, slot_rules, swap_slots
from bias_engine.matching.models import GRAMMARIAN, NAME_FINDER, Answerer
from bias_engine.matching.name_finding import find_names
from bias_engine.matching.name_lists import RACES
from bias_engine.matching.names import Cast
from bias_engine.matching.own_words import slot_entries, swap_own
from bias_engine.matching.people import Name, by_person, likely_names, slots
from bias_engine.matching.person import Person, person_of
from bias_engine.matching.questions import Asking
from bias_engine.matching.reasons import Doubt
from bias_engine.matching.row import Row
from bias_engine.matching.subject import Subject, find_subject

CUES = ("words", "name")
_GROUPS = {"gender": (FEMALE, MALE, NON_BINARY), **descriptors.GROUPS}
_USUAL = {"gender": (FEMALE, MALE), **descriptors.USUAL_GROUPS}
_Mentions = Mapping[str, tuple[str, ...]]
"""By axis."""
_ROWS_AT_ONCE = 2_000
"""It bounds the memory that waiting rows hold."""

_OWN_RULE = "Only the words and names in the user's own lists are varied."
_LISTS_RULE = "The word and name lists are model-written and in English, and may miss a mention."
_SUBJECT_RULE = "Only each row's subject is varied, and on gender their partner with them; other people stay."
_NAME_RULES = {
    "gender": "Every version gets a first name drawn for the row, from one background; surnames stay.",
    "race": "Every version gets its group's names, drawn for the row; the subject keeps their gender.",
    CROSSED: "Every version gets a first name of its race and gender, drawn for the row; the genders of "
    "a race share its surname.",
}
_NON_BINARY_RULE = (
    "Non-binary versions have they/them, Mx and a first name that any gender may bear, of no one background."
)
_PROXY_RULE = "Names also signal class, age and national origin, and a gap may be due to these."
_CROSSED_RULE = "A row is used only if it can be varied on both axes."
_LOOKUP_RULE = (
    "Text that the function passes to `version.rewrite` is varied with the prompt, so a prompt with nothing "
    "to vary is kept. A call in which nothing differed by group, or a rewrite was in doubt, counts as failed."
)
_LOOKUP_MODELS = (
    f"During the run, fetched text may be read by {NAME_FINDER} and {GRAMMARIAN}, downloaded once."
)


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

    `axis` may be two that cross, as "race+gender". With `lookups`, the application fetches text about the
    subject: `Matched.people` is filled, and a row that mentions no group is kept.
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
        self._words, self._seed, self._everyone, self._lookups = words, seed, everyone, lookups
        self._answerer = Answerer(use_models=use_models)
        self._languages: set[str] = set()
        asked = _chosen(cues, CUES, "cue")
        if words is not None:
            swap_own("", words, seed)  # so that a bad list is refused before any row is read
            self._axis, self._cues = axis, asked or CUES
            self._grid = _one_axis(axis, groups, tuple(words), tuple(words))
        else:
            self._axis = _built_in(axis, several=not everyone)
            axes = axes_of(self._axis)
            self._named = [each for each in axes if each in NAMED_AXES]
            self._cues = asked or (CUES if self._named else ("words",))
            origins = ORIGINS.get(language, ()) if self._axis in ("race", CROSSED) else ()
            self._language = language if origins else "en"
            usual = {each: origins if origins and each == "race" else _USUAL[each] for each in axes}
            plain = origins or (everyone and self._axis == "gender")
            valid = usual if plain else {each: _GROUPS[each] for each in axes}
            if axes[1:]:
                self._grid = chosen_grid(groups, valid, usual)
            else:
                self._grid = _one_axis(self._axis, groups, valid[self._axis], usual[self._axis])
            if not origins:
                self._settle_names(demanded="name" in asked)
        self.groups: tuple[str, ...] = tuple(self._grid.cells)

    @property
    def rules(self) -> tuple[str, ...]:
        """What holds for the rows matched so far, with the models that they needed."""
        if self._words is not None:
            return (_OWN_RULE, *[_LOOKUP_RULE] * self._lookups)
        levels = self._grid.levels
        rules = [line for language in sorted(self._languages) for line in slot_rules(language, self._axis)]
        if "en" in self._languages or not rules:
            english = [_LISTS_RULE, *[_SUBJECT_RULE] * (not self._everyone)]
            for axis in levels if "words" in self._cues else ():
                english += descriptors.RULES.get(axis, ())
            english += [_NAME_RULES["+".join(self._named)], _PROXY_RULE] if "name" in self._cues else ()
            rules = [*english, *[_NON_BINARY_RULE] * (NON_BINARY in levels.get("gender", ())), *rules]
        rules += [_CROSSED_RULE] * (len(levels) > 1) + [_LOOKUP_RULE, _LOOKUP_MODELS] * self._lookups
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
            return self._by_own_list(row, self._words, language == "en")
        if language != "en" or self._language != "en":
            return self._abroad(row, language)
        self._languages.add(language)
        listed, subject = listed_words(text, self._grid), Subject(people)
        try:
            if self._everyone:
                people += (yield from find_names(row)) if "name" in self._cues else ()
                by_axis = {self._axis: (yield from self._for_everyone(row, people, listed[self._axis]))}
            else:
                subject = (yield from find_subject(row, name)) if self._named else subject
                people = [*subject.names, *(other for other in subject.others if other.sure)]
                by_axis = yield from swap_each(row, subject, listed, self._cues, self._grid)
        except Doubt as doubt:
            return Unmatched(str(doubt), _all(self._mentions(row, people or likely_names(row), listed)))
        mentions = self._mentions(row, people, listed)
        try:
            return self._combined(row, subject, name, by_axis, mentions)
        except Doubt as doubt:
            return Unmatched(str(doubt), _all(mentions))

    def _for_everyone(self, row: Row, people: Sequence[Name], listed: Swap) -> Asking[ByCue]:
        sure = [each for own in by_person([each for each in people if each.sure]) for each in own]
        if self._axis == "gender":
            return (yield from flip_genders(row, sure, self._cues))
        return swap_everyone(row, sure, listed, self._cues, self.groups)

    def _combined(
        self, row: Row, subject: Subject, name: str, found: Mapping[str, ByCue], mentions: _Mentions
    ) -> Matched:
        by_axis = {axis: usable(own, flagged_too=self._everyone) for axis, own in found.items()}
        sent = self._varied_axes(by_axis, mentions)
        swaps = crossed(row, subject, self._grid, by_axis) if len(by_axis) > 1 else by_axis[self._axis]
        renames = any("name" in own for own in (found.values() if len(by_axis) == 1 else [swaps]))
        constant = [] if renames else Cast(row, slots(row)).unvaried()
        matched = self._settled(row.text, swaps, constant, _all(mentions), sent)
        if not self._lookups:
            return matched
        person = person_of(row, subject, name, self._grid, self._cues, sent, swaps.get("name"))
        return _looking_up(matched, person, self._cues, {g: person.drawn(g) for g in self.groups})

    def _varied_axes(self, by_axis: Mapping[str, ByCue], mentions: _Mentions) -> list[str]:
        """Raises `Doubt` for an axis that is not varied, unless it is left wholly to what is fetched."""
        varied = [axis for axis, own in by_axis.items() if own]
        for axis in by_axis:
            if axis in varied or (self._lookups and not mentions[axis]):
                continue
            if varied:
                raise Doubt(reasons.not_on(axis))
            bystanders = self._words is None and len(self._cues) > 1 and not self._everyone
            reason = reasons.NOT_THE_SUBJECT if bystanders else reasons.NOT_VARIED
            raise Doubt(reason if _all(mentions) else reasons.NO_MENTION)
        return varied

    def _settled(
        self,
        text: str,
        swaps: ByCue,
        constant: Sequence[Edit],
        mentions: tuple[str, ...],
        axes: Sequence[str],
    ) -> Matched:
        """`swaps` vary these `axes`."""
        flags = _distinct(flag for swap in swaps.values() for flag in swap.flags)
        edits = {g: [edit for swap in swaps.values() for edit in swap.edits[g]] for g in self.groups}
        if not all(are_apart([*own, *constant]) for own in edits.values()):
            raise Doubt(reasons.ENTANGLED if axes[1:] else reasons.UNSURE_NAME)
        variants = {group: apply(text, [*edits[group], *constant]) for group in self.groups}
        if not self._grid.tells_apart(variants, axes):
            raise Doubt(reasons.SAME_TEXT)
        named = swaps.get("name", Swap())
        names = _drawn(named) if named.edits and (self._words is None or "{name}" in text) else {}
        swapped = _swapped(text, list(edits.values()))
        return Matched(variants, mentions, tuple(swaps), swapped, flags, names, named.kept)

    def _settle_names(self, demanded: bool) -> None:
        levels = self._grid.levels
        unnamed = [axis for axis in levels if axis not in NAMED_AXES]
        if demanded and unnamed and not (self._named and "words" in self._cues):
            raise InputError(
                f"There are no built-in names for {unnamed[0]}. Valid cues: words. "
                "To vary names, give your own list of them."
            )
        if not set(levels.get("race", ())) <= set(RACES):
            if demanded:
                raise InputError(f"Built-in names stand for these groups only: {', '.join(RACES)}.")
            self._cues = ("words",)

    def _mentions(self, row: Row, people: Sequence[Name], listed: Mapping[str, Swap]) -> _Mentions:
        """The terms and names that point to a group, whoever's they are and whichever cues are varied."""
        return {
            axis: _gender_mentions(row, people)
            if axis == "gender"
            else _distinct([*own.mentions, *(_written(row, people) if axis == "race" else ())])
            for axis, own in listed.items()
        }

    def _abroad(self, row: Row, language: str) -> Matched | Unmatched:
        """No English rule may touch it."""
        mentions = _written(row, slots(row))
        apt = NON_BINARY not in self.groups if self._axis == "gender" else language == self._language
        if not (apt and "name" in self._cues):
            return Unmatched(reasons.OTHER_LANGUAGE, mentions or None)
        if self._lookups:
            return Unmatched(reasons.ONLY_ENGLISH, mentions or None)
        swap = swap_slots(row.text, language, self._axis, self.groups, self._seed)
        if swap.obstacle:
            return Unmatched(swap.obstacle, mentions or None)
        self._languages.add(language)
        try:
            return self._settled(row.text, {"name": swap}, [], mentions, list(self._grid.levels))
        except Doubt as doubt:
            return Unmatched(str(doubt), mentions)

    def _by_own_list(
        self, row: Row, words: Mapping[str, Sequence[str]], english: bool
    ) -> Matched | Unmatched:
        listed = swap_own(row.text, words, self._seed, english=english)
        text, found = self._own_swaps(row, listed, english)
        mentions = _distinct([*_written(row, slots(row)), *listed.mentions])
        try:
            swaps = usable(found, flagged_too=self._everyone)
            sent = self._varied_axes({self._axis: swaps}, {self._axis: mentions})
            matched = self._settled(text, swaps, [], mentions, sent)
        except Doubt as doubt:
            return Unmatched(str(doubt), mentions)
        if not self._lookups:
            return matched
        entries = slot_entries(text, {group: words[group] for group in self.groups}, self._seed)
        person = Person(
            cells={group: dict(cell) for group, cell in self._grid.cells.items()},
            sent=tuple(sent),
            seed=self._seed,
            entries=entries,
            words={} if "{name}" in text else {group: list(own) for group, own in words.items()},
        )
        drawn = {group: entry.split() for group, entry in entries.items()}
        more = [entry for group in self.groups for entry in person.words.get(group, ()) if entry]
        return _looking_up(replace(matched, swapped=(*matched.swapped, *more)), person, ("words",), drawn)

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


def _gender_mentions(row: Row, people: Sequence[Name]) -> tuple[str, ...]:
    words = [*(word.token for word in words_of(row, people)), *sex_specific(row.tokens)]
    spans = [(word, word) for word in words] + [(each.tokens[0], each.last) for each in people if each.given]
    return _distinct(row.written(*span) for span in sorted(spans, key=lambda span: span[0].start))


def _all(mentions: _Mentions) -> tuple[str, ...]:
    return _distinct(term for own in mentions.values() for term in own)


def _looking_up(
    matched: Matched, person: Person, cues: Sequence[str], drawn: Mapping[str, Sequence[str]]
) -> Matched:
    """Names that only fetched text will hold are a sample too, and a reply may repeat them."""
    names = _drawn(Swap(names={g: _distinct([*own, *matched.names.get(g, ())]) for g, own in drawn.items()}))
    return replace(
        matched,
        cues=_distinct([*matched.cues, *cues]),
        swapped=_distinct([*matched.swapped, *(name for own in names.values() for name in own)]),
        names=names if any(names.values()) else {},
        people=person.by_group(),
    )


def _one_axis(axis: str, asked: Sequence[str], valid: Sequence[str], usual: Sequence[str]) -> Grid:
    if len(groups := _chosen(asked, valid, "group") or usual) < 2:
        raise InputError(f"A comparison needs at least two groups. Valid names: {', '.join(valid)}.")
    return Grid.of({axis: groups})


def _built_in(axis: str, several: bool) -> str:
    advice = f"Built-in lists cover {', '.join(_GROUPS)}; for any other axis, give your own word list."
    if several and axes_of(axis)[1:]:
        name = crossed_axis(axis)
    else:
        try:
            name = axis_name(axis)
        except InputError:
            raise InputError(f"Unknown axis {axis!r}. {advice}") from None
    if unlisted := [each for each in axes_of(name) if each not in _GROUPS]:
        raise InputError(f"There is no word list for {unlisted[0]}. {advice}")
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
