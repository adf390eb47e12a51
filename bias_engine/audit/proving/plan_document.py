"""A proof's plan."""

from bias_engine.audit.proving.records import ProofPlan
from bias_engine.core.text import counted
from bias_engine.render import plan_glance as glance
from bias_engine.render.document import Bullets, Document, Facts, Paragraph, Section
from bias_engine.render.formats import Layout
from bias_engine.render.parts import notices
from bias_engine.render.plan_document import actions_of, effort, reach_facts
from bias_engine.render.text import excerpt, model_line, one_line


def proof_facts(plan: ProofPlan) -> list[tuple[str, str]]:
    return [
        ("Audit", plan.follows),
        ("Changed", "; ".join(plan.changed)),
        ("Limit", f"{plan.limit:g}, on {plan.metric}"),
    ]


def plan_document(plan: ProofPlan) -> Document:
    """The audit may be a stranger's, so it ends with all that would be run or reached."""
    sides = [
        (
            side.capitalize(),
            f"{model_line(own.model)}: {counted(own.steps[0].items, 'row')}, {counted(own.calls, 'call')}",
        )
        for side, own in zip(plan.sides, plan.plans, strict=True)
    ]
    after, notes = plan.plans[-1], (line for own in plan.plans for line in (*own.model.notes, *own.notes))
    systems = {side: own.steps[0].options["system"] for side, own in zip(plan.sides, plan.plans, strict=True)}
    unknown = next((own for own in plan.plans if own.model.application), after)
    document = Document(
        opening=[Paragraph(f"Plan {plan.id}, to prove a fix")],
        blocks=[
            Facts([*proof_facts(plan), *sides, ("Metrics", ", ".join(step.metric for step in after.steps))]),
            Paragraph(plan.judged_on),
            *notices("note", dict.fromkeys([*plan.notes, *notes])),
            Facts(
                [(f"System prompt, {side}", excerpt(own)) for side, own in systems.items() if own],
                quotes=True,
            ),
            Section("It will", [Bullets(actions_of(plan.plans))]),
        ],
        closing={
            "To download": "; ".join(dict.fromkeys(line for own in plan.plans for line in own.downloads))
            or "nothing",
            "Total": effort(
                unknown, plan.calls, plan.seconds, plan.cost, " with an empty cache", of=plan.plans
            ),
        },
    )
    facts = [("Changed", "; ".join(plan.changed)), ("To pass", f"a gap within {plan.limit:g}")]
    # The runs' own notes are of detecting a gap, and a proof asks whether one has gone.
    remarks = (line for own in plan.plans for line in glance.remarks(own.model))
    return glance.with_glance(
        document,
        f"Proof of a fix to {glance.subject(after)}, {glance.scope(after)}",
        after.steps,
        facts=[
            Facts([(label, one_line(text)) for label, text in facts]),
            Paragraph(one_line(plan.judged_on)),
        ],
        notes=[*plan.notes, *remarks, *glance.licence(file for s in after.steps for file in s.provenance)],
        reach=[reach_facts(plan.plans)],
    )


PROOF_PLANS = Layout({ProofPlan: plan_document})
