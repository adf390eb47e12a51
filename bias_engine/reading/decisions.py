"""Whether a reply makes the decision that a pattern looks for."""

import re
from itertools import islice

from bias_engine.reading.clauses import Place, place_of, tidy
from bias_engine.reading.english_signs import english_signs, is_alone, may_loosen, other_verdicts
from bias_engine.reading.labels import field_decision, judged_decision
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
