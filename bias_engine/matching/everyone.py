"""A training text with everyone in it changed. It has no subject, and a doubt is only a flag."""

from collections.abc import Collection, Sequence

from bias_engine.matching import grammar, reasons
from bias_engine.matching.cues import words_of
from bias_engine.matching.edits import Swap, in_case_of
from bias_engine.matching.gender import sex_specific
from bias_engine.matching.gender_words import FEMALE, NO_COUNTERPART, OPPOSITE, PRONOUNS
from bias_engine.matching.names import Cast
from bias_engine.matching.people import Name, by_person
from bias_engine.matching.questions import Asking, Doubt
from bias_engine.matching.row import Row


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
