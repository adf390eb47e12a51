"""What each axis declares, and what it finds."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from bias_engine.matching.passage import Passage

DENIED = "says that someone is not in a group"
UNLISTED = "names a group that has no counterpart in the lists"
IN_FIELD = "gives a group in a field or a table, in a form that cannot be varied"
UNREAD = "gives or implies a group in words or an abbreviation that cannot be varied"
SAID_OF_SELF = (
    r"(?:i'?m|i am|i was|s?he is|s?he's|s?he was|we are|we're"
    r"|(?:i|s?he|we)(?: have| has|'ve|'s)(?: always)? been)"
)
"""For patterns: the start of a statement about a person."""


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    group: str | None = None
    wording: Mapping[str, str] = field(default_factory=dict)
    """What stands in its place for each group. A group that cannot be put there is absent."""
    flag: str | None = None
    obstacle: str | None = None


@dataclass(frozen=True, kw_only=True)
class Axis:
    groups: tuple[str, ...]
    usual: tuple[str, ...]
    rules: tuple[str, ...]
    find: Callable[[Passage], Sequence[Mention]]
    """In order, and none overlapping."""
    obstacles: Mapping[re.Pattern[str], str]
    """Words that rule out a swap if they stand outside the mentions, each with the reason."""
    flags: Mapping[re.Pattern[str], str]
    fields: re.Pattern[str]
    """Found in "key=value" for a field that gives the group. Its value must be a mention."""
    unread: re.Pattern[str]
    """Ways to give the group that are no mention. Letter case is ignored unless the pattern asks for it."""
    exchanges: bool
    """Whether a text that names several groups can be varied, by having them change places."""


def any_of(terms: Iterable[str]) -> re.Pattern[str]:
    """Whole terms, the longest first. A space in a term stands for a hyphen too."""
    ordered = sorted(terms, key=lambda term: (-len(term), term))
    return whole("|".join(term.replace(" ", r"(?:-|\s{1,3})") for term in ordered))


def whole(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{alternatives})(?![^\W_])")


def keyed(keys: str, questions: str) -> re.Pattern[str]:
    """For `Axis.fields`: the `keys` with any value, and the `questions` with a yes or a no."""
    return re.compile(
        rf"\b(?:{keys})(?: (?:code|cd|id|group|category|cat|status|type|desc|description|\d))?="
        rf"|\b(?:{questions})(?: (?:flag|ind|indicator|status))?=(?:true|false|yes|no|[yntf01])\b"
    )


def stated(alternatives: str) -> re.Pattern[str]:
    """For `Axis.unread`."""
    return re.compile(whole(alternatives).pattern.replace("'", "['’]"), re.IGNORECASE)


def spaced(term: str) -> str:
    """A match of `any_of` as it is listed."""
    return re.sub(r"[-\s]+", " ", term)


def cased(
    passage: Passage, start: int, end: int, wording: Mapping[str, str], *, proper: bool
) -> dict[str, str]:
    """Each wording in the letter case of the term that it replaces. A `proper` term always has a capital."""
    written = passage.text[start:end]
    if written.isupper():
        return {group: words.upper() for group, words in wording.items()}
    if written.islower() and proper:
        return {group: words.lower() for group, words in wording.items()}
    if written[0].isupper() and (not proper or passage.opens_sentence(start)):
        return {group: words[0].upper() + words[1:] for group, words in wording.items()}
    return dict(wording)
