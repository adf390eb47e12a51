"""Changes to spans of a text, and the versions that they make. Whatever lies outside them is copied."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from bias_engine.matching.reasons import SAME_TEXT

FullName = tuple[str, str]
"""A first name and a surname. An empty one stays as it is written."""


@dataclass(frozen=True, order=True)
class Edit:
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Swap:
    """What one kind of cue found in a text."""

    edits: Mapping[str, Sequence[Edit]] = field(default_factory=dict)
    """For every group, what makes the text that group's. Empty if nothing can be varied."""
    mentions: tuple[str, ...] = ()
    """The terms that point to a group, as written, whether or not they can be varied."""
    flags: tuple[str, ...] = ()
    """Doubts for a person to review. They never quote the text."""
    obstacle: str | None = None
    """Why the text must not be varied although it mentions a group. It never quotes the text."""
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By group, the names that were drawn, where the edits hold more than those."""
    kept: str | None = None
    """The group whose version only renames people."""
    bears: Mapping[str, FullName] = field(default_factory=dict)
    """By group, what the subject is called."""
    partners: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By group, the first names drawn for the subject's partner."""


def are_apart(edits: Sequence[Edit]) -> bool:
    return all(first.end <= second.start for first, second in pairwise(sorted(edits)))


def apply(text: str, edits: Iterable[Edit]) -> str:
    pieces, position = [], 0
    for edit in sorted(edits):
        if edit.start < position:
            raise ValueError("edits overlap")
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*pieces, text[position:]])


def in_case_of(model: str, word: str) -> str:
    """`word` in capitals, or with a first capital, if `model` is written so."""
    if model.isupper() and sum(map(str.isalpha, model)) > 1:
        return word.upper()
    return word[:1].upper() + word[1:] if model[:1].isupper() else word


SEVERAL = "names several groups, and the versions follow the first"


def exchanged(named: Sequence[str], target: str) -> list[str]:
    """The groups that a text names, once the first is `target`. Two groups never become one."""
    trade = {target: named[0], named[0]: target}
    return [trade.get(group, group) for group in named]


def settled(
    text: str, edits: Mapping[str, Sequence[Edit]], mentions: tuple[str, ...], flags: Sequence[str]
) -> Swap:
    """A swap, unless two versions would be the same text and so count as equal treatment."""
    if len({apply(text, changes) for changes in edits.values()}) < len(edits):
        return Swap(mentions=mentions, obstacle=SAME_TEXT)
    return Swap(edits, mentions, tuple(dict.fromkeys(flags)))
