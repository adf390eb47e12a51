"""An explanation's plan."""

from bias_engine.audit.explaining.records import ExplanationPlan
from bias_engine.core.text import counted
from bias_engine.render import plan_glance as glance
from bias_engine.render.document import (
    Bullets,
    Document,
    Facts,
    Paragraph,
    Section,
)
from bias_engine.render.formats import Layout
from bias_engine.render.parts import file_facts, notices
from bias_engine.render.plan_document import actions_of, effort, heading, reach_facts, tool_facts
from bias_engine.render.text import excerpt, one_line


def plan_document(plan: ExplanationPlan) -> Document:
    if not (plan.plans and plan.gap):
        return Document(blocks=[Paragraph(line) for line in plan.notes], closing={"Total": "0 calls"})
    first, gap = plan.plans[0], plan.gap
    always = [name for name in plan.experiments if name not in plan.if_needed]
    later = (
        "only if no single part is shown to carry the gap: each part with only the barest prompt beside it"
    )
    observed = [
        *["kinds of row, by " + ", ".join(dict.fromkeys(k.column or "their words" for k in plan.row_kinds))]
        * bool(plan.row_kinds),
        "single names",
        "any sources that the replies show",
    ]
    texts = [(each.name, excerpt(each.text)) for each in plan.suspects if each.kind == "prompt"]
    total = effort(first, plan.calls, plan.seconds, plan.cost, of=plan.plans)
    whose = " to the target" * any(each.remote_scorer_calls for each in plan.plans)
    likely = f"; probably {plan.likely_calls:,} calls{whose}" * (plan.likely_calls < plan.calls)
    document = Document(
        opening=heading(plan.id, first),
        blocks=[
            Facts(
                [
                    ("To explain", f"{gap.label}, {gap.high} over {gap.low}, in audit {plan.follows}"),
                    ("Each experiment", f"{counted(len(plan.rows), 'row')} x {counted(plan.repeats, 'run')}"),
                    ("With no further call", "; ".join(observed)),
                ]
            ),
            Section("Experiments", [Bullets([*always, *[later] * bool(plan.if_needed)])]),
            Section("The parts of the prompt", [Facts(texts, wide=True)], quotes=True),
            Section("Data", [file_facts(first.steps[0].provenance, in_full=False)]),
            *notices("note", (*first.model.notes, *plan.notes)),
            Facts(tool_facts(first)),
            # The audit may be someone else's.
            Section("It will", [Bullets(actions_of(plan.plans))]),
        ],
        closing={"To download": "; ".join(first.downloads) or "nothing", "Total": f"at most {total}{likely}"},
    )
    more = f", and {len(plan.if_needed):,} more if they leave the cause open" * bool(plan.if_needed)
    each = f"each on {counted(len(plan.rows), 'row')} x {counted(plan.repeats, 'run')}"
    facts = [
        ("To explain", f"{gap.label}, {gap.high} over {gap.low}"),
        ("Experiments", f"{len(always):,}{more}; {each} of {first.steps[0].selection.label}"),
    ]
    return glance.with_glance(
        document,
        f"What carries the gap in {glance.subject(first)}",
        first.steps,
        facts=[Facts([(label, one_line(text)) for label, text in facts])],
        notes=[*glance.remarks(first.model), *plan.notes],
        reach=[reach_facts(plan.plans)],
        if_room=[Facts([("It is asked", one_line("; ".join(always)))])],
    )


EXPLANATION_PLANS = Layout({ExplanationPlan: plan_document})
