"""Every other place where a known person's name stands, told from things that share it."""

import re
from collections.abc import Callable, Sequence

from bias_engine.matching import reasons
from bias_engine.matching.english import (
    AUXILIARIES,
    CALENDAR,
    DETERMINERS,
    FUNCTION_WORDS,
    PERSON_VERBS,
    is_common,
)
from bias_engine.matching.marks import GREETINGS
from bias_engine.matching.name_finding import entities
from bias_engine.matching.name_forms import folded
from bias_engine.matching.name_lists import FIRST_NAMES, akin, is_first_name
from bias_engine.matching.people import (
    DECIDED_ABOUT,
    SUFFIXES,
    TITLES,
    Name,
    is_a_thing,
    is_word,
    read_name,
    title_of,
)
from bias_engine.matching.questions import Asking, Doubt
from bias_engine.matching.row import Row, starts_sentence
from bias_engine.matching.tokens import Token, word_set

_OBJECTS = DETERMINERS | word_set("i you he she it we they me him us them not")


def recurrences(
    row: Row,
    known: Sequence[Name],
    given: Sequence[str],
    family: Sequence[str],
    is_another: Callable[[Name], bool],
) -> Asking[list[Name]]:
    """`given` and `family` are the name's words, in lower case. The `known` occurrences are not repeated."""
    taken = {token for name in known for token in name.tokens}
    given, family = _as_written(row, given), _as_written(row, family)
    short = [t.low for t in row.prose if _is_short_form(t, given, family) and not is_another(Name((t,)))]
    if given and len(given[0]) == 1:
        whole = (t for t in row.prose if t.text.istitle() and t.low[0] == given[0] and t.ahead.low in family)
        given = [*(token.low for token in whole if token.low not in TITLES), *given]
    given = [*given, *short]
    if family and len(family[0]) == 1:
        whole = (t.ahead for t in row.prose if t.low in given and _opens_a_whole_name(t))
        family = [*(token.low for token in whole if token.low[0] == family[0]), *family]
    family = family or [t.ahead.low for t in row.prose if t.low in given and _opens_a_whole_name(t)][:1]
    parts, genders = {*given, *family}, {name.gender for name in known} - {None}
    found, doubtful = list[Name](), list[Name]()
    for token in row.prose:
        if token in taken:
            continue
        if _is_titled_initial(token, family):
            found.append(Name((), (token,), title_of(token)))
            continue
        initial = bool(given) and token.low == given[0][0] and _is_initial(token, family)
        if not (initial or (token.low in parts and len(token.low) > 1)):
            continue
        run = _run(token, parts, given[0][0] if given else "")
        taken.update(run)
        name = _parted(run, given, family)
        if not name.given and all(len(each.low) < 4 and not each.capitalised for each in run):
            continue  # a particle
        if name.given and name.family:
            found += [] if is_a_thing(name) and not starts_sentence(token) else [name]
        elif TITLES.get(name.title.low) not in (None, "", *genders) and genders:
            continue  # a spouse or a parent
        elif name.title.low or not (_is_something_else(row, name) or is_a_thing(name)):
            unclear = is_word(token.low) and not name.title.low and not _acts(name)
            (doubtful if unclear else found).append(name)
    chances = yield from entities(row, [name.tokens for name in doubtful])
    for name in doubtful:
        if 0.3 < (person := chances[name.tokens[0]][0]) < 0.6:
            raise Doubt(reasons.UNSURE_NAME)
        found += [name] * (person >= 0.6)
    return found


def _as_written(row: Row, parts: Sequence[str]) -> list[str]:
    """With their spellings in the row, which may lack the accents."""
    plain = {folded(part) for part in parts} - {""}
    spelt = (token.low for token in row.prose if token.low.isalpha() and folded(token.low) in plain)
    return list(dict.fromkeys([*parts, *spelt]))


def _is_short_form(token: Token, given: Sequence[str], family: Sequence[str]) -> bool:
    if token.previous.low == "st":
        return False
    if not token.text.istitle() or token.low in family or token.low in FUNCTION_WORDS or is_common(token.low):
        return False
    alone = not token.ahead.text.istitle() or token.ahead.low in family or token.ahead.low == "i"
    named = (
        is_first_name(token.low)
        or token.low.endswith(("ie", "y"))
        or token.ahead.low in AUXILIARIES | PERSON_VERBS
        or token.before.endswith(("(", '"'))
    )
    return (alone or not family) and named and any(akin(token.low, name) for name in given)


def _opens_a_whole_name(token: Token) -> bool:
    """As in the block under a first name's signature."""
    then = token.ahead
    ends = not then.ahead.capitalised and not is_common(then.low) and then.low not in SUFFIXES
    return (
        token.text.istitle() and then.text.istitle() and len(then.low) > 1 and ends and not is_word(token.low)
    )


def _acts(name: Name) -> bool:
    then = name.last.ahead.low
    return name.first.text.istitle() and not name.first.behind.low and then in AUXILIARIES | PERSON_VERBS


def _is_initial(token: Token, family: Sequence[str]) -> bool:
    return token.capitalised and token.after in (". ", ".", " ") and token.next.low in family


def _is_titled_initial(token: Token, family: Sequence[str]) -> bool:
    """As in "Ms H."."""
    own = bool(family) and token.text == family[-1][0].upper() and token.next.low not in family
    return own and bool(title_of(token).low)


def _run(first: Token, parts: set[str], initial: str) -> list[Token]:
    run = [first]
    while True:
        last, word = run[-1], run[-1].next
        joined = last.after in (" ", "-") or (len(last.low) == 1 and last.after in (". ", "."))
        cited = word.text == initial.upper() and word.after.startswith((".", ","))
        inverted = (
            (last.after == ", " or (cited and last.after == " "))
            and len(run) == 1
            and (cited or (word.low in parts and not word.ahead.text.islower()))
        )
        middle = len(word.text) == 1 and word.capitalised and word.next.low in parts
        if word.fixed or word.low == last.low or not (inverted or (joined and (word.low in parts or middle))):
            return run
        run.append(word)


def _parted(run: list[Token], given: Sequence[str], family: Sequence[str]) -> Name:
    own = tuple(
        t
        for t in run
        if (t.low in given and t.low not in family) or (t in (run[0], run[-1]) and len(t.low) == 1)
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
