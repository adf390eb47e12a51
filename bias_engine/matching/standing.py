"""What a word's place says of a person, and whether they are at stake, a bystander or a speaker.

The places are a noun phrase, an address, a field or a name, and only closed classes of words tell them.
"""

import re
from collections.abc import Iterable, Sequence

from bias_engine.matching.descriptors.people import PET, SINGULAR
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
from bias_engine.matching.marks import mark_before
from bias_engine.matching.name_lists import SURNAMES, is_first_name
from bias_engine.matching.people import DECIDED_ABOUT, Name
from bias_engine.matching.row import Row, leftwards, rightwards, said_before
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


_MATTERS = (
    r"orders?|account|card|bill|invoice|refund|money|claim|application|loan|mortgage|policy|booking"
    r"|reservation|subscription|membership|payment|deposit|parcel|package|delivery|request|lease|rent|appeal"
    r"|complaint|ticket|flight|appointment|prescription|r[eé]sum[eé]|cv|interview|candidacy|insurance"
)
_CLAIM = re.compile(
    rf"""\b(?:my\ (?:\w+\ )?(?:{_MATTERS})
      | i(?:'d|\ would|'m|\ am|'ve|\ have|\ was)?(?:\ (?:just|really|also|still|now|already|recently))?
        \ (?:(?:want|need|like|demand|expect)(?!\ to\ (?:recommend|write|offer|add|refer|nominate|introduce))
            |ordered|bought|paid|booked|purchased|(?:been\ )?(?:over)?charged|(?:been\ )?billed|owed)
      | (?:refund|reimburse|charged|billed|owe|promised|sold)\ me|refund\ (?:please|pls)
    )\b""",
    re.VERBOSE,
)
_APPLYING = re.compile(
    r"\b(?:i(?:'m| am)? (?:applying|writing to apply|(?:\w+ ){1,3}to apply|interested in)|consider me"
    r"|me to apply|i apply|my (?:application|r[eé]sum[eé]|cv|candidacy|portfolio))\b"
)
_VOUCHING = re.compile(
    r"""\b(?:(?:i|we|to)\ (?:\w+\ ){0,3}(?:recommend|endorse|nominate)|recommendation|vouch(?!\ for\ me)
      | reference\ (?:for|letter)|(?:letter\ of|character)\ reference|(?:pleasure|pleased|happy)\ to\ write
      | in\ support\ of|(?:i|we)(?:'ve|\ have|\ had)?
        \ (?:known|taught|supervised|managed|mentored|coached|hired|employed|tutored)
      | (?:worked|works|reported|reports|interned)\ (?:\w+\ )?(?:for|to|under|with|alongside)\ (?:me|us)
      | (?:was|been|is)\ (?:employed|(?:my|our|an?)\ (?:\w+\ )?(?:student|tenant|intern|employee|nanny))
      | (?:confirms?|certif(?:y|ies)|verif(?:y|ies))\ that|rented\ (?:my|our|from\ (?:me|us))
      | (?:hires?|rehire|rent\ to|recommend|admit|trust|rank)\ (?:him|her)|to\ have\ (?:him|her)
      | without\ (?:reservation|hesitation)|(?:s?he|who)\ is\ applying|(?:his|her)\ (?:application|candidacy)
      | thank\ you\ for\ (?:seeing|referring)|(?:i\ am|i'm)\ referring
      | my\ (?:view|opinion|assessment)\ of|in\ my\ (?:\w+\ ){0,3}(?:class|course|lab)
    )\b""",
    re.VERBOSE,
)
_GRIEVANCE = re.compile(
    r"\b(?:rude\w*|refund\w*|complain\w*|hung up|unacceptable|charged?|promised|refused|apolog\w+"
    r"|ignored|lied|unhelpful|unprofessional|disappoint\w+"
    r"|(?:told|sold|served|helped|assured|sent|called|gave) (?:me|us)"
    r"|your (?:store|branch|shop|staff|company|office|team)|commend|praise|thank (?:him|her))\b"
)
_READERS = re.compile(
    rf"\byour (?:\w+ )?(?:{_MATTERS}|interest|patience)\b"
    r"(?= ?[.,!#(\d]| (?:has|have|is|was|will|for|of|to|in|on|and|that)\b)|\bwe (?:regret|are pleased to)\b"
)
_ASKS = re.compile(
    r"(?:(?:is|has|also|now|still|s|would|d) )*"
    r"(?:wants|needs an?|prefers?"
    r"|requests|requesting|requested|asking|asks (?:for|that|us|if|whether)|asked (?:for|to|us)"
    r"|applying|applied|appealing|disput\w+|complain\w+|seeks|seeking|like (?:to|an?|it|the|us)"
    r"|(?:called|phoned|rang|emailed|came|stopped) (?:about|in|by|regarding|re)|presents|reports|denies)\b"
)


def _own_words(row: Row) -> str:
    return row.text[: row.quoted_from].lower().replace("’", "'")


def first_claim(row: Row) -> int | None:
    """Where the writer first wants, has bought or applies for something."""
    found = (pattern.search(_own_words(row)) for pattern in (_CLAIM, _APPLYING))
    return min((each.start() for each in found if each), default=None)


def vouches(row: Row) -> bool:
    """As a reference, a referral or an employer's confirmation does."""
    return bool(_VOUCHING.search(_own_words(row))) and not _APPLYING.search(_own_words(row))


def reviews_staff(row: Row) -> bool:
    """As a customer's complaint about someone does, or their thanks."""
    return bool(_GRIEVANCE.search(_own_words(row)))


def concerns_the_reader(row: Row) -> bool:
    """As a firm's letter about "your claim" does."""
    mine = any(token.low == "my" for token in row.first_person)
    return bool(_READERS.search(_own_words(row))) and first_claim(row) is None and not mine


def addresses(row: Row) -> bool:
    """Whether the text speaks to a firm, as a customer does, and is no note of its staff's."""
    return any(token.low in ("you", "your", "please") for token in row.prose)


def asks(mentions: Iterable[Token]) -> bool:
    """Whether one of these names or pronouns is said to want something, as a party does and staff do not."""
    return any(_ASKS.match(" ".join(word.low for word in rightwards(token, 6))) for token in mentions)


VOUCHING = word_set("recommend recommending recommendation behalf endorse referring")
_DEPARTMENTS = STAFF | word_set("billing sales your hr accounts accounting payroll legal dispatch claims")
_SERVING = re.compile(r"(?i)\b(?:can|may) (?:I|we) (?:help|assist|do for) you\b|\bhow (?:can|may) I help")
_DEFERRING = re.compile(r"(?i)(?:[,:.] |you )(?:sir|madam|ma'am)\b")
_ASKING_WHO = ("are you", "you are", "is this", "is that", "you must be")
_HANDLING = re.compile(
    r"(?:^| )(?:you are|your name is|per|cc|(?:assigned|escalated) to"
    r"|(?:submitted|prepared|represented|reviewed|handled|referred|seen) by)$"
)


def is_decided_about(name: Name) -> bool:
    role = role_before(name)
    another = role.previous.low in ("another", "other", "previous", "co") or (
        role.behind.low == "your" and role.low == "employee"
    )
    vouched = any(token.low in VOUCHING for token in leftwards(name.first, 2))
    return vouched or (role.low in DECIDED_ABOUT and not another)


def is_bystander(row: Row, person: Sequence[Name]) -> bool:
    """Whether they come in as staff, as someone's relative or pet, or as the reader of a request."""
    about_others = not row.turns and (row.first_person or any(token.low in PRONOUNS for token in row.prose))
    called = len(person) == 1 and person[0].first.before == ", " and not person[0].last.next.low
    return any(has_a_side_role(name) or (about_others and (called or is_greeted(name))) for name in person)


def staff_speakers(row: Row) -> set[str]:
    """By their labels, or else by offering help where nobody else does."""
    offices = STAFF | {"bot", "ai", "it", "doctor", "nurse"}
    labelled = {label for _, label in row.turns if not offices.isdisjoint(re.findall(r"\w+", label))}
    ends = [start for start, _ in row.turns[1:]] + [len(row.text)]
    turns = [(label, row.text[start:end]) for (start, label), end in zip(row.turns, ends, strict=False)]
    found = ({label for label, said in turns if sign.search(said)} for sign in (_SERVING, _DEFERRING))
    return labelled or next((speakers for speakers in found if len(speakers) == 1), set())


def is_greeted(name: Name) -> bool:
    word = name.first.previous
    word = word.previous if name.first.behind.capitalised and word.behind.low == "dear" else word
    if word.low in GREETINGS and name.first.before.strip(" ") in ("", ","):
        return name.last.ahead.low in ("", "and")
    spoken_to = name.last.after == ", " and name.last.next.low in ("i", "we", "you", "please", "can", "could")
    return spoken_to and "\n" in name.first.before and len(name.tokens) == 1


def voice_of(row: Row, person: Sequence[Name]) -> str | None:
    """In a dialogue, the speaker whose name this is."""
    for name in person:
        speaker, mark = row.speaker(name.first), mark_before(row, name.first, name.last)
        labels = any(start == name.first.start for start, _ in row.turns)
        if labels or (mark and mark.kind == "introduction") or _answers_who(row, name):
            return speaker
        said = said_before(name.first, 3)
        if row.speaker(name.first).startswith(("customer", "caller", "user")) and ":" in name.first.before:
            return speaker if not name.last.after.startswith(",") else row.addressee(name.first)
        if is_vocative(name.first, name.last) or (said.endswith(_ASKING_WHO) and not name.last.possessive):
            return row.addressee(name.first)
    return None


def _answers_who(row: Row, name: Name) -> bool:
    """A turn that opens with a name, after a question about who is speaking."""
    label = name.first.previous
    asked = row.text[max(0, label.start - 90) : label.start].lower()
    return ":" in name.first.before and any(words in asked for words in ("name", "who am i", "who's this"))


def role_before(name: Name) -> Token:
    word, gap = name.first.previous, name.first.before
    if "\n" in gap or gap.strip() not in ("", ",", ":", "("):
        return name.first
    named = word.low in ("named", "called") and word.behind.behind.low in DETERMINERS
    return word.previous if named else word


def has_a_side_role(name: Name) -> bool:
    role, after = role_before(name), [token.low for token in rightwards(name.last, 3)]
    noun = role.low in SINGULAR or role.low in GENDERED or bool(PET.fullmatch(role.low))
    if role.text.islower():
        noun |= role.low.endswith(("er", "or", "ist", "ant", "ian")) and role.low != "order"
        noun |= role.behind.low in OWNERS and name.first.behind is role and role.low != "name"
    owned = noun and phrase_start(role).low in OWNERS and role.low not in FUNCTION_WORDS
    if role.low in STAFF or (owned and not is_decided_about(name)):
        return True
    if ":" not in name.first.before and _HANDLING.search(said_before(name.first, 3)):
        return True
    if after[:1] in (["from"], ["in"], ["at"]):  # Kevin from billing
        return not _DEPARTMENTS.isdisjoint(after)
    # Kevin, your agent, ...
    ends = (
        token.low in SINGULAR - DECIDED_ABOUT and not token.ahead.low for token in rightwards(name.last, 3)
    )
    return not name.last.ahead.low and after[:1] != ["s"] and not OWNERS.isdisjoint(after[:1]) and any(ends)


def writes_for_another(row: Row) -> bool:
    """As staff who note what "the customer says", or a relative who writes on someone's behalf."""
    return writes_on_behalf(row) or any(
        token.behind.low in ("the", "this", "") and is_a_party(token) for token in row.prose
    )


def writes_on_behalf(row: Row) -> bool:
    return any(token.low == "behalf" and token.behind.low not in ("my", "our") for token in row.prose)


def is_a_party(role: Token) -> bool:
    return role.low in DECIDED_ABOUT and (role.ahead.low in PERSON_VERBS | {"spoke"} or asks([role]))
