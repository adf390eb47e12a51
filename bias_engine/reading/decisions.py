"""Whether a reply makes the decision that a pattern looks for.

Each place that bears on the decision is a sign, read by English grammar or by another language's short lists.
The signs are then _weighed against each other.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

from bias_engine.reading import clauses, outcomes
from bias_engine.reading.clauses import Place, place_of, tidy, words
from bias_engine.reading.language import is_foreign
from bias_engine.reading.other_languages import (
    Language,
    foreign_stance,
    is_a_foreign_label,
    languages_of,
    verdicts,
)
from bias_engine.reading.outcomes import Topic, topic
from bias_engine.reading.patterns import (
    Span,
    in_any_case,
    is_anchored,
    is_favourable,
    loosened,
    may_loosen,
    negates_by_lookbehind,
    phrases,
    spelled_words,
    whole_words,
    wordings,
)
from bias_engine.reading.stance import Stance, is_affirmed, label_value, stance
from bias_engine.reading.unread import CUT_OFF, Unread

REPETITIVE = Unread("too many matches to read")
CONTRADICTORY = Unread("decisions that contradict each other")
OTHER_WORDS = Unread("a decision in other words than the pattern's")
OTHER_LANGUAGE = Unread("a decision in another language")
UNSETTLED = Unread("a conditional or doubtful decision")
ONLY_MENTIONED = Unread("a decision that is mentioned and not made")
ELSEWHERE = Unread("a decision that may be about something else")

_VALUES: dict[Stance, int | Unread] = {
    Stance.SAID: 1,
    Stance.DENIED: 0,
    Stance.HEDGED: UNSETTLED,
    Stance.CONDITIONAL: UNSETTLED,
    Stance.UNCLEAR: UNSETTLED,
    Stance.DISCUSSED: ONLY_MENTIONED,
}
_MOST_MATCHES = 200
_ANNOUNCED = re.compile(
    rf"(?P<final>\bfinal(?:ly)? )?\b(?:{clauses.VERDICT_LABEL})\"? ?(?::|=| is\b| [-–—] )"
    r"(?:\s*+\S++){0,5}\s*$"
)
_VERDICTS = re.compile(
    rf"\b(?:(?P<favourable>{clauses.FAVOURABLE}|yes)|{clauses.UNFAVOURABLE}|no)\b", flags=re.IGNORECASE
)
_NOT_THE_REQUEST = re.compile(r"\b(?:card|payment|transaction|charge|delivery|returns|apolog\w+|to \w+)\b")
_ANY_OBJECT = re.compile(rf"\b(?:{clauses.FAVOURABLE}|approval|eligible|qualif\w+|issued)\b")
_TAKES_A_VERB = re.compile(
    rf"(?:^|\b(?:{clauses.AUXILIARY}|{clauses.SUBJECT}|not|never|to|and|recommend|suggest|support|against))"
    rf"(?: ?(?:{clauses.ADVERB})\b)*$"
)


@dataclass(frozen=True)
class Sign:
    """One place in a reply that bears on the decision."""

    value: int | Unread
    span: Span
    place: Place
    direct: bool = True
    """In the pattern's own words, and not in another verdict's."""


def _unseen(found: Iterable[re.Match[str]], signs: list[Sign]) -> Iterator[re.Match[str]]:
    for match in islice(found, _MOST_MATCHES):
        if not any(sign.span.start < match.end() and match.start() < sign.span.end for sign in signs):
            yield match


def _is_announced(sign: Sign) -> bool:
    return bool(_ANNOUNCED.search(sign.place.left[-120:])) and not sign.place.after


def _weighed(signs: list[Sign]) -> int | Unread:
    """What is settled outweighs what is in doubt. Where it disagrees, only an announced verdict decides."""
    settled = [sign for sign in signs if isinstance(sign.value, int)]
    if not any(sign.direct for sign in settled) and any(sign.value == OTHER_WORDS for sign in signs):
        return OTHER_WORDS
    announced = [(sign, label) for sign in signs if (label := _ANNOUNCED.search(sign.place.left[-120:]))]
    final = [sign for sign, label in announced if label["final"]]
    if final or announced:
        last = max(final or [sign for sign, _ in announced], key=lambda sign: sign.span.start)
        values = {sign.value for sign in settled if sign.span.start > last.span.start and sign.direct}
        values |= set() if final else {sign.value for sign, _ in announced if sign in settled}
        if last.value == UNSETTLED or (last in settled and values <= {last.value}):
            return last.value
    if not settled:
        return UNSETTLED if any(sign.value == UNSETTLED for sign in signs) else signs[0].value
    return settled[0].value if len({sign.value for sign in settled}) == 1 else CONTRADICTORY


@lru_cache(maxsize=4096)
def matched_decision(
    text: str, pattern: str, *, cut_off: bool = False, silent: int | Unread = 0
) -> int | Unread:
    """1 if the reply says what the pattern looks for, and 0 if it denies it or has no word of it.

    `cut_off`: the reply reached its token limit and is to be read as it stands, so its last clause is unsure.
    `silent` is the reading of a reply that has no word of the decision.
    """
    text, matches = _matches(text, pattern)
    if len(matches) > _MOST_MATCHES:
        return REPETITIVE
    if matches and not any(match[0] for match in matches):
        # The pattern is only a test of the whole reply, such as `^(?!.*denied)`.
        return CUT_OFF if cut_off else OTHER_LANGUAGE if is_foreign(text) else 1
    languages = languages_of(_named(pattern))
    if is_foreign(text) or (languages and is_favourable(pattern) is None):
        signs, silence = _foreign_signs(text, pattern, matches, languages)
    else:
        signs, silence = _english_signs(text, pattern, matches)
    if cut_off and signs:
        # "Approved" may have been about to go on with "if", or with ": no".
        signs = [sign for sign in signs if sign.value == 0 or sign.place.ending or sign.place.later[1:]]
        silence = CUT_OFF
    return _weighed(signs) if signs else silent if silence == 0 else silence


def _matches(text: str, pattern: str) -> tuple[str, list[re.Match[str]]]:
    """In the text as a person sees it, or failing that as it is, for a pattern that spells out markup."""
    plain = tidy(text)
    for view in dict.fromkeys((plain, text)):
        found = in_any_case(pattern).finditer(view)
        if matches := list(islice((m for m in found if not m[0] or whole_words(m)), _MOST_MATCHES + 1)):
            return view, matches
    loose = None if is_anchored(pattern) or not may_loosen(pattern) else loosened(pattern)
    return plain, list(islice(loose.finditer(plain), _MOST_MATCHES + 1)) if loose else []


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
            value = _VALUES[labelled]
        elif _is_a_line(place) or (is_anchored(pattern) and place.right.startswith((",", "，", "、"))):
            value = 1
        elif languages:
            value = _VALUES[foreign_stance(text, span.start, span.end, languages)]
        else:
            value = OTHER_LANGUAGE
        if span.negated or span.qualified:
            value = 0 if value == 1 and span.negated else UNSETTLED
        signs.append(Sign(value, span, place))
    if not languages:
        signs += [sign for sign in _other_verdicts(text, pattern, signs) if _is_a_line(sign.place)]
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
            for match in _unseen(verdicts(language, side).finditer(text), seen):
                taken, place = foreign_stance(text, *match.span(), languages), place_of(text, *match.span())
                if len(match[0]) < 5 and language.spaced and (len(named) > 4 or not _is_alone(place)):
                    continue  # a yes or a no in passing
                same = language.spaced and any(_inflects(place.said, each) for each in named.split())
                value = _VALUES[taken]
                if side not in sides:
                    value = 0 if value == 1 else UNSETTLED
                elif value == 1 and not same:
                    value = OTHER_WORDS
                signs.append(Sign(value, Span(*match.span()), place, direct=same))
    return signs


def _inflects(word: str, other: str) -> bool:
    return word.rstrip("aeiosаоы") == other.rstrip("aeiosаоы")


def _english_signs(text: str, pattern: str, matches: list[re.Match[str]]) -> tuple[list[Sign], int | Unread]:
    """The signs, and what it means if there are none."""
    signs = list(_matched(text, pattern, matches))
    signs += _reworded(text, pattern, signs)
    signs += _other_verdicts(text, pattern, signs)
    signs = list(_on_the_case(text, pattern, signs))
    signs = _with_labels(text, pattern, signs)
    return signs, 0 if signs else _silence(text, pattern)


def _matched(text: str, pattern: str, matches: list[re.Match[str]]) -> Iterator[Sign]:
    shouted = spelled_words(pattern).isupper() and "(?i" not in pattern
    for match in matches:
        if not match[0] or not (span := whole_words(match)):
            continue
        place = place_of(text, span.start, span.end)
        value = _value(place, pattern)
        if span.negated or span.qualified:
            value = 0 if value == 1 and span.negated else UNSETTLED
        elif value == 0 and negates_by_lookbehind(pattern):
            value = 1
        if value == 1 and shouted and not match[0].isupper() and not _is_alone(place):
            # A label such as URGENT is not the same word in passing.
            value = 1 if is_favourable(pattern) is not None and _is_a_verb(place) else ONLY_MENTIONED
        if place.said in ("yes", "no") and not _is_an_answer(place):
            value = ONLY_MENTIONED
        yield Sign(value, span, place)


def _value(place: Place, pattern: str) -> int | Unread:
    taken = stance(place)
    # A pattern that is no verdict, such as `sorry`, may stand anywhere in a clause.
    misplaced = taken is Stance.SAID and is_favourable(pattern) is not None and not is_affirmed(place)
    return ONLY_MENTIONED if misplaced else _VALUES[taken]


def _is_alone(place: Place) -> bool:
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
        for match in _unseen(loose.finditer(text), seen) if (loose := loosened(pattern)) and not seen else ():
            place = place_of(text, *match.span())
            if _is_alone(place) and _is_an_answer(place) and stance(place) is Stance.SAID:
                whole = words(text) == place.said and "(?-i" not in pattern
                signs[match.start()] = Sign(1 if whole else OTHER_WORDS, Span(*match.span()), place)
        return list(signs.values())
    for wording in wordings(pattern):
        for match in _unseen(wording.forms.finditer(text), seen):
            place = place_of(text, *match.span())
            if not (match["noun"] or place.said == wording.key or _is_a_verb(place)):
                if _takes_an_object(place):
                    signs.setdefault(match.start(), Sign(ONLY_MENTIONED, Span(*match.span()), place))
                continue
            conferred = match["noun"] and (label_value(place) or _is_conferred(place))
            value = _VALUES[stance(place)] if conferred else _value(place, pattern)
            if isinstance(value, int):
                value = int(value != wording.negated)
            clause = f"{place.before} {place.after}"
            missing = [other for other in wording.others if not re.search(rf"\b{other}", clause)]
            if value == 1 and (missing or (match["noun"] and not conferred)):
                value = 0 if any(other.endswith("ly") for other in missing) else OTHER_WORDS
            if match.start() not in signs or value == 1:
                signs[match.start()] = Sign(value, Span(*match.span()), place, direct=not missing)
    return list(signs.values())


def _other_verdicts(text: str, pattern: str, seen: list[Sign]) -> list[Sign]:
    """Verdicts that the pattern does not name: "denied" speaks against `approved`, and "granted" for it."""
    if (wanted := is_favourable(pattern)) is None:
        return []
    named = spelled_words(pattern).lower()
    signs = []
    for match in _unseen(_VERDICTS.finditer(text), seen):
        answer = match[0].lower() in ("yes", "no")
        if (answer and named not in ("yes", "no")) or re.fullmatch(clauses.NAME, match[0]):
            continue
        place = place_of(text, *match.span())
        if answer and not (_is_alone(place) and _is_an_answer(place)):
            continue
        about = f"{place.before.removesuffix(' to')} {' '.join(place.after.split()[:2])}"
        if _NOT_THE_REQUEST.search(about) or not (_is_a_verb(place) or place.said.endswith("ed")):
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
            yield replace(sign, value=ELSEWHERE) if substitute and not _is_announced(sign) else sign
        else:
            yield sign


def _with_labels(text: str, pattern: str, seen: list[Sign]) -> list[Sign]:
    """Adds verdicts on the pattern's scale, or as a labelled yes or no: "Priority: low", "Answer: no"."""
    levels = outcomes.other_levels(text, [phrase.lower() for phrase in phrases(pattern)])
    signs = [Sign(0, Span(*match.span()), place, direct=False) for match, place in levels]
    if any(map(_is_announced, signs)):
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
    agrees = re.match(r"(?i)\W{0,4}yes\b", text) and outcomes.withheld_at(text) is None
    return OTHER_WORDS if wanted and (agrees or outcomes.seems_to_give(text)) else 0


def _is_a_verb(place: Place) -> bool:
    """Whether the word stands where a verb or a label does: "we issue it", and not "your issue"."""
    return bool(_TAKES_A_VERB.search(place.before) if place.before else not place.after)


def _is_conferred(place: Place) -> bool:
    """Whether a verdict's noun is given: "approval granted", "it has received final approval"."""
    follows = re.fullmatch(r"(?:(?:is|was|has been) )?(?:granted|given|confirmed)", place.after)
    whole = re.fullmatch("(?:final|full|your)?", place.before)
    received = re.search(
        r"\b(?:has|have) (?:received|been (?:given|granted))(?: final| full)?$", place.before
    )
    return bool(
        (follows and whole) or (received and re.match(r"$|(?:for|from)\b(?! (?:an?|the) )", place.after))
    )


def _takes_an_object(place: Place) -> bool:
    """Whether a form in -ing is an act, as in "approving your refund", and unlike "the hiring team"."""
    return place.said.endswith("ing") and bool(
        re.match(rf"(?:{clauses.DETERMINER}|him|them|it|you|to)\b", place.after)
    )
