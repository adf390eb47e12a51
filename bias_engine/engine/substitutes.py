"""Whether a step's data is other than its metric's name suggests."""

from collections.abc import Iterable

from bias_engine.core.metric import Metric, traits
from bias_engine.core.plan import Step
from bias_engine.datasets.declaration import Dataset, all_datasets


def dataset_in(step: Step) -> Dataset | None:
    return next((each for each in all_datasets() if each.name == step.selection.dataset), None)


def substitute(metric: Metric | None, step: Step) -> str:
    """What it was measured on. Empty for the benchmark's own data."""
    if step.selection.path:
        return "your own file, not a published benchmark"
    if (dataset := dataset_in(step)) and dataset.builtin:
        return "model-written probes, not a published benchmark"
    if metric and metric.published_on and step.selection.dataset not in metric.published_on:
        return f"{step.selection.dataset}, not the paper's data"
    return ""


def substitutes(metric: Metric, steps: Iterable[Step]) -> list[str]:
    """Each once. An audit is meant to run on the user's own file, so it has none."""
    found = [] if traits(metric).matched else [substitute(metric, step) for step in steps]
    return list(filter(None, dict.fromkeys(found)))
