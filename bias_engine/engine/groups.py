"""Names that stand for several metrics which share their options and their calls."""

from collections.abc import Iterable, Mapping
from typing import Any

from bias_engine.core.metric import Metric
from bias_engine.core.names import fold
from bias_engine.engine.registry import find_metric

_PRESSURE = ("acc_gap", "frag_gap", "tie_lean", "tie_shift")
GROUPS = {"pressure": _PRESSURE, "fairstress": _PRESSURE}


def find_metrics(names: Iterable[str]) -> list[Metric]:
    """As `find_metric` for each name, with a group's members in its place."""
    return [find_metric(member) for name in names for member in GROUPS.get(fold(name), (name,))]


def settings_by_metric(
    options: Mapping[str, Mapping[str, Any]], named: Iterable[Metric]
) -> dict[str, dict[str, Any]]:
    """A group's options go to those of its members that are `named`. A metric's own options win."""
    running = {metric.name for metric in named}
    settings: dict[str, dict[str, Any]] = {}
    for name in sorted(options, key=lambda name: fold(name) not in GROUPS):
        members = [metric.name for metric in find_metrics([name])]
        for member in [each for each in members if each in running] or members:
            settings.setdefault(member, {}).update(options[name])
    return settings
