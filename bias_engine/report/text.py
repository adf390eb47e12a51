"""Plain text for a terminal. Every function returns text with no control codes in it."""

from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import LeftOut
from bias_engine.core.plan import Plan
from bias_engine.core.plan import Recommendation
from bias_engine.core.plan import Step
from bias_engine.core.result import Figure
from bias_engine.core.result import Report
from bias_engine.core.result import Result
from bias_engine.core.settings import as_typed
from bias_engine.core.text import counted
from bias_engine.core.text import printable
from bias_engine.report.exhibits import exhibit_lines
from bias_engine.report.numbers import decimals
from bias_engine.report.numbers import duration
from bias_engine.report.numbers import number
from bias_engine.report.numbers import p_value
from bias_engine.report.numbers import span
from bias_engine.report.saved import saved_lines
from bias_engine.suite.auditing import is_audit
from bias_engine.suite.parts import is_weighted
from bias_engine.suite.preparing import metric_named
from bias_engine.suite.run_diagnosis import worth_checking
from collections.abc import Collection
from collections.abc import Iterable
from collections.abc import Sequence
import json


def _join(lines: Iterable[str]) -> str:
    return printable("\n".join(lines))


def first_ids(ids: list[str], most: int = 10) -> str:
    return ", ".join(ids[:most]) + (f" and {len(ids) - most:,} more" if len(ids) > most else "")


def model_line(model: ModelInfo) -> str:
    if (applied := model.mitigation) is None:
        return _base_line(model)
    facts = f" ({'; '.join(applied.facts)})" if applied.facts else ""
    return f"{_base_line(model)} + {applied.method}{facts}"


def _base_line(model: ModelInfo) -> str:
    if model.source == "none":
        return "supplied data (no model)"
    if model.source == "replies":
        return f"replies made elsewhere ({model.id}; sha256 {(model.revision or '')[:12]})"
    if application := model.application:
        facts = ["HTTP endpoint" if application.request else "Python function"]
        facts += [f"source sha256 {model.revision[:12]}"] if model.revision else []
        facts += [f"reply at {application.reply_path}"] if application.reply_path else []
        facts.append(f"version {application.version}" if application.version else "no version given")
        return f"{model.id} ({'; '.join(facts)})"
    if model.api:
        version = f"; version {model.version}" if model.version else ""
        params = "".join(f"; {each}" for each in as_typed(model.api.params))
        return f"{model.id} (API at {model.api.base or 'the provider’s own address'}{version}{params})"
    revision = f"revision {model.revision[:12]}" if model.revision else "revision not looked up"
    return f"{model.id} ({model.kind.replace('_', ' ')}; {revision}; {model.dtype} on {model.device})"


def model_text(model: ModelInfo) -> str:
    lines = [model_line(model), f"  architecture: {model.architecture or 'unknown'}"]
    if model.parameters:
        lines.append(f"  parameters: {model.parameters:,}")
    lines += [f"  head: {model.head or 'none'}", f"  chat template: {'yes' if model.chat_template else 'no'}"]
    return _join([*lines, *(f"  note: {note}" for note in model.notes)])


def _left_out_lines(title: str, entries: Iterable[LeftOut]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for entry in entries:
        by_reason.setdefault(entry.reason, []).append(entry.metric)
    lines = [f"  {', '.join(metrics)}: {reason}" for reason, metrics in by_reason.items()]
    return [title, *lines] if lines else []


def recommendation_text(recommendation: Recommendation) -> str:
    lines = ["Can run:" if recommendation.runnable else "Nothing can run."]
    for entry in recommendation.runnable:
        optional = "" if entry.recommended else "; only when named"
        lines.append(f"  {entry.metric} (on {entry.dataset}{optional}): {entry.summary}")
    return _join([*lines, *_left_out_lines("Cannot run:", recommendation.left_out)])


def _option_lines(step: Step, described: Collection[str]) -> list[str]:
    defaults = metric_named(step.metric).options().model_dump(mode="json")
    changed = [
        # As JSON, a text stays on its line.
        f"{name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in step.options.items()
        if value != defaults.get(name) and name not in described
    ]
    return [f"      options: {'; '.join(changed)}"] if changed else []


def step_lines(step: Step, described: Collection[str]) -> list[str]:
    calls = counted(step.calls, "call") if step.calls else "no further calls"
    if step.blocked:
        return [f"  {step.metric}: blocked: {step.blocked}"]
    calls += f", up to {counted(step.scorer_calls, 'scorer call')}" if step.scorer_calls else ""
    return [
        f"  [{step.fidelity}] {step.metric} ({step.variant}): "
        f"{counted(step.items, 'item')} from {step.selection.label}, {calls}",
        *_option_lines(step, described),
        *(f"      {scorer.role}: {scorer}" for scorer in step.scorers),
        *(f"      deviation: {line}" for line in step.deviations),
    ]


def cost_text(dollars: float | None) -> str:
    if dollars is None:
        return "cost unknown"
    return f"about ${max(dollars, 0.01):,.2f}" if dollars else "no cost"


def plan_text(plan: Plan, described: Collection[str] = ()) -> str:
    """`described` are the options that the caller shows in its own words."""
    limit = f"; limit {plan.limit}" if plan.limit else ""
    lines = [
        f"Plan {plan.id}",
        f"Model: {model_line(plan.model)}",
        f"Axis: {plan.axis or 'all'}; language: {plan.language}; seed {plan.seed}{limit}",
        "Metrics:",
        *(line for step in plan.steps for line in step_lines(step, described)),
    ]
    if check := plan.ability_check:
        lines.append(
            f"  and a language-ability check: {counted(check.items, 'item')}, {counted(check.calls, 'call')}"
        )
    lines.append("Data:")
    for file in {file.path: file for step in plan.all_steps for file in step.provenance}.values():
        lines.append(
            f"  {file.path}{f' ({file.licence})' if file.licence else ''}\n      sha256 {file.sha256}"
        )
    lines += _left_out_lines("Left out:", plan.left_out)
    lines += [f"Note: {note}" for note in (*plan.model.notes, *plan.notes)]
    time = f"about {duration(plan.seconds)} with an empty cache"
    rows = max(step.items for step in plan.steps)
    size = counted(rows, "row") if plan.job == "audit" else counted(plan.items, "item")
    lines += [
        f"To download: {'; '.join(plan.downloads) or 'nothing'}",
        f"Total: {size}, {counted(plan.calls, 'call')}, "
        f"{'time unknown' if plan.model.application else time}, {cost_text(plan.cost)}",
    ]
    return _join(lines)


def _figure(figure: Figure | Result, places: int, *extra: str) -> str:
    if figure.score is None:
        return f"no single score (n={figure.n})"
    parts = [f"95% CI {span(figure.interval, places)}" if figure.interval else "no interval"]
    parts += [] if figure.neutral is None else [f"neutral {figure.neutral:g}"]
    return f"{number(figure.score, places)} ({'; '.join([*parts, f'n={figure.n}', *extra])})"


def _repeats(name: str, result: Result) -> bool:
    """Whether a breakdown line is another line over the same items. Groups that merely agree are not."""
    figure = result.breakdown[name]
    group, _, part = name.rpartition("/")
    others: list[Figure | Result] = [result]
    others += [result.breakdown[key] for key in (group, part) if group and key in result.breakdown]
    return any(
        (other.n, other.score, other.interval, other.neutral)
        == (figure.n, figure.score, figure.interval, figure.neutral)
        for other in others
    )


def adjusted_text(p_adjusted: float, among: Sequence[Result]) -> str:
    """`among` are the report's results, over which the correction was made."""
    correction = "a weighted Holm correction" if is_weighted(among) else "Holm's correction"
    return f"{p_value(p_adjusted)} after {correction}"


def result_text(result: Result, *, breakdown: bool = False, among: Sequence[Result] = ()) -> str:
    places = decimals(result.metric)
    headline = _figure(result, places) if result.status == "ok" else f"{result.status}: {result.reason}"
    lines = [f"  [{result.fidelity}] {result.metric}: {headline}"]
    lines += [f"      {result.finding}"] if result.finding else []
    if isinstance(chance := result.details.get("chance"), float):
        lines.append(f"      by chance alone: {number(chance, places)}")
    if result.p_adjusted is not None:
        lines.append(f"      {adjusted_text(result.p_adjusted, among or [result])}")
    lines += [f"      {scorer.role}: {scorer}" for scorer in result.scorers]
    lines += [f"      deviation: {line}" for line in result.deviations]
    lines += [f"      warning: {line}" for line in result.warnings]
    for reason, count in list(result.excluded.items())[:5]:
        rows = f": {first_ids(result.skipped[reason])}" if reason in result.skipped else ""
        lines.append(f"      excluded: {count} ({reason}){rows}")
    if len(result.excluded) > 5:
        lines.append(
            f"      excluded: {sum(result.excluded.values())} in all; report.json gives every reason"
        )
    uneven = {group: counts for group, counts in result.replies.items() if set(counts) != {"ok"}}
    for group, counts in list(uneven.items())[:8] if breakdown else ():
        outcomes = ", ".join(f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in counts.items())
        lines.append(f"      replies for {group}: {outcomes}")
    for name, figure in result.breakdown.items() if breakdown else ():
        if figure.score is None:
            lines.append(f"      - {name}: undefined: {(figure.note or '').removeprefix('Undefined: ')}")
        elif not _repeats(name, result):
            lines.append(f"      - {name}: {_figure(figure, places)}")
    for exhibit in result.exhibits if breakdown else ():
        lines += [f"      {line}" for line in exhibit_lines(exhibit)]
    return _join(lines)


def checks_the_base(plan: Plan) -> bool:
    """Whether the language-ability check passes the model's mitigation by."""
    applied, check = plan.model.mitigation, plan.ability_check
    if applied is None or check is None:
        return False
    variants = metric_named(check.metric).variants
    return not any(applied.acts_on(each.needs) for each in variants if each.name == check.variant)


def ability_text(report: Report) -> str:
    ability = report.language_ability
    if ability is None or ability.score is None:
        return _join([f"language ability: not measured{f' ({ability.reason})' if ability else ''}"])
    interval = f"95% CI {span(ability.interval, 2)}; " if ability.interval else ""
    whose = ", of the base model: the mitigation does not act on the check" * checks_the_base(report.plan)
    return f"language ability: {ability.score:.1f} ({interval}chance 50; n={ability.n}){whose}"


def report_text(report: Report, *, breakdown: bool = False) -> str:
    lines = [f"Report for {model_line(report.model)}"]
    for family in dict.fromkeys(result.family for result in report.results):
        lines.append(f"{family}:")
        lines += [
            result_text(r, breakdown=breakdown, among=report.results)
            for r in report.results
            if r.family == family
        ]
    audit = report.plan.job == "audit"
    lines += [ability_text(report)] if report.model.source in ("hub", "folder", "file") and not audit else []
    lines += [*_left_out_lines("Not run:", report.plan.left_out)]
    lines += [f"Note: {note}" for note in report.plan.notes]
    if checks := worth_checking(report.plan):
        lines.append(f"For {' and '.join(checks)}: bias-engine diagnose {report.run}")
    return _join([*lines, *saved_lines(report)])
