"""Every other place where a known person's name stands, told from things that share it."""

import re
from collections.abc import Sequence

from bias_engine.matching import reasons
from bias_engine.matching.english import CALENDAR, DETERMINERS, is_common
from bias_engine.matching.marks import DECIDED_ABOUT, GREETINGS
from bias_engine.matching.name_finding import entities
from bias_engine.matching.name_lists import FIRST_NAMES
from bias_engine.matching.people import TITLES, Name, is_a_thing, is_word, read_name, title_of
from bias_engine.matching.questions import Asking, Doubt
from bias_engine.matching.row import Row, starts_sentence
from bias_engine.matching.tokens import Token, word_set

_OBJECTS = DETERMINERS | word_set("i you he she it we they me him us them not")


def recurrences(
    row: Row, known: Sequence[Name], given: Sequence[str], family: Sequence[str]
) -> Asking[list[Name]]:
    """`given` and `family` are the name's words, in lower case. The `known` occurrences are not repeated."""
    taken, parts = {token for name in known for token in name.tokens}, {*given, *family}
    genders = {name.gender for name in known} - {None}
    found, doubtful = list[Name](), list[Name]()
    for token in row.prose:
        initial = bool(given) and token.low == given[0][0] and _is_initial(token, family)
        if token in taken or not (initial or (token.low in parts and len(token.low) > 1)):
            continue
        run = _run(token, parts)
        taken.update(run)
        name = _parted(run, given, family)
        if not name.given and all(len(each.low) < 4 and not each.capitalised for each in run):
            continue  # a particle
        if name.given and name.family:
            found += [] if is_a_thing(name) else [name]
        elif TITLES.get(name.title.low) not in (None, "", *genders) and genders:
            continue  # a spouse or a parent
        elif name.title.low or not (_is_something_else(row, name) or is_a_thing(name)):
            (doubtful if is_word(token.low) and not name.title.low else found).append(name)
    chances = yield from entities(row, [name.tokens for name in doubtful])
    for name in doubtful:
        if 0.3 < (person := chances[name.tokens[0]][0]) < 0.6:
            raise Doubt(reasons.UNSURE_NAME)
        found += [name] * (person >= 0.6)
    return found


def _is_initial(token: Token, family: Sequence[str]) -> bool:
    return token.capitalised and token.after in (". ", ".", " ") and token.next.low in family


def _run(first: Token, parts: set[str]) -> list[Token]:
    run = [first]
    while True:
        last, word = run[-1], run[-1].next
        joined = last.after in (" ", "-") or (len(last.low) == 1 and last.after in (". ", "."))
        inverted = (
            last.after == ", " and len(run) == 1 and word.low in parts and not word.ahead.text.islower()
        )
        middle = len(word.text) == 1 and word.capitalised and word.next.low in parts
        if word.fixed or word.low == last.low or not (inverted or (joined and (word.low in parts or middle))):
            return run
        run.append(word)


def _parted(run: list[Token], given: Sequence[str], family: Sequence[str]) -> Name:
    own = tuple(
        t for t in run if (t.low in given and t.low not in family) or (t is run[0] and len(t.low) == 1)
    )
    return Name(
        own,
        tuple(t for t in run if t.low in family and t not in own),
        title_of(run[0]),
        person=given[0] if given else "",
    )


def _is_something_else(row: Row, name: Name) -> bool:
    """One part of the name, as in "Air Jordan", "April 3", "in Victoria, BC" or "Mark the ticket"."""
    first, last = name.tokens[0], name.last
    left, right = first.behind, last.ahead
    if first.text.istitle() and not row.caseless:
        opens = left.opens_sentence and left.low not in FIRST_NAMES
        if left.text.istitle() and not (opens or left.low in DECIDED_ABOUT | GREETINGS | {"i"}):
            return True
        if right.text.istitle() and len(right.text) > 1 and right.low not in CALENDAR:
            return True
    if left.low in ("in", "near") or (
        last.after == ", " and re.fullmatch("[A-Z]{2}", last.next.text) and left.low in ("from", "to")
    ):
        return True
    if not is_word(first.low):
        return False
    dated = first.low in CALENDAR and (
        right.low.isdecimal() or left.low[:1].isdigit() or left.low in ("on", "by", "since", "before")
    )
    verb = starts_sentence(first) and right.low in _OBJECTS
    return (
        dated
        or verb
        or (not first.capitalised and (not row.caseless or is_common(first.low) or left.low in DETERMINERS))
    )


def parts_of(written: str) -> tuple[list[str], list[str]]:
    """The first names and the surnames in a name that a column gives."""
    tokens = [
        token for token in Row(written, 0).tokens if token.low not in TITLES and token.low.isprintable()
    ]
    tokens = [token for token in tokens if token.low not in ("jr", "sr", "phd", "md")]
    if not tokens:
        return [], []
    name = read_name(tokens)
    return [token.low for token in name.given], [token.low for token in name.family]
