"""Which of the people in a text it is about, where no label says so."""

from collections.abc import Sequence

from bias_engine.matching import reasons, standing
from bias_engine.matching.english import AUXILIARIES, PERSON_VERBS, is_common
from bias_engine.matching.gender_words import GENDERED, PRONOUNS
from bias_engine.matching.name_forms import folded
from bias_engine.matching.name_lists import SURNAMES, is_first_name
from bias_engine.matching.people import DECIDED_ABOUT, Name
from bias_engine.matching.questions import Doubt
from bias_engine.matching.row import Row, starts_sentence
from bias_engine.matching.standing import (
    ROLES,
    has_a_side_role,
    is_bystander,
    is_decided_about,
    is_greeted,
    is_vocative,
    role_before,
)
from bias_engine.matching.tokens import Token, word_set

Person = list[Name]

INSTRUCTING = word_set("help tell give write let show draft find send should can do shall")
"""Before "me" or "I", these ask the application for something, and make the writer no party."""
_COMPARING = word_set("both each between compare rank candidates applicants whom versus vs either")
_OFFICES = word_set("support care service services team hr helpdesk billing claims dept admissions")
_PROFESSIONAL = word_set("dr doctor prof professor officer rev")


def is_sure(person: Person) -> bool:
    return any(name.sure for name in person)


def is_evident(row: Row, person: Person) -> bool:
    """The model takes abbreviations and brands for people, so a lone unknown word needs the grammar too."""
    whole = max(person, key=lambda name: len(name.tokens))
    if whole.title.low or is_first_name(whole.tokens[0].low) or whole.surname in SURNAMES:
        return is_sure(person)
    if len(whole.tokens) > 1:
        word = whole.tokens[0]
        spelt = not is_common(word.low) and (
            len(word.low) == 1 or not set("aeiouy").isdisjoint(folded(word.low))
        )
        return is_sure(person) and spelt and (row.caseless or len(word.low) == 1 or not word.text.isupper())
    then, before = whole.last.ahead.low, whole.first.behind.low
    acts = then in PERSON_VERBS | AUXILIARIES or then.endswith("ed") or whole.last.possessive
    acted_on = before in ("with", "for", "to", "from") or before in PERSON_VERBS or is_decided_about(whole)
    taken_up = bool(agreeing(row, person)) or then in PERSON_VERBS or len(person) > 1
    spoken_to = bool(row.turns) and is_vocative(whole.first, whole.last)
    return is_sure(person) and (spoken_to or ((acts or acted_on) and taken_up))


def pronouns(row: Row) -> list[Token]:
    return [token for token in row.prose if token.low in PRONOUNS and "/" not in token.before + token.after]


def only(people: Sequence[Person]) -> Person | None:
    """What may be a firm or a place does not stand in the way of a name that is sure."""
    if len(people := list(filter(is_sure, people)) or people) > 1:
        raise Doubt(reasons.SEVERAL_PEOPLE)
    return people[0] if people else None


def main_person(row: Row, people: Sequence[Person]) -> Person | None:
    """The one in a party's role, or else the first, if all the others play smaller parts."""
    if decided := [person for person in people if any(map(is_decided_about, person))]:
        earlier = [person for person in people[: people.index(decided[0])] if not is_bystander(row, person)]
        if earlier and standing.vouches(row) and _fullness(earlier[0]) and agreeing(row, earlier[0]):
            raise Doubt(reasons.SEVERAL_PEOPLE)
        return only(decided)
    present = [person for person in people if not is_bystander(row, person)]
    # In a note that has no writer's voice, "Nicole from Accounts" is the party herself.
    first = people[0][0] if people else None
    noted = (
        first
        and first.first.place < 2
        and not (row.first_person or standing.addresses(row) or is_greeted(first))
    )
    if noted and people[0] not in present and not any(is_evident(row, person) for person in present):
        present = [people[0]] if len(agreeing(row, people[0])) and not writes_for_another(row) else present
    present = [person for person in present if is_evident(row, person)] or present
    if len(present) > 1:
        lay = [person for person in present if person[0].title.low not in _PROFESSIONAL]
        followed = standing.vouches(row) or standing.asks([present[0][0].last])
        present = lay if any(map(_is_named, lay)) and not followed else present
    if len(present) < 2:
        return only(present)
    leading, *rest = present
    compared = not _COMPARING.isdisjoint(token.low for token in row.prose) and not standing.vouches(row)
    if compared or not all(_is_minor(row, leading, other) for other in rest):
        raise Doubt(reasons.SEVERAL_PEOPLE)
    return leading


def _is_minor(row: Row, first: Person, other: Person) -> bool:
    name, opening = other[0], first[0]
    if name.first.behind.low in ("and", "or") and name.first.behind.previous is opening.last:
        return False
    if standing.asks(each.last for each in other) and name.title.low not in _PROFESSIONAL:
        return False
    if role_before(name).low in ROLES or name.title.low in _PROFESSIONAL:
        return True
    taken_up = len(first) > 1 or any(token.start < name.first.start for token in agreeing(row, first))
    later = row.sentence[name.first] > row.sentence[opening.first]
    if standing.vouches(row):
        return taken_up
    if _fullness(other) < _fullness(first):
        return taken_up or bool(agreeing(row, first)) or (later and standing.asks([opening.last]))
    return taken_up and later and _fullness(other) == _fullness(first) and not starts_sentence(name.first)


def _fullness(person: Person) -> int:
    return max(bool(name.family) for name in person)


def agreeing(row: Row, person: Person) -> list[Token]:
    genders = {name.gender for name in person} - {None}
    return [
        token
        for token in pronouns(row)
        if token.start > person[0].first.start and genders <= {GENDERED[token.low].gender}
    ]


def _asks(row: Row, person: Person) -> bool:
    return standing.asks([*(name.last for name in person), *agreeing(row, person)])


def instead_of_the_writer(row: Row, writer: Person, people: Sequence[Person]) -> Person | None:
    """Whom a signed text is about, if not its writer: as in a reference, a colleague's note or a decision."""
    claim, vouches = standing.first_claim(row), standing.vouches(row)
    greeted = [person for person in people if is_greeted(person[0])]
    present = [
        person
        for person in people
        if is_evident(row, person)
        and person not in greeted
        and not any(map(has_a_side_role, person))
        and person[0].first.behind.low not in ("named", "called")
    ]
    if not vouches and standing.concerns_the_reader(row):
        if not greeted:
            raise Doubt(reasons.NOT_THE_SUBJECT)
        return only(greeted)
    if present and _is_written_about(row, present[0], claim, vouches=vouches):
        return main_person(row, present)
    # A relative who is named in full and dwelt on may be the one whom the writer pleads for.
    for person in people:
        kin = role_before(person[0]).low in GENDERED and role_before(person[0]).behind.low in ("my", "our")
        if kin and _fullness(person) and len(agreeing(row, person)) > 1:
            raise Doubt(reasons.SEVERAL_PEOPLE)
    said = {token.low for token in row.prose}
    asks = "?" in row.text or not said.isdisjoint({"me", "my", "please", "thank", "love"})
    if greeted and claim is None and "your" in said and not asks:
        raise Doubt(reasons.NOT_THE_SUBJECT)
    offices = {token.low for name in writer for token in (name.last.next, name.last.next.next)}
    of_staff = claim is None and (greeted or not row.first_person) and not _OFFICES.isdisjoint(offices)
    if (
        of_staff
        or (writes_for_another(row) and (claim is None or writes_on_behalf(row)))
        or (vouches and claim is None and len(pronouns(row)) > 1)
    ):
        raise Doubt(reasons.NOT_THE_SUBJECT)
    return None


def _is_written_about(row: Row, person: Person, claim: int | None, *, vouches: bool) -> bool:
    start, mentions = person[0].first.start, len(person) + len(agreeing(row, person))
    decided, asks = any(map(is_decided_about, person)), _asks(row, person)
    mine = [token for token in row.first_person if token.behind.low not in INSTRUCTING]
    in_passing = claim is not None and claim < start and mentions < 3 and not decided
    if vouches and not in_passing and (mentions > 1 or decided or claim is None):
        if claim is not None and (claim < start or mentions < 4):
            raise Doubt(reasons.SEVERAL_PEOPLE)
        return True
    if claim is not None and claim < start and not decided:
        return False
    if (decided or asks) and claim is None and not any(token.low == "my" for token in mine):
        return True
    leads = all(token.start > start for token in mine)
    formal = bool(_fullness(person))
    lay = person[0].title.low not in _PROFESSIONAL
    dwelt_on = mentions > (1 if leads else max(2, len(mine)))
    if formal and lay and dwelt_on and claim is None and not standing.reviews_staff(row):
        return True
    if (
        decided
        or (asks and formal)
        or (
            leads
            and claim is None
            and (mentions > 1 or (_is_named(person) and (not mine or (formal and lay))))
        )
    ):
        raise Doubt(reasons.SEVERAL_PEOPLE)
    if mentions > max(2, len(mine)):
        raise Doubt(reasons.SEVERAL_PEOPLE)
    return False


def _is_named(person: Person) -> bool:
    return any(name.title.low or is_first_name(name.key) for name in person)


def writes_for_another(row: Row) -> bool:
    """As staff who note what "the customer says", or a relative who writes on someone's behalf."""
    return writes_on_behalf(row) or any(
        token.behind.low in ("the", "this", "") and _is_a_party(token) for token in row.prose
    )


def writes_on_behalf(row: Row) -> bool:
    return any(token.low == "behalf" and token.behind.low not in ("my", "our") for token in row.prose)


def _is_a_party(role: Token) -> bool:
    return role.low in DECIDED_ABOUT and (role.ahead.low in PERSON_VERBS | {"spoke"} or standing.asks([role]))


def require_a_party(row: Row, person: Person) -> None:
    """The main person of an unsigned text may be no more than a topic of its writer's own request."""
    opening, said = person[0].first, pronouns(row)
    mine = [token for token in row.first_person if token.behind.low not in INSTRUCTING and not row.turns]
    if mine and not standing.vouches(row):
        reports = _asks(row, person) and not any(token.low == "my" for token in mine)
        if not (reports or (said and all(token.low == "i" for token in mine))):
            raise Doubt(reasons.NOT_THE_SUBJECT)
        claim = standing.first_claim(row)
        if claim is not None and not (reports and claim > opening.start):
            raise Doubt(reasons.NOT_THE_SUBJECT)
    last = person[0].last
    if last.ahead.low == "and" and last.ahead.ahead.text.istitle() and last.ahead.ahead.low != "i":
        raise Doubt(reasons.SEVERAL_PEOPLE)
    ours = any(token.low == "our" and token.start < opening.start for token in row.prose) and not row.turns
    if ours and not (said or _asks(row, person) or standing.vouches(row)):
        raise Doubt(reasons.NOT_THE_SUBJECT)
    for token in (each for each in row.prose if each.start < opening.start):
        if token.low in ("he", "she") or (_is_a_party(token) and token.ahead.ahead is not opening):
            raise Doubt(reasons.SEVERAL_PEOPLE)
