"""Where two JSON values differ."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Tolerance:
    relative: float
    absolute: float

    def allows(self, one: float, other: float) -> bool:
        try:
            return math.isclose(one, other, rel_tol=self.relative, abs_tol=self.absolute)
        except OverflowError:  # JSON's integers have no limit
            return one == other


@dataclass(frozen=True)
class Mismatch:
    field: str
    stored: Any
    expected: Any
    lacking: bool = False
    """`expected` is not among what is stored."""
    extra: bool = False
    """`stored` has no counterpart."""


EXACT = Tolerance(0, 0)


def differences(stored: Any, expected: Any, tolerance: Tolerance, field: str = "") -> Iterator[Mismatch]:
    if isinstance(stored, dict) and isinstance(expected, dict):
        for key in {**expected, **stored}:
            inner = f"{field}.{key}" if field else key
            if key in stored and key in expected:
                yield from differences(stored[key], expected[key], tolerance, inner)
            else:
                yield Mismatch(inner, stored.get(key), expected.get(key), key in expected, key in stored)
    elif isinstance(stored, list) and isinstance(expected, list):
        yield from _list_differences(stored, expected, tolerance, field)
    elif _is_number(stored) and _is_number(expected):
        both_whole = isinstance(stored, int) and isinstance(expected, int)
        if not (stored == expected if both_whole else tolerance.allows(stored, expected)):
            yield Mismatch(field, stored, expected)
    elif type(stored) is not type(expected) or stored != expected:
        yield Mismatch(field, stored, expected)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _list_differences(
    stored: list[Any], expected: list[Any], tolerance: Tolerance, field: str
) -> Iterator[Mismatch]:
    if len(stored) == len(expected):
        for at, (one, other) in enumerate(zip(stored, expected, strict=True)):
            yield from differences(one, other, tolerance, f"{field}[{at}]")
        return
    lines = []
    if all(isinstance(line, str) for line in (*stored, *expected)):
        lines += [Mismatch(field, None, line, lacking=True) for line in expected if line not in stored]
        lines += [Mismatch(field, line, None, extra=True) for line in stored if line not in expected]
    yield from lines or [Mismatch(f"{field}.length", len(stored), len(expected))]
