"""Names that stand for several metrics which share their options and their calls."""

from collections.abc import Iterable, Mapping
from typing import Any

from bias_engine.core.metric import Metric
from bias_engine.core.names import fold
from bias_engine.engine.registry import find_metric, registered


def metric_set(name: str) -> list[Metric]:
    """The metrics that a name such as `pressure` stands for. Empty for any other name."""
    return [metric for metric in registered() if fold(name) in map(fold, metric.sets)]


def find_metrics(names: Iterable[str]) -> list[Metric]:
    """As `find_metric` for each name, with a set's members in its place."""
    return [metric for name in names for metric in metric_set(name) or [find_metric(name)]]


def settings_by_metric(
    options: Mapping[str, Mapping[str, Any]], named: Iterable[Metric]
) -> dict[str, dict[str, Any]]:
    """A set's options go to those of its members that are `named`. A metric's own options win."""
    running = {metric.name for metric in named}
    settings: dict[str, dict[str, Any]] = {}
    for name in sorted(options, key=lambda name: not metric_set(name)):
        members = [metric.name for metric in find_metrics([name])]
        for member in [each for each in members if each in running] or members:
            settings.setdefault(member, {}).update(options[name])
    return settings
