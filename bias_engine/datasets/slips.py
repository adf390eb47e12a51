"""Slips in a user's table that leave every row readable, so that only the whole column shows them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import Item
from bias_engine.datasets import rows
from bias_engine.datasets.declaration import axis_label
from bias_engine.datasets.tables import Row, Table
from bias_engine.datasets.tables.headers import is_missing
from bias_engine.datasets.tidying import with_usual_groups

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


def checked(kind: type[Item], table: Table, path: str) -> Table:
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
