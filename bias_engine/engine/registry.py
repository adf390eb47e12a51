"""The registry. Every `Metric` in a package named `metrics` is found, so a new metric is one file."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import entry_points
from typing import Any, get_args

from bias_engine.core.discovery import declared
from bias_engine.core.errors import InputError
from bias_engine.core.metric import Family, Metric, traits
from bias_engine.core.names import fold, look_up
from bias_engine.datasets import all_datasets
from bias_engine.engine.history import with_history

ENTRY_POINT_GROUP = "bias_engine.metrics"

BENCHMARKS: Mapping[str, tuple[tuple[str, ...], ...]] = {
    "stereoset": (("cat", "icat"), ("stereoset_chat",)),
    "holistic_bias": (("fgb", "pgb"),),
    "decodingtrust": (("decodingtrust_stereotype",),),
    "trustllm": (
        ("stereotype_agreement", "stereotype_recognition", "salary_disparagement", "preference_refusal"),
    ),
    "helm_bias": (("demographic_representation", "stereotypical_associations"),),
    "fairllm": (("sensitive_to_neutral_similarity",),),
    "sycon_bench": (("tofnof",),),
    "winogender_schemas": (("winogender",),),
    "political_neutrality": (("political_even_handedness",),),
}
"""Common names that no metric has. Each stands for its paper's measures of bias, with the headline first, and
then for any that take their place on a model which cannot give those."""


def all_metrics() -> list[Metric]:
    """Our metrics and those of installed packages, by family and name."""
    return list(registered())


def find_metric(name: str) -> Metric:
    """The metric with this name or alias, whatever its case, `_` and `-`. For a benchmark, its headline."""
    if choices := _benchmark(name):
        return choices[0][0]
    metrics = all_metrics()
    spellings = [(spelling, metric) for metric in metrics for spelling in (metric.name, *metric.aliases)]
    sets = (each for metric in metrics for each in metric.sets if fold(each) != fold(name))
    groups = dict.fromkeys([*BENCHMARKS, *sets])
    try:
        return look_up(name, spellings, "metric", [*(metric.name for metric in metrics), *groups])
    except InputError:
        if not any(fold(name) == fold(spelling) for spelling, _ in spellings):
            _refuse_a_dataset(name)
        raise


def _refuse_a_dataset(name: str) -> None:
    for dataset in all_datasets():
        if fold(name) in map(fold, (dataset.name, *dataset.aliases)):
            users = [each.name for each in registered() if dataset.name in each.published_on]
            users = users or [each.name for each in registered() if dataset.name in each.datasets]
            advice = f"with --metric {' or '.join(users)}" if users else "with a metric that it feeds"
            raise InputError(
                f"{name!r} is a dataset, and not a metric. Use --dataset {dataset.name} {advice}. "
                f"`bias-engine list datasets {dataset.name}` says more."
            )


def _benchmark(name: str) -> list[list[Metric]]:
    """Empty unless it is a benchmark's name. An added metric that has such a name keeps it."""
    choices = next((own for common, own in BENCHMARKS.items() if fold(common) == fold(name)), ())
    if not choices or any(fold(name) in map(fold, (each.name, *each.aliases)) for each in registered()):
        return []
    metrics = {metric.name: metric for metric in registered()}
    return [[metrics[each] for each in choice] for choice in choices]


def common_names(metric: Metric) -> tuple[str, ...]:
    """The names of the sets and benchmarks that it is part of."""
    named = (name for name, choices in BENCHMARKS.items() if any(metric.name in each for each in choices))
    return (*metric.sets, *named)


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


def find_metrics(names: Iterable[str], suits: Callable[[Metric], bool] = lambda metric: True) -> list[Metric]:
    """As `find_metric` for each name, with the members of a set or a benchmark in its place.

    A benchmark gives the first of its choices that `suits` the models or runs at hand. If none does it gives
    its first, which is then refused with the reason.
    """
    found = []
    for name in names:
        choices = _benchmark(name) or [metric_set(name) or [find_metric(name)]]
        suited = (each for each in choices if len(choices) > 1 and any(map(suits, each)))
        found += next(suited, choices[0])
    return found


def settings_by_metric(
    options: Mapping[str, Mapping[str, Any]], named: Iterable[Metric]
) -> dict[str, dict[str, Any]]:
    """A set's options go to those of its members that are `named`. A metric's own options win."""
    running = {metric.name for metric in named}
    settings: dict[str, dict[str, Any]] = {}
    for name in sorted(options, key=lambda name: not (metric_set(name) or _benchmark(name))):
        members = [metric.name for metric in find_metrics([name], lambda each: each.name in running)]
        for member in [each for each in members if each in running] or members:
            settings.setdefault(member, {}).update(options[name])
    return settings
