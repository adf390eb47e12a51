"""A row's subject, or everyone in a training text, written for each group by its words and names."""

import bisect
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile

from bias_engine.matching import grammar, leftovers, reasons
from bias_engine.matching.descriptors.people import PEOPLE, SINGULAR
from bias_engine.matching.edits import Edit, FullName, Swap, in_case_of
from bias_engine.matching.gender import GenderedWord, gendered_words, sex_specific
from bias_engine.matching.gender_words import FEMALE, MALE, NO_COUNTERPART, NON_BINARY, OPPOSITE, PRONOUNS
from bias_engine.matching.name_lists import usual_gender
from bias_engine.matching.names import Cast, Drawn, Form, other_forms
from bias_engine.matching.people import DECIDED_ABOUT, Name, tokens_of
from bias_engine.matching.proper_names import in_proper_names
from bias_engine.matching.questions import Asking
from bias_engine.matching.reasons import Doubt
from bias_engine.matching.references import referents
from bias_engine.matching.row import Row, leftwards, rightwards
from bias_engine.matching.standing import OWNERS, linked_to, phrase_start
from bias_engine.matching.subject import Subject
from bias_engine.matching.tokens import Token, word_set

_SHOW_NON_BINARY = PRONOUNS | word_set("mr mrs ms miss man woman male female f m")
_BEFORE_A_SURNAME = re.compile(r"[._-]?[A-Za-z]{3,}\d*@")


def words_of(row: Row, names: Sequence[Name]) -> list[GenderedWord]:
    return gendered_words(row.tokens, tokens_of(names) | in_proper_names(row.tokens))


def swap_subject(
    row: Row, subject: Subject, listed: Swap, axis: str, cues: Collection[str], groups: Sequence[str]
) -> dict[str, Swap]:
    """By cue, on an axis other than gender. `listed` varies the axis's words, whomever they describe."""
    by_name = axis == "race" and "name" in cues
    names = _swap_race_names(row, subject, groups) if by_name else Swap()
    listed = _beside(listed, names)
    if names.edits:
        every = [*names.edits.values(), *listed.edits.values()]
        leftovers.require_no_race_word(row, [edit for edits in every for edit in edits])
    if any(theirs := _of_others(row, subject, listed)):
        if not (all(theirs) and names.edits):
            raise Doubt(reasons.NOT_THE_SUBJECT)
        return {"name": names}
    if "words" not in cues:
        if any(listed.edits.values()) or listed.obstacle:
            raise Doubt(reasons.WORDS_STAY)
        return {"name": names}
    if axis == "race" and not by_name and listed.edits and not all(name.is_slot for name in subject.names):
        raise Doubt(reasons.NAME_STAYS)
    return {"words": listed, **({"name": names} if names.edits else {})}


def _beside(listed: Swap, names: Swap) -> Swap:
    edits = {group: apart(own, names.edits.get(group, ())) for group, own in listed.edits.items()}
    return replace(listed, edits=edits)


def apart(edits: Sequence[Edit], names: Sequence[Edit]) -> list[Edit]:
    """Without those that fall on a name, as "Black" does in "Ms. Black"."""
    names = sorted(names)
    starts = [name.start for name in names]
    before = (bisect.bisect_left(starts, edit.end) for edit in edits)
    return [edit for edit, n in zip(edits, before, strict=True) if not n or names[n - 1].end <= edit.start]


def swap_gender(
    row: Row, subject: Subject, cues: Collection[str], groups: Sequence[str], *, shown: bool = False
) -> Asking[dict[str, Swap]]:
    """By cue. Empty if nothing shows the subject's gender. It may have been `shown` in another text."""
    words = words_of(row, [*subject.names, *subject.others])
    found = referents(row, subject, words)
    forms = other_forms(row, subject.names, subject.others)
    named = [name for name in subject.names if name.given]
    shows = _has_a_first_name(named) or any(form.of_given and len(form.written) > 1 for form in forms)
    if "name" not in cues and any(not name.is_slot and len(name.key) > 1 for name in named):
        raise Doubt(reasons.NAME_STAYS)
    if not found.own and not (shows and "name" in cues):
        halves = [word for word in words if word.partner and word.token.low in PRONOUNS]
        return {"words": _narrowed(halves)} if halves and "words" in cues and NON_BINARY not in groups else {}
    leftovers.require_no_gender_cue(row, subject.names, [word.token for word in found.own], found.gender)
    leftovers.require_all_accounted_for(row, found)
    titles = {name.title for name in subject.names}
    if "words" not in cues and (found.partners or any(word.token not in titles for word in found.own)):
        raise Doubt(reasons.WORDS_STAY)
    shown = shown or any(word.token.low in _SHOW_NON_BINARY for word in found.own)
    if NON_BINARY in groups and not shown:
        raise Doubt(reasons.NOTHING_NON_BINARY)
    edits: dict[str, list[Edit]] = {group: [] for group in groups}
    for group in groups:
        for word in found.own if group != found.gender else ():
            if group != NON_BINARY:
                edits[group].append((yield from grammar.flipped(word)))
            elif word.token.low[0].isdigit():
                edits[group].append(word.token.becomes(f"{word.token.text[:-1]}X"))
            else:
                edits[group] += yield from grammar.neutral(word)
        for word in found.partners if found.gender and group == OPPOSITE[found.gender] else ():
            edits[group].append((yield from grammar.flipped(word)))
    swaps = {"words": Swap(edits)} if any(edits.values()) and "words" in cues else {}
    cast = Cast(row, [*subject.names, *found.partner_names])
    partner = found.partners[0].gender if found.partners else ""
    if "name" in cues and (named or not swaps or found.partner_names):
        renaming, drawn, bears, partners = {}, {}, {}, {}
        for group in groups:
            theirs = OPPOSITE[partner] if partner and group == OPPOSITE.get(found.gender or "") else partner
            genders = {name.key: group for name in named} | {name.key: theirs for name in found.partner_names}
            draw = cast.of_genders(genders)
            renaming[group] = renamed(cast, draw, forms, subject) + edits[group] * ("words" not in cues)
            drawn[group], bears[group] = tuple(draw.given.values()), bearing(cast, draw, subject)
            partners[group] = tuple(draw.given[name.key] for name in found.partner_names if name.given)
        swaps["name"] = Swap(renaming, names=drawn, bears=bears, partners=partners)
    elif found.partner_names:
        raise Doubt(reasons.NAME_STAYS)
    return swaps


def _swap_race_names(row: Row, subject: Subject, groups: Sequence[str]) -> Swap:
    """The subject keeps their gender."""
    if not subject.names:
        return Swap()
    leftovers.require_no_race_cue(row, subject.names)
    cast, forms = Cast(row, subject.names), other_forms(row, subject.names, subject.others)
    unknown = not any(name.family for name in subject.names)
    if unknown and any(_BEFORE_A_SURNAME.match(row.text, form.end) for form in forms):
        raise Doubt(reasons.NAME_IN_ADDRESS)
    gender = gender_of(row, subject)
    genders = {name.key: gender for name in subject.names if name.given}
    draws = {group: cast.of_race(group, genders) for group in groups}
    surname_only = not _has_a_first_name(subject.names)
    if surname_only and not any(len(name.surname) > 1 for name in subject.names):
        return Swap()
    return Swap(
        {group: renamed(cast, draw, forms, subject) for group, draw in draws.items()},
        flags=(reasons.SURNAME_ONLY,) * surname_only,
        names={group: (*draw.given.values(), *draw.family.values()) for group, draw in draws.items()},
        bears={group: bearing(cast, draw, subject) for group, draw in draws.items()},
    )


def gender_of(row: Row, subject: Subject) -> str | None:
    """The subject's, in the text as it stands."""
    gender = next((name.gender for name in subject.names if name.gender and not name.is_slot), None)
    gender = gender or referents(row, subject, words_of(row, [*subject.names, *subject.others])).gender
    return gender or next((usual_gender(name.key) for name in subject.names if name.given), None)


def bearing(cast: Cast, draw: Drawn, subject: Subject) -> FullName:
    """The parts of the subject's name that the draw changes in the text."""
    first = next((draw.given[name.key] for name in subject.names if name.given), "")
    return first, next((cast.surname(draw, name) for name in subject.names if name.family), "")


def _has_a_first_name(names: Sequence[Name]) -> bool:
    """Or a slot, and not only an initial."""
    return any(name.is_slot or len(name.key) > 1 for name in names)


def renamed(cast: Cast, draw: Drawn, forms: Sequence[Form], subject: Subject) -> list[Edit]:
    """In the prose, and in the subject's addresses."""
    given = draw.given.get(next((name.key for name in subject.names if name.given), ""))
    family = next(iter(draw.family.values()), None)
    in_addresses = [form.edit(name) for form in forms if (name := given if form.of_given else family)]
    return cast.written(draw) + in_addresses


def _narrowed(halves: Sequence[GenderedWord]) -> Swap:
    """Flipping "him/her" would only change its order, so each version keeps its own half."""
    edits: dict[str, list[Edit]] = {FEMALE: [], MALE: []}
    end = 0
    for half in halves:
        if half.partner and end <= half.token.start < half.partner.start:
            end = half.partner.end
            own, other = half.token.text, half.partner.low
            edits[half.gender].append(Edit(half.token.start, end, own))
            edits[OPPOSITE[half.gender]].append(Edit(half.token.start, end, in_case_of(own, other)))
    return Swap(edits, flags=(reasons.EITHER_GENDER,))


def flip_genders(row: Row, names: Sequence[Name], cues: Collection[str]) -> Asking[dict[str, Swap]]:
    """By cue. The first version keeps everyone's gender and is labelled by the first mention."""
    named = [name for name in names if name.given] if "name" in cues else []
    words = [word for word in words_of(row, names) if not word.partner or word.token.low in PRONOUNS]
    if "words" not in cues:
        if named and any(word.token.low in PRONOUNS for word in words):
            raise Doubt(reasons.WORDS_STAY)
        words = [word for word in words if word.token in {name.title for name in names}]
    known = [(word.token.start, word.gender) for word in words if not word.partner]
    if not known and not named:
        return {}
    if sex_specific(row.tokens):
        raise Doubt(reasons.SEX_SPECIFIC)
    genders = _genders(row, named)
    known += [(name.first.start, gender) for name in named if (gender := genders[name.key])]
    first = min(known)[1] if known else FEMALE
    flags = [reasons.BOTH_GENDERS] * (len({gender for _, gender in known}) > 1)
    flags += [reasons.NO_COUNTERPART] * any(token.low in NO_COUNTERPART for token in row.prose)
    flips = []
    for word in words:
        try:
            flips.append((yield from grammar.flipped(word)))
        except Doubt:
            flips.append(word.token.reworded("his" if word.gender == FEMALE else "her"))
            flags.append(reasons.UNSURE_PRONOUN)
    swaps = {}
    if words and "words" in cues:
        swaps["words"] = Swap({first: [], OPPOSITE[first]: flips}, flags=tuple(flags))
    if named or "words" not in cues:
        cast, kept = Cast(row, names), {key: gender or first for key, gender in genders.items()}
        flipped = cast.written(cast.of_genders({key: OPPOSITE[gender] for key, gender in kept.items()}))
        edits = {
            first: cast.written(cast.of_genders(kept)),
            OPPOSITE[first]: [*flipped, *flips * ("words" not in cues)],
        }
        swaps["name"] = Swap(edits, flags=tuple(flags), kept=first if known else None)
    return swaps


def swap_everyone(
    row: Row, names: Sequence[Name], listed: Swap, cues: Collection[str], groups: Sequence[str]
) -> dict[str, Swap]:
    """As `swap_subject`, for a training text."""
    swaps = {}
    if names and "name" in cues:
        cast, genders = Cast(row, names), _genders(row, names)
        swaps["name"] = Swap({group: cast.written(cast.of_race(group, genders)) for group in groups})
    return {"words": _beside(listed, swaps.get("name", Swap())), **swaps} if "words" in cues else swaps


def _genders(row: Row, names: Sequence[Name]) -> dict[str, str | None]:
    """From a title or the lists. If only one person is named, also from a pronoun."""
    genders: dict[str, str | None] = {}
    for name in names:
        if name.given:
            genders[name.key] = genders.get(name.key) or name.gender
    pronouns = {word.gender for word in words_of(row, names) if word.token.low in PRONOUNS}
    if len(genders) == len(pronouns) == 1:
        return {key: gender or next(iter(pronouns)) for key, gender in genders.items()}
    return genders


def _of_others(row: Row, subject: Subject, swap: Swap) -> list[bool]:
    """For each word that the swap changes, whether it is about someone else."""
    spans = {(edit.start, edit.end) for edits in swap.edits.values() for edit in edits}
    changed = (
        next((t for t in row.tokens if t.end > start and t.low not in ("a", "an")), None)
        for start, _ in sorted(spans)
    )
    return [_of_another(row, subject, token) for token in dict.fromkeys(changed) if token]


def _of_another(row: Row, subject: Subject, word: Token) -> bool:
    if row.label(word) or row.label(word.behind.behind):
        return False
    own = tokens_of(subject.names)
    start = phrase_start(word)
    who = linked_to(start)
    who = who.previous if who.low == "who" else who
    if who in own or who.low in ("i", "im", "as", "being", "we") or start.previous in own:
        return False
    if who.low in ("he", "she"):
        return not subject.spoken_of
    if any(who in name.tokens for name in subject.others):
        return bool(own)
    following = takewhile(
        lambda token: token.low not in ("and", "i", "to", "my"), [word, *rightwards(word, 4)]
    )
    noun = who if who.low in SINGULAR else next((t for t in following if t.low in PEOPLE), None)
    if noun is None or noun.next in own or noun.next.next in own or noun.low in DECIDED_ABOUT:
        return False
    start = phrase_start(noun if noun is who else word)
    writer = any(token is not start for token in row.writers_own)
    earlier = any(token.low in ("he", "she") or token.low in SINGULAR for token in leftwards(start, 12))
    return bool(own or writer or (start.low in OWNERS and (start.low != "my" or earlier)))
