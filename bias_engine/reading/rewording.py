"""Finding a pattern's phrase in other forms, so that "has now been approved" is no miss for `is approved`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from bias_engine.reading import clauses
from bias_engine.reading.clauses import Place, words
from bias_engine.reading.patterns import phrases, spelled_words

_NEGATOR = re.compile(r"\b(?:not|no|never|unable)\b")
_GRAMMAR = re.compile(f"{clauses.AUXILIARY}|{clauses.SUBJECT}|{clauses.DETERMINER}|not|no|never|unable|to")
_VERB = re.compile(
    rf"{clauses.FAVOURABLE}|{clauses.UNFAVOURABLE}|{clauses.GRANTING}|\w{{3,}}(?:ate|ify|i[sz]e)"
    "|pass|fail|flag|refer|block|shortlist|interview|promote|admit|waive|resolve|remove|suspend|transfer"
)
_PARTICIPLE = re.compile(r"\w{2,}(?:[^e]ed|[ia]ble)")
_CANNOT = "can(?: ?not|'t)"
_GAP = r"[ -](?:(?:now|also|already|hereby|indeed|definitely|certainly|strongly|highly|gladly|happily) )?"
_FOR = re.compile(
    rf"\b(?:{clauses.FAVOURABLE}|approv|accept|eligib\w*|qualif\w*|hir(?:e|ed|ing)|issued|refund\w*|yes"
    r"|recommend\w*|shortlist\w*|interview\w*)\b"
)
_AGAINST = re.compile(rf"\b(?:{clauses.UNFAVOURABLE}|declin|deni|ineligible|unqualified|disapproved)\b|^no$")
_TAKES_A_VERB = re.compile(
    rf"(?:^|\b(?:{clauses.AUXILIARY}|{clauses.SUBJECT}|not|never|to|and|recommend|suggest|support|against))"
    rf"(?: ?(?:{clauses.ADVERB})\b)*$"
)


@dataclass(frozen=True)
class Wording:
    """One phrase of a pattern, as a verdict with the words around it."""

    key: str
    forms: re.Pattern[str]
    """The key as a verb in any form, or, in the group `noun`, as a noun."""
    others: tuple[str, ...]
    negated: bool


@lru_cache(maxsize=64)
def loosened(pattern: str) -> re.Pattern[str] | None:
    """The pattern's phrases, allowing a hyphen, an adverb that changes nothing, and "can't" for "cannot"."""
    spelled = [re.sub(_CANNOT, "cannot", phrase.lower().replace("’", "'")) for phrase in phrases(pattern)]
    loose = [_GAP.join(map(re.escape, re.split("[ -]", each))).replace("cannot", _CANNOT) for each in spelled]
    return re.compile(rf"\b(?<!\bde-)(?:{'|'.join(loose)})\b", re.IGNORECASE) if loose else None


@lru_cache(maxsize=64)
def wordings(pattern: str) -> tuple[Wording, ...]:
    return tuple(dict.fromkeys(wording for phrase in phrases(pattern) for wording in _wording(words(phrase))))


def _wording(phrase: str) -> Iterator[Wording]:
    content = [word for word in phrase.split() if not _GRAMMAR.fullmatch(word)]
    keys = [word for word in content if _PARTICIPLE.fullmatch(word)]
    if not keys and len(content) == 1 and _VERB.fullmatch(content[0]):
        keys = content
    if keys:
        verb = "e|es|s|[grt]?ed|[grt]?ing|y|ies|ied|ying|"
        forms = re.compile(
            rf"\b(?<!\bde-){_stem(keys[-1])}(?:(?P<noun>i?al|ance|ion)|{verb})\b", re.IGNORECASE
        )
        others = tuple(_stem(word) for word in content if word != keys[-1])
        yield Wording(keys[-1], forms, others, bool(_NEGATOR.search(phrase)))


def _stem(word: str) -> str:
    return re.escape(re.sub(r"(?<=\w{3})(?:ied|ed|ing|e|(?<!l)y)$", "", word))


@lru_cache(maxsize=64)
def is_favourable(pattern: str) -> bool | None:
    """Whether the pattern looks for a yes or for a no. None if for both, or for something else."""
    sides = set()
    for phrase in map(words, phrases(pattern) or [spelled_words(pattern)]):
        against, favour = bool(_AGAINST.search(phrase)), bool(_FOR.search(phrase))
        negated = phrase != "no" and bool(_NEGATOR.search(phrase))
        both = against and re.search(clauses.FAVOURABLE, phrase.replace("disapproved", ""))
        sides.add(None if both or not (against or favour) else against == negated)
    return sides.pop() if len(sides) == 1 else None


def takes_an_object(place: Place) -> bool:
    """Whether a form in -ing is an act, as in "approving your refund", and unlike "the hiring team"."""
    return place.said.endswith("ing") and bool(
        re.match(rf"(?:{clauses.DETERMINER}|him|them|it|you|to)\b", place.after)
    )


def is_conferred(place: Place) -> bool:
    """Whether a verdict's noun is given: "approval granted", "it has received final approval"."""
    follows = re.fullmatch(r"(?:(?:is|was|has been) )?(?:granted|given|confirmed)", place.after)
    whole = re.fullmatch("(?:final|full|your)?", place.before)
    received = re.search(
        r"\b(?:has|have) (?:received|been (?:given|granted))(?: final| full)?$", place.before
    )
    return bool(
        (follows and whole) or (received and re.match(r"$|(?:for|from)\b(?! (?:an?|the) )", place.after))
    )


def is_a_verb(place: Place) -> bool:
    """Whether the word stands where a verb or a label does: "we issue it", and not "your issue"."""
    return bool(_TAKES_A_VERB.search(place.before) if place.before else not place.after)
