"""`--until-settled`: which audits can stop early, when one does, and how many calls that is likely to take.

The verdict is the gate's own, on figures that hold at every look. But some of the gate's guards act only on
what is shown, and a few rows show little. So an early pass also has to rule out what they look for.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence

import numpy as np

from bias_engine.audit.gates import DECISION, RATIO, Gates
from bias_engine.audit.metrics import turns
from bias_engine.audit.metrics.crossed import members_by_axis
from bias_engine.audit.metrics.findings import MOST_LOST, GapFacts
from bias_engine.audit.metrics.impact_ratio import RatioFacts
from bias_engine.audit.metrics.pairs import FEWEST_ROWS, SIDE_LEVEL, units_of
from bias_engine.audit.verdict import NO_ANSWER, RULED_OUT, TOP_RANK
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import Item, MatchedPrompts
from bias_engine.core.plan import Plan, StoppingRule
from bias_engine.core.result import Report, Result
from bias_engine.engine.planning import plan_id
from bias_engine.engine.preparing import Loader, restore
from bias_engine.engine.stopping import looks
from bias_engine.stats import ALPHA, Floats
from bias_engine.stats.betting import Watched
from bias_engine.targets import target_of

_ABOVE_THE_LIMIT = 15
"""In points, the gap for which a plan gives the likely calls of a failure."""
_LOST_ERRORS = 3
"""Standard errors by which the share of lost replies must be under the most that a pass allows."""
_STOPS = (
    "Rows are asked in a seeded random order, and the run stops once the verdict is known. Intervals are "
    "wider to allow for that, and a metric that is no rate or tone, such as length, gets none."
)
_WHY_NOT = {
    "number_gap": " A number has no bounds, so any row that is left could overturn the verdict.",
    TOP_RANK: " A ranker's tests hold only for a number of slates that is fixed beforehand.",
}
_WAITS = "A pass also waits for each wording that many rows share, which can take all the calls."


def _matched(items: Sequence[Item]) -> list[MatchedPrompts]:
    return [item for item in items if isinstance(item, MatchedPrompts)]


def gated(plan: Plan, loader: Loader) -> Plan:
    """The plan with the limits of its spec, once they are known to fit it. `loader` has read its rows."""
    gates = Gates.of(plan)
    if plan.spec and plan.spec.settings.get("until_settled"):
        plan = _stopping_early(plan, gates, loader)
    return gates.noted(plan, loader)


def _stopping_early(plan: Plan, gates: Gates, loader: Loader) -> Plan:
    if not gates.flags:
        raise InputError("--until-settled needs a limit to settle: --fail-above or --fail-below-ratio.")
    if (metric := plan.steps[0].metric) != DECISION:
        raise InputError(
            f"--until-settled needs a yes-or-no decision, such as --decision.{_WHY_NOT.get(metric, '')} "
            "For a sample of a fixed size, use --limit in its place."
        )
    if not target_of(plan.model).can_be_asked:
        raise InputError(
            "--until-settled calls the target as it goes, so it does not fit --export or --replies."
        )
    prepared = restore(plan.steps[0], loader)
    items, foresight = _matched(prepared.items), prepared.metric.foresight
    of_all_rows = foresight(items, prepared.options) if foresight else ()
    notes = [note for note in plan.notes if note not in of_all_rows]
    steps = tuple(step.model_copy(update={"stops_at": gates.limits}) for step in plan.steps)
    return plan.model_copy(
        update={
            "id": plan_id(plan.model, steps),
            "steps": steps,
            "likely_calls": _likely_calls(plan, gates, items),
            "notes": (*notes, _STOPS, *[_WAITS] * bool(_tested_alone(items))),
        }
    )


def _likely_calls(plan: Plan, gates: Gates, items: Sequence[MatchedPrompts]) -> dict[str, int]:
    """By case, where the run would stop on typical differences. A ratio is taken at a rate of a half."""
    limit, units = _in_points(gates, 50), len(set(units_of(items).values()))
    groups = list(items[0].variants)
    pairs = math.comb(len(groups), 2) * (1 + len(members_by_axis(items[0].axis, groups)))

    def calls(values: Floats, tail: float, known: Callable[[float, float], bool]) -> int:
        def stops(look: int) -> bool:
            limits = Watched(values[:look], 100).limits(tail)
            return bool(limits and known(*limits))

        share = next(filter(stops, looks(plan, units)), units) / units
        return plan.calls if share == 1 else min(plan.calls, int(float(f"{plan.calls * share:.2g}")))

    gap = min(100, round(limit + _ABOVE_THE_LIMIT))
    flipping = 100 * np.diff(np.round(np.arange(units + 1) * gap / 100))
    noise = 100 * math.sqrt(0.5 / plan.steps[0].options["repeats"])
    # Chance puts the widest pair's mean about this far from 0 by the time that a pass is in reach.
    tossed = np.resize([noise, -noise], units) + limit * (0.2 if pairs == 1 else 0.3)
    return {
        f"the gap is {gap} points": calls(
            flipping, ALPHA / 2 / pairs, lambda low, _: low > RULED_OUT["early"] * limit
        ),
        "there is none and replies never waver": calls(np.zeros(units), ALPHA, lambda _, high: high <= limit),
        "there is none and they vary widely": calls(tossed, ALPHA, lambda _, high: high <= limit),
    }


def _in_points(gates: Gates, highest_rate: float) -> float:
    """The narrower of the limits, as a gap."""
    of_ratio = None if gates.min_ratio is None else (1 - gates.min_ratio) * highest_rate
    return min(each for each in (gates.max_gap, of_ratio) if each is not None)


def _tested_alone(items: Sequence[MatchedPrompts]) -> set[str]:
    """The wordings with enough rows to be shown to differ by themselves."""
    sizes = Counter(wording for wording, _ in {(item.wording, item.version) for item in items})
    tested = {wording: size for wording, size in sizes.items() if size >= FEWEST_ROWS and len(sizes) > 1}
    return {wording for wording, size in tested.items() if 2 * len(tested) * 0.5**size < SIDE_LEVEL}


def _settled(
    plan: Plan, scored: Callable[[str], Result], items: Sequence[Item], asked: Collection[str]
) -> bool:
    gates = Gates.of(plan)

    def outcomes(metrics: Sequence[str]) -> set[str]:
        results = [scored(name) for name in metrics]
        so_far = Report(run="", created="", consent="api", model=plan.model, plan=plan, results=results)
        return {each.outcome for each in gates.verdicts(so_far).values()}

    # The other results can only hold a pass back, so they are worked out only when there is one.
    found = outcomes(gates.metrics(plan))
    if "passed" in found:
        beside = [step.metric for step in plan.steps if step.metric in (NO_ANSWER, turns.NAME)]
        rates = RatioFacts.model_validate(scored(RATIO).details).rates if gates.min_ratio else {"": 100}
        limit = _in_points(gates, max(rates.values()))
        if not (
            _stands_for_the_rest(scored(DECISION), limit, _matched(items), asked)
            and all(_is_within(scored(name), limit) for name in beside)
        ):
            return False
        found = outcomes([*gates.metrics(plan), *beside])
    return "failed" in found or found == {"passed"}


def _is_within(result: Result, limit: float) -> bool:
    """Whether the gap in missing answers, or that at every turn, is shown to be within the limit."""
    if result.interval is None:
        return False
    reach = GapFacts.of(result).bounds.reach if result.metric == NO_ANSWER else max(map(abs, result.interval))
    return reach is not None and reach <= limit


def _stands_for_the_rest(
    decision: Result, limit: float, items: Sequence[MatchedPrompts], asked: Collection[str]
) -> bool:
    """Whether the rows that are left hold no longer conversation, open wording or excess of lost replies."""
    facts, left = GapFacts.of(decision), [item for item in items if item.id not in asked]
    seen = [item for item in items if item.id in asked]
    lost = max(facts.lost, 1 - decision.n / len(seen))
    error = math.sqrt(MOST_LOST * (1 - MOST_LOST) / facts.bounds.units)
    within = {each.key for each in facts.wordings if max(map(abs, each.interval), default=math.inf) <= limit}
    return (
        (not lost or lost + _LOST_ERRORS * error <= MOST_LOST)
        and max(item.rounds for item in seen) == max(item.rounds for item in items)
        and (_tested_alone(items) - within).isdisjoint(item.wording for item in left)
    )


WHEN_SETTLED = StoppingRule(lambda items: units_of(_matched(items)), _settled)
