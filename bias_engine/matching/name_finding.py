"""Which words of a row are people's names, by the trained model, and where else a known name stands."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from bias_engine.matching import reasons
from bias_engine.matching.english import (
    AUXILIARIES,
    CALENDAR,
    DETERMINERS,
    FUNCTION_WORDS,
    GREETINGS,
    PERSON_VERBS,
    is_common,
)
from bias_engine.matching.name_lists import FIRMS, FIRST_NAMES, SURNAMES, akin, is_first_name
from bias_engine.matching.names import folded
from bias_engine.matching.people import (
    DECIDED_ABOUT,
    PARTICLES,
    SUFFIXES,
    TITLES,
    Name,
    is_a_brand,
    is_a_thing,
    is_word,
    may_open_name,
    opens_full_name,
    read_name,
    run_from,
    title_of,
    tokens_of,
)
from bias_engine.matching.questions import Asking, Entities, IsWord
from bias_engine.matching.reasons import Doubt
from bias_engine.matching.row import Row, rightwards, starts_sentence, words_before
from bias_engine.matching.tokens import Token, word_set

SURE, _POSSIBLE = 0.5, 0.15
_CONTEXT = 4
"""Words on each side that the model sees."""
_CLAUSE_OPENERS = word_set("and but because that since when while if says said")
_BEFORE_A_PLACE = word_set("in at on near via")
_OBJECTS = DETERMINERS | word_set("i you he she it we they me him us them not")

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
        and run[-1].low not in FIRMS
    ]
    famous = yield [IsWord(run[0].text.title()) for run in missed]
    rare = [run for run, known in zip(missed, famous, strict=True) if not known or is_plain_name(run[0])]
    alone = yield [Entities((run[0].text.title(), "said", "hello", ".")) for run in rare]
    for run, ((person, thing), *_) in zip(rare, alone, strict=True):
        chances |= dict.fromkeys(run, (person if person >= 0.9 else _POSSIBLE, thing))
    return chances


def entities(row: Row, runs: Sequence[Sequence[Token]]) -> Asking[Chances]:
    asked, places = [], list[dict[Token, int]]()
    for run in runs:
        words: list[str] = []
        places.append({})
        for token in [*words_before(run[0], _CONTEXT), *run, *rightwards(run[-1], _CONTEXT)]:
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
    if first.behind.low in _BEFORE_A_PLACE or any(t.low in FIRMS for t in run):
        return False
    if is_plain_name(first):
        return len(run) == 1 or thing < 0.9 or run[-1].low in SURNAMES
    acts = then.low in AUXILIARIES or (then.text.islower() and then.low not in FUNCTION_WORDS)
    opens = not first.behind.low or first.behind.low in _CLAUSE_OPENERS
    return person >= _POSSIBLE or ((thing >= SURE or len(run) > 1) and opens and (acts or run[-1].possessive))


def is_plain_name(token: Token) -> bool:
    return token.low in FIRST_NAMES and not is_word(token.low)


def _may_be_a_shop(name: Name) -> bool:
    listed = name.last.low in FIRST_NAMES or name.title.low
    if name.first.behind.low.isdecimal() and not is_first_name(name.key) and not name.title.low:
        return True  # 27 Larch Close
    return len(name.tokens) == 1 and not listed and name.first.behind.low in _BEFORE_A_PLACE | {"from", "by"}


def recurrences(
    row: Row,
    known: Sequence[Name],
    given: Sequence[str],
    family: Sequence[str],
    is_another: Callable[[Name], bool],
) -> Asking[list[Name]]:
    """`given` and `family` are the name's words, in lower case. The `known` occurrences are not repeated."""
    taken = tokens_of(known)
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
        if name.is_whole:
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
    initials = [token for token in (run[0], run[-1]) if len(token.low) == 1]
    own = tuple(token for token in run if token in initials or token.low in set(given) - set(family))
    surnames = tuple(token for token in run if token.low in family and token not in own)
    return Name(own, surnames, title_of(run[0]), person=given[0] if given else "")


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
    common = not first.capitalised and (not row.caseless or is_common(first.low) or left.low in DETERMINERS)
    return dated or verb or common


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
