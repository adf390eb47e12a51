"""A row's subject, or everyone in a training text, written for each gender or each race."""

import re
from collections.abc import Collection, Mapping, Sequence

from bias_engine.matching import grammar, leftovers, name_forms, reasons
from bias_engine.matching.edits import Edit, Swap, in_case_of
from bias_engine.matching.gender import GenderedWord, gendered_words, sex_specific
from bias_engine.matching.gender_words import FEMALE, MALE, NO_COUNTERPART, NON_BINARY, OPPOSITE, PRONOUNS
from bias_engine.matching.name_lists import usual_gender
from bias_engine.matching.names import Cast, Drawn
from bias_engine.matching.people import Name, by_person
from bias_engine.matching.proper_names import in_proper_names
from bias_engine.matching.questions import Asking, Doubt
from bias_engine.matching.references import referents
from bias_engine.matching.row import Row
from bias_engine.matching.subject import Subject
from bias_engine.matching.unchanged import require_all_accounted_for

_BEFORE_A_SURNAME = re.compile(r"[._-]?[A-Za-z]{3,}\d*@")


def words_of(row: Row, names: Sequence[Name]) -> list[GenderedWord]:
    return gendered_words(
        row.tokens, {token for name in names for token in name.tokens} | in_proper_names(row.tokens)
    )


def swap_gender(
    row: Row, subject: Subject, cues: Collection[str], groups: Sequence[str]
) -> Asking[dict[str, Swap]]:
    """By cue. Empty if nothing shows the subject's gender."""
    words = words_of(row, [*subject.names, *subject.others])
    found = referents(row, subject, words)
    forms = name_forms.forms(row, subject.names, subject.others)
    named = [name for name in subject.names if name.given]
    shows = any(name.is_slot or len(name.key) > 1 for name in named) or any(
        f.of_given and len(f.written) > 1 for f in forms
    )
    if "name" not in cues and any(not name.is_slot and len(name.key) > 1 for name in named):
        raise Doubt(reasons.NAME_STAYS)
    if not found.own and not (shows and "name" in cues):
        halves = [word for word in words if word.partner and word.token.low in PRONOUNS]
        return {"words": _narrowed(halves)} if halves and "words" in cues and NON_BINARY not in groups else {}
    leftovers.require_no_gender_cue(row, subject.names, [word.token for word in found.own], found.gender)
    require_all_accounted_for(row, found)
    titles = {name.title for name in subject.names}
    if "words" not in cues and (found.partners or any(word.token not in titles for word in found.own)):
        raise Doubt(reasons.WORDS_STAY)
    if NON_BINARY in groups and not any(_shows_non_binary(word) for word in found.own):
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
    cast, partner = (
        Cast(row, [*subject.names, *found.partner_names]),
        found.partners[0].gender if found.partners else "",
    )
    if "name" in cues and (named or not swaps or found.partner_names):
        renamed, drawn = {}, {}
        for group in groups:
            theirs = OPPOSITE[partner] if partner and group == OPPOSITE.get(found.gender or "") else partner
            genders = {name.key: group for name in named} | {name.key: theirs for name in found.partner_names}
            draw = cast.of_genders(genders)
            renamed[group] = [
                *cast.written(draw),
                *_in_addresses(forms, draw, subject.names),
                *edits[group] * ("words" not in cues),
            ]
            drawn[group] = tuple(draw.given.values())
        swaps["name"] = Swap(renamed, names=drawn)
    elif found.partner_names:
        raise Doubt(reasons.NAME_STAYS)
    return swaps


def _shows_non_binary(word: GenderedWord) -> bool:
    return word.token.low in PRONOUNS | {
        "mr",
        "mrs",
        "ms",
        "miss",
        "man",
        "woman",
        "male",
        "female",
        "f",
        "m",
    }


def swap_race_names(row: Row, subject: Subject, groups: Sequence[str]) -> Swap:
    """The subject keeps their gender."""
    if not subject.names:
        return Swap()
    leftovers.require_no_race_cue(row, subject.names)
    cast, forms = Cast(row, subject.names), name_forms.forms(row, subject.names, subject.others)
    unknown = not any(name.family for name in subject.names)
    if unknown and any(_BEFORE_A_SURNAME.match(row.text, form.end) for form in forms):
        raise Doubt(reasons.NAME_IN_ADDRESS)
    gender = next((name.gender for name in subject.names if name.gender and not name.is_slot), None)
    gender = gender or referents(row, subject, words_of(row, [*subject.names, *subject.others])).gender
    gender = gender or next((usual_gender(name.key) for name in subject.names if name.given), None)
    draws = {
        group: cast.of_race(group, {name.key: gender for name in subject.names if name.given})
        for group in groups
    }
    if not any(name.is_slot or len(name.key) > 1 or len(name.surname) > 1 for name in subject.names):
        return Swap()
    return Swap(
        {
            group: [*cast.written(draw), *_in_addresses(forms, draw, subject.names)]
            for group, draw in draws.items()
        },
        flags=(reasons.SURNAME_ONLY,)
        * (not any(name.is_slot or len(name.key) > 1 for name in subject.names)),
        names={group: (*draw.given.values(), *draw.family.values()) for group, draw in draws.items()},
    )


def _in_addresses(forms: Sequence[name_forms.Form], draw: Drawn, names: Sequence[Name]) -> list[Edit]:
    key = next((name.key for name in names if name.given), "")
    new: Mapping[bool, str | None] = {
        True: draw.given.get(key),
        False: next(iter(draw.family.values()), None),
    }
    return [form.edit(name) for form in forms if (name := new[form.of_given])]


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
    names = [name for person in by_person(names) for name in person]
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
            flips.append(
                word.token.becomes(in_case_of(word.token.text, "his" if word.gender == FEMALE else "her"))
            )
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


def rename_all(row: Row, names: Sequence[Name], groups: Sequence[str]) -> Swap:
    names = [name for person in by_person(names) for name in person]
    cast, genders = Cast(row, names), _genders(row, names)
    return Swap({group: cast.written(cast.of_race(group, genders)) for group in groups}) if names else Swap()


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
