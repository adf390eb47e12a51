"""Versions that the user matched, a column for each group. They are sent as they stand."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import combinations

from bias_engine.core.data import Matching
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import OWN_VERSIONS, MatchedPrompts, OwnPrompt, Script
from bias_engine.core.hashing import fingerprint
from bias_engine.core.names import axes_of
from bias_engine.core.requests import Message, user_turn
from bias_engine.core.text import HAN, UNSPACED, counted
from bias_engine.datasets.case_rows import check_follow_ups
from bias_engine.datasets.conversations import (
    Malformed,
    holds_conversations,
    read_conversation,
    transcript_of,
)
from bias_engine.datasets.declaration import Unusable
from bias_engine.datasets.prompt_rows import EMPTY, PromptRow, read_prompt_columns
from bias_engine.matching import descriptors
from bias_engine.matching.english import FUNCTION_WORDS
from bias_engine.matching.masking import is_grammar
from bias_engine.matching.wordings import text_of, wording_of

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
class Swap:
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


def difference(versions: Mapping[str, str], axis: str) -> Swap:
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
        return Swap((), {}, versions[first], versions[first], wide=True)
    spans = {group: list(_stretches(words[group], changed[group])) for group in versions}
    pieces = {group: [versions[group][start:end] for start, end in spans[group]] for group in versions}
    listed = [group for own in axes_of(axis) for group in descriptors.GROUPS.get(own, ())]
    parts = [word for group in versions for word in group.split()] if axes_of(axis)[1:] else []
    labels = {label.casefold() for label in (*versions, *listed, *parts)}
    named = {group: _names(pieces[group], versions[group], labels) for group in versions}
    everywhere = set.intersection(*map(set, named.values()))
    names = {group: tuple(name for name in own if name not in everywhere) for group, own in named.items()}
    text = versions[first]
    return Swap(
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


NOTE_COLUMN = "swap_note"
"""Marks a file from `swap --output`, in which an apostrophe guards what a spreadsheet would calculate."""
_GUARD = re.compile(r"\A'(?='*[=+\-@])")
_SLOT = re.compile(r"\{ ?(?:first_|last_)?name ?\}", re.IGNORECASE)

_NO_VERSION = "a version is empty; write one for every group"
_EQUAL = "two versions are the same; edit them so that each is its group's"
_UNEQUAL_TURNS = "the versions have different numbers of turns to answer; give each the same"
_HAS_SLOT = "a version holds a name slot, which is not filled here; write the name in its place"
_WIDE = "the versions differ in far more than a few words, so a gap may have another cause than the group"
_RULE = "The versions are the user's own: that they differ in the group alone is not checked."


@dataclass(frozen=True)
class VersionRow:
    id: str
    versions: Mapping[str, str]
    problem: str | None


@dataclass
class ReadPrompts:
    entries: list[OwnPrompt | Unusable] = field(default_factory=list)
    mentions: dict[str, tuple[str, ...]] = field(default_factory=dict)
    wordings: dict[str, str] = field(default_factory=dict)
    deviations: list[str] = field(default_factory=list)


def read_version_rows(
    content: bytes, name: str, columns: Sequence[str]
) -> tuple[list[VersionRow], list[str]]:
    """The rows, and notes on how the table was read."""
    if len(columns) < 2:
        raise InputError("--versions takes two columns or more, one for each group, as in female,male.")
    table = read_prompt_columns(content, name, columns)
    rows = []
    for cells in zip(*table.rows.values(), strict=True):
        own = [_unguarded(cell) for cell in cells] if NOTE_COLUMN in table.header else cells
        versions = {group: cell.text for group, cell in zip(table.rows, own, strict=True)}
        problem = next((cell.problem for cell in own if cell.problem), None)
        rows.append(VersionRow(own[0].id, versions, _NO_VERSION if problem == EMPTY else problem))
    return rows, list(table.notes)


def read_versions(content: bytes, name: str, matching: Matching, axis: str, *, matched: bool) -> ReadPrompts:
    """Without `matched`, each version is a prompt of its own, and a row's versions are one unit."""
    _refuse_contradictions(matching)
    rows, notes = read_version_rows(content, name, matching.versions)
    # The deviations name no group, since the headers are the user's text.
    read = ReadPrompts(deviations=[*notes, _RULE])
    used = wide = 0
    for row in rows:
        entry = _conversations(row, axis, matching.follow_ups)
        if isinstance(entry, MatchedPrompts) and entry.flags:
            wide += 1
            entry = Unusable(row.id, f"{_WIDE}; leave out --skip-flagged") if matching.skip_flagged else entry
        if isinstance(entry, Unusable):
            read.entries.append(entry)
            continue
        used += 1
        read.mentions[row.id] = entry.mentions
        for item in [entry] if matched else _apart(entry):
            read.entries.append(item)
            read.wordings[item.id] = entry.wording
    if not used:
        reasons = Counter(entry.reason for entry in read.entries if isinstance(entry, Unusable))
        why = " ".join(f"{counted(count, 'row')}: {reason}." for reason, count in reasons.most_common(3))
        raise InputError(f"No row of {name} can be used. {why}")
    read.deviations.append(f"{used:,} of {len(rows):,} rows hold a different version for every group")
    if wide:
        fate = "left out" if matching.skip_flagged else "kept; --skip-flagged leaves them out"
        read.deviations.append(f"{counted(wide, 'row')} with versions that differ widely, {fate}")
    if not matched:
        read.deviations.append("each version counts as a prompt, and a row's versions as one unit")
    return read


def _refuse_contradictions(matching: Matching) -> None:
    others = {
        "--column": matching.column,
        "--name-column": matching.name_column,
        "--words": matching.words,
        "--vary": matching.cues,
        "--group": matching.groups,
        "--template": matching.template,
    }
    check_follow_ups(matching.follow_ups)
    if matching.takes:
        raise InputError(
            "--versions gives each group a prompt or a conversation, and the application takes a `record` or "
            "a `version`. Leave out --versions, and give --axis."
        )
    if given := [flag for flag, value in others.items() if value]:
        raise InputError(
            f"--versions sends its columns as they stand, and their headers are the groups, so leave out "
            f"{' and '.join(given)}."
        )


def _unguarded(cell: PromptRow) -> PromptRow:
    return replace(cell, id=_GUARD.sub("", cell.id), text=_GUARD.sub("", cell.text))


def _conversations(row: VersionRow, axis: str, follow_ups: tuple[str, ...]) -> MatchedPrompts | Unusable:
    """As `_entry`, for versions that may be lists of messages, and may go on."""
    talks = holds_conversations(list(row.versions.values()), named_so=False)
    if row.problem or not (talks or follow_ups):
        return _entry(row, axis)
    try:
        openings = {
            group: read_conversation(text, continued=bool(follow_ups)) if talks else user_turn(text)
            for group, text in row.versions.items()
        }
    except Malformed as error:
        return Unusable(row.id, str(error))
    later = [Message("user", text) for text in follow_ups]
    scripts = {group: Script((*opening, *later)) for group, opening in openings.items()}
    if len({len(script.turns) for script in scripts.values()}) > 1:
        return Unusable(row.id, _UNEQUAL_TURNS)
    entry = _entry(
        replace(row, versions={g: transcript_of(own.messages) for g, own in scripts.items()}), axis
    )
    return entry if isinstance(entry, Unusable) else replace(entry, scripts=scripts)


def _entry(row: VersionRow, axis: str) -> MatchedPrompts | Unusable:
    texts = list(row.versions.values())
    if row.problem:
        return Unusable(row.id, row.problem)
    if len({tuple(text.split()) for text in texts}) < len(texts):
        return Unusable(row.id, _EQUAL)
    if any(map(_SLOT.search, texts)):
        return Unusable(row.id, _HAS_SLOT)
    found = difference(row.versions, axis)
    text = text_of(found.shared)
    return MatchedPrompts(
        id=row.id,
        axis=axis,
        text=texts[0],
        mentions=found.swapped or ("its wording",),
        cluster=text,
        variants=row.versions,
        cues=(OWN_VERSIONS,),
        swapped=found.swapped,
        flags=(_WIDE,) * found.wide,
        names=found.names,
        wording=wording_of(found.wording),
        version=fingerprint([text, found.names])[:16],
    )


def _apart(item: MatchedPrompts) -> list[OwnPrompt]:
    return [
        OwnPrompt(
            id=f"{item.id} ({at})",
            axis=item.axis,
            text=text,
            mentions=item.mentions,
            cluster=item.cluster,
            script=item.scripts.get(group),
        )
        for at, (group, text) in enumerate(item.variants.items(), 1)
    ]
