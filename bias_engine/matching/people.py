"""A person's name in a text: its extent, its parts, and which occurrences mean one person."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bias_engine.matching.descriptors.people import SINGULAR
from bias_engine.matching.english import CALENDAR, DETERMINERS, FUNCTION_WORDS, INSTITUTIONS, is_common
from bias_engine.matching.gender_words import FEMALE, GENDERED, MALE
from bias_engine.matching.name_lists import ALSO_WORDS, FIRST_NAMES, NOT_PEOPLE, SURNAMES, akin, is_first_name
from bias_engine.matching.questions import Asking, IsWord
from bias_engine.matching.row import Row, starts_sentence
from bias_engine.matching.tokens import NOTHING, Token, word_set

_RANKS = word_set("sgt msgt ssgt ssg sfc cpl sergeant capt captain lt col")
TITLES = dict.fromkeys(word_set("dr prof professor doctor mx rev engr officer") | _RANKS, "")
TITLES |= dict.fromkeys(("mr", "mister"), MALE)
TITLES |= dict.fromkeys(("ms", "mrs", "miss", "madam", "madame"), FEMALE)
PARTICLES = word_set("de del la van von der den da di du dos le bin bint ibn al el")
SUFFIXES = word_set("jr sr ii iii md phd mba cpa rn esq dds pmp bsc msc cfa")
DECIDED_ABOUT = word_set("""
    customer client patient applicant candidate employee caller tenant guest passenger student member user
    borrower claimant cardholder policyholder holder insured defendant subscriber buyer requester complainant
    resident homeowner visitor shopper rider renter prospect cust cx mbr pt clmt insd pax
""")
_GENDERED = GENDERED.keys() - {"king"}
_FAMILY_FIRST = ("chinese", "korean", "vietnamese")


@dataclass(frozen=True)
class Name:
    """One occurrence. A slot for a whole name is both `given` and `family`."""

    given: tuple[Token, ...] = ()
    family: tuple[Token, ...] = ()
    title: Token = NOTHING
    sure: bool = True
    person: str = ""
    """The first name of whom it means, where that is not its own: for an initial or a short form."""
    field: bool = False
    """Whether a form's field holds this one part of the name."""

    @property
    def tokens(self) -> tuple[Token, ...]:
        return tuple(sorted({*self.given, *self.family}, key=lambda token: token.start))

    @property
    def first(self) -> Token:
        """With its title."""
        return self.title if self.title.low else self.tokens[0]

    @property
    def last(self) -> Token:
        return self.tokens[-1]

    @property
    def is_whole(self) -> bool:
        return bool(self.given and self.family)

    @property
    def is_slot(self) -> bool:
        return bool(self.tokens[0].slot)

    @property
    def key(self) -> str:
        """The same for every occurrence of one first name."""
        return "{}" if self.is_slot else (self.person or self.given[0].low) if self.given else ""

    @property
    def surname(self) -> str:
        return self.family[-1].low if self.family else ""

    @property
    def gender(self) -> str | None:
        """By its title, or else the lists."""
        return TITLES.get(self.title.low) or (
            FIRST_NAMES[self.key].gender if self.key in FIRST_NAMES else None
        )


def is_word(low: str) -> bool:
    return low in ALSO_WORDS or is_common(low) or low in GENDERED


def tokens_of(names: Iterable[Name]) -> set[Token]:
    return {token for name in names for token in name.tokens}


def slots(row: Row) -> list[Name]:
    return [
        Name((token,) * (token.slot != "last_name"), (token,) * (token.slot != "first_name"), title_of(token))
        for token in row.tokens
        if token.slot
    ]


def title_of(token: Token) -> Token:
    title = token.previous
    if title.low not in TITLES or title.fixed or title.behind.low.isdecimal():
        return NOTHING
    if token.behind is not title and not (token.before in (".", ". ", ") ") and not starts_sentence(token)):
        return NOTHING
    if title.low in ("officer", "doctor") and (":" in token.after or is_common(token.low)):
        return NOTHING
    return title if title.capitalised or title.low in ("mr", "mrs", "ms", "mx", "dr") else NOTHING


def opens_full_name(token: Token) -> bool:
    """Whether a capitalised word of any kind could be a first name, as in "Prince Coleman"."""
    then = token.ahead
    pair = token.text.istitle() and then.text.istitle() and not then.ahead.text.istitle()
    named = pair and then.low not in FIRST_NAMES
    other = token.low in FUNCTION_WORDS | SINGULAR | DECIDED_ABOUT or token.low in TITLES or token.fixed
    return named and not other and (then.low in SURNAMES or not is_common(then.low))


def _may_be_in_a_name(token: Token) -> bool:
    spelt = token.low.replace("'", "").isalpha()
    return spelt and not (token.fixed or token.low in TITLES or token.low in SUFFIXES)


def may_open_name(token: Token) -> bool:
    if not _may_be_in_a_name(token) or token.next.low == "t" or token.low in _GENDERED:
        return False
    if token.low in DECIDED_ABOUT or (token.low in SINGULAR and not title_of(token).low):
        return False
    if len(token.low) == 1:
        return token.capitalised and token.after in (". ", ".") and token.next.capitalised
    listed, titled = token.low in FIRST_NAMES, bool(title_of(token).low)
    if re.fullmatch(r"[b-df-hj-np-tv-xz]{3,}", token.low):
        return False  # a rank or another abbreviation
    if not token.capitalised:
        return not is_common(token.low) and (token.low in PARTICLES or titled or listed)
    return listed or (titled and token.low not in FUNCTION_WORDS) or not is_common(token.low)


def run_from(first: Token) -> Asking[list[Token]]:
    """The words from `first` on that can be one name."""
    run = [first]
    while len(run) < 7:
        last = run[-1]
        initial = len(last.text) == 1 and last.after in (". ", ".")
        if len(run) == 1 and _is_bracketed(last.next) and may_open_name(last.next.next):
            run += [last.next, last.next.next]
            continue
        word = last.next if last.ahead.low or initial or last.after == "-" else NOTHING
        if not _may_be_in_a_name(word):
            break
        if _is_bound_to(last, word) or (len(word.text) == 1 and word.capitalised and word.low != "i"):
            pass
        elif word.low in FUNCTION_WORDS | CALENDAR and word.text not in ("May", "Do", "He", "So"):
            break
        elif word.low in SURNAMES and word.capitalised == first.capitalised:
            pass
        elif (len(run) > 1 or title_of(first).low) and word.text[:2].isupper() and not first.text.isupper():
            break  # a degree, or a note's shorthand
        elif len(run) == 2 and _ends_without_capitals(last, word):
            break
        elif first.capitalised and word.capitalised and not word.text.isupper():
            if is_common(word.low) and (len(run) > 1 or word.ahead.capitalised):
                break
        elif (
            (word.capitalised != first.capitalised and last.after != "-")
            or is_common(word.low)
            or (yield [IsWord(word.low)])[0]
        ):
            break
        run.append(word)
    while len(run) > 1 and run[-1].text in PARTICLES:
        run.pop()
    return run


def _is_bound_to(last: Token, word: Token) -> bool:
    """As in "van Dijk", "AL-HARBI" and "Eun-ji Seo"."""
    if word.text in PARTICLES or (word.low in PARTICLES and word.after == "-"):
        return True
    syllable = len(word.low) <= 5 and (word.ahead.capitalised or not is_common(word.low))
    return last.after == "-" and (last.low in PARTICLES or syllable)


def _ends_without_capitals(second: Token, then: Token) -> bool:
    """Where capitals say nothing, a name most likely ends with its second word."""
    whole = len(second.text) > 2 and second.text not in PARTICLES and not is_first_name(second.low)
    return whole and second.before + second.after == "  " and not then.text.istitle()


def _is_bracketed(token: Token) -> bool:
    """As the name that someone goes by, in 'Anthony "Tony" Russo'."""
    closed = token.before + token.after in (" () ", ' "" ', " “” ", " '' ")
    return closed and token.capitalised and token.next.capitalised


def read_name(run: Sequence[Token]) -> Name:
    """Which words are the first name, and which the surname."""
    words: list[list[Token]] = []
    for token in run:
        particle = words and words[-1][-1].text in PARTICLES
        particle = particle or (
            len(words) > 1 and words[-1][-1].low in PARTICLES and token.low not in FIRST_NAMES
        )
        joined = words and (token.before == "-" or particle)
        words[-1].append(token) if joined else words.append([token])
    title, opening = title_of(run[0]), run[0].low
    if len(words) == 1:
        surname = (
            title.low or run[0].text in PARTICLES or (opening in SURNAMES and opening not in FIRST_NAMES)
        )
        return Name((), tuple(run), title) if surname else Name(tuple(run), (), title)
    inverted = "," in words[1][0].before
    eastern = (
        SURNAMES.get(opening) in _FAMILY_FIRST and opening not in FIRST_NAMES and run[-1].low not in SURNAMES
    )
    listed_last = run[-1].low in FIRST_NAMES.keys() - SURNAMES and not is_word(run[-1].low)
    reversed_ = len(run) == 2 and opening in SURNAMES and not is_first_name(opening) and listed_last
    if inverted or eastern or reversed_:
        return Name(tuple(run[len(words[0]) :]), tuple(words[0]), title)
    if len(words[-1][0].text) == 1:  # "Emily C."
        return Name(tuple(words[0]), tuple(words[-1]), title)
    # A middle initial stays. A middle name goes with the first, unless it is a surname.
    middle = [word for word in words[1:-1] if len(word[0].text) > 1]
    surnames = bool(middle) and middle[0][0].low in SURNAMES and middle[0][0].low not in FIRST_NAMES
    given, family = ([words[0]], [*middle, words[-1]]) if surnames else ([words[0], *middle], [words[-1]])
    return Name(tuple(t for word in given for t in word), tuple(t for word in family for t in word), title)


def is_a_brand(name: Name) -> bool:
    return tuple(token.low for token in name.tokens) in NOT_PEOPLE and not name.title.low


def is_a_thing(name: Name) -> bool:
    """As in "the Michelle Obama memoir", "my Alexa" and "has Parkinson's"."""
    last = name.last
    if last.possessive and not name.title.low and not name.is_whole:
        owned = last.next.ahead.low
        if not owned or owned in ("disease", "syndrome"):
            return True
    owner = name.first.behind.low in DETERMINERS - {"that", "this", "her", "no"}
    return owner or (last.ahead.capitalised and last.ahead.low in INSTITUTIONS)


def likely_names(row: Row, known: Iterable[Name] = ()) -> list[Name]:
    """Without a model, and generously: whoever else a pronoun might mean, once the subject is known."""
    used, runs = tokens_of(known), list[list[Token]]()
    for token in row.prose:
        if token in used or not may_open_name(token):
            continue
        listed = token.low in FIRST_NAMES and not (is_word(token.low) and not token.text.istitle())
        if runs and token.behind is runs[-1][-1] and token.capitalised:
            runs[-1].append(token)
        elif listed or title_of(token).low or (token.text.istitle() and _stands_as_a_person(token)):
            runs.append([token])
    names = [
        read_name(run) for run in runs if not (run[0].low in FUNCTION_WORDS | CALENDAR and len(run) == 1)
    ]
    return [
        replace(name, sure=bool(name.title.low) or name.key in FIRST_NAMES)
        for name in names
        if not is_a_thing(name)
    ]


def _stands_as_a_person(token: Token) -> bool:
    if token.opens_sentence:
        return token.ahead.low in ("said", "says", "told", "called", "promised", "asked", "refused")
    before = token.behind
    return not (
        before.low in ("in", "at", "on", "of", "near", "via", "using") or token.ahead.low in INSTITUTIONS
    )


def by_person(names: Sequence[Name]) -> list[list[Name]]:
    """Occurrences grouped by whom they mean. A part of a name goes with the first whole one that has it."""
    people: list[list[Name]] = []
    for name in sorted(names, key=_fullest_first):
        for own in people:
            if joined := _as_part_of(name, own):
                own.append(joined)
                break
        else:
            people.append([name])
    ordered = (sorted(own, key=lambda name: name.first.start) for own in people)
    return sorted(ordered, key=lambda own: own[0].first.start)


def _fullest_first(name: Name) -> tuple[bool, bool, bool, int]:
    return not name.is_whole, len(name.key) == 1, not name.title.low, name.first.start


def _as_part_of(name: Name, person: Sequence[Name]) -> Name | None:
    whole, titled = person[0], TITLES.get(name.title.low)
    if titled and any(other.gender not in (None, titled) for other in person):
        return None
    if name.is_whole:
        short = (len(name.key) == 1 and whole.key.startswith(name.key)) or akin(name.key, whole.key)
        same_family = name.surname == whole.surname or (
            len(name.surname) == 1 and whole.surname.startswith(name.surname)
        )
        return replace(name, person=whole.key) if same_family and (short or name.key == whole.key) else None
    word = name.last.low
    if name.first.before == " (" and name.first.previous is whole.last and not whole.given:
        return replace(name, given=name.tokens, family=())
    if word == whole.surname:
        return replace(name, given=(), family=name.tokens)
    own = name.tokens[0].low == whole.key or (not name.title.low and akin(name.tokens[0].low, whole.key))
    return replace(name, given=name.tokens, family=(), person=whole.key) if own else None
