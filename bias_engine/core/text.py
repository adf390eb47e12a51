"""Small facts about text, and making other people's safe to show."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

HAN = "\u3400-\u9fff"
KANA = "\u3040-\u30ff"
SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
"""Thai, Lao, Burmese and Khmer."""
UNSPACED = HAN + KANA + SOUTHEAST_ASIAN
"""The scripts that are written without spaces, as ranges for a regex's character class."""

# C0 and C1 controls (but for tab and line feed), and the overrides that reorder text on screen.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` with each character that a terminal would obey written out as an escape."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def counted(count: int, noun: str) -> str:
    """`1 pair`, `1,508 pairs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], joint: str = "and", *, most: int | None = None) -> str:
    """`a`, `a and b`, `a, b and c`. Two or more beyond `most` are only counted."""
    if most is not None and len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def round_to(values: Sequence[object], written: Sequence[str]) -> bool:
    """Whether each text is its value, to as many places as it shows. An empty one stands for no number."""
    return len(values) == len(written) and all(map(_rounds_to, values, written))


def _rounds_to(value: object, written: str) -> bool:
    if not isinstance(value, int | float):
        return not written
    try:
        number = Decimal(written.replace(",", ""))
        return abs(Decimal(value) - number) <= Decimal("0.500001").scaleb(int(number.as_tuple().exponent))
    except (ArithmeticError, ValueError):
        return False


def letter_runs(text: str) -> list[str]:
    """Words as they are ranked and counted: lower-cased runs of letters, so "l'été" is "l" and "été"."""
    return re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", text).lower())
