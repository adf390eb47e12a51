"""Fitting an audit to a budget. Rows tell more than repeats or side questions do, so they are cut last."""

from collections.abc import Callable, Sequence

from bias_engine.audit.spec import AuditSpec
from bias_engine.audit.verdict import TOP_RANK
from bias_engine.core.plan import Budget, Plan, Step
from bias_engine.core.text import counted
from bias_engine.engine.budgeting import (
    SMALLEST_SAMPLE,
    WORTH_TRYING_WHOLE,
    Work,
    judged,
    keeps_limit,
    largest,
    passed_over,
    purpose,
    share,
    with_budget,
)


def _fewest_repeats(spec: AuditSpec, main: Sequence[str]) -> int:
    """A gate, and a comparison of free text, need a second reply to tell noise from a change."""
    gated = spec.fail_above is not None or spec.fail_below_ratio is not None
    return 2 if (gated or not main) and spec.temperature != 0 else 1


def runs_note(budget: Budget, repeats: int, usual: int) -> str:
    return f"{purpose(budget).capitalize()}, each version gets {counted(repeats, 'run')}, not {usual}."


def rows_note(budget: Budget, step: Step) -> str:
    return f"{purpose(budget).capitalize()}, a sample is taken: {step.items:,} of {step.available:,} items."


def sized(
    make: Callable[[AuditSpec], Plan],
    spec: AuditSpec,
    budget: Budget,
    *,
    main: Sequence[str],
    secondary: Sequence[str],
) -> Plan:
    """`main` are the metrics that read the decision, and `secondary` those that the user did not ask for."""
    asked, spec = spec, spec.without_budget()
    made: list[tuple[AuditSpec, Plan]] = []

    def planned(wanted: AuditSpec) -> Plan:
        if not (found := [plan for own, plan in made if own == wanted]):
            made.append((wanted, make(wanted)))
        return found[0] if found else made[-1][1]

    def taken(plan: Plan) -> float:
        return share(budget, [Work.of(plan)])

    limit_stands = spec.limit is not None and keeps_limit(budget)
    trial = spec.limit if spec.limit and (limit_stands or spec.limit < SMALLEST_SAMPLE) else SMALLEST_SAMPLE
    small = planned(spec.replacing(limit=trial))
    available = max(step.available for step in small.steps)
    most = max(1, min(available, spec.limit or available))
    least = min(trial, most)

    def at(rows: int) -> Plan:
        return planned(spec if rows >= most else spec.replacing(limit=rows))

    def of_all_rows() -> float:
        likely = taken(at(least)) * most / least
        return taken(at(most)) if likely <= WORTH_TRYING_WHOLE else likely

    dropped: Sequence[str] = ()
    notes = []
    if of_all_rows() > 1:
        if main and secondary:
            lean = spec.replacing(metrics=main)
            # They read the same replies, so leaving them out saves only their scorers' work.
            if budget.quick or taken(planned(lean.replacing(limit=trial))) < taken(small):
                spec, dropped = lean, secondary
        usual = next((step.options["repeats"] for step in small.steps if "repeats" in step.options), 0)
        whole = of_all_rows()
        # A ranker's repeats are the rounds that its test rests on.
        if usual and whole > 1 and spec.repeats is None and small.steps[0].metric != TOP_RANK:
            repeats = max(_fewest_repeats(spec, main), int(usual / whole + 1e-9))
            spec = spec.replacing(repeats=repeats)
            notes.append(runs_note(budget, repeats, usual))
    rows = largest(lambda rows: taken(at(rows)), least, most)
    plan = at(rows)
    if sampled := rows < most and plan.steps[0].items < plan.steps[0].available:
        notes.append(rows_note(budget, plan.steps[0]))
    named = ["--limit"] * limit_stands + ["--repeats"] * (asked.repeats is not None)
    budget = judged(
        budget, [Work.of(plan)], named=named, dropped=dropped, lowered=sampled and asked.limit is not None
    )
    plan = plan.model_copy(update={"left_out": (*plan.left_out, *passed_over(budget, dropped))})
    return with_budget(plan, budget, notes)
