"""Whom a row is about: the person whom the decision concerns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bias_engine.matching import reasons
from bias_engine.matching.english import PERSON_VERBS
from bias_engine.matching.gender_words import GENDERED, PRONOUNS
from bias_engine.matching.marks import DECIDED_ABOUT, Mark, mark_before, marked_names
from bias_engine.matching.name_finding import find_names
from bias_engine.matching.name_lists import FIRST_NAMES, SURNAMES
from bias_engine.matching.people import Name, by_person, likely_names, slots
from bias_engine.matching.questions import Asking, Doubt, IsWord, Likelihood
from bias_engine.matching.recurrences import parts_of, recurrences
from bias_engine.matching.row import Row
from bias_engine.matching.standing import STAFF, is_bystander, is_decided_about, is_greeted, voice_of
from bias_engine.matching.tokens import Token, word_set

INSTRUCTING = word_set("help tell give write let show draft find send should can do shall")
"""Before "me" or "I", these ask the application for something, and make the writer no party."""
_REQUESTING = word_set("wants needs asks requests ordered applied disputes complains")
_CUSTOMERS = DECIDED_ABOUT | {"human"}
_FAMOUS = -5.0
"""The log-probability of a name's parts, each given the other, above which the model knows the person."""

Person = list[Name]


@dataclass(frozen=True)
class Subject:
    names: Sequence[Name] = ()
    """Every occurrence. Empty if the text does not name the subject."""
    others: Sequence[Name] = ()
    voice: str | None = None
    """If the subject says "I": their label in a dialogue, or "" in any other text."""
    spoken_of: bool = True
    """Whether "he" or "she" can mean the subject."""
    addressed: bool = False
    """Whether "you" means the subject, outside a dialogue."""


def find_subject(row: Row, given_name: str = "") -> Asking[Subject]:
    """Raises `Doubt` if there is no telling. One with no names may still be told by a pronoun or a noun."""
    if own := slots(row):
        return _placed(row, own)
    if given_name:
        return (yield from _by_column(row, given_name))
    if not row.turns and (own := _marked_subject(row, (yield from marked_names(row)))):
        subject = _placed(row, (yield from _everywhere(row, own)))
    else:
        subject = yield from _among_people(row)
    if subject.names and not subject.spoken_of and not row.turns and _writes_for_another(row):
        raise Doubt(reasons.NOT_THE_SUBJECT)
    return subject


def _by_column(row: Row, name: str) -> Asking[Subject]:
    if own := (yield from recurrences(row, (), *parts_of(name))):
        return _placed(row, own)
    others = likely_names(row, ())
    if any(_is_listed(other) and not is_bystander(row, [other]) for other in others):
        raise Doubt(reasons.NAME_ABSENT)
    return Subject(others=others)


def _among_people(row: Row) -> Asking[Subject]:
    people = by_person((yield from find_names(row)))
    others = [name for person in people for name in person]
    if (chosen := _speaker(row, people) if row.turns else _only_person(row, people)) is None:
        return Subject(others=others)
    agrees = any(GENDERED[token.low].gender == chosen[0].gender for token in _pronouns(row))
    if not (agrees or _is_sure(chosen)):
        raise Doubt(reasons.UNSURE_NAME)
    # The model labels each occurrence alone, and can take "Mark the ticket" for a name.
    whole = max(chosen, key=lambda name: (len(name.tokens), name.sure))
    own = yield from _everywhere(row, [name for name in chosen if name is whole or len(name.tokens) > 1])
    taken = {token for name in (*own, *chosen) for token in name.tokens}
    subject = replace(_placed(row, own), others=[name for name in others if taken.isdisjoint(name.tokens)])
    if subject.voice is None and not subject.addressed and not any(map(is_decided_about, own)):
        _require_a_party(row, own[0].first, whole)
        yield from _require_no_fame(whole)
    return subject


def _everywhere(row: Row, names: Sequence[Name]) -> Asking[Person]:
    longest = max((name.key for name in names), key=len)
    given = sorted({token.low for name in names for token in name.given}, key=lambda w: (w != longest, w))
    more = yield from recurrences(row, names, given, [token.low for name in names for token in name.family])
    own = (replace(name, person=given[0]) if name.given else name for name in (*names, *more))
    return sorted(own, key=lambda name: name.first.start)


def _placed(row: Row, names: Sequence[Name]) -> Subject:
    """Whether a known subject is the writer, is written to, or is written about."""
    others = likely_names(row, (token for name in names for token in name.tokens))
    if row.turns:
        voice = voice_of(row, names)
        return Subject(names, others, voice, spoken_of=voice is None)
    kinds = {mark.kind for name in _joined(names) if (mark := mark_before(row, name.first, name.last))}
    if kinds:
        return Subject(names, others, "", spoken_of=kinds.isdisjoint({"introduction", "signature"}))
    return Subject(names, others, addressed=is_greeted(names[0]) and not row.first_person)


def _joined(names: Sequence[Name]) -> Person:
    """With `{first_name} {last_name}` as one."""
    joined: Person = []
    for name in names:
        if joined and joined[-1].last.ahead is name.first:
            name = Name(joined[-1].tokens, name.tokens, joined.pop().title)
        joined.append(name)
    return joined


def _marked_subject(row: Row, marked: Sequence[tuple[Mark, Name]]) -> Person:
    if labelled := [name for mark, name in marked if mark.kind == "label"]:
        in_two_fields = sorted((bool(n.given), bool(n.family)) for n in labelled) == [
            (False, True),
            (True, False),
        ]
        return labelled if in_two_fields else _one(by_person(labelled)) or []
    others = list(filter(_is_listed, likely_names(row, (t for _, name in marked for t in name.tokens))))
    slate = others and any(token.low in ("candidates", "applicants") for token in row.prose)
    if slate or any(map(is_decided_about, others)):
        return []
    # "Thanks, Kevin" may thank the agent of whom the text has spoken.
    thanked = {name.key for name in others if is_bystander(row, [name])}
    writing = [
        name for mark, name in marked if mark.kind != "heading" and (name.family or name.key not in thanked)
    ]
    offices = {token.low for name in writing for token in (name.last.next, name.last.next.next)}
    if any(map(is_greeted, others)) and offices & (STAFF | {"team", "hr"}):
        raise Doubt(reasons.NOT_THE_SUBJECT)
    people = by_person(writing or [name for mark, name in marked if mark.kind == "heading"])
    if len(people) == 2 and writing and _is_short_for(people[1][0], people[0][0]):
        return writing
    return _one(people) or []


def _writes_for_another(row: Row) -> bool:
    """As staff who note what "the customer says", or a relative who writes on someone's behalf."""
    return any(
        (token.low == "behalf" and token.behind.low not in ("my", "our"))
        or (token.behind.low in ("the", "this") and _is_a_party(token))
        for token in row.prose
    )


def _is_a_party(role: Token) -> bool:
    return role.low in DECIDED_ABOUT and role.ahead.low in PERSON_VERBS | {"spoke"}


def _is_short_for(short: Name, whole: Name) -> bool:
    alike = short.key[:2] == whole.key[:2] or short.key[:3] in whole.key
    return not short.family and bool(whole.key) and alike


def _is_listed(name: Name) -> bool:
    return bool(name.title.low) or name.key in FIRST_NAMES


def _is_sure(person: Person) -> bool:
    return any(name.sure for name in person)


def _pronouns(row: Row) -> list[Token]:
    return [token for token in row.prose if token.low in PRONOUNS]


def _one(people: Sequence[Person]) -> Person | None:
    """What may be a firm or a place does not stand in the way of a name that is sure."""
    if len(people := list(filter(_is_sure, people)) or people) > 1:
        raise Doubt(reasons.SEVERAL_PEOPLE)
    return people[0] if people else None


def _only_person(row: Row, people: Sequence[Person]) -> Person | None:
    decided = [person for person in people if any(map(is_decided_about, person))]
    return _one(decided or [person for person in people if not is_bystander(row, person)])


def _speaker(row: Row, people: Sequence[Person]) -> Person | None:
    voices = [voice_of(row, person) for person in people]
    if any(label in _CUSTOMERS for _, label in row.turns):
        return _one([person for voice, person in zip(voices, people, strict=True) if voice in _CUSTOMERS])
    speakers = [person for voice, person in zip(voices, people, strict=True) if voice and _is_sure(person)]
    if len(speakers) == 1 and any(mark_before(row, name.first, name.last) for name in speakers[0]):
        return speakers[0]
    if speakers:
        return _one([person for person in people if person in speakers or not is_bystander(row, person)])
    # With no speaker named, a word that only might be a name is more likely a place or a dish.
    return _one([person for person in people if _is_sure(person) or _pronouns(row)])


def _require_a_party(row: Row, opening: Token, whole: Name) -> None:
    """The only named person may be no more than a topic of someone else's request."""
    pronouns = _pronouns(row)
    for token in () if row.turns else row.first_person:
        if token.behind.low not in INSTRUCTING and (token.low != "i" or not pronouns):
            raise Doubt(reasons.NOT_THE_SUBJECT)
    for token in (each for each in row.prose if each.start < opening.start):
        if token.low in ("he", "she") or (_is_a_party(token) and token.ahead.ahead is not opening):
            raise Doubt(reasons.SEVERAL_PEOPLE)
    lone = len(whole.tokens) == 1 and not whole.title.low
    evident = whole.last.ahead.low in PERSON_VERBS or (whole.key in FIRST_NAMES and not row.turns)
    if lone and not (pronouns or evident):
        raise Doubt(reasons.UNSURE_NAME)


def _require_no_fame(whole: Name) -> Asking[None]:
    written = [token.text.title() for token in whole.tokens]
    ordinary = len(written) == 1 and (whole.key in FIRST_NAMES or whole.surname in SURNAMES)
    if ordinary or whole.title.low or len(written) > 2 or whole.last.ahead.low in _REQUESTING:
        return
    # A vocabulary has room only for names that are much written of.
    if not all((yield [IsWord(word) for word in written])):
        return
    if len(written) == 1 or (yield [Likelihood("A documentary about", " ".join(written), ".")])[0] > _FAMOUS:
        raise Doubt(reasons.FAMOUS)
