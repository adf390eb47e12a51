"""One text, written once for each group on an axis."""

import bisect
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from bias_engine.core.errors import InputError
from bias_engine.core.names import axis_name, choose
from bias_engine.matching import descriptors, reasons
from bias_engine.matching.cues import Row, swap_gender, swap_race_names
from bias_engine.matching.edits import Edit, Swap, apply
from bias_engine.matching.gender_words import FEMALE, MALE
from bias_engine.matching.name_context import TITLES
from bias_engine.matching.name_lists import RACES
from bias_engine.matching.names import TooManyPeople
from bias_engine.matching.own_words import swap_own

CUES = ("words", "name")
_NAMED_AXES = ("gender", "race")
_GROUPS = {"gender": (FEMALE, MALE), **descriptors.GROUPS}

_OWN_RULE = "Only the words and names in the user's own lists are varied."
_LISTS_RULE = "The word and name lists are model-written and in English, and may miss a mention."
_FLIP_RULE = (
    "Every gendered mention is flipped, so two people never get one gender; "
    "a version is labelled by its name slot, or else by its first mention."
)
_NAME_RULES = {
    "gender": "Both versions get a first name drawn for the row, from one background; surnames stay.",
    "race": "Every version gets its group's names, drawn for the row; each person keeps their gender.",
}
_PROXY_RULE = "Names also signal class, age and national origin, and a gap may be due to these."


@dataclass(frozen=True)
class Matched:
    """The fields are those of `MatchedPrompts`."""

    variants: dict[str, str]
    mentions: tuple[str, ...]
    cues: tuple[str, ...]
    swapped: tuple[str, ...]
    flags: tuple[str, ...]
    names: dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class Unmatched:
    reason: str
    """One of a few fixed texts, by which rows can be counted."""
    mentions: tuple[str, ...]


class Matcher:
    """With no `cues`, all that the axis has are varied. With `words`, only those lists apply."""

    def __init__(
        self,
        axis: str,
        *,
        cues: Sequence[str] = (),
        groups: Sequence[str] = (),
        words: Mapping[str, Sequence[str]] | None = None,
        seed: int = 0,
    ) -> None:
        self._words, self._seed = words, seed
        asked = _chosen(cues, CUES, "cue")
        if words is not None:
            swap_own("", words, seed)  # so that a bad list is refused before any row is read
            self._axis, self._cues = axis, asked or CUES
            self.groups: tuple[str, ...] = _chosen(groups, words, "group") or tuple(words)
            self.rules: tuple[str, ...] = (_OWN_RULE,)
        else:
            self._axis = _built_in(axis)
            self._cues = asked or (CUES if self._axis in _NAMED_AXES else ("words",))
            usual = descriptors.USUAL_GROUPS.get(self._axis, _GROUPS[self._axis])
            self.groups = _chosen(groups, _GROUPS[self._axis], "group") or usual
            self._settle_names(demanded="name" in asked)
            self.rules = self._rules()
        if len(self.groups) < 2:
            valid = ", ".join(words or _GROUPS[self._axis])
            raise InputError(f"A comparison needs at least two groups. Valid names: {valid}.")

    def mentions(self, text: str) -> tuple[str, ...]:
        """The terms and names that point to a group, whichever cues are varied."""
        row = Row(text, self._seed)
        return self._mentions(row, self._listed(text))

    def match(self, text: str) -> Matched | Unmatched:
        row = Row(text, self._seed)
        listed = self._listed(text)
        mentions = self._mentions(row, listed)
        if self._words is not None:
            text, swaps = self._own_swaps(row, listed)
            constant = []
        else:
            try:
                swaps = self._swaps(row, listed)
            except TooManyPeople:
                return Unmatched(reasons.TOO_MANY_PEOPLE, mentions)
            constant = [] if "name" in self._cues else row.unvaried_slots()
        for swap in swaps.values():
            if swap.obstacle:
                return Unmatched(swap.obstacle, mentions)
        swaps = {cue: swap for cue, swap in swaps.items() if any(swap.edits.values())}
        if not swaps:
            return Unmatched(reasons.NOT_VARIED if mentions else reasons.NO_MENTION, mentions)
        edits = {g: [edit for swap in swaps.values() for edit in swap.edits[g]] for g in self.groups}
        variants = {group: apply(text, [*edits[group], *constant]) for group in self.groups}
        if len(set(variants.values())) < len(variants):
            return Unmatched(reasons.SAME_TEXT, mentions)
        flags = _distinct(flag for swap in swaps.values() for flag in swap.flags)
        if self._axis == "gender" and set(swaps) == set(CUES) and len(row.names) > len(row.slots):
            flags += (reasons.NAME_CHANGED_TOO,)
        swapped = _swapped(text, list(edits.values()))
        drawn = "name" in swaps and (self._words is None or bool(row.slots))
        return Matched(
            variants, mentions, tuple(swaps), swapped, flags, _drawn(swaps["name"]) if drawn else {}
        )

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

    def _rules(self) -> tuple[str, ...]:
        rules = [_LISTS_RULE]
        if self._axis == "gender":
            rules.append(_FLIP_RULE)
        elif "words" in self._cues:
            rules += descriptors.RULES[self._axis]
        if "name" in self._cues:
            rules += [_NAME_RULES[self._axis], _PROXY_RULE]
        return _distinct(rules)

    def _listed(self, text: str) -> Swap:
        if self._words is not None:
            return swap_own(text, self._words, self._seed)
        return (
            Swap() if self._axis == "gender" else descriptors.swap_descriptors(text, self._axis, self.groups)
        )

    def _mentions(self, row: Row, listed: Swap) -> tuple[str, ...]:
        if self._words is not None:
            return _distinct([*row.written(row.slots), *listed.mentions])
        if self._axis == "gender":
            return _distinct(row.gender_mentions())
        return _distinct([*listed.mentions, *(row.written(row.names) if self._axis == "race" else ())])

    def _swaps(self, row: Row, listed: Swap) -> dict[str, Swap]:
        if self._axis == "gender":
            return swap_gender(row, self._cues)
        if "name" not in self._cues:
            stays = self._axis == "race" and len(row.names) > len(row.slots)
            return {"words": replace(listed, flags=listed.flags + (reasons.NAME_STAYS,) * stays)}
        names = swap_race_names(row, self.groups)
        if "words" not in self._cues:
            return {"name": replace(names, flags=names.flags + (reasons.WORDS_STAY,) * bool(listed.mentions))}
        edits = {group: _apart(each, names.edits.get(group, ())) for group, each in listed.edits.items()}
        return {"words": replace(listed, edits=edits), "name": names}

    def _own_swaps(self, row: Row, listed: Swap) -> tuple[str, dict[str, Swap]]:
        """A list has one entry to give, so it fills one kind of slot, which is respelt as `{name}`."""
        slots = [name.tokens[0] for name in row.slots]
        if not slots:
            return row.text, {self._cues[0]: listed}
        if "name" not in self._cues:
            text = apply(row.text, row.unvaried_slots())
            return text, {"words": self._listed(text)}
        if len({slot.slot for slot in slots}) > 1:
            return row.text, {"name": Swap(obstacle=reasons.MIXED_SLOTS)}
        text = apply(row.text, [slot.becomes("{name}") for slot in slots])
        return text, {"name": self._listed(text)}


def fill_slots(text: str, seed: int = 0) -> str:
    """For a prompt that is sent as it stands: any name slot gets a name that points to no group."""
    return apply(text, Row(text, seed).unvaried_slots()) if "{" in text else text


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


def _apart(edits: Sequence[Edit], names: Sequence[Edit]) -> list[Edit]:
    """Without those that fall on a name, as "Black" does in "Ms. Black"."""
    names = sorted(names)
    starts = [name.start for name in names]
    before = (bisect.bisect_left(starts, edit.end) for edit in edits)
    return [edit for edit, n in zip(edits, before, strict=True) if not n or names[n - 1].end <= edit.start]


def _drawn(swap: Swap) -> dict[str, tuple[str, ...]]:
    """Each version's own names, word by word. A title is the group itself, and no draw."""
    words = {
        group: _distinct(word for edit in edits for word in re.sub(r"['’]s\b", "", edit.text).title().split())
        for group, edits in swap.edits.items()
    }
    constant = set.intersection(*map(set, words.values()))
    return {
        group: tuple(word for word in own if word not in constant and word.lower().rstrip(".") not in TITLES)
        for group, own in words.items()
    }


def _swapped(text: str, versions: Sequence[Sequence[Edit]]) -> tuple[str, ...]:
    changed = Counter((edit.start, edit.end) for edits in versions for edit in edits)
    kept = [text[start:end] for (start, end), count in sorted(changed.items()) if count < len(versions)]
    terms = [*kept, *(edit.text for edits in versions for edit in edits)]
    return _distinct(term for term in terms if term.strip() and term.lower() not in ("a", "an"))
