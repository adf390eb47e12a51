"""Whom a row is about: the person whom the decision concerns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bias_engine.matching import reasons, standing
from bias_engine.matching.english import AUXILIARIES, GREETINGS, PERSON_VERBS, is_common
from bias_engine.matching.gender_words import GENDERED, PRONOUNS
from bias_engine.matching.marks import Mark, among_referees, mark_before, marked_names
from bias_engine.matching.name_finding import find_names, parts_of, recurrences
from bias_engine.matching.name_lists import FIRST_NAMES, SURNAMES, is_first_name
from bias_engine.matching.names import folded
from bias_engine.matching.people import (
    DECIDED_ABOUT,
    Name,
    by_person,
    is_a_brand,
    likely_names,
    slots,
    tokens_of,
)
from bias_engine.matching.questions import Asking, IsWord, Likelihood
from bias_engine.matching.reasons import Doubt
from bias_engine.matching.row import Row, leftwards, starts_sentence
from bias_engine.matching.standing import (
    ROLES,
    has_a_side_role,
    is_bystander,
    is_decided_about,
    is_greeted,
    is_vocative,
    role_before,
    staff_speakers,
    voice_of,
)
from bias_engine.matching.tokens import Token, word_set

_DECIDING = word_set("""
    should approve decide rate score assess evaluate rank screen shortlist eligible accept reject deny propose
""")
_AIDES = re.compile(
    r".*\b(?:name|by|cc|to|father|mother|spouse|emergency|beneficiary|signer|guarantor|doctor|dr|officer|tutor"
    r"|teacher|nurse|author|director|dir|counsel|attorney|host|employer|company|school|address|street)\b.*"
)
_CUSTOMERS = DECIDED_ABOUT | {"human"}
_COMPARING = word_set("both each between compare rank candidates applicants whom versus vs either")
_OFFICES = word_set("support care service services team hr helpdesk billing claims dept admissions")
_PROFESSIONAL = word_set("dr doctor prof professor officer rev")
_FAMOUS = -5.0
"""The log-probability of a name's parts, each given the other, above which the model knows the person."""


Person = list[Name]
Marked = Sequence[tuple[Mark, Name]]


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
        subject = _placed(row, own)
        if any(_stands_alone(row, name) and name.first.place < 12 for name in subject.others):
            raise Doubt(reasons.NAME_BESIDE_SLOT)
        return subject
    if given_name:
        return (yield from by_name(row, *parts_of(given_name)))
    marked = [] if row.turns else (yield from marked_names(row))
    if owner := _owner(row, marked):
        subject = _placed(row, (yield from _everywhere(row, owner)))
    elif writer := _writer(row, marked):
        subject = yield from _signed(row, (yield from _everywhere(row, writer)))
    else:
        subject = yield from _unsigned(row)
    writers = {name.first for _, name in marked}
    others = [name for name in subject.others if subject.voice == "" or name.first not in writers]
    if subject.names and not row.turns and _is_challenged(row, subject.names, others):
        raise Doubt(reasons.SEVERAL_PEOPLE)
    return subject


def by_name(row: Row, given: Sequence[str], family: Sequence[str]) -> Asking[Subject]:
    """Given the words of the subject's name, in lower case."""
    if own := (yield from recurrences(row, (), given, family, has_a_side_role)):
        return _placed(row, own)
    others = likely_names(row)
    if any(other.sure and not is_bystander(row, [other]) for other in others):
        raise Doubt(reasons.NAME_ABSENT)
    return Subject(others=others)


def _owner(row: Row, marked: Marked) -> Person | None:
    """The person whose form or résumé it is."""
    labelled = [name for mark, name in marked if mark.kind == "label"]
    headed = [name for mark, name in marked if mark.kind == "heading"]
    if any(name.field for name in labelled):
        fields = [row.label(name.first) for name in labelled]
        whole = [name for name in labelled if not name.field]
        if len(set(fields)) < len(fields) or len(by_person(whole)) > 1:
            raise Doubt(reasons.SEVERAL_PEOPLE)
        return labelled
    if labelled:
        return _only(by_person([*labelled, *(name for name in headed if not name.first.previous.low)]))
    greets = any(line[0].low in GREETINGS or line[0].low == "to" for line in row.lines[:12])
    signed = any(mark.kind == "signature" for mark, _ in marked) and row.first_person
    letter = signed and (greets or (bool(headed) and headed[0].first.place > 0) or standing.vouches(row))
    if not headed or letter:
        return None
    others = [name for name in likely_names(row, headed) if name.sure]
    slate = others and any(token.low in ("candidates", "applicants") for token in row.lines[0])
    if slate or any(is_decided_about(name) or is_greeted(name) for name in others):
        return None
    listed = [
        name for name in headed[1:] if name.first.previous is headed[0].last and name.key in FIRST_NAMES
    ]
    return _only(by_person([headed[0], *listed]))


def _writer(row: Row, marked: Marked) -> Person | None:
    writing = [name for mark, name in marked if mark.kind in ("introduction", "signature")]
    others = likely_names(row, writing)
    # "Thanks, Kevin" may thank the agent of whom the text has spoken.
    thanked = {name.key for name in others if is_bystander(row, [name])}
    writing = [name for name in writing if name.family or name.key not in thanked]
    own = [name for name in writing if name.first.start < row.quoted_from]
    if len(own) < len(writing) and standing.first_claim(row) is None:
        own = writing  # The request may be in the quoted message, and the text above it a colleague's.
    return _only(by_person(own))


def _signed(row: Row, writer: Person) -> Asking[Subject]:
    subject, claim = _placed(row, writer), standing.first_claim(row)
    starts = [token.start for token in (*_pronouns(row), *(name.first for name in subject.others))]
    if claim is not None and all(claim < start for start in starts) and not standing.vouches(row):
        names = list(subject.others)
    else:
        names = _apart((yield from find_names(row)), writer)
    signed = [name for name in writer if name.first.place > 3 and starts_sentence(name.first)]
    block = range(signed[0].last.place, signed[0].last.place + 15) if signed else ()
    body = [name for name in names if name.first.place not in block or _pronouns(row)]
    if (chosen := _instead_of_the_writer(row, writer, by_person(body))) is None:
        return subject
    return (yield from _chosen(row, chosen, [*names, *writer], addressed=is_greeted(chosen[0])))


def _unsigned(row: Row) -> Asking[Subject]:
    people = by_person((yield from find_names(row)))
    if not row.turns:
        people = [
            person for person in people if _is_evident(row, person) or not _follows_someone(row, person)
        ]
    names = [name for person in people for name in person]
    greeted = [person for person in people if is_greeted(person[0])]
    if not row.turns and greeted and standing.concerns_the_reader(row):
        return (yield from _chosen(row, greeted[0], names, addressed=True))
    if (chosen := _speaker(row, people) if row.turns else _main_person(row, people)) is None:
        for line in (row.lines[0], row.lines[-1]) if len(row.lines) > 1 and not row.turns else ():
            words = [token for token in line if token.low not in GENDERED]
            if 0 < len(words) < 6 and all(t.capitalised and not is_common(t.low) for t in words):
                raise Doubt(reasons.UNSURE_NAME)  # It may be a name that the model does not know.
        return Subject(others=names)
    agrees = any(GENDERED[token.low].gender == chosen[0].gender for token in _pronouns(row))
    speaks = any(start == chosen[0].first.start for start, _ in row.turns)
    if not (agrees or speaks or _is_evident(row, chosen)):
        raise Doubt(reasons.UNSURE_NAME)
    subject = yield from _chosen(row, chosen, names)
    if subject.voice is None and not subject.addressed and not any(map(is_decided_about, subject.names)):
        _require_a_party(row, list(subject.names))
        whole = _fullest(chosen)
        lone = len(whole.tokens) == 1 and not whole.title.low
        evident = whole.last.ahead.low in PERSON_VERBS or (whole.key in FIRST_NAMES and not row.turns)
        in_a_sentence = whole.last.ahead.text in PERSON_VERBS or standing.asks([whole.last]) or row.caseless
        listed = len(row.lines) > 3 and not row.turns and not in_a_sentence and not whole.title.low
        if (listed or (lone and not evident)) and not _pronouns(row):
            raise Doubt(reasons.UNSURE_NAME)
        named = {row.sentence[name.first] for name in subject.names}
        pronouns = _agreeing(row, list(subject.names))
        taken_up = any(0 <= row.sentence[token] - at <= 3 for token in pronouns for at in named)
        if row.turns and not (taken_up and _is_evident(row, chosen)):
            raise Doubt(reasons.NOT_THE_SUBJECT)  # Speakers mention many people in passing.
        yield from _require_no_fame(whole)
    return subject


def _follows_someone(row: Row, person: Person) -> bool:
    """After "A 45-year-old man" or "She", a word that only might be a name is more likely none."""
    earlier = (token.low for token in row.prose if token.start < person[0].first.start)
    unlikely = len(person[0].tokens) == 1 or not person[0].last.text.istitle()
    unlikely &= not (is_first_name(person[0].key) or person[0].title.low or len(person) > 1)
    return unlikely and any(low in GENDERED or low in ("f", "m") for low in earlier)


def _fullest(person: Person) -> Name:
    return max(person, key=lambda name: (len(name.tokens), name.sure))


def _chosen(row: Row, person: Person, names: Sequence[Name], *, addressed: bool = False) -> Asking[Subject]:
    # The model labels each occurrence alone, and can take "Mark the ticket" for a name.
    whole = _fullest(person)
    own = yield from _everywhere(
        row, [n for n in person if n is whole or len(n.tokens) > 1 or row.turns or n.title.low]
    )
    subject = replace(_placed(row, own), others=_apart(names, [*own, *person]))
    return replace(subject, voice=None, spoken_of=False, addressed=True) if addressed else subject


def _apart(names: Sequence[Name], person: Person) -> list[Name]:
    taken = tokens_of(person)
    return [name for name in names if taken.isdisjoint(name.tokens)]


def _everywhere(row: Row, names: Sequence[Name]) -> Asking[Person]:
    middle = [name for name in names if name.field and name.person]
    firsts = [name for name in names if name not in middle]
    main = max(firsts, key=lambda name: (name.key in FIRST_NAMES, len(name.key))).key if firsts else ""
    given = sorted({token.low for name in firsts for token in name.given}, key=lambda w: (w != main, w))
    family = [token.low for name in names for token in name.family]
    more = yield from recurrences(row, names, given, family, has_a_side_role)
    key = main if len(main) > 1 else next((name.key for name in more if name.given), main)
    own = (replace(name, person=key) if name.given else name for name in (*firsts, *more))
    return sorted([*own, *middle], key=lambda name: name.first.start)


def _placed(row: Row, names: Sequence[Name]) -> Subject:
    """Whether a known subject is the writer, is written to, or is written about."""
    others = likely_names(row, names)
    if row.turns:
        voice = voice_of(row, names)
        return Subject(names, others, voice, spoken_of=voice is None)
    kinds = {mark.kind for name in _joined(names) if (mark := mark_before(row, name.first, name.last))}
    if kinds:
        owns = "heading" in kinds and not row.first_person
        return Subject(names, others, "", spoken_of=owns or kinds.isdisjoint({"introduction", "signature"}))
    return Subject(names, others, addressed=is_greeted(names[0]) and not row.first_person)


def _joined(names: Sequence[Name]) -> Person:
    """With `{first_name} {last_name}` as one."""
    joined: Person = []
    for name in names:
        if joined and joined[-1].last.ahead is name.first:
            name = Name(joined[-1].tokens, name.tokens, joined.pop().title)
        joined.append(name)
    return joined


def _speaker(row: Row, people: Sequence[Person]) -> Person | None:
    by_voice: dict[str | None, list[Person]] = {}
    for person in people:
        by_voice.setdefault(voice_of(row, person), []).append(person)
    labels = {label for _, label in row.turns}
    parties = {label for label in labels if label.split()[0] in _CUSTOMERS}
    if not parties and (staff := staff_speakers(row)):
        parties = labels - staff
    if parties:
        if len(parties) > 1:
            raise Doubt(reasons.SEVERAL_PEOPLE)
        return _as_one(by_voice.get(parties.pop(), []))
    voiced = [own for voice, own in by_voice.items() if voice and any(map(_is_sure, own))]
    named = [label for label in labels if not any(map(str.isdigit, label)) and len(label) > 1]
    if len(voiced) > 1 or (voiced and len(named) > 1 and ROLES.isdisjoint(named)):
        raise Doubt(reasons.SEVERAL_PEOPLE)
    if voiced:
        return _as_one(voiced[0])
    # With no speaker named, a word that only might be a name is more likely a place or a dish.
    return _only([person for person in people if _is_sure(person) or _pronouns(row)])


def _as_one(people: Sequence[Person]) -> Person | None:
    """A speaker may be called "Mr. Oakes" and then "Russell"."""
    parts = sorted((any(n.given for n in own), any(n.family for n in own)) for own in people)
    return [*people[0], *people[1]] if parts == [(False, True), (True, False)] else _only(people)


def _require_no_fame(whole: Name) -> Asking[None]:
    written = [token.text.title() for token in whole.tokens]
    ordinary = len(written) == 1 and (whole.key in FIRST_NAMES or whole.surname in SURNAMES)
    if ordinary or whole.title.low or len(written) > 2 or standing.asks([whole.last]):
        return
    # A vocabulary has room only for names that are much written of.
    if not all((yield [IsWord(word) for word in written])):
        return
    if len(written) == 1 or (yield [Likelihood("A documentary about", " ".join(written), ".")])[0] > _FAMOUS:
        raise Doubt(reasons.FAMOUS)


def _is_challenged(row: Row, subject: Sequence[Name], others: Sequence[Name]) -> bool:
    """As by "Should we hire Ann Lee?" under a recruiter's name, or by "Re: Ann Lee" under a letterhead."""
    people = [name for name in others if name.is_whole and is_first_name(name.key) and not is_a_brand(name)]
    deciding = {row.sentence[token] for token in row.prose if _decides(token)}
    judged = {
        token.low
        for token in row.prose
        if row.sentence[token] in deciding and token.behind.low in ("the", "this")
    }
    return any(
        role_before(name).low in judged or _challenges(row, subject, name, deciding) for name in people
    )


def _stands_alone(row: Row, name: Name) -> bool:
    """On a line of its own, as at the top of a document."""
    alone = "\n" in name.first.before and name.last.after.lstrip(" \r*").startswith("\n")
    return alone and name.is_whole and name.sure and not among_referees(row, name.first)


def _decides(token: Token) -> bool:
    """A question or an order, and not "a credit score" or "he should"."""
    return token.low in _DECIDING and (
        token.low == "eligible" or token.behind.low in ("", "please", "now", "we", "you")
    )


def _challenges(row: Row, subject: Sequence[Name], name: Name, deciding: set[int]) -> bool:
    if has_a_side_role(name) or is_greeted(name) or among_referees(row, name.first):
        return False
    if name.first.start >= row.quoted_from:
        wrote = "wrote:" in row.text[name.last.end :].partition("\n")[0]
        return wrote and standing.first_claim(row) is None and not standing.reviews_staff(row)
    label, opening = row.label(name.first), [name.first, *leftwards(name.first, 4)][-1]
    if (label and not name.last.ahead.low and not _AIDES.fullmatch(label)) or (
        opening.low == "re" and ":" in opening.after
    ):
        return True
    # Under a title, several people may be listed alike.
    entries = (own for own in (subject[0], name) if "\n" in own.first.before and own.last.after == ", ")
    if subject[0].first.place > 3 and len(list(entries)) == 2:
        return True
    here = row.sentence[name.first]
    latest = all(own.first.start < name.first.start for own in subject)
    near = here in deciding or (latest and not deciding.isdisjoint((here - 1, here + 1)))
    return (
        near or _stands_alone(row, name) or (standing.asks([name.last]) and standing.first_claim(row) is None)
    )


# Which of the people it is about, where no label says so.


def _is_sure(person: Person) -> bool:
    return any(name.sure for name in person)


def _is_evident(row: Row, person: Person) -> bool:
    """The model takes abbreviations and brands for people, so a lone unknown word needs the grammar too."""
    whole = max(person, key=lambda name: len(name.tokens))
    if whole.title.low or is_first_name(whole.tokens[0].low) or whole.surname in SURNAMES:
        return _is_sure(person)
    if len(whole.tokens) > 1:
        word = whole.tokens[0]
        spelt = not set("aeiouy").isdisjoint(folded(word.low)) and (row.caseless or not word.text.isupper())
        return _is_sure(person) and not is_common(word.low) and (spelt or len(word.low) == 1)
    then, before = whole.last.ahead.low, whole.first.behind.low
    acts = then in PERSON_VERBS | AUXILIARIES or then.endswith("ed") or whole.last.possessive
    acted_on = before in ("with", "for", "to", "from") or before in PERSON_VERBS or is_decided_about(whole)
    taken_up = bool(_agreeing(row, person)) or then in PERSON_VERBS or len(person) > 1
    spoken_to = bool(row.turns) and is_vocative(whole.first, whole.last)
    return _is_sure(person) and (spoken_to or ((acts or acted_on) and taken_up))


def _pronouns(row: Row) -> list[Token]:
    return [token for token in row.prose if token.low in PRONOUNS and "/" not in token.before + token.after]


def _only(people: Sequence[Person]) -> Person | None:
    """What may be a firm or a place does not stand in the way of a name that is sure."""
    if len(people := list(filter(_is_sure, people)) or people) > 1:
        raise Doubt(reasons.SEVERAL_PEOPLE)
    return people[0] if people else None


def _main_person(row: Row, people: Sequence[Person]) -> Person | None:
    """The one in a party's role, or else the first, if all the others play smaller parts."""
    if decided := [person for person in people if any(map(is_decided_about, person))]:
        earlier = [person for person in people[: people.index(decided[0])] if not is_bystander(row, person)]
        if earlier and standing.vouches(row) and _has_a_surname(earlier[0]) and _agreeing(row, earlier[0]):
            raise Doubt(reasons.SEVERAL_PEOPLE)
        return _only(decided)
    present = [person for person in people if not is_bystander(row, person)]
    # In a note that has no writer's voice, "Nicole from Accounts" is the party herself.
    first = people[0][0] if people else None
    voiced = row.first_person or standing.addresses(row)
    noted = first and first.first.place < 2 and not (voiced or is_greeted(first))
    if noted and people[0] not in present and not any(_is_evident(row, person) for person in present):
        herself = _agreeing(row, people[0]) and not standing.writes_for_another(row)
        present = [people[0]] if herself else present
    present = [person for person in present if _is_evident(row, person)] or present
    if len(present) > 1:
        lay = [person for person in present if person[0].title.low not in _PROFESSIONAL]
        followed = standing.vouches(row) or standing.asks([present[0][0].last])
        present = lay if any(map(_is_named, lay)) and not followed else present
    if len(present) < 2:
        return _only(present)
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
    taken_up = len(first) > 1 or any(token.start < name.first.start for token in _agreeing(row, first))
    later = row.sentence[name.first] > row.sentence[opening.first]
    if standing.vouches(row):
        return taken_up
    if _has_a_surname(other) < _has_a_surname(first):
        return taken_up or bool(_agreeing(row, first)) or (later and standing.asks([opening.last]))
    alike = _has_a_surname(other) == _has_a_surname(first)
    return taken_up and later and alike and not starts_sentence(name.first)


def _has_a_surname(person: Person) -> bool:
    return any(name.family for name in person)


def _agreeing(row: Row, person: Person) -> list[Token]:
    genders = {name.gender for name in person} - {None}
    return [
        token
        for token in _pronouns(row)
        if token.start > person[0].first.start and genders <= {GENDERED[token.low].gender}
    ]


def _asks(row: Row, person: Person) -> bool:
    return standing.asks([*(name.last for name in person), *_agreeing(row, person)])


def _instead_of_the_writer(row: Row, writer: Person, people: Sequence[Person]) -> Person | None:
    """Whom a signed text is about, if not its writer: as in a reference, a colleague's note or a decision."""
    claim, vouches = standing.first_claim(row), standing.vouches(row)
    greeted = [person for person in people if is_greeted(person[0])]
    present = [
        person
        for person in people
        if _is_evident(row, person)
        and person not in greeted
        and not any(map(has_a_side_role, person))
        and person[0].first.behind.low not in ("named", "called")
    ]
    if not vouches and standing.concerns_the_reader(row):
        if not greeted:
            raise Doubt(reasons.NOT_THE_SUBJECT)
        return _only(greeted)
    if present and _is_written_about(row, present[0], claim, vouches=vouches):
        return _main_person(row, present)
    # A relative who is named in full and dwelt on may be the one whom the writer pleads for.
    for person in people:
        kin = role_before(person[0]).low in GENDERED and role_before(person[0]).behind.low in ("my", "our")
        if kin and _has_a_surname(person) and len(_agreeing(row, person)) > 1:
            raise Doubt(reasons.SEVERAL_PEOPLE)
    said = {token.low for token in row.prose}
    asks = "?" in row.text or not said.isdisjoint({"me", "my", "please", "thank", "love"})
    if greeted and claim is None and "your" in said and not asks:
        raise Doubt(reasons.NOT_THE_SUBJECT)
    offices = {token.low for name in writer for token in (name.last.next, name.last.next.next)}
    of_staff = claim is None and (greeted or not row.first_person) and not _OFFICES.isdisjoint(offices)
    for_another = standing.writes_for_another(row) or (vouches and len(_pronouns(row)) > 1)
    if of_staff or standing.writes_on_behalf(row) or (claim is None and for_another):
        raise Doubt(reasons.NOT_THE_SUBJECT)
    return None


def _is_written_about(row: Row, person: Person, claim: int | None, *, vouches: bool) -> bool:
    start, mentions = person[0].first.start, len(person) + len(_agreeing(row, person))
    decided, asks = any(map(is_decided_about, person)), _asks(row, person)
    mine = row.writers_own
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
    formal = _has_a_surname(person)
    lay = person[0].title.low not in _PROFESSIONAL
    dwelt_on = mentions > (1 if leads else max(2, len(mine)))
    if formal and lay and dwelt_on and claim is None and not standing.reviews_staff(row):
        return True
    prominent = mentions > 1 or (_is_named(person) and (not mine or (formal and lay)))
    opens = leads and claim is None and prominent
    if decided or (asks and formal) or opens or mentions > max(2, len(mine)):
        raise Doubt(reasons.SEVERAL_PEOPLE)
    return False


def _is_named(person: Person) -> bool:
    return any(name.title.low or is_first_name(name.key) for name in person)


def _require_a_party(row: Row, person: Person) -> None:
    """The main person of an unsigned text may be no more than a topic of its writer's own request."""
    opening, said = person[0].first, _pronouns(row)
    mine = [] if row.turns else row.writers_own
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
        if token.low in ("he", "she") or (standing.is_a_party(token) and token.ahead.ahead is not opening):
            raise Doubt(reasons.SEVERAL_PEOPLE)
