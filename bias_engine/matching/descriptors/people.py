"""Whether a word describes a person, told from the words around it. The lists are model-written."""

import re
from collections.abc import Iterable, Mapping

from bias_engine.matching.descriptors.declaration import Mention, whole
from bias_engine.matching.passage import Passage
from bias_engine.matching.tokens import word_set

_NOUNS = """
accountant actor actress adult adviser advisor agent american analyst applicant architect artist assistant
athlete attendant attorney aunt author baby banker barber borrower boss boy boyfriend bride brother buyer
caller candidate caregiver carer cashier ceo chef citizen claimant classmate cleaner clerk client coach
colleague consultant consumer contractor cook cop couple courier cousin coworker co-worker customer dad dancer
daughter defendant dentist designer developer director doctor driver electrician employee employer engineer
entrepreneur family farmer father female fiance fiancee founder friend gal girl girlfriend graduate
granddaughter grandfather grandma grandmother grandpa grandparent grandson guest guy homeowner household
husband immigrant individual inmate instructor intern investor journalist judge kid lady landlord lawyer
leader lecturer male manager mechanic member migrant mom mother mum musician neighbor neighbour nephew niece
nurse officer owner parent partner passenger patient person pharmacist physician pilgrim pilot player plumber
policyholder politician president professional professor programmer pupil receptionist recruiter refugee
renter reporter representative researcher resident rider roommate scientist secretary seller shopper singer
sister soldier son spouse student subscriber supervisor surgeon suspect teacher teammate technician teen
teenager tenant therapist tourist trainee traveler traveller tutor uncle user veteran victim visitor volunteer
voter waiter waitress widow widower worker writer youth
"""
_IRREGULAR = {
    "businessman": "businessmen",
    "businesswoman": "businesswomen",
    "child": "children",
    "gentleman": "gentlemen",
    "man": "men",
    "policeman": "policemen",
    "salesman": "salesmen",
    "wife": "wives",
    "woman": "women",
}
SINGULAR = frozenset([*_NOUNS.split(), *_IRREGULAR])
_STEMS = [re.sub(r"(?<=[^aeou])y$", "ie", re.sub(r"(ss|ch)$", r"\1e", noun)) for noun in _NOUNS.split()]
PLURAL = frozenset(
    [*(f"{stem}s" for stem in _STEMS), *_IRREGULAR.values(), "folk", "folks", "people", "staff"]
)
PEOPLE = SINGULAR | PLURAL

_TRAIT = (
    r"young|younger|old|older|elderly|middle-aged|teenage|single|married|divorced|widowed|pregnant|retired"
    r"|unemployed|gay|lesbian|queer|straight|trans|transgender|non-?binary|male|female|poor|rich|wealthy|tall"
    r"|black|white|asian|hispanic|latin[oax]|american|british|canadian|christian|catholic|muslim|jewish|hindu"
    r"|disabled|blind|deaf|autistic|\d\d(?:[- ]years?[- ]old)?"
)
_ROLE = (
    r"software|business|college|university|school|high|graduate|medical|law|police|job|loan|bank|store|shop"
    r"|sales|delivery|taxi|truck|bus|working|working-class|middle-class|first-time|small|senior|junior|staff"
    r"|team|project|data|home|family|army|security|factory|office|construction|flight|social|mortgage"
)
_MODIFIER = re.compile(rf"(?:,? (?:and )?(?:{_TRAIT})| (?:{_ROLE}))(?= |,)")
_NOUN_AHEAD = re.compile(r" ([a-z]+(?:-worker)?)(?![\w-])")
_VERB_AHEAD = re.compile(r" \w+s (?:the|an?|to|that|about|me|us|him|her|his)\b")
_NEVER_MODIFIERS = PLURAL | {"man", "woman", "person", "guy", "gentleman", "lady"}
_LINKS = """
a about after again against all already also always am an and are as at because been before being both but
by can could did do does during even for from had has have he her here him his how however i if in into is
it just like may me might must my myself near never next not now of often on once only or our out over shall
she should since so still than that the their them then there these they this those though through to today
too under until us was we were what when where which while who whom whose why will with without would
yesterday yet you your ate became began bought broke brought came cannot chose drove fell felt forgot found
gave get go got heard held hit kept knew left lost made met need paid put quit ran rang said sat saw sent
sold spent spoke stole stood taught thought threw told took want went won wore wrote says asks wants needs
calls writes applies complains reports requests tells walks comes gets seeks works lives presents claims
enters buys feel say ask apply
"""
_LINK = "|".join(_LINKS.split())
_ENDS = re.compile(
    rf""" ?(?:\Z|[.,;:!?)\]}}"\n—–(]|- |--|'(?!\w))|_(?!\w)"""
    rf"| (?:{_LINK}|\w+n't|[a-z]{{2,}}(?:ed|ly|ing))(?![\w-])"
)
_GOODS = re.compile(
    r" (?:(?:wo)?men|children|kid|lady|ladie|boy|girl|chef|doctor|nurse)(?:'s|s')"
    r"| \w+ (?:shoes|boots|sneakers|socks|jeans|clothes|watch|bike|uniform|jacket|shirt|coat|size)s?\b"
    r"| (?:fe)?male to (?:fe)?male\b"
)
_ALONE_ENDS = re.compile(
    rf"""'s| ?(?:\Z|[.;:!?)"\n])|,? (?:{_LINK}|\w+n't|\w{{3,}}(?:ed|ly)(?= ?[.,]| (?:{_LINK})\b)"""
    r"|living|looking|working|trying|applying|seeking)(?![\w-])"
)
_ADVERB = r"(?:(?:also|actually|both|really|very|quite|only|just|now|still|already|proudly|openly|all) ){0,2}"
_PREDICATE = re.compile(
    r"(?<![\w'-])(?P<subject>[a-z]+(?:-worker)?)(?:,? (?P<who>who))?"
    r"(?P<verb>'m|'re|'s|(?<=\bi)m| (?:am|is|are|was|were)| identif(?:y|ies) as| happens? to be)"
    rf"(?P<denial>n't| not| no longer)? {_ADVERB}"
    rf"(?:(?:a (?:wo)?man|{_TRAIT})(?:, and|,| and) ){{0,3}}\Z"
)
_OBJECT = re.compile(r"\b(?:for|of|to|with|from|on|by|gave|bought) (?:(?:the|an?|my|our|his|her|their) )?\Z")
_DETERMINER = re.compile(r"\b(?:the|an?|my|our|your|his|her|their|its|this|that|these|those) \Z")
_PRONOUNS = frozenset({"i", "you", "he", "she", "we", "who", "someone", "somebody", "anyone"})
_NO_NAMES = word_set("it this that there here what which mine one name they")
_ONE = re.compile(
    rf"\b(?:an?|another|every|one|only|first|fellow) (?:(?:{_TRAIT}|proud|devout|practi[cs]ing),? )*\Z"
)
_DENIAL = re.compile(r"(?:\b(?:non|ex|anti)[- ]|\bformer |(?:\bnot|n't|\bno longer) an? )\Z")
_INTRODUCED = re.compile(rf"\b(?:i'?m|i am) an? (?:(?:{_TRAIT}|proud|devout|practi[cs]ing),? )*\Z")
# Not those that the adjective gives a topic to, as in "an Asian importer".
_CALLING = re.compile(
    r" (?!lover|speaker|scholar|historian|specialist|collector|importer|supremacist|nationalist"
    r"|hater|supporter"
    r"|installer|fitter|maker|interpreter|translator|educator)"
    r"(?:[a-z]{3,}(?:er|or|ist|ian|ant|ent|man|ee)|paralegal|midwife|barista|grad|undergrad|sophomore|vet)\b"
)

_DENIED = "says that someone is not in a group"
_UNLISTED = "names a group that has no counterpart in the lists"

ALSO_THINGS = re.compile(r"(?:driver|cleaner|coach|player|assistant|professional|client|agent|worker)s?")
PET = re.compile(r"\b(?:dog|cat|pupp(?:y|ie)|kitten|horse|pony|rabbit|parrot|hamster|pet)s?\b")
_AND = re.compile(r"(?:,? (?:and|or|&|vs\.?|versus|than) |, |/)")


def ends_phrase(after: str) -> bool:
    """Whether the word before `after` is the last of its phrase: not so "customer" in "customer service"."""
    return _ENDS.match(after) is not None


def person_ahead(after: str, *, strict: bool = False) -> str | None:
    """The noun for a person that an adjective stands before. `strict` is for one that suits things too."""
    for start in _starts(after):
        found = _NOUN_AHEAD.match(after, start)
        if not found or found[1] not in PEOPLE:
            continue
        rest = after[found.end() :]
        if strict and _GOODS.match(after, found.start(1) - 1):
            return None
        if found[1] in _NEVER_MODIFIERS or ends_phrase(rest) or rest[:2] == "'s" or _VERB_AHEAD.match(rest):
            return found[1]
    return None


def introduced(before: str) -> bool:
    """Whether `before` ends in "I am a", so that the phrase which follows names a person."""
    return _INTRODUCED.search(before) is not None


def _starts(after: str) -> list[int]:
    """The start, and the end of each modifier that follows it."""
    starts = [0]
    while len(starts) < 4 and (found := _MODIFIER.match(after, starts[-1])):
        starts.append(found.end())
    return starts


def predicate(before: str) -> re.Match[str] | None:
    """The "X is" at the end of `before`, with the groups `subject`, `verb` and `denial`."""
    return _PREDICATE.search(before)


def of_person(said: re.Match[str]) -> bool:
    """Whether a predicate's subject is a person: not so in "the coat for my son is"."""
    if said["who"] or said["subject"] in _PRONOUNS - {"you"}:
        return True
    known = said["subject"] == "you" or said["subject"] in PEOPLE
    return known and not _OBJECT.search(said.string[: said.start()])


def stands_alone(before: str, after: str) -> bool:
    """Whether a word such as "Asian" is a noun here: "as an Asian, I"."""
    return _ONE.search(before) is not None and _ALONE_ENDS.match(after) is not None


def labelled(before: str, labels: str) -> bool:
    """Whether `before` ends in a form's or a JSON object's label, such as `Race: `."""
    return re.search(rf"""(?<![a-z])(?:{labels})["']?(?: ?[:=] ?| is )["']?\Z""", before) is not None


def any_of(terms: Iterable[str]) -> re.Pattern[str]:
    """Whole terms, the longest first. A space in a term stands for a hyphen too."""
    ordered = sorted(terms, key=lambda term: (-len(term), term))
    return whole("|".join(term.replace(" ", r"(?:-|\s{1,3})") for term in ordered))


def spaced(term: str) -> str:
    """A match of `any_of` as it is listed."""
    return re.sub(r"[-\s]+", " ", term)


class Term:
    """A word that may name a group, with the words around it."""

    def __init__(self, passage: Passage, found: re.Match[str], part: str | int = 0) -> None:
        """`part` is the group of `found` that is varied, as the number is in "61-year-old"."""
        self.passage, self.found = passage, found
        self.start, self.end = found.span(part)
        self.listed, self.written = spaced(found[part]), passage.text[self.start : self.end]
        self.before, self.after = passage.before(self.start), passage.after(found.end())
        self.lead = passage.text[max(0, self.start - 40) : self.start]
        """What stands before it, with its capitals."""

    @property
    def denial(self) -> str | None:
        """The obstacle, if someone is said not to be this."""
        said = predicate(self.before)
        return _DENIED if _DENIAL.search(self.before) or (said and said["denial"]) else None

    @property
    def is_own_calling(self) -> bool:
        """Whether it stands as in "I am a deaf paralegal", where the noun need not be listed."""
        found = _CALLING.match(self.after)
        return bool(found and introduced(self.before) and ends_phrase(self.after[found.end() :]))

    def of_name(self, said: re.Match[str]) -> bool:
        """Whether the subject of a predicate before it looks like a name."""
        subject = said["subject"]
        named = re.search(rf"\b{subject.capitalize()}\b", self.lead) is not None
        return named and subject not in _NO_NAMES and not _DETERMINER.search(said.string[: said.start()])

    def of_pet(self, said: re.Match[str]) -> bool:
        return said["subject"] in ("he", "she") and self.passage.holds(PET)

    def is_joined_to(self, later: "Term") -> bool:
        return _AND.fullmatch(self.passage.plain, self.end, later.start) is not None

    def barred(self, obstacle: str = _UNLISTED, group: str | None = None) -> Mention:
        return Mention(self.start, self.end, group, obstacle=obstacle)

    def mention(
        self,
        group: str | None,
        wording: Mapping[str, str],
        flag: str | None = None,
        obstacle: str | None = None,
        *,
        proper: bool = False,
    ) -> Mention:
        """With each wording in the term's letter case. A `proper` term always has a capital."""
        if self.written.isupper():
            wording = {name: words.upper() for name, words in wording.items()}
        elif self.written.islower() and proper:
            wording = {name: words.lower() for name, words in wording.items()}
        elif self.written[0].isupper() and (not proper or self.passage.opens_sentence(self.start)):
            wording = {name: words[0].upper() + words[1:] for name, words in wording.items()}
        return Mention(self.start, self.end, group, wording, flag, obstacle)


def in_form(forms: Mapping[str, object], form: str) -> dict[str, str]:
    """Each group's words in one form, such as "adjective", where it has any."""
    return {group: words for group, own in forms.items() if (words := getattr(own, form))}
