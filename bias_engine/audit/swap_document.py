"""Matched inputs for a terminal: what changed, in its context."""

import difflib
import re
from collections.abc import Mapping, Sequence

from bias_engine.audit.swapping import Preview, SwappedRow
from bias_engine.core.text import counted, printable
from bias_engine.render.text import first_ids, owners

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
    width = max(map(len, row.variants)) + 1
    versions = (
        f"  {group + ':':<{width}} {text}" for group, text in changes_in_context(row.variants).items()
    )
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
