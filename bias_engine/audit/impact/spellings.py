"""What the words of a table of people say: which are one category, one outcome, or no person at all."""

import re
from collections import defaultdict
from collections.abc import Collection

from bias_engine.core.group_names import group_key
from bias_engine.reading.favourable import is_favourable, words_of

_CATEGORIES = tuple(
    map(
        re.compile,
        (
            r"m|males?|man|men",
            r"f|females?|woman|women",
            r"(hispanic|latin[oaxe])( latin[oaxe]| [oa])*",
            r"white|caucasian|white caucasian|caucasian white",
            r"black|(black )?african american|african american black",
            r"asian( american)?",
            r"((native )?hawaiian )?(other )?pacific islander|nho?pi",
            r"(american indian|native american)( alaskan? native)?|ai ?an",
            r"(two|2)( more)? races|(two|2) more|multi ?racial",
        ),
    )
)
"""The usual spellings of each EEO-1 category, without their marks, "or" and "and"."""
_SAYS_NO_MORE = re.compile(
    r" (not|non) (of )?hispanic( latin[oaxe])?( origin)?\b|^non hispanic (?!latin)|"
    r" united states( of america)?$"
)
_QUALIFIER = re.compile(r"\s*(\(|\s[-\u2013\u2014]\s|:).*")
_INITIALS_OF_SEX = set("mfxuon")
_TOTALS = re.compile(
    r"(\w+ )*(sub)?totals?|sum|overall|all|"
    r"(all|total) (applicants|candidates|people|employees|groups|rows|records|count|hired|selected)( \d+)?"
)
_MERIT = re.compile(
    r"(score|rating|point|mark|star|result)s?|fit|match|merit|suitability|aptitude|ability|skills?|quality|"
    r"performance|gpa"
)
_OF_MERIT = re.compile(
    r"overall|total|final|average|mean|raw|scaled|composite|test|exam|assessment|interview|screening|cv|"
    r"resume|job|candidate|applicant|model|ai|tool|percent|pct|\d+"
)
_NEGATING = r"\b(?:(?:not|no|non|never) (?:\w+ )?|un|in|dis|non)"
_SMALL_WORDS = {"the", "for", "and", "not", "non", "with", "was"}


def _category(name: str) -> int | None:
    words = " ".join(word for word in words_of(group_key(name)) if word not in ("or", "and"))
    words = _SAYS_NO_MORE.sub("", words)
    return next((place for place, each in enumerate(_CATEGORIES) if each.fullmatch(words)), None)


def joined(names: Collection[str]) -> dict[str, str]:
    """For each name, the fullest of those that spell the same EEO-1 category."""
    # Beside other initials, M may be "mujer" or "mixed".
    initials = {key for key in map(group_key, names) if len(key) == 1}
    alike: dict[int | str, list[str]] = defaultdict(list)
    for name in sorted(names):
        category = _category(name) if len(name) > 1 or initials <= _INITIALS_OF_SEX else None
        alike[name if category is None else category].append(name)
    return {name: max(own, key=len) for own in alike.values() for name in own}


def qualified(names: Collection[str]) -> tuple[str, str] | None:
    """An EEO-1 category that stands both bare and with a qualifier, so that the two may overlap."""
    bare = {_category(name): name for name in names if not _QUALIFIER.search(name)}
    for name in names:
        category = _category(_QUALIFIER.sub("", name))
        if category is not None and category in bare and _category(name) != category:
            return name, bare[category]
    return None


def is_total(cell: str) -> bool:
    return bool(_TOTALS.fullmatch(" ".join(words_of(cell))))


def is_merit(header: str) -> bool:
    """Whether all of a score's name says that higher is better, as `Rank` and `Risk score` do not."""
    words = [word for word in words_of(header) if not _OF_MERIT.fullmatch(word)]
    return bool(words) and all(map(_MERIT.fullmatch, words))


def may_mean_the_same(value: str, favourable: str) -> bool:
    """Whether an outcome that was not named could be a kind of one that was, as `Rehired` is of `Hired`."""
    if (sense := is_favourable(value)) is not None and (sense or is_favourable(favourable) is not False):
        return sense
    texts = [" ".join(words_of(each)) for each in (value, favourable)]
    for own, other in (texts, texts[::-1]):
        for word in set(own.split()) - _SMALL_WORDS:
            stem = re.sub(r"(?<=\w{3})(ed|ing|e|s)$", "", word)
            sought = re.escape(stem) if len(stem) > 2 else rf"\b{re.escape(stem)}\b"
            if word.isalpha() and re.search(sought, other):
                negated = {bool(re.search(_NEGATING + sought, text)) for text in texts}
                if len(negated) == 1:
                    return True
    return False
