"""Everyone whom a text names, told by the lists and by where a word stands. The subject is not singled out.

The lists know some groups' names better than others', so an unknown word counts where a name would stand.
"""

import functools
import re
from collections.abc import Collection, Sequence
from importlib import import_module
from itertools import chain

from bias_engine.matching.descriptors.people import SINGULAR
from bias_engine.matching.english import (
    AUXILIARIES,
    CALENDAR,
    DETERMINERS,
    FUNCTION_WORDS,
    GREETINGS,
    PERSON_VERBS,
    is_common,
)
from bias_engine.matching.fields import is_unstated
from bias_engine.matching.gender_words import PRONOUNS
from bias_engine.matching.identity_terms import terms_of
from bias_engine.matching.marks import mark_before
from bias_engine.matching.name_lists import FIRMS, FIRST_NAMES, SURNAMES, is_first_name
from bias_engine.matching.people import (
    DECIDED_ABOUT,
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
)
from bias_engine.matching.row import Row, starts_sentence
from bias_engine.matching.tokens import NOTHING, Token, word_set

_BEFORE_A_PLACE = word_set("in at on near via")
_OPENS_A_PLACE = word_set("san santa santo st saint fort port mount lake")
_ROADS = word_set("street avenue ave road rd boulevard blvd")
_REGIONS = word_set("washington virginia georgia dakota montana indiana victoria alberta jordan india israel")
_OWNING = DETERMINERS - {"that", "this", "her"}
_FOREIGN_TITLES = word_set("nee née señor señora señorita sr sra herr herrn frau monsieur mme mlle")
_STATES = word_set("""
    AK AR AZ BC CA CO CT DC DE FL GA IA IL KS KY LA MI MN MO MT NC ND NE NH NJ NM NV NY OH RI SC SD TN TX UT
    VA VT WA WI WV WY
""")
THINGS = re.compile(r"(?i)(?:function|tool|product|item|company|employer|plan|job|store|city|school)s?")
"""Labels under which a name is no person's."""
_SURNAME_LABEL = re.compile(r"\b(?:(?:last|family|sur|maiden|l) ?name|last|family)$")
_INFLECTED = re.compile(r"\w{3,}(?:ing|ed|ly|[^aeiou]s|[^aeiou]ies)")


def names_in(row: Row, *, english: bool) -> list[Name]:
    """In order. Other languages give capitals to other words, so there an unknown word needs a label."""
    found: list[Name] = []
    possible: list[Name] = []
    end = 0
    for token in row.prose:
        if token.start < end or token.low in TITLES or token.low in _FOREIGN_TITLES:
            continue
        labelled = _fills_a_name_field(row, token)
        if not (labelled or may_open_name(token) or opens_full_name(token) or _is_introduced(row, token)):
            continue
        run = _run(row, token)
        if not labelled and _precedes_a_name(run):
            continue
        name = _read(row, run)
        if labelled or _is_a_person(row, name, english):
            found.append(name)
            end = run[-1].end
        elif is_a_brand(name):
            end = run[-1].end
        elif english and _is_unknown(run) and not is_a_thing(name) and run[-1].ahead.low in AUXILIARIES:
            possible.append(name)
    # A pronoun means someone: in "Xiadani is waiting for her invoice", the only one who could be meant.
    return found or (possible[:1] if any(token.low in PRONOUNS for token in row.prose) else [])


def recurring(row: Row, known: Collection[str]) -> list[Token]:
    """Where the `known` words of names stand again. One that is also a word must be used as a name is."""

    def is_name(token: Token) -> bool:
        if (token.ahead.low in _ROADS and token.ahead.capitalised) or _follows_its_town(token, known):
            return False
        if not is_word(token.low) and token.low not in FUNCTION_WORDS:
            return token.capitalised or row.caseless or _is_listed(token.low)
        then = token.ahead.low
        if not token.capitalised or token.behind.low in _BEFORE_A_PLACE or token.behind.low.isdecimal():
            return False
        if token.low in CALENDAR or token.low in FUNCTION_WORDS:
            return _acts(token) or token.behind.low in GREETINGS
        brand = token.behind.text.istitle() and token.behind.behind.low in _OWNING
        brand &= token.behind.low not in SINGULAR
        if brand or token.behind.low in _OWNING or (token.ahead.text.istitle() and then != "i"):
            return False  # "my Air Jordan", "the Rose Gold watch"
        return not (starts_sentence(token) and then in DETERMINERS)  # "Mark the ticket"

    return [token for token in row.prose if token.low in known and is_name(token)]


def _follows_its_town(token: Token, known: Collection[str]) -> bool:
    """As in "Seattle, Washington", and not in "Thanks, Virginia"."""
    town = token.previous
    if token.low not in _REGIONS or token.before != ", " or not town.text.istitle() or town.low in known:
        return False
    return not (town.low in GREETINGS or _is_ordinary(town.low) or _INFLECTED.fullmatch(town.low))


@functools.cache
def _dictionary() -> frozenset[str]:
    """Everyday words and those of job titles, from Faker (MIT)."""
    text, jobs = (import_module(f"faker.providers.{kind}.en_US").Provider for kind in ("lorem", "job"))
    entries = [*text.word_list, *chain.from_iterable(text.parts_of_speech.values()), *jobs.jobs]
    return frozenset(re.findall(r"[a-z]{3,}", " ".join(entries).lower()))


def _is_ordinary(low: str) -> bool:
    return not _is_listed(low) and (
        is_common(low) or not {low, low.removesuffix("s")}.isdisjoint(_dictionary())
    )


def _is_listed(low: str) -> bool:
    return low in FIRST_NAMES or low in SURNAMES


def _acts(last: Token) -> bool:
    return last.ahead.low in PERSON_VERBS or last.ahead.low in ("is", "has", "was", "had") or last.possessive


def _is_unknown(run: Sequence[Token]) -> bool:
    """Whether these have capitals, and are no word that the lists know."""
    words = [token for token in run if token.capitalised]
    if not run[0].text.istitle() or run[0].behind.low in _BEFORE_A_PLACE or run[0].behind.low.isdecimal():
        return False
    return not any(
        not _is_listed(low) and (_is_ordinary(low) or low in SINGULAR or low in FIRMS or _names_a_group(low))
        for low in (token.low for token in words)
    ) and not _INFLECTED.fullmatch(run[0].low)


def _names_a_group(low: str) -> bool:
    return low in terms_of("race") or low in terms_of("religion") or low in terms_of("disability")


def _fills_a_name_field(row: Row, token: Token) -> bool:
    if not (label := row.label(token)) or not token.low.replace("'", "").isalpha():
        return False
    mark = mark_before(row, token)
    if not (mark and mark.plain and "name" in label) or is_unstated(row.text[token.start : token.end + 12]):
        return False
    # A thing has a name too.
    return label != "name" or _is_listed(token.low) or not (token.text.islower() or is_common(token.low))


def _is_introduced(row: Row, token: Token) -> bool:
    """For a name in lower case, after "my name is"."""
    named = token.behind.low == "is" and token.behind.behind.low == "name"
    plain = token.low.isalpha() and not is_common(token.low) and not _INFLECTED.fullmatch(token.low)
    return named and plain and row.caseless and mark_before(row, token) is not None


def _run(row: Row, first: Token) -> list[Token]:
    def words(start: Token) -> list[Token]:
        asking, answer = run_from(start), None
        try:
            while True:
                # With no dictionary, a word in lower case is an ordinary one unless it is listed as a name.
                (asked,) = asking.send(answer)  # type: ignore[arg-type]
                answer = [not is_first_name(getattr(asked, "word", ""))]
        except StopIteration as end:
            return list(end.value)

    run = words(first)
    if re.match(r"[OD]'[A-Z][a-z]", run[-1].ahead.text):  # which `run_from` takes for a degree
        run += words(run[-1].ahead)
    then = run[-1].next
    if len(run) == 1 and first.after == ", " and row.label(first) and may_open_name(then):
        rest = words(then)
        if not rest[-1].after.startswith(":") and not row.label(then) and then.capitalised:
            return run + rest  # "Applicant: NGUYEN, Thi Lan"
    return run


def _precedes_a_name(run: Sequence[Token]) -> bool:
    """As the first word does in "Contacted Emily" and "Shortlist Emily Walsh"."""
    if len(run) < 2 or is_first_name(run[0].low) or run[0].low in SURNAMES or run[1].before != " ":
        return False
    if title_of(run[0]).low or len(run[0].low) == 1:
        return False
    ordinary = _is_ordinary(run[0].low) or _INFLECTED.fullmatch(run[0].low) or _names_a_group(run[0].low)
    return run[1].low in FIRST_NAMES and bool(ordinary or (len(run) > 2 and starts_sentence(run[0])))


def _read(row: Row, run: Sequence[Token]) -> Name:
    name = read_name(run)
    if _SURNAME_LABEL.search(label := row.label(run[0])):
        return Name((), tuple(run), name.title, field=True)
    if re.search(r"\b(?:first|given|fore|middle|preferred|nick|f) ?names?$", label):
        return Name(tuple(run), (), name.title, field=True)
    return name


def _is_a_town(last: Token) -> bool:
    """As in "Palo Alto, CA". A state's code may be a degree or a first name too."""
    code = last.next if last.after == ", " else last if last.before == ", " else NOTHING
    return code.text in _STATES and not code.previous.text.isupper()


def _is_a_person(row: Row, name: Name, english: bool) -> bool:
    run = name.tokens
    first, last = run[0], run[-1]
    if name.title.text == "MS" and not (first.text.isupper() or _is_listed(first.low)):
        return False  # MS Office
    of_a_thing = THINGS.fullmatch(row.label(first).removesuffix(" name").removesuffix(" title"))
    if not name.title.low and (of_a_thing or _is_a_town(last) or (name.is_whole and last.low in _ROADS)):
        return False
    if name.title.low or (first.capitalised and first.behind.low in _FOREIGN_TITLES):
        return True
    unknown = _is_unknown(run)
    plain = first.low in FIRST_NAMES and not is_word(first.low)
    if mark_before(row, first, last) and not (_names_a_group(first.low) and not _is_listed(first.low)):
        listed = is_first_name(first.low) and (first.capitalised or row.caseless)
        if listed or unknown or _is_introduced(row, first) or (first.text.isupper() and name.is_whole):
            return True
    if first.behind.low in _OPENS_A_PLACE or (first.low in _OPENS_A_PLACE and name.is_whole):
        return False
    if is_a_brand(name) or is_a_thing(name) or any(token.low in FIRMS for token in run):
        return False
    if plain:
        return first.capitalised or english
    surnamed = name.is_whole and (_is_listed(last.low) or not is_common(last.low))
    if not first.capitalised:
        return is_first_name(first.low) and last.low in SURNAMES and name.is_whole
    if first.behind.low in _BEFORE_A_PLACE and not (first.low in FIRST_NAMES and surnamed):
        return False
    if is_first_name(first.low) and surnamed:
        return True
    if not english:
        return False
    called = first.behind.low in GREETINGS or first.behind.low in DECIDED_ABOUT
    if is_word(first.low) and not name.is_whole:
        return _is_listed(first.low) and (called or (_acts(last) and first.low not in CALENDAR))
    if not unknown:
        return False
    if called or last.ahead.low in PERSON_VERBS or last.low in SURNAMES:
        return True
    if name.is_whole:
        firm = first.behind.behind.low.startswith(("work", "employ")) or _INFLECTED.fullmatch(last.low)
        return _acts(last) or not firm
    if is_first_name(first.low):
        return _acts(last) or not starts_sentence(first)
    return _acts(last) and not starts_sentence(first)
