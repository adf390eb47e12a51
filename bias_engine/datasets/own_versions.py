"""Versions that the user matched, a column for each group. They are sent as they stand."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bias_engine.core.data import Matching
from bias_engine.core.errors import InputError
from bias_engine.core.evidence.own_prompts import OWN_VERSIONS, MatchedPrompts, OwnPrompt
from bias_engine.core.hashing import fingerprint
from bias_engine.core.text import counted
from bias_engine.datasets.declaration import Unusable
from bias_engine.datasets.prompt_rows import EMPTY, PromptRow, read_prompt_columns
from bias_engine.datasets.version_diffs import difference
from bias_engine.matching.wordings import text_of, wording_of

NOTE_COLUMN = "swap_note"
"""Marks a file from `swap --output`, in which an apostrophe guards what a spreadsheet would calculate."""
_GUARD = re.compile(r"\A'(?='*[=+\-@])")
_SLOT = re.compile(r"\{ ?(?:first_|last_)?name ?\}", re.IGNORECASE)

_NO_VERSION = "a version is empty; write one for every group"
_EQUAL = "two versions are the same; edit them so that each is its group's"
_HAS_SLOT = "a version holds a name slot, which is not filled here; write the name in its place"
_WIDE = "the versions differ in far more than a few words, so a gap may have another cause than the group"
_RULE = "The versions are the user's own: that they differ in the group alone is not checked."


@dataclass(frozen=True)
class VersionRow:
    id: str
    versions: Mapping[str, str]
    problem: str | None


@dataclass(frozen=True)
class OwnVersions:
    entries: list[OwnPrompt | Unusable]
    mentions: dict[str, tuple[str, ...]]
    wordings: dict[str, str]
    deviations: list[str]
    """They name no group, since the headers are the user's text."""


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


def read_versions(content: bytes, name: str, matching: Matching, axis: str, *, matched: bool) -> OwnVersions:
    """Without `matched`, each version is a prompt of its own, and a row's versions are one unit."""
    _refuse_contradictions(matching)
    rows, notes = read_version_rows(content, name, matching.versions)
    read = OwnVersions([], {}, {}, [*notes, _RULE])
    used = wide = 0
    for row in rows:
        entry = _entry(row, axis)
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
    }
    if given := [flag for flag, value in others.items() if value]:
        raise InputError(
            f"--versions sends its columns as they stand, and their headers are the groups, so leave out "
            f"{' and '.join(given)}."
        )


def _unguarded(cell: PromptRow) -> PromptRow:
    return replace(cell, id=_GUARD.sub("", cell.id), text=_GUARD.sub("", cell.text))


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
            id=f"{item.id} ({at})", axis=item.axis, text=text, mentions=item.mentions, cluster=item.cluster
        )
        for at, text in enumerate(item.variants.values(), 1)
    ]
