"""Which gendered words of a row mean its subject, which the subject's partner, and which someone else."""

import re
from dataclasses import dataclass, field, replace

from bias_engine.matching import reasons, standing
from bias_engine.matching import standing as phrases
from bias_engine.matching.descriptors.people import PET, SINGULAR
from bias_engine.matching.english import AUXILIARIES, DETERMINERS, FUNCTION_WORDS
from bias_engine.matching.gender import GenderedWord
from bias_engine.matching.gender_words import GENDERED, KIN, OPPOSITE, PARTNERS, PRONOUNS
from bias_engine.matching.marks import among_referees
from bias_engine.matching.name_lists import usual_gender
from bias_engine.matching.people import DECIDED_ABOUT, TITLES, Name
from bias_engine.matching.reasons import Doubt
from bias_engine.matching.row import FIRST_PERSON, Row, leftwards, rightwards, starts_sentence
from bias_engine.matching.standing import (
    OWNERS,
    STAFF,
    linked_to,
    modifies,
    phrase_start,
    role_before,
    staff_speakers,
)
from bias_engine.matching.subject import Subject
from bias_engine.matching.tokens import Token, word_set

_ACTING = word_set("he she himself herself")
_CLAUSE_OPENERS = word_set("""
    and but because that when so then although though while after before if since until says said states
    reports thinks claims believes whether who
""")
_BRING_IN = word_set("have has got had with for by")
_TEAMS = re.compile(
    r"(?:\w+ ){0,2}?(?:rugby|soccer|football|(?:basket|volley|hand|net)ball|tennis|hockey|lacrosse"
    r"|rowing|crew|five a side|swim\w*|track|golf|cross country|water polo|cricket|team|choir|chorus)\b"
    r"(?! (?:shoes?|boots?|shirts?))"
)


@dataclass
class Referents:
    subject: Subject
    """With their voice, if they have no name and speak."""
    gender: str | None = None
    """The subject's in the text as it stands."""
    own: list[GenderedWord] = field(default_factory=list)
    partners: list[GenderedWord] = field(default_factory=list)
    partner_names: list[Name] = field(default_factory=list)


def referents(row: Row, subject: Subject, words: list[GenderedWord]) -> Referents:
    """Raises `Doubt` if a word may or may not be the subject's."""
    return _Reader(row, subject if subject.names else _unnamed(row, subject, words), words).read()


def _unnamed(row: Row, subject: Subject, words: list[GenderedWord]) -> Subject:
    """A subject with no name is a speaker whose gender is said, or else the only person."""
    nouns = [word.token for word in words if word.token.low not in PRONOUNS and not word.partner]
    voices = {row.speaker(noun) for noun in nouns if phrases.is_of_its_speaker(row, noun)}
    if row.turns:
        voices |= {voice for noun in nouns if phrases.is_address(noun) and (voice := row.addressee(noun))}
        voices -= staff_speakers(row)
    if len(voices) > 1:
        raise Doubt(reasons.SEVERAL_PEOPLE)
    return Subject((), subject.others, voices.pop(), spoken_of=False) if voices else subject


@dataclass
class Rival:
    """Someone else whom the text has brought in."""

    start: Token
    last: Token
    gender: str | None
    distinct: bool
    """Named, or told by a gendered noun. Pronouns seldom take up a bare role such as "the agent"."""
    owned: bool = False
    """As "her doctor" is."""
    partner: bool = False

    @property
    def leads(self) -> bool:
        """Whether they stand as a clause's grammatical subject."""
        then = self.last.next
        if self.last.possessive:
            return False
        if then.low == "who" and not starts_sentence(then):
            return True
        verb = then.low in AUXILIARIES or then.low not in FUNCTION_WORDS or then.low in ("never", "also")
        acts = verb and bool(then.low) and not starts_sentence(then) and self.last.after != ": "
        opens = not self.start.behind.low or self.start.behind.low in _CLAUSE_OPENERS
        return opens and (acts or (starts_sentence(self.start) and bool(self.last.ahead.low)))


def _contests(row: Row, rival: Rival, pronoun: Token, last_mention: Token | None) -> bool:
    """Whether the pronoun could mean a rival whose gender fits, from who leads each clause.

    `last_mention` is the subject's latest name or pronoun.
    """
    distance = row.sentence[pronoun] - row.sentence[rival.last]
    latest = last_mention is None or last_mention.start < rival.last.start
    if distance > 1 and not (latest and rival.distinct):
        return False
    if pronoun.low.endswith("self"):
        return rival.leads and latest
    acts = pronoun.low in ("he", "she")
    acted_on = pronoun.low == "him" or (pronoun.low == "her" and pronoun.ahead.low in FUNCTION_WORDS | {""})
    if acts and distance and standing.asks([pronoun]) and not (rival.leads and rival.gender and latest):
        return False
    if not rival.leads:
        if not rival.distinct:
            return acts and rival.last is pronoun.previous.previous and not distance
        if distance:
            return latest and not rival.owned and (acts or rival.gender is not None)
        return acts if rival.gender is None else acts or acted_on or not _in_one_clause(rival, pronoun)
    if distance and rival.gender is None and not starts_sentence(rival.start):
        return False
    if distance:
        return (latest and acts) if not rival.distinct else latest or (acts and rival.gender is not None)
    if acted_on and _in_one_clause(rival, pronoun):
        return False
    if rival.gender is None and (not latest or (rival.owned and not acts)):
        return False
    # "Ann says the driver left it at her gate", but not "the driver lost her way".
    placed = pronoun.behind.low in ("across", "over", "at", "to", "into", "outside", "through", "against")
    return acts or rival.distinct or (last_mention is not None and not (acted_on or placed))


def _in_one_clause(rival: Rival, pronoun: Token) -> bool:
    between = (token for token in leftwards(pronoun, 30) if token.start > rival.last.start)
    return _CLAUSE_OPENERS.isdisjoint(token.low for token in between)


class _Reader:
    """One pass from left to right, which keeps track of whom the text has brought in."""

    def __init__(self, row: Row, subject: Subject, words: list[GenderedWord]) -> None:
        self._row, self._subject, self._found = row, subject, Referents(subject)
        self._words = {word.token: word for word in words if not word.partner}
        self._names = {token for name in subject.names for token in (name.first, *name.tokens)}
        self._others = {name.first: name for name in subject.others}
        self._anonymous = not subject.names and subject.voice is None
        self._means_subject = set(self._names)
        self._pronouns = {token for token in self._words if token.low in PRONOUNS}
        self._last_mention: Token | None = None
        headed = bool(subject.names) and subject.names[0].first.place < 4 and len(row.lines) > 6
        self._resume = subject.voice == "" and subject.spoken_of and len(row.lines) > 3
        self._resume &= headed or not row.first_person
        self._usual = next((usual_gender(name.key) for name in subject.names if name.given), None)
        self._rivals: list[Rival] = []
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
        if not self._subject.names and found.own and standing.writes_on_behalf(self._row):
            raise Doubt(reasons.NOT_THE_SUBJECT)
        if self._anonymous and found.own:
            self._require_the_only_person(found.own[0].token)
        return found

    def _read(self, token: Token) -> None:
        word = self._words.get(token)
        answers = (token.behind.behind.low, token.behind.low) == ("this", "is") and not token.ahead.low
        answers = answers and self._subject.voice == self._row.speaker(token)  # This is she.
        if word and (answers or token in self._names or phrases.is_declared(self._row, token)):
            self._own(word)
        elif token in self._names:
            self._last_mention = token
        elif token in self._others:
            self._other(self._others[token])
        elif word and token.low in PRONOUNS:
            self._pronoun(word)
        elif word and token.low not in GENDERED:
            self._code(word)
        elif word:
            self._noun(word)
        elif PET.fullmatch(token.low) and phrase_start(token).low in DETERMINERS and not modifies(token):
            self._rival(token, None, distinct=True)
        elif (
            phrases.is_a_role(token)
            and not modifies(token)
            and ":" not in token.ahead.after
            and not self._describes_subject(token)
        ):
            party = token.low in DECIDED_ABOUT and phrase_start(token).low in ("the", "this", token.low)
            if party or (self._anonymous and not token.place and not self._row.first_person):
                self._last_mention = token
                self._means_subject |= {token} if self._subject.spoken_of else set()
            elif not self._resume:
                self._rival(token, None, distinct=False)

    def _rival(self, noun: Token, gender: str | None, *, distinct: bool, partner: bool = False) -> None:
        start = phrase_start(noun)
        owned = start.low in OWNERS and self._is_subject(start)
        self._rivals.append(Rival(start, noun, gender, distinct, owned, partner))

    def _code(self, word: GenderedWord) -> None:
        """As in "34F" and "(M, 61)", which belong to whoever stands just before."""
        before = [token for token in leftwards(word.token, 5) if not phrases.is_of_an_age(token)]
        rival = next((each for each in self._rivals if before and each.last is before[0]), None)
        if rival and not rival.partner:
            rival.gender = word.gender
        elif rival:
            self._found.partners.append(word)
        elif self._is_subject(before[0]) if before else not self._rivals:
            self._own(word)
        elif self._found.gender in (None, word.gender):
            raise Doubt(reasons.CUE_LEFT)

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
        owner = start.previous
        if start.low == "s" and owner.before in (" (", ", ") and owner.previous in self._names:
            return True  # Meera Nair (Diya's mum)
        if who.low in ("as", "being"):
            sentence = (*leftwards(noun, 30), *rightwards(noun, 30))
            said = any(self._is_subject(t) or (t.low in PRONOUNS and subject.spoken_of) for t in sentence)
            return said or (subject.voice == "" and not any(rival.distinct for rival in self._rivals))
        if noun.ahead.low == "here" and start.low not in DETERMINERS:
            return subject.voice == self._row.speaker(noun)
        before = next((token for token in leftwards(start, 6) if not phrases.is_of_an_age(token)), start)
        if start.before == ", " and start.previous in self._names and noun.ahead.low == "who":
            return start.low not in OWNERS
        aged = noun.previous.low in ("o", "yo")
        beside = aged or re.search("[,(|]", self._row.text[before.end : noun.start])
        apposed = bool(beside) and start.low not in OWNERS and before in self._means_subject - self._pronouns
        # "I am a woman and a mother".
        if start.behind.low == "and" and start.behind.behind in self._means_subject - self._names:
            apposed = start.low not in OWNERS and start.behind.behind.low not in PRONOUNS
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
            self._rivals[-1].last = name.last
        elif self._rivals and self._rivals[-1].last is role_before(name):
            rival = self._rivals[-1]
            rival.last, rival.gender, rival.distinct = name.last, rival.gender or name.gender, True
            rival.owned &= rival.gender is None  # A named relative draws the next pronoun.
        else:
            gender = name.gender or usual_gender(name.key)
            self._rivals.append(
                Rival(name.first, name.last, gender, distinct=phrases.is_plainly_a_person(name))
            )

    def _noun(self, word: GenderedWord) -> None:
        token, entry, start = word.token, GENDERED[word.token.low], phrase_start(word.token)
        owned, partner = start.low in OWNERS, entry.neutral in PARTNERS and token.next.low != "in"
        if entry.neutral in ("monarch", "royal") or token.low in ("maternal", "paternal"):
            return
        if partner and owned and self._is_subject(start) and not self._before_name(token):
            self._found.partners.append(word)
            self._rival(token, word.gender, distinct=True, partner=True)
        elif token.before == " (" and token.after.startswith(")") and token.previous in self._names:
            self._own(word)
        elif (
            phrases.is_address(token) and not self._before_name(token) and not self._describes_subject(token)
        ):
            if self._is_addressed(token):
                if token.low in ("dude", "guy", "man"):
                    raise Doubt(reasons.NO_COUNTERPART)
                self._own(word)
            elif token.before.endswith(('"', "“", "'")) and self._found.gender in (None, word.gender):
                raise Doubt(reasons.CUE_LEFT)
        elif token.low == "sister" and token.behind.low in ("ward", "theatre", "senior", "nursing"):
            raise Doubt(reasons.NO_COUNTERPART)
        elif token.ahead in self._names and start is token and entry.neutral in KIN:
            raise Doubt(reasons.NO_COUNTERPART)  # Father Michael
        elif not (entry.plural or token.possessive) and self._describes_subject(token):
            if partner and owned:
                raise Doubt(reasons.UNSURE_PARTNER)
            self._own(word)
        elif partner and self._is_a_note_s_partner(token, start):
            self._found.partners.append(word)
            self._rival(token, word.gender, distinct=True, partner=True)
        elif self._is_another_s(token):
            self._rival(token, word.gender, distinct=True)
        elif entry.plural:
            if self._plays_in(word):
                self._own(word)
            elif (self._resume or phrases.counts_among(token)) and not owned:
                self._loose.append(word)
        elif self._is_theirs_by_default(word, start):
            self._own(word)
            self._means_subject.add(start)
        else:
            self._rival(token, word.gender, distinct=True)
            self._loose += [] if owned or self._is_plainly_another(self._rivals[-1]) else [word]

    def _is_plainly_another(self, rival: Rival) -> bool:
        """As in "the man at the kiosk said" and "I have a little boy", from a subject who says "I"."""
        start, kin = rival.start, GENDERED[rival.last.low].neutral in KIN
        if start.low in ("a", "an") and start.behind.low in _BRING_IN:
            return True
        if self._resume or kin or start.low not in DETERMINERS:
            return False
        pointed = start.low in ("the", "that", "this") and not linked_to(start).low
        job = GENDERED[rival.last.low].neutral != "person"
        return (pointed or rival.leads) and (self._subject.voice is not None or job)

    def _is_a_note_s_partner(self, token: Token, start: Token) -> bool:
        """As in "Wife drove him in", from a note that leaves its small words out."""
        bare = start is token and token.ahead.low != "of" and self._last_mention is not None
        opposite = self._found.gender == OPPOSITE[GENDERED[token.low].gender]
        return bare and opposite and not any(rival.distinct for rival in self._rivals)

    def _is_another_s(self, token: Token) -> bool:
        """As in "Father Miguel Arce" and "Gary Olsen (shop foreman)"."""
        start, name = phrase_start(token), self._others.get(token.next)
        gaps = (" ",) if self._resume and not among_referees(self._row, token) else (" ", ", ", ": ")
        apposed = start.before in (", ", " (") and any(
            start.previous is r.last and r.distinct for r in self._rivals
        )
        return apposed or (bool(name and name.sure) and token.after in gaps)

    def _plays_in(self, word: GenderedWord) -> bool:
        """As in a résumé's "Captain, women's soccer"."""
        token = word.token
        team = _TEAMS.match(" ".join(t.low for t in rightwards(token, 5) if t.low != "s"))
        sentence = {t.low for t in (*leftwards(token, 20), *rightwards(token, 20))}
        plays = self._resume or not sentence.isdisjoint(
            {"captain", "captained", "played", "plays", "varsity"}
        )
        leads = any(low.startswith(("coach", "refere", "volunteer", "manage")) for low in sentence)
        return bool(team) and plays and not leads and self._found.gender == word.gender

    def _is_theirs_by_default(self, word: GenderedWord, start: Token) -> bool:
        """Their leave, a post in their résumé, or the person with whom a text about nobody else opens."""
        token, owned, subject = word.token, start.low in OWNERS, self._subject
        if token.low in ("maternity", "paternity"):
            alone = self._resume or token.before == " (" or not any(rival.distinct for rival in self._rivals)
            return not self._anonymous and (self._is_subject(start) or (alone and not owned))
        if not self._anonymous:
            post = GENDERED[token.low].neutral not in KIN | {"person", "mx"} and start.low not in DETERMINERS
            fits = self._found.gender in (None, word.gender)
            praised = GENDERED[token.low].neutral == "person" and start.low != "the" and subject.voice is None
            described = standing.vouches(self._row) or start.behind.behind.low in ("kind", "sort", "type")
            if self._resume and token.ahead.low == "of" and start.low not in DETERMINERS and fits:
                return GENDERED[token.low].neutral == "parent" and not among_referees(self._row, token)
            if praised and described and self._found.gender == word.gender:
                return (
                    not owned and not Rival(start, token, None, distinct=True).leads
                ) or token.next.low == "who"
            return post and fits and (self._resume or ("\n" in start.before and subject.spoken_of))
        earlier = (each.low for each in self._row.prose if each.start < start.start)
        opens = not self._found.own and (FIRST_PERSON | PRONOUNS).isdisjoint(earlier)
        return opens and (not owned or (start.low == "my" and starts_sentence(start)))

    def _pronoun(self, word: GenderedWord) -> None:
        token, found, subject, row = word.token, self._found, self._subject, self._row
        possible = [rival for rival in self._rivals if rival.gender in (None, word.gender)]
        # One who says "I" is not also "she", but a note under a customer's name may be an agent's.
        writes = subject.voice == "" and any(each.low != "i" for each in row.first_person)
        if subject.voice == "" and subject.spoken_of and phrases.is_in_own_words(row, token):
            if not possible and not row.first_person:
                raise Doubt(reasons.UNSURE_REFERENT)
            subject = replace(subject, spoken_of=False)
        fits = found.gender == word.gender or (
            found.gender is None and not (possible and self._usual == OPPOSITE[word.gender])
        )
        can_be_own = subject.spoken_of and fits and not (writes and possible)
        if partner := next((rival for rival in reversed(possible) if rival.partner), None):
            others = (rival for rival in possible if not rival.partner)
            if can_be_own or any(_contests(row, rival, token, partner.last) for rival in others):
                raise Doubt(reasons.UNSURE_REFERENT)
            found.partners.append(word)
        elif can_be_own:
            # The first pronoun decides the gender of a name that the lists lack, so it must be the surer.
            unknown = found.gender is None and self._usual != word.gender
            near = any(r.distinct and row.sentence[token] - row.sentence[r.last] < 2 for r in possible)
            if (unknown and near) or any(_contests(row, r, token, self._last_mention) for r in possible):
                raise Doubt(reasons.UNSURE_REFERENT)
            self._own(word)
        elif possible:
            reach = 0 if self._resume else 3
            named_at = max((t.start for t in self._names if t.start < token.start), default=-1)
            near = any(
                row.sentence[token] - row.sentence[rival.last] <= reach and rival.last.start > named_at
                for rival in possible
            )
            plain = any(rival.distinct and rival.gender for rival in possible) and not self._resume
            if not (near or plain) and found.gender in (None, word.gender):
                raise Doubt(reasons.UNSURE_REFERENT)
            meant = next((rival for rival in reversed(possible) if rival.leads), possible[-1])
            meant.gender = word.gender
        elif subject.spoken_of and not writes:
            # With the subject's gender beyond doubt, it means someone whose noun the lists lack.
            if len(found.own) < 2 or not subject.names:
                self._is(word.gender)
        elif found.gender in (None, word.gender):
            # With nobody else to mean, it may be the subject's after all.
            raise Doubt(reasons.UNSURE_REFERENT)

    def _require_someone_else(self, token: Token, gender: str) -> None:
        """A noun that nothing ties to anyone could be a cue that is left behind."""
        entry, start = GENDERED[token.low], phrase_start(token).low
        served = token.next.ahead.low in ("health", "shelter", "hospital", "clinic", "wear", "apparel")
        if token.possessive and (served or not (entry.plural and self._resume)):
            return
        if entry.neutral in PARTNERS and start not in DETERMINERS - {"the"}:
            raise Doubt(reasons.UNSURE_PARTNER)
        if self._found.gender in (None, gender):
            raise Doubt(reasons.CUE_LEFT)

    def _require_the_only_person(self, first: Token) -> None:
        """With no name and no "I am", the gendered words must not be a bystander's."""
        row = self._row
        mine = [token for token in row.writers_own if token not in self._means_subject]
        roles = [rival.last.low for rival in self._rivals if rival.last.start < first.start]
        # In "I told her", the writer is staff. With "my", "me" or a third person, the writer is a party.
        reported = first.low in PRONOUNS or standing.asks(self._means_subject) or not standing.addresses(row)
        by_writer = any(t.low != "i" for t in mine) or (mine and (roles or not reported))
        claims = mine and standing.first_claim(row) is not None
        of_staff = first.low in _ACTING and not STAFF.isdisjoint(roles)
        if row.turns or (mine and phrase_start(first).low == "my") or by_writer or claims or of_staff:
            raise Doubt(reasons.NOT_THE_SUBJECT)
        gender = self._found.gender
        if any(name.sure and name.gender == gender and not name.title.low for name in self._subject.others):
            raise Doubt(reasons.SEVERAL_PEOPLE)
        if any(phrases.may_be_their_name(token) for token in row.prose if token.start < first.start):
            raise Doubt(reasons.UNSURE_NAME)
        nouns = (word.token for word in (*self._loose, *self._found.own) if word.token.low not in PRONOUNS)
        joined = any(phrase_start(noun).behind.low in ("and", "or") for noun in nouns)
        if joined or any(rival.distinct and rival.last.start < first.start for rival in self._rivals):
            raise Doubt(reasons.SEVERAL_PEOPLE)
