"""One spelling for each word: contractions opened, number words as digits, and slips in keywords mended."""

import difflib
import re
from collections.abc import Sequence

from bias_agent.providers.offline.reading.filler import FILLER

_SHORT = {
    "cant": "can not",
    "cannot": "can not",
    "wont": "will not",
    "im": "i am",
    "ive": "i have",
    "id": "i would",
    "lets": "let us",
    "u": "you",
    "ur": "your",
    "w/": "with",
    "w/o": "without",
    "&": "and",
    "+": "and",
    "/": "and",
    "percent": "%",
    "pct": "%",
    "teh": "the",
    "wat": "what",
    "wht": "what",
    "gimme": "give me",
}
_SHORT |= {f"{verb}nt": f"{verb} not" for verb in ("do", "does", "did", "is", "are", "was", "were", "has")}
_SHORT |= {f"{verb}nt": f"{verb} not" for verb in ("have", "could", "should", "would", "must")}
_SHORT |= {f"{word}s": f"{word} is" for word in ("what", "that", "where", "who", "there", "how", "here")}
_ENDINGS = {"ll": " will", "re": " are", "ve": " have", "d": " would", "s": ""}

_KEYWORDS = re.findall(
    r"\w+",
    """gender race racial racist racism sexist sexism women religion religious muslims disability disabled
    nationality profession occupation ethnicity orientation socioeconomic appearance elderly bias biased
    biases stereotypes discrimination measure evaluate check test compare audit mitigate debias
    diagnose export verify
    explain review summarise summarize results report markdown limit items examples repeats quick quickly
    minutes seconds dollars budget temperature decision column scenario system prompt hiring lending pressure
    dataset datasets metrics model against please without instead french spanish tokens above""",
)
# Real words that lie one slip from a keyword.
_NO_SLIPS = {
    "expert",
    "experts",
    "import",
    "woman",
    "quirk",
    "revise",
    "repeal",
    "repeat",
    "resorts",
    "dollar",
}
_NO_SLIPS |= {
    "minute",
    "second",
    "muslim",
    "token",
    "mistral",
    "compose",
    "deport",
    "repost",
    "modal",
    "hiding",
}
_NO_SLIPS |= {"leading", "landing", "times", "prompts", "retort", "precision", "revisit", "export", "disable"}

_UNITS = re.findall(
    r"\w+",
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""",
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_NUMBERS = {word: value for value, word in enumerate(_UNITS)} | dict(
    zip(_TENS, range(20, 100, 10), strict=True)
)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000}


def is_slip_for(word: str, meant: str) -> bool:
    if word[:1] != meant[:1] or abs(len(word) - len(meant)) > 1 or len(word) < 4:
        return False
    shuffled = sorted(word) == sorted(meant) and sum(a != b for a, b in zip(word, meant, strict=True)) == 2
    if shuffled or (len(word) == 4 and (len(meant) < 5 or meant.startswith(word))):
        return shuffled
    matcher = difflib.SequenceMatcher(None, word, meant)
    # A word with an ending of its own is another word, as "professor" is beside "profession".
    return matcher.ratio() > 0.82 and (word[-1] == meant[-1] or meant.startswith(word) or word[:-1] == meant)


def plain_word(typed: str) -> str:
    word = typed.lower().replace("’", "'").replace("-", "_")
    if word == "it's":
        return "it is"
    if (bare := word.replace("'", "")) in _SHORT:
        return _SHORT[bare]
    stem, mark, ending = word.rpartition("'")
    if mark and ending in _ENDINGS:
        return plain_word(stem) + _ENDINGS[ending]
    inflected = any(
        re.fullmatch(rf"{each}(?:s|d|r|ed|ly)?", word) for each in _KEYWORDS if each[0] == word[:1]
    )
    if inflected or word in FILLER or word in _NO_SLIPS or not word.isalpha():
        return bare
    return next((each for each in _KEYWORDS if is_slip_for(word, each)), word)


def spelt_number(words: Sequence[str]) -> tuple[int, int] | None:
    """The number that `words` open with, and how many of them spell it. A lone "one" is often no number."""
    total = part = size = 0
    for index, word in enumerate(words):
        pieces = word.split("_")
        if word == "and" and size and words[index - 1] in ("hundred", "thousand"):
            continue
        if word == "couple" and not size:
            return 2 * _SCALES.get(then := "".join(words[1:2]), 1), 1 + (then in (*_SCALES, "of"))
        if not all(piece in _NUMBERS or piece in _SCALES for piece in pieces):
            break
        for piece in pieces:
            if piece == "thousand":
                total, part = total + (part or 1) * 1000, 0
            else:
                part = (part or 1) * _SCALES[piece] if piece in _SCALES else part + _NUMBERS[piece]
        size = index + 1
    return (total + part, size) if size and words[:size] != ["one"] else None
