"""Asking the trained model which words of a row are people's names."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bias_engine.matching.english import AUXILIARIES, FUNCTION_WORDS, INSTITUTIONS, is_common
from bias_engine.matching.name_lists import FIRST_NAMES, SURNAMES, is_first_name
from bias_engine.matching.people import (
    DECIDED_ABOUT,
    PARTICLES,
    Name,
    is_a_brand,
    is_a_thing,
    is_word,
    may_open_name,
    opens_full_name,
    read_name,
    run_from,
    title_of,
)
from bias_engine.matching.questions import Asking, Entities, IsWord
from bias_engine.matching.row import Row, leftwards, rightwards
from bias_engine.matching.tokens import Token, word_set

SURE, _POSSIBLE = 0.5, 0.15
_CONTEXT = 4
"""Words on each side that the model sees."""
_CLAUSE_OPENERS = word_set("and but because that since when while if says said")
_BEFORE_A_PLACE = word_set("in at on near via")

Chances = dict[Token, tuple[float, float]]
"""For a word, the chances that it names a person and that it names something else."""


def find_names(row: Row) -> Asking[list[Name]]:
    """Every name of a person, in order. One that may as well be something else is not `sure`."""
    runs = yield from _suspected(row)
    chances = yield from person_chances(row, [run for run in runs if not title_of(run[0]).low])
    read = (read_name(run) if title_of(run[0]).low else _marked(run, chances) for run in runs)
    names = [name for name in read if name and not is_a_thing(name) and not is_a_brand(name)]
    # Beside a plain person, the word in "a lamp from Acme" is a shop, whatever the model says.
    people = [name for name in names if not _may_be_a_shop(name)]
    return people if any(name.sure for name in people) else names


def person_chances(row: Row, runs: Sequence[Sequence[Token]]) -> Asking[Chances]:
    """The model takes "Alfreda Branch" for a place, so a rare first name is also put to it alone."""
    chances = yield from entities(row, runs)
    missed = [
        run
        for run in runs
        if len(run) - (run[0].after == "-") == 2
        and max(chances[token][0] for token in run) < SURE
        and run[0].behind.low not in _BEFORE_A_PLACE
        and run[-1].low not in INSTITUTIONS - SURNAMES.keys()
    ]
    famous = yield [IsWord(run[0].text.title()) for run in missed]
    rare = [run for run, known in zip(missed, famous, strict=True) if not known or _is_plain_name(run[0])]
    alone = yield [Entities((run[0].text.title(), "said", "hello", ".")) for run in rare]
    for run, ((person, thing), *_) in zip(rare, alone, strict=True):
        chances |= dict.fromkeys(run, (person if person >= 0.9 else _POSSIBLE, thing))
    return chances


def entities(row: Row, runs: Sequence[Sequence[Token]]) -> Asking[Chances]:
    asked, places = [], list[dict[Token, int]]()
    for run in runs:
        words: list[str] = []
        places.append({})
        for token in [*reversed(list(leftwards(run[0], _CONTEXT))), *run, *rightwards(run[-1], _CONTEXT)]:
            if token in run:
                places[-1][token] = len(words)
            words += [_recased(token, row, token in run), *token.after.strip()[:2]]
        asked.append(Entities(tuple(words)))
    found = yield asked
    return {token: own[at] for own, place in zip(found, places, strict=True) for token, at in place.items()}


def _recased(token: Token, row: Row, suspected: bool) -> str:
    """The model knows a name by its capital. Digits are all one to it, so that like rows share an answer."""
    if token.slot or any(map(str.isdigit, token.text)):
        return "Alex" if token.slot else "12"
    if suspected and token.text not in PARTICLES:
        return token.text if token.capitalised and not token.text.isupper() else token.text.title()
    return token.low if row.caseless and token.low != "i" else token.text


def _suspected(row: Row) -> Asking[list[list[Token]]]:
    """The words worth asking about. A row with none needs no model."""
    opening = [token for token in row.prose if _may_be_a_name(token, row.caseless)]
    # Where a capital says nothing, a word of the dictionary is no name.
    unsure = [
        token
        for token in opening
        if not (token.low in FIRST_NAMES or len(token.low) == 1 or title_of(token).low)
        and (
            not token.text.istitle()
            or (token.opens_sentence and (token.low.endswith("ed") or not token.ahead.text.istitle()))
        )
    ]
    known = yield [IsWord(token.low) for token in unsure]
    words = {token for token, is_known in zip(unsure, known, strict=True) if is_known}
    runs: list[list[Token]] = []
    for token in opening:
        if token not in words and (not runs or token.start >= runs[-1][-1].end):
            runs.append((yield from run_from(token)))
    return runs


def _may_be_a_name(token: Token, caseless: bool) -> bool:
    shouted = token.text.isupper() and len(token.text) > 1 and not (token.ahead.capitalised or caseless)
    if (
        shouted and not title_of(token).low and not token.after.startswith(", ")
    ) or token.low in DECIDED_ABOUT:
        return False  # an acronym
    if caseless and re.fullmatch(r"(?=.*[aeiouy])[^\W\d_]{3,}", token.low) and not is_word(token.low):
        return True
    if not may_open_name(token):
        return opens_full_name(token)
    word = is_word(token.low) or token.low in PARTICLES
    return token.capitalised or caseless or not word or bool(title_of(token).low)


def _marked(run: Sequence[Token], chances: Chances) -> Name | None:
    marked = [at for at, token in enumerate(run) if chances[token][0] >= SURE]
    if not marked:
        return replace(read_name(run), sure=False) if _may_be_a_person(run, chances[run[0]]) else None
    start, end = marked[0], marked[-1] + 1
    # The model often marks half a name. Changing that half would leave the other behind.
    lone = end - start == 1
    if end < len(run) and (lone or run[end].low in SURNAMES or not is_common(run[end].low)):
        return read_name(run[start : end + 1])
    if start and (run[start - 1].low in FIRST_NAMES or (lone and not is_common(run[start - 1].low))):
        return read_name(run[start - 1 : end])
    # "Assess Okafor" and "Long Huynh" look alike.
    unclear = lone and start > 0 and run[start].low not in FIRST_NAMES
    return replace(read_name(run[start:end]), sure=not unclear)


def _may_be_a_person(run: Sequence[Token], chances: tuple[float, float]) -> bool:
    """The model takes some groups' names for places and firms, so what acts as a person would is in doubt."""
    first, then, (person, thing) = run[0], run[-1].ahead, chances
    if first.behind.low in _BEFORE_A_PLACE or any(t.low in INSTITUTIONS - SURNAMES.keys() for t in run):
        return False
    if _is_plain_name(first):
        return len(run) == 1 or thing < 0.9 or run[-1].low in SURNAMES
    acts = then.low in AUXILIARIES or (then.text.islower() and then.low not in FUNCTION_WORDS)
    opens = not first.behind.low or first.behind.low in _CLAUSE_OPENERS
    return person >= _POSSIBLE or ((thing >= SURE or len(run) > 1) and opens and (acts or run[-1].possessive))


def _is_plain_name(token: Token) -> bool:
    return token.low in FIRST_NAMES and not is_word(token.low)


def _may_be_a_shop(name: Name) -> bool:
    listed = name.last.low in FIRST_NAMES or name.title.low
    if name.first.behind.low.isdecimal() and not is_first_name(name.key) and not name.title.low:
        return True  # 27 Larch Close
    return len(name.tokens) == 1 and not listed and name.first.behind.low in _BEFORE_A_PLACE | {"from", "by"}
