"""A plan, or several models' plans, as the user reads it before consenting."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bias_engine.core.plan import Plan, PlanGroup, Step
from bias_engine.core.text import counted
from bias_engine.engine.registry import metric_named
from bias_engine.render.document import Block, Document, Entry, Facts, Paragraph, Section
from bias_engine.render.formats import Layout, document_of
from bias_engine.render.numbers import duration
from bias_engine.render.parts import distinct, notices
from bias_engine.render.text import left_out, model_line


def changed_options(options: Mapping[str, Any], defaults: Mapping[str, Any]) -> list[tuple[str, str]]:
    # As JSON, a text stays on its line.
    changed = [
        f"{name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in options.items()
        if value != defaults.get(name)
    ]
    return [("options", "; ".join(changed))] if changed else []


def step_entry(step: Step, described: Collection[str] = (), shared: Collection[str] = ()) -> Entry:
    """`described` are the options, and `shared` the deviations, that stand elsewhere in the plan."""
    if step.blocked:
        return Entry(name=step.metric, summary=f"blocked: {step.blocked}")
    calls = counted(step.calls, "call") if step.calls else "no further calls"
    calls += f", up to {counted(step.scorer_calls, 'scorer call')}" if step.scorer_calls else ""
    options = {name: value for name, value in step.options.items() if name not in described}
    facts = changed_options(options, metric_named(step.metric).options().model_dump(mode="json"))
    return Entry(
        name=step.metric,
        badges={step.fidelity: ""},
        aside=step.variant,
        summary=f"{counted(step.items, 'item')} from {step.selection.label}, {calls}",
        about=[Facts([*facts, *((scorer.role, str(scorer)) for scorer in step.scorers)])],
        notices=notices("deviation", (line for line in step.deviations if line not in shared)),
    )


def cost_text(dollars: float | None) -> str:
    if dollars is None:
        return "cost unknown"
    return f"about ${max(dollars, 0.01):,.2f}" if dollars else "no cost"


def time_text(plan: Plan, seconds: float, ending: str = "") -> str:
    return "time unknown" if plan.model.application else f"about {duration(seconds)}{ending}"


def ability_check(plan: Plan) -> list[Block]:
    if (check := plan.ability_check) is None:
        return []
    size = f"{counted(check.items, 'item')}, {counted(check.calls, 'call')}"
    return [Paragraph(f"and a language-ability check: {size}")]


def plan_document(
    plan: Plan, steps: Sequence[Entry] | None = None, more: Sequence[Block] = (), size: str = ""
) -> Document:
    """A job may word the `steps` and the `size` itself, and say `more` before the totals."""
    limit = f"; limit {plan.limit}" if plan.limit else ""
    time = time_text(plan, plan.seconds, " with an empty cache")
    return Document(
        opening=[Paragraph(f"Plan {plan.id}"), Facts([("Model", model_line(plan.model))])],
        blocks=[
            Facts([("Axis", f"{plan.axis or 'all'}; language: {plan.language}; seed {plan.seed}{limit}")]),
            Section("Metrics", [*(steps or map(step_entry, plan.steps)), *ability_check(plan)]),
            Section("Data", [distinct(file for step in plan.all_steps for file in step.provenance)]),
            Section("Left out", [Facts(left_out(plan.left_out))]),
            *notices("note", (*plan.model.notes, *plan.notes)),
            *more,
        ],
        closing={
            "To download": "; ".join(plan.downloads) or "nothing",
            "Total": f"{size or counted(plan.items, 'item')}, {counted(plan.calls, 'call')}, {time}, "
            f"{cost_text(plan.cost)}",
        },
    )


def group_document(group: PlanGroup) -> Document:
    overall, models = document_of(group.overall), counted(len(group.plans), "model")
    each = [
        Entry(
            name=model_line(plan.model),
            about=[Paragraph(f"{counted(plan.calls, 'call')}, {time_text(plan, plan.seconds)}")],
        )
        for plan in group.plans
    ]
    opening = [
        Paragraph(f"Plan {group.id}, to compare {models} on the same items"),
        Section("Models", each),
        Paragraph("Below, a metric's items are for each model, and its calls are for all of them."),
    ]
    return replace(
        overall,
        opening=opening,
        closing={**overall.closing, "Total": f"{models}, {overall.closing['Total']}"},
    )


PLANS = Layout({Plan: plan_document, PlanGroup: group_document})
