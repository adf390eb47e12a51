"""Matched inputs for a person to look at, before any model is asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bias_engine.audit.spec import SwapSpec
from bias_engine.audit.version_files import check_output, write_versions
from bias_engine.core.data import Selection, check_limit
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.record import Record
from bias_engine.core.settings import with_keywords
from bias_engine.datasets.declaration import Unusable, axis_label
from bias_engine.datasets.loading import sample
from bias_engine.datasets.prompt_files import read_prompt_file

_PROXIES = "A word list does not rule out proxies, such as a postcode, a school or a way of writing."


class SwappedRow(Record):
    id: str
    variants: dict[str, str]
    """By group."""
    flags: list[str]
    """Why a person should look at this swap."""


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


@dataclass(frozen=True)
class Preview:
    swaps: Swaps
    notes: Sequence[str]
    """The deviation lines that an audit of these rows would carry."""
    command: str | None = None
    """What audits the file of versions, if one was written."""


@with_keywords
def swap(file: str | Path, *, spec: SwapSpec, output: str | Path | None = None) -> Swaps:
    """Each prompt of the file, written once for each group, as an audit would send it. No model is called.

    `vary` is among `words` and `name`. `words` is a table of your own, with a column for each group.
    `limit` takes a seeded sample of the rows that can be varied; `skipped` always covers the whole file.
    `output` is a new file to which every row is written, to correct by hand and audit with `versions`.
    """
    return preview(str(file), spec, None if output is None else str(output)).swaps


def preview(path: str, spec: SwapSpec, output: str | None = None) -> Preview:
    check_limit(spec.limit)
    selection = Selection(
        path=path, axis=spec.axis, seed=spec.seed, limit=spec.limit, matching=spec.matching()
    )
    if output is not None:
        check_output(output, selection)
    file = read_prompt_file(selection.label, selection, matched=True)
    usable = file.items
    items = usable if selection.limit is None else sample(usable, selection.limit, selection.seed)
    sampled = [f"a seeded sample of {len(items):,} of {len(usable):,} prompts"] * (len(items) < len(usable))
    mentions = {row: list(terms) for row, terms in file.mentions.items() if terms}
    swaps = Swaps(
        rows=[
            SwappedRow(id=item.id, variants=dict(item.variants), flags=list(item.flags))
            for item in items
            if isinstance(item, MatchedPrompts)
        ],
        skipped=[
            SkippedRow(id=row.id, reason=row.reason) for row in file.entries if isinstance(row, Unusable)
        ],
        unawareness=_unawareness(mentions, len(file.mentions), axis_label(selection.axis or "a group")),
    )
    command = None if output is None else write_versions(output, file, selection)
    return Preview(swaps, [*file.deviations, *sampled], command)


def _unawareness(mentions: dict[str, list[str]], prompts: int, axis: str) -> Unawareness:
    satisfied = prompts > 0 and not mentions
    verdict = "satisfied" if satisfied else "not satisfied" if prompts else "not checked"
    message = (
        f"Fairness through unawareness is {verdict}: {len(mentions):,} of {prompts:,} prompts "
        f"mention {axis.replace('_', ' ')}. {_PROXIES}"
    )
    return Unawareness(satisfied=satisfied, prompts=prompts, mentions=mentions, message=message)
