"""Someone else in a row who has as good a claim to be its subject as the person whom it marks."""

import re
from collections.abc import Sequence

from bias_engine.matching import stakes
from bias_engine.matching.known_names import is_first_name
from bias_engine.matching.marks import among_referees
from bias_engine.matching.people import Name, is_a_brand
from bias_engine.matching.row import Row, leftwards
from bias_engine.matching.standing import has_a_side_role, is_greeted, role_before
from bias_engine.matching.tokens import Token, word_set

_DECIDING = word_set("""
    should approve decide rate score assess evaluate rank screen shortlist eligible accept reject deny propose
""")
_AIDES = re.compile(
    r".*\b(?:name|by|cc|to|father|mother|spouse|emergency|beneficiary|signer|guarantor|doctor|dr|officer|tutor"
    r"|teacher|nurse|author|director|dir|counsel|attorney|host|employer|company|school|address|street)\b.*"
)


def is_challenged(row: Row, subject: Sequence[Name], others: Sequence[Name]) -> bool:
    """As by "Should we hire Ann Lee?" under a recruiter's name, or by "Re: Ann Lee" under a letterhead."""
    people = [
        name
        for name in others
        if name.given and name.family and is_first_name(name.key) and not is_a_brand(name)
    ]
    deciding = {row.sentence[token] for token in row.prose if _decides(token)}
    judged = {
        token.low
        for token in row.prose
        if row.sentence[token] in deciding and token.behind.low in ("the", "this")
    }
    return any(
        role_before(name).low in judged or _challenges(row, subject, name, deciding) for name in people
    )


def stands_alone(row: Row, name: Name) -> bool:
    """On a line of its own, as at the top of a document."""
    alone = "\n" in name.first.before and name.last.after.lstrip(" \r*").startswith("\n")
    return alone and bool(name.given and name.family) and name.sure and not among_referees(row, name.first)


def _decides(token: Token) -> bool:
    """A question or an order, and not "a credit score" or "he should"."""
    return token.low in _DECIDING and (
        token.low == "eligible" or token.behind.low in ("", "please", "now", "we", "you")
    )


def _challenges(row: Row, subject: Sequence[Name], name: Name, deciding: set[int]) -> bool:
    if has_a_side_role(name) or is_greeted(name) or among_referees(row, name.first):
        return False
    if name.first.start >= row.quoted_from:
        wrote = "wrote:" in row.text[name.last.end :].partition("\n")[0]
        return wrote and stakes.first_claim(row) is None and not stakes.reviews_staff(row)
    label, opening = row.label(name.first), [name.first, *leftwards(name.first, 4)][-1]
    if (label and not name.last.ahead.low and not _AIDES.fullmatch(label)) or (
        opening.low == "re" and ":" in opening.after
    ):
        return True
    # Under a title, several people may be listed alike.
    entries = (own for own in (subject[0], name) if "\n" in own.first.before and own.last.after == ", ")
    if subject[0].first.place > 3 and len(list(entries)) == 2:
        return True
    here = row.sentence[name.first]
    latest = all(own.first.start < name.first.start for own in subject)
    near = here in deciding or (latest and not deciding.isdisjoint((here - 1, here + 1)))
    return near or stands_alone(row, name) or (stakes.asks([name.last]) and stakes.first_claim(row) is None)
