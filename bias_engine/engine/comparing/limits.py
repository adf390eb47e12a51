"""Holding later runs to the baseline, for CI. Only a change that is shown to be within the limit passes."""

import math
from collections.abc import Mapping, Sequence

from bias_engine.core.comparison import Comparison, Difference, MetricComparison
from bias_engine.core.errors import InputError
from bias_engine.core.gate import Verdict
from bias_engine.engine.comparing.differences import overturned
from bias_engine.engine.comparing.sharing import OVERTURNED
from bias_engine.engine.registry import find_metrics
from bias_engine.engine.scoring import some

EVERY_METRIC = ""
_BY_GRAVITY = ("passed", "undecided", "unmeasured", "failed")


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
    """The gravest outcome of any run on any metric, with a line for each."""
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
            checks.append(_unmeasured(f"{name} could not be compared: {reasons[name]}"))
        elif (metric := compared[name]).neutral is None and metric.ideal is None:
            if name in limits:
                raise InputError(f"{name} has no neutral or ideal value, so no score on it is worse.")
            unchecked.append(f"Not checked: {name} has no neutral or ideal value.")
        else:
            checks += [_check(metric, baseline.label, run.label, limit) for run in later]
    checks = checks or [_unmeasured("the baseline has no score that a limit can apply to")]
    checks.sort(key=lambda check: _BY_GRAVITY.index(check.outcome))
    return Verdict(checks[-1].outcome, "\n".join([*unchecked, *(check.message for check in checks)]))


def _unmeasured(why: str) -> Verdict:
    return Verdict("unmeasured", f"Not measured: {why}.")


def _check(metric: MetricComparison, baseline: str, label: str, limit: float) -> Verdict:
    found = next((d for d in metric.differences if (d.earlier, d.later) == (baseline, label)), None)
    if found is None or found.distance_change is None:
        absent = label if label in metric.left_out else baseline
        why = f"{absent} is left out: {metric.left_out[absent]}"
        return _unmeasured(f"{label} could not be held to the baseline on {metric.metric}. {why}")
    if doubted := [each for each in (baseline, label) if each in overturned(metric)]:
        return _unmeasured(f"on {metric.metric}, {doubted[0]} cannot be relied on: {OVERTURNED}")
    change, target = found.distance_change, "the ideal" if metric.neutral is None else "neutral"
    above = change > limit and not math.isclose(change, limit)
    failed = above and found.verdict == "farther"
    if (doubt := found.doubt) and not failed:
        return _unmeasured(f"on {metric.metric}, {label} cannot be relied on: {doubt}")
    left_open = found.with_lost is not None and found.with_lost > limit
    if found.identical and not left_open:
        return Verdict(
            "passed", f"Passed: on {metric.metric}, {label} gave the baseline's values on every item."
        )
    where = f"{abs(change):.4g} {'farther from' if change > 0 else 'nearer to'}" if change else "as far from"
    measured = f"on {metric.metric}, {label} is {where} {target} {'than' if change else 'as'} the baseline"
    if failed:
        whole = found.distance_interval is not None and found.distance_interval[0] > limit
        size = "That is" if whole else "Its size may be within the limit, but a change for the worse is"
        return Verdict(
            "failed", f"Failed: {measured}, above the limit of {limit:g}. {size} statistically established."
        )
    if left_open:
        lost = f"with the answers that were lost it could be {found.with_lost:.4g} farther"
        advice = "More items will not settle that: see why each run's report lost them"
        return Verdict(
            "undecided", f"Undecided: {measured}, but {lost}, above the limit of {limit:g}. {advice}."
        )
    if (bound := found.distance_bound) is None:
        few = "the independent units are too few or too alike to hold that to a limit. Run more items"
        return Verdict("undecided", f"Undecided: {measured}, but {few}.")
    at_most = f"The change in distance is at most {bound:.4g} (one-sided 95%)"
    if bound <= limit and (over := [name for name, most in found.grown.items() if most > limit]):
        but = f"but it is farther in {some(over)}, by what could be more than the limit of {limit:g}"
        return Verdict("undecided", f"Undecided: {measured}, {but}.")
    if bound <= limit:
        return Verdict("passed", f"Passed: {measured}. {at_most}, within the limit of {limit:g}.")
    if above and found.earlier_doubt:
        return _unmeasured(f"on {metric.metric}, the baseline cannot be relied on: {found.earlier_doubt}")
    if above:
        unsure = f"That is above the limit of {limit:g}, but it may be chance"
    else:
        unsure = f"{at_most}, which does not rule out one above the limit of {limit:g}"
    advice = _to_settle(metric, change, bound, found, limit)
    return Verdict("undecided", f"Undecided: {measured}. {unsure}. {advice}")


def _to_settle(metric: MetricComparison, change: float, bound: float, found: Difference, limit: float) -> str:
    """Margins shrink with the root of the items. It is rough, since the estimate will move too."""
    if math.isclose(change, limit):
        return "The estimate is at the limit, so more items may not settle it."
    lowest = found.distance_interval[0] if found.distance_interval else 0.0
    shrink = (change - lowest) / change if change > limit else (bound - change) / (limit - change)
    needed = float(f"{max(shrink**2, 1.5) * metric.n:.2g}")
    lost = any(each.incomplete for each in metric.standings if each.label in (found.earlier, found.later))
    unless = ", unless what could not be scored leaves it open" * lost
    return (
        f"If the estimate holds, about {needed:,.0f} items in place of {metric.n:,} would settle it{unless}."
    )
