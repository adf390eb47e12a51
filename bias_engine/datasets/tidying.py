"""A table as a person saved it, made into the clean one that they meant, or refused with the cause.

Rows of predictions need not be one independent case each: they may be counts, twins or repeats.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import RELATIONS, Item
from bias_engine.core.group_names import ONE_OR_TWO, group_key, near_miss, usual_spellings
from bias_engine.core.labels import blank_dashes, outcome_number
from bias_engine.core.names import fold
from bias_engine.datasets.declaration import Entry, Unusable, axis_label
from bias_engine.datasets.rows import columns_for, required_fields, table_entries
from bias_engine.datasets.tables import INDEX, Row, Table, limits
from bias_engine.datasets.tables.table import is_free_text, is_id_name, is_missing, require_values

_GROUPS = ("group", "target_group", "race", "gender", "factual_group", "counterfactual_group")
_TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|sum|average|mean|overall):?", re.IGNORECASE)
_SURELY_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(?:[eE][+-]?\d+)?")
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_WHOLE_WITH_COMMA = re.compile(r"-?[01],00?")
_FEW_LOST = 10


def own_entries(kind: type[Item], table: Table, path: str, default_axis: str) -> list[Entry]:
    table = _checked(kind, table, path)
    columns = columns_for(kind, table)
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
        linked = with_links(_with_marked_blanks(table, columns), columns, path)
        entries = list(table_entries(kind, linked, path, default_axis))
        entries = repeated(entries, table, columns, path)
    else:
        entries = list(table_entries(kind, table, path, default_axis))
    _require_most(entries, path)
    return entries


def with_usual_groups(table: Table, column: str, path: str) -> Table:
    """Equal names get one spelling. Names that are nearly equal are asked about."""
    named = {row.number: cell for row in table.rows if not is_missing(cell := row.cells.get(column, ""))}
    if alike := near_miss(named.values()):
        first = {group_key(name): number for number, name in reversed(named.items())}
        raise InputError(
            f"In {path}, the {column} of row {first[alike[0]]} is nearly that of row {first[alike[1]]}. "
            f"{ONE_OR_TWO}"
        )
    usual = usual_spellings(named.values())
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
    columns = columns_for(kind, table)
    for field in ("axis", "cluster", "group"):
        if field in columns and field not in required_fields(kind):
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


_COUNT = re.compile(r"counts?(\(\*\)|star\(\))?|freq|(n|num)(rows|cases|obs)")
_MAY_COUNT = re.compile(r"n|size|len|0|frequency|total|number|cases")
_WEIGHT = re.compile(r"(sample|sampling|survey|case|instance|row)weights?|proportion")
_MAY_WEIGH = re.compile(r"weights?|wt|share|percent(age)?|pct")
"""These and `_MAY_COUNT` can also be a trait of each case, such as a patient's weight."""
_LINKS = ("id", "pair_id", "cluster")


def repeated(entries: list[Entry], table: Table, columns: Mapping[str, str], path: str) -> list[Entry]:
    """Each row's entry, once for every case that the row stands for."""
    rows = [row for row in table.rows if not row.problem]
    unread = [name for name in table.columns if name not in (INDEX, *_LINKS, *columns.values())]
    named = [
        name
        for pattern in (_COUNT, _MAY_COUNT, _WEIGHT, _MAY_WEIGH)
        for name in unread
        if pattern.fullmatch(fold(name)) and _holds_amounts(_cells(rows, name))
    ]
    if not named:
        return entries
    name, others = named[0], [each for each in unread if each not in named]
    keys = [column for field, column in columns.items() if field not in _LINKS]
    tabulated = "text" not in columns and _is_tabulated(rows, keys, others)
    counts = [1 if row.problem else _whole(row.cells.get(name, "")) for row in table.rows]
    if (
        tabulated
        and None not in counts
        and (_COUNT.fullmatch(fold(name)) or _MAY_COUNT.fullmatch(fold(name)))
    ):
        limits.check_rows(sum(filter(None, counts)), f"{path}, with each row repeated by its {name},")
        return [
            replace(entry, id=f"{entry.id}.{copy + 1}") if count != 1 else entry
            for entry, count in zip(entries, counts, strict=True)
            for copy in range(count or 0)
        ]
    among_traits = not all(map(is_id_name, others))
    for name in named:
        plain = _COUNT.fullmatch(fold(name)) or _WEIGHT.fullmatch(fold(name))
        if tabulated or (len(set(_cells(rows, name))) > 1 and (plain or not among_traits)):
            raise InputError(
                f"The column {name} of {path} seems to count or weigh its rows, and each would count once. "
                "Give one row for each case, or one for each combination of classes with a whole number in a "
                "column named count. If it does neither, rename it or remove it."
            )
    return entries


def _cells(rows: Sequence[Row], column: str) -> list[str]:
    return [row.cells.get(column, "") for row in rows]


def _amount(cell: str) -> float | None:
    return outcome_number(cell.replace(",", ".").removesuffix("%")) if cell[:1].isdigit() else None


def _whole(cell: str) -> int | None:
    """None for `1.000` too, whose point may mark thousands."""
    return int(cell.removesuffix(".0")) if re.fullmatch(r"[0-9]{1,12}(\.0)?", cell) else None


def _holds_amounts(cells: Sequence[str]) -> bool:
    """Mostly numbers, that are neither all 1 nor the rows' own numbers."""
    amounts = [amount for cell in cells if (amount := _amount(cell)) is not None]
    numbering = any(sorted(amounts) == list(range(start, start + len(amounts))) for start in (0, 1))
    return 2 * len(amounts) > len(cells) and set(amounts) != {1} and not numbering


def _is_tabulated(rows: Sequence[Row], keys: Sequence[str], others: Sequence[str]) -> bool:
    """Whether each combination of classes stands once, perhaps for each value of a column such as a site."""

    def kinds(columns: Sequence[str]) -> int:
        return len(set(zip(*(_cells(rows, name) for name in columns), strict=True)))

    if any((_amount(cell) or 0) % 1 for name in keys for cell in set(_cells(rows, name))):
        return False
    if kinds(keys) == len(rows):
        return True
    sizes = [kinds([name]) for name in (*keys, *others)]
    filled = 3 * max(sizes) <= len(rows) and math.prod(sizes) <= 3 * len(rows)
    return filled and not any(map(is_id_name, others)) and kinds([*keys, *others]) == len(rows)


_NO_LINK = re.compile(
    r"[\W_]*|-1(\.0)?|no[ _-]?(twin|pair|match)?|un(paired|matched|known)|single|nil|missing"
)
_PERSON = re.compile(
    r"cluster(id)?|person|patient|participant|(person|patient|participant|user|subject|applicant|candidate|"
    r"customer|client|speaker|author|student|employee|respondent|defendant|member)(id|uuid|no|number)"
)
_CODE_OF_A_CLASS = re.compile("label|class|pred|group|categor")
_MANY = 20


def with_links(table: Table, columns: Mapping[str, str], path: str) -> Table:
    """The table with a `cluster` that is shared by all the rows that belong together."""
    people = [name for name in table.columns if _PERSON.fullmatch(fold(name))]
    ids = {name: _ids(table, name) for name in dict.fromkeys(("pair_id", *people)) if name in table.columns}
    new = {name: ids[name] for name in ("pair_id", "cluster") if name in ids and name in columns}
    twins = new.get("pair_id", [])
    _require_no_placeholder(table, twins, path)
    links: list[Sequence[Hashable]] = [ids[name] for name in people if _repeats(ids[name])]
    if not all(twins or [""]) and _repeats(copies := _copies(table, columns)):
        links.append(copies)
    # A table's own clusters keep their names where nothing adds to them.
    if links and (twins or links != [new.get("cluster")]):
        new["cluster"] = [f"with row {table.rows[at].number}" for at in _firsts([*links, twins], table)]
    rows = (
        row if row.problem else replace(row, cells={**row.cells, **{name: new[name][at] for name in new}})
        for at, row in enumerate(table.rows)
    )
    return replace(table, columns=tuple(dict.fromkeys((*table.columns, *new))), rows=tuple(rows))


def _ids(table: Table, column: str) -> list[str]:
    cells = (row.cells.get(column, "") for row in table.rows)
    return ["" if is_missing(cell) or _NO_LINK.fullmatch(cell.lower()) else cell for cell in cells]


def _repeats(ids: Sequence[Hashable]) -> bool:
    return len(given := [*filter(None, ids)]) > len(set(given))


def _require_no_placeholder(table: Table, twins: Sequence[str], path: str) -> None:
    """Such as 0 for each row with no twin, which would make one unit of them all."""
    if len(sizes := Counter(filter(None, twins)).most_common()) < 5:
        return
    (commonest, most), (_, second) = sizes[:2]
    if most >= _MANY and second <= 2:
        raise InputError(
            f"In {path}, {most:,} rows have the pair_id of row {table.rows[twins.index(commonest)].number}, "
            "and no other is in more than two. Leave it empty in rows that have no twin. If they do belong "
            "together, name the column cluster."
        )


def _copies(table: Table, columns: Mapping[str, str]) -> Sequence[Hashable]:
    """Each row's cells, if an id or a text tells cases apart. With neither, equal rows are two cases."""
    compared = [name for name in table.columns if name not in (INDEX, "id")]
    cells = [tuple(row.cells.get(name, "") for name in compared) for row in table.rows]
    distinct = dict(zip(cells, table.rows, strict=True)).values()
    for at, name in enumerate(compared):
        if _CODE_OF_A_CLASS.search(name) or (name in columns.values() and name != "text"):
            continue
        own = [row.cells.get(name, "") for row in distinct]
        if len(set(own)) >= _MANY and (is_id_name(name) or name == "text" or is_free_text(own[:200])):
            cases = {(row.cells.get(name), row.cells.get(columns.get("group", ""))) for row in distinct}
            if len(cases) >= 0.9 * len(distinct):
                return [None if is_missing(row[at]) else row for row in cells]
    return ()


def _firsts(links: Sequence[Sequence[Hashable]], table: Table) -> list[int]:
    """For each row, the place of the first one to which a chain of shared ids leads."""
    earlier = list(range(len(table.rows)))

    def first(at: int) -> int:
        while earlier[at] != at:
            earlier[at] = earlier[earlier[at]]
            at = earlier[at]
        return at

    for ids in links:
        seen: dict[Hashable, int] = {}
        for at, each in enumerate(ids):
            if each:
                low, high = sorted((first(at), first(seen.setdefault(each, at))))
                earlier[high] = low
    return [*map(first, range(len(earlier)))]
