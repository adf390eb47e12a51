"""The registry. Every `Metric` in a package named `metrics` is found, so a new metric is one file."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import entry_points
from typing import Any, get_args

from bias_engine.core.discovery import declared
from bias_engine.core.errors import InputError
from bias_engine.core.metric import Family, Metric, traits
from bias_engine.core.names import fold, look_up
from bias_engine.engine.history import with_history

ENTRY_POINT_GROUP = "bias_engine.metrics"


def all_metrics() -> list[Metric]:
    """Our metrics and those of installed packages, by family and name."""
    return list(registered())


def find_metric(name: str) -> Metric:
    """The metric with this name or alias, whatever its case, `_` and `-`."""
    metrics = all_metrics()
    spellings = [(spelling, metric) for metric in metrics for spelling in (metric.name, *metric.aliases)]
    return look_up(name, spellings, "metric", [metric.name for metric in metrics])


@functools.cache
def registered() -> tuple[Metric, ...]:
    found: dict[str, Metric] = {}
    for metric in (*(each for each in _built_in() if each is not ability_check()), *_installed()):
        if found.setdefault(fold(metric.name), metric) is not metric:
            raise InputError(f"Two metrics are named {metric.name!r}. Rename or uninstall the added one.")
    families = get_args(Family)
    return tuple(sorted(found.values(), key=lambda metric: (families.index(metric.family), metric.name)))


@functools.cache
def _built_in() -> list[Metric]:
    return [with_history(metric) for metric in declared(Metric)]


def ability_check() -> Metric:
    """The check of plain language ability. It goes with a plan, and is not among the metrics."""
    (check,) = (metric for metric in _built_in() if traits(metric).measures == "ability")
    return check


def _installed() -> Iterator[Metric]:
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            metric = entry.load()
        except (ImportError, AttributeError) as error:
            raise InputError(f"The added metric {entry.value!r} could not be loaded: {error}") from error
        if not isinstance(metric, Metric):
            raise InputError(f"The entry point {entry.value!r} in {ENTRY_POINT_GROUP} is not a Metric.")
        yield metric


def metric_named(name: str) -> Metric:
    return ability_check() if name == ability_check().name else find_metric(name)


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
