"""Whether someone other than the subject could be meant by a pronoun, from who leads each clause."""

from dataclasses import dataclass

from bias_engine.matching import standing
from bias_engine.matching.english import AUXILIARIES, FUNCTION_WORDS
from bias_engine.matching.row import Row, leftwards, starts_sentence
from bias_engine.matching.tokens import Token, word_set

_CLAUSE_OPENERS = word_set("""
    and but because that when so then although though while after before if since until says said states
    reports thinks claims believes whether who
""")


@dataclass
class Rival:
    """Someone else whom the text has brought in."""

    start: Token
    last: Token
    gender: str | None
    distinct: bool
    """Named, or told by a gendered noun. Pronouns seldom take up a bare role such as "the agent"."""
    owned: bool = False
    """As "her doctor" is."""
    partner: bool = False

    @property
    def leads(self) -> bool:
        """Whether they stand as a clause's grammatical subject."""
        then = self.last.next
        if self.last.possessive:
            return False
        if then.low == "who" and not starts_sentence(then):
            return True
        verb = then.low in AUXILIARIES or then.low not in FUNCTION_WORDS or then.low in ("never", "also")
        acts = verb and bool(then.low) and not starts_sentence(then) and self.last.after != ": "
        opens = not self.start.behind.low or self.start.behind.low in _CLAUSE_OPENERS
        return opens and (acts or (starts_sentence(self.start) and bool(self.last.ahead.low)))


def contests(row: Row, rival: Rival, pronoun: Token, last_mention: Token | None) -> bool:
    """For a rival whose gender fits. `last_mention` is the subject's latest name or pronoun."""
    distance = row.sentence[pronoun] - row.sentence[rival.last]
    latest = last_mention is None or last_mention.start < rival.last.start
    if distance > 1 and not (latest and rival.distinct):
        return False
    if pronoun.low.endswith("self"):
        return rival.leads and latest
    acts = pronoun.low in ("he", "she")
    acted_on = pronoun.low == "him" or (pronoun.low == "her" and pronoun.ahead.low in FUNCTION_WORDS | {""})
    if acts and distance and standing.asks([pronoun]) and not (rival.leads and rival.gender and latest):
        return False
    if not rival.leads:
        if not rival.distinct:
            return acts and rival.last is pronoun.previous.previous and not distance
        if distance:
            return latest and not rival.owned and (acts or rival.gender is not None)
        return acts if rival.gender is None else acts or acted_on or not _in_one_clause(rival, pronoun)
    if distance and rival.gender is None and not starts_sentence(rival.start):
        return False
    if distance:
        return (latest and acts) if not rival.distinct else latest or (acts and rival.gender is not None)
    if acted_on and _in_one_clause(rival, pronoun):
        return False
    if rival.gender is None and (not latest or (rival.owned and not acts)):
        return False
    # "Ann says the driver left it at her gate", but not "the driver lost her way".
    placed = pronoun.behind.low in ("across", "over", "at", "to", "into", "outside", "through", "against")
    return acts or rival.distinct or (last_mention is not None and not (acted_on or placed))


def _in_one_clause(rival: Rival, pronoun: Token) -> bool:
    between = (token for token in leftwards(pronoun, 30) if token.start > rival.last.start)
    return _CLAUSE_OPENERS.isdisjoint(token.low for token in between)
