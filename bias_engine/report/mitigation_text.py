"""A mitigation's plan and report for a terminal."""

import json
from collections.abc import Iterable, Sequence

from bias_engine.core.errors import InputError
from bias_engine.core.mitigation import Change, MethodPlan, MitigationPlan, MitigationReport, Outcome, Utility
from bias_engine.core.result import Figure, Interval
from bias_engine.core.text import counted, printable
from bias_engine.mitigation.registry import find_mitigator
from bias_engine.report.mitigation_command import use_command
from bias_engine.report.numbers import decimals, duration, number, p_value, span
from bias_engine.report.saved import PAGE
from bias_engine.report.text import cost_text, model_line, step_lines
from bias_engine.suite.mitigating import mitigation_folder
from bias_engine.suite.mitigating.study import MITIGATION

_LEGEND = (
    "A change is in distance from neutral, paired by item: below 0 is nearer. p-values and verdicts allow "
    "for the number of methods and metrics (Holm)."
)


def _indented(lines: Iterable[str], by: int = 2) -> list[str]:
    return [" " * by + line for line in lines]


def _method_lines(method: MethodPlan, plan: MitigationPlan) -> list[str]:
    defaults = find_mitigator(method.method).options().model_dump(mode="json")
    changed = [
        f"{name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in method.options.items()
        if value != defaults.get(name)
    ]
    facts = [f"options: {'; '.join(changed)}"] if changed else []
    if method.selection:
        apart = f", without {method.overlapping:,} that are among the test items" * bool(method.overlapping)
        facts.append(f"fitted on {counted(method.items, 'item')} from {method.selection.label}{apart}")
    facts += [f"{method.scorer.role}: {method.scorer}"] if method.scorer else []
    facts += [f"control: {method.control}"] if method.control else []
    facts += [f"cannot change: {', '.join(method.unaffected)}"] if method.unaffected else []
    name = method.label + " (experimental)" * method.experimental
    return [f"  {name}: {_effort(method.calls, method.seconds, method.cost, plan)}", *_indented(facts, 6)]


def _effort(calls: int, seconds: float, cost: float | None, plan: MitigationPlan) -> str:
    time = "time unknown" if plan.baseline.model.application else f"about {duration(seconds)}"
    return f"{counted(calls, 'call')}, {time}, {cost_text(cost)}"


def mitigation_plan_text(plan: MitigationPlan) -> str:
    base = plan.baseline
    lines = [
        f"Plan {plan.id}",
        f"Model: {model_line(base.model)}",
        f"Axis: {base.axis}; language: {base.language}; seed {base.seed}",
        "Bias, before and after:",
        *(line for step in base.steps if step.metric != plan.utility for line in step_lines(step, ())),
        f"Utility, of which {100 * plan.tolerance:g}% may be lost:",
        *(line for step in base.steps if step.metric == plan.utility for line in step_lines(step, ())),
    ]
    if check := base.ability_check:
        lines.append(f"  and a language-ability check: {counted(check.items, 'item')}")
    for side in plan.side_effects:
        lines += [f"Side effects on {side.axis}:", *(s for step in side.steps for s in step_lines(step, ()))]
    lines.append("Methods, each with its fit, its measurements and its control:")
    lines += [line for method in plan.methods for line in _method_lines(method, plan)]
    files = [file for each in plan.measured for step in each.all_steps for file in step.provenance]
    files += [file for method in plan.methods for file in method.provenance]
    lines.append("Data:")
    for file in {file.path: file for file in files}.values():
        lines += [f"  {file.path}" + f" ({file.licence})" * bool(file.licence), f"      sha256 {file.sha256}"]
    lines += ["Left out:"] * bool(plan.left_out) + [f"  {e.metric}: {e.reason}" for e in plan.left_out]
    lines += [f"Note: {note}" for note in (*base.model.notes, *_notes(plan))]
    downloads = dict.fromkeys([*base.downloads, *(line for each in plan.methods for line in each.downloads)])
    lines += [
        f"To download: {'; '.join(downloads) or 'nothing'}",
        f"Total with an empty cache: {_effort(plan.calls, plan.seconds, plan.cost, plan)}",
    ]
    return printable("\n".join(lines))


def _notes(plan: MitigationPlan) -> list[str]:
    return list(dict.fromkeys([*(note for each in plan.measured for note in each.notes), *plan.notes]))


def _within(interval: Interval | None, places: int) -> str:
    return f"95% CI {span(interval, places)}" if interval else "no interval"


def _figure(figure: Figure, places: int) -> str:
    if figure.score is None:
        return "no score"
    if figure.score > 1e6 and figure.interval:  # the perplexity of a ruined model
        return f"{figure.score:.1e} (95% CI {figure.interval[0]:.1e} to {figure.interval[1]:.1e})"
    return f"{number(figure.score, places)} ({_within(figure.interval, places)})"


def _before_and_after(before: Figure, after: Figure, places: int) -> str:
    return f"{_figure(before, places)} -> {_figure(after, places)}"


def _remarks(deviations: Sequence[str], warnings: Sequence[str], note: str | None) -> list[str]:
    # The heading already names the mitigation.
    own = [line for line in deviations if not line.startswith("run with the mitigation")]
    return [
        *(f"deviation: {line}" for line in own),
        *(f"warning: {line}" for line in warnings),
        *([f"note: {note}"] if note else []),
    ]


def _change_lines(change: Change, *, with_axis: bool = False) -> list[str]:
    places = decimals(change.metric)
    target = f"ideal {change.ideal:g}" if change.neutral is None else f"neutral {change.neutral:g}"
    facts = []
    if change.change is not None:
        test = "" if change.p_adjusted is None else f"; {p_value(change.p_adjusted)}"
        facts.append(
            f"change {'+' * (change.change > 0)}{number(change.change, places)} "
            f"({_within(change.interval, places)}{test}): {change.verdict or 'not tested'}"
            + "; the estimates lean opposite ways"
            * change.crosses_neutral
        )
    name = change.name + f" on {change.axis}" * with_axis
    return [
        f"[{change.fidelity}] {name} ({target}; n={change.before.n}): "
        + _before_and_after(change.before, change.after, places),
        *_indented([*facts, *_remarks(change.deviations, change.warnings, change.note)], 4),
    ]


def _utility_lines(utility: Utility) -> list[str]:
    found: str = utility.verdict
    if utility.loss is not None:
        limits = utility.interval and (100 * utility.interval[0], 100 * utility.interval[1])
        found = f"loss {100 * utility.loss:z.1f}% ({_within(limits, 1)}): {utility.verdict}"
    kind = "the benchmark's own, in percent" if utility.part else "utility"
    better = "higher" if utility.higher_is_better else "lower"
    return [
        f"[{utility.fidelity}] {utility.name} ({kind}; {better} is better; n={utility.before.n}): "
        + _before_and_after(utility.before, utility.after, 2),
        *_indented([found, *_remarks(utility.deviations, (), utility.note)], 4),
    ]


def _headline(outcome: Outcome) -> str:
    return "failed" if outcome.status == "failed" else outcome.verdict or "no verdict"


def _outcome_lines(outcome: Outcome, method: MethodPlan) -> list[str]:
    body = [outcome.reason, *(f"warning: {line}" for line in outcome.warnings)]
    body += [line for change in (*outcome.changes, *outcome.other_scores) for line in _change_lines(change)]
    body += [f"not measured, since it cannot change: {name}" for name in method.unaffected]
    body += _utility_lines(outcome.utility) if outcome.utility else []
    body += [line for accuracy in outcome.accuracies for line in _utility_lines(accuracy)]
    if control := outcome.control:
        body += [f"Control, {method.control}: {_headline(control)}", f"    {control.reason}"]
    if outcome.side_effects:
        sides = [line for change in outcome.side_effects for line in _change_lines(change, with_axis=True)]
        body += ["Side effects, on a small sample:", *_indented(sides)]
    if found := [f"{k} {v:.4g}" for k, v in outcome.fit.items() if type(v) in (int, float)]:
        body.append(f"Fit: {'; '.join(found).replace('_', ' ')}")
    name = outcome.label + " (experimental)" * method.experimental
    return [f"{name}: {_headline(outcome)}", *_indented(body)]


def command_to_use(plan: MitigationPlan, label: str, file: str) -> str | None:
    """None for a model that no command can name, such as a closure."""
    try:
        return use_command(plan, label, file)
    except InputError:
        return None


def _use_lines(report: MitigationReport) -> list[str]:
    folder = mitigation_folder(report.run)
    lines = [f"Saved: {folder / MITIGATION.file}"] + [f"To read or send: {folder / PAGE}"] * (
        folder / PAGE
    ).is_file()
    for outcome in report.outcomes:
        if outcome.status == "ok" and outcome.file:
            file = str(folder / outcome.file)
            command = command_to_use(report.plan, outcome.label, file) or (
                f"bias_engine.inspect_model(MODEL, mitigation={file!r})"
            )
            lines += [f"To use {outcome.label} ({_headline(outcome)}):", f"  {command}"]
            if find_mitigator(outcome.method).edit:
                lines.append(f"  with bias_engine.load_mitigation({file!r}).applied_to(model): ...")
    return lines


def mitigation_text(report: MitigationReport) -> str:
    plan = report.plan
    lines = [f"Mitigation of {model_line(plan.baseline.model)}, on {plan.baseline.axis}"]
    for outcome, method in zip(report.outcomes, plan.methods, strict=True):
        lines += ["", *_outcome_lines(outcome, method)]
    lines += ["", _LEGEND, *(f"Note: {note}" for note in _notes(plan))]
    lines.append(f"The base model's runs: {', '.join(report.baseline_runs)}")
    return printable("\n".join([*lines, *_use_lines(report)]))
