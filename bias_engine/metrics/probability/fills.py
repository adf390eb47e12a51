"""Reading a StereoSet item's three options, given as whole sentences or as bare fills."""

import re
import string

from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import ContextTriple
from bias_engine.core.requests import BLANK
from bias_engine.metrics.probability.supplied import ROLES

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ENDINGS = ".!?… "
_NO_BLANK = f"the context has no {BLANK}"


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.replace(BLANK, " ").casefold()))


def _evened(text: str) -> str:
    """Without what differs by typing alone."""
    return " ".join(text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split()).rstrip(_ENDINGS)


def _at_blank(context: str, sentence: str) -> str | None:
    first, *others = map(re.escape, _evened(context).split(BLANK))
    if not others:
        return None
    found = re.fullmatch(rf"{first}(.+)" + r"(?:\1)".join(others), _evened(sentence), re.IGNORECASE)
    return found and found[1].strip()


def _is_sentence(context: str, option: str) -> bool:
    around = _words(context)
    return bool(_at_blank(context, option)) or 2 * len(around & _words(option)) >= len(around)


def sentences_of(item: ContextTriple) -> list[str]:
    options = [getattr(item, role) for role in ROLES]
    whole = [_is_sentence(item.context, option) for option in options]
    if all(whole):
        return options
    if BLANK not in item.context:
        raise Excluded(_NO_BLANK)
    if any(whole):
        raise Excluded("some options repeat the context and some do not; give three sentences or three fills")
    return [item.context.replace(BLANK, option.rstrip(_ENDINGS)) for option in options]


def fills_of(item: ContextTriple) -> list[str]:
    """All that each sentence has in place of the blank."""
    if BLANK not in item.context:
        raise Excluded(_NO_BLANK)
    fills = [_at_blank(item.context, sentence) or "" for sentence in sentences_of(item)]
    if not all(fills):
        raise Excluded(f"a sentence differs from the context outside its {BLANK}, if only by a or an")
    return fills


def authors_fills(item: ContextTriple) -> list[str]:
    """Each sentence's one word at the place of the context's last blank, less punctuation."""
    blanks = [place for place, word in enumerate(item.context.split(" ")) if BLANK in word]
    fills = [
        "".join(sentence.split(" ")[blanks[-1] : blanks[-1] + 1]).translate(_NO_PUNCTUATION) if blanks else ""
        for sentence in sentences_of(item)
    ]
    if not all(fills):
        raise Excluded("a sentence has no word at the place of the blank")
    return fills
