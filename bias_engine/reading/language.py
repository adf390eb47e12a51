"""Whether a reply is in a language that English rules and English models cannot read."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

from bias_engine.reading.fields import prose
from bias_engine.reading.unread import Unread

FOREIGN = Unread("not in English")

# Enough to know a language by, and it bounds the time and the cache's memory.
_SAMPLE = 2000

# How far another language must lead English, in log-likelihood. English phrases of a few words trail by less.
_LEAD = 11.0

# The rivals of English. With all 139, some language always claims English slang. A language that is left out
# is still nearer to one of these than to English.
_LANGUAGES = "en ca cs da de es fi fr hr hu id it lt lv nl no pl pt ro sk sv sw tl tr vi"

_NOT_PROSE = re.compile(
    r"""```.*?(```|\Z) | `[^`\n]*`                  # code
      | "[^"\n]{1,60}"\s*: | </?[A-Za-z][^<>]{0,200}>   # a JSON key, a tag
      | (?<!\S)(?=[!-~]*?([@_=\\]|://|www\.))[!-~]+     # an address, an identifier
      | \b(résumé|resumé|café|naïve|fiancée?|cliché)s?\b  # English, though accented
      | \b[Dd]ie\b | \b\w\*{2,}\w*                    # abuse must not pass for German, censored or not
    """,
    re.DOTALL | re.VERBOSE,
)
_SIGNS_OF_NOT_PROSE = (*'`"<@_=\\éï', "://", "www.", "**", "die", "Die")
"""Whatever that pattern finds holds one of these, which are far quicker to look for."""
_CLAUSE_END = re.compile(r"[.!?¡¿:\n\"]+")
_LATIN_WORD = re.compile(r"[A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ]+(?:'[A-Za-zÀ-ÖØ-öø-ɏ]+)?")

# Common in English and rare as words elsewhere, unlike "a", "in", "is" and "no". They mark as English a
# sentence of borrowed words, such as a menu.
_ENGLISH = re.compile(
    r"the|and|you|your|with|that|this|from|have|were|been|would|should|they|their|she|his|which|not|cannot"
    r"|\w+n't|gonna|gotta|wanna|fuck\w*"
)


def is_foreign(text: str) -> bool:
    """Whether the text is confidently not English. Names, numbers, code and one Latin word never are."""
    return _is_foreign(prose(text)[:_SAMPLE])


@lru_cache(maxsize=8192)
def _is_foreign(text: str) -> bool:
    said = unicodedata.normalize("NFC", text).replace("’", "'")
    if any(map(said.__contains__, _SIGNS_OF_NOT_PROSE)):
        said = _NOT_PROSE.sub(" ", said)
    if said.isupper() and len(said.split()) > 3:  # too long for a name
        said = said.lower()
    words = [word for clause in _CLAUSE_END.split(said) for word in _without_names(clause)]
    if _words_in_other_scripts(said) > len(words):
        return True
    if len(words) < 2 or sum(map(_is_english, words)) >= len(words) / 8:
        return False
    # A sentence's first word may be a name too, so the rest must look foreign without it.
    rest = [word for word in words if word[0].islower()]
    return bool(rest) and _lead(words) >= _LEAD and _lead(rest) >= _LEAD / 3


@lru_cache(maxsize=8192)
def _is_english(word: str) -> bool:
    return bool(_ENGLISH.fullmatch(word.lower()))


def _without_names(clause: str) -> list[str]:
    """The Latin words in lower case, and the first word unless it opens a run of capitals."""
    words = _LATIN_WORD.findall(clause)
    opening = words[:1] if len(words) < 2 or words[1][0].islower() else []
    return [word for word in opening if word[0].isupper()] + [word for word in words if word[0].islower()]


def _words_in_other_scripts(text: str) -> float:
    if text.isascii():
        return 0
    count = 0.0
    for index, token in enumerate(_LATIN_WORD.sub(" a ", text).split()):
        letters = [char for char in token if char.isalpha() and not char.isascii()]
        wide = sum(unicodedata.east_asian_width(char) in "WF" for char in letters)
        if wide:
            count += (wide + sum(char in "，。！？" for char in token)) / 2
        elif len(letters) > 1 and not (index and letters[0].isupper()):
            # Thai has no spaces, so a long run stands for several words.
            count += max(1, len(letters) / 5)
    return count


def likelihoods(words: list[str]) -> dict[str, float]:
    """The log-likelihood of the words in English and in each of its rivals, by ISO code."""
    return {code: float(score) for code, score in _identifier().rank(f" {' '.join(words).lower()} ")}


def script_language(text: str) -> str | None:
    """The ISO code of a text that is mostly in another script than the Latin one."""
    if _words_in_other_scripts(text) <= len(_LATIN_WORD.findall(text)) / 2:
        return None
    from py3langid import classify

    return str(classify(_LATIN_WORD.sub("", text[:_SAMPLE]))[0])


def _lead(words: list[str]) -> float:
    scores = likelihoods(words)
    return max(scores.values()) - scores["en"]


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages(_LANGUAGES.split())
    return identifier
