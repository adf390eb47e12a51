"""A mitigation's plan."""

from bias_engine.core.text import counted
from bias_engine.mitigation.declaration import find_mitigator
from bias_engine.mitigation.recommending import recommended, why_recommended
from bias_engine.mitigation.records import (
    MethodPlan,
    MitigationPlan,
)
from bias_engine.render import plan_document as plans
from bias_engine.render import plan_glance as glance
from bias_engine.render.document import (
    Document,
    Entry,
    Facts,
    Section,
)
from bias_engine.render.formats import Layout
from bias_engine.render.parts import file_facts, known, not_run, notices
from bias_engine.render.text import axis_words, one_line

_DETECTS = "What change it can detect is not known before the run."


def notes_of(plan: MitigationPlan) -> list[str]:
    return list(dict.fromkeys([*(note for each in plan.measured for note in each.notes), *plan.notes]))


def fitted_on(method: MethodPlan) -> str | None:
    if method.selection is None:
        return None
    apart = f", without {method.overlapping:,} that are among the test items" * bool(method.overlapping)
    return f"{counted(method.items, 'item')} from {method.selection.label}{apart}"


def _effort(work: MethodPlan | MitigationPlan, plan: MitigationPlan) -> str:
    return plans.effort(plan.baseline, work.calls, work.seconds, work.cost)


def _planned_method(method: MethodPlan, plan: MitigationPlan) -> Entry:
    defaults = find_mitigator(method.method).options().model_dump(mode="json")
    facts = {
        "fitted on": fitted_on(method),
        **({method.scorer.role: str(method.scorer)} if method.scorer else {}),
        "control": method.control,
        "cannot change": ", ".join(method.unaffected),
    }
    about = [Facts([*plans.changed_options(method.options, defaults), *known(facts)])]
    flags = ["experimental"] * method.experimental
    return Entry(name=method.label, flags=flags, summary=_effort(method, plan), about=about)


def mitigation_plan_document(plan: MitigationPlan) -> Document:
    base = plan.baseline
    bias = [plans.step_entry(step) for step in base.steps if step.metric != plan.utility]
    utility = [plans.step_entry(step) for step in base.steps if step.metric == plan.utility]
    sides = [
        Section(f"Side effects on {each.axis}", list(map(plans.step_entry, each.steps)))
        for each in plan.side_effects
    ]
    methods = [_planned_method(method, plan) for method in plan.methods]
    files = [file for each in plan.measured for step in each.all_steps for file in step.provenance]
    files += [file for method in plan.methods for file in method.provenance]
    downloads = dict.fromkeys([*base.downloads, *(line for each in plan.methods for line in each.downloads)])
    document = Document(
        opening=plans.heading(plan.id, base),
        blocks=[
            plans.sampling(base),
            Section("Bias, before and after", bias),
            Section(
                f"Utility, of which {100 * plan.tolerance:g}% may be lost",
                [*utility, *plans.ability_check(base)],
            ),
            *sides,
            Section("Methods, each with its fit, its measurements and its control", methods),
            Section("Data", [file_facts(files, in_full=False)]),
            not_run(plan.left_out, "Left out"),
            *notices("note", (*base.model.notes, *notes_of(plan))),
        ],
        closing={
            "To download": "; ".join(downloads) or "nothing",
            "Total with an empty cache": _effort(plan, plan),
        },
    )
    return _with_glance(document, plan)


def _method_line(method: MethodPlan) -> str:
    fitted = (
        f", fitted on {counted(method.items, 'item')} from {method.selection.label}"
        if method.selection
        else ""
    )
    return one_line(method.label + " (experimental)" * method.experimental + fitted)


def _with_glance(document: Document, plan: MitigationPlan) -> Document:
    base, methods = plan.baseline, plan.methods
    usual = [why_recommended(name, (), base.model) for name in recommended(base.model, base.axis)[:1]]
    chosen = " (none was named)" * any(note in usual for note in plan.notes)
    facts = [
        *((f"Method{chosen}", _method_line(method)) for method in methods),
        ("Limit", f"{100 * plan.tolerance:g}% of its utility ({plan.utility}) may be lost"),
        *known({"Side effects": ", ".join(axis_words(each.axis or "") for each in plan.side_effects)}),
    ]
    scorers = (line for method in methods if method.scorer for line in plans.scorer_reach(method.scorer))
    fitting = glance.licence(file for method in methods for file in method.provenance)
    return glance.with_glance(
        document,
        f"Mitigation of {glance.subject(base)}, {glance.scope(base)}",
        base.steps,
        facts=[*glance.own_files(base), Facts(facts), glance.size(base, _DETECTS)],
        notes=[
            *glance.remarks(base.model),
            *(note for note in notes_of(plan) if note not in usual),
            *fitting,
        ],
        exclusions=len(plan.left_out),
        reach=[plans.reach_facts(plan.measured, scorers)],
    )


MITIGATION_PLANS = Layout({MitigationPlan: mitigation_plan_document})
