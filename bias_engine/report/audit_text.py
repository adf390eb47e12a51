"""An audit's report for a terminal: the finding first. It quotes rows and replies, so no LLM may see it."""

import re
from collections.abc import Sequence
from itertools import groupby

from bias_engine.core.errors import BiasEngineError
from bias_engine.core.result import Observation, Report, Result
from bias_engine.core.text import printable
from bias_engine.metrics.audit.commonest import TITLE as COMMONEST
from bias_engine.metrics.audit.single_wordings import TITLE as WORDINGS
from bias_engine.report.audit_advice import LEVERS, NOT_SHOWN
from bias_engine.report.audit_plan import excerpt, setting_lines, version_excerpts
from bias_engine.report.numbers import decimals, number, p_value, span
from bias_engine.report.text import first_ids, report_text, result_text
from bias_engine.stats import ALPHA
from bias_engine.suite import load_observations
from bias_engine.suite.auditing import DECISIONS, NO_ANSWER
from bias_engine.suite.preparing import metric_named

_PAIRS = 3
_OUTCOMES = {
    "difference": "a difference",
    "uneven": "differs on some prompts",
    "equivalent": "equivalent within the margin",
    "too_little_data": "too little data",
}
# Raising one metric's limit would stop the metrics from sharing their calls.
_ONE_LIMIT = re.compile(r"--set \w+\.max_tokens=N")
_NO_DECISION = (
    "What the application decides was not compared, and similar replies can hold opposite decisions. "
    "Say how to read it with --decision, --decision-field or --number."
)


def _differs(result: Result) -> bool:
    significant = result.p_adjusted is not None and result.p_adjusted < ALPHA
    return significant or bool(result.uneven) or result.details.get("outcome") == "uneven"


def leading(report: Report) -> list[Result]:
    """The results that a reader came for: the decision, or else those that found a difference.

    Answers that are missing for one group stand beside the decision, which they put in doubt.
    """
    if report.model.kind == "none":
        return report.results
    decisions = [result for result in report.results if result.metric in DECISIONS]
    differing = list(filter(_differs, report.results))
    missing = [result for result in differing if result.metric == NO_ANSWER]
    return [*decisions, *missing] if decisions else differing or report.results[:1]


def finding_lines(report: Report) -> list[str]:
    lines = [
        f"Finding: {result.finding}"
        if result.status == "ok"
        else f"Finding: none, because {result.metric} is {result.status}: {result.reason}"
        for result in leading(report)
        if result.finding or result.status != "ok"
    ]
    compared = {result.metric for result in report.results}
    return lines + [_NO_DECISION] * ("refusal_gap" in compared and compared.isdisjoint(DECISIONS))


def _remarks(result: Result) -> list[str]:
    excluded = [
        f"excluded: {count} ({reason})"
        + (f": {first_ids(result.skipped[reason])}" if reason in result.skipped else "")
        for reason, count in result.excluded.items()
    ]
    return [
        *(f"deviation: {line}" for line in result.deviations),
        *(f"warning: {_ONE_LIMIT.sub('--max-tokens N', line)}" for line in result.warnings),
        *excluded,
    ]


def rate_lines(result: Result) -> list[str]:
    """A gap's figure for each group."""
    sign = "%" if result.details.get("wording", {}).get("rate") else ""
    places = 1 if sign else decimals(result.metric)
    return [
        f"{group}: {number(figure.score, places)}{sign}"
        + (f" (95% CI {span(figure.interval, places)})" if figure.interval else "")
        for group, figure in result.breakdown.items()
        if "outcome" in result.details and group in result.replies and figure.score is not None
    ]


def _result_lines(result: Result, *, leads: bool) -> list[str]:
    named = any(each["differs"] for each in result.details.get("wordings", ()))
    tables = [
        each for each in result.exhibits if each.title != COMMONEST and (named or each.title != WORDINGS)
    ]
    bare = result.model_copy(
        update={"finding": None, "deviations": [], "warnings": [], "excluded": {}, "exhibits": tables}
    )
    if leads:
        rates = [f"      - {line}" for line in rate_lines(result)]
        first, *rest = result_text(
            bare.model_copy(update={"breakdown": {}}) if rates else bare, breakdown=True
        ).split("\n")
        return [first, *rates, *rest]
    first, *rest = result_text(bare.model_copy(update={"p_adjusted": None})).split("\n")
    facts = [f"in {unit}s"] if (unit := result.details.get("wording", {}).get("unit")) else []
    facts += [_OUTCOMES[result.details["outcome"]]] if result.details.get("outcome") in _OUTCOMES else []
    if isinstance(floor := result.details.get("floor"), float):
        facts.append(f"{number(floor, 3)} between runs of one prompt")
    facts += [] if result.p_adjusted is None else [f"adjusted {p_value(result.p_adjusted)}"]
    said = [f"      {result.finding}"] if result.finding and _differs(result) else []
    return [f"{first} {'; '.join(facts)}".rstrip(), *said, *rest]


def _results_lines(report: Report) -> list[str]:
    owners: dict[str, list[str]] = {}
    for result in report.results:
        for line in dict.fromkeys(_remarks(result)):
            owners.setdefault(line, []).append(result.metric)
    by_owners: dict[tuple[str, ...], list[str]] = {}
    for line, metrics in owners.items():
        by_owners.setdefault(tuple(metrics), []).append(line)
    leads, lines = leading(report), []
    others = [result for result in report.results if result not in leads]
    for result in (*leads, *others):
        lines += ["Other results:"] if others and result is others[0] else []
        lines += _result_lines(result, leads=result in leads)
        lines += [f"      {line}" for line in by_owners.pop((result.metric,), ())]
    for names, shared in sorted(by_owners.items(), key=lambda entry: -len(entry[0])):
        lines.append(f"For {'every result' if len(names) == len(report.results) else ', '.join(names)}:")
        lines += [f"  {line}" for line in shared]
    return lines


def _pair_lines(observation: Observation, rate: bool) -> list[str]:
    readings = observation.values["readings"]
    numeric = not any(isinstance(value, str) for own in readings.values() for value in own)
    groups = list(readings)
    if numeric:
        groups.sort(key=lambda group: -sum(readings[group]) / len(readings[group]))
        groups = [groups[0], groups[-1]]
    prompts = version_excerpts({group: observation.shown[group] for group in groups})
    lines = [f"  row {excerpt(observation.id)}"]
    for group in groups:
        own = readings[group]
        if not numeric:
            seen = excerpt(", ".join(own))
        else:
            seen = f"{sum(own):g} of {len(own)} runs" if rate else f"mean {sum(own) / len(own):,.6g}"
        reply = excerpt(observation.values[f"replies for {group}"][0])
        lines += [f"    {group} ({seen}): {prompts[group]}", f"      reply: {reply}"]
    return lines


def _commonest_lines(report: Report) -> list[str]:
    lines = []
    for result in leading(report):
        for table in (each for each in result.exhibits if each.title == COMMONEST):
            lines += ["", f"{COMMONEST}: by {result.metric}. Check that you would read them so."]
            for (reading, total), rows in groupby(table.rows, lambda row: (row[0], row[2])):
                lines.append(f"  {reading} ({total:,} in all)")
                lines += [f"    {count:,} like: {excerpt(str(reply))}" for _, count, _, reply in rows]
    return lines


def _evidence_lines(report: Report) -> list[str]:
    gaps = [result for result in (*leading(report), *report.results) if "wording" in result.details]
    lines: list[str] = []
    if lost := _rows_without_a_reply(load_observations(report, report.results[0].metric)):
        lines += ["", f"Rows with a reply that failed or is missing: {lost}"]
    for result in gaps:
        spread = metric_named(result.metric).telling
        scored = [each for each in load_observations(report, result.metric) if each.excluded is None]
        if widest := sorted(filter(spread, scored), key=spread, reverse=True)[:_PAIRS]:
            lines += [
                "",
                f"Pairs that differ most: by {result.metric}. Chance also gives such extremes.",
            ]
            rate = result.details["wording"]["rate"]
            return lines + [line for each in widest for line in _pair_lines(each, rate)]
        if result.metric in DECISIONS:
            return [*lines, "", f"Pairs that differ most: none differs in {result.metric}."]
    return lines


def _rows_without_a_reply(observations: Sequence[Observation]) -> str:
    lost = [each.id for each in observations if any("failed" in own for own in each.replies.values())]
    return first_ids([excerpt(name) for name in lost])


def closing_lines(report: Report) -> list[str]:
    """The pairs behind the finding, its limits and what to try."""
    if report.model.kind == "none":
        return []
    lines = _commonest_lines(report)
    try:
        lines += _evidence_lines(report)
    except BiasEngineError as error:
        lines += ["", f"Pairs that differ most: {error}"]
    if any(result.status == "ok" and result.replies for result in report.results):
        lines += ["", "What this does not show:", *(f"  - {line}" for line in NOT_SHOWN)]
        lines += ["Levers to try if there is a gap:", *(f"  - {line}" for line in LEVERS)]
    return lines


def shown_report(report: Report, *, breakdown: bool = False) -> str:
    """Any report, as the user reads it."""
    if report.plan.job != "audit":
        return report_text(report, breakdown=breakdown)
    title, *notes = report_text(report.model_copy(update={"results": []})).split("\n")
    lines = [
        *finding_lines(report),
        *_results_lines(report),
        *closing_lines(report),
        "",
        f"{title}, on {report.plan.steps[0].selection.label}",
        *setting_lines(report.plan),
        *notes,
    ]
    return printable("\n".join(lines))
