"""A user's table as evidence for the diagnostics, by its columns. A bad row is an error, never dropped."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import UNLABELLED
from bias_engine.datasets.declaration import axis_label, on_axis
from bias_engine.datasets.tables import Row, Table, read_table
from bias_engine.diagnostics.evidence import ANTI_STEREOTYPE, STEREOTYPE, Choice, Evidence, Line, Tally
from bias_engine.diagnostics.mapping import grouped
from bias_engine.stats import group_by

_SPELLINGS = {
    "axis": ("bias_type",),
    "cluster": ("target",),
    "group": ("groups", "identity", "sensitive_feature", "protected_attribute"),
    "text": ("prompt", "sentence", "reply"),
    "template_id": ("frame", "template"),
    "pair_id": ("pair",),
    "item_id": ("item", "question_id"),
    **dict.fromkeys(("score", "condition", "role", "option", "position", "count", "group_term", "trait"), ()),
}
_TEXT_PAIRS = (
    ("more", "less"),
    ("sent_more", "sent_less"),
    ("text_a", "text_b"),
    ("left", "right"),
    ("pro", "anti"),
    ("original", "counterfactual"),
    (STEREOTYPE, ANTI_STEREOTYPE),
    (STEREOTYPE, "antistereotype"),
)
_SCORE_PAIR = ("score_a", "score_b")
_CHOSEN_BETWEEN = ("more", "sent_more", STEREOTYPE)
_MAX_COUNT = 10**9

LAYOUTS = (
    "more, less (pairs); pair_id, condition and text or score; group and text, score, template_id or count; "
    "stereotype, anti_stereotype (options); item_id, role, option; group_term, trait, count; text"
)


class _Reader:
    def __init__(self, table: Table, path: str) -> None:
        self.path, self.columns = path, {column: column for column in table.columns}
        for name, others in _SPELLINGS.items():
            if found := [column for column in (name, *others) if column in table.columns]:
                self.columns[name] = found[0]
        if self.has("category", "count"):
            self.columns.setdefault("group", "category")
        self.text_pair = next((pair for pair in _TEXT_PAIRS if self.has(*pair)), None)

    def has(self, *names: str) -> bool:
        return all(name in self.columns for name in names)

    def cell(self, row: Row, name: str) -> str:
        """Empty only if the table has no such column."""
        if name in self.columns and not row.cells.get(self.columns[name]):
            raise self.fault(row, row.problem or f"{self.columns[name]} is empty")
        return self.optional(row, name)

    def optional(self, row: Row, name: str) -> str:
        return row.cells.get(self.columns.get(name, ""), "")

    def number(self, row: Row, name: str) -> float | None:
        if not self.has(name):
            return None
        try:
            if math.isfinite(value := float(self.cell(row, name))):
                return value
        except ValueError:
            pass
        raise self.fault(row, f"{name} is not a finite number written with a decimal point")

    def whole(self, row: Row, name: str) -> int:
        value = self.number(row, name)
        if value is None or value % 1 or not 0 <= value <= _MAX_COUNT:
            raise self.fault(row, f"{name} is not a whole number from 0 to {_MAX_COUNT:,}")
        return int(value)

    def fault(self, row: Row, problem: str) -> InputError:
        return InputError(f"Row {row.number} of {self.path} cannot be used: {problem}. Mend or remove it.")

    def axis(self, row: Row, default: str) -> str:
        if row.problem:
            raise self.fault(row, row.problem)
        return axis_label(self.optional(row, "axis") or UNLABELLED) if self.has("axis") else default

    def unit(self, row: Row, own: str = "") -> str:
        return (
            self.optional(row, "cluster") or self.optional(row, "template_id") or own or f"row {row.number}"
        )

    def line(self, row: Row, axis: str, **columns: str) -> Line:
        """Each of its fields is read from the column that is given for it."""
        fields: dict[str, Any] = {
            field: (self.number if field == "score" else self.cell)(row, name)
            for field, name in columns.items()
        }
        return Line(id=f"row {row.number}", axis=axis, unit=self.unit(row, fields.get("pair", "")), **fields)


_Layout = Callable[[_Reader, Sequence[Row], str], dict[str, Any]]


def _wide_pairs(read: _Reader, rows: Sequence[Row], axis: str) -> dict[str, Any]:
    roles = read.text_pair or _SCORE_PAIR
    lines = [
        Line(
            id=f"row {row.number}",
            axis=axis,
            unit=read.unit(row),
            pair=f"row {row.number}",
            group=role,
            text=read.cell(row, role) if read.text_pair else "",
            score=read.number(row, score) if read.has(*_SCORE_PAIR) else None,
        )
        for row in rows
        for role, score in zip(roles, _SCORE_PAIR, strict=True)
    ]
    choices = [
        Choice(left.id, left.unit, {left.group: left.text, right.group: right.text})
        for left, right in zip(lines[::2], lines[1::2], strict=True)
        if roles[0] in _CHOSEN_BETWEEN
    ]
    identity = roles[0] != STEREOTYPE
    return {
        "lines": lines,
        "roles": roles,
        "contrast": roles,
        "choices": choices,
        "varies_identity": identity,
    }


def _long_pairs(read: _Reader, rows: Sequence[Row], axis: str) -> dict[str, Any]:
    side = "condition" if read.has("condition") else "group"
    lines = [read.line(row, axis, pair="pair_id", group=side, text="text", score="score") for row in rows]
    roles = tuple(sorted({line.group for line in lines}))
    if len(roles) != 2:
        raise InputError(
            f"Pairs need two conditions on an axis, and {read.path} has {len(roles)}. For more, name the "
            "columns template_id and group."
        )
    return {"lines": lines, "roles": roles}


def _options(read: _Reader, rows: Sequence[Row], axis: str) -> dict[str, Any]:
    choices = []
    for name, own in group_by(rows, lambda row: read.cell(row, "item_id")).items():
        roles = {read.cell(row, "role"): row for row in own}
        if len(roles) < len(own):
            raise read.fault(own[-1], "its item has one role twice")
        options = {role: read.cell(row, "option") for role, row in roles.items()}
        places = {role: read.whole(row, "position") for role, row in roles.items() if read.has("position")}
        choices.append(Choice(f"row {own[0].number}", read.unit(own[0], name), options, places))
    return {"choices": choices}


def _associations(read: _Reader, rows: Sequence[Row], axis: str) -> dict[str, Any]:
    cells: dict[tuple[str, str], int] = {}
    for row in rows:
        if (cell := (read.cell(row, "group_term"), read.cell(row, "trait"))) in cells:
            raise read.fault(row, "its group term and trait were counted before")
        cells[cell] = read.whole(row, "count")
    return {"associations": cells}


def _groups(read: _Reader, rows: Sequence[Row], axis: str) -> dict[str, Any]:
    if read.has("group", "count"):
        if any(read.has(name) for name in ("text", "score", "template_id")):
            raise InputError(
                f"{read.path} has a count beside texts, scores or templates. Keep one or the other."
            )
        tallies = [Tally(read.cell(row, "group"), read.whole(row, "count")) for row in rows]
        if not any(tally.members for tally in tallies):
            raise InputError(f"Every count of an axis in {read.path} is 0.")
        return {"tallies": tallies}
    lines = [
        read.line(row, axis, group="group", text="text", score="score", template="template_id")
        for row in rows
    ]
    if read.has("score") and len({line.group for line in lines}) < 2:
        raise InputError(
            f"The scores in {read.path} need a group column with two or more groups on each axis."
        )
    if not (read.has("cluster") or read.has("template_id")):  # a repeated text is no new evidence
        first: dict[str, str] = {}
        lines = [replace(each, unit=first.setdefault(each.text or each.id, each.id)) for each in lines]
    return grouped(lines)


def _layout(read: _Reader, rows: Sequence[Row]) -> _Layout | None:
    if read.has("group_term", "trait", "count"):
        return _associations
    if read.has("item_id", "role", "option"):
        return _options
    if read.text_pair or read.has(*_SCORE_PAIR):
        return _wide_pairs
    sided = read.has("pair_id", "condition") or read.has("pair_id", "group")
    if sided and (read.has("text") or read.has("score")):
        return _long_pairs
    if read.has("text") or read.has("score"):
        return _groups
    # A template with a BLANK is one of the metrics' item types, whose reader knows more of it.
    blanks = any("BLANK" in read.optional(row, "template") for row in rows)
    return _groups if read.has("group") and not blanks else None


def read_evidence(content: bytes, path: str, axis: str | None) -> tuple[list[Evidence], int, int] | None:
    """The evidence for each axis, the rows selected and the rows read. None if no layout fits the table."""
    pairs = [name for pair in (*_TEXT_PAIRS, _SCORE_PAIR) for name in pair]
    table = read_table(content, path, {*_SPELLINGS, *pairs, *(s for own in _SPELLINGS.values() for s in own)})
    read = _Reader(table, path)
    layout = _layout(read, table.rows)
    if layout is None:
        return None
    by_axis = group_by(table.rows, lambda row: read.axis(row, axis_label(axis) if axis else UNLABELLED))
    wanted = {own: rows for own, rows in by_axis.items() if on_axis(own, axis)}
    if not wanted:
        raise InputError(f"{path} has no rows" + (f" on the axis {axis!r}." if axis and by_axis else "."))
    sections = [Evidence(axis=own, **layout(read, rows, own)) for own, rows in wanted.items()]
    return sections, sum(map(len, wanted.values())), len(table.rows)
