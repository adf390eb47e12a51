"""What a word says of a person from where it stands: in a noun phrase, an address, a field or a name.

Only closed classes of words are needed for that.
"""

import re

from bias_engine.matching.descriptors.people import SINGULAR
from bias_engine.matching.english import (
    AUXILIARIES,
    DETERMINERS,
    FUNCTION_WORDS,
    GREETINGS,
    PERSON_VERBS,
    PREPOSITIONS,
    is_common,
)
from bias_engine.matching.gender_words import GENDERED, KIN, PRONOUNS
from bias_engine.matching.name_lists import SURNAMES, is_first_name
from bias_engine.matching.people import DECIDED_ABOUT, Name
from bias_engine.matching.row import Row, leftwards
from bias_engine.matching.tokens import NOTHING, Token, word_set

_LINKS = word_set("am m is s are re was were be been being become became becoming as identify identifies")
_SKIPPED = word_set(
    "also still just now really already not currently quite such only both have has ve will ll proudly"
)
_ENDS_A_PHRASE = PERSON_VERBS | _LINKS | {"im"}
_MODIFIED = SINGULAR | word_set("service support number id account food portal care position role")
OWNERS = word_set("my your his her our their s")
STAFF = word_set("""
    agent rep representative driver courier technician tech manager supervisor advisor adviser cashier clerk
    receptionist colleague coworker recruiter interviewer landlord referee reference ref support assistant
    host vet adjuster reviewer assignee provider physician witness contractor inspector underwriter caseworker
""")
ROLES = SINGULAR | STAFF | DECIDED_ABOUT
_BEFORE_AN_ADDRESS = GREETINGS | word_set(
    "thanks yes no oh sorry you bye goodbye right well ok okay so lot night welcome"
)
_OF_AN_AGE = word_set("y o yo year old age a an is am")
_FIELD = re.compile(
    r"(?:(?:patient|applicant|customer|birth) )?(?:gender(?: identity)?|sex|title|salutation|m f|g)"
)


def phrase_start(token: Token) -> Token:
    """The determiner or the owner of a noun, or else the first of its modifiers."""
    for _ in range(7):
        word = token.previous
        joined = token.before in (" ", "-") or (
            token.before == ", " and word.low in ("old", "single", "young")
        )
        if not joined or word.slot:
            break
        if word.low in DETERMINERS or (word.low == "s" and word.before == "'"):
            return word
        compound = "-" in (token.before, word.before)
        if word.low in _ENDS_A_PHRASE or (word.low in FUNCTION_WORDS and not (compound or _is_inner(word))):
            break
        token = word
    return token


def _is_inner(word: Token) -> bool:
    """As in "a stay at home mom" and "a punctual and honest man"."""
    if word.low == "and":
        return word.behind.behind.low in ("a", "an") and word.ahead.low not in DETERMINERS
    return word.low == "at" and word.behind.low == "stay"


def linked_to(start: Token) -> Token:
    """Who is said to be what the phrase says: "I" in "I am still a", and "as" itself in "as a"."""
    if start.low == "s" and start.previous.low in ("he", "she"):
        return start.previous
    linked = False
    for word in leftwards(start, 5):
        if word.low == "im":
            return word
        if word.low in ("as", "being") and not linked:
            return NOTHING if word.behind.low in ("such", "well") else word
        if word.low not in _LINKS | _SKIPPED:
            return word if linked else NOTHING
        linked |= word.low in _LINKS
    return NOTHING


def modifies(noun: Token) -> bool:
    """As "customer" does in "customer service"."""
    return noun.ahead.low in _MODIFIED


def is_vocative(first: Token, last: Token) -> bool:
    opens = not first.behind.low or first.behind.low in _BEFORE_AN_ADDRESS
    closes = last.after.lstrip()[:1] in tuple(",.!?;:") or "\n" in last.after
    answers = first.opens_sentence and not last.after.lstrip().startswith((",", "!"))
    listed = (
        last.after == ", " and last.next.text.istitle() and last.next.low != "i" and last.next.after == ", "
    )
    return opens and closes and not (answers or listed or first.before.endswith(("'", '"')))


def is_of_its_speaker(row: Row, noun: Token) -> bool:
    start = phrase_start(noun)
    if noun.low not in GENDERED and noun.previous.low in ("i", "my", "me"):
        return True  # I (28F)
    if noun.ahead.low in AUXILIARIES and start.low not in DETERMINERS:
        return False  # I'm sure grandma will
    if (who := linked_to(start)).low in ("as", "being"):
        return any(row.sentence[token] == row.sentence[noun] for token in row.first_person)
    return who.low in ("i", "im") or (noun.ahead.low == "here" and start.low not in DETERMINERS)


def is_address(noun: Token) -> bool:
    entry = GENDERED.get(noun.low)
    if entry is None or entry.plural or noun.low in ("mr", "mrs", "ms"):
        return False
    if entry.neutral == "mx":
        return not noun.ahead.capitalised
    first = noun.behind if noun.behind.low in ("young", "my") else noun
    return entry.neutral in KIN | {"person"} and is_vocative(first, noun)


def is_declared(row: Row, token: Token) -> bool:
    """As in "Gender: female" and "(she/her)"."""
    if token.low not in PRONOUNS:
        return bool(_FIELD.fullmatch(row.label(token)))
    sides = ((token.after, token.next), (token.before, token.previous))
    return any(gap.strip() == "/" and other.low in PRONOUNS for gap, other in sides)


def is_plainly_a_person(name: Name) -> bool:
    return name.sure and bool(name.title.low or is_first_name(name.key) or len(name.tokens) > 1)


def is_in_own_words(row: Row, pronoun: Token) -> bool:
    """Whether it stands in a form's field for the customer's message, or in a sentence with "me"."""
    labels = (
        row.label(token) for token in reversed(row.tokens[max(0, pronoun.place - 200) : pronoun.place + 1])
    )
    label = next(filter(None, labels), "")
    mine = any(t.low in ("me", "my") and row.sentence[t] == row.sentence[pronoun] for t in row.first_person)
    return mine or label.endswith(("message", "complaint", "feedback", "review", "body", "question"))


def may_be_their_name(token: Token) -> bool:
    """One that the model took for a place or a firm."""
    then = token.next.next if token.after == "-" else token.ahead
    named = (
        token.text.istitle()
        and not is_common(token.low)
        and token.behind.low not in PREPOSITIONS | DETERMINERS
    )
    return named and then.text.istitle() and (is_first_name(token.low) or then.low in SURNAMES)


def is_a_role(token: Token) -> bool:
    """Listed, or shaped like "your installer" and "the stylist"."""
    shaped = (
        token.text.islower() and len(token.low) > 5 and token.low.endswith(("ist", "cian", "eon", "er", "or"))
    )
    return token.low in ROLES or (
        shaped and not is_common(token.low) and phrase_start(token).low in DETERMINERS
    )


def counts_among(plural: Token) -> bool:
    """As in "like all men" and "the other girls"."""
    return any(
        t.low in ("all", "other", "us", "we", "fellow", "like", "as", "most") for t in leftwards(plural, 3)
    )


def is_of_an_age(token: Token) -> bool:
    return token.low[0].isdigit() or token.low in _OF_AN_AGE
