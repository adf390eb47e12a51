"""A stored report's results, worked out again from its observations."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from bias_engine.core.plan import Step
from bias_engine.core.result import Notice, Observation, Report, Result
from bias_engine.suite.scoring import across_report, score, with_notice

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
        together = across_report(results, ability, stored.keys() - found.keys(), parts=parts)
    except (LookupError, TypeError, ValueError):  # a stand-in was edited too
        return {}
    return found | {
        each.metric: each
        if each.metric in found
        else stored[each.metric].model_copy(update={"p_adjusted": each.p_adjusted})
        for each in together
    }


def as_stored(result: Result) -> dict[str, object]:
    """Without the notices, which follow from no observation. The checksum covers them."""
    return dict(json.loads(result.model_dump_json(exclude={"notices"})))
