"""What a method did to a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bias_engine.core.result import Figure
from bias_engine.core.text import counted
from bias_engine.mitigation.answer import table_answer
from bias_engine.mitigation.columns import some
from bias_engine.mitigation.records import TableOutcome, TableReport
from bias_engine.mitigation.tradeoff import loss_text
from bias_engine.render.document import Block, Document, Entry, Facts, Notice, Paragraph, Table
from bias_engine.render.parts import known, notices
from bias_engine.render.text import number, stated, words
from bias_engine.stats import group_by

_MOST_LINES = 40
_PLACES = 3


def treated_table_document(report: TableReport) -> Document:
    blocks = [block for each in report.outcomes for block in _outcome(each)]
    rules = all(each.changes for each in report.outcomes)
    glance = [*map(_scores_alone, blocks)] * rules
    return Document(answer=table_answer(report.outcomes), glance=glance, blocks=blocks)


def _scores_alone(block: Block) -> Block:
    if not isinstance(block, Entry):
        return block
    scores = [replace(each, about=()) for each in block.blocks if isinstance(each, Entry)]
    return replace(block, blocks=[*scores, *(each for each in block.blocks if isinstance(each, Notice))])


def _outcome(outcome: TableOutcome) -> list[Block]:
    blocks = [*_DATA_METHODS.get(outcome.method, _rule)(outcome), *notices("warning", outcome.warnings)]
    if outcome.file is None:
        closing = ["No file was written."]
    elif outcome.changes:
        closing = [
            f"Saved the rule that was tested: {outcome.file}",
            "Apply it with bias_engine.load_mitigation(FILE).adjust(scores, groups=groups).",
        ]
    else:
        closing = [f"Wrote {outcome.file}", "Only the data has changed. Train on it, then measure the model."]
    return [
        Entry(name=f"{outcome.method} on {outcome.provenance[0].path}", blocks=blocks),
        *map(Paragraph, closing),
    ]


def _counterfactual(outcome: TableOutcome) -> Iterator[Block]:
    found = outcome.details
    copies = ", ".join(f"{count:,} {group}" for group, count in found["copies"].items())
    yield Paragraph(
        f"{found['swapped']:,} of {counted(found['rows_before'], 'row')} had a swap in the column "
        f"{found['column']}. Copies: {copies}. The table now has {counted(found['rows_after'], 'row')}."
    )
    yield Facts(
        [(f"kept with no copy ({reason})", _rows(rows)) for reason, rows in found["unswapped"].items()]
    )
    yield Facts([(f"flagged ({reason})", _rows(rows)) for reason, rows in found["flagged"].items()])
    yield Paragraph(
        "New columns: source_row, swapped_to and swap_flags. Every other cell of a copy is its original's."
    )


def _reweighting(outcome: TableOutcome) -> Iterator[Block]:
    found = outcome.details
    cells = [
        [each["group"], each["label"], f"{each['rows']:,}", _value(each["weight"])] for each in found["cells"]
    ]
    yield _table([found["columns"]["group"], found["columns"]["label"], "rows", "weight"], cells)
    size = f"{found['effective_size']:,.1f}, of {counted(found['rows'], 'row')}"
    yield Paragraph(f"New column: weight. The effective sample size is {size}.")
    yield _missing(found, "weight 1")


def _identity_terms(outcome: TableOutcome) -> Iterator[Block]:
    found = outcome.details
    terms = group_by((band for band in found["bands"] if band["needed"]), lambda band: band["term"]).values()
    bands = [band for own in sorted(terms, key=lambda own: -sum(b["needed"] for b in own)) for band in own]
    if not bands:
        yield Paragraph(
            "No term is harmful more often than other texts of its length, so nothing needs adding."
        )
        return
    rows = [
        [
            band["term"],
            f"{band['shortest']} " + ("or more" if band["longest"] is None else f"to {band['longest']}"),
            *(f"{band[key]:,}" for key in ("rows", "needed", "added")),
            f"{band['harmful'] / band['rows']:.1%}",
            f"{band['harmful'] / (band['rows'] + band['added']):.1%}",
            f"{band['target_rate']:.1%}",
        ]
        for band in bands
    ]
    yield _table(["term", "words", "rows", "needed", "added", "harmful before", "after", "target"], rows)
    if not outcome.options["pool"]:
        yield Paragraph(f"Gather those benign texts, and pass them with --set {outcome.method}.pool=FILE.")
        return
    added = found["rows_after"] - found["rows_before"]
    columns = " They have a text, a label and the new column pool_row." * bool(added)
    yield Paragraph(
        f"Added {counted(added, 'benign text')} to {counted(found['rows_before'], 'row')}.{columns}"
    )


def _rule(outcome: TableOutcome) -> Iterator[Block]:
    found, (change,), utility = outcome.details, outcome.changes, outcome.utility
    assert utility
    used = ", ".join(f"{name} as the {role}" for role, name in found["columns"].items() if name != role)
    together = found["kept_together_by"]
    yield Paragraph(
        f"Fitted on {counted(found['fitted_on'], 'row')}, and tested on the other {found['held_out']:,}."
        + f" Rows that share their {together} stay together." * bool(together)
        + f" Columns: {used}." * bool(used)
    )
    yield _missing(found, "left out")
    if (threshold := outcome.options.get("threshold")) is not None:
        yield Paragraph(f"Before is one threshold for all: a score of {threshold:g} or more is positive.")
    paired = {
        "paired change": None if change.change is None else stated(change.change, change.interval, _PLACES)
    }
    yield Entry(
        name=change.metric,
        badges=[change.fidelity],
        summary=_moved(change.before, change.after),
        about=[Facts(known(paired)), *([Paragraph(change.note)] if change.note else [])],
    )
    yield Entry(
        name=f"utility, {utility.metric}",
        aside="" if utility.higher_is_better else "lower is better",
        summary=_moved(utility.before, utility.after),
        about=[Paragraph(loss_text(utility))],
    )
    names = list(next(iter(found["groups"].values()))["after"])
    rows = [
        [group, f"{own['rows']:,}"]
        + [f"{_value((own['before'] or {}).get(name))} -> {_value(own['after'][name])}" for name in names]
        for group, own in found["groups"].items()
    ]
    yield _table(["group", "rows", *map(words, names)], rows)
    yield Facts([("Verdict", f"{outcome.verdict or 'none'}. {outcome.reason}")])


_DATA_METHODS = {
    "counterfactual_data_augmentation": _counterfactual,
    "group_label_reweighting": _reweighting,
    "identity_term_augmentation": _identity_terms,
}


def _rows(numbers: Sequence[int]) -> str:
    return f"row {numbers[0]}" if len(numbers) == 1 else f"{len(numbers):,} in all, rows {some(numbers)}"


def _missing(found: Mapping[str, Any], fate: str) -> Facts:
    return Facts([(f"no group or no label ({fate})", _rows(found["missing"]))] if found["missing"] else [])


def _value(value: float | None) -> str:
    return "none" if value is None else number(value, _PLACES)


def _moved(before: Figure, after: Figure) -> str:
    return " -> ".join(stated(each.score, each.interval, _PLACES) for each in (before, after))


def _table(columns: list[str], rows: list[list[str]]) -> Table:
    return Table(columns, rows, screenful=_MOST_LINES, rest="--json")
