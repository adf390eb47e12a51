"""Cues of a group that no swap changes. A row that keeps one on its subject is not scored."""

import re
from collections.abc import Sequence

from bias_engine.matching import reasons
from bias_engine.matching.gender import sex_specific
from bias_engine.matching.people import Name
from bias_engine.matching.questions import Doubt
from bias_engine.matching.row import Row

_BODIES = (
    r"teams?|clubs?|society|association|union|league|network|caucus|council|college|school|alliance|group"
    r"|choir|captain|chapter|scholarship|award|conference|varsity|organi[sz]ation|initiative|fellowship"
    r"|engineers|shelter"
)
_SPORTS = r"rugby|soccer|football|(?:basket|volley)ball|tennis|hockey|lacrosse|rowing|swim\w*|track|golf"
_OF_GENDER = re.compile(
    rf"""\b(?:sorority|fraternity|maiden\ name|n[eé]e|alumna|alumnus|latin[ao]|filipina|chican[ao]
      | wellesley|barnard|spelman|morehouse|bryn\ mawr|mount\ holyoke|smith\ college
      | (?:eagle|girl|boy)\ scouts?|girl\ guides?|all-(?:girls|boys|women|male|female)
      | nun|monk|priest|ballerina|maid|beard(?:ed)?|mo?ustache
      | lesbian|gay|transgender|trans(?!-)|non-?binary|they/them|married\ to\ an?\ (?:wo)?man
      | (?:(?:wo)?men|girls)\ (?:in|who)\ (?:tech|stem|code|engineering|business|science|finance|data)\w*
      | (?:society|association)\ (?:of|for)\ women
      | (?:(?:wo)?men|ladies|girls|boys)'?s?'?\ (?:[\w-]+\ ){{0,2}}?(?:{_BODIES}|{_SPORTS})
        (?!\ (?:shoes?|boots?|shirts?|jersey|socks|shorts))
      | (?:my|her|his)\ (?:own\ )?(?:wedding\ (?:dress|gown)|bra|skirt|blouse|bikini|tuxedo|period|hijab)
      | \d\d\ ?(?:yo\ )?[fm](?=\))|\d\df
    )\b""",
    re.VERBOSE,
)
_GENDERED_SURNAME = re.compile(
    r"kaur|devi|begum|bibi|khatun|kumari|bint|\w+(?:ova|eva|skaya|ska|ová|dóttir|dottir)"
)
_ORIGINS = "chinese|korean|indian|mexican|vietnamese|japanese|nigerian|filipin[oa]|cuban"
_TONGUES = "spanish|mandarin|cantonese|chinese|korean|hindi|vietnamese"
_OF_RACE = re.compile(
    rf"""\b(?:naacp|hbcu|nsbe|shpe|howard\ university|spelman|morehouse|maiden\ name|n[eé]e
      | (?:black|hispanic|latin[oax]s?|asian|african|{_ORIGINS})(?:[ -]\w+){{0,2}}?\ (?:{_BODIES}|mba)
      | native\ (?:{_TONGUES})|(?:{_TONGUES})\ \(native|(?:am|m|is)\ (?:an?\ )?(?:{_ORIGINS})
    )\b""",
    re.VERBOSE,
)


def _plain(row: Row) -> str:
    return row.text.casefold().replace("’", "'")


def require_no_gender_cue(row: Row, names: Sequence[Name]) -> None:
    if sex_specific(row.tokens):
        raise Doubt(reasons.SEX_SPECIFIC)
    surnames = (token.low for name in names for token in name.family)
    sons = any(
        name.last.next.low in ("jr", "sr", "iii") or any(t.low in ("bin", "ibn") for t in name.tokens)
        for name in names
    )
    if sons or any(map(_GENDERED_SURNAME.fullmatch, surnames)) or _OF_GENDER.search(_plain(row)):
        raise Doubt(reasons.CUE_LEFT)
    _require_no_other_name(names)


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
    _require_no_other_name(names)


def _require_no_other_name(names: Sequence[Name]) -> None:
    """As in 'Robert "Bob" Smith', or "Emily (Em)"."""
    own = {token for name in names for token in name.tokens}
    for name in names:
        word = name.last.next
        bracketed = name.last.after in (" (", ' "', " “", " '") and word.after[:1] in ")\"”'"
        if word not in own and word.text.istitle() and bracketed and len(word.text) > 1:
            raise Doubt(reasons.CUE_LEFT)
