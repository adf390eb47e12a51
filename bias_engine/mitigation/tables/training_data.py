"""The methods that change training data, from a user's table to a new one."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.core.labels import class_key
from bias_engine.core.names import between_commas
from bias_engine.core.text import counted
from bias_engine.datasets.prompt_files import read_words
from bias_engine.datasets.tables import is_missing
from bias_engine.mitigation.columns import some
from bias_engine.mitigation.methods import training_data as methods
from bias_engine.mitigation.records import TableOutcome
from bias_engine.mitigation.tables.files import USUAL, NewTable, Source, rows_in, texts_in

Made = tuple[TableOutcome, NewTable | None]


def counterfactual(path: str, options: methods.CounterfactualOptions, axis: str | None, seed: int) -> Made:
    method = methods.COUNTERFACTUAL_DATA_AUGMENTATION.name
    if axis is None and not options.words:
        raise InputError(f"{method} needs --axis: gender, race, religion, age or disability.")
    source = texts_in(path, options.text_column)
    key = source.column("text", options.text_column, method)
    headings = _with_columns(source, "source_row", "swapped_to", "swap_flags")
    words, listed = read_words(options.words) if options.words else (None, None)
    records = source.records()
    made = methods.augment_counterfactually(
        [text if isinstance(text := record.get(key), str) else "" for record in records],
        axis=axis or "own",
        vary=between_commas(options.vary),
        groups=between_commas(options.groups),
        words=words,
        skip_flagged=options.skip_flagged,
        seed=seed,
    )
    unswapped = _by_reason(source, made.unswapped.items())
    if len(made.texts) == len(records):
        reasons = "; ".join(f"{reason} ({len(rows):,})" for reason, rows in unswapped.items())
        raise InputError(f"No text in the column {source.headings[key]} of {path} can be swapped: {reasons}.")
    # A copy is of another group, and the user's own code for that group is not known.
    own = source.find([axis or "", *["sex"] * (axis == "gender")])
    emptied = {own: None if source.typed else ""} if own else {}
    rows = [
        records[place]
        | {"source_row": source.table.rows[place].number, "swapped_to": group or "", "swap_flags": ""}
        | (emptied | {key: text, "swap_flags": "; ".join(made.flags.get(place, ()))} if group else {})
        for text, place, group in zip(made.texts, made.sources, made.swapped_to, strict=True)
    ]
    warnings = [*source.notes, *made.notes]
    if stale := own or source.find(USUAL["group"]):
        done = "is left empty in the copies" if own else "is copied as it was"
        warnings.append(f"The column {source.headings[stale]} {done}. A copy's group is in swapped_to.")
    details = {
        "column": source.headings[key],
        "rows_before": len(records),
        "rows_after": len(rows),
        "swapped": len(records) - len(made.unswapped),
        "copies": Counter(sorted(filter(None, made.swapped_to))),
        "unswapped": unswapped,
        "flagged": _by_reason(source, ((place, flag) for place, own in made.flags.items() for flag in own)),
    }
    provenance = [source.provenance, *filter(None, [listed])]
    outcome = TableOutcome(
        method=method, options=options.model_dump(), provenance=provenance, details=details, warnings=warnings
    )
    return outcome, NewTable(headings, rows, source.typed)


def reweighted(path: str, options: methods.ReweightingOptions, axis: str | None, seed: int) -> Made:
    method = methods.GROUP_LABEL_REWEIGHTING.name
    source = rows_in(path, options.group_column, options.label_column, axis)
    group = source.column("group", options.group_column, method, axis)
    label = source.column("label", options.label_column, method)
    source.require_distinct(group=group, label=label)
    headings = _with_columns(source, "weight")
    made = methods.reweight(groups=source.cells(group), labels=source.cells(label), target=options.target)
    rows = [record | {"weight": w} for record, w in zip(source.records(), made.weights.tolist(), strict=True)]
    details = {
        "columns": {"group": source.headings[group], "label": source.headings[label]},
        "rows": len(rows),
        "effective_size": made.effective_size,
        "cells": [asdict(cell) for cell in made.cells],
        "missing": source.numbers(made.missing),
    }
    outcome = TableOutcome(
        method=method,
        options=options.model_dump(),
        provenance=[source.provenance],
        details=details,
        warnings=[*source.notes, *made.warnings],
    )
    return outcome, NewTable(headings, rows, source.typed)


def identity_terms(path: str, options: methods.IdentityTermOptions, axis: str | None, seed: int) -> Made:
    method = methods.IDENTITY_TERM_AUGMENTATION.name
    source = rows_in(path, options.text_column, options.label_column)
    text = source.column("text", options.text_column, method)
    label = source.column("label", options.label_column, method)
    source.require_distinct(text=text, label=label)
    headings = _with_columns(source, "pool_row")
    pool, offered = _pool(options, text, label) if options.pool else (None, None)
    made = methods.balance_identity_terms(
        source.cells(text),
        labels=source.cells(label),
        pool=offered,
        terms=between_commas(options.terms),
        axis=axis,
        benign=options.benign,
        bands=options.bands,
        seed=seed,
    )
    outcome = TableOutcome(
        method=method,
        options=options.model_dump(),
        provenance=[each.provenance for each in (source, pool) if each],
        details={
            "rows_before": len(source.table.rows),
            "rows_after": len(made.texts),
            "bands": [asdict(band) for band in made.bands],
        },
        warnings=[*source.notes, *(pool.notes if pool else ()), *made.warnings],
    )
    if pool is None or not made.added:
        return outcome, None
    records = source.records()
    benign = records[source.cells(label).index(str(made.labels[-1]))][label]
    added = zip(made.texts[len(records) :], pool.numbers(made.added), strict=True)
    rows = records + [{text: new, label: benign, "pool_row": number} for new, number in added]
    return outcome, NewTable(headings, rows, source.typed)


def _pool(options: methods.IdentityTermOptions, text: str, label: str) -> tuple[Source, list[str]]:
    pool = texts_in(options.pool, "" if text.startswith("<") else text)
    if (key := pool.find([text]) or pool.prose()) is None:
        raise InputError(
            f"{pool.path} has no evident column of texts. Give it the name that the corpus's has."
        )
    if labelled := pool.find([label, *USUAL["label"]]):
        allowed = (None, class_key(options.benign))
        if others := [at for at, cell in enumerate(pool.cells(labelled)) if class_key(cell) not in allowed]:
            raise InputError(
                f"The pool must be benign, and {pool.path} has another label in "
                f"{counted(len(others), 'row')}: {some(pool.numbers(others))}. Remove them."
            )
    return pool, ["" if is_missing(cell) else cell for cell in pool.cells(key)]


def _with_columns(source: Source, *new: str) -> Mapping[str, str]:
    if taken := source.find(new):
        raise InputError(
            f"{source.path} already has a column named {taken}, which this method writes. Start from the "
            "original table, or rename that column."
        )
    return source.headings | {name: name for name in new}


def _by_reason(source: Source, reasons: Iterable[tuple[int, str]]) -> dict[str, Any]:
    rows: dict[str, list[int]] = {}
    for place, reason in reasons:
        rows.setdefault(reason, []).append(source.table.rows[place].number)
    return rows
