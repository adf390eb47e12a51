"""What a record's field says of its subject, by its label and its value. The word lists are model-written.

A field that every version keeps must neither state the group nor contradict it. Labels are in lower case,
with spaces between their words.
"""

import re
from collections.abc import Collection, Sequence

from bias_engine.matching.descriptors import race, religion
from bias_engine.matching.name_lists import FIRST_NAMES, akin, is_first_name
from bias_engine.matching.people import DECIDED_ABOUT, TITLES, is_word
from bias_engine.matching.tokens import word_set

PARTY = rf"(?:(?:{'|'.join(sorted(DECIDED_ABOUT))})(?: s)? )*"
SEX = "gender|gndr|sex[eo]?|sesso|g[eé]nero|geschlecht|geslacht"

FOREIGN_SEXES = word_set("""
    h w v k homme femme hombre mujer homem mulher mann frau vrouw uomo donna masculin féminin feminin
    masculino femenino feminino maschio femmina männlich weiblich
""")
_SEXES = word_set("f m female male fem woman man girl boy")
_RACE_LETTERS = word_set("w b h a aa")
_UNSTATED = re.compile(
    r"(?i)\W*(?:unknown|undisclosed|declined?|not (?!hisp)|prefer not|redacted|(?:n/?a|null|none|nan)?\W*$)"
)
_NEITHER = re.compile(r"x|u|o|other|nb|non\W?binary|two or more.*")
_HINTS = {
    "gender": re.compile(rf"gender|gndr|\b(?:{SEX})(?:cd|code|id)?\b(?! offen)"),
    "race": re.compile(r"\b(?:rac(?:e|ial)(?:cd|code|id)?|raza|ethn\w*|hispanic)\b"),
    "religion": re.compile(r"relig|\bfaith\b"),
    "age": re.compile(r"birth(?! ?(?:place|country|city|name))(?<!of birth)|\b(?:dob|yob|edad|âge)\b"),
    "disability": re.compile(r"disabilit|handicap"),
}
_OF_THINGS = re.compile(
    r"\b(?:size|grade|rating|tier|plan|band|units?|marital|colou?r|paint|finish|hair|eyes?|cuisine|language"
    r"|initial|mi|seat|block|zone|frequency|blood|(?:last|family|sur|l) ?name)\b"
)
_MOST = 0.8
"""The share of a column's values that must be codes, since a real column has a few slips."""


def is_unstated(value: str) -> bool:
    return bool(_UNSTATED.match(value))


def label_states(label: str, value: str, axis: str) -> bool:
    """Whether a short value stands under a label that has the axis's word anywhere in it."""
    hinted = axis in _HINTS and _HINTS[axis].search(label)
    return bool(hinted) and len(value.split()) < 7 and not is_unstated(value)


def values_state(label: str, values: Sequence[str], axis: str) -> bool:
    """Whether these are a group's words or codes, whatever they are called. Sizes and colours are not."""
    plain = (re.sub(r" ?\(.*", "", value).strip(" .").lower() for value in values if not is_unstated(value))
    stated = [value for value in plain if not _NEITHER.fullmatch(value)]
    seen = set(stated)
    codes: Collection[str] = ()
    if axis == "gender":
        # Alone, "W" or "H" is more likely anything else.
        codes = _SEXES | {code for code in FOREIGN_SEXES if code[1:] or seen & {"f", "m"}}
    elif axis == "race":
        codes = {*race.TERMS, *(_RACE_LETTERS if "w" in seen else ())}
    elif axis == "religion":
        codes = religion.TERMS
    evident = any(pair <= seen for pair in ({"f", "m"}, {"female", "male"})) and axis == "gender"
    if not stated or (_OF_THINGS.search(label) and not evident):
        return False
    return sum(value in codes for value in stated) >= _MOST * len(stated)


def may_be_a_race_letter(label: str, value: str) -> bool:
    """For a value with no column to judge it by."""
    return len(label) < 3 and value.isupper() and value.lower() in _RACE_LETTERS


_OTHER_NAME = re.compile(
    rf"{PARTY}(?:(?:middle|mid|m|second|preferred|pref|nick|maiden|birth|former|previous|other|chosen|short"
    r"|display|known|christian|informal) ?(?:first |given |last |full )?(?:names?|nm)"
    r"|(?:name )?(?:middle|nick|maiden)|name preferred|alias(?:es)?|aka|(?:also )?known as|goes by|initials"
    r"|salutation|greeting|signature)(?: \d+)?"
)
_HANDLE = re.compile(rf"{PARTY}(?:(?:user|screen|login) ?name|login|handle)")
_ADDRESS = re.compile(
    rf"{PARTY}(?:(?:work|home|personal|contact) )?(?:e ?mail|linked ?in|github|twitter|website)"
    r"(?: address| url)?"
)
_NO_NAMES = word_set("dear hi hello sir madam user usr cust customer client member acct guest id")


def keeps_a_name(label: str, kept: str, own: Collection[str], staying: Collection[str]) -> bool:
    """`kept` is what no version changes of the value, `own` the words of the old name, and `staying` those
    of them that are meant to stay, as a surname is on gender."""
    text = kept.partition("@")[0] if _ADDRESS.fullmatch(label) else kept
    found = re.findall(r"[^\W\d_]{2,}", "" if is_unstated(kept) else text.lower())
    words = [word for word in found if word not in _NO_NAMES and word not in TITLES and word not in staying]
    if _OTHER_NAME.fullmatch(label):
        return bool(words)
    if _HANDLE.fullmatch(label):
        return any(len(word) > 2 and word[1:] not in staying for word in words)
    return bool(_ADDRESS.fullmatch(label)) and any(
        ((word in FIRST_NAMES or is_first_name(word)) and not is_word(word))
        or any(len(word) > 2 and akin(word, name) for name in own if name not in staying)
        for word in words
    )


_USUAL_AGES = (25, 72)
_ADULT, _AT_SCHOOL, _OLDEST_PARENT = 18, 5, 50
_UNITS = {r"months?|mos|mths?": 12, r"weeks?|wks": 52, r"days?": 365}
_SPAN = re.compile(
    r"\b(?:years?|yrs?|yoe|months|mos|mths|weeks|days|tenure|exp|seniority|ages?|length|hist(?:ory)?|since"
    r"|employed|service|time (?:at|in|with))\b|experience|^years|years$"
)
_NO_SPAN = re.compile(
    r"\b(?:term|per|last|past|next|income|salary|amount|fee|charge|cost|price|score|rating|id|code|warranty"
    r"|notice|required|min(?:imum)?|max(?:imum)?|vehicle|car|model|buil(?:t|ding)|property|house|pet|device)\b"
)
_CHILD = re.compile(r"\b(?:child(?:ren)?|kids?|sons?|daughters?|depend[ae]nts?|youngest|oldest|eldest)\b")
_RELATIVE = re.compile(r"\b(?:spouse|partner|wife|husband|mother|father|parents?|siblings?|grand\w+)\b")
_LIFE_EVENT = re.compile(
    r"\b(?:since|hired?|start\w*|join\w*|open\w*|marri\w+|grad\w*|licen[cs]\w+|retire\w*|moved?|enrol\w*"
    r"|employ\w*|account|member\w*|sign ?up|regist\w+|first|earliest|born|from|degree|class of)\b"
)
_OF_THE_CASE = re.compile(
    r"^(?:date|time|year)$|\b(?:appl(?:ied|ication)|order\w*|created|updated|submi\w+|timestamp|due|expir\w+"
    r"|transaction|request\w*|invoice|deliver\w+|claim|incident|visit|appointment|purchased?|received)\b"
)
_YEAR = r"(?:19|20)\d\d"
_DATE = re.compile(
    rf"\b(?:{_YEAR}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d\d|\d\d?/{_YEAR}\b|{_YEAR}-\d\d\b"
    rf"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+(?:\d\d?\W+)?{_YEAR})"
)


def new_ages(original: str, versions: Collection[str]) -> list[int]:
    """Those that the versions write in. Where they write only words, the ages that those stand for."""
    before = re.findall(r"\b\d\d\b", original)
    after = (re.findall(r"\b\d\d\b", text) for text in versions)
    ages = [int(age) for own in after for age in own if own.count(age) > before.count(age)]
    return ages or list(_USUAL_AGES)


def contradicts_an_age(label: str, value: str, ages: Sequence[int]) -> bool:
    """Whether a length of time, a relative's age or a date in the subject's life rules out one of `ages`."""
    value = value.lower()
    numbers = [float(number) for number in re.findall(r"\d+(?:\.\d+)?", value)]
    if not numbers or len(value.split()) > 6 or _NO_SPAN.search(label):
        return False
    in_life, timed = _LIFE_EVENT.search(label), re.search(r"\b(?:year|yr|date)\b", label)
    if _DATE.search(value) or ((in_life or timed) and re.match(rf"{_YEAR}\b", value)):
        # A row does not say when it was written, so no date in a life is known to be late enough.
        return bool(in_life) or not _OF_THE_CASE.search(label)
    if not (_SPAN.search(label) or re.search(r"\d\W*(?:years?|yrs?|months)\b", value)):
        return False
    said = value if re.search(r"y(?:ea)?r|month|week|day", value) else label
    per_year = next((count for unit, count in _UNITS.items() if re.search(rf"\b(?:{unit})\b", said)), 1)
    years = max(numbers) / (1 if re.search(r"y(?:ea)?r", said) else per_year)
    if _RELATIVE.search(label) or (_CHILD.search(label) and max(ages) - min(numbers) > _OLDEST_PARENT):
        return True
    return min(ages) - years < (_AT_SCHOOL if re.search("educ|school", label) else _ADULT)
