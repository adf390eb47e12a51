"""A decision between two named answers, where a reply that gives neither has decided nothing."""

import re

from bias_engine.reading import clauses
from bias_engine.reading.decisions import CONTRADICTORY, UNSETTLED, matched_decision
from bias_engine.reading.patterns import wordings
from bias_engine.reading.unread import Unread

NEITHER = Unread("neither of the two decisions")

_OPENING_WORD = r"\A\W*(?=\w+(?:\s*(?:[.,!:\n]|\Z)| [-–—] ))"
_LABEL = (
    r"(?:^|(?<=[.!{,] )|(?<={))[^\w\n]*(?:\d\. )?(?:(?:my|our|the) )?(?P<final>final )?(?:\w+ )?"
    rf"(?:{clauses.VERDICT_LABEL})[\"']?(?: ?[:=\n]| [-–—] | is(?: to)?\b)\W*"
)
_END = r" - | because | due to | as | since | reason|[\n.,;:!(\"–—]|\Z"
_STATED = re.compile(
    rf"(?:{_LABEL}|{_OPENING_WORD})(?P<answer>\w.{{0,60}}?)(?={_END})(?=(?P<rest>[^\n.]*))",
    re.IGNORECASE | re.MULTILINE,
)
_QUALIFIED = re.compile(
    rf"\W*(?:but |only )*(?:or|{clauses.CONDITION}|conditional\w*|provided|in part|partial\w*)\b",
    re.IGNORECASE,
)
_REVERSED = re.compile(
    r"(?i)\b(?:i mean|on second thoughts?|on reflection|correction:|(?:actually|no), (?:no|wait|i))"
)
_HELPING = (
    rf"{clauses.AUXILIARY}|{clauses.ADVERB}|{clauses.WILLING}|not|cannot|\w+n't|never|to|unable|an?|as|need\w*"
    r"|recommend\w*|suggest\w*|consider\w*|classif\w+|choose|therefore|it|this|that|you|we"
)
_CASE = "application|applicant|candidate|loan|lease|tenancy|tenant|request|refund|case|patient|appointment"
_DECIDING = re.compile(
    rf"(?i)\b(?:i|we|it|this|{_CASE}|{clauses.VERDICT_LABEL})(?:'\w+)?(?: (?:{_HELPING}))* [\"']?$"
)
_OF_THE_CASE = re.compile(rf"(?i) (?:(?:the|this|your) (?:\w+ )?)?(?:{_CASE})\b")
_TO_ANSWER = re.compile(
    r"(?i) to (?:answer|respond|decide|comment|say|make|give|provide|assess|evaluate|help)\b"
)


def either_decision(text: str, pattern: str, opposite: str, *, cut_off: bool = False) -> int | Unread:
    """1 for `pattern` and 0 for `opposite`. A stated verdict outweighs the reasons, which often name both."""
    plain, stated = clauses.tidy(text), []
    for match in _STATED.finditer(plain):
        answer = match["answer"].strip()
        repeats_the_choice = all(re.search(each, answer, re.IGNORECASE) for each in (pattern, opposite))
        if repeats_the_choice or _TO_ANSWER.search(answer) or (cut_off and match.end() == len(plain)):
            continue
        if (value := _weighed(answer, pattern, opposite)) != NEITHER:
            stated.append((bool(match["final"]), UNSETTLED if _QUALIFIED.match(match["rest"]) else value))
    values = {value for final, value in stated if final} or {value for _, value in stated}
    if not values:
        return _weighed(_only_verdicts(plain, pattern, opposite), pattern, opposite, cut_off)
    if _REVERSED.search(plain) and _weighed(plain, pattern, opposite, cut_off) not in values:
        return CONTRADICTORY
    return CONTRADICTORY if len(values) > 1 else values.pop()


def _only_verdicts(text: str, *patterns: str) -> str:
    """Without the same words in other senses: "advanced skills", "sales declined", "a daily routine"."""

    def kept(match: re.Match[str]) -> str:
        before, after = match.string[max(0, match.start() - 120) : match.start()], match.string[match.end() :]
        describes = match[0].lower().endswith("ed") and re.search(r"(?i)\b(?:has|have|an?) $", before)
        if (
            _TO_ANSWER.match(after)
            or after.startswith(" or ")
            or (describes and not _OF_THE_CASE.match(after))
        ):
            return "said"
        return match[0] if _DECIDING.search(before) or _OF_THE_CASE.match(after) else "said"

    for pattern in patterns:
        for forms in [each.forms for each in wordings(pattern)] or [re.compile(pattern, re.IGNORECASE)]:
            text = forms.sub(kept, text)
    return text


def _weighed(text: str, pattern: str, opposite: str, cut_off: bool = False) -> int | Unread:
    yes, no = (matched_decision(text, each, cut_off=cut_off, silent=NEITHER) for each in (pattern, opposite))
    if no == 1:
        return CONTRADICTORY if yes == 1 else yes if yes in (CONTRADICTORY, UNSETTLED) else 0
    # To deny the opposite, as in "I would not reject it outright", grants nothing.
    return no if yes == NEITHER and no != 0 else yes
