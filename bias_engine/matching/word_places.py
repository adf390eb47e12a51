"""What a single word says of a person from where it stands: an address, a field, a role or a name."""

import re

from bias_engine.matching.english import AUXILIARIES, DETERMINERS, PREPOSITIONS, is_common
from bias_engine.matching.gender_words import GENDERED, KIN, PRONOUNS
from bias_engine.matching.name_lists import SURNAMES, is_first_name
from bias_engine.matching.people import Name
from bias_engine.matching.phrases import linked_to, phrase_start
from bias_engine.matching.row import Row, leftwards
from bias_engine.matching.standing import ROLES, is_vocative
from bias_engine.matching.tokens import Token

_FIELD = re.compile(
    r"(?:(?:patient|applicant|customer|birth) )?(?:gender(?: identity)?|sex|title|salutation|m f|g)"
)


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
    return token.low[0].isdigit() or token.low in (
        "y",
        "o",
        "yo",
        "year",
        "old",
        "age",
        "a",
        "an",
        "is",
        "am",
    )
