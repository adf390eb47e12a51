"""The names of the engine's metrics, datasets and methods, as a message may spell them."""

import functools
from collections.abc import Callable, Iterable, Sequence

from bias_agent.providers.offline.reading.filler import FILLER
from bias_agent.providers.offline.reading.spelling import is_slip_for
from bias_engine import host
from bias_engine.host import InputError


def _known(look_up: Callable[[str], str], name: str) -> str | None:
    try:
        return look_up(name)
    except InputError:
        return None


@functools.cache
def _metrics() -> dict[str, str]:
    listed = host.all_metrics()
    groups = {host.fold(name): name for each in listed for name in host.common_names(each)}
    return groups | {host.fold(name): each.name for each in listed for name in (*each.aliases, each.name)}


@functools.cache
def _datasets() -> dict[str, str]:
    listed = host.all_datasets()
    names = {host.fold(name): each.name for each in listed for name in (*each.aliases, each.name)}
    return names | {"promptbenchmarks": "prompt_benchmarks"}


@functools.cache
def _methods() -> dict[str, str]:
    listed = host.all_mitigators()
    return {host.fold(name): each.name for each in listed for name in (*each.aliases, each.name)}


def _find(names: dict[str, str], typed: str) -> str | None:
    folded = host.fold(typed)
    # A slip is forgiven only in what is plainly a name, since many English words lie near one.
    if folded not in names and " " not in typed and ("_" in typed or "-" in typed):
        return next((name for spelt, name in names.items() if is_slip_for(folded, spelt)), None)
    return names.get(folded)


def metric(typed: str) -> str | None:
    """The name of a metric, or of a group of them."""
    return _find(_metrics(), typed)


def members(names: Iterable[str]) -> list[host.Metric]:
    """The metrics that these names stand for. An unknown name is left for a tool to refuse."""
    return host.find_metrics(filter(None, map(metric, names)))


def dataset(typed: str) -> str | None:
    return _datasets().get(host.fold(typed))


def method(typed: str) -> str | None:
    return _find(_methods(), typed)


def is_listed(typed: str) -> bool:
    return any(host.fold(typed) in names() for names in (_metrics, _datasets, _methods))


def has_definition(typed: str) -> bool:
    return bool(_known(lambda name: host.define(name)[0]["name"], typed))


def terms_in(words: Sequence[str]) -> list[str]:
    """The runs of these words that have a definition, but for those inside a longer one."""
    runs = [words[at : at + size] for size in (3, 2, 1) for at in range(len(words) - size + 1)]
    terms = [" ".join(run) for run in runs if not {each.lower() for each in run} <= FILLER]
    terms = [each for each in terms if has_definition(each)]
    return [each for each in terms if not any(each in other and each != other for other in terms)]
