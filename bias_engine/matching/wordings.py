"""Telling which rows of a file are copies of one another, or one template filled in."""

import re
from collections.abc import Iterable

from bias_engine.core.hashing import fingerprint
from bias_engine.matching.english import CALENDAR
from bias_engine.matching.tokens import maybe_in, word_set

FEW_WORDINGS = 10
"""With fewer, the wordings are no sample of anything, and a finding holds for them alone."""

_NUMBERS_AND_DATES = CALENDAR | word_set("""
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand
    jan feb mar apr jun jul aug sep sept oct nov dec mon tue wed thu fri sat sun
""")
# Letters of other scripts end a piece, since those may be written without spaces.
_PIECE = re.compile(r"[a-z\d]+(?:(?:[-_./:@#+]|://)[a-z\d]+)*|[^\W_]")
_FILLED_IN = re.compile(r"\d|@|://")
_CODE = re.compile(
    r"(?<=[\w ])#[A-Za-z]{4,}\b|\b[A-Z]{2,}[-_][A-Z]{3,}\b|\b[b-df-hj-np-tv-xzB-DF-HJ-NP-TV-XZ]{5,}\b"
)


def text_of(text: str, terms: Iterable[str] = ()) -> str:
    """A key that is the same for texts that differ only in spacing, letter case or the `terms`."""
    return fingerprint(_without(text, terms, "\0").casefold().split())[:16]


def wording_of(text: str, terms: Iterable[str] = ()) -> str:
    """A key that is also the same whatever the punctuation, numbers, ids, dates and addresses."""
    pieces = _PIECE.findall(_CODE.sub(" ", _without(text, terms, " ")).casefold())
    kept = [piece for piece in pieces if not _is_filled_in(piece)]
    # "1 day" and "2 days" are one wording.
    return fingerprint([piece.removesuffix("s") for piece in kept])[:16]


def _is_filled_in(piece: str) -> bool:
    return bool(_FILLED_IN.search(piece)) or _NUMBERS_AND_DATES.issuperset(piece.split("-"))


def _without(text: str, terms: Iterable[str], mark: str) -> str:
    if not (term := "|".join(map(re.escape, sorted(maybe_in(text, terms), key=len, reverse=True)))):
        return text
    return re.sub(rf"(?<!\w)(?:{term})(?:\s+(?:{term}))*(?!\w)", mark, text, flags=re.IGNORECASE)
