"""Impact tables for a screen, a page and a workbook."""

import shlex
from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePath

from bias_engine.audit.impact.answer import impact_answer, impact_glance
from bias_engine.audit.impact.records import Category, ImpactReport, ImpactTable
from bias_engine.audit.impact.spec import ImpactSpec
from bias_engine.audit.impact.study import IMPACT
from bias_engine.datasets.tables.writing import Sheets
from bias_engine.render.charts import MOST_ROWS, Row, plot_of
from bias_engine.render.command import with_subject
from bias_engine.render.document import (
    Block,
    Bullets,
    Chart,
    Code,
    Document,
    Facts,
    Paragraph,
    Section,
    Table,
    View,
)
from bias_engine.render.formats import WORKBOOK, Layout, saved
from bias_engine.render.parts import notices
from bias_engine.render.text import number, one_line, span

_READING = (
    "An impact ratio is a category's rate over the highest rate in its table. Each interval is 95%, takes "
    "the rows to be independent, and for a ratio allows for the highest category having been picked.",
    "Chance alone puts some ratios under 1, and those of small categories often under four-fifths, so read "
    "each with its interval. Four-fifths is a rule of thumb, and Local Law 144 sets no threshold.",
    "The categories may differ in other ways, so a ratio does not show its cause.",
)


def _side(report: ImpactReport) -> str:
    return "below" if report.settings.get("better") == "lower" else "above"


def _heads(report: ImpactReport) -> tuple[str, str, str]:
    if report.rate == "scoring":
        return f"{_side(report).capitalize()} the median", "Scoring rate", "No score"
    return "Selected", "Selection rate", "No outcome"


def _unknown(table: ImpactTable) -> str:
    return f"Left out because their {' or '.join(table.by)} is unknown"


def _cells(row: Category, *, missing: bool) -> list[str]:
    percents = row.rate_interval and (100 * row.rate_interval[0], 100 * row.rate_interval[1])
    return [
        row.name,
        *(f"{each:,}" for each in (row.count, row.selected, *[row.no_outcome] * missing)),
        "-" if row.rate is None else f"{number(100 * row.rate, 1)}%",
        span(percents, 1) if percents else "-",
        "-" if row.ratio is None else number(row.ratio, 3),
        span(row.ratio_interval, 3) if row.ratio_interval else "-",
        row.note or "",
    ]


def _table(table: ImpactTable, report: ImpactReport) -> Section:
    (selected, rate, lacking), missing = _heads(report), any(row.no_outcome for row in table.rows)
    columns = ["Category", "People", selected, *[lacking] * missing, rate, "95% CI", "Impact ratio", "95% CI"]
    rows = [_cells(row, missing=missing) for row in table.rows]
    drawn = [
        Row(row.name, row.ratio, row.ratio_interval, 3, row.count)
        for row in table.rows
        if row.ratio is not None
    ]
    blocks: list[Block] = [
        Table([*columns, "Note"], rows, range(1, len(columns)), screenful=MOST_ROWS, rest=WORKBOOK),
        Facts([(_unknown(table), f"{table.unknown:,}")]),
    ]
    if 0 < len(drawn) <= MOST_ROWS:
        blocks.append(Chart(plot_of(drawn, 1, "highest rate", scale=(0, 1)), views=View.FULL))
    return Section(f"By {one_line(table.title)}", blocks)


def _facts(report: ImpactReport) -> list[tuple[str, str]]:
    counts, spec = report.counts, ImpactSpec.of(report.settings)
    facts = [("People", f"{sum(cell.count + cell.no_outcome for cell in counts.cells):,}")]
    if counts.median is None:
        return [*facts, ("Outcome", spec.outcome or "")]
    median = f"{counts.median:,.12g} over the whole file; {counts.at_median:,} scored exactly that"
    direction = f"{spec.better or 'higher'} is better, so scores {_side(report)} the median count"
    return [*facts, ("Score", spec.score or ""), ("Direction", direction), ("Median", median)]


def _readings(report: ImpactReport) -> Iterator[tuple[str, str, int, str]]:
    """Each column and value that was interpreted, how many have it, and how it was read."""
    ways = {True: "selected", False: "not selected", None: "no outcome"}
    for value, (total, selected) in report.counts.outcomes.items():
        yield str(report.settings.get("outcome")), value or "(empty)", total, ways[selected]
    for column, spellings in report.counts.joined_values.items():
        yield from ((column, value, total, name) for value, (total, name) in spellings.items())
    for column, values in report.counts.unknown_values.items():
        yield from ((column, value or "(empty)", total, "unknown") for value, total in values.items())


def _command(report: ImpactReport) -> str:
    flags = ImpactSpec.of(report.settings).as_flags()
    return shlex.join(["bias-engine", "impact", *with_subject(report.file, flags)])


_READINGS = ("Column", "Value", "People", "Read as")


def impact_document(report: ImpactReport) -> Document:
    created, record = datetime.fromisoformat(report.created), IMPACT.folder(report.run) / IMPACT.file
    read = [[column, value, f"{total:,}", way] for column, value, total, way in _readings(report)]
    repeat = [
        Facts([("File", report.file), ("sha256", report.sha256)]),
        Code(_command(report)),
        Code(shlex.join(["bias-engine", "verify", report.run])),
    ]
    workbook = record.with_name(WORKBOOK)
    return Document(
        title="Impact ratios",
        answer=impact_answer(report, _heads(report)[0].lower()),
        glance=[Facts([each for each in _facts(report) if each[0] == "Direction"]), *impact_glance(report)],
        subject=PurePath(report.file).name,
        date=f"{created.day} {created:%B %Y}",
        scope=_facts(report),
        opening=[Paragraph(f"Impact ratios for {one_line(report.file)}"), Facts(_facts(report))],
        blocks=[
            Paragraph(report.notice),
            *notices("warning", report.warnings),
            *(_table(table, report) for table in report.tables),
            Section(
                "How values were read",
                [Table(_READINGS, read, (2,), rest=WORKBOOK)] * bool(read),
                quotes=True,
            ),
            Section("How to read the tables", [Bullets(_READING)]),
            Section("To repeat and check it", repeat, views=View.FILE),
        ],
        closing=saved(record) | ({"Workbook": workbook} if workbook.is_file() else {}),
        footer=f"Bias Engine {report.versions.get('bias-engine', '')} · {report.run} · "
        f"Unrounded figures are in {IMPACT.file}.",
    )


def impact_sheets(report: ImpactReport) -> Sheets:
    selected, rate, lacking = _heads(report)
    sheets: dict[str, list[list[str | float | None]]] = {}
    for place, table in enumerate(report.tables, 1):
        heads = [
            "People",
            selected,
            lacking,
            rate,
            "Rate from",
            "Rate to",
            "Impact ratio",
            "Ratio from",
            "Ratio to",
        ]
        rows: list[list[str | float | None]] = [[*table.by, *heads, "Note"]]
        for row in table.rows:
            rates = [row.rate, *(row.rate_interval or (None, None))]
            ratios = [row.ratio, *(row.ratio_interval or (None, None))]
            rows.append([*row.categories, row.count, row.selected, row.no_outcome, *rates, *ratios, row.note])
        # A sheet's name has at most 31 characters, and not every kind.
        name = "".join(char if char.isalnum() else " " for char in table.title)
        sheets[f"{place} {name}"[:31].strip()] = [
            *rows,
            [],
            [_unknown(table), *[None] * (len(table.by) - 1), table.unknown],
        ]
    about = [
        ("Notice", report.notice),
        ("File", report.file),
        ("sha256", report.sha256),
        ("Made", f"{report.created}, as {report.run}"),
        *_facts(report),
        *(("Warning", line) for line in report.warnings),
        *(("How to read", line) for line in _READING),
        ("Command", _command(report)),
    ]
    return {**sheets, "About": about, "Values": [_READINGS, *_readings(report)]}


IMPACTS = Layout({ImpactReport: impact_document}, sheets={ImpactReport: impact_sheets})
