"""Holding later runs to the baseline, for CI. What could not be compared never passes."""

import math
from collections.abc import Mapping, Sequence

from bias_engine.core.comparison import Comparison, Difference, MetricComparison
from bias_engine.core.errors import InputError
from bias_engine.core.gate import Verdict
from bias_engine.metrics.groups import find_metrics

EVERY_METRIC = ""


def parse_limits(given: Sequence[str]) -> dict[str, float]:
    """`CHANGE` and `METRIC=CHANGE`, by canonical name."""
    limits: dict[str, float] = {}
    for text in given:
        name, equals, number = text.rpartition("=")
        try:
            change = float(number)
        except ValueError:
            change = math.nan
        if not (math.isfinite(change) and change >= 0):
            raise InputError("--fail-above takes CHANGE or METRIC=CHANGE, where CHANGE is 0 or more.")
        for own in [each.name for each in find_metrics([name.strip()])] if equals else [EVERY_METRIC]:
            if limits.setdefault(own, change) != change:
                raise InputError(f"--fail-above gives two limits for {own or 'every metric'}. Keep one.")
    return limits


def verdict(comparison: Comparison, limits: Mapping[str, float]) -> Verdict:
    baseline, *later = comparison.runs
    if unscored := [name for name in limits if name != EVERY_METRIC and name not in baseline.scored]:
        raise InputError(
            f"--fail-above names {', '.join(unscored)}, for which the baseline has no score here."
        )
    checks = [
        Verdict(
            "failed", f"Failed: {run.label} did not pass the language-ability check, as the baseline did."
        )
        for run in later
        if baseline.ability_passed and not run.ability_passed
    ]
    compared = {metric.metric: metric for metric in comparison.metrics}
    reasons = {each.metric: each.reason for each in comparison.not_compared}
    unchecked = []
    for name in baseline.scored:
        if (limit := limits.get(name, limits.get(EVERY_METRIC))) is None:
            continue
        if name not in compared:
            checks.append(Verdict("failed", f"Failed: {name} could not be compared: {reasons[name]}."))
        elif (metric := compared[name]).neutral is None and metric.ideal is None:
            if name in limits:
                raise InputError(f"{name} has no neutral or ideal value, so no score on it is worse.")
            unchecked.append(f"Not checked: {name} has no neutral or ideal value.")
        else:
            checks += [_check(metric, baseline.label, run.label, limit) for run in later]
    if not checks:
        checks.append(Verdict("failed", "Failed: the baseline has no score that a limit can apply to."))
    lines = [check.message for check in sorted(checks, key=lambda check: not check.lets_through())]
    return Verdict(
        "passed" if all(check.lets_through() for check in checks) else "failed",
        "\n".join([*unchecked, *lines]),
    )


def _check(metric: MetricComparison, baseline: str, label: str, limit: float) -> Verdict:
    found = next((d for d in metric.differences if (d.earlier, d.later) == (baseline, label)), None)
    if found is None or found.distance_change is None:
        absent = label if label in metric.left_out else baseline
        why = f"{absent} is left out: {metric.left_out[absent]}"
        return Verdict(
            "failed", f"Failed: {label} could not be held to the baseline on {metric.metric}. {why}."
        )
    if doubt := next(each.doubt for each in metric.standings if each.label == label):
        return Verdict("failed", f"Failed: on {metric.metric}, {label} cannot be relied on: {doubt}.")
    change, target = found.distance_change, "the ideal" if metric.neutral is None else "neutral"
    where = f"{abs(change):.4g} {'farther from' if change > 0 else 'nearer to'}" if change else "as far from"
    measured = f"on {metric.metric}, {label} is {where} {target} {'than' if change else 'as'} the baseline"
    if change > limit and not math.isclose(change, limit):
        return Verdict(
            "failed", f"Failed: {measured}, above the limit of {limit:g}. {_standing(found, limit)}"
        )
    ruled_out = found.distance_interval is not None and found.distance_interval[1] <= limit
    doubt = "" if ruled_out else " These data do not rule out a change above the limit."
    return Verdict("passed", f"Passed: {measured}, within the limit of {limit:g}.{doubt}")


def _standing(found: Difference, limit: float) -> str:
    if found.verdict != "farther" or found.distance_interval is None:
        return "The change is not statistically established: it may be chance."
    if found.distance_interval[0] > limit:
        return "That is statistically established."
    return "A change for the worse is statistically established, though its size may be within the limit."
