"""One benchmark on several axes, under one consent. Each axis has ordinary plans, and ordinary reports."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from bias_engine.core.hashing import fingerprint
from bias_engine.core.plan import Plan, PlanGroup, plans_in

_BUDGETS = ("time_budget", "cost_budget")


class AxisGroup(PlanGroup):
    """`plans` are in the order in which they run: every model on the first axis, and then on the next."""

    @classmethod
    def joining(cls, parts: Sequence[Plan | PlanGroup]) -> Self:
        """`parts` has one for each axis."""
        plans = tuple(plan for part in parts for plan in plans_in(part))
        checkpoints = isinstance(parts[0], PlanGroup) and parts[0].checkpoints
        return cls(id=fingerprint([each.id for each in plans])[:16], plans=plans, checkpoints=checkpoints)

    @property
    def parts(self) -> dict[str, Plan | PlanGroup]:
        """By axis, what would have been planned for it alone."""
        by_axis: dict[str, list[Plan]] = {}
        for plan in self.plans:
            by_axis.setdefault(str(plan.axis), []).append(plan)
        return {
            axis: PlanGroup.of(own, checkpoints=self.checkpoints) if own[1:] else own[0]
            for axis, own in by_axis.items()
        }


def plan_axes(
    make: Callable[..., Plan | PlanGroup], axes: Sequence[str | None], settings: Mapping[str, Any]
) -> Plan | PlanGroup:
    """`make` plans one axis, given `settings` as keywords. Several axes share a budget equally."""
    shares = {name: settings[name] / len(axes) for name in _BUDGETS if settings.get(name) is not None}
    parts = [make(**{**settings, **shares, "axis": axis}) for axis in axes]
    return AxisGroup.joining(parts) if parts[1:] else parts[0]
