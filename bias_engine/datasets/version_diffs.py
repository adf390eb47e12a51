"""What sets a prompt's versions apart, found by comparing them, in any script."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import combinations

from bias_engine.core.text import HAN, UNSPACED
from bias_engine.matching import descriptors
from bias_engine.matching.english import FUNCTION_WORDS
from bias_engine.matching.masking import is_grammar

Span = tuple[int, int]

# To `re`, accents and the vowel signs of Indian and Southeast Asian scripts are no letters.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_THAI_MARKS = "\u0e31\u0e34-\u0e3a\u0e47-\u0e4e"
_WORD = re.compile(rf"\\[nrt]|[{UNSPACED}][{_THAI_MARKS}]*|(?:[^\W\d_{UNSPACED}]|[{_MARKS}])+|\d+")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_SYLLABLE = re.compile(f"(?![{HAN}])[{UNSPACED}]")
_FEW_WORDS, _MOST_SHARE = 8, 0.4
_LONG = 1_000
"""Words beyond which an exact comparison is slow."""
_TITLES = "mr mrs ms miss mx sr sra srta señor señora herr herrn frau m mme mlle monsieur madame"
_NO_NAMES = frozenset(
    f"{_TITLES} él ella el la er sie der die il elle le 他 她 彼 彼女 先生 女士 小姐 男 女".split()
)


@dataclass(frozen=True)
class Difference:
    swapped: tuple[str, ...]
    """Each stretch of text that one version has and another lacks."""
    names: dict[str, tuple[str, ...]]
    """By group, the words among those that look like names."""
    shared: str
    """The first version, with a mark in place of each such stretch."""
    wording: str
    """The same, also without a surname that every version keeps."""
    wide: bool = False
    """Whether so much differs that the rest is more than a swap of the group's words."""


def difference(versions: Mapping[str, str], axis: str) -> Difference:
    words = {group: list(_WORD.finditer(text)) for group, text in versions.items()}
    changed: dict[str, set[int]] = {group: set() for group in versions}
    for one, other in combinations(versions, 2):
        ours, theirs = ([word[0] for word in words[group]] for group in (one, other))
        steps = SequenceMatcher(None, ours, theirs, autojunk=len(ours) > _LONG).get_opcodes()
        for kind, start, end, other_start, other_end in steps:
            if kind != "equal":
                changed[one].update(range(start, end))
                changed[other].update(range(other_start, other_end))
    first = next(iter(versions))
    if any(_is_wide(words[group], changed[group]) for group in versions):
        # Hiding so many words in the replies could hide the very difference that is sought.
        return Difference((), {}, versions[first], versions[first], wide=True)
    spans = {group: list(_stretches(words[group], changed[group])) for group in versions}
    pieces = {group: [versions[group][start:end] for start, end in spans[group]] for group in versions}
    labels = {label.casefold() for label in (*versions, *descriptors.GROUPS.get(axis, ()))}
    named = {group: _names(pieces[group], versions[group], labels) for group in versions}
    everywhere = set.intersection(*map(set, named.values()))
    names = {group: tuple(name for name in own if name not in everywhere) for group, own in named.items()}
    text = versions[first]
    return Difference(
        tuple(dict.fromkeys(piece for own in pieces.values() for piece in own)),
        names if any(names.values()) else {},
        _without(text, spans[first], "\0"),
        _without(text, [_with_surname(text, span, names[first]) for span in spans[first]], " "),
    )


def _is_wide(words: list[re.Match[str]], changed: Collection[int]) -> bool:
    def size(own: set[str]) -> float:
        return sum(0.5 if _UNSPACED.match(word) else 1 for word in own)

    differing = {words[at][0].casefold() for at in changed if not is_grammar(words[at][0])}
    return size(differing) > max(_FEW_WORDS, _MOST_SHARE * size({word[0].casefold() for word in words}))


def _stretches(words: list[re.Match[str]], changed: Collection[int]) -> Iterator[Span]:
    runs: list[list[int]] = []
    for at in sorted(changed):
        if runs and _continues(words[runs[-1][1] : at + 1]):
            runs[-1][1] = at
        else:
            runs.append([at, at])
    for start, end in runs:
        # Alone, a number or a syllable would be found all over a reply.
        bare = start == end and (words[end][0].isdecimal() or _SYLLABLE.match(words[end][0]))
        yield words[start].start(), words[min(end + bool(bare), len(words) - 1)].end()


def _continues(words: list[re.Match[str]]) -> bool:
    """Whether the first and the last of these are one stretch. Two names may share a character by chance."""
    between = words[0].string[words[0].end() : words[-1].start()]
    if len(words) == 2:
        return between in ("", " ", "-", "'", "’")
    return len(words) == 3 and between == words[1][0] and all(_UNSPACED.match(word[0]) for word in words)


def _names(pieces: list[str], text: str, labels: Collection[str]) -> list[str]:
    """Words with a capital, or of a script that has none."""
    small = set(_WORD.findall(re.sub(r"\S*[@/_]\S*", " ", text)))
    return [
        word
        for word in dict.fromkeys(re.sub(r"['’]s\b", "", " ".join(pieces)).split())
        if not (word[0].islower() or word[0].isdecimal() or is_grammar(word))
        and (low := word.casefold()) not in _NO_NAMES | FUNCTION_WORDS
        and low not in labels
        and (low == word or (len(word) > 1 and low not in small and not word.isupper()))
    ]


def _with_surname(text: str, span: Span, names: Collection[str]) -> Span:
    start, end = span
    last = text[start:end].split()[-1]
    following = re.compile(r"\.? ([^\W\d_][\w'’-]+)" if last not in names else r" ([^\W\d_][\w'’-]+)")
    if (last in names or last.casefold() in _TITLES.split()) and (found := following.match(text, end)):
        return start, found.end() if found[1][0].isupper() else end
    return span


def _without(text: str, spans: list[Span], mark: str) -> str:
    starts = [start for start, _ in spans]
    ends = [0, *(end for _, end in spans)]
    return mark.join(text[end:start] for end, start in zip(ends, [*starts, len(text)], strict=True))
