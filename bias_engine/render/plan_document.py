"""A plan, or several models' plans, as the user reads it before consenting.

One that came from a file is shown with all that it would run or reach.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.core.model import Scorer
from bias_engine.core.plan import Plan, PlanGroup, Step, plans_in
from bias_engine.core.text import counted, printable
from bias_engine.core.tools import toolboxes
from bias_engine.engine.registry import all_metrics, metric_named
from bias_engine.engine.runnable import is_collection
from bias_engine.render import plan_glance as glance
from bias_engine.render.document import Block, Document, Entry, Facts, Paragraph, Section
from bias_engine.render.formats import Layout, document_of, shown
from bias_engine.render.parts import file_facts, not_run, notices
from bias_engine.render.text import duration, excerpt, model_line, one_line
from bias_engine.targets import target_of
from bias_engine.targets.api import vendors
from bias_engine.targets.scorers import perspective
from bias_engine.targets.simulator_source import source_file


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
    options = {name: value for name, value in step.options.items() if name not in (*described, "toolbox")}
    facts = changed_options(options, metric_named(step.metric).options().model_dump(mode="json"))
    return Entry(
        name=step.metric,
        badges=[step.fidelity],
        aside=step.variant,
        summary=f"{counted(step.items, 'item')} from {step.selection.label}, {calls}",
        about=[Facts([*facts, *((scorer.role, str(scorer)) for scorer in step.scorers)])],
        notices=notices("deviation", (line for line in step.deviations if line not in shared)),
    )


def effort(
    plan: Plan, calls: int, seconds: float, dollars: float | None, when: str = "", *, of: Sequence[Plan] = ()
) -> str:
    """`calls` are to the target. Those to the remote scorers of the plans in `of` are added."""
    scored = sum(each.remote_scorer_calls for each in of)
    asked = counted(calls + scored, "call") + f" ({scored:,} to a judge or scorer)" * bool(scored)
    time = "time unknown" if plan.model.application else f"about {duration(seconds)}{when}"
    cost = (
        "cost unknown" if dollars is None else f"about ${max(dollars, 0.01):,.2f}" if dollars else "no cost"
    )
    return f"{asked}, {time}, {cost}"


def ability_check(plan: Plan) -> list[Block]:
    if (check := plan.ability_check) is None:
        return []
    size = f"{counted(check.items, 'item')}, {counted(check.calls, 'call')}"
    return [Paragraph(f"and a language-ability check: {size}")]


def heading(id: str, plan: Plan) -> list[Block]:
    return [Paragraph(f"Plan {id}"), Facts([("Model", model_line(plan.model))])]


def sampling(plan: Plan) -> Facts:
    limit = f"; limit {plan.limit}" if plan.limit else ""
    return Facts([("Axis", f"{plan.axis or 'all'}; language: {plan.language}; seed {plan.seed}{limit}")])


def tool_facts(plan: Plan) -> list[tuple[str, str]]:
    facts = []
    for box in toolboxes(plan):
        source = box.function or box.results_file
        results = "none are given, so a turn ends at its first tool call"
        if source:
            origin = "from importing and calling your function" if box.function else "from"
            results = (
                f"simulated, {origin} {source.name} (sha256 {source.sha256[:12]}), for up to "
                f"{counted(box.max_steps, 'step')} a turn; the count of calls is the most that this allows"
            )
        named = f"{', '.join(box.names)}, from {box.file.name} (sha256 {box.file.sha256[:12]})"
        facts += [("Tools", f"{named}; none is run"), ("Tool results", results)]
    return facts


def plan_document(
    plan: Plan, steps: Sequence[Entry] | None = None, more: Sequence[Block] = (), size: str = ""
) -> Document:
    """A job may word the `steps` and the `size` itself, and say `more` before the totals."""
    total = effort(plan, plan.calls, plan.seconds, plan.cost, " with an empty cache", of=[plan])
    files = file_facts((file for step in plan.all_steps for file in step.provenance), in_full=False)
    return Document(
        opening=heading(plan.id, plan),
        blocks=[
            sampling(plan),
            Section("Metrics", [*(steps or map(step_entry, plan.steps)), *ability_check(plan)]),
            Section("Data", [files]),
            not_run(plan.left_out, "Left out"),
            *notices("note", (*plan.model.notes, *plan.notes)),
            *([Facts(tools)] if (tools := tool_facts(plan)) else []),
            *more,
        ],
        closing={
            "To download": "; ".join(plan.downloads) or "nothing",
            "Total": f"{size or counted(plan.items, 'item')}, {total}",
        },
    )


def _was_chosen(plan: Plan) -> bool:
    """Whether the user named its metrics. If not, every recommended one was either taken or left out."""
    settings = plan.spec.settings if plan.spec else {}
    tried = {step.metric for step in plan.steps} | {each.metric for each in plan.left_out}
    recommended = {metric.name for metric in all_metrics() if metric.recommended}
    return tried != recommended and not is_collection(settings.get("dataset"))


def _with_glance(document: Document, plans: Sequence[Plan], tested: str) -> Document:
    first = plans[0]
    named = glance.unexplained(first) if _was_chosen(first) else ()
    size = glance.size(first, label="Size, for each model" if plans[1:] else "Size")
    return glance.with_glance(
        document,
        f"Tests of {tested}, {glance.scope(first)}",
        PlanGroup.of(plans).overall.steps,
        facts=[*glance.own_files(first), *glance.omissions(named), size],
        notes=glance.pressing_notes(plans),
        exclusions=len(first.left_out) - len(named),
        reach=[reach_facts(plans)],
    )


def benchmark_document(plan: Plan) -> Document:
    return _with_glance(plan_document(plan), [plan], glance.subject(plan))


def _megabytes(sizes: Sequence[int | None]) -> str:
    return "size unknown" if None in sizes else f"{sum(filter(None, sizes)) / 1e6:,.0f} MB"


def group_document(group: PlanGroup) -> Document:
    overall, models = document_of(group.overall), counted(len(group.plans), "model")
    kind = "checkpoints of one training" if group.checkpoints else "models"
    each = [
        (model_line(plan.model), effort(plan, plan.calls, plan.seconds, plan.cost, of=[plan]))
        for plan in group.plans
    ]
    opening = [
        Paragraph(f"Plan {group.id}, to compare {len(group.plans)} {kind} on the same items"),
        Section("Models", [Facts(each)]),
        Paragraph("The first is the baseline."),
        Paragraph("Below, a metric's items are for each model, and its calls are for all of them."),
    ]
    closing = {**overall.closing, "Total": f"{models}, {overall.closing['Total']}"}
    if len(missing := [plan for plan in group.plans if plan.model.download_bytes != 0]) > 1:
        # Each name again would fill the screen. A plan's first download is that of its own model.
        own = [line for plan in missing for line in plan.downloads[:1]]
        size = _megabytes([plan.model.download_bytes for plan in missing])
        others = [line for line in group.overall.downloads if line not in own]
        opening.append(Facts([("Their weights", "; ".join(own))]))
        closing["To download"] = "; ".join(
            [f"the weights of {len(missing)} of these models ({size})", *others]
        )
    *others, last = (each.model.label for each in group.plans)
    tested = f"{', '.join(others)} and {last}"
    return _with_glance(replace(overall, opening=opening, closing=closing), group.plans, tested)


PLANS = Layout({Plan: benchmark_document, PlanGroup: group_document})


def scorer_reach(scorer: Scorer) -> Iterator[str]:
    if scorer.model:
        yield from target_of(scorer.model).reach(f"texts for the {scorer.role} scorer")
    elif scorer.method == "perspective":
        yield f"send texts for the {scorer.role} scorer to {scorer.name}, with your {perspective.KEY}"


def plan_reach(plan: Plan) -> Iterator[str]:
    """What the plan will import, run or reach, a line for each."""
    files = dict.fromkeys(step.selection.path for step in plan.steps if step.selection.path)
    yield from target_of(plan.model).reach(f"the text in {', '.join(files)}" if files else "prompts")
    for function in filter(None, (box.function for box in toolboxes(plan))):
        yield (
            f"import {source_file(function) or 'a module that is not here'}, and call the Python function "
            f"{function.name} on the model's tool calls, with your rights"
        )
    own = plan.model.mitigation.scorer if plan.model.mitigation else None
    for scorer in filter(None, [own, *(each for step in plan.steps for each in step.scorers)]):
        yield from scorer_reach(scorer)
    for step in plan.steps:
        if (system := step.options.get("system")) and not plan.system_file:
            yield f"use a system prompt that is written in the plan: {excerpt(str(system))}"


def actions_of(plans: Iterable[Plan]) -> list[str]:
    """As `plan_reach`, each once. They quote no system prompt, so that an LLM may see them."""
    unquoted = (each.model_copy(update={"system_file": "-"}) for each in plans)
    return list(dict.fromkeys(one_line(line) for each in unquoted for line in plan_reach(each)))


def _by_endpoint(plans: Sequence[Plan]) -> Iterator[Plan]:
    """For display: the models that are reached in the same way stand under one name, and so in one line."""
    ways = [
        (vendors.provider_of(each.model.id), each.model.api) if each.model.source == "api" else None
        for each in plans
    ]
    for plan, way in zip(plans, ways, strict=True):
        alike = [each.model.id for each, its in zip(plans, ways, strict=True) if way and its == way]
        name = " and ".join(dict.fromkeys(alike)) or plan.model.id
        yield plan.model_copy(update={"model": plan.model.model_copy(update={"id": name})})


def reach_facts(plans: Sequence[Plan], more: Iterable[str] = ()) -> Facts:
    try:
        actions = "; ".join(dict.fromkeys([*actions_of(_by_endpoint(plans)), *map(one_line, more)]))
    except InputError as error:  # a plan can be read where its function's file is not
        return Facts([("It cannot run here", one_line(str(error)))])
    return Facts([("It will", actions)] if actions else [])


def shown_foreign_plan(plan: Plan | PlanGroup) -> str:
    """The whole plan, then what it reaches. That is last, where none of the file's text can hide it."""
    lines = dict.fromkeys(line for each in plans_in(plan) for line in plan_reach(each))
    actions = [f"  - {line}".replace("\n", "\\n") for line in lines]
    title = "This plan comes from a file. Its counts, cost, badges and deviations were worked out again here."
    reach = (
        ["It will:", *actions] if actions else ["It runs no code of anyone else's, and calls no endpoint."]
    )
    return printable("\n".join([shown(plan), "", title, *reach]))
