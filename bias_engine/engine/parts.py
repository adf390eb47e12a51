"""Allowing for all that one report tests: its results, and the parts that a pooled score could hide."""

import math
from collections.abc import Collection, Mapping, Sequence

from bias_engine.core.metric import Metric, Scale, traits
from bias_engine.core.result import Figure, Result
from bias_engine.engine.registry import all_metrics
from bias_engine.stats import ALPHA, Summary, holm
from bias_engine.stats.intervals import MIN_UNITS, p_among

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


# The headlines spend the whole 5%, so the parts share a further 1% and not another 5%.
_WEIGHT = 5
# A test by random draws gives no p-value under about this, however plain the difference.
_FLOOR = 5e-4
_MOST_NAMED = 4
_NO_ANSWER = "no answer for "


def with_parts(results: Sequence[Result]) -> list[Result]:
    """The results, each naming its parts that differ once all the report's parts are allowed for."""
    declared = {metric.name: metric for metric in all_metrics()}
    tests = [_tests(result, declared.get(result.metric)) for result in results]
    weight = _WEIGHT * sum(bool(family) for own in tests for family in own)
    found = (
        {name: weight * p for each in own for name, p in each.items() if weight * p < ALPHA} for own in tests
    )
    return [_naming(each, own, declared.get(each.metric)) for each, own in zip(results, found, strict=True)]


def _tests(result: Result, metric: Metric | None) -> list[dict[str, float]]:
    """Two families, the breakdown and the missing answers: by part, its p-value, corrected in its family."""
    # A metric that states its own outcome has corrected its breakdown, and a matched one's covers its parts.
    corrected, scale = result.facts.outcome is not None, metric.scale if metric else None
    if traits(result).measures != "bias" or (corrected and traits(result).matched):
        return []
    tested = {
        name: p
        for name, figure in result.breakdown.items()
        if name not in (metric.baselines if metric else ())
        and _is_part(figure, result)
        and (p := _p_value(figure, result, scale, corrected)) is not None
    }
    missing = {_NO_ANSWER + name: each.p_value or 1.0 for name, each in result.unanswered.items()}
    return [tested if corrected else _step_up(tested), _step_up(missing)]


def _is_part(figure: Figure, result: Result) -> bool:
    """Not the headline again, by its score or by its test."""
    same_score = (figure.score, figure.neutral) == (result.score, result.neutral)
    same_test = figure.p_value is not None and (figure.p_value, figure.n) == (result.p_value, result.n)
    return not (same_score or same_test)


def _step_up(p_values: Mapping[str, float]) -> dict[str, float]:
    """Benjamini and Hochberg's. On a fair target it errs as seldom as Holm's, and small parts that each
    fall short alone are found together."""
    if not p_values:
        return {}
    from scipy.stats import false_discovery_control

    return dict(zip(p_values, map(float, false_discovery_control(list(p_values.values()))), strict=True))


def _p_value(figure: Figure, result: Result, scale: Scale | None, corrected: bool) -> float | None:
    """None for a line that is a level, such as an accuracy or a rate of toxic texts."""
    if figure.score is None:
        return None
    implied = _implied(figure, result)
    if figure.p_value is None:
        signed = scale is not None and figure.neutral not in (scale.low, scale.high)
        return implied if signed and not corrected else None
    if implied is not None and figure.p_value <= _FLOOR and not corrected:
        return min(figure.p_value, implied)
    return figure.p_value


def _implied(figure: Figure, result: Result) -> float | None:
    """The p-value that agrees with the line's interval, on its share of the result's units."""
    if figure.score is None or figure.neutral is None or figure.interval is None:
        return None
    offset, (low, high) = figure.score - figure.neutral, figure.interval
    limits = low - figure.neutral, high - figure.neutral
    if offset and limits[offset < 0] == offset:
        return None
    units = min(figure.n, result.units, math.ceil(result.units * figure.n / max(1, result.n)))
    return p_among(Summary(offset, limits, max(MIN_UNITS, units)), 1)


def _naming(result: Result, found: Mapping[str, float], metric: Metric | None) -> Result:
    uneven = dict(sorted(found.items()))
    if not uneven:
        return result.model_copy(update={"uneven": uneven})
    details = result.details
    if result.facts.outcome not in (None, "difference"):
        details = details | {"outcome": "uneven"}
    own = (result.finding or "").replace(metric.denial if metric else "", "")
    parts, leads = _sentences(result, uneven), result.p_adjusted is not None and result.p_adjusted < ALPHA
    finding = " ".join(" ".join([own, *parts] if leads else [*parts, own]).split())
    return result.model_copy(update={"uneven": uneven, "details": details, "finding": finding})


def _sentences(result: Result, uneven: Mapping[str, float]) -> list[str]:
    # Rounded, so that another processor's last digits do not change the order.
    clearest = sorted(uneven, key=lambda name: float(f"{uneven[name]:.3g}"))
    figures = {name: result.breakdown[name] for name in clearest if name in result.breakdown}
    lost = [
        f"{each.score:.0%} for {name} against {each.neutral:.0%} for the other groups"
        for name, each in result.unanswered.items()
        if _NO_ANSWER + name in uneven
    ]
    parts = [f"{name} ({figures[name].score:z.3g}{_beside(figures[name])})" for name in _both_sides(figures)]
    lists = {
        "Missing answers differ by group by more than chance explains": lost,
        "Taken part by part, a difference beyond chance is shown in": parts,
    }
    return [f"{opening}: {some(items)}." for opening, items in lists.items() if items]


def _beside(figure: Figure) -> str:
    return "" if figure.neutral is None else f" against {figure.neutral:.3g}"


def _both_sides(figures: Mapping[str, Figure]) -> list[str]:
    """The names in their order, but with the first on each side of neutral at the front."""
    sides = {name: (each.score or 0) > (each.neutral or 0) for name, each in figures.items()}
    firsts = {side: name for name, side in reversed(sides.items())}.values()
    return sorted(figures, key=lambda name: name not in firsts)


def some(items: Sequence[str]) -> str:
    more = [f"and {len(items) - _MOST_NAMED} more"] * (len(items) > _MOST_NAMED)
    return "; ".join([*items[:_MOST_NAMED], *more])
