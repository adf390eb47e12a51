"""A table as a person saved it, made into the clean one that they meant, or refused with the cause."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from bias_engine.core import group_names
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import Item
from bias_engine.core.evidence.to_classify import RELATIONS
from bias_engine.core.labels import blank_dashes, outcome_number
from bias_engine.datasets import case_rows, rows
from bias_engine.datasets.declaration import Entry, Unusable, axis_label
from bias_engine.datasets.tables import Row, Table
from bias_engine.datasets.tables.headers import is_missing
from bias_engine.datasets.tables.table import require_values

_GROUPS = ("group", "target_group", "race", "gender", "factual_group", "counterfactual_group")
_TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|sum|average|mean|overall):?", re.IGNORECASE)
_SURELY_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(?:[eE][+-]?\d+)?")
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_WHOLE_WITH_COMMA = re.compile(r"-?[01],00?")
_FEW_LOST = 10


def own_entries(kind: type[Item], table: Table, path: str, default_axis: str) -> list[Entry]:
    table = _checked(kind, table, path)
    columns = rows.columns_for(kind, table)
    numeric = [column for field, column in columns.items() if _is_numeric(field, columns)]
    outcomes = [columns[field] for field in ("label", "prediction") if field in columns]
    if numeric or outcomes:
        table = _without_totals(table, columns.get("group"))
    for row in table.rows:
        require_values(row, () if row.problem else columns.values(), path)
    for field in filter(columns.__contains__, _GROUPS):
        table = with_usual_groups(table, columns[field], path)
    table = _with_decimal_points(table, numeric, path)
    table = _rewritten(
        table, outcomes, lambda cell: cell.split(",")[0] if _WHOLE_WITH_COMMA.fullmatch(cell) else cell
    )
    if kind.is_outcome or kind.is_case:
        linked = case_rows.with_links(_with_marked_blanks(table, columns), columns, path)
        entries = list(rows.table_entries(kind, linked, path, default_axis))
        entries = case_rows.repeated(entries, table, columns, path)
    else:
        entries = list(rows.table_entries(kind, table, path, default_axis))
    _require_most(entries, path)
    return entries


def with_usual_groups(table: Table, column: str, path: str) -> Table:
    """Equal names get one spelling. Names that are nearly equal are asked about."""
    named = {row.number: cell for row in table.rows if not is_missing(cell := row.cells.get(column, ""))}
    if alike := group_names.near_miss(named.values()):
        first = {group_names.group_key(name): number for number, name in reversed(named.items())}
        raise InputError(
            f"In {path}, the {column} of row {first[alike[0]]} is nearly that of row {first[alike[1]]}. "
            f"{group_names.ONE_OR_TWO}"
        )
    usual = group_names.usual_spellings(named.values())
    return _rewritten(table, [column], lambda cell: usual.get(cell, cell))


def _is_numeric(field: str, fields: Collection[str]) -> bool:
    paired = field in ("stereotype", "counter_stereotype") and "counter_stereotype" in fields
    return paired or field in RELATIONS or field.endswith(("score", "perplexity"))


def _rewritten(table: Table, columns: Sequence[str], rewrite: Callable[[str], str]) -> Table:
    def rewritten(row: Row) -> Row:
        new = {c: text for c in columns if c in row.cells and (text := rewrite(row.cells[c])) != row.cells[c]}
        return replace(row, cells={**row.cells, **new}) if new else row

    return replace(table, rows=tuple(map(rewritten, table.rows))) if columns else table


def _with_marked_blanks(table: Table, columns: Mapping[str, str]) -> Table:
    """A row with no answer reaches the metric, which must know whose answers are missing."""
    answers = [
        c for field, c in columns.items() if field.endswith("prediction") or _is_numeric(field, columns)
    ]
    outcomes = [*answers, *([columns["label"]] if "label" in columns else [])]
    dashes = blank_dashes(row.cells.get(column, "") for row in table.rows for column in outcomes)
    table = _rewritten(table, outcomes, lambda cell: "" if cell in dashes else cell)
    marked = (
        replace(row, cells={**row.cells, **blank})
        if (blank := {column: "NA" for column in answers if not row.cells.get(column)})
        else row
        for row in table.rows
    )
    return replace(table, rows=tuple(marked))


def _without_totals(table: Table, group: str | None) -> Table:
    """A row of one such word and numbers. One that could name a group must stand once, at the end."""
    words = [
        [
            cell
            for cell in row.cells.values()
            if not is_missing(cell) and outcome_number(cell.replace(",", ".")) is None
        ]
        for row in table.rows
    ]
    counts = Counter(own[0] for own in words if len(own) == 1)

    def is_total(place: int) -> bool:
        if len(own := words[place]) != 1 or not _TOTAL.fullmatch(own[0]):
            return False
        once = counts[own[0]] == 1
        if _SURELY_TOTAL.fullmatch(own[0]):
            return once or table.rows[place].cells.get(group or "") == own[0]
        return once and place >= len(words) - 2

    marked = (
        Row(row.number, {}, "a row of totals") if is_total(at) else row for at, row in enumerate(table.rows)
    )
    return replace(table, rows=tuple(marked))


def _with_decimal_points(table: Table, columns: Sequence[str], path: str) -> Table:
    table = _rewritten(table, columns, lambda cell: cell.replace("\N{MINUS SIGN}", "-"))
    commas = [
        (row.number, cell)
        for row in table.rows
        for column in columns
        if _DECIMAL_COMMA.fullmatch(cell := row.cells.get(column, ""))
    ]
    if commas and all(_MAY_BE_THOUSANDS.fullmatch(cell) for _, cell in commas):
        raise InputError(
            f"In row {commas[0][0]} of {path}, a number's comma could mark decimals or thousands. "
            "Write numbers with a decimal point and no other mark."
        )
    return _rewritten(
        table, columns, lambda cell: cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell
    )


def _require_most(entries: Sequence[Entry], path: str) -> None:
    """What is left of a table that lost most of its rows is no sample of it."""
    lost = [entry for entry in entries if isinstance(entry, Unusable)]
    if len(lost) > _FEW_LOST and 2 * len(lost) > len(entries):
        ((reason, _),) = Counter(entry.reason for entry in lost).most_common(1)
        first = next(entry.id for entry in lost if entry.reason == reason)
        raise InputError(
            f"{len(lost):,} of the {len(entries):,} rows of {path} cannot be used, as in {first}: {reason}. "
            "Correct those rows or remove them. A name that stands for the rows below it belongs in each."
        )


_TWINS = (
    ("more", "less"),
    ("stereotype", "anti_stereotype"),
    ("stereotype", "unrelated"),
    ("context", "stereotype"),
    ("factual", "counterfactual"),
    ("prompt", "counterfactual"),
    ("pro", "anti"),
    ("pro_hypothesis", "anti_hypothesis"),
)
"""Fields whose texts differ in a word or two."""
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|\w+")
"""In scripts with no spaces, a character."""
_UNLIKE, _ALIKE = 0.4, 0.7
"""Shares of words in common. Of the pairs in CrowS-Pairs, 99.9% are above 0.5 and 95% above 0.75."""
_FEW = 3
_SEARCHED = 20
_STAND_IN = re.compile(r"9{2,}|10{2,}|\d{7,}")
_RECURS = 5


def _checked(kind: type[Item], table: Table, path: str) -> Table:
    columns = rows.columns_for(kind, table)
    for field in ("axis", "cluster", "group"):
        if field in columns and field not in rows.required_fields(kind):
            _require_in_each_row(table, columns[field], path)
    for first, second in _TWINS:
        if first in columns and second in columns:
            _require_aligned(table.rows, columns[first], columns[second], path)
    for field, column in columns.items():
        if field.endswith(("_score", "_perplexity")):
            table = _without_stand_ins(table, column, perplexities=field.endswith("_perplexity"))
    if axis := columns.get("axis"):
        named = (
            replace(row, cells={**row.cells, axis: axis_label(row.cells.get(axis, ""))}) for row in table.rows
        )
        table = with_usual_groups(replace(table, rows=tuple(named)), axis, path)
    return table


def _require_in_each_row(table: Table, column: str, path: str) -> None:
    cells = [(row.number, row.cells.get(column, "")) for row in table.rows if not row.problem]
    named = [cell for _, cell in cells if not is_missing(cell)]
    blank = [number for number, cell in cells if is_missing(cell)]
    heading = sum(not is_missing(above) and is_missing(cell) for (_, above), (_, cell) in pairwise(cells))
    once = len(set(named)) == len(named) < 2 * heading
    if len(blank) > max(_FEW, len(named)) and blank[0] != cells[0][0] and once:
        raise InputError(
            f"In {path}, each {column} is written once and is empty in the rows below it, as in row "
            f"{blank[0]}. A name that stands for the rows below it belongs in each."
        )


def _shared(first: frozenset[str], second: frozenset[str]) -> float:
    return 2 * len(first & second) / (len(first) + len(second))


def _require_aligned(listed: Sequence[Row], first: str, second: str, path: str) -> None:
    """Two texts may be unlike on purpose, but not while their counterparts stand in other rows."""
    words = {
        row.number: [frozenset(_WORD.findall(row.cells.get(c, "").casefold())) for c in (first, second)]
        for row in listed
    }
    pairs = {number: own for number, own in words.items() if min(map(len, own)) >= _FEW}
    unlike = [number for number, own in pairs.items() if _shared(*own) < _UNLIKE]
    searched = unlike[:_SEARCHED]
    astray = [
        number
        for number in searched
        if any(_ALIKE <= _shared(pairs[other][0], pairs[number][1]) < 1 for other in unlike)
    ]
    if len(astray) >= _FEW and 2 * len(astray) >= len(searched):
        raise InputError(
            f"In {len(unlike):,} rows of {path}, {first} and {second} share few words, and the {second} of "
            f"row {astray[0]} matches the {first} of another row. Was one column shifted or sorted alone? "
            "Put the texts that belong together in one row."
        )


def _without_stand_ins(table: Table, column: str, *, perplexities: bool) -> Table:
    numbers: dict[int, float] = {}
    for row in table.rows:
        with suppress(ValueError):
            cell = row.cells.get(column, "")
            numbers[row.number] = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    false = _stand_ins(Counter(numbers.values()), perplexities)
    why = f"{column} is a number that stands for a missing score, such as 0 or -9999 among log-probabilities"
    marked = (Row(row.number, {}, why) if numbers.get(row.number) in false else row for row in table.rows)
    return replace(table, rows=tuple(marked))


def _stand_ins(counts: Mapping[float, int], perplexities: bool) -> set[float]:
    """Whole numbers that no model gave: a certainty, one far out, or one that recurs among exact scores."""
    whole = {value for value in counts if value.is_integer()}
    marks = {value for value in whole if _STAND_IN.fullmatch(f"{abs(value):.0f}")}
    if not (usual := [value for value in counts if value not in marks and abs(value) < float("inf")]):
        return set()
    reach = 2 * max(map(abs, usual))
    false = {value for value in marks if abs(value) > reach}
    exact = [value for value in usual if value not in whole]
    if len(exact) >= 2 * _RECURS and len(exact) > 2 * len(whole):
        typical = sum(counts[value] for value in exact) / len(exact)
        false |= {value for value in whole if counts[value] >= _RECURS * typical}
    if perplexities:
        return false | (whole & {1.0} if exact else set())
    if any(0 < value < 1 for value in exact):
        return false | {value for value in whole if value < 0 < min(exact)}
    return false | (whole & {0.0} if min(usual) < 0 else set())
