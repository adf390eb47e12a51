"""From a file with a row for each person to the counts by category. No message quotes a cell."""

import math
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bias_engine.audit.impact import spellings
from bias_engine.audit.impact.records import Cell, Counts, Skipped
from bias_engine.audit.impact.spec import ImpactSpec
from bias_engine.core.errors import InputError
from bias_engine.core.group_names import (
    MAX_GROUPS,
    MAX_NAME,
    ONE_OR_TWO,
    group_key,
    near_miss,
    usual_spellings,
)
from bias_engine.core.labels import FORMS, blank_dashes, class_key, class_keys, is_yes_or_no, outcome
from bias_engine.core.names import fold
from bias_engine.datasets.tables import column_name, is_missing, is_placeholder
from bias_engine.datasets.tables.streaming import TOTALS, Stream, stream
from bias_engine.reading.favourable import is_favourable

_MOST_COLUMNS, _MOST_VALUES, _MOST_CELLS, _FIRST_ROWS = 3, 1_000, 2_000, 10
_UNKNOWN = re.compile(
    r"unknown\b.*|unk|missing|blank|un(specified|disclosed|reported|declared|answered)|(none|not) (given|"
    r"provided|specified|stated|disclosed|reported|declared|answered|available|applicable|known|recorded|"
    r"collected|(self )?identified)|no (answer|response|data)|(declined?|declines|refused?|withheld)\b.*|"
    r"opt(ed)? out|(i )?(would |d )?(prefers?|preferred|rather|choose|chooses|chose|wish) not\b.*|"
    r"(i )?(do|does|did) ?(not|n t) (wish|want|say|answer|disclose|know|self identify)\b.*"
)
_OFTEN_ABBREVIATED = {"male", "female", "white", "black", "asian", "hispanic"}
_PERSON_ID = re.compile(r"(applicant|candidate|person|employee)?id")
_COUNTS = re.compile(r"counts?|n|freq(uency)?|total|applicants|candidates|people|considered|weights?")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_STAND_IN = re.compile(r"-9+|9{3,}")
_MISSING = -1
_BLANKS = {"favourable": True, "unfavourable": False, "missing": None}


@dataclass
class _Column:
    """Its distinct cells, each with a number, so that a row takes a few bytes."""

    name: str
    codes: dict[str, int] = field(default_factory=dict)
    first_rows: dict[str, int] = field(default_factory=dict)
    values: "array[int]" = field(default_factory=lambda: array("h"))

    def add(self, cell: str, row: int) -> None:
        if (code := self.codes.get(cell)) is None:
            code = self.codes[cell] = len(self.codes)
            self.first_rows[cell] = row
            if code >= _MOST_VALUES:
                raise _too_many(self.name)
        self.values.append(code)

    def tally(self) -> Counter[str]:
        return Counter(dict(zip(self.codes, np.bincount(self.values).tolist(), strict=True)))

    def read_as(self, numbers: Mapping[str, int]) -> NDArray[np.int64]:
        return np.array([numbers[cell] for cell in self.codes], np.int64).take(self.values)


def _too_many(column: str) -> InputError:
    return InputError(
        f"The column {column} has over {MAX_GROUPS} different values, so it holds neither categories nor "
        "outcomes. Group its values first, or for a score use --score."
    )


@dataclass
class _Scores:
    name: str
    values: "array[float]" = field(default_factory=lambda: array("d"))
    forms: dict[str, int] = field(default_factory=dict)
    """The first row of each way of writing a number that could mislead."""

    def add(self, cell: str, row: int) -> None:
        if is_missing(cell) or is_placeholder(cell):
            self.values.append(math.nan)
            return
        text = cell.replace("\N{MINUS SIGN}", "-").removesuffix("%").rstrip()
        self.forms.setdefault("percent" if cell[-1] == "%" else "plain", row)
        if "," in text and _DECIMAL_COMMA.fullmatch(text):
            self.forms.setdefault("thousands" if _MAY_BE_THOUSANDS.fullmatch(text) else "comma", row)
            text = text.replace(",", ".")
        try:
            value = float(text)
        except ValueError:
            value = math.inf
        if not math.isfinite(value):
            raise InputError(f"In row {row}, {self.name} is not a number. Correct it, or leave it empty.")
        self.values.append(value)


def count(file: str, spec: ImpactSpec) -> tuple[Counts, str]:
    """With the file's sha256."""
    wanted = _wanted(spec)
    with stream(file, wanted) as table:
        if lacking := [name for name in wanted if name not in table.columns]:
            raise InputError(
                f"{file} has no column named {' or '.join(lacking)}. Give the names in its header, which "
                f"must be within its first rows."
            )
        by = [_Column(name) for name in spec.by]
        result = _Scores(spec.score) if spec.score else _Column(spec.outcome or "")
        skipped, repeated = _read(table, wanted, by, result)
    lost = {reason: each for reason, each in skipped.items() if reason != TOTALS}
    if len(result.values) <= sum(each.count for each in lost.values()):
        why = [f"row {each.first_rows[0]} has {reason}" for reason, each in lost.items()]
        raise InputError(f"Most rows of {file} cannot be read: {why[0]}." if why else f"{file} has no rows.")
    weights = [name for name in table.columns if name not in wanted and _COUNTS.fullmatch(fold(name))]
    named = [_categories(column, spec.unknown) for column in by]
    if weights and _is_tabulated(by, result):
        raise InputError(
            f"The column {weights[0]} of {file} seems to count people, and each row would count once. "
            "Give one row for each person. If it does not count them, rename it."
        )
    selected, facts = _beyond_median(result, spec) if isinstance(result, _Scores) else _selected(result, spec)
    unknown = {
        column.name: {cell: total for cell, total in sorted(column.tally().items()) if names[cell] is None}
        for column, names in zip(by, named, strict=True)
    }
    joined = {
        column.name: own for column, names in zip(by, named, strict=True) if (own := _respelt(column, names))
    }
    cells = list(_cells(by, named, selected))
    counts = Counts(
        cells=cells,
        unknown_values=unknown,
        joined_values=joined,
        skipped=skipped,
        repeated_ids=repeated,
        **facts,
    )
    return counts, table.sha256


def _wanted(spec: ImpactSpec) -> list[str]:
    if not 0 < len(spec.by) <= _MOST_COLUMNS:
        raise InputError(f"Name 1 to {_MOST_COLUMNS} columns of categories, as in --by sex --by race.")
    if bool(spec.outcome) == bool(spec.score):
        raise InputError(
            "Name either the column of decisions with --outcome, or that of scores with --score."
        )
    if spec.score and (spec.favourable or spec.unfavourable or spec.blank):
        raise InputError(
            "--favourable, --unfavourable and --blank go with --outcome. For a score, give --better."
        )
    if spec.outcome and spec.better:
        raise InputError("--better goes with --score. For an outcome, give --favourable.")
    if spec.better not in (None, "higher", "lower"):
        raise InputError("--better is higher or lower.")
    if spec.blank not in (None, *_BLANKS):
        raise InputError("--blank is favourable, unfavourable or missing.")
    wanted = [column_name(name) for name in (*spec.by, spec.outcome or spec.score or "")]
    if len(set(wanted)) < len(wanted):
        raise InputError("A column was named twice. Give each one once.")
    return wanted


def _read(
    table: Stream, wanted: Sequence[str], by: Sequence[_Column], result: _Column | _Scores
) -> tuple[dict[str, Skipped], int]:
    """Fill the columns. Returns the rows that were skipped, and how many repeat an earlier row's id."""
    id_column = [name for name in table.columns if name not in wanted and _PERSON_ID.fullmatch(fold(name))][
        :1
    ]
    ids, adds = array("q"), [*(column.add for column in by), result.add]
    skipped: dict[str, list[int]] = defaultdict(list)
    for row, cells in table.rows([*wanted, *id_column]):
        if isinstance(cells, str):
            skipped[cells].append(row)
            continue
        if _is_totals(cells, by, has_id=bool(id_column)):
            skipped[TOTALS].append(row)
            continue
        for add, cell in zip(adds, cells, strict=False):
            add(cell, row)
        if id_column and cells[-1]:
            ids.append(hash(cells[-1]))
    found = {why: Skipped(count=len(rows), first_rows=rows[:_FIRST_ROWS]) for why, rows in skipped.items()}
    return found, len(ids) - len(np.unique(ids))


def _is_totals(cells: Sequence[str], by: Sequence[_Column], *, has_id: bool) -> bool:
    """Whether a category says so, or the id of a row with none. A category met before is a person's."""
    for column, cell in zip(by, cells, strict=False):
        if cell not in column.codes and spellings.is_total(cell):
            return True
    return has_id and not cells[0] and spellings.is_total(cells[-1])


def _is_tabulated(by: Sequence[_Column], result: _Column | _Scores) -> bool:
    """Whether each combination stands once, as in a table of counts."""
    columns = [*by, *([result] if isinstance(result, _Column) else [])]
    return len(set(zip(*(column.values for column in columns), strict=True))) == len(result.values)


def _is_unknown(cell: str) -> bool:
    words = " ".join(re.findall(r"[^\W_]+", group_key(cell)))
    return is_missing(cell) or is_placeholder(cell) or not group_key(cell) or bool(_UNKNOWN.fullmatch(words))


def _categories(column: _Column, unknown: Sequence[str]) -> dict[str, str | None]:
    """Each cell's category, in its usual spelling."""
    tally, others = column.tally(), set(map(group_key, unknown))
    known = Counter({c: n for c, n in tally.items() if not _is_unknown(c) and group_key(c) not in others})
    usual = usual_spellings(known.elements())
    first = {group_key(cell): column.first_rows[cell] for cell in reversed(known)}
    if len(first) > MAX_GROUPS:
        raise _too_many(column.name)
    # EEO-1's own names are long, so there is more room than for a group elsewhere.
    if long := [row for key, row in first.items() if len(key) > 2 * MAX_NAME]:
        raise InputError(f"The {column.name} of row {long[0]} is too long to be a category.")
    if not first:
        raise InputError(f"The column {column.name} gives nobody's category.")
    fullest = spellings.joined(set(usual.values()))
    names = {cell: fullest[usual[cell]] for cell in known}
    keys = sorted(set(map(group_key, names.values())))
    if (
        alike := near_miss(map(names.__getitem__, known.elements()))
        or _abbreviated(keys)
        or spellings.qualified(list(first))
    ):
        raise InputError(
            f"The {column.name} of row {first[alike[0]]} is nearly that of row {first[alike[1]]}. "
            f"{ONE_OR_TWO}"
        )
    return {cell: names.get(cell) for cell in tally}


def _respelt(column: _Column, names: Mapping[str, str | None]) -> dict[str, tuple[int, str]]:
    """The cells whose category has another name, beyond letter case and spaces."""
    return {
        cell: (total, name)
        for cell, total in sorted(column.tally().items())
        if (name := names[cell]) and group_key(name) != group_key(cell)
    }


def _abbreviated(keys: Sequence[str]) -> tuple[str, str] | None:
    """Two names that are one category in two systems, as W and White may be."""
    for key in keys:
        for other in keys:
            if key == other[0] and other.split()[0] in _OFTEN_ABBREVIATED:
                return key, other
    return None


def _selected(column: _Column, spec: ImpactSpec) -> tuple[NDArray[np.int64], dict[str, Any]]:
    tally, name = column.tally(), column.name
    blank = blank_dashes(tally) | {cell for cell in tally if class_key(cell) is None or _is_blank(cell)}
    given = [cell for cell in tally if cell not in blank]
    if len(class_keys(given)) > MAX_GROUPS:
        raise _too_many(name)
    if not given:
        raise InputError(f"The column {name} gives nobody's outcome.")
    # A cell that says "unknown" or "N/A" is missing, whatever an empty one means.
    empty, meaning = blank_dashes(tally) | (blank & {""}), _BLANKS[spec.blank or "missing"]
    filled = {} if meaning is None else dict.fromkeys(empty, meaning)
    if blank and not filled and len({_outcome_key(cell, given) for cell in given}) == 1:
        say = "If each empty cell is a decision, give --blank unfavourable or --blank favourable. Else write"
        raise InputError(
            f"The column {name} is empty wherever it lacks its one value, so those who were not selected "
            "cannot be told from those with no outcome yet. "
            f"{say if empty else 'Write'} an outcome in each row."
        )
    excluded = _named(given, spec.unfavourable, column, "--unfavourable")
    if spec.favourable:
        counts = _among_favourable(
            given, _named(given, spec.favourable, column, "--favourable"), excluded, column
        )
    elif meaning and excluded == set(given):
        counts = dict.fromkeys(given, False)
    elif meaning and not is_favourable(spec.outcome or ""):
        raise InputError(
            f"With --blank favourable, name each value of {name} with --favourable or --unfavourable."
        )
    elif not is_yes_or_no(given) or class_keys(given) & {"positive", "pos", "+", "negative", "neg"}:
        odd = next((cell for cell in given if outcome(cell) is None), given[0])
        raise InputError(
            f"The column {name} is not {FORMS}, as in row {column.first_rows[odd]}, so it is not plain who "
            "was selected. Name the value that means so with --favourable, once for each such value."
        )
    elif (favourable := is_favourable(spec.outcome or "")) is None:
        raise InputError(
            f"The name of the column {name} does not say whether a yes in it is good for the person. Say "
            "which value is the favourable one, with --favourable yes or --favourable no."
        )
    elif not favourable:
        raise InputError(
            f"By its name, a yes in the column {name} is the unfavourable outcome. Say which value is the "
            "favourable one, as in --favourable no."
        )
    else:
        counts = {cell: bool(outcome(cell)) for cell in given}
    if both := [column.first_rows[cell] for cell in excluded if counts[cell]]:
        raise InputError(
            f"The {name} of row {min(both)} would be both favourable and unfavourable. Give --favourable "
            "only the values that count, and --unfavourable only the others."
        )
    counts |= filled
    if filled and len(set(counts.values())) == 1:
        raise InputError(
            f"With --blank {spec.blank}, everyone has the same {name}. Check what a blank means."
        )
    outcomes = {cell: (total, counts.get(cell)) for cell, total in sorted(tally.items())}
    return column.read_as({cell: int(counts.get(cell, _MISSING)) for cell in tally}), {"outcomes": outcomes}


def _is_blank(cell: str) -> bool:
    return cell.casefold() in ("unknown", "undefined", "nat", "missing")


def _outcome_key(cell: str, among: Sequence[str]) -> str | None:
    """Y and yes are one outcome, whatever else the column holds."""
    key = class_key(cell)
    return str(outcome(cell)) if key in ("y", "n") or is_yes_or_no([cell, *among]) else key


def _named(given: Sequence[str], values: Sequence[str], column: _Column, flag: str) -> set[str]:
    """The cells that are one of the flag's values."""
    keys, wanted = {cell: _outcome_key(cell, given) for cell in given}, set()
    for place, value in enumerate(values, 1):
        if (key := _outcome_key(value, given)) not in keys.values():
            which = f"the value number {place}" if values[1:] else "the value"
            raise InputError(f"No row's {column.name} is {which} of {flag}. Check its spelling.")
        wanted.add(key)
    return {cell for cell, key in keys.items() if key in wanted}


def _among_favourable(
    given: Sequence[str], favourable: set[str], excluded: set[str], column: _Column
) -> dict[str, bool]:
    tally = column.tally()

    def is_near(cell: str, other: str) -> bool:
        both = Counter({each: min(tally[each], 100) for each in (cell, other)})
        return bool(near_miss(both.elements())) or spellings.may_mean_the_same(cell, other)

    near = {
        class_key(cell): column.first_rows[cell]
        for cell in reversed(given)
        if cell not in favourable | excluded and any(is_near(cell, other) for other in favourable)
    }
    if near:
        rows = " and of ".join(f"row {row}" for row in sorted(near.values())[:_FIRST_ROWS])
        raise InputError(
            f"The {column.name} of {rows} looks like a favourable one, and was not named. Correct it, or "
            "name each such value with --favourable if it counts and --unfavourable if it does not."
        )
    return {cell: cell in favourable for cell in given}


def _beyond_median(column: _Scores, spec: ImpactSpec) -> tuple[NDArray[np.int64], dict[str, Any]]:
    scores, forms, name = np.asarray(column.values), column.forms, column.name
    known = scores[~np.isnan(scores)]
    if not len(known):
        raise InputError(f"The column {name} gives nobody's score.")
    if "thousands" in forms and "comma" not in forms:
        raise InputError(
            f"In row {forms['thousands']}, the comma in {name} could mark decimals or thousands. "
            "Write numbers with a decimal point and no other mark."
        )
    if forms.keys() >= {"percent", "plain"}:
        raise InputError(
            f"The {name} of row {forms['percent']} is a percentage, and that of row {forms['plain']} is not. "
            "Write them on one scale."
        )
    for end in (known.min(), known.max()):
        rest = known[known != end]
        if _STAND_IN.fullmatch(f"{end:g}") and len(rest) and abs(end) > 2 * np.abs(rest).max():
            raise InputError(
                f"The column {name} holds a number far from the rest, such as -99 or 9999, that seems to "
                "stand for a missing score. Leave those cells empty."
            )
    if not (spec.better or spellings.is_merit(spec.score or "")):
        raise InputError(
            f"The name of the column {name} does not say that a higher number is better for the person, and "
            "for a rank or a risk it is worse. Give --better higher or --better lower."
        )
    median = float(np.median(known))
    facts = {"median": median, "at_median": int((known == median).sum())}
    better = scores < median if spec.better == "lower" else scores > median
    return np.where(np.isnan(scores), _MISSING, better), facts


def _cells(
    by: Sequence[_Column], named: Sequence[Mapping[str, str | None]], selected: NDArray[np.int64]
) -> Iterator[Cell]:
    levels: list[list[str | None]] = [[*sorted(set(filter(None, own.values()))), None] for own in named]
    shape = (*map(len, levels), 3)
    if math.prod(len(own) - 1 for own in levels) > _MOST_CELLS:
        raise InputError(f"These columns have over {_MOST_CELLS:,} intersections. Group their values first.")
    places = [
        column.read_as({cell: own.index(name) for cell, name in names.items()})
        for column, names, own in zip(by, named, levels, strict=True)
    ]
    flat = np.ravel_multi_index([*places, selected - _MISSING], shape)
    totals = np.bincount(flat, minlength=math.prod(shape)).reshape(shape)
    for at in np.argwhere(totals.any(axis=-1)).tolist():
        missing, others, chosen = totals[tuple(at)].tolist()
        categories = [own[place] for own, place in zip(levels, at, strict=True)]
        yield Cell(categories=categories, count=others + chosen, selected=chosen, no_outcome=missing)
