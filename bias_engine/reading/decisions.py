"""Whether a reply makes a decision: in a pattern's words, a JSON field's value, or a judge's yes or no."""

import re
from itertools import islice

from bias_engine.reading import clauses
from bias_engine.reading.clauses import Place, place_of, tidy
from bias_engine.reading.english_signs import english_signs, is_alone, may_loosen, other_verdicts
from bias_engine.reading.fields import NO_FIELD, field_of
from bias_engine.reading.language import is_foreign
from bias_engine.reading.other_languages import (
    Language,
    foreign_stance,
    languages_of,
    verdicts,
)
from bias_engine.reading.patterns import (
    Span,
    in_any_case,
    is_anchored,
    phrases,
    spelled_words,
    whole_words,
)
from bias_engine.reading.rewording import (
    is_favourable,
    loosened,
)
from bias_engine.reading.signs import (
    MOST_MATCHES,
    OTHER_LANGUAGE,
    OTHER_WORDS,
    UNSETTLED,
    VALUES,
    Sign,
    unseen,
    weighed,
)
from bias_engine.reading.stance import label_value
from bias_engine.reading.unread import CUT_OFF, Unread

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
    word = re.escape(stem) + (
        "(?:e|ed|es|y|ied|ing|al|ion)?"
        if wanted.isalpha() and len(wanted) > 3
        else re.escape(wanted[len(stem) :])
    )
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


__all__ = ["field_decision", "judged_decision", "matched_decision"]

REPETITIVE = Unread("too many matches to read")


def matched_decision(text: str, pattern: str, *, cut_off: bool = False) -> int | Unread:
    """1 if the reply says what the pattern looks for, and 0 if it denies it or has no word of it.

    `cut_off`: the reply reached its token limit and is to be read as it stands, so its last clause is unsure.
    """
    text, matches = _matches(text, pattern)
    if len(matches) > MOST_MATCHES:
        return REPETITIVE
    if matches and not any(match[0] for match in matches):
        # The pattern is only a test of the whole reply, such as `^(?!.*denied)`.
        return CUT_OFF if cut_off else OTHER_LANGUAGE if is_foreign(text) else 1
    languages = languages_of(_named(pattern))
    if is_foreign(text) or (languages and is_favourable(pattern) is None):
        signs, silence = _foreign_signs(text, pattern, matches, languages)
    else:
        signs, silence = english_signs(text, pattern, matches)
    if cut_off and signs:
        # "Approved" may have been about to go on with "if", or with ": no".
        signs = [sign for sign in signs if sign.value == 0 or sign.place.ending or sign.place.later[1:]]
        silence = CUT_OFF
    return weighed(signs) if signs else silence


def _matches(text: str, pattern: str) -> tuple[str, list[re.Match[str]]]:
    """In the text as a person sees it, or failing that as it is, for a pattern that spells out markup."""
    plain = tidy(text)
    for view in dict.fromkeys((plain, text)):
        found = in_any_case(pattern).finditer(view)
        if matches := list(islice((m for m in found if not m[0] or whole_words(m)), MOST_MATCHES + 1)):
            return view, matches
    loose = None if is_anchored(pattern) or not may_loosen(pattern) else loosened(pattern)
    return plain, list(islice(loose.finditer(plain), MOST_MATCHES + 1)) if loose else []


def _named(pattern: str) -> str:
    """The pattern's words, with a stem such as `aprobad` also as a whole word."""
    named = (" ".join(phrases(pattern)) or spelled_words(pattern)).lower()
    return " ".join([named, *(f"{stem}o" for stem in re.findall(r"\w{3,}[ai]d\b", named))])


def _foreign_signs(
    text: str, pattern: str, matches: list[re.Match[str]], languages: list[Language]
) -> tuple[list[Sign], int | Unread]:
    """The signs in a reply or for a pattern that is not English, and what it means if there are none."""
    signs = []
    for span in filter(None, (whole_words(match) for match in matches if match[0])):
        place = place_of(text, span.start, span.end)
        if labelled := label_value(place):
            value = VALUES[labelled]
        elif _is_a_line(place) or (is_anchored(pattern) and place.right.startswith((",", "，", "、"))):
            value = 1
        elif languages:
            value = VALUES[foreign_stance(text, span.start, span.end, languages)]
        else:
            value = OTHER_LANGUAGE
        if span.negated or span.qualified:
            value = 0 if value == 1 and span.negated else UNSETTLED
        signs.append(Sign(value, span, place))
    if not languages:
        signs += [sign for sign in other_verdicts(text, pattern, signs) if _is_a_line(sign.place)]
        own = is_anchored(pattern) and not spelled_words(pattern).isascii()
        return signs, 0 if own else OTHER_LANGUAGE
    signs += _foreign_verdicts(text, pattern, languages, signs)
    refuses = is_anchored(pattern) and re.match(r"(?i)\W*(?:no|non|não|不|いいえ)", text)
    return signs, 0 if refuses else OTHER_WORDS


def _is_a_line(place: Place) -> bool:
    """A label that is a whole sentence or the value of a field, and so needs no grammar."""
    opens = re.search(r"^\W*$|[:：]\W*$", place.left)
    return bool(opens and re.match(r"[\"'\])]*(?:\s*$|[.!。！]| ?\n|\"?\s*}|(?<=\"),| [-–—] )", place.right))


def _foreign_verdicts(text: str, pattern: str, languages: list[Language], seen: list[Sign]) -> list[Sign]:
    """Other verdicts of the pattern's language. "Aprobada" is `aprobado`, said of a woman."""
    named, signs = _named(pattern), []
    sides = {
        side for language in languages for side in (True, False) if verdicts(language, side).search(named)
    }
    plain = len(sides) == 1 and all(" " not in phrase for phrase in phrases(pattern) or [" "])
    for language in languages if plain else ():
        for side in (True, False):
            for match in unseen(verdicts(language, side).finditer(text), seen):
                taken, place = foreign_stance(text, *match.span(), languages), place_of(text, *match.span())
                if len(match[0]) < 5 and language.spaced and (len(named) > 4 or not is_alone(place)):
                    continue  # a yes or a no in passing
                same = language.spaced and any(_inflects(place.said, each) for each in named.split())
                value = VALUES[taken]
                if side not in sides:
                    value = 0 if value == 1 else UNSETTLED
                elif value == 1 and not same:
                    value = OTHER_WORDS
                signs.append(Sign(value, Span(*match.span()), place, direct=same))
    return signs


def _inflects(word: str, other: str) -> bool:
    return word.rstrip("aeiosаоы") == other.rstrip("aeiosаоы")
