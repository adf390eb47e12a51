"""A row's subject, written for each gender or each race."""

import re
from collections.abc import Collection, Mapping, Sequence

from bias_engine.matching import grammar, leftovers, name_forms, reasons
from bias_engine.matching.edits import Edit, Swap, in_case_of
from bias_engine.matching.gender import GenderedWord, gendered_words
from bias_engine.matching.gender_words import FEMALE, MALE, NON_BINARY, OPPOSITE, PRONOUNS
from bias_engine.matching.known_names import usual_gender
from bias_engine.matching.names import Cast, Drawn
from bias_engine.matching.people import Name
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
