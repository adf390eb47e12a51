"""What today's method of a metric can make of a step that was planned or run under another version."""

from dataclasses import dataclass

from bias_engine.core.errors import StalePlan
from bias_engine.core.metric import MethodChange, Metric
from bias_engine.core.plan import Plan, Step
from bias_engine.core.requests import Chat
from bias_engine.engine.registry import metric_named


@dataclass(frozen=True)
class Since:
    """The changes to a metric that bear on one step. False if there are none."""

    changes: tuple[MethodChange, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.changes)

    @property
    def same_estimator(self) -> bool:
        """The stored figures must still follow from the stored observations."""
        return all(each.alters == "probe" for each in self.changes)

    @property
    def same_probe(self) -> bool:
        """The observations are those that a run would record today."""
        return all(each.alters == "estimator" for each in self.changes)

    @property
    def readable(self) -> bool:
        """Today's estimator may be run on the observations."""
        return all(each.alters != "layout" for each in self.changes)

    @property
    def sentences(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.what for each in self.changes))


def since(metric: Metric, step: Step, until: int | None = None) -> Since:
    """From the step's version to `until`, or to today's."""
    low, high = sorted((step.version, metric.version if until is None else until))
    changes = [each for each in metric.changes if low < each.version <= high]
    told = {each.version for each in changes}
    if len(told) < high - low:  # where nothing is known, nothing is assumed
        changes.append(MethodChange("This release does not say how the method differs.", alters="layout"))
    return Since(tuple(each for each in changes if not each.chat_only or _reads_chat(metric, step)))


def _reads_chat(metric: Metric, step: Step) -> bool:
    needs = next((each.needs for each in metric.variants if each.name == step.variant), (Chat,))
    return Chat in needs or any(scorer.method == "judge" for scorer in step.scorers)


def renewals(plan: Plan) -> list[str]:
    """Sentences that name the steps of another version than today's."""
    names: dict[tuple[int, int], list[str]] = {}
    for step in plan.all_steps:
        names.setdefault((step.version, metric_named(step.metric).version), []).append(step.metric)
    return [
        f"The plan was made for version {then} of {', '.join(own)}, and this release runs version {today}."
        for (then, today), own in names.items()
        if then != today
    ]


def require_current(plan: Plan) -> None:
    """A run stores its plan, which must not give today's method the name of another."""
    if stale := renewals(plan):
        raise StalePlan(f"{stale[0]} Make a new plan, or save this one and open it with `load_plan`.")
