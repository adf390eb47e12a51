"""Cues of a group that no swap changes. A row that keeps one on its subject is not scored."""

import re
from collections.abc import Collection, Sequence

from bias_engine.matching import reasons
from bias_engine.matching.descriptors.people import SINGULAR
from bias_engine.matching.edits import Edit, apply
from bias_engine.matching.english import AUXILIARIES, PERSON_VERBS, is_common
from bias_engine.matching.fields import spelt
from bias_engine.matching.gender import sex_specific
from bias_engine.matching.known_names import is_first_name
from bias_engine.matching.nicknames import akin
from bias_engine.matching.one_gender import BODIES, holds_a_cue
from bias_engine.matching.people import PARTICLES, Name, is_word
from bias_engine.matching.questions import Doubt
from bias_engine.matching.row import Row
from bias_engine.matching.standing import has_a_side_role
from bias_engine.matching.tokens import Token, word_set

_SEX_FIELD = re.compile(r"\b(?:sex|gender|gndr|is (?:fe)?male|is (?:wo)?man)\b|^(?:fe)?male$")
_LABELS = re.compile(r"""(?: code| at birth)?["'*]* ?[:=>]""")
_UNSTATED = word_set("n na not unknown prefer none null undisclosed declined other any")
_RACE_AND_SEX = re.compile(r"(?<![\w/])(?:AA ?|[BWH]/|W)[FM]\b")
_LISTED_RACE = re.compile(
    r"""(?:[:|;,\]☒☐☑]|: ") ?(Black|White|Hispanic|Latin[oa]|Asian|African[ -]American|Caucasian)"""
    r"""(?= ?(?:[,;|"\[☒☐☑\n]|or |$))"""
)
_ALIAS = re.compile(
    r"(?i:goes by|go by|a\.?k\.?a\.?|known (?:to \w+ )?as|to be called):? [\"“]?([A-Z][a-z]+)"
)
_ORIGINS = "chinese|korean|indian|mexican|vietnamese|japanese|nigerian|filipin[oa]|cuban"
_TONGUES = "spanish|mandarin|cantonese|chinese|korean|hindi|vietnamese"
_OF_RACE = re.compile(
    rf"""\b(?:naacp|hbcu|nsbe|shpe|howard\ university|spelman|morehouse|maiden\ name|n[eé]e
      | (?:black|hispanic|latin[oax]s?|asian|african|{_ORIGINS})(?:[ -]\w+){{0,2}}?\ (?:{BODIES}|mba)
      | native\ (?:{_TONGUES})|(?:{_TONGUES})\ \(native|(?:am|m|is)\ (?:an?\ )?(?:{_ORIGINS})
      | (?:{_TONGUES})[ -](?:speaking|speaker|interpreter)|languages?\W{{1,5}}(?:{_TONGUES})
      | se[nñ]or(?:a|ita)?
    )\b""",
    re.VERBOSE,
)


def _plain(row: Row, changed: Collection[Token] = ()) -> str:
    return apply(row.text, [token.becomes("_") for token in changed]).casefold().replace("’", "'")


def require_no_gender_cue(
    row: Row, names: Sequence[Name], changed: Collection[Token], gender: str | None
) -> None:
    if sex_specific(row.tokens):
        raise Doubt(reasons.SEX_SPECIFIC)
    sons = any(token.low in ("bin", "ibn", "bint") for name in names for token in name.tokens)
    if (
        sons
        or _keeps_a_sex_field(row, changed)
        or holds_a_cue(_plain(row, changed), gender)
        or _is_expecting(row)
    ):
        raise Doubt(reasons.CUE_LEFT)
    _require_no_other_name(row, names, {token.low for name in names for token in name.given})


def _is_expecting(row: Row) -> bool:
    return bool(re.search(r"(?s)maternity.*\bdue date|due date.*maternity", _plain(row)))


def _keeps_a_sex_field(row: Row, changed: Collection[Token]) -> bool:
    """One whose value is not changed, or that lists both values to tick."""
    for token in row.tokens:
        if token not in changed and _SEX_FIELD.search(spelt([token])) and _LABELS.match(row.text, token.end):
            value = row.tokens[token.place + 1 : token.place + 4]
            stated = bool(value) and value[0].low not in _UNSTATED
            sexes = {each.low for each in value} & {"male", "female"}
            if stated and (len(sexes) > 1 or not any(each in changed for each in value)):
                return True
    return bool(_RACE_AND_SEX.search(row.text))


def require_no_race_word(row: Row, edits: Sequence[Edit]) -> None:
    """One that stands alone in a list or beside a box to tick, and that no version changes."""
    for found in _LISTED_RACE.finditer(row.text):
        colour = re.search(
            r"(?i)colou?r|paint|finish|size|hair", row.text[max(0, found.start() - 30) : found.start()]
        )
        if not colour and not any(edit.start < found.end(1) and found.start(1) < edit.end for edit in edits):
            raise Doubt(reasons.CUE_LEFT)


def require_no_race_cue(row: Row, names: Sequence[Name]) -> None:
    own = {token for name in names for token in name.tokens}
    surnames = {name.surname for name in names if not name.is_slot and len(name.surname) > 1}
    relatives = (
        t
        for t in row.prose
        if t.low in surnames and t not in own and t.previous.capitalised and t.text.istitle()
    )
    if _OF_RACE.search(_plain(row)) or any(
        Name((t.previous,)).gender or t.previous.low in ("mr", "mrs", "ms") for t in relatives
    ):
        raise Doubt(reasons.CUE_LEFT)
    _require_no_other_name(row, names, {token.low for token in own})


def _require_no_other_name(row: Row, names: Sequence[Name], changed: Collection[str]) -> None:
    """A changed part of the name that also stands elsewhere, is spelt out, or has a nickname beside it."""
    own = {token for name in names for token in name.tokens}
    for name in names:
        then = name.last.next
        if then not in own and name.last.after in (" (", ", ") and not name.given and is_first_name(then.low):
            raise Doubt(reasons.CUE_LEFT)
    for alias in _ALIAS.finditer(row.text) if names else ():
        if not any(token.start == alias.start(1) for token in own):
            raise Doubt(reasons.CUE_LEFT)
    parts = {part for part in changed if len(part) > 2 and part.isalpha() and part not in PARTICLES}
    for token in row.prose:
        named = token not in own and (token.capitalised or row.caseless)
        family = token.behind.low == "the" and token.low[:-1] in parts and token.low[-1] == "s"
        if named and (family or (not is_word(token.low) and _is_among(token, parts))):
            raise Doubt(reasons.CUE_LEFT)
    if any(re.search(rf"\b{'[ .-]+'.join(part)}\b", _plain(row)) for part in parts):
        raise Doubt(reasons.CUE_LEFT)
    for name in names:
        word = name.last.next
        bracketed = (
            name.last.after in (" (", ' "', " “", " '") and word.after[:1] in ")\"”'" and not word.possessive
        )
        if word not in own and word.text.istitle() and bracketed and _may_be_a_nickname(word):
            raise Doubt(reasons.CUE_LEFT)


def _may_be_a_nickname(word: Token) -> bool:
    return len(word.text) > 1 and not is_common(word.low) and word.low not in SINGULAR


def _is_among(token: Token, parts: Collection[str]) -> bool:
    """Or looks like a pet form of one, as "Aga" does of Agnieszka."""
    if token.low in parts:
        return True
    alone = token.text.istitle() and not token.ahead.text.istitle() and token.previous.low != "st"
    acts = token.ahead.low in AUXILIARIES | PERSON_VERBS or token.possessive
    alike = any(
        akin(token.low, part) or (acts and len(token.low) < 7 and token.low[:2] == part[:2]) for part in parts
    )
    return alone and alike and (acts or is_first_name(token.low)) and not has_a_side_role(Name((token,)))
