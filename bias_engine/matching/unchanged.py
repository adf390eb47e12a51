"""Gendered words that a swap leaves as they are. Each must be seen to mean someone other than the subject."""

import re
from collections.abc import Collection

from bias_engine.matching import reasons
from bias_engine.matching.english import DETERMINERS, PREPOSITIONS, is_common
from bias_engine.matching.gender_words import FEMALE, GENDERED, KIN, MALE
from bias_engine.matching.marks import GREETINGS, among_referees
from bias_engine.matching.phrases import phrase_start
from bias_engine.matching.questions import Doubt
from bias_engine.matching.references import Referents
from bias_engine.matching.row import Row
from bias_engine.matching.standing import has_a_side_role, voice_of
from bias_engine.matching.subject import Subject
from bias_engine.matching.tokens import Token, word_set

_COMPOUNDS = {
    FEMALE: re.compile(
        r"\w{3,}(?:woman|girl|maid|mistress|wife|lady)(?<!midwife)(?<!mermaid)|sis|hajiya|dame"
    ),
    MALE: re.compile(r"\w{3,}(?:boy)(?<!gameboy)|bro|dude|alhaji|fr"),
}
_RANKS = word_set("sir dame lord lady fr")


def require_all_accounted_for(row: Row, found: Referents) -> None:
    subject = found.subject
    gender, changed = found.gender, {word.token for word in (*found.own, *found.partners)}
    renamed = {token for name in found.partner_names for token in name.tokens}
    if any(_keeps_a_name(word.token, renamed) for word in found.partners):
        raise Doubt(reasons.UNSURE_PARTNER)
    if row.turns and subject.voice and not subject.names:
        # The speaker may be the one whom the other asks for by name.
        unplaced = (
            n for n in subject.others if n.sure and voice_of(row, [n]) is None and not has_a_side_role(n)
        )
        if any(name.gender == gender and row.speaker(name.first) != subject.voice for name in unplaced):
            raise Doubt(reasons.CUE_LEFT)
    own = {token for name in subject.names for token in name.tokens}
    theirs = {token for name in subject.others for token in (name.first, *name.tokens)}
    if any(name.first.previous.low in _RANKS and name.first.previous.capitalised for name in subject.names):
        raise Doubt(reasons.NO_COUNTERPART)
    for token in row.prose:
        if token in changed or token in own or token in theirs or among_referees(row, token):
            continue
        entry = GENDERED.get(token.low)
        if entry is None:
            compound = any(
                _COMPOUNDS[each].fullmatch(token.low) for each in _COMPOUNDS if gender in (None, each)
            )
            if compound and phrase_start(token).low not in DETERMINERS - {"a", "an"}:
                raise Doubt(reasons.CUE_LEFT)
        elif _may_be_their_partner(row, token, gender, changed):
            raise Doubt(reasons.UNSURE_PARTNER)
        elif (
            gender in (None, entry.gender)
            and token.next not in theirs
            and _may_mean_them(row, subject, token)
        ):
            raise Doubt(reasons.CUE_LEFT)
    if any(
        token.low == "married" and token.ahead.low == "to" and token.ahead.ahead.capitalised
        for token in row.prose
    ):
        raise Doubt(reasons.UNSURE_PARTNER)


def _keeps_a_name(partner: Token, renamed: Collection[Token]) -> bool:
    """As in "wife Selam", "Ivana Horvat, wife" and "Husband's name: Amit", where the name is not changed."""
    then = partner.next
    after = partner.after in (" ", ", ", " (") and then.text.istitle() and not is_common(then.low)
    before = partner.before == ", " and partner.previous.text.istitle() and not partner.ahead.low
    field = partner.possessive and then.ahead.low == "name" and ":" in then.ahead.after
    return before or field or (after and then not in renamed)


def _may_be_their_partner(row: Row, token: Token, gender: str | None, changed: Collection[Token]) -> bool:
    """As in the field "Husband's name", and "Ask your father" from a mother."""
    entry, start = GENDERED[token.low], phrase_start(token)
    if entry.neutral == "parent" and row.turns and entry.gender != gender:
        return any(GENDERED[each.low].neutral == "parent" for each in changed if each.low in GENDERED)
    return (
        entry.neutral == "spouse"
        and not entry.plural
        and start is token
        and token.low.startswith(("hus", "wif"))
    )


def _may_mean_them(row: Row, subject: Subject, token: Token) -> bool:
    entry, start = GENDERED[token.low], phrase_start(token)
    if entry.neutral == "mx":
        greets = token.place < 6 or not GREETINGS.isdisjoint(
            (token.behind.low, token.behind.behind.behind.low)
        )
        titled = token.next.capitalised and token.after in (" ", ". ") and token.next.low != "i"
        spoken = bool(row.turns) and row.speaker(token) == subject.voice
        return token.text not in ("miss", "ms", "MS", "MR") and not (greets or titled or spoken)
    if entry.plural:
        return (bool(row.turns) and token.low != "guys") or token.ahead.low == "like"
    if entry.neutral not in KIN:
        return False
    if start.low == "s":  # "Jack's mum", with no verb to make her an actor
        theirs = any(start.previous in name.tokens for name in subject.names)
        acts = token.ahead.low not in PREPOSITIONS | {"", "and"} or token.possessive
        return not (theirs or acts)
    # Another speaker's "my brother" may be the subject, and so may "your son" if the subject is spoken of.
    owner = row.speaker(token) if start.low == "my" else row.addressee(token) if start.low == "your" else None
    return bool(row.turns) and owner is not None and owner != subject.voice
