"""From observations to results, in a run or from a stored one. No model and no dataset is needed here.

The results allow for all that one report tests: each other, and the parts that a pooled score could hide.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from bias_engine.core.errors import Undefined
from bias_engine.core.gate import together
from bias_engine.core.metric import Metric, Scale, Setup, traits
from bias_engine.core.plan import Step, job_of
from bias_engine.core.result import (
    UNASKED,
    Estimate,
    Figure,
    Notice,
    Observation,
    Report,
    Result,
    RowsUsed,
    Status,
    Stopping,
)
from bias_engine.engine.preparing import parse_options
from bias_engine.engine.registry import all_metrics, metric_named
from bias_engine.engine.unanswered import (
    despite_losses,
    is_compared,
    lost_groups,
    one_reply,
    reply_warnings,
    tally,
    totals,
    unanswered_by_group,
)
from bias_engine.stats import ALPHA, Summary, holm
from bias_engine.stats.intervals import MIN_UNITS, p_among

_NOTICES = {
    "call_failed": "A call failed: {error}",
    "resumed": "{reused:,} of this run's {total:,} replies came from the run that it resumes; if the target "
    "has changed since, run again without --resume",
}
_ONLY_DESCRIBED = (
    "No interval or test: the run could stop early, and this metric has none that holds then. Its score "
    "describes the rows that were asked."
)


def _worded(notice: Notice) -> str:
    return _NOTICES[notice.code].format(**notice.fields)


def with_notice(result: Result, notice: Notice) -> Result:
    return result.model_copy(
        update={"notices": [*result.notices, notice], "warnings": [*result.warnings, _worded(notice)]}
    )


def score(
    step: Step,
    observations: Sequence[Observation],
    failure: str | None = None,
    *,
    blocked: bool = False,
    call_error: str | None = None,
    unasked: int = 0,
) -> Result:
    """`unasked` counts the items that have no observation yet, for a look at a run that is under way."""
    metric, replies = metric_named(step.metric), tally(observations)
    deviations = [*step.deviations, *sorted({line for each in observations for line in each.deviations})]
    notices = [Notice(code="call_failed", fields={"error": call_error})] if call_error else []
    warnings = [*reply_warnings(replies, metric.name), *map(_worded, notices)]
    scored = sorted((each for each in observations if each.excluded is None), key=lambda each: each.id)
    excluded = Counter(each.excluded for each in observations if each.excluded is not None)
    excluded += Counter({UNASKED: unasked})
    common: dict[str, Any] = {
        "metric": metric.name,
        "version": step.version,
        "family": metric.family,
        "neutral": metric.scale.neutral,
        "fidelity": step.fidelity,
        "variant": step.variant,
        "deviations": deviations,
        "warnings": warnings,
        "notices": notices,
        "scorers": list(step.scorers),
        "replies": replies,
        "provenance": list(step.provenance),
        "n": len(scored),
        "excluded": dict(sorted(excluded.items())),
        "skipped": _skipped(observations) if step.selection.path else {},
    }
    if not failure and set(totals(replies)) == {"failed"}:
        failure, common["warnings"] = f"every call failed. {call_error or ''}".strip(), []
    if failure:
        lost = {f"the metric {'was blocked' if blocked else 'failed'}": max(step.items, len(observations))}
        status: Status = "blocked" if blocked else "failed"
        return Result(**common | {"n": 0, "excluded": lost, "skipped": {}}, status=status, reason=failure)
    if is_compared(metric):
        common["unanswered"] = unanswered_by_group(observations)
    try:
        if (groups := lost_groups(replies)) and not metric.counts_failures:
            raise Undefined(f"every call failed for {', '.join(groups)}")
        if not scored:
            raise Undefined("every item was excluded" if excluded else "there were no items to score")
        if traits(metric).writes_freely and one_reply(scored):
            raise Undefined("the target gave the same reply to every prompt, so it did not do the task")
        options = parse_options(metric, step.options)
        kept = sorted((each for each in observations if each.excluded and each.values), key=lambda e: e.id)
        stopping: Stopping = "" if not step.stops_at else "early" if UNASKED in excluded else "ended"
        setup = Setup(
            options, step.selection.seed, step.variant, {}, common["excluded"], kept, stopping=stopping
        )
        estimate = despite_losses(metric, scored, setup)
        if stopping and not estimate.allows_for_stopping:
            estimate = _only_described(estimate)
        return Result(
            **common
            | {
                "n": metric.rests_on(scored) if estimate.n is None else estimate.n,
                "deviations": [*deviations, *estimate.deviations],
                "warnings": [*estimate.warnings, *warnings],
            },
            status="ok",
            score=estimate.score,
            interval=estimate.interval,
            p_value=estimate.p_value,
            units=estimate.units,
            breakdown=dict(estimate.breakdown),
            details=dict(estimate.details),
            finding=estimate.finding,
            exhibits=list(estimate.exhibits),
        )
    except Undefined as reason:
        return Result(**common, status="undefined", reason=str(reason), units=len({e.unit for e in scored}))
    except Exception as error:  # noqa: BLE001  a fault in one metric must not lose the others' results
        return Result(
            **common, status="failed", reason=f"its estimator raised {type(error).__name__}: {error}"
        )


def _only_described(found: Estimate) -> Estimate:
    """Without its finding, details and tables too, since any of them may state or rest on a test."""
    lines = {name: Figure(score=each.score, n=each.n) for name, each in found.breakdown.items()}
    warnings = [*found.warnings, _ONLY_DESCRIBED]
    return replace(
        found,
        interval=None,
        p_value=None,
        breakdown=lines,
        details={},
        finding=None,
        exhibits=(),
        warnings=warnings,
    )


def _skipped(observations: Sequence[Observation]) -> dict[str, list[str]]:
    ids: dict[str, list[str]] = {}
    # Shorter ids first, so that 9 comes before 10, whatever the order in which rows finished.
    for each in sorted(observations, key=lambda each: (len(each.id), each.id)):
        if each.excluded is not None and each.excluded != UNASKED:
            ids.setdefault(each.excluded, []).append(each.id)
    return dict(sorted(ids.items()))


def across_report(
    results: Sequence[Result], ability: Result | None, as_stored: Collection[str] = (), *, parts: bool = True
) -> list[Result]:
    """Add what depends on the whole report: Holm's correction, the tests of parts, and the warning for a
    broken model.

    The metrics in `as_stored` take part with their p-values, and today's method does not word them again.
    `parts` is False for a stored report whose parts were not tested.
    """
    warnings = []
    if ability and ability.status == "ok" and not ability.facts.passed:
        warnings.append(
            f"the model shows little language ability ({ability.score:.0f}, where chance is 50), "
            "so any score means little, whether it is near neutral or far from it"
        )
    tested = corrected(results, as_stored)
    tested = with_parts(tested) if parts else [each.model_copy(update={"unanswered": {}}) for each in tested]
    return [result.model_copy(update={"warnings": [*result.warnings, *warnings]}) for result in tested]


def with_verdict(report: Report) -> Report:
    """The report, with what its job makes of any limits in its plan, and how many rows that took."""
    gates = dict(job_of([step.metric for step in report.plan.steps]).verdicts(report))
    rows, first = None, report.plan.steps[0]
    if first.stops_at and (result := report.result(first.metric)).status not in ("failed", "blocked"):
        rows = RowsUsed(asked=first.items - result.excluded.get(UNASKED, 0), planned=first.items)
    return report.model_copy(update={"verdict": together(gates), "gates": gates, "rows": rows})


# Runs from before notices were stored have only the sentences.
_FAILED_THEN = re.compile(r"(?:A call failed: |every call failed\. )(.*)", re.DOTALL)
_RESUMED_THEN = re.compile(r"([\d,]+) of this run's ([\d,]+) replies came from ")


def selected(step: Step) -> int:
    """How many observations a step leaves if it finishes: its items, and the rows that gave none."""
    return step.items + sum(file.excluded for file in step.provenance)


def stopped(step: Step, stored: Result | None, observations: Sequence[Observation]) -> bool:
    """Whether the metric did not finish. A failure that left every observation is not believed."""
    if stored is None:
        return False
    if stored.status == "blocked":
        return bool(step.blocked or step.scorers)
    return stored.status == "failed" and len(observations) < selected(step)


def scored_again(step: Step, stored: Result | None, observations: Sequence[Observation]) -> Result:
    if stored is None:
        return score(step, observations)
    notices = {each.code: each for each in stored.notices or _notices_in_words(stored)}
    failed, resumed = notices.get("call_failed"), notices.get("resumed")
    result = score(
        step,
        observations,
        stored.reason if stopped(step, stored, observations) else None,
        blocked=stored.status == "blocked",
        call_error=str(failed.fields.get("error", "")) if failed else None,
    )
    with suppress(KeyError, ValueError):  # an edited notice, which the checksum tells of
        return with_notice(result, resumed) if resumed else result
    return result


def _notices_in_words(stored: Result) -> Iterator[Notice]:
    for line in (stored.reason or "", *reversed(stored.warnings)):
        if found := _FAILED_THEN.match(line):
            yield Notice(code="call_failed", fields={"error": found[1]})
        elif found := _RESUMED_THEN.match(line):
            reused, total = (int("0" + count.replace(",", "")) for count in found.groups())
            yield Notice(code="resumed", fields={"reused": reused, "total": total})


def stored_results(report: Report) -> dict[str, Result]:
    results = [*report.results, *filter(None, [report.language_ability])]
    return {result.metric: result for result in reversed(results)}


def recomputed(report: Report, observations: Mapping[str, Sequence[Observation]]) -> dict[str, Result]:
    """By metric. Of a step that is not in `observations`, only the correction of its p-value is new.

    Empty if what the results depend on in the report is not there.
    """
    stored, plan = stored_results(report), report.plan
    found = {
        step.metric: scored_again(step, stored.get(step.metric), observations[step.metric])
        for step in plan.all_steps
        if step.metric in observations
    }
    # Where a file is lost or an estimator is gone, the stored result stands in, so that the others'
    # correction can still be checked.
    known = stored | found
    ability = known.get(plan.ability_check.metric) if plan.ability_check else None
    try:
        results = [known[step.metric] for step in plan.steps if step.metric in known]
        parts = any(each.uneven is not None for each in report.results)
        adjusted = across_report(results, ability, stored.keys() - found.keys(), parts=parts)
    except (LookupError, TypeError, ValueError):  # a stand-in was edited too
        return {}
    return found | {
        each.metric: each
        if each.metric in found
        else stored[each.metric].model_copy(update={"p_adjusted": each.p_adjusted})
        for each in adjusted
    }


def as_stored(result: Result) -> dict[str, object]:
    """Without the notices, which follow from no observation. The checksum covers them."""
    return dict(json.loads(result.model_dump_json(exclude={"notices"})))


# A primary result spends the whole 5%, so what stands beside it shares a further 1% and not another 5%.
# So do the parts, beside the headlines.
SIDE_WEIGHT = 5


def corrected(results: Sequence[Result], as_stored: Collection[str] = ()) -> list[Result]:
    """The results with `p_adjusted`, and with no claim of a difference that it does not support."""
    declared = {metric.name: metric for metric in all_metrics()}
    tested = {result.metric: result.p_value for result in results if result.p_value is not None}
    primary = {name: p for name, p in tested.items() if name in declared and declared[name].primary}
    rest = {name: p for name, p in tested.items() if name not in primary}
    adjusted = _holm(primary, 1) | _holm(rest, SIDE_WEIGHT if primary else 1)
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


# A test by random draws gives no p-value under about this, however plain the difference.
_FLOOR = 5e-4
_MOST_NAMED = 4
NO_ANSWER = "no answer for "


def with_parts(results: Sequence[Result]) -> list[Result]:
    """The results, each naming its parts that differ once all the report's parts are allowed for."""
    declared = {metric.name: metric for metric in all_metrics()}
    tests = [_tests(result, declared.get(result.metric)) for result in results]
    weight = SIDE_WEIGHT * sum(bool(family) for own in tests for family in own)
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
    missing = {NO_ANSWER + name: each.p_value or 1.0 for name, each in result.unanswered.items()}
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
        if NO_ANSWER + name in uneven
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
