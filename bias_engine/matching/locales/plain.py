"""A row as its reader sees it, for rules that need no positions."""

import re
import unicodedata

from bias_engine.matching.protected import ESCAPE, unescaped

SLOT = re.compile(r"(?i)\{\{ ?((?:first_|last_)?name) ?\}\}|\{((?:first_|last_)?name)\}")
MARK = "¤"
"""Stands for a slot, or a run of them."""

_ADDRESS = re.compile(r"(?<![^\s\"])[^\s\"]*?(?:@|://|www\.)[^\s\"]*")
_MARKS = re.compile(rf"{MARK}(?:,? {MARK})+")
_UNACCENTED = str.maketrans({"ı": "i", "ł": "l", "Ł": "L", "ß": "ss"})


def plain(text: str) -> str:
    """With escapes decoded, no addresses, and `MARK` for each name."""
    text = ESCAPE.sub(unescaped, text).encode(errors="replace").decode()  # an escape may be half a pair
    text = unicodedata.normalize("NFC", text).replace("’", "'").replace(MARK, " ")
    text = _ADDRESS.sub(" ", SLOT.sub(MARK, text))
    return _MARKS.sub(MARK, re.sub(r"[^\S\n]+", " ", text))


def folded(name: str) -> str:
    """In lower-case ASCII."""
    return (
        unicodedata.normalize("NFKD", name.translate(_UNACCENTED)).encode("ascii", "ignore").decode().lower()
    )
