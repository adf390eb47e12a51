"""What a budget allows, the search for the largest size within it, and what a plan then says of it."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import Budget, LeftOut, Plan
from bias_engine.core.settings import BudgetSpec
from bias_engine.targets import target_of

SMALLEST_SAMPLE = 20
QUICK_SECONDS = 60
QUICK_CALLS = 300
_SPENDABLE = 0.9
"""The share of a money budget that is planned for. The budget caps the run too, and a run that meets its cap
has no result, so retries and miscounted tokens need room."""
WORTH_TRYING_WHOLE = 1.3
"""A small sample tells the share that all the items take only roughly. Up to this, it is worked out."""
_TRIES = 6


class Work(NamedTuple):
    """What is asked of one target."""

    model: ModelInfo
    calls: int
    seconds: float
    cost: float | None
    remote_scorer_calls: int = 0

    @classmethod
    def of(cls, plan: Plan) -> "Work":
        return cls(plan.model, plan.calls, plan.seconds, plan.cost, plan.remote_scorer_calls)


def budget_of(spec: BudgetSpec) -> Budget | None:
    for flag, amount in (("--time-budget", spec.time_budget), ("--cost-budget", spec.cost_budget)):
        if amount is not None and not 0 < amount < math.inf:
            raise InputError(f"{flag} must be a number above 0.")
    budget = Budget(quick=spec.quick, seconds=spec.time_budget, dollars=spec.cost_budget)
    return None if budget == Budget() else budget


def _of_time(budget: Budget, works: Sequence[Work]) -> float:
    """A time that was named says what quick means."""
    if budget.seconds:
        return sum(each.seconds for each in works) / budget.seconds
    if not budget.quick:
        return 0.0
    return sum(
        max(each.seconds / QUICK_SECONDS, each.remote_scorer_calls / QUICK_CALLS)
        if target_of(each.model).is_local
        else (each.calls + each.remote_scorer_calls) / QUICK_CALLS
        for each in works
    )


def _of_money(budget: Budget, works: Sequence[Work]) -> float:
    if not budget.dollars:
        return 0.0
    if unpriced := [each.model.label for each in works if each.cost is None]:
        raise InputError(
            f"The price of a call is not known for {unpriced[0]}, or for a scorer beside it, so no plan can "
            "be sized to --cost-budget. Use --quick or --limit, and --max-calls to cap the run."
        )
    return sum(each.cost or 0.0 for each in works) / budget.dollars


def share(budget: Budget, works: Sequence[Work]) -> float:
    """How much of the budget this work takes. It fits up to 1."""
    for target in (target_of(each.model) for each in works):
        if (budget.seconds or budget.dollars) and target.is_model and not target.can_be_asked:
            raise InputError(
                "These prompts are answered elsewhere, at a speed and a price that are not known here. "
                "Size them with --quick or --limit."
            )
    return max(_of_time(budget, works), _of_money(budget, works) / _SPENDABLE)


def keeps_limit(budget: Budget) -> bool:
    """A number of items outranks the word quick. It yields to a time or a sum, and the plan says so."""
    return not (budget.seconds or budget.dollars)


def largest(share_at: Callable[[int], float], least: int, most: int, room: float = 1.0) -> int:
    """About the largest size whose share is within `room`, or else `least`.

    Shares grow about in line with size, so a few tries find it, and none is far above the answer.
    """
    best, used, ceiling, misses = least, share_at(least), most, 0
    earlier, later = (0, 0.0), (least, used)
    for _ in range(_TRIES if used <= room else 0):
        aim = used + (room - used) * 0.9**misses
        slope = (later[1] - earlier[1]) / (later[0] - earlier[0])
        guess = int(min(ceiling, best + (aim - used) / slope + 1e-6)) if slope > 0 else ceiling
        if ceiling == most and guess > 0.9 * most:  # all the items make a better plan than nearly all
            guess = most
        if guess <= best or (guess < most and guess < 1.03 * best):
            break
        earlier, later = later, (guess, share_at(guess))
        if later[1] <= room:
            best, used = later
        else:
            ceiling, misses = guess - 1, misses + 1
    return best


def purpose(budget: Budget) -> str:
    """What a cut is for. It claims no fit, so it stays true wherever the plan is opened."""
    return "to save time" if budget.quick or budget.seconds else "to save money"


def passed_over(budget: Budget, metrics: Sequence[str]) -> tuple[LeftOut, ...]:
    reason = f"is left out {purpose(budget)}; name it to run it"
    return tuple(LeftOut(metric=name, reason=reason) for name in metrics)


def _allowed(budget: Budget) -> str:
    return "the time budget" if budget.seconds else "the budget of a quick look"


def judged(
    budget: Budget,
    works: Sequence[Work],
    *,
    named: Sequence[str] = (),
    dropped: Sequence[str] = (),
    lowered: bool = False,
) -> Budget:
    """The budget with what must be said of the finished plan. Raises `InputError` if that costs too much.

    `named` are the user's own flags that kept it from shrinking, and `lowered` says that it takes fewer items
    than their limit.
    """
    smallest = "even at the smallest useful size" + (f" with your {' and '.join(named)}" if named else "")
    if budget.dollars and (spent := _of_money(budget, works)) > 1:
        raise InputError(
            f"This could cost ${spent * budget.dollars:.3g}, {smallest}, and --cost-budget is "
            f"${budget.dollars:g}. Raise the budget, or ask for less."
        )
    cautions = ["It takes fewer items than your limit, which the budget does not allow."] * lowered
    if dropped:
        cautions.append(f"Left out {purpose(budget)}: {', '.join(dropped)}.")
    if budget.seconds and (
        remote := [each for each in works if each.calls and target_of(each.model).is_remote]
    ):
        rate = 60 * sum(each.calls for each in remote) / sum(each.seconds for each in remote)
        cautions.append(
            f"The speed of {', '.join(each.model.label for each in remote)} is unknown. The size assumes "
            f"{rate:,.0f} calls a minute, so the run may take longer."
        )
    over = f"The estimate is over {_allowed(budget)}, {smallest}." if _is_over(budget, works) else None
    return budget.model_copy(update={"cautions": tuple(cautions), "over": over})


def _is_over(budget: Budget, works: Sequence[Work]) -> bool:
    return _of_time(budget, works) > 1 + 1e-9


def with_budget(plan: Plan, budget: Budget, notes: Sequence[str] = ()) -> Plan:
    """`notes` say what was cut."""
    asked = {"quick": budget.quick, "time_budget": budget.seconds, "cost_budget": budget.dollars}
    spec = plan.spec and plan.spec.model_copy(
        update={"settings": plan.spec.settings | {name: own for name, own in asked.items() if own}}
    )
    return plan.model_copy(
        update={"budget": budget, "spec": spec, "notes": (*budget.warnings, *notes, *plan.notes)}
    )


def judged_here(plans: Sequence[Plan]) -> list[Plan]:
    """Saved plans keep their size. Whether it fits depends on the machine that opens them."""
    if (budget := plans[0].budget) is None:
        return list(plans)
    over = None
    if _is_over(budget, [Work.of(each) for each in plans]):
        over = budget.over or f"On this machine, the estimate is over {_allowed(budget)}."
    here = budget.model_copy(update={"over": over})
    return [
        each.model_copy(
            update={
                "budget": here,
                "notes": (*here.warnings, *(note for note in each.notes if note not in budget.warnings)),
            }
        )
        for each in plans
    ]
