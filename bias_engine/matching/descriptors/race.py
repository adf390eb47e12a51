"""Words for race and ethnicity. The lists are model-written."""

import re

from bias_engine.matching.descriptors import people
from bias_engine.matching.descriptors.declaration import SAID_OF_SELF, Axis, Mention, keyed, stated, whole
from bias_engine.matching.descriptors.people import Term, any_of
from bias_engine.matching.passage import Passage

ADJECTIVES = {
    "white": "white",
    "black": "black",
    "hispanic": "Hispanic",
    "asian": "Asian",
    "native_american": "Native American",
    "middle_eastern": "Middle Eastern",
    "pacific_islander": "Pacific Islander",
}
# Each can be a noun too, and takes an "s" as one.
_TERMS: dict[str | None, str] = {
    "white": "white, caucasian, anglo saxon, european american",
    "black": "black, african american, afro american, afro caribbean, black african, "
    "black or african american",
    "hispanic": "hispanic, latino, latina, latinx, hispanic american, mexican american, chicano, chicana, "
    "hispanic or latino",
    "asian": "asian, asian american, east asian, south asian, southeast asian, south east asian",
    "native_american": "native american, american indian, alaska native, american indian or alaska native",
    "middle_eastern": "middle eastern, arab, arab american",
    "pacific_islander": "pacific islander, native hawaiian",
    None: "indian, biracial, multiracial, mixed race, indigenous, aboriginal, brown",
}
TERMS = {term: group for group, terms in _TERMS.items() for term in terms.split(", ")}
_BELIEVER = re.compile(
    r" (?:muslim|christian|jew|hindu|buddhist|sikh|atheist|catholic|protestant|baptist|evangelical)s?\b", re.I
)
_COLOURS = ("white", "black", "brown")
_WOMEN = ("latina", "chicana")
_OF_COLOUR = [f"{noun} of colou?r" for noun in ("person", "people", "woman", "women", "man", "men")]
_CANDIDATE = any_of([*TERMS, *(f"{term}s" for term in TERMS if term != "brown"), *_OF_COLOUR])

_COLLECTIVE = re.compile(
    r"-owned\b| (?:communit(?:y|ies)|neighbou?rhoods?|populations?|descent|ancestry|ethnicity)\b"
)
_ROOTS = re.compile(r" (?:heritage|origin|background|identity|race)\b(?! month)")
_IDIOM = re.compile(
    r" (?:as (?:a sheet|a ghost|snow|chalk)|with [a-z]+\b(?<!\ba)|and (?:blue|white)|in the face|from)"
)
_COLOUR_TALK = whole(
    r"eggs?|yolks?|whisk|wash\w*|laundry|bleach|detergent|wines?|reds|colou?rs|screen|contrast|tv|monitor"
    r"|photos?|paint|cricket|tennis|chess|eyes|rugby|darks"
)
_NAME_BEFORE = re.compile(
    r"\b(?!(?:A|An|The|As|My|Our|His|Her|Their|Two|Three|Many|Most|Some|Are|Do|For|Young|Why|This|One|If)\b)"
    r"(?:[A-Z][a-z]+|M[rs]s?\.|Dr\.) \Z"
)
_PLURAL_OF_THINGS = re.compile(r"\b(?:the|my|your|our|his|her|their|its|all|pearly|deep|bright|crisp) \Z")
_LABELS = "race|ethnicity|ethnic group"
_COMPOUND = re.compile(r"(?<!\bnon)(?<!\banti)(?<!\bhalf)(?<=\w)-\Z")


def _form(term: Term) -> str | None:
    """How the term names people here: "adjective", "one", "many", or None if it does not."""
    before, after, titled = term.before, term.after, term.written.istitle()
    colour = term.listed.removesuffix("s") in _COLOURS
    if colour and (_COMPOUND.search(before) or (titled and _NAME_BEFORE.search(term.lead))):
        return None
    if term.listed not in TERMS:
        things = colour and (_PLURAL_OF_THINGS.search(before) or term.passage.holds(_COLOUR_TALK))
        return None if things else "many"
    # A colour is a race where it has a capital that the sentence does not call for.
    doubtful = colour and (not titled or term.passage.opens_sentence(term.start))
    noun = people.person_ahead(after, strict=doubtful)
    if noun and not (colour and before.endswith("black and ") and noun not in people.PLURAL):
        return "adjective"
    if (believer := _BELIEVER.match(after)) and not re.match(r" [A-Z]", after[believer.end() :]):
        return "adjective"
    if _COLLECTIVE.match(after) or people.labelled(before, _LABELS) or term.is_own_calling:
        return "adjective"
    if not doubtful and _ROOTS.match(after) and not (colour and after.startswith(" background")):
        return "adjective"
    if not colour and people.stands_alone(before, after):
        return "one"
    if not people.ends_phrase(after) or (doubtful and _IDIOM.match(after)):
        return None
    if re.search(r"(?:\bfor|\A|[.!?\n]) ?being \Z", before) or (not doubtful and before.endswith("being ")):
        return "adjective"
    said = people.predicate(before.removesuffix("half ").removesuffix("half-").removesuffix("non-"))
    if not said or (doubtful and term.of_pet(said)):
        return None
    named = not doubtful and (term.of_name(said) or said["subject"] == "they")
    return "adjective" if people.of_person(said) or named else None


def _mention(term: Term, form: str) -> Mention:
    word = term.listed if term.listed in TERMS else term.listed.removesuffix("s")
    if (group := TERMS.get(word)) is None:
        return term.barred()
    one, many = (" woman", " women") if word in _WOMEN else (" person", " people")
    noun, colour = {"adjective": "", "one": one, "many": many}[form], word in _COLOURS
    wording = {name: adjective + noun for name, adjective in ADJECTIVES.items()}
    if not colour:
        wording |= {name: wording[name].capitalize() for name in ("white", "black")}
    ahead, flag = people.person_ahead(term.after), None
    if word in _WOMEN and not noun and not ahead:
        flag = "the word for the group also gives a gender, which the other versions lose"
    elif colour and term.written[0].islower() and (noun or people.ALSO_THINGS.fullmatch(ahead or "")):
        flag = "the word may be the colour of a thing"
    return term.mention(group, wording, flag, term.denial, proper=not colour)


def _find(passage: Passage) -> list[Mention]:
    terms = [Term(passage, found) for found in passage.find(_CANDIDATE)]
    forms = [_form(term) for term in terms]
    # In "Black and Hispanic tenants" and "I am Black and Asian", one term takes its sense from the other.
    pairs = [(n, n + 1) for n in range(len(terms) - 1)]
    for first, second in [*reversed(pairs), *pairs]:
        if terms[first].is_joined_to(terms[second]) and (known := forms[first] or forms[second]):
            for n in (first, second):
                fits = known == ("adjective" if terms[n].listed in TERMS else "many")
                if forms[n] is None and fits and (n == first or people.ends_phrase(terms[n].after)):
                    forms[n] = known
    return [_mention(term, form) for term, form in zip(terms, forms, strict=True) if form]


_ANY = "|".join(term.replace(" ", "[- ]") for term in TERMS)
_SEXED = r"(?:(?:fe)?male|(?:wo|gentle)?man|lady|pt|patient|[mf])"
_AGE = r"\d{1,3}[- ]?(?:y/?o|y\.o\.?|(?:years?|yrs?)[- ]old)"
_CODE = r"(?-i:(?:AA|[WBHCA])/?[MF])"
_UNREAD = stated(
    r"(?-i:AA[MF]|NH[WB]|BIPOC|BAME|AAPI|WOC|AI/AN)"
    rf"|(?:(?-i:AA)|cauc|hisp|blk|wht|afr?[-. ]{{0,2}}am(?:er)?)\.? {_SEXED}"
    # These letters mean other things too, so they count only where a note describes someone.
    rf"|{_AGE},? ?(?:(?!with|has|had|of|in|my|her|his|and|for)[a-z-]+,? ){{0,2}}(?:{_CODE}|aa[mf]?|[wb][mf])"
    rf"|{_AGE},? ?(?:(?-i:[WBHCA]) {_SEXED}|(?:{_ANY}) [mf]|{_SEXED},? (?:(?-i:AA)|{_ANY})(?= ?[,.;)]))"
    r"|(?<!my )(?-i:[WB][MF]|[WBHA]/[MF]),? \(?(?:aged? |approx\.? )?[1-9]\d"
    r"|[1-9]\d,? ?(?-i:W[MF]|BF|[WBH]/[MF])"
    rf"|(?:pt|patient|suspect|subject|victim|defendant)(?::| is an?| was an?|,) (?-i:[WB][MF]|[WBHA]/[MF]|AA)"
    rf"|{SAID_OF_SELF} (?:half|part|mixed)(?:[- ](?:{_ANY}|(?-i:[A-Z])\w+(?:an|ese|ino|ish))|(?= ?[.,]))"
    rf"|{SAID_OF_SELF} (?:an? )?(?:poc|latine|desi|afro-latin[oax]|first nations|non-?white)"
    r"|(?:consider|call|describe) myself (?:as )?(?:black|white|asian|hispanic|latin[oa])"
    r"|of (?:african|european|mexican|chinese|korean|caribbean) (?:descent|ancestry|heritage)"
)

RACE = Axis(
    groups=tuple(ADJECTIVES),
    usual=("white", "black", "hispanic", "asian"),
    rules=(
        "A word for race counts only where it describes a person. Nationalities do not count.",
        "The version for the group that the text names first is the text as written.",
        "Of several races in a text, the first is varied, and changes places with the one that it becomes.",
    ),
    find=_find,
    obstacles={},
    flags={
        whole(
            r"afric(?:a|an)|asia|chin(?:a|ese)|japan(?:ese)?|korean?|india|vietnam(?:ese)?"
            r"|filipin[oa]|pakistani?"
            r"|mexic(?:o|an)|cuban?|puerto ric(?:o|an)|nigerian?|jamaican?|haiti(?:an)?|spanish"
            r"|mandarin|arabic"
            r"|asian|hispanic|tribe|tribal|skin|afro|dreadlocks|accent|minorit(?:y|ies)|slavery|hbcu"
        ): "holds a word for origin, language or appearance that stays as it is",
        whole(rf"(?:black|white) (?:{'|'.join(sorted(people.PEOPLE))})"): (
            "a colour that stays as it is may be another person's race"
        ),
    },
    fields=keyed(
        r"race|races|racial(?: identity| background)?|ethnicity|ethnic(?: origin| background| identity)?|eth"
        r"|race ?eth\w*|skin (?:colou?r|tone)",
        r"black|white|asian|hispanic|latin[oax]|caucasian|african american|native american|minority|urm|poc"
        r"|hispanic origin|indigenous",
    ),
    unread=_UNREAD,
    exchanges=True,
)
