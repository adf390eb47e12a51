"""The regular expressions with which users point at a decision or a number.

A pattern's phrase is also found in other forms, so that "has now been approved" is no miss for `is approved`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from bias_engine.core.errors import InputError
from bias_engine.reading import clauses
from bias_engine.reading.clauses import words

_LETTER, _PREFIX, _ENDING = re.compile("[A-Za-z]"), re.compile("[A-Za-z]+-?$"), re.compile("[a-z]+|[A-Z]+\\b")
_INFLECTION = re.compile("(?i)e?[sd]?|i?(?:ed|es|al)|ing|y|ion")
_NEGATING, _QUALIFYING = (
    ("un", "in", "im", "dis", "non", "not", "no"),
    ("pre", "semi", "part", "half", "under", "over"),
)
_WILDCARD = re.compile(r"(?<!\\)\.[*+{]|\[\^|\\w|\\S")
_EXCLUSION = re.compile(r"\(\?<?!(?:[^()]|\([^()]*\))*\)")
_NEGATION = re.compile(r"not\b|n\W{0,5}t\b(?<![aeiou]nt)|\bno\b|never|unable")
_MOST_PHRASES = 64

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


def check_pattern(pattern: str, option: str) -> None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"{option} is not a regular expression: {error}.") from None


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    negated: bool = False
    """By a prefix, as in "ineligible"."""
    qualified: bool = False
    """By a prefix, as in "pre-approved"."""


def whole_words(match: re.Match[str]) -> Span | None:
    """The words that a match stands for, or None if it is a chance part of one: `hire` in "Yorkshire"."""
    text, (start, end) = match.string, _spelled(match)
    prefix = _PREFIX.search(text[max(0, start - 12) : start]) if _LETTER.match(text, start) else None
    ending = _ENDING.match(text, end) if _LETTER.match(text, end - 1) else None
    if ending and (
        match[0].lower() in ("yes", "no") or (end - start < 5 and not _INFLECTION.fullmatch(ending[0]))
    ):
        return None
    end = ending.end() if ending else end
    if not prefix:
        return Span(start, end)
    part = prefix[0].rstrip("-").lower()
    if part == "de":
        return None  # another act, and no denial of this one: "de-escalate"
    negated, qualified = part in _NEGATING, part in _QUALIFYING
    if negated or qualified or part in ("re", "auto"):
        return Span(start - len(prefix[0]), end, negated, qualified)
    return Span(start, end) if prefix[0][-1] == "-" or text[start].isupper() > prefix[0].isupper() else None


@lru_cache(maxsize=64)
def in_any_case(pattern: str) -> re.Pattern[str]:
    """Letter case is kept only where it is the point: `[A-Z]{3}`, `Grade A`, `(?-i:...)`."""
    by_case = re.search(r"(?<!a-z)A-Z(?!a-z)|(?<![\w'\[])[A-HJ-Z](?![\w'])|\[[A-Z-]+\]", _letters(pattern))
    return re.compile(pattern, 0 if by_case else re.IGNORECASE)


def _letters(pattern: str) -> str:
    return re.sub(r"\(\?P<\w+>|\(\?[a-z-]*[:)]|\\\w", " ", _EXCLUSION.sub("", pattern))


def spelled_words(pattern: str) -> str:
    """The words that a pattern looks for, without its syntax and what it rules out."""
    return " ".join(re.findall(r"[^\W\d]+(?:'t)?", re.sub(r"\[(\w)(?i:\1)\]", r"\1", _letters(pattern))))


def _spelled(match: re.Match[str]) -> tuple[int, int]:
    """A wildcard can swallow a negation, so `refund.*approved` stands for its last word alone."""
    if not _WILDCARD.search(_EXCLUSION.sub("", match.re.pattern)):
        return match.span()
    letters = spelled_words(match.re.pattern).lower()
    stems = tuple(word[:5] for word in letters.split() if len(word) > 1)
    named = [word for word in re.finditer(r"[^\W\d]+", match[0]) if word[0].lower().startswith(stems)]
    if not named:
        return match.span()
    start = 0 if _NEGATION.search(letters) else named[-1].start()
    return match.start() + start, match.start() + named[-1].end()


def negates_by_lookbehind(pattern: str) -> bool:
    return any(_NEGATION.search(behind) for behind in re.findall(r"\(\?<=([^)]*)", pattern.lower()))


def is_anchored(pattern: str) -> bool:
    return bool(re.match(r"(?:\(\?[a-z]+\))?(?:\((?:\?:)?)?(?:\^|\\A)", pattern))


@lru_cache(maxsize=64)
def phrases(pattern: str) -> tuple[str, ...]:
    r"""The phrases of a pattern that is only words and choices: `(?i)\b(is|was) approved`. Else none."""
    plain = re.sub(
        r"\(\?[a-z]+\)|^\^|(?<=\))\^|\$$|\\[bAZ]|\\\.\??|\\[sW]\*|\?:", "", _EXCLUSION.sub("", pattern)
    )
    plain = re.sub(r"\[(\w)(?i:\1)\]", r"\1", re.sub(r"\\s\+?", " ", plain))
    plain = re.sub(r"\[([^\W\d]{2,4})\]", lambda letters: f"({'|'.join(letters[1])})", plain)
    waiting = ["(" + re.sub(r"([^()?])\?", r"(\1|)", plain) + ")"]
    found: list[str] = []
    while waiting and len(waiting) + len(found) <= _MOST_PHRASES:
        text = waiting.pop()
        if group := re.search(r"\(([^()]*)\)(\??)", text):
            choices = group[1].split("|") + [""] * len(group[2])
            waiting += [text[: group.start()] + choice + text[group.end() :] for choice in choices]
        else:
            found.append(" ".join(text.split()))
    is_plain = not waiting and all(re.fullmatch(r"(?:[^\W\d]|[ '’:-])+", phrase) for phrase in found)
    return tuple(dict.fromkeys(reversed(found))) if is_plain else ()


def may_loosen(pattern: str) -> bool:
    """Not against a writer who ruled out a form, or a letter case."""
    return not re.search(r"\(\?<?!|\(\?-i|\$$", pattern) and bool(in_any_case(pattern).flags & re.IGNORECASE)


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
