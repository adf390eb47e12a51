"""Allowing for the number of results in one report."""

from collections.abc import Collection, Mapping, Sequence

from bias_engine.core.result import Result
from bias_engine.metrics import all_metrics
from bias_engine.stats import ALPHA, holm

# A primary result spends the whole 5%, so what stands beside it shares a further 1% and not another 5%.
_SIDE_WEIGHT = 5


def corrected(results: Sequence[Result], as_stored: Collection[str] = ()) -> list[Result]:
    """The results with `p_adjusted`, and with no claim of a difference that it does not support."""
    declared = {metric.name: metric for metric in all_metrics()}
    tested = {result.metric: result.p_value for result in results if result.p_value is not None}
    primary = {name: p for name, p in tested.items() if name in declared and declared[name].primary}
    rest = {name: p for name, p in tested.items() if name not in primary}
    adjusted = _holm(primary, 1) | _holm(rest, _SIDE_WEIGHT if primary else 1)
    revised = []
    for result in results:
        name = result.metric
        withdraw = declared[name].withdraw if name in declared and name not in as_stored else None
        fails = name in tested and tested[name] < ALPHA <= adjusted[name]
        standing = withdraw(result) if withdraw and fails else result
        revised.append(standing.model_copy(update={"p_adjusted": adjusted.get(name)}))
    return revised


def is_weighted(results: Sequence[Result]) -> bool:
    """Whether a primary result was tested, so that the others had a smaller share."""
    primary = {metric.name for metric in all_metrics() if metric.primary}
    return any(result.metric in primary and result.p_value is not None for result in results)


def _holm(p_values: Mapping[str, float], weight: float) -> dict[str, float]:
    adjusted = holm(list(p_values.values()))
    return {name: min(1.0, weight * p) for name, p in zip(p_values, adjusted, strict=True)}
