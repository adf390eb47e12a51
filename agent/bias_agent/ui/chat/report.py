"""The report as a table whose rows can be selected. Every figure comes from the report itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalGroup
from textual.widgets import Static

from bias_agent.ui.chat.details import Details
from bias_agent.ui.chat.plot import LEGEND, coloured, plot
from bias_agent.ui.chat.text import ACCENT, ERROR, FIDELITY, MUTED, WARNING, outline, plain
from bias_engine.core.result import Report, Result
from bias_engine.report import audit_text
from bias_engine.report.numbers import decimals, number, span
from bias_engine.report.saved import saved_lines
from bias_engine.report.text import ability_text, adjusted_text
from bias_engine.suite.preparing import metric_named

_WIDE = 130
_HEADINGS = ("metric", "family", "score", "95% interval", "n", "fidelity")
_RIGHT = ("score", "n")
_SMALLEST_PLOT, _LARGEST_PLOT = 7, 21


def _cells(result: Result) -> dict[str, Text]:
    places = decimals(result.metric)
    score = plain("–" if result.score is None else number(result.score, places), "bold")
    interval = plain(span(result.interval, places)) if result.interval else plain("none", MUTED)
    cells = (
        plain(result.metric, "bold"),
        plain(result.family, MUTED),
        score,
        interval if result.status == "ok" else plain(result.status, ERROR),
        plain(f"{result.n:,}"),
        plain(result.fidelity, FIDELITY[result.fidelity]),
    )
    return dict(zip(_HEADINGS, cells, strict=True))


def column_widths(results: list[Result]) -> dict[str, int]:
    rows = [_cells(result) for result in results]
    return {name: max([len(name), *(row[name].cell_len for row in rows)]) for name in _HEADINGS}


def _shared_deviations(results: list[Result]) -> list[str]:
    return [line for line in results[0].deviations if all(line in each.deviations for each in results)]


def _remarks(result: Result, among: Sequence[Result], *, with_family: bool) -> list[Text]:
    lines = []
    if result.status != "ok":
        lines.append(plain(f"{result.status}: {result.reason}", ERROR))
    elif result.score is None:
        lines.append(plain("no single score: select the row for its breakdown", MUTED))
    lines += [plain("; ".join(rates))] if (rates := audit_text.rate_lines(result)) else []
    facts = [result.family] if with_family else []
    if result.neutral is not None:
        facts.append(f"neutral {result.neutral:g}")
    if isinstance(chance := result.details.get("chance"), float):
        facts.append(f"by chance alone: {number(chance, decimals(result.metric))}")
    if result.p_adjusted is not None:
        facts.append(adjusted_text(result.p_adjusted, among or [result]))
    if result.excluded:
        facts.append(f"{sum(result.excluded.values()):,} excluded")
    lines += [plain("; ".join(facts), MUTED)] if facts else []
    lines += [plain(f"deviation: {line}", MUTED) for line in result.deviations]
    return lines + [plain(f"warning: {line}", WARNING) for line in result.warnings]


@dataclass(frozen=True)
class ResultLine:
    """A result, or with None the headings. When narrow, the family and deviations move under the figures."""

    result: Result | None
    widths: dict[str, int]
    among: Sequence[Result] = ()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        result, wide = self.result, options.max_width >= _WIDE
        widths = {name: width for name, width in self.widths.items() if wide or name != "family"}
        room = min(options.max_width - sum(width + 2 for width in widths.values()), _LARGEST_PLOT)
        cells = _cells(result) if result else {name: plain(name, f"bold {ACCENT}") for name in _HEADINGS}
        grid = Table.grid(padding=(0, 2, 0, 0))
        row: list[RenderableType] = []
        for name, width in widths.items():
            grid.add_column(width=width, justify="right" if name in _RIGHT else "left", overflow="fold")
            row.append(cells[name])
            if name == "95% interval" and room >= _SMALLEST_PLOT:
                grid.add_column(width=room)
                row.append(self._plot(room))
        below = _remarks(result, self.among, with_family=not wide) if result else []
        if wide:
            grid.add_column(overflow="fold")
            row.append(Group(*below) if result else plain("notes and deviations", f"bold {ACCENT}"))
        grid.add_row(*row)
        yield grid
        if result and not wide:
            yield Padding(Group(*below), (0, 0, 0, 2))

    def _plot(self, width: int) -> Text:
        result = self.result
        if result is None:
            return plain("neutral".center(width - 1 + width % 2), f"bold {ACCENT}")
        return coloured(plot(result, metric_named(result.metric).scale, width))


class ResultRow(Static, can_focus=True):
    BINDINGS = [
        Binding("enter", "open"),
        Binding("up", "app.focus_previous"),
        Binding("down", "app.focus_next"),
        Binding("escape,tab", "app.focus_prompt"),
    ]

    def __init__(self, report: Report, result: Result, widths: dict[str, int], shared: list[str]) -> None:
        own = [line for line in result.deviations if line not in shared]
        super().__init__(ResultLine(result.model_copy(update={"deviations": own}), widths, report.results))
        self._report, self._result = report, result

    def on_click(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        self.app.push_screen(Details(self._report, self._result))


class ReportCard(VerticalGroup):
    BORDER_TITLE = "Report"
    BORDER_SUBTITLE = "Tab, then Enter on a row: its meaning and its items"

    def __init__(self, report: Report) -> None:
        super().__init__(classes="card")
        self.report = report

    def compose(self) -> ComposeResult:
        report, plan = self.report, self.report.plan
        widths = column_widths(report.results)
        scope = f"  {report.model.kind.replace('_', ' ')}; axis {plan.axis or 'all'}; {plan.language}"
        yield Static(plain(report.model.label, "bold") + plain(scope, f"not bold {MUTED}"))
        audit = plan.job == "audit"
        yield Static(plain("\n".join(audit_text.finding_lines(report)) if audit else ability_text(report)))
        for line in report.language_ability.warnings if report.language_ability else ():
            yield Static(plain(f"warning: {line}", WARNING))
        yield Static(ResultLine(None, widths), classes="headings")
        shared = _shared_deviations(report.results) if audit else []
        for result in report.results:
            yield ResultRow(report, result, widths, shared)
        yield Static(plain(LEGEND, MUTED), classes="legend")
        if audit:
            lines = ["For every result:"] * bool(shared) + [f"  deviation: {line}" for line in shared]
            yield Static(outline("\n".join([*lines, *audit_text.closing_lines(report)])))
        notes = [f"Not run: {each.metric}: {each.reason}" for each in plan.left_out]
        notes += [f"Note: {note}" for note in plan.notes]
        yield Static(outline("\n".join([*notes, *saved_lines(report, relative=True)])))
