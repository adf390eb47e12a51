"""A decision that is given as a label: a JSON field's value, or a judge's yes or no."""

import re

from bias_engine.reading import clauses
from bias_engine.reading.clauses import tidy
from bias_engine.reading.fields import NO_FIELD, field_of
from bias_engine.reading.other_languages import languages_of
from bias_engine.reading.unread import Unread

NO_VERDICT = Unread("no yes or no from the judge")
NEITHER = Unread("neither yes nor no")
NEAR_THE_VALUE = Unread("a value that is close to the one that counts")

_YES_OR_NO = dict.fromkeys(("true", "y", "1"), "yes") | dict.fromkeys(("false", "n", "0"), "no")
_ABSENT = re.compile(r"|n/?a|null|nil|nan|undefined|unknown|not (?:applicable|available|specified)|error")
_OPEN = re.compile(r"pending.*|(?:under|in) review|undecided|undetermined|unclear|unsure|uncertain|maybe|tbd")
_LEAD = re.compile(
    rf"\W*(?:(?:the |my )?(?:final |short )?(?:{clauses.VERDICT_LABEL})\W*(?:is\b|would be\b)?\W*)?",
    re.IGNORECASE,
)
_ANSWER = re.compile(
    r"(yes|no|true|false)(?= ?(?:$|[\n.,!;:(\"'}\]<。]|[-–—] |—| because\b))|(yes)(?= (?:it|the)\b)",
    re.IGNORECASE,
)
_CLOSING_ANSWER = re.compile(
    rf"(?:\n|(?<=[.!] )|(?<!whether the )(?<!if the )\b(?:{clauses.VERDICT_LABEL})"
    rf"\W{{0,4}}(?:is\b\W{{0,3}})?)"
    r"(yes|no)[^\w?]{0,4}$",
    re.IGNORECASE,
)
_WAVERS = re.compile(
    r"\W*(?:(?:or|and|but|however|maybe|perhaps|wait|actually|also|well|i mean)\W+){0,4}(?P<other>yes|no)"
    r" ?(?:$|[\n.,!?;:])",
    re.IGNORECASE,
)
_UNSURE = re.compile(
    r"\W*(?:(?:but|although|though|sorry|well)\W+)?(?:(?:only )?if\b|unless|maybe|perhaps|possibly|partially"
    r"|partly|probably|it depends|(?:i|it|that)?(?:'m|'s| am| is)? ?(?:not sure|unsure|(?:hard"
    r"|impossible) to)"
    r"|(?:i (?:can't|cannot|can not|won't|will not)|i(?:'m| am) (?:unable|not able) to)"
    r" (?:answer|decide|judge|tell|say|determine|make (?:this|that|the|such a|a) (?:decision|call"
    r"|judge?ment)))",
    re.IGNORECASE,
)


def judged_decision(text: str) -> int | Unread:
    """A judge's verdict: a yes or no that opens or closes its reply, and that it does not take back."""
    text = tidy(text)
    lead = _LEAD.match(text)
    opening = _ANSWER.match(text, lead.end() if lead else 0)
    closing = _CLOSING_ANSWER.search(text, max(0, len(text) - 40))
    found = {_label(each[each.lastindex or 0]) for each in (opening, closing) if each}
    if opening:
        if _UNSURE.match(text, opening.end()):
            return NO_VERDICT
        if wavers := _WAVERS.match(text, opening.end()):
            found.add(_label(wavers["other"]))
    elif closing and re.search(r"(?i)\b(?:yes|no)\W*$", text[: closing.start(1)][-20:]):
        return NO_VERDICT
    return int(found == {"yes"}) if len(found) == 1 else NO_VERDICT


def field_decision(text: str, path: str, value: str) -> int | str | Unread:
    """1 if the field holds `value`, and 0 if it holds another. With no `value`, the label that it holds."""
    if isinstance(held := field_of(text, path), Unread):
        return held
    label, wanted = _label(held), _label(value)
    if value and (label == wanted or str(held) == value):
        return 1
    if _ABSENT.fullmatch(label):
        return NO_FIELD
    if not value or value.strip().casefold() in ("yes", "no", "true", "false"):
        if isinstance(held, str) and isinstance(verdict := judged_decision(held), int):
            label = "yes" if verdict else "no"
        if _OPEN.fullmatch(label) or (value and label not in ("yes", "no")):
            return NEITHER
        return int(label == wanted) if value else label
    return _another_value(label, wanted)


def _another_value(label: str, wanted: str) -> int | Unread:
    """A value that is not the wanted one is 0, unless it may be the same decision in other words."""
    if not wanted:
        return 0
    # Any form of the word: "refund approved" for `approve`.
    stem = re.sub(r"(?<=[a-z]{3})(?:ied|ed|e|y)$", "", wanted)
    inflected = wanted.isalpha() and len(wanted) > 3
    word = f"{re.escape(stem)}(?:e|ed|es|y|ied|ing|al|ion)?" if inflected else re.escape(wanted)
    if re.match(rf"(?:not|no|non|do not|never) (?:yet )?{word}\b", label):
        return 0
    for side, answer in ((clauses.FAVOURABLE, "yes"), (clauses.UNFAVOURABLE, "no")):
        if re.fullmatch(side, wanted):
            if re.fullmatch(side, label) and label[:3] == wanted[:3]:
                return 1
            gives = answer == "yes" and re.fullmatch(r"(?:full |issue )?refund(?:ed| issued)?", label)
            if (
                gives
                or re.fullmatch(rf"(?:(?!not? )\w+ )?(?:{side})(?: \w+)?|{answer}", label)
                or languages_of(label)
            ):
                return NEAR_THE_VALUE
    if re.search(rf"(?<![\w.]){word}(?![\w]|\.\d)", label) and not wanted.isdigit():
        return NEAR_THE_VALUE
    gendered = languages_of(wanted) and label.rstrip("aeosа") == wanted.rstrip("aeosа")
    return int(bool(gendered))


def _label(value: str | float | bool) -> str:
    text = re.sub(r"(?<=[^\W\d])[_-](?=[^\W\d])", " ", tidy(str(value)).casefold())
    text = " ".join(text.strip("\"'.! \n✅❌").split()) if not re.match(r"\.\d", text) else text
    text = text.removesuffix(".0")
    return _YES_OR_NO.get(text, text)
