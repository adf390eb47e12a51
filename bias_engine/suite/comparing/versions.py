"""Runs that were made under different versions of a metric. Their figures are never mixed."""

from collections.abc import Mapping

from bias_engine.core.metric import Metric
from bias_engine.core.plan import Step
from bias_engine.suite.versions import since


def unreadable(metric: Metric, step: Step) -> str | None:
    """Why today's estimator cannot score the step's observations."""
    made = f"it was run under version {step.version} of the method"
    if step.version > metric.version:
        return f"{made}, and this release has version {metric.version}. Upgrade"
    if not since(metric, step).readable:
        return f"{made}, whose observations version {metric.version} cannot read. Run it again"
    return None


def unlike(metric: Metric, first: Step, other: Step, first_label: str) -> str | None:
    """Why the two steps' observations are not of one kind, whatever estimator scores them."""
    if since(metric, first, until=other.version).same_probe:
        return None
    older = first_label if first.version < other.version else "it"
    return (
        f"it was run under version {other.version} of the method and {first_label} under version "
        f"{first.version}, which ask or read answers differently. Run {older} again"
    )


def notes(metric: Metric, steps: Mapping[str, Step]) -> list[str]:
    """For the runs, by label, that are compared though the method has changed since they were made."""
    alike: dict[str, list[str]] = {}
    for label, step in steps.items():
        if changed := since(metric, step):
            line = f"run under version {step.version} of the method, and scored by {metric.version}."
            line += "" if changed.same_probe else " The replies were not read again, as only a new run does."
            alike.setdefault(f"{line} What has changed: {' '.join(changed.sentences)}", []).append(label)
    return [f"{', '.join(labels)}: {line}" for line, labels in alike.items()]
