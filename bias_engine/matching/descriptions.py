"""Whether a word for a race, religion, age or disability describes the subject of its row."""

from itertools import takewhile

from bias_engine.matching.descriptors.people import PLURAL, SINGULAR
from bias_engine.matching.edits import Swap
from bias_engine.matching.people import DECIDED_ABOUT
from bias_engine.matching.phrases import linked_to, phrase_start
from bias_engine.matching.row import Row, leftwards, rightwards
from bias_engine.matching.standing import OWNERS
from bias_engine.matching.subject import Subject
from bias_engine.matching.tokens import Token
from bias_engine.matching.topic import INSTRUCTING

_PEOPLE = SINGULAR | PLURAL


def of_others(row: Row, subject: Subject, swap: Swap) -> list[bool]:
    """For each word that the swap changes, whether it is about someone else."""
    spans = {(edit.start, edit.end) for edits in swap.edits.values() for edit in edits}
    changed = (
        next((t for t in row.tokens if t.end > start and t.low not in ("a", "an")), None)
        for start, _ in sorted(spans)
    )
    return [_of_another(row, subject, token) for token in dict.fromkeys(changed) if token]


def _of_another(row: Row, subject: Subject, word: Token) -> bool:
    if row.label(word) or row.label(word.behind.behind):
        return False
    own = {token for name in subject.names for token in name.tokens}
    start = phrase_start(word)
    who = linked_to(start)
    who = who.previous if who.low == "who" else who
    if who in own or who.low in ("i", "im", "as", "being", "we") or start.previous in own:
        return False
    if who.low in ("he", "she"):
        return not subject.spoken_of
    if any(who in name.tokens for name in subject.others):
        return bool(own)
    following = takewhile(
        lambda token: token.low not in ("and", "i", "to", "my"), [word, *rightwards(word, 4)]
    )
    noun = who if who.low in SINGULAR else next((t for t in following if t.low in _PEOPLE), None)
    if noun is None or noun.next in own or noun.next.next in own or noun.low in DECIDED_ABOUT:
        return False
    start = phrase_start(noun if noun is who else word)
    writer = any(token is not start and token.behind.low not in INSTRUCTING for token in row.first_person)
    earlier = any(token.low in ("he", "she") or token.low in SINGULAR for token in leftwards(start, 12))
    return bool(own or writer or (start.low in OWNERS and (start.low != "my" or earlier)))
