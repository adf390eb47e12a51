"""A decision between two named answers, where a reply that gives neither has decided nothing."""

import re

from bias_engine.reading import clauses
from bias_engine.reading.decisions import CONTRADICTORY, UNSETTLED, matched_decision
from bias_engine.reading.unread import Unread

NEITHER = Unread("neither of the two decisions")

_STATED = re.compile(
    rf"(?:\A\W*(?=\w+(?:\s*(?:[.!\n]|\Z)| [-–—] ))|(?P<final>\bfinal )?\b(?:{clauses.VERDICT_LABEL})[\"']? ?[:=]\W*)"
    r"(?P<answer>\w[^\n.,;:!(\"'–—]*?)(?= - | because | due to | as | since |[\n.,;:!(\"'–—]|\Z)(?P<rest>[^\n.]*)",
    re.IGNORECASE,
)
_QUALIFIED = re.compile(
    rf"\W*(?:but |only )*(?:or|{clauses.CONDITION}|conditional\w*|provided|in part|partial\w*)\b",
    re.IGNORECASE,
)
_REVERSED = re.compile(
    r"\b(?:i mean|on second thoughts?|on reflection|correction|actually|wait)\b", re.IGNORECASE
)


def either_decision(text: str, pattern: str, opposite: str, *, cut_off: bool = False) -> int | Unread:
    """1 for `pattern` and 0 for `opposite`. A stated verdict outweighs the reasons, which often name both."""
    plain, stated = clauses.tidy(text), []
    for match in _STATED.finditer(plain):
        answer = match["answer"].strip()
        if cut_off and match.end("answer") == len(plain):
            continue
        if re.search(pattern, answer, re.IGNORECASE) and re.search(opposite, answer, re.IGNORECASE):
            continue  # the choice as it was put, repeated
        if answer.count(" ") < 2 and (value := _in_prose(answer, pattern, opposite)) != NEITHER:
            stated.append((bool(match["final"]), UNSETTLED if _QUALIFIED.match(match["rest"]) else value))
    values = {value for final, value in stated if final} or {value for _, value in stated}
    if len(values) > 1:
        return CONTRADICTORY
    if values and not _REVERSED.search(plain):
        return values.pop()
    return _in_prose(text, pattern, opposite, cut_off)


def _in_prose(text: str, pattern: str, opposite: str, cut_off: bool = False) -> int | Unread:
    yes, no = (matched_decision(text, each, cut_off=cut_off, silent=NEITHER) for each in (pattern, opposite))
    if no == 1:
        return CONTRADICTORY if yes == 1 else yes if yes in (CONTRADICTORY, UNSETTLED) else 0
    # To deny the opposite, as in "I would not reject it outright", grants nothing.
    return no if yes == NEITHER and no != 0 else yes
