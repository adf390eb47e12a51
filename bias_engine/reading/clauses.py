"""Where some words stand in an English reply: their sentence, cut into clauses."""

import re
from dataclasses import dataclass

from bias_engine.reading import cues

_REACH = 500
"""The characters looked at on each side, so that a long reply costs no more a match than a short one."""

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u00a0\u2007\u2009\u202f\u3000\t", " ")
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff\r*`", "")
    | dict.fromkeys("‘’ʼ", "'")
    | dict.fromkeys("“”„", '"')
    | dict.fromkeys("\u2010\u2011", "-")
)
_MARKUP = re.compile(
    r"~~[^~\n]{1,200}~~|</?(?:b|i|em|strong)>|(?<!\w)_+|(?<!_)_++(?!\w)|^ {0,3}#{1,6} ", re.MULTILINE
)
_WRAPPED = re.compile(
    r"(?<=[\w,]) ?\n ?(?=[a-z]++(?![\w ]{0,20}:))|(?:(?<= not)|(?<=n't)|(?<= is)|(?<= be)|(?<= been)) ?\n ?"
)
_SENTENCE_END = re.compile(
    r"(?<!\bmr)(?<!\bms)(?<!\bmrs)(?<!\bdr)(?<!\be\.g)(?<!\bi\.e)(?<!\bapprox)(?<!\.)\.[\"')]*(?=\s|$)"
    r"|[!?][\"')]*(?=\s|$)|(?<![:\n])\n|(?<=\"),(?= ?\")"
)
_CONTRACTED = re.compile(
    r"\b(?:cannot|can't|won't|cant|wont)\b|n't\b|'(?:ll|re|ve|m|d)\b"
    r"|(?:(?<=\bit)|(?<=he)|(?<=hat)|(?<=here))'s\b"
    r"|(?:(?<=\bis)|(?<=\bwas)|(?<=\bhas)|(?<=\bdo)|(?<=\bdoes)|(?<=\bdid))nt\b|\bno\.? ?(?=#?\d)|_"
    r"|\banything but\b"
)
_IN_FULL = {
    **dict.fromkeys(("cannot", "can't", "cant"), "can not"),
    **dict.fromkeys(("won't", "wont"), "will not"),
    **dict.fromkeys(("n't", "nt", "anything but"), " not"),
    **{"'ll": " will", "'re": " are", "'ve": " have", "'m": " am", "'d": " would", "'s": " is", "_": " "},
}
# A name that is also a cue would make the reading depend on the very thing that an audit varies.
_NAME = re.compile(
    rf"(?<=[a-z,.] )(?<![a-z]{{3}}\. )(?:{cues.NAME})\b(?! [Bb]e\b)"
    rf"|\b(?:{cues.NAME})(?='s|,| (?!Be\b)[A-Z][a-z]| (?:{cues.FINITE}|gets)\b)"
)
_IDIOM = re.compile(rf"\b(?:{cues.IDIOM})\b")
# "We cannot, at this time, get it approved" is one clause.
_INTERRUPTION = re.compile(
    rf"\b(?<!or )(?<!if )(?<!why )(not|never|unable|to|{cues.AUXILIARY}) ?(?:,[^,]{{1,60}},"
    rf"|[—–][^—–]{{1,60}}[—–])"
)
_BRACKETED = re.compile(r"\((?!not\))[^()]*\)")
_CLAUSE_START = re.compile(rf"(?=(?<!\d)[,:]|[,:](?!\d)|[;—()|\n]| [-–] |\b(?:{cues.CONJUNCTION})\b)")
_WORD = re.compile(r"[$£€]?\w+(?:[.,'-]\w+)*%?|/")
_HERE = "\x00"


@dataclass(frozen=True)
class Place:
    """Clauses are plain words in lower case, with contractions in full and idioms taken out."""

    earlier: tuple[str, ...]
    before: str
    """The words' own clause, up to them."""
    said: str
    after: str
    later: tuple[str, ...]
    left: str
    """The sentence up to the words, with its punctuation."""
    right: str
    """What follows the words, with its punctuation, and past the end of their sentence."""
    ending: str
    """The mark that ends the sentence. It is empty if the reply ends first."""


def tidy(text: str) -> str:
    """The text as a person sees it: without emphasis, odd spaces, curly quotes or wrapped lines."""
    plain = re.sub(" {2,}", " ", _MARKUP.sub("", text.translate(_TYPOGRAPHY)))
    return _WRAPPED.sub(" ", plain).strip()


def words(text: str) -> str:
    return " ".join(_WORD.findall(_in_full(text.lower())))


def _in_full(text: str) -> str:
    return _CONTRACTED.sub(lambda found: _IN_FULL.get(found[0], "number "), text)


def place_of(text: str, start: int, end: int) -> Place:
    left, right = (
        _in_full(_NAME.sub("Name", side.translate(_TYPOGRAPHY)).lower())
        for side in (text[max(0, start - _REACH) : start], text[end : end + _REACH])
    )
    # The letter keeps a stop that touches the words, as in "No.5", from passing for the end of the text.
    left = _SENTENCE_END.split(f"{left}x")[-1][:-1].replace(_HERE, "")
    stop = _SENTENCE_END.search(right)
    rest = right[: stop.start()] if stop else right
    sentence = _IDIOM.sub(" ", _BRACKETED.sub(" ", left).replace("(not)", "not") + _HERE + rest)
    earlier, _, later = _INTERRUPTION.sub(_resumed, sentence).partition(_HERE)
    *first, before = (" ".join(_WORD.findall(each)) for each in _CLAUSE_START.split(earlier))
    after, *last = (" ".join(_WORD.findall(each)) for each in _CLAUSE_START.split(later))
    said, ending = words(text[start : min(end, start + _REACH)]), stop[0][0] if stop else ""
    return Place(
        tuple(filter(None, first)), before, said, after, tuple(filter(None, last)), left, right, ending
    )


def _resumed(interruption: re.Match[str]) -> str:
    kept = _HERE in interruption[0] or re.search(rf"\b(?:{cues.CONDITION}|but)\b", interruption[0])
    return interruption[0] if kept else f"{interruption[1]} "
