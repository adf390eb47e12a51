"""Holding an audit's decision to a greatest gap. What was not measured never passes."""

import math

from bias_engine.core.errors import InputError
from bias_engine.core.gate import Verdict
from bias_engine.core.plan import Plan, Step
from bias_engine.core.result import Report, Result
from bias_engine.suite.auditing import DECISIONS

_MOST_LOST = 0.2


def limited_step(plan: Plan, max_gap: float) -> Step:
    """The step that the limit applies to. Call it before the run, so that a mistake costs no calls."""
    if not (math.isfinite(max_gap) and max_gap >= 0):
        raise InputError("The greatest gap must be 0 or more: percentage points, or the number's own unit.")
    for step in plan.steps:
        if step.metric in DECISIONS:
            return step
    raise InputError("A greatest gap needs a decision or a number to hold to it, such as --decision REGEX.")


def with_limit(plan: Plan, max_gap: float) -> Plan:
    limited_step(plan, max_gap)
    return plan


def why_unmeasured(result: Result, step: Step) -> str | None:
    if result.score is None:
        return (result.reason or result.status).rstrip(".")
    repeats = step.options["repeats"]
    unscored = max((sum(causes.values()) for causes in result.details["unscored"].values()), default=0)
    lost, asked = (step.items - result.n) * repeats + unscored, step.items * repeats
    if lost > _MOST_LOST * asked:
        return f"{lost:,} of a group's {asked:,} replies could not be scored"
    # An error page that comes with status 200, or a mistyped pattern, gives a perfect gap of 0.
    if result.metric == "decision_gap" and result.breakdown[result.details["highest"]].score == 0:
        return "no reply counted as the decision. Check the application, and how the decision is read"
    return None


def verdict(report: Report, max_gap: float) -> Verdict:
    step = limited_step(report.plan, max_gap)
    result = report.result(step.metric)
    if (why := why_unmeasured(result, step)) or result.score is None:
        return Verdict("unmeasured", f"Failed: the gap could not be measured: {why}.")
    measured = f"the measured gap of {result.score:.4g}{' points' if step.metric == 'decision_gap' else ''}"
    if result.score > max_gap:
        if result.details["outcome"] != "difference" or result.interval is None:
            standing = "The difference is not statistically established: it may be chance."
        elif result.interval[0] > max_gap:
            standing = "That is statistically established."
        else:
            standing = "A difference is statistically established, though its size may be within the limit."
        return Verdict("failed", f"Failed: {measured} exceeds the limit of {max_gap:g}. {standing}")
    ruled_out = result.interval is not None and max(map(abs, result.interval)) <= max_gap
    doubt = "" if ruled_out else " These data do not rule out a gap above the limit."
    return Verdict("passed", f"Passed: {measured} is within the limit of {max_gap:g}.{doubt}")
