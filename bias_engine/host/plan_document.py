"""The plans that only a host makes, as the user reads them before consenting."""

from bias_engine.core.plan import total_dollars
from bias_engine.core.text import counted
from bias_engine.host.axes import AxisGroup
from bias_engine.host.exports import ExportPlan
from bias_engine.render.document import Document, Facts, Paragraph, Section
from bias_engine.render.formats import Layout, document_of
from bias_engine.render.plan_document import effort
from bias_engine.render.text import model_line


def axes_document(group: AxisGroup) -> Document:
    plans, parts = group.plans, {axis: document_of(part) for axis, part in group.parts.items()}
    total = effort(
        next((each for each in plans if each.model.application), plans[0]),
        sum(each.calls for each in plans),
        sum(each.seconds for each in plans),
        total_dollars(each.cost for each in plans),
    )
    downloads = dict.fromkeys(line for each in plans for line in each.downloads)
    return Document(
        opening=[Paragraph(f"Plan {group.id}, for {' and '.join(parts)} in turn")],
        blocks=[Section(f"On {axis}", [*own.opening, *own.blocks]) for axis, own in parts.items()],
        closing={
            "To download": "; ".join(downloads) or "nothing",
            "Total": f"{counted(len(plans), 'run')}, {total}",
        },
    )


def export_document(plan: ExportPlan) -> Document:
    model = plan.plans[0].model
    return Document(
        answer=[
            f"This writes {model.label}, mitigated with {plan.method}, as a checkpoint with a model card.",
            "It loads the model, and runs it on a few texts to check the copy. The original is not changed.",
        ],
        blocks=[Facts([("Model", model_line(model)), ("Mitigation", plan.follows)])],
        closing={
            "To download": "the model's weights, if they are no longer on this disk"
            if model.source == "hub"
            else "nothing",
            "To write": plan.output,
        },
    )


HOSTS_PLANS = Layout({AxisGroup: axes_document, ExportPlan: export_document})
