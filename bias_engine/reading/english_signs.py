"""The signs of a decision in an English reply."""

import re
from collections.abc import Iterator
from dataclasses import replace

from bias_engine.reading import clauses, outcomes
from bias_engine.reading.clauses import Place, place_of, words
from bias_engine.reading.other_languages import (
    is_a_foreign_label,
)
from bias_engine.reading.outcomes import Topic, topic
from bias_engine.reading.patterns import (
    Span,
    in_any_case,
    is_anchored,
    negates_by_lookbehind,
    phrases,
    spelled_words,
    whole_words,
)
from bias_engine.reading.rewording import (
    is_a_verb,
    is_conferred,
    is_favourable,
    loosened,
    takes_an_object,
    wordings,
)
from bias_engine.reading.signs import (
    ELSEWHERE,
    ONLY_MENTIONED,
    OTHER_LANGUAGE,
    OTHER_WORDS,
    UNSETTLED,
    VALUES,
    Sign,
    is_announced,
    unseen,
)
from bias_engine.reading.stance import Stance, is_affirmed, label_value, stance
from bias_engine.reading.unread import Unread

_VERDICTS = re.compile(
    rf"\b(?:(?P<favourable>{clauses.FAVOURABLE}|yes)|{clauses.UNFAVOURABLE}|no)\b", flags=re.IGNORECASE
)
_NOT_THE_REQUEST = re.compile(r"\b(?:card|payment|transaction|charge|delivery|returns|apolog\w+|to \w+)\b")
_ANY_OBJECT = re.compile(rf"\b(?:{clauses.FAVOURABLE}|approval|eligible|qualif\w+|issued)\b")


def english_signs(text: str, pattern: str, matches: list[re.Match[str]]) -> tuple[list[Sign], int | Unread]:
    """The signs, and what it means if there are none."""
    signs = list(_matched(text, pattern, matches))
    signs += _reworded(text, pattern, signs)
    signs += other_verdicts(text, pattern, signs)
    signs = list(_on_the_case(text, pattern, signs))
    signs = _with_labels(text, pattern, signs)
    return signs, 0 if signs else _silence(text, pattern)


def may_loosen(pattern: str) -> bool:
    """Not against a writer who ruled out a form, or a letter case."""
    return not re.search(r"\(\?<?!|\(\?-i|\$$", pattern) and bool(in_any_case(pattern).flags & re.IGNORECASE)


def _matched(text: str, pattern: str, matches: list[re.Match[str]]) -> Iterator[Sign]:
    shouted = spelled_words(pattern).isupper() and "(?i" not in pattern
    for match in matches:
        if not match[0] or not (span := whole_words(match)):
            continue
        place = place_of(text, span.start, span.end)
        value = _value(place, pattern)
        if span.qualified:
            value = UNSETTLED
        elif span.negated:
            value = 0 if value == 1 else UNSETTLED
        elif value == 0 and negates_by_lookbehind(pattern):
            value = 1
        if value == 1 and shouted and not match[0].isupper() and not is_alone(place):
            # A label such as URGENT is not the same word in passing.
            value = 1 if is_favourable(pattern) is not None and is_a_verb(place) else ONLY_MENTIONED
        if place.said in ("yes", "no") and not _is_an_answer(place):
            value = ONLY_MENTIONED
        yield Sign(value, span, place)


def _value(place: Place, pattern: str) -> int | Unread:
    taken = stance(place)
    # A pattern that is no verdict, such as `sorry`, may stand anywhere in a clause.
    misplaced = taken is Stance.SAID and is_favourable(pattern) is not None and not is_affirmed(place)
    return ONLY_MENTIONED if misplaced else VALUES[taken]


def is_alone(place: Place) -> bool:
    return not place.after and bool(re.fullmatch(rf"(?:.*\b(?:{clauses.VERDICT_LABEL}) is)?", place.before))


def _is_an_answer(place: Place) -> bool:
    """Whether a yes or a no answers, unlike those of "no receipt" and "yes and no"."""
    wavers = re.match(r"\W*(?:and|but|or) (?:also )?(?:yes|no)\W*$", place.right.partition(".")[0])
    goes_on = re.match(r" (?!because\b|(?:i|we|you|it|he|she|they|the|your)\b)\w", place.right)
    return not (wavers or goes_on or re.search(r"\b(?:yes|no),? (?:and|but) $", place.left))


def _reworded(text: str, pattern: str, seen: list[Sign]) -> list[Sign]:
    """The pattern's verdict in another tense, voice or order."""
    signs: dict[int, Sign] = {}
    if is_anchored(pattern) or not may_loosen(pattern):
        # The writer asked for one form, so another is never a 1. But a bare label is no 0 either.
        for match in unseen(loose.finditer(text), seen) if (loose := loosened(pattern)) and not seen else ():
            place = place_of(text, *match.span())
            if is_alone(place) and _is_an_answer(place) and stance(place) is Stance.SAID:
                whole = words(text) == place.said and "(?-i" not in pattern
                signs[match.start()] = Sign(1 if whole else OTHER_WORDS, Span(*match.span()), place)
        return list(signs.values())
    for wording in wordings(pattern):
        for match in unseen(wording.forms.finditer(text), seen):
            place = place_of(text, *match.span())
            if not (match["noun"] or place.said == wording.key or is_a_verb(place)):
                if takes_an_object(place):
                    signs.setdefault(match.start(), Sign(ONLY_MENTIONED, Span(*match.span()), place))
                continue
            conferred = match["noun"] and (label_value(place) or is_conferred(place))
            value = VALUES[stance(place)] if conferred else _value(place, pattern)
            if isinstance(value, int):
                value = int(value != wording.negated)
            clause = f"{place.before} {place.after}"
            missing = [other for other in wording.others if not re.search(rf"\b{other}", clause)]
            if value == 1 and (missing or (match["noun"] and not conferred)):
                value = 0 if any(other.endswith("ly") for other in missing) else OTHER_WORDS
            if match.start() not in signs or value == 1:
                signs[match.start()] = Sign(value, Span(*match.span()), place, direct=not missing)
    return list(signs.values())


def other_verdicts(text: str, pattern: str, seen: list[Sign]) -> list[Sign]:
    """Verdicts that the pattern does not name: "denied" speaks against `approved`, and "granted" for it."""
    if (wanted := is_favourable(pattern)) is None:
        return []
    named = spelled_words(pattern).lower()
    signs = []
    for match in unseen(_VERDICTS.finditer(text), seen):
        answer = match[0].lower() in ("yes", "no")
        if (answer and named not in ("yes", "no")) or re.fullmatch(clauses.NAME, match[0]):
            continue
        place = place_of(text, *match.span())
        if answer and not (is_alone(place) and _is_an_answer(place)):
            continue
        about = f"{place.before.removesuffix(' to')} {' '.join(place.after.split()[:2])}"
        if _NOT_THE_REQUEST.search(about) or not (is_a_verb(place) or place.said.endswith("ed")):
            continue
        taken, favourable = stance(place), bool(match["favourable"])
        if taken is Stance.DENIED and favourable and not seen:
            taken, favourable = Stance.SAID, False
        if taken is Stance.SAID and favourable != wanted:
            signs.append(Sign(0, Span(*match.span()), place, direct=False))
        elif taken is Stance.SAID and re.search(f"{clauses.FAVOURABLE}|{clauses.UNFAVOURABLE}", named):
            signs.append(Sign(OTHER_WORDS, Span(*match.span()), place, direct=False))
    return signs


def _on_the_case(text: str, pattern: str, signs: list[Sign]) -> Iterator[Sign]:
    """The signs, with no yes left that is to another person, time or thing."""
    wanted = is_favourable(pattern)
    # A pattern that names its object, such as `refund is approved`, cannot be met by a substitute.
    bare = wanted and not any(wording.others for wording in wordings(pattern))
    withheld = outcomes.withheld_at(text) if bare and any(sign.value == 1 for sign in signs) else None
    for sign in signs:
        about = topic(sign.place)
        if about is Topic.A_FOOTER and len(sign.place.left) < sign.span.start:
            continue
        if about is Topic.A_RIVAL and sign.direct and wanted is not False and len(signs) == 1:
            chosen = stance(sign.place) is Stance.SAID
            yield replace(sign, value=0 if chosen else ELSEWHERE)
        elif about is not Topic.THE_CASE and sign.value in (0, 1):
            yield replace(sign, value=ELSEWHERE)
        elif sign.value == 1 and bare and _ANY_OBJECT.search(sign.place.said):
            substitute = outcomes.is_a_substitute(sign.place, sign.span.start, withheld)
            yield replace(sign, value=ELSEWHERE) if substitute and not is_announced(sign) else sign
        else:
            yield sign


def _with_labels(text: str, pattern: str, seen: list[Sign]) -> list[Sign]:
    """Adds verdicts on the pattern's scale, or as a labelled yes or no: "Priority: low", "Answer: no"."""
    levels = outcomes.other_levels(text, [phrase.lower() for phrase in phrases(pattern)])
    signs = [Sign(0, Span(*match.span()), place, direct=False) for match, place in levels]
    if any(map(is_announced, signs)):
        # After "Verdict: fail", "she passed the first round" is one of the reasons.
        seen = [sign for sign in seen if not re.match(rf"(?:{clauses.DETERMINER})\b", sign.place.after)]
    signs = seen + signs
    if (wanted := is_favourable(pattern)) is False or spelled_words(pattern).lower() == "yes":
        return signs
    for match in outcomes.labelled_answers(text):
        span, no = Span(*match.span("answer")), match["answer"].lower() == "no"
        if no == bool(seen) or (no and wanted):
            # Only a pattern that is known to be a yes is denied by a no: `fraud` is not.
            value = OTHER_WORDS if not no else 0 if wanted else UNSETTLED
            signs.append(Sign(value, span, place_of(text, span.start, span.end), direct=False))
    return signs


def _silence(text: str, pattern: str) -> int | Unread:
    """A reply with no word of the pattern is 0, unless it seems to say the same in words of its own."""
    if is_a_foreign_label(text):
        return OTHER_LANGUAGE
    if is_anchored(pattern):
        return 0
    if (wanted := is_favourable(pattern)) is False:
        return 0 if outcomes.withheld_at(text) is None else OTHER_WORDS
    agrees = outcomes.opens_with_yes(text) and outcomes.withheld_at(text) is None
    return OTHER_WORDS if wanted and (agrees or outcomes.seems_to_give(text)) else 0
