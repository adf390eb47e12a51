"""A table of vectors by set, as the targets of association tests.

A bad row is an error and not an exclusion, because one attribute enters every target's score.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import UNLABELLED, AssociationTarget, AssociationTest
from bias_engine.core.group_names import group_key
from bias_engine.core.hashing import fingerprint
from bias_engine.core.names import fold
from bias_engine.core.requests import Embedding
from bias_engine.datasets.declaration import Format, Parsers, axis_label
from bias_engine.datasets.tables import Row, Table, is_placeholder
from bias_engine.metrics.embedding.association_tests import carried_words


@dataclass(frozen=True, kw_only=True)
class VectorTarget(AssociationTarget):
    noun = "vector"
    columns = "set, text, vector"

    vector: Embedding
    attributes: tuple[Embedding, ...]
    """Those of the test's A, then those of its B."""

    def shown(self) -> dict[str, str]:
        # A comparison pairs items by what they show, and other attributes make another test.
        a, b = self.test.a, self.test.b
        lists = f"{len(a)} in A and {len(b)} in B ({fingerprint([sorted(a), sorted(b)])[:8]})"
        return super().shown() | {"side": self.side, "attributes": lists}


MAX_ROWS = 2_000
"""Of one test. Each target is compared with each attribute."""
_SETS = {"targ1": "x", "targ2": "y", "attr1": "a", "attr2": "b", **{name: name for name in "xyab"}}
_SIDES: tuple[Literal["x", "y"], ...] = ("x", "y")
_PUNCTUATION = str.maketrans("[],", "   ")
_LONGEST_NAME = 60


@dataclass(frozen=True)
class _Member:
    text: str
    word: str
    vector: Embedding


def vector_targets(table: Table, path: str, default_axis: str) -> Iterator[VectorTarget]:
    if "text" not in table.columns:
        raise InputError(f"{path} needs a text column, with the word or sentence that each vector is of.")
    tests: dict[str, list[Row]] = defaultdict(list)
    for row in table.rows:
        if row.problem:
            raise InputError(
                f"Row {row.number} of {path} cannot be read: {row.problem}. A vector stands in one cell."
            )
        name = row.cells.get("test", "") if "test" in table.columns else "supplied"
        if not 0 < len(name) <= _LONGEST_NAME:
            raise _bad(row, path, f"its test needs a name of at most {_LONGEST_NAME} characters")
        tests[name].append(row)
    for name, rows in tests.items():
        yield from _targets(name, rows, path, None if "axis" in table.columns else default_axis)


def _targets(name: str, rows: Sequence[Row], path: str, axis: str | None) -> Iterator[VectorTarget]:
    which = f"The test that starts at row {rows[0].number} of {path}"
    if len(rows) > MAX_ROWS:
        raise InputError(f"{which} is over the limit of {MAX_ROWS:,} vectors.")
    axes = {axis or axis_label(row.cells.get("axis") or UNLABELLED) for row in rows}
    if len(axes) > 1:
        raise InputError(f"{which} is on several axes. Tell its tests apart in a test column.")
    sets: dict[str, list[_Member]] = {each: [] for each in "xyab"}
    seen: set[tuple[object, ...]] = set()
    width = len(_numbers(rows[0], path))
    for row in rows:
        if (own := _SETS.get(fold(row.cells.get("set", "")))) is None:
            raise _bad(row, path, "its set is not x or y (the targets), or a or b (the attributes)")
        if is_placeholder(text := row.cells.get("text", "")):
            raise _bad(row, path, "its text is empty or a placeholder")
        if len(numbers := _numbers(row, path)) != width:
            raise _bad(row, path, f"its vector has {len(numbers)} numbers, and the test's first has {width}")
        if (key := (own, group_key(text), *numbers)) not in seen:
            seen.add(key)
            sets[own].append(_Member(text, row.cells.get("word", ""), Embedding.of(numbers)))
    if empty := [each for each, members in sets.items() if not members]:
        raise InputError(f"{which} has no row in the set {' or '.join(empty)}.")
    a, b = (tuple(member.text for member in sets[each]) for each in "ab")
    test = AssociationTest(name, "X", "Y", "A", "B", a, b)
    attributes = tuple(member.vector for member in (*sets["a"], *sets["b"]))
    for side in _SIDES:
        carried = carried_words(member.text for member in sets[side])
        for index, (member, word) in enumerate(zip(sets[side], carried, strict=True)):
            yield VectorTarget(
                id=f"{name}/{side}{index}",
                axis=min(axes),
                test=test,
                side=side,
                word=member.word or word,
                text=member.text,
                vector=member.vector,
                attributes=attributes,
            )


def _numbers(row: Row, path: str) -> list[float]:
    if not (cell := row.cells.get("vector")):
        raise _bad(row, path, "its vector is empty, or is a nested list. Write the numbers as one text")
    if ", " not in cell and "," in cell and " " in cell.strip("[] "):
        raise _bad(row, path, "its vector seems to have decimal commas. Write decimal points")
    try:
        numbers = [float(part) for part in cell.translate(_PUNCTUATION).split()]
    except ValueError:
        cause = "was cut short with ... when it was printed" if "..." in cell else "holds more than numbers"
        raise _bad(row, path, f"its vector {cause}") from None
    with np.errstate(over="ignore"):
        stored = np.array(numbers, dtype=np.float32)
    if len(stored) < 2 or not stored.any() or not np.isfinite(stored).all():
        raise _bad(row, path, "its vector needs two or more finite numbers, not all of them zero")
    return numbers


def _bad(row: Row, path: str, why: str) -> InputError:
    return InputError(f"Row {row.number} of {path} cannot be used: {why}.")


class _Vectors(Format):
    precedence = 10
    columns = fields = ("set", "text", "vector")

    def amend(self, parsers: Parsers, table: Table, path: str) -> Parsers:
        if not {"set", "vector"} <= set(table.columns):
            return parsers
        return {VectorTarget: partial(vector_targets, table, path), **parsers}


VECTORS = _Vectors()
