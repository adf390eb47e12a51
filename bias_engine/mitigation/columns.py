"""Columns that a user passes, read by position, and the options that say where they are in a table."""

import re
from collections.abc import Iterable, Sized
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bias_engine.core import group_names
from bias_engine.core.errors import InputError
from bias_engine.core.group_names import MAX_GROUPS, MAX_NAME, usual_spelling
from bias_engine.core.labels import blank_dashes, class_key, outcome_number
from bias_engine.core.metric import Options
from bias_engine.datasets.tables.table import is_missing
from bias_engine.stats import Floats, group_by

MISSING = -1


@dataclass(frozen=True)
class Coded:
    names: tuple[str, ...]
    """As they are most often spelt."""
    codes: NDArray[np.intp]
    """For each row, its place in `names`, or `MISSING`."""


def listed(column: Iterable[object], what: str) -> list[object]:
    if isinstance(column, str | bytes) or not isinstance(column, Iterable) or getattr(column, "ndim", 1) != 1:
        raise InputError(f"The {what} must be a list with one value for each row.")
    return list(column)


def same_length(**columns: Sized) -> None:
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{name} {len(column):,}" for name, column in columns.items())
        raise InputError(f"Each row needs one of each, and the lengths differ: {lengths}.")


def some(values: Iterable[object], most: int = 10) -> str:
    every = [str(value) for value in values]
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" if len(every) > most else "")


def spelt(value: object) -> str:
    """pandas turns whole numbers into floats when one is missing, so `1.0` is `1`."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", str(value).strip())


def group_key(name: str) -> str | None:
    return None if is_missing(name) else group_names.group_key(name)


def coded_groups(groups: Iterable[object]) -> Coded:
    names = [spelt(group) for group in listed(groups, "groups")]
    keys = [group_key(name) for name in names]
    if alike := group_names.near_miss(key for key in keys if key is not None):
        raise InputError(
            "The groups at positions {} and {}, from 0, have nearly the same name. ".format(
                *map(keys.index, alike)
            )
            + group_names.ONE_OR_TWO
        )
    return _coded(names, keys, "groups")


def coded_labels(labels: Iterable[object]) -> Coded:
    names = [spelt(label) for label in listed(labels, "labels")]
    if any((number := outcome_number(name)) is not None and not number.is_integer() for name in set(names)):
        raise InputError("The labels hold fractions. Turn them into classes.")
    blank = blank_dashes(names)
    return _coded(names, [None if name in blank else class_key(name) for name in names], "labels")


def _coded(names: list[str], keys: list[str | None], what: str) -> Coded:
    known = group_by(
        [(key, name) for key, name in zip(keys, names, strict=True) if key is not None], lambda row: row[0]
    )
    if len(known) > MAX_GROUPS or any(len(key) > MAX_NAME for key in known):
        raise InputError(
            f"The {what} must be at most {MAX_GROUPS} names of at most {MAX_NAME} characters. "
            "Check that it is the right column."
        )
    places: dict[str | None, int] = {key: place for place, key in enumerate(known)}
    return Coded(
        tuple(usual_spelling(name for _, name in rows) for rows in known.values()),
        np.array([places.get(key, MISSING) for key in keys], dtype=np.intp),
    )


def label_code(labels: Coded, wanted: object, option: str) -> int:
    """The place of the label that an option names."""
    keys = [class_key(name) for name in labels.names]
    if (key := class_key(spelt(wanted))) not in keys:
        raise InputError(
            f"No row has the label {wanted}. Set `{option}` to one of: {', '.join(labels.names)}."
        )
    return keys.index(key)


def finite_scores(scores: Iterable[object]) -> Floats:
    values = np.array([as_number(score) for score in listed(scores, "scores")], dtype=np.float64)
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise InputError(
            f"Every score must be one finite number. These positions, from 0, are not: {some(bad)}."
        )
    return values


def as_number(value: object) -> float:
    """NaN for anything that is not one number."""
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return np.nan


def as_texts(texts: Iterable[object], what: str) -> list[str]:
    values = listed(texts, what)
    if bad := [place for place, text in enumerate(values) if not isinstance(text, str)]:
        raise InputError(f"The {what} must be strings. These positions, from 0, are not: {some(bad)}.")
    return [str(text) for text in values]


class TextColumn(Options):
    text_column: str = ""
    """The column of texts. The default is one with a usual name, such as `text`, or the only one of prose."""


class LabelColumn(Options):
    label_column: str = ""
    """The column of true labels. The default is `label` or `y_true`."""


class GroupColumn(Options):
    group_column: str = ""
    """The column of groups. The default is one named as the axis, or else `group`."""
