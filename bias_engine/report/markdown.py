"""A short report for a model card or a pull request. It quotes no item and no reply."""

import re
from collections.abc import Iterable

from bias_engine.core.errors import InputError
from bias_engine.core.result import Interval, Report, Result
from bias_engine.core.text import printable
from bias_engine.report.audit_advice import NOT_SHOWN
from bias_engine.report.audit_plan import setting_lines
from bias_engine.report.command import command_for
from bias_engine.report.findings import chance_of, finding, places, superseded
from bias_engine.report.heatmaps import markdown_lines
from bias_engine.report.numbers import number, span
from bias_engine.report.origin import data_of
from bias_engine.report.text import ability_text, model_line

COLUMNS = ("Metric", "Score", "95% interval", "Neutral", "Adjusted p", "Items", "Badge", "Data")

_MOST_REASONS = 5
_ESCAPES = {
    **{char: f"\\{char}" for char in "*_~#"},
    **{char: f"&#{ord(char)};" for char in "[]`|\\"},
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
}
_PIECES = re.compile(r"""([<>\[\]()`|\\"]|[.,;:!?]+$)""")
# Hosts find addresses, mentions, issues, commits, emoji and formulas in escaped text too, but not in code.
_LIVE = re.compile(
    r"[@$]|//|www\.|#\d|gh-\d|[^.]\.[^\W\d]{2}|\d\.\d+\.\d|:[\w+-]|\w_\w|[0-9a-f]{7}", re.IGNORECASE
)
_OWN_CODE = re.compile(r"\(?`[\w.=-]+`[.,;:)]*")


def plain(text: str) -> str:
    """`text` on one line, so written that it shows as it stands and does nothing."""
    return " ".join(map(_word, printable(" ".join(text.split())).split(" ")))


def _word(word: str) -> str:
    if _OWN_CODE.fullmatch(word):
        return word
    return "".join(
        f"`{piece}`" if _LIVE.search(piece) else "".join(_ESCAPES.get(char, char) for char in piece)
        for piece in _PIECES.split(word)
    )


def score_text(metric: str, score: float | None) -> str:
    return "-" if score is None else number(score, max(2, places(metric)))


def interval_text(metric: str, interval: Interval | None) -> str:
    return "-" if interval is None else span(interval, places(metric))


def p_text(value: float | None) -> str:
    return "-" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def _neutral(result: Result) -> str:
    neutral, chance = "-" if result.neutral is None else f"{result.neutral:g}", chance_of(result)
    return neutral if chance is None else f"{neutral} (by chance {score_text(result.metric, chance)})"


def result_cells(result: Result, report: Report) -> list[str]:
    """Under `COLUMNS`, unescaped."""
    return [
        result.metric,
        score_text(result.metric, result.score) if result.status == "ok" else result.status,
        interval_text(result.metric, result.interval),
        _neutral(result),
        p_text(result.p_adjusted),
        f"{result.n:,}",
        result.fidelity,
        data_of(result, report),
    ]


def remarks(result: Result) -> list[str]:
    """What must be read with a score, unescaped."""
    reasons = sorted(result.excluded.items(), key=lambda entry: -entry[1])
    rest = sum(count for _, count in reasons[_MOST_REASONS:])
    return [
        *(f"Deviation: {line}" for line in result.deviations),
        *(f"Warning: {line}" for line in result.warnings),
        *(f"Scorer for {scorer.role}: {scorer}" for scorer in result.scorers),
        *(f"Excluded: {count:,} ({reason})" for reason, count in reasons[:_MOST_REASONS]),
        *([f"Excluded: {rest:,} for other reasons"] if rest else []),
    ]


def ability_line(report: Report) -> list[str]:
    audit = report.plan.job == "audit"
    local = report.model.source in ("hub", "folder", "file")
    return [f"Check of {ability_text(report)}"] if local and not audit else []


def _bullets(lines: Iterable[str]) -> list[str]:
    return [f"- {plain(line)}" for line in lines]


def _section(title: str, lines: list[str]) -> list[str]:
    return [f"### {title}", "", *lines, ""] if lines else []


def _tested(report: Report) -> list[str]:
    plan, version = report.plan, report.versions.get("bias-engine", "")
    return _bullets(
        [
            f"Model: {model_line(report.model)}",
            f"Axis: {plan.axis or 'all'}; language: {plan.language}; seed {plan.seed}",
            *setting_lines(plan),
            *ability_line(report),
            f"Run {report.run} of {report.created[:10]}, by Bias Engine {version}",
        ]
    )


def _table(report: Report) -> list[str]:
    cells = (map(plain, result_cells(result, report)) for result in report.results)
    rows = [COLUMNS, ["---", *["--:"] * 5, "---", "---"], *cells]
    return [f"| {' | '.join(row)} |" for row in rows]


def _badges(report: Report) -> list[str]:
    every = [[*filter(None, [superseded(each, report)]), *remarks(each)] for each in report.results]
    shared = [line for line in every[0] if all(line in own for own in every)] if len(every) > 1 else []
    lines = ["- Every result", *(f"  {line}" for line in _bullets(shared))] if shared else []
    for result, own in zip(report.results, every, strict=True):
        lines.append(f"- {_name(result)}: {result.fidelity}, version {result.version}")
        lines += [f"  {line}" for line in _bullets(line for line in own if line not in shared)]
    return lines


def _heatmaps(report: Report) -> list[str]:
    """Only those of heads: another exhibit's labels may quote a reply."""
    return [
        line
        for result in report.results
        for exhibit in result.exhibits
        if result.family == "attribution"
        for line in _section(plain(result.metric), markdown_lines(exhibit, plain))
    ]


def _name(result: Result) -> str:
    return f"**{plain(result.metric)}**"


def _data(report: Report) -> list[str]:
    lines = []
    for file in {file.path: file for result in report.results for file in result.provenance}.values():
        facts = [file.citation, file.licence, "non-commercial" if file.noncommercial else None]
        known = "; ".join(filter(None, facts))
        lines.append(f"File {file.path}{f' ({known})' if known else ''}, sha256 {file.sha256}")
    return _bullets([*lines, *(f"Note: {note}" for note in (*report.model.notes, *report.plan.notes))])


def _not_run(report: Report) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for entry in report.plan.left_out:
        by_reason.setdefault(entry.reason, []).append(entry.metric)
    return _bullets(f"{', '.join(metrics)}: {reason}" for reason, metrics in by_reason.items())


def _limits(report: Report) -> list[str]:
    if any(result.family == "audit" and result.replies for result in report.results):
        return _bullets(NOT_SHOWN)
    return []


def _command(report: Report) -> list[str]:
    try:
        command = printable(command_for(report.plan))
    except InputError as error:
        return _bullets([f"No command: {error}"])
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
    return [f"{fence}sh", command, fence]


def report_markdown(report: Report) -> str:
    findings = [f"- {_name(result)}: {plain(finding(result, report))}" for result in report.results]
    lines = [
        "## Bias report",
        "",
        *_tested(report),
        "",
        *_section("Findings", [*findings, "", *_table(report)]),
        *_heatmaps(report),
        *_section("Badges and deviations", _badges(report)),
        *_section("What this does not show", _limits(report)),
        *_section("Data", _data(report)),
        *_section("Not run", _not_run(report)),
        *_section("To repeat it", _command(report)),
    ]
    return "\n".join(lines)
