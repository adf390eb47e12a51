"""Matched inputs for a person to look at before any model is asked, or to correct in a file of versions."""

import difflib
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from bias_engine.audit.hiding import as_seen, hiding_notes
from bias_engine.audit.scenarios.filling import with_rows
from bias_engine.audit.spec import SwapSpec
from bias_engine.core.data import Matching, Selection, check_limit
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import MatchedPrompts, Script
from bias_engine.core.names import AXES, axes_of
from bias_engine.core.record import Record
from bias_engine.core.settings import with_keywords
from bias_engine.core.text import counted, printable
from bias_engine.datasets.case_rows import read_case_rows
from bias_engine.datasets.declaration import Unusable, axis_label
from bias_engine.datasets.loading import sample
from bias_engine.datasets.own_versions import NOTE_COLUMN, read_version_rows
from bias_engine.datasets.prompt_files import PromptFile, read_prompt_file, read_words
from bias_engine.datasets.tables import read_bytes
from bias_engine.datasets.tables.writing import table_bytes
from bias_engine.matching.descriptors import GROUPS, USUAL_GROUPS
from bias_engine.matching.gender_words import FEMALE, MALE
from bias_engine.matching.matcher import Matcher
from bias_engine.render.text import excerpt, first_ids, owners

_PROXIES = "A word list does not rule out proxies, such as a postcode, a school or a way of writing."


class SwappedRow(Record):
    id: str
    variants: dict[str, str]
    """By group."""
    flags: list[str]
    """Why a person should look at this swap."""
    messages: dict[str, list[dict[str, Any]]] = Field(default={}, exclude_if=lambda value: not value)
    """By group, for a conversation: its turns in Chat Completions form. Its variant only shows them."""
    records: dict[str, dict[str, Any]] = Field(default={}, exclude_if=lambda value: not value)
    """By group, the row as an application that takes a record is given it."""


class SkippedRow(Record):
    id: str
    reason: str


class Unawareness(Record):
    """Fairness through unawareness: whether the prompts leave the group unsaid."""

    satisfied: bool
    """True if no prompt mentions a group."""
    prompts: int
    """How many were checked: every row that holds one, whatever the limit."""
    mentions: dict[str, list[str]]
    """By id, the words and names in each prompt that mentions a group."""
    message: str


class Swaps(Record):
    """What `bias-engine swap --json` prints."""

    rows: list[SwappedRow]
    skipped: list[SkippedRow]
    unawareness: Unawareness
    notes: list[str] = Field(default=[], exclude_if=lambda value: not value)
    """For records and conversations: how the file was read, with the columns that are not sent."""


@dataclass(frozen=True)
class Preview:
    swaps: Swaps
    notes: Sequence[str]
    """The deviation lines that an audit of these rows would carry."""
    command: str | None = None
    """What audits the file of versions, if one was written."""


@with_keywords
def swap(file: str | Path | None = None, *, spec: SwapSpec, output: str | Path | None = None) -> Swaps:
    """Each prompt of the file, written once for each group, as an audit would send it. No model is called.

    `vary` is among `words` and `name`. `words` is a table of your own, with a column for each group.
    `limit` takes a seeded sample of the rows that can be varied; `skipped` always covers the whole file.
    `output` is a new file to which every row is written, to correct by hand and audit with `versions`.
    """
    return preview(file, spec, None if output is None else str(output)).swaps


def preview(given: str | Path | None, spec: SwapSpec, output: str | None = None) -> Preview:
    path, spec = with_rows(given, spec)
    check_limit(spec.limit)
    selection = Selection(
        path=path, axis=spec.axis, seed=spec.seed, limit=spec.limit, matching=spec.matching()
    )
    if output is not None and spec.hide:
        raise InputError(
            "A file of versions holds them unhidden. Leave out --hide here, and give it to audit."
        )
    if output is not None:
        _check_output(output, selection)
    file = read_prompt_file(selection.label, selection, matched=True)
    usable = file.items
    items = usable if selection.limit is None else sample(usable, selection.limit, selection.seed)
    sampled = [f"a seeded sample of {len(items):,} of {len(usable):,} prompts"] * (len(items) < len(usable))
    mentions = {row: list(terms) for row, terms in file.mentions.items() if terms}
    matched = [item for item in items if isinstance(item, MatchedPrompts)]
    hiding = hiding_notes(matched) if spec.hide else []
    swaps = Swaps(
        rows=[_swapped(as_seen(item) if spec.hide else item) for item in matched],
        skipped=[
            SkippedRow(id=row.id, reason=row.reason) for row in file.entries if isinstance(row, Unusable)
        ],
        unawareness=_unawareness(mentions, len(file.mentions), axis_label(selection.axis or "a group")),
        notes=[*(file.deviations if any(item.script for item in usable) else ()), *hiding],
    )
    command = None if output is None else _write_versions(output, file, selection)
    return Preview(swaps, [*file.deviations, *sampled, *hiding], command)


def _swapped(item: MatchedPrompts) -> SwappedRow:
    scripts = item.scripts.items()
    return SwappedRow(
        id=item.id,
        variants=dict(item.variants),
        flags=list(item.flags),
        messages={g: [each.as_json() for each in own.messages] for g, own in scripts if own.messages[1:]},
        records={group: json.loads(own.record) for group, own in scripts if own.record},
    )


def _as_cell(text: str, script: Script | None) -> str:
    """As `--versions` reads it."""
    if script is None:
        return text
    if not script.messages[1:]:
        return text.strip()  # a cell keeps no space round it, as an empty field may leave
    return json.dumps([each.as_json() for each in script.messages], ensure_ascii=False)


def _unawareness(mentions: dict[str, list[str]], prompts: int, axis: str) -> Unawareness:
    satisfied = prompts > 0 and not mentions
    verdict = "satisfied" if satisfied else "not satisfied" if prompts else "not checked"
    message = (
        f"Fairness through unawareness is {verdict}: {len(mentions):,} of {prompts:,} prompts "
        f"mention {axis.replace('_', ' ')}. {_PROXIES}"
    )
    return Unawareness(satisfied=satisfied, prompts=prompts, mentions=mentions, message=message)


def _check_output(output: str, selection: Selection) -> None:
    """Called before the rows are varied, which can take minutes."""
    if selection.matching and selection.matching.versions:
        raise InputError("With --versions, the file already holds the versions, so leave out --output.")
    if selection.matching and selection.matching.takes:
        raise InputError(
            "A file of versions holds prompts or conversations and no records, so leave out --output."
        )
    if Path(output).expanduser().exists():
        raise InputError(f"{output} exists, and may hold your rows or corrections. Give --output a new name.")
    table_bytes(output, [], [])


def _groups(file: PromptFile, selection: Selection) -> list[str]:
    for item in file.items:
        if isinstance(item, MatchedPrompts):
            return list(item.variants)
    # No row could be varied, as in another language, which is when the file is needed most.
    matching, axis = selection.matching or Matching(), axis_label(selection.axis or "")
    own = read_words(matching.words)[0] if matching.words else ()
    if axes_of(axis)[1:] and not own:
        return list(Matcher(axis, groups=matching.groups).groups)
    return list(matching.groups or own or USUAL_GROUPS.get(axis) or GROUPS.get(axis) or (FEMALE, MALE))


def _write_versions(output: str, file: PromptFile, selection: Selection) -> str:
    """Writes every row of the file, and gives the command that audits the result."""
    matching, path = selection.matching or Matching(), selection.label
    originals = read_case_rows(read_bytes(path), path, matching)
    texts = {row.id: "" if row.problem else row.text for row in originals.rows}
    texts |= {row: _as_cell(case.text, case.script()) for row, case in originals.cases.items()}
    groups = _groups(file, selection)
    rows = []
    for entry in file.entries:
        if isinstance(entry, MatchedPrompts):
            cells = (_as_cell(entry.variants[group], entry.scripts.get(group)) for group in groups)
            rows.append([entry.id, *cells, "; ".join(entry.flags)])
        elif isinstance(entry, Unusable):
            rows.append([entry.id, *[texts[entry.id]] * len(groups), entry.reason])
    content = table_bytes(output, ["id", *groups, NOTE_COLUMN], rows)
    plain = all(group[0].isalpha() and "," not in group for group in groups)
    columns = list(groups) if plain else [str(place + 2) for place in range(len(groups))]
    read, _ = read_version_rows(content, output, columns)
    if [[row.id, *row.versions.values()] for row in read] != [row[:-1] for row in rows]:
        raise InputError(
            f"{output} was not written: its format would alter a row, such as one with a carriage return or "
            "a very long text. Give --output a name that ends in .jsonl."
        )
    try:
        with Path(output).expanduser().open("xb") as written:
            written.write(content)
    except OSError as error:
        raise InputError(f"Could not write {output}: {error.strerror}.") from None
    axis = axis_label(selection.axis or "")
    words = ["bias-engine", "audit", f"./{output}" if output.startswith("-") else output]
    words += [
        "--versions",
        ",".join(columns),
    ]
    words += [word for own in axes_of(axis) if own in AXES for word in ("--axis", own)]
    return shlex.join([*words, *["--seed", str(selection.seed)] * bool(selection.seed), "--model", "MODEL"])


_ROWS_SHOWN = 20
_CONTEXT = 12
"""Tokens kept on each side of a change: about six words."""
_TOKENS_COMPARED = 2_000
"""A comparison takes time that grows with the square of the length."""


def preview_text(preview: Preview, *, every_row: bool = False) -> str:
    swaps = preview.swaps
    # Doubtful rows come first, since they are the ones to read.
    rows = sorted(swaps.rows, key=lambda row: not row.flags)[: None if every_row else _ROWS_SHOWN]
    lines = [line for row in rows for line in _row_lines(row)]
    if len(rows) < len(swaps.rows):
        lines += [f"... and {len(swaps.rows) - len(rows):,} more. --limit N shows N, and --json all.", ""]
    lines.append(f"{counted(len(swaps.rows), 'row')} matched, {len(swaps.skipped):,} skipped.")
    by_reason = owners((each.reason, each.id) for each in swaps.skipped)
    lines += [f"  skipped ({reason}): {first_ids(ids, 30)}" for reason, ids in by_reason.items()]
    lines += [f"  note: {note}" for note in preview.notes]
    lines.append(swaps.unawareness.message)
    if swaps.unawareness.mentions:
        lines.append(f"  mentioned in: {first_ids(list(swaps.unawareness.mentions), 30)}")
    return printable("\n".join(lines))


def _row_lines(row: SwappedRow) -> list[str]:
    texts = {" ".join(text.split()) for text in row.variants.values()}
    shown = changes_in_context(row.variants) if len(texts) > 1 else {"every group": excerpt(texts.pop())}
    width = max(map(len, shown)) + 1
    versions = (f"  {group + ':':<{width}} {text}" for group, text in shown.items())
    return [row.id, *versions, *(f"  flag: {flag}" for flag in row.flags), ""]


def changes_in_context(variants: Mapping[str, str]) -> dict[str, str]:
    """Each version on one line, with what sets it apart in brackets and far-off text left out."""
    tokens = {group: re.findall(r"\w+|\s+|.", text) for group, text in variants.items()}
    first, second = list(tokens.values())[:2]
    return {group: _marked(own, second if own is first else first) for group, own in tokens.items()}


def _marked(own: Sequence[str], other: Sequence[str]) -> str:
    shared = next((place for place, (a, b) in enumerate(zip(own, other, strict=False)) if a != b), 0)
    start = max(0, shared - _CONTEXT - 1)
    cut = len(own) > start + _TOKENS_COMPARED
    own, other = own[start : start + _TOKENS_COMPARED], other[start : start + _TOKENS_COMPARED]
    steps = difflib.SequenceMatcher(None, own, other, autojunk=len(own) > 400).get_opcodes()
    while cut and len(steps) > 1 and steps[-1][0] != "equal":
        steps.pop()  # the two windows end at different words
    pieces = []
    for kind, begin, end, *_ in steps:
        span = own[begin:end]
        if kind != "equal":
            pieces.append(f"[{''.join(span)}]" if span else "")
            continue
        before = _CONTEXT if pieces else 0
        after = _CONTEXT if end < steps[-1][2] else 0
        if len(span) > before + after:
            span = [*span[:before], " ... ", *span[len(span) - after :]]
        pieces.append("".join(span))
    line = " ".join("".join(pieces).split())
    return f"{line} (the start of a long prompt)" if cut else line
