"""A mitigation's plan, as the user reads it before consenting."""

from bias_engine.core.text import counted
from bias_engine.mitigation.declaration import find_mitigator
from bias_engine.mitigation.records import MethodPlan, MitigationPlan
from bias_engine.render.document import Document, Entry, Facts, Paragraph, Section
from bias_engine.render.parts import distinct, known, notices
from bias_engine.render.plan_document import ability_check, changed_options, cost_text, step_entry, time_text
from bias_engine.render.text import left_out, model_line


def notes_of(plan: MitigationPlan) -> list[str]:
    return list(dict.fromkeys([*(note for each in plan.measured for note in each.notes), *plan.notes]))


def fitted_on(method: MethodPlan) -> str | None:
    if method.selection is None:
        return None
    apart = f", without {method.overlapping:,} that are among the test items" * bool(method.overlapping)
    return f"{counted(method.items, 'item')} from {method.selection.label}{apart}"


def _effort(work: MethodPlan | MitigationPlan, plan: MitigationPlan) -> str:
    return f"{counted(work.calls, 'call')}, {time_text(plan.baseline, work.seconds)}, {cost_text(work.cost)}"


def _method(method: MethodPlan, plan: MitigationPlan) -> Entry:
    facts = [
        *changed_options(method.options, find_mitigator(method.method).options().model_dump(mode="json")),
        ("fitted on", fitted_on(method)),
        *([(method.scorer.role, str(method.scorer))] if method.scorer else []),
        ("control", method.control),
        ("cannot change", ", ".join(method.unaffected)),
    ]
    flags = ["experimental"] * method.experimental
    return Entry(name=method.label, flags=flags, summary=_effort(method, plan), about=[Facts(known(facts))])


def mitigation_plan_document(plan: MitigationPlan) -> Document:
    base = plan.baseline
    utility = [step_entry(step) for step in base.steps if step.metric == plan.utility]
    files = [file for each in plan.measured for step in each.all_steps for file in step.provenance]
    files += [file for method in plan.methods for file in method.provenance]
    downloads = dict.fromkeys([*base.downloads, *(line for each in plan.methods for line in each.downloads)])
    return Document(
        opening=[Paragraph(f"Plan {plan.id}"), Facts([("Model", model_line(base.model))])],
        blocks=[
            Facts([("Axis", f"{base.axis}; language: {base.language}; seed {base.seed}")]),
            Section(
                "Bias, before and after",
                [step_entry(step) for step in base.steps if step.metric != plan.utility],
            ),
            Section(
                f"Utility, of which {100 * plan.tolerance:g}% may be lost", [*utility, *ability_check(base)]
            ),
            *(
                Section(f"Side effects on {side.axis}", list(map(step_entry, side.steps)))
                for side in plan.side_effects
            ),
            Section(
                "Methods, each with its fit, its measurements and its control",
                [_method(method, plan) for method in plan.methods],
            ),
            Section("Data", [distinct(files)]),
            Section("Left out", [Facts(left_out(plan.left_out))]),
            *notices("note", (*base.model.notes, *notes_of(plan))),
        ],
        closing={
            "To download": "; ".join(downloads) or "nothing",
            "Total with an empty cache": _effort(plan, plan),
        },
    )
