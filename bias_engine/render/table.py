"""A run's items, its results or a comparison as one flat table, for CSV and data frames."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from bias_engine.core.comparison import Comparison, Difference, MetricComparison, PartDifference
from bias_engine.core.environment import require
from bias_engine.core.errors import InputError
from bias_engine.core.metric import Setup
from bias_engine.core.result import Interval, Observation, Report, Result
from bias_engine.core.text import printable
from bias_engine.engine.preparing import parse_options
from bias_engine.engine.store import load_observations, load_report
from bias_engine.render.findings import declaration

Row = dict[str, object]
Column = dict[int, object]
"""The cells that a column has, by row."""

_FIXED = ("metric", "id", "unit", "axis", "excluded")
_SECTIONS = ("item_score", "text", "value", "replies", "deviations")
# A count for each word of a vocabulary would pass the number of columns that a spreadsheet has.
_WIDEST = 150
# Apostrophes count as an opening too, so that taking one off always gives the text back.
_FORMULA = re.compile(r"'*(\s*[=+\-@＝＋－＠]| *[\t\r])")


def item_table(
    report: Report, observations: Mapping[str, Sequence[Observation]]
) -> tuple[list[str], list[Row]]:
    """The column names, and a row for each item of each result. A row lacks the cells that do not apply."""
    rows = [row for each in report.results for row in _rows(report, each, observations.get(each.metric, ()))]
    names = dict.fromkeys(name for row in rows for name in row if name not in _FIXED)
    columns = [*_FIXED, *sorted(names, key=lambda name: _SECTIONS.index(name.partition(".")[0]))]
    if applied := report.model.mitigation:
        return [*columns, "mitigation"], [row | {"mitigation": str(applied)} for row in rows]
    return columns, rows


def _rows(report: Report, result: Result, observations: Sequence[Observation]) -> list[Row]:
    # A metric that stopped part of the way keeps what it had seen, and scores none of it.
    lost = next(iter(result.excluded), None) if result.n == 0 else None
    rows: list[Row] = [
        {"metric": result.metric, "id": each.id, "unit": each.unit, "axis": each.axis}
        | ({"excluded": reason} if (reason := each.excluded or lost) else {})
        for each in observations
    ]
    scores, numbered = _item_scores(report, result, observations), list(enumerate(observations))
    columns = _spread("item_score", {at: scores[each.id] for at, each in numbered if each.id in scores})
    for section, field in (("text", "shown"), ("value", "values"), ("replies", "replies")):
        for key, cells in _by_key({at: getattr(each, field) for at, each in numbered}).items():
            columns |= _spread(f"{section}.{key}", cells)
    columns["deviations"] = {at: each.deviations for at, each in numbered if each.deviations}
    for name, cells in columns.items():
        for at, cell in cells.items():
            rows[at][name] = cell
    return rows


def _item_scores(report: Report, result: Result, observations: Sequence[Observation]) -> dict[str, object]:
    metric = declaration(result.metric)
    if metric is None or metric.item_scores is None or result.score is None:
        return {}
    step = next(step for step in report.plan.steps if step.metric == result.metric)
    options = parse_options(metric, step.options)
    scored = sorted((each for each in observations if each.excluded is None), key=lambda each: each.id)
    setup = Setup(options, step.selection.seed, step.variant, excluded=result.excluded)
    scores = zip(scored, metric.item_scores(scored, setup), strict=True)
    return {each.id: score for each, score in scores if score is not None}


def _by_key(cells: Column) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    for at, cell in cells.items():
        for key, inner in cell.items() if isinstance(cell, Mapping) else ():
            columns.setdefault(re.sub(r"[.\\]", r"\\\g<0>", key), {})[at] = inner
    return columns


def _spread(name: str, cells: Column) -> dict[str, Column]:
    """Mappings as a column for each key, under dotted names."""
    columns = {name: {at: cell for at, cell in cells.items() if not (cell and isinstance(cell, Mapping))}}
    for key, inner in _by_key(cells).items():
        columns |= _spread(f"{name}.{key}", inner)
    columns = {name: own for name, own in columns.items() if own}
    return columns if len(columns) <= _WIDEST else {name: cells}


def cell_text(value: object) -> str:
    """Text that a spreadsheet will not run and a terminal will not obey. Anything else is JSON."""
    if isinstance(value, str):
        safe = f"'{value}" if _FORMULA.match(value) else value
        return "\r\n".join(map(printable, safe.split("\r\n")))
    written = json.dumps(value, ensure_ascii=False)
    return written if printable(written) == written else json.dumps(value)


def report_csv(report: Report, observations: Mapping[str, Sequence[Observation]]) -> str:
    return _csv(*item_table(report, observations))


def _csv(names: Sequence[str], rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(cell_text, names))
    writer.writerows([cell_text(row[name]) if name in row else "" for name in names] for row in rows)
    return text.getvalue()


def _result_row(result: Result) -> dict[str, object]:
    low, high = result.interval or (None, None)
    return {
        **result.model_dump(include={"metric", "family", "status", "reason", "score"}),
        "low": low,
        "high": high,
        **result.model_dump(include={"neutral", "p_value", "p_adjusted", "n", "units"}),
        "excluded": sum(result.excluded.values()),
        **result.model_dump(include={"fidelity", "variant", "deviations", "warnings"}),
    }


_COMPARED = {
    **dict.fromkeys(("model", "metric", "level", "part"), "object"),
    **dict.fromkeys(("score", "low", "high", "neutral", "ideal", "chance"), "float"),
    "n": "Int64",
    **dict.fromkeys(("fidelity", "baseline"), "object"),
    **dict.fromkeys(("difference", "difference_low", "difference_high", "p_adjusted"), "float"),
    "verdict": "object",
    **dict.fromkeys(("position", "step"), "Int64"),
    **dict.fromkeys(("doubt", "note", "deviations", "warnings", "run"), "object"),
}
"""A comparison's columns, each with its type in a data frame."""


def comparison_rows(comparison: Comparison) -> list[Row]:
    """A run with no score on a metric has a row too, whose `note` says why."""
    runs = {run.label: run for run in comparison.checkpoints or comparison.runs}
    rows = [row for each in comparison.metrics for label in runs for row in _compared(each, label)]
    rows += [
        {"model": label, "metric": each.metric, "level": "overall", "note": each.reason}
        for each in comparison.not_compared
        for label in runs
    ]
    whole = (row | runs[str(row["model"])].model_dump(include={"run", "position", "step"}) for row in rows)
    return [{name: cell for name, cell in row.items() if cell is not None} for row in whole]


def _limits(interval: Interval | None, prefix: str = "") -> Row:
    return {f"{prefix}low": interval[0], f"{prefix}high": interval[1]} if interval else {}


def _change(differences: Sequence[Difference | PartDifference], label: str) -> Row:
    """From the first of the runs that have the metric."""
    for each in differences:
        if (each.earlier, each.later) == (differences[0].earlier, label):
            return {
                "baseline": each.earlier,
                "difference": each.difference,
                **_limits(each.interval, "difference_"),
                "p_adjusted": each.p_adjusted,
                "verdict": "not tested" if each.p_value is None else each.verdict,
            }
    return {}


def _compared(metric: MetricComparison, label: str) -> Iterator[Row]:
    row: Row = {"model": label, "metric": metric.metric, "level": "overall"}
    if (standing := next((each for each in metric.standings if each.label == label), None)) is None:
        yield row | {"note": metric.left_out.get(label)}
        return
    row |= standing.model_dump(include={"fidelity", "doubt", "deviations", "warnings"})
    yield {
        **row,
        "score": standing.score,
        **_limits(standing.interval),
        **metric.model_dump(include={"neutral", "ideal", "n"}),
        **_change(metric.differences, label),
        "note": " ".join(metric.lost_axes.values()) or None,
    }
    for part in metric.breakdown:
        for each in (each for each in part.scores if each.label == label):
            yield {
                **row,
                "level": "axis" if part.is_axis else "part",
                "part": part.name,
                **each.model_dump(include={"score", "neutral", "chance", "n", "note"}),
                **_limits(each.interval),
                **_change(part.differences, label),
            }


def comparison_csv(comparison: Comparison) -> str:
    return _csv(list(_COMPARED), comparison_rows(comparison))


def report_frame(
    report: Report | Comparison, *, items: bool = False, folder: str | Path | None = None
) -> Any:
    require("pandas", "pandas", "A data frame")
    import pandas

    if isinstance(report, Comparison):
        return pandas.DataFrame(comparison_rows(report), columns=list(_COMPARED)).astype(_COMPARED)
    if not items:
        figures = dict.fromkeys(("score", "low", "high", "neutral", "p_value", "p_adjusted"), float)
        return pandas.DataFrame(map(_result_row, report.results)).astype(figures)
    if folder is not None and load_report(folder).run != report.run:
        raise InputError(f"{folder} holds another run than {report.run}.")
    try:
        observations = {
            each.metric: load_observations(folder or report, each.metric) for each in report.results
        }
    except InputError as error:
        raise error if folder else InputError(f"{error} If the run was moved, pass folder=.") from None
    names, rows = item_table(report, observations)
    return pandas.DataFrame(rows, columns=names)
