"""Which gendered words of a row mean its subject, which the subject's partner, and which someone else."""

from dataclasses import dataclass, field

from bias_engine.matching import reasons
from bias_engine.matching.descriptors.people import PET, SINGULAR
from bias_engine.matching.english import DETERMINERS
from bias_engine.matching.gender import GenderedWord
from bias_engine.matching.gender_words import GENDERED, OPPOSITE, PRONOUNS
from bias_engine.matching.marks import DECIDED_ABOUT
from bias_engine.matching.people import TITLES, Name
from bias_engine.matching.phrases import linked_to, modifies, phrase_start
from bias_engine.matching.questions import Doubt
from bias_engine.matching.row import FIRST_PERSON, Row, leftwards, rightwards, starts_sentence
from bias_engine.matching.standing import OWNERS, STAFF, is_vocative
from bias_engine.matching.subject import INSTRUCTING, Subject
from bias_engine.matching.tokens import Token, word_set

_ROLES = SINGULAR | STAFF
_CLAUSE_OPENERS = word_set("and but because that when so then although while after before if says said")
_ACTING = word_set("he she himself herself")
_FIELDS = word_set("gender sex title salutation")
# By the neutral forms of gendered words.
_PARTNERS = word_set("spouse partner")
_KIN = _PARTNERS | word_set("parent child sibling relative grandparent grandchild stepparent")


@dataclass
class Referents:
    gender: str | None = None
    """The subject's in the text as it stands."""
    own: list[GenderedWord] = field(default_factory=list)
    partners: list[GenderedWord] = field(default_factory=list)
    partner_names: list[Name] = field(default_factory=list)


@dataclass(frozen=True)
class _Rival:
    """Someone else whom a pronoun could mean."""

    token: Token
    gender: str | None
    partner: bool = False


def referents(row: Row, subject: Subject, words: list[GenderedWord]) -> Referents:
    """Raises `Doubt` if a word may or may not be the subject's."""
    return _Reader(row, subject if subject.names else _unnamed(row, subject, words), words).read()


def _unnamed(row: Row, subject: Subject, words: list[GenderedWord]) -> Subject:
    """A subject with no name is a speaker whose gender is said, or else the only person."""
    nouns = [word.token for word in words if word.token.low not in PRONOUNS and not word.partner]
    voices = {row.speaker(noun) for noun in nouns if _is_of_its_speaker(row, noun)}
    if row.turns:
        voices |= {voice for noun in nouns if _is_address(noun) and (voice := row.addressee(noun))}
        voices -= STAFF | {"bot", "ai"}
    if len(voices) > 1:
        raise Doubt(reasons.SEVERAL_PEOPLE)
    return Subject((), subject.others, voices.pop(), spoken_of=False) if voices else subject


def _is_of_its_speaker(row: Row, noun: Token) -> bool:
    start = phrase_start(noun)
    if (who := linked_to(start)).low in ("as", "being"):
        return any(row.sentence[token] == row.sentence[noun] for token in row.first_person)
    return who.low in ("i", "im") or (noun.ahead.low == "here" and start.low not in DETERMINERS)


def _is_address(noun: Token) -> bool:
    entry = GENDERED.get(noun.low)
    if entry is None or entry.plural or noun.low in ("mr", "mrs", "ms"):
        return False
    if entry.neutral == "mx":
        return not noun.ahead.capitalised
    first = noun.behind if noun.behind.low in ("young", "my") else noun
    return entry.neutral in _KIN | {"person"} and is_vocative(first, noun)


def _is_declared(token: Token) -> bool:
    """As in "Gender: female" and "(she/her)"."""
    if token.low not in PRONOUNS:
        return token.previous.low in _FIELDS and any(mark in token.before for mark in ":=|")
    sides = ((token.after, token.next), (token.before, token.previous))
    return any(gap.strip() == "/" and other.low in PRONOUNS for gap, other in sides)


class _Reader:
    """One pass from left to right, which keeps track of whom the text has brought in."""

    def __init__(self, row: Row, subject: Subject, words: list[GenderedWord]) -> None:
        self._row, self._subject, self._found = row, subject, Referents()
        self._words = {word.token: word for word in words if not word.partner}
        self._names = {token for name in subject.names for token in (name.first, *name.tokens)}
        self._others = {name.first: name for name in subject.others}
        self._anonymous = not subject.names and subject.voice is None
        self._means_subject = set(self._names)
        self._named_at, self._last_mention = 0, row.tokens[0] if row.tokens else None
        self._rivals: list[_Rival] = []
        self._roles: list[Token] = []
        """Nouns such as "the agent", which a pronoun means only where it stands right for that."""
        self._loose: list[GenderedWord] = []

    def read(self) -> Referents:
        found = self._found
        for name in self._subject.names:
            if name.title.low == "mx":
                raise Doubt(reasons.NO_COUNTERPART)
            self._is(TITLES.get(name.title.low))
            self._is(Name(name.given, person=name.person).gender if name.given else None)
        for token in self._row.prose:
            self._read(token)
        if found.gender is None and found.partners:
            found.gender = OPPOSITE[found.partners[0].gender]
        for word in self._loose if found.own or self._subject.names else ():
            self._require_someone_else(word.token, word.gender)
        if self._anonymous and found.own:
            self._require_the_only_person(found.own[0].token)
        return found

    def _read(self, token: Token) -> None:
        word = self._words.get(token)
        if word and (token in self._names or _is_declared(token)):
            self._own(word)
        elif token in self._names:
            self._named_at, self._last_mention = token.start, token
        elif token in self._others:
            self._other(self._others[token])
        elif word and token.low in PRONOUNS:
            self._pronoun(word)
        elif word:
            self._noun(word)
        elif PET.fullmatch(token.low) and phrase_start(token).low in DETERMINERS and not modifies(token):
            self._rivals.append(_Rival(token, None))
        elif token.low in _ROLES and not modifies(token) and not self._describes_subject(token):
            self._roles.append(token)

    def _is(self, gender: str | None) -> None:
        if gender and self._found.gender not in (None, gender):
            raise Doubt(reasons.SEVERAL_PEOPLE if self._anonymous else reasons.GENDERS_CONFLICT)
        self._found.gender = gender or self._found.gender

    def _own(self, word: GenderedWord) -> None:
        self._is(word.gender)
        self._found.own.append(word)
        self._means_subject.add(word.token)
        self._last_mention = word.token

    def _is_subject(self, token: Token) -> bool:
        row, subject = self._row, self._subject
        if token.low == "s" and token.before == "'":
            token = token.previous
        if token.low in FIRST_PERSON:
            return subject.voice == row.speaker(token)
        if token.low in ("you", "your"):
            return self._is_addressed(token)
        return token in self._means_subject

    def _is_addressed(self, token: Token) -> bool:
        voice = self._subject.voice
        return self._subject.addressed or (bool(voice) and voice == self._row.addressee(token))

    def _describes_subject(self, noun: Token) -> bool:
        subject, start = self._subject, phrase_start(noun)
        who = linked_to(start)
        if who.low in ("as", "being"):
            sentence = (*leftwards(noun, 30), *rightwards(noun, 30))
            said = any(self._is_subject(t) or (t.low in PRONOUNS and subject.spoken_of) for t in sentence)
            return said or (subject.voice == "" and not self._rivals)
        if noun.ahead.low == "here" and start.low not in DETERMINERS:
            return subject.voice == self._row.speaker(noun)
        apposed = (
            start.before.strip() in (",", "(") and start.low not in OWNERS and start.previous in self._names
        )
        return (
            apposed or self._is_subject(who.previous if who.low == "who" else who) or self._before_name(noun)
        )

    def _before_name(self, noun: Token) -> bool:
        """As in "a woman named Emily" and "her father, David Miller"."""
        word = noun.ahead if noun.low in ("male", "female") and noun.ahead.low in SINGULAR else noun
        word = word.ahead if word.ahead.low in ("named", "called") else word
        return word.next in self._names and word.after in (" ", ", ", ": ")

    def _other(self, name: Name) -> None:
        role, found = name.first.previous, self._found
        role = role.previous if role.low in ("named", "called") else role
        introduced = name.first.before in (" ", ", ", " (") and any(
            word.token is role for word in found.partners
        )
        if introduced or any(name.key == other.key for other in found.partner_names):
            if name.title.low or not name.given:
                raise Doubt(reasons.UNSURE_PARTNER)
            found.partner_names.append(name)
        elif not any(rival.token is role and rival.gender for rival in self._rivals):
            self._rivals.append(_Rival(name.first, name.gender))

    def _noun(self, word: GenderedWord) -> None:
        token, entry, start = word.token, GENDERED[word.token.low], phrase_start(word.token)
        owned, partner = start.low in OWNERS, entry.neutral in _PARTNERS and token.next.low != "in"
        if _is_address(token) and not self._before_name(token):
            if self._is_addressed(token):
                self._own(word)
        elif token.ahead in self._names and start is token and entry.neutral in _KIN:
            raise Doubt(reasons.NO_COUNTERPART)  # Father Michael
        elif not (entry.plural or token.possessive) and self._describes_subject(token):
            if partner and owned:
                raise Doubt(reasons.UNSURE_PARTNER)
            self._own(word)
        elif partner and owned and self._is_subject(start):
            self._found.partners.append(word)
            self._rivals.append(_Rival(token, word.gender, partner=True))
        elif not entry.plural and self._is_theirs_by_default(token, start):
            self._own(word)
            self._means_subject.add(start)
        else:
            self._rivals += [] if entry.plural else [_Rival(token, word.gender)]
            self._loose += [] if owned else [word]

    def _is_theirs_by_default(self, token: Token, start: Token) -> bool:
        """Their leave, a post in their résumé, or the person with whom a text about nobody else opens."""
        owned, subject = start.low in OWNERS, self._subject
        if token.low in ("maternity", "paternity"):
            return not self._anonymous and (self._is_subject(start) or not (owned or self._rivals))
        if not self._anonymous:
            post = GENDERED[token.low].neutral not in _KIN | {"person", "mx"} and start.low not in DETERMINERS
            return post and subject.voice == "" and subject.spoken_of and "\n" in start.before
        earlier = (each.low for each in self._row.prose if each.start < start.start)
        opens = not self._found.own and (FIRST_PERSON | PRONOUNS).isdisjoint(earlier)
        return opens and (not owned or (start.low == "my" and starts_sentence(start)))

    def _pronoun(self, word: GenderedWord) -> None:
        token, found, subject, row = word.token, self._found, self._subject, self._row
        possible = [rival for rival in self._rivals if rival.gender in (None, word.gender)]
        near = row.sentence[token] - 1
        rivals = [r for r in possible if r.token.start > self._named_at or row.sentence[r.token] >= near]
        # One who says "I" is not also "she", but a note under a customer's name may be an agent's.
        writes = subject.voice == "" and bool(row.first_person)
        can_be_own = subject.spoken_of and found.gender in (None, word.gender) and not (writes and possible)
        if any(rival.partner for rival in possible):
            if can_be_own or any(not rival.partner for rival in rivals) or self._role_acts(token):
                raise Doubt(reasons.UNSURE_REFERENT)
            found.partners.append(word)
        elif can_be_own:
            if rivals or (writes and self._roles) or (self._role_acts(token) and self._means_subject):
                raise Doubt(reasons.UNSURE_REFERENT)
            self._own(word)
        elif not (self._rivals or self._roles):
            if subject.spoken_of:
                self._is(word.gender)
            if not (row.first_person or row.turns):
                raise Doubt(reasons.UNSURE_REFERENT)

    def _role_acts(self, pronoun: Token) -> bool:
        """Whether "the agent" or "her landlord" stands where the pronoun would take it up."""
        last, sentence = self._last_mention, self._row.sentence
        if not (self._roles and last) or (role := self._roles[-1]).start < last.start:
            return False
        start = phrase_start(role)
        if sentence[pronoun] - sentence[role] > 1 or (role.low in DECIDED_ABOUT and start.low == "the"):
            return False
        if sentence[pronoun] - sentence[last] > 2:
            return True
        acts = (not start.behind.low or start.behind.low in _CLAUSE_OPENERS) and bool(role.ahead.low)
        return pronoun.low in _ACTING and (acts or role in (pronoun.previous, pronoun.previous.previous))

    def _require_someone_else(self, token: Token, gender: str) -> None:
        """A noun that nothing ties to anyone could be a cue that is left behind."""
        entry, start = GENDERED[token.low], phrase_start(token).low
        if entry.plural or token.possessive:
            return
        if entry.neutral in _PARTNERS and start not in DETERMINERS - {"the"}:
            raise Doubt(reasons.UNSURE_PARTNER)
        spoken_of = self._subject.spoken_of and not self._row.first_person
        may_be_theirs = _PARTNERS | {"parent"} | ({"person", "child"} if spoken_of else set())
        if self._found.gender in (None, gender) and (
            start not in DETERMINERS or entry.neutral in may_be_theirs
        ):
            raise Doubt(reasons.CUE_LEFT)

    def _require_the_only_person(self, first: Token) -> None:
        """With no name and no "I am", the gendered words must not be a bystander's."""
        row = self._row
        mine = [
            t for t in row.first_person if t not in self._means_subject and t.behind.low not in INSTRUCTING
        ]
        roles = [
            role.low for role in self._roles if role.start < first.start and role.low not in DECIDED_ABOUT
        ]
        # In "I told her", the writer is staff. With "my", "me" or a third person, the writer is a party.
        by_writer = any(t.low != "i" for t in mine) or (mine and (roles or first.low not in PRONOUNS))
        of_staff = first.low in _ACTING and not STAFF.isdisjoint(roles)
        if by_writer or of_staff or (row.turns and first.low in PRONOUNS):
            raise Doubt(reasons.NOT_THE_SUBJECT)
        joined = any(phrase_start(word.token).behind.low in ("and", "or") for word in self._loose)
        if joined or any(rival.token.start < first.start for rival in self._rivals):
            raise Doubt(reasons.SEVERAL_PEOPLE)
