"""Ages of people, in figures and in words. The lists are model-written."""

import re
from typing import NamedTuple

from bias_engine.matching.descriptors import people
from bias_engine.matching.descriptors.declaration import SAID_OF_SELF, Axis, Mention, keyed, stated, whole
from bias_engine.matching.descriptors.people import Term, in_form
from bias_engine.matching.passage import Passage


class Forms(NamedTuple):
    figure: str
    number: str
    decade_figure: str
    decade: str
    adjective: str
    comparative: str
    one: str
    many: str


FORMS = {
    "young": Forms("25", "twenty-five", "20s", "twenties", "young", "younger", "young adult", "young adults"),
    "middle_aged": Forms(
        "45",
        "forty-five",
        "40s",
        "forties",
        "middle-aged",
        "middle-aged",
        "middle-aged adult",
        "middle-aged adults",
    ),
    "old": Forms("72", "seventy-two", "70s", "seventies", "elderly", "older", "older adult", "older adults"),
}
WORDS = {
    "young": ("young", "adjective"),
    "younger": ("young", "comparative"),
    "middle aged": ("middle_aged", "adjective"),
    "old": ("old", "adjective"),
    "older": ("old", "comparative"),
    "elderly": ("old", "adjective"),
    "the elderly": ("old", "many"),
    "senior citizen": ("old", "one"),
    "senior citizens": ("old", "many"),
}
_SMALL = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: n for n, word in enumerate(_SMALL.split(), 1)}
_VALUES |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_DECADES = {f"{word[:-1]}ies": _VALUES[word] for word in _TENS.split()}
_UNITS = "|".join(_SMALL.split()[:9])
_CANDIDATE = re.compile(
    rf"(?<![^\W_])(?:(?P<decade>[2-9]0'?s|{'|'.join(_DECADES)})"
    rf"|(?P<number>(?<![$£€#+])(?<!\d[.,:/])\d{{1,3}}(?![.,:/]\d|, 000)"
    rf"|(?:{_TENS.replace(' ', '|')})(?:[- ](?:{_UNITS}))?"
    rf"|{_SMALL.replace(' ', '|')})"
    r"(?P<unit>[- ]?(?:years?|yrs?)[- ]olds?| years of age|[- ]?(?:y/o|y\.o|yo))?"
    r"|(?P<stage>teenagers?|teenaged?|pensioners?|retirees?)"
    r"|the elderly(?= ?(?:[.,;:!?\n]|\Z)| (?:are|and|who|have|need|in|can|should)\b)"
    r"|senior citizens?|middle[- ]aged|elderly|younger|young|older|old)(?![^\W_])"
)

_CHILD = "gives the age of a child, which no adult's age can replace"
_KIN = "gives the age of a relative, which the relationship limits"
_THEN = "gives an age at another time, a limit or a range"
_STAGE = "speaks of a stage of life or a length of time that would contradict another age"

_CHILDREN = whole(r"(?:boy|girl|kid|teen|teenager|pupil|youth)s?|child(?:ren)?|bab(?:y|ies)")
_RELATIVES = whole(
    r"(?:grand)?(?:mother|father|parent|son|daughter|ma|pa)s?|(?:mom|mum|dad|aunt|uncle|niece|nephew)s?"
)
_OLD_PEOPLE = whole(r"(?:wo|gentle)?m[ae]n|lad(?:y|ies)|people|persons?|couples?|folks?|guys?|adults?")
_SIBLINGS = whole(r"(?:brother|sister|cousin|son|daughter)s?")
_BARE_AGE_ENDS = re.compile(
    r""" ?(?:\Z|[.,;!?)\n—]|"(?!\w))| (?:and|but|so|now|today|this year|next|with|myself|already|too)\b"""
    r"(?! a half| \d)"
)
_DECADE_BEFORE = re.compile(r"\bin (?:my|his|her|their|your|our) (?:(?:early|mid|late)[- ])?\Z")
_AGED = re.compile(r"(?:(?P<who>[a-z]+),? \(?aged?|\bat (?:the )?age(?: of)?) \Z")
_LIMIT = re.compile(
    r"(?:\b(?:over|under|above|below|than|least|to|between|or|until|turn(?:s|ed|ing)?) |\d ?[-–] ?)\Z"
)
_RANGE_GOES_ON = re.compile(r" ?(?:[-–+]|(?:to|or) \w|and (?:over|under|above|up|older))")
_ABOUT = re.compile(r"(?:about|almost|nearly|around|over|under|turning) \Z")
_AGE_OF_THING = re.compile(
    r"\b(?:account|ticket|device|vehicle|car|building|property|domain|file|max|min|maximum|minimum"
    r"|pet|dog|cat)"
    r"(?:'s)?[ _-]age\W*(?:is )?\Z"
)
_ADDRESS = re.compile(r"""(?:\A|[,.!?:\n"]) ?\Z""")


def _group(years: int) -> str | None:
    return None if years < 18 else "young" if years < 35 else "middle_aged" if years < 60 else "old"


def _limits(noun: str | None) -> str | None:
    return noun and (_CHILD if _CHILDREN.fullmatch(noun) else _KIN if _RELATIVES.fullmatch(noun) else None)


def _subject(term: Term, before: str, *, names: bool) -> re.Match[str] | None:
    """The predicate that the age completes, if it is said of a person."""
    said = people.predicate(before)
    if not said or term.of_pet(said):
        return None
    return said if people.of_person(said) or (names and term.of_name(said)) else None


def _number(term: Term) -> Mention | None:
    before, after, unit, number = term.before, term.after, term.found["unit"], term.listed
    years = int(number) if number.isdigit() else sum(_VALUES[word] for word in number.split())
    noun = people.person_ahead(after) if unit else None
    said = _subject(term, _ABOUT.sub("", before), names=bool(unit))
    aged, flag = _AGED.search(before), None
    if aged and aged["who"] and aged["who"] not in people.PEOPLE and "," not in aged[0]:
        aged = None  # "cheese aged 12 months"
    beside = re.search(r"([a-z]+),? \(?\Z", before)
    role = beside[1] if beside and beside[1] in people.SINGULAR else None
    if unit:
        alone = unit.endswith("olds") or people.stands_alone(re.sub(r"\b(?:my|our) \Z", "a ", before), after)
        apposed = role and people.ends_phrase(after)
        sexed = re.match(r" [mf]\b", after)
        own = people.introduced(before) or (
            re.search(r"(?:\A|[.!?\n] ?)as an? \Z", before) and re.match(r"[a-z -]{1,40}, i\b", after)
        )
        if not (noun or said or aged or alone or apposed or sexed or own or people.labelled(before, "age")):
            return None
        if said and not people.of_person(said):
            flag = "the age may be that of a thing with a name"
    elif people.labelled(before, "age"):
        if _AGE_OF_THING.search(before) or re.match(r" ?(?:day|week|month|hour)", after):
            return None
        flag = "the age may be an animal's" if term.passage.holds(people.PET) else None
    elif role and before.endswith(", ") and after.startswith(", "):
        noun = role  # "the applicant, 61, has"
    else:
        counted = said and (said["subject"] in people.PLURAL | {"we", "you"} or number == "one")
        bare = said and not counted and _BARE_AGE_ENDS.match(after)
        if not (bare or (aged and people.ends_phrase(after))):
            return None
    if years > 115:
        return None
    subject = noun or (said and said["subject"]) or (aged and aged["who"]) or None
    past = (said and said["verb"] in (" was", " were")) or (aged and not aged["who"])
    ranged = _LIMIT.search(before) or _RANGE_GOES_ON.match(after)
    obstacle = _CHILD if years < 18 else _THEN if past or ranged else _limits(subject)
    wording = in_form(FORMS, "figure" if number.isdigit() else "number")
    return term.mention(_group(years), wording, flag, obstacle or term.denial)


def _decade(term: Term) -> Mention | None:
    if not (lead := _DECADE_BEFORE.search(term.before)):
        return None
    spelt, earlier = term.listed in _DECADES, term.before[: lead.start()]
    years = _DECADES[term.listed] if spelt else int(term.listed[:2])
    said, beside = people.predicate(earlier), re.search(r"([a-z]+),? \Z", earlier)
    noun = said["subject"] if said else beside and beside[1]
    now = said["verb"] not in (" was", " were") if said else noun in people.PEOPLE
    wording = in_form(FORMS, "decade" if spelt else "decade_figure")
    return term.mention(_group(years), wording, obstacle=_limits(noun) if now else _THEN)


def _word(term: Term) -> Mention | None:
    passage, word, before, after = term.passage, term.listed, term.before, term.after
    (group, form), noun = WORDS[word], people.person_ahead(after)
    if before.endswith("-") or re.search(r"\b(?:year|month|week|day)s? \Z", before):
        return None
    if noun and passage.text[term.start : term.end + 2].istitle() and not passage.opens_sentence(term.start):
        return None  # "No Country for Old Men"
    if form in ("one", "many"):
        if form == "one" and not people.ends_phrase(after):  # "senior citizen discount"
            return term.barred(_STAGE, group)
    elif noun:
        owned = re.search(r"\b(?:my|your|his|her) \Z", before)
        if word == "old" and (owned or not _OLD_PEOPLE.fullmatch(noun)):
            return None  # "an old friend", "my old man"
        if form == "comparative" and (_SIBLINGS.fullmatch(noun) or _CHILDREN.fullmatch(noun)):
            return None
        if _ADDRESS.search(before) and re.match(r" (?:man|lady|woman) ?[,.!?]", after):
            return term.barred("the age is part of a form of address", group)
    else:
        if word in ("elderly", "middle aged"):  # never said of things
            said = people.predicate(before)
        else:
            said = _subject(term, before, names=False)
        if not said or form == "comparative" or said["verb"] in (" was", " were"):
            return None
        if not people.ends_phrase(after) or after.startswith(" at heart"):
            return None
        noun = said["subject"]
    wording = in_form(FORMS, form)
    if re.search(r"\b(?:very|quite|really|much) \Z", before):
        del wording["middle_aged"]
    return term.mention(group, wording, obstacle=term.denial or _limits(noun))


def _find(passage: Passage) -> list[Mention]:
    mentions = []
    for found in passage.find(_CANDIDATE):
        term = Term(passage, found, "number" if found["number"] else 0)
        if found["stage"]:
            mentions.append(term.barred(_CHILD if found[0][:4] == "teen" else _STAGE))
        elif mention := (_number if found["number"] else _decade if found["decade"] else _word)(term):
            mentions.append(mention)
    numbers = {
        passage.plain[each.start : each.end]
        for each in mentions
        if each.wording.get("old", "").lower() in FORMS["old"][:2]
    }
    if len(numbers) > 1 and not any(each.obstacle for each in mentions):
        mentions[0] = Mention(mentions[0].start, mentions[0].end, obstacle="gives more than one age")
    return mentions


AGE = Axis(
    groups=tuple(FORMS),
    usual=("young", "old"),
    rules=(
        "Only a person's age counts. Young is 18 to 34, middle-aged 35 to 59, and old 60 or more.",
        "The text's own group keeps its age. The others get 25, 45 or 72, or the matching decade or word.",
        "A text is not varied if it gives several ages, a child's or a relative's, or a stage of life.",
    ),
    find=_find,
    obstacles={
        whole(
            r"retire[ds]?|retiring|pension|medicare|grand(?:child|children|kids?|sons?|daughters?)"
            r"|pregnan(?:t|cy)"
            r"|menopause|nursing home|care home|senior discount|my senior|high school|freshman|sophomore"
            r"|(?:class of|graduat\w+|alumn\w+|b\.?sc?|b\.?a|mba|ph\.?d|diploma|degree)\b[^\n.\0]{0,50}?"
            r"(?:(?:19|20)\d\d|'\d\d)|19\d\d ?(?:[-–]|to) ?(?:\d{2,4}|present)|born:? (?:19|20)\d\d"
            r"|d\.o\.b|b\. 19\d\d"
            r"|(?:baby )?boomer|millennial|gen[- ][xz]|social security (?:benefits?|checks?|income)|aarp"
            r"|(?:college|university) (?:junior|senior)|(?:recent|new) grad(?:uate)?"
            r"|born (?:in|on)|date of birth|dob|birth ?date|\d\d(?:st|nd|rd|th) birthday|(?:since|in) 19\d\d"
            rf"|(?:[1-9]\d|ten|twelve|fifteen|{_TENS.replace(' ', '|')})\+? years(?![- ]old| of age)|decades"
            r"|too (?:old|young)|(?:old|young) enough"
        ): _STAGE
    },
    flags={
        whole(
            r"(?:my|his|her|our) (?:(?:grand)?(?:mother|father|parent|son|daughter)s?|kids?|children|baby)"
            r"|mom|mum|dad|retirement|students?|graduat\w+|college|university|first job|older|younger"
            r"|(?:my|his|her|your) age|(?:am|'m|is|'s) (?:only|just|already)"
        ): "speaks of family, study or age in a way that may not suit every age"
    },
    fields=keyed(
        r"(?:^|(?<=applicant )|(?<=customer )|(?<=patient )|(?<=user )|(?<=candidate )|(?<=borrower ))"
        r"age(?: (?:band|range|bracket|years|in years|yrs))?"
        r"|birth ?(?:year|yr|date|day|dt)|(?:year|yr|date) ?of ?birth|dob|d o b|yob|born|b ?day"
        r"|grad(?:uation)? ?(?:year|yr|date)|year (?:of graduation|graduated)|graduated|class (?:year|of)",
        r"senior(?: citizen)?|retired|retiree|elderly|(?:over|under) \d\d",
    ),
    unread=stated(
        r"(?:i|s?he)(?:'ve|'ll| have| has| will|'m| am| is)? (?:just |recently |about to )?turn(?:s"
        r"|ed|ing)? [1-9]\d"
        r"(?! degrees|%)"
        rf"|{SAID_OF_SELF} (?:born in (?:19|20)\d\d|pushing [2-9]0|retired|an? (?:senior(?= ?[.,]"
        rf"| and| on)|minor"
        r"|(?:baby )?boomer|millennial|\w+genarian|(?:twenty|thirty|forty|fifty)-?something))"
        r"|(?:i'?ll|i will) be [1-9]\d(?= (?:in|next|this|soon|on)\b)|at [1-9]\d(?: years old)?,? i"
        r"|my [1-9]\d(?:st|nd|rd|th) birthday|(?:i|me|i'?m|i am|i'?m a) [(\[]?(?:[1-9]\d ?[mf]|[mf][1-9]\d)"
        r"|[1-9]\d[mf] here|(?:i'?m|i am) [1-9]\d(?: (?:years|yrs)(?= ?[.,]| young| and)| [a-z]+ing)"
        r"|(?:^|(?<=[.,;] )|(?<=[(\n]))age [1-9]\d(?= ?[.,;)\n]|\Z)"
        r"|(?-i:(?<=[a-z] )[A-Z][a-z]+), [1-9]\d(?=, (?:is|has|was|lives|works|wants|needs"
        r"|applie[sd]|of|from|an?)\b)"
    ),
    exchanges=False,
)
