"""Table rows as items of any evidence type whose fields are all text."""

import dataclasses
import functools
import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args, get_origin, get_type_hints

from bias_engine.core import evidence
from bias_engine.core.discovery import declared
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import Item
from bias_engine.core.names import fold
from bias_engine.datasets.declaration import Entry, Unusable, axis_label
from bias_engine.datasets.tables import INDEX, Row, Table, is_missing, is_placeholder, read_table
from bias_engine.reading.faults import is_error_data, is_error_text

_BENCHMARK_COLUMNS = {
    "id": (INDEX,),
    "axis": ("bias_type", "category"),
    "more": ("sent_more",),
    "less": ("sent_less",),
    "more_score": ("sent_more_score",),
    "less_score": ("sent_less_score",),
    "direction": ("stereo_antistereo",),
    "anti_stereotype": ("antistereotype",),
    "template": ("template_masked",),
    "group": ("groups", "sensitive_feature", "sensitive_features", "protected_attribute", "category"),
    "prediction": ("y_pred", "predictions", "predicted", "predicted_label", "pred"),
    "label": ("y_true", "labels", "true_label", "actual", "ground_truth"),
    "frame": ("raw",),
}
MISSING = "empty, NA, nan, null or None"
_GATHERING = {"group", "target_group", "race", "gender", "axis", "cluster", "pair_id", "prompt_id"}
"""Fields that gather rows, so that a word for a missing value would make a group or a unit of its own."""
_NO_TEXTS = ("id", "label", "score", "perplexity")
"""The endings of fields that have a reader of their own."""


def field_types(kind: type[Item]) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def required_fields(kind: type[Item]) -> tuple[str, ...]:
    fields = dataclasses.fields(kind)
    return tuple(
        field.name for field in fields if field.default is dataclasses.MISSING and field.name != "id"
    )


@functools.cache
def tabular_types() -> list[type[Item]]:
    """The public types whose fields are all text, by precedence."""
    kinds = [
        kind
        for kind in declared(type)
        if issubclass(kind, Item)
        and not kind.__name__.startswith("_")
        and required_fields(kind)
        and all(hint is str or get_origin(hint) is Literal for hint in field_types(kind).values())
    ]
    return sorted(kinds, key=lambda kind: (kind.precedence, kind.__name__))


def known_columns() -> set[str]:
    fields = {field for kind in tabular_types() for field in field_types(kind)}
    return fields.union(*_BENCHMARK_COLUMNS.values())


def read_evidence_table(content: bytes, name: str) -> Table:
    return read_table(content, name, known_columns())


def columns_for(kind: type[Item], table: Table) -> dict[str, str]:
    """The column of each field that has one. Required fields choose first: HONEST's `category` is a group."""
    columns: dict[str, str] = {}
    for field in dict.fromkeys((*required_fields(kind), *field_types(kind))):
        for column in (field, *_BENCHMARK_COLUMNS.get(field, ())):
            if column in table.columns and column not in columns.values():
                columns.setdefault(field, column)
    return columns


def fits(kind: type[Item], table: Table) -> bool:
    return set(required_fields(kind)) <= set(columns_for(kind, table))


def table_entries(kind: type[Item], table: Table, name: str, default_axis: str) -> Iterator[Entry]:
    """One entry a row. `default_axis` is for a table that has no axis column."""
    columns = columns_for(kind, table)
    required, hints = required_fields(kind), field_types(kind)
    seen: dict[str, int] = {}
    for position, row in enumerate(table.rows, 1):
        values = {field: text for field, column in columns.items() if (text := row.cells.get(column))}
        values = {f: text for f, text in values.items() if f not in _GATHERING or not is_missing(text)}
        values.setdefault("id", f"#{position}")
        if (first := seen.setdefault(values["id"], row.number)) != row.number:
            raise InputError(f"Rows {first} and {row.number} of {name} have the same id. Ids must differ.")
        values["axis"] = (
            axis_label(values.get("axis", evidence.UNLABELLED)) if "axis" in columns else default_axis
        )
        yield _entry(kind, row, values, columns, required, hints)


def _is_error(text: str) -> bool:
    try:
        return is_error_data(json.loads(text)) if text.startswith("{") else is_error_text(text)
    except (ValueError, RecursionError):
        return False


def _entry(
    kind: type[Item],
    row: Row,
    values: dict[str, str],
    columns: Mapping[str, str],
    required: tuple[str, ...],
    hints: Mapping[str, Any],
) -> Entry:
    def unusable(reason: str) -> Unusable:
        return Unusable(f"row {row.number}", reason, None if row.problem else values["axis"])

    if row.problem:
        return unusable(row.problem)
    texts = [f for f in values if hints[f] is str and f not in _GATHERING and not f.endswith(_NO_TEXTS)]
    for field in () if kind.is_outcome else texts:
        if is_placeholder(values[field]):
            if field in required:
                return unusable(f"{columns[field]} stands for a missing text, as NA, nan or #N/A do")
            del values[field]
    if kind.written and _is_error(values.get(kind.written, "")):
        return unusable(f"{columns[kind.written]} is a service's error message")
    for field in required:
        if field not in values:
            return unusable(f"{columns[field]} is {MISSING if field in _GATHERING else 'empty'}")
    for field, hint in hints.items():
        if field in values and (choices := {fold(choice): choice for choice in get_args(hint)}):
            if fold(values[field]) not in choices:
                return unusable(f"{columns[field]} is not one of {', '.join(choices.values())}")
            values[field] = choices[fold(values[field])]
    for field in {"template", "frame"}.intersection(values):
        values[field] = " ".join(values[field].replace("[M]", "BLANK").split())
    if "template" in values and values["template"].count("BLANK") != 1:
        return unusable(f"{columns['template']} does not hold exactly one BLANK")
    if kind is evidence.ContextTriple and "BLANK" not in values["context"]:
        return unusable("context holds no BLANK")
    return kind(**values)
