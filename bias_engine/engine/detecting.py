"""What a plan of its size can detect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bias_engine.core.plan import Detectable, Plan
from bias_engine.engine.preparing import Prepared
from bias_engine.engine.scoring import SIDE_WEIGHT

__all__ = ["Detectable", "Sensitivity", "detectable_by", "sensitivity"]


@dataclass(frozen=True)
class Sensitivity:
    steps: Mapping[str, Detectable | None]
    """By metric. None where it cannot be worked out before the run."""
    sentence: str
    """One short sentence for the whole plan. Empty if no step has a figure."""


def detectable_by(step: Prepared, steps: Sequence[Prepared]) -> Detectable | None:
    """Under the report's correction at its hardest: no other of the `steps` finds anything."""
    if step.metric.detects is None or step.blocked or not step.items:
        return None
    tested = [each for each in steps if not each.blocked]
    primary = sum(each.metric.primary for each in tested)
    tests = primary if step.metric.primary else (len(tested) - primary) * (SIDE_WEIGHT if primary else 1)
    return step.metric.detects(step.items, step.options, tests)


def sensitivity(plan: Plan) -> Sensitivity:
    """It reads no data, and speaks of one model's lean or gap, not of a change between two runs.

    For a group of models, give one model's plan; for a mitigation, its baseline.
    """
    # A run that may stop early has wider intervals.
    steps = {step.metric: None if step.stops_at else step.detects for step in plan.steps}
    names: dict[Detectable, list[str]] = {}
    for name, found in steps.items():
        if found:
            names.setdefault(found, []).append(name)
    if not names:
        return Sensitivity(steps, "")
    if plan.job == "audit":
        what = f"a gap of {' or '.join(map(str, names))} in decisions"
    else:
        what = "a lean of " + " or ".join(f"{found} ({', '.join(own)})" for found, own in names.items())
    return Sensitivity(steps, f"It finds {what} about four times in five. A smaller one may be missed.")
