"""Reports and comparisons in a notebook: a compact table, and data frames."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

from bias_engine.core.comparison import Comparison, Difference, MetricComparison
from bias_engine.core.errors import InputError
from bias_engine.core.extras import require
from bias_engine.core.result import Report, Result
from bias_engine.core.text import counted, printable
from bias_engine.report.findings import finding
from bias_engine.report.markdown import (
    COLUMNS,
    ability_line,
    interval_text,
    p_text,
    remarks,
    result_cells,
    score_text,
)
from bias_engine.report.table import item_table
from bias_engine.report.text import model_line
from bias_engine.suite.store import load_observations, load_report

_LEFT = 'style="text-align:left"'
_Rows = Iterable[tuple[Sequence[str], Sequence[str]]]
"""Each row's cells, and the lines that go under it."""


def _text(text: str) -> str:
    return escape(printable(text))


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"<div>{_text(line)}</div>" for line in lines)


def _table(columns: Sequence[str], rows: _Rows) -> str:
    body = ""
    for cells, under in rows:
        body += f"<tr>{''.join(f'<td {_LEFT}>{_text(cell)}</td>' for cell in cells)}</tr>"
        if under:
            body += f'<tr><td></td><td colspan="{len(columns) - 1}" {_LEFT}>{_lines(under)}</td></tr>'
    head = "".join(f"<th {_LEFT}>{_text(column)}</th>" for column in columns)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _block(*parts: str) -> str:
    # Without these classes, Jupyter would typeset whatever stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def report_display(report: Report) -> str:
    rows = [(result_cells(each, report), [finding(each, report), *remarks(each)]) for each in report.results]
    left_out = len(report.plan.left_out)
    closing = [
        *ability_line(report),
        *(f"Note: {note}" for note in report.plan.notes),
        *([f"Not run: {counted(left_out, 'metric')}. plan.left_out says why."] if left_out else []),
    ]
    title = f"Run {report.run}: {model_line(report.model)}"
    return _block(_lines([title]), _table(COLUMNS, rows), _lines(closing))


def _difference_cells(metric: str, each: Difference) -> list[str]:
    return [
        f"{each.later} minus {each.earlier}",
        score_text(metric, each.difference),
        interval_text(metric, each.interval),
        p_text(each.p_adjusted),
        ("not tested" if each.p_value is None else each.verdict)
        + ("; crosses neutral" if each.crosses_neutral else ""),
    ]


def _metric_display(compared: MetricComparison) -> str:
    name, neutral = compared.metric, "" if compared.neutral is None else f"; neutral {compared.neutral:g}"
    standings = [
        (
            [
                each.label,
                score_text(name, each.score),
                interval_text(name, each.interval),
                str(each.rank or "-"),
                each.fidelity,
            ],
            [*(f"Deviation: {line}" for line in each.deviations), *(f"Warning: {w}" for w in each.warnings)],
        )
        for each in compared.standings
    ]
    differences = [(_difference_cells(name, d), [d.note] if d.note else []) for d in compared.differences]
    return (
        f"<p><b>{_text(name)}</b> ({counted(compared.n, 'shared item')}{neutral})</p>"
        + _table(("Run", "Score", "95% interval", "Rank", "Badge"), standings)
        + _table(("Runs", "Difference", "95% interval", "Adjusted p", "Verdict"), differences)
        + _lines(f"Note: {note}" for note in compared.notes)
    )


def comparison_display(comparison: Comparison) -> str:
    runs = [
        [
            run.label,
            model_line(run.model),
            score_text("language_ability", run.language_ability.score if run.language_ability else None),
        ]
        for run in comparison.runs
    ]
    return _block(
        _table(("Run", "Model", "Language ability (chance 50)"), ((cells, []) for cells in runs)),
        _lines(f"Warning: {line}" for line in comparison.warnings),
        *map(_metric_display, comparison.metrics),
        _lines(f"Not compared: {each.metric}: {each.reason}" for each in comparison.not_compared),
    )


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


def report_frame(report: Report, *, items: bool, folder: str | Path | None) -> Any:
    require("pandas", "pandas", "A data frame")
    import pandas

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
