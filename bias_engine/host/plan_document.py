"""The plans that only a host makes, as the user reads them before consenting."""

from collections.abc import Iterator, Mapping, Sequence

from bias_engine.core.plan import Plan, Step, merged_lines, plans_in, total_dollars
from bias_engine.core.text import counted
from bias_engine.engine.detecting import sensitivity
from bias_engine.host.axes import AxisGroup
from bias_engine.host.exports import ExportPlan
from bias_engine.render import plan_glance as glance
from bias_engine.render.document import Document, Facts, Notice, Paragraph, Section, walk
from bias_engine.render.formats import Layout, document_of
from bias_engine.render.plan_document import effort, reach_facts
from bias_engine.render.text import axis_words, model_line

_APART = "Each axis has its own report, whose findings are corrected for its own tests alone."


def axes_document(group: AxisGroup) -> Document:
    plans, parts = group.plans, {axis: document_of(part) for axis, part in group.parts.items()}
    total = effort(
        next((each for each in plans if each.model.application), plans[0]),
        sum(each.calls for each in plans),
        sum(each.seconds for each in plans),
        total_dollars(each.cost for each in plans),
        of=plans,
    )
    downloads = dict.fromkeys(line for each in plans for line in each.downloads)
    whole = Document(
        opening=[Paragraph(f"Plan {group.id}, for {' and '.join(parts)} in turn"), Paragraph(_APART)],
        blocks=[Section(f"On {axis}", [*own.opening, *own.blocks]) for axis, own in parts.items()],
        closing={
            "To download": "; ".join(downloads) or "nothing",
            "Total": f"{counted(len(plans), 'run')}, {total}",
        },
    )
    firsts = {axis_words(axis): plans_in(part)[0] for axis, part in group.parts.items()}
    models = " and ".join(dict.fromkeys(map(glance.subject, plans)))
    language = f", in the language {plans[0].language}" * (plans[0].language != "en")
    notices = merged_lines([(axis_words(axis), _notices(own)) for axis, own in parts.items()])
    return glance.with_glance(
        whole,
        f"Tests of {models}, on {', then '.join(firsts)}{language}, counted together",
        _summed(list(firsts.values())),
        facts=[*glance.own_files(plans[0]), Facts([*_only_on(firsts), *_sizes(firsts)])],
        notes=notices,
        exclusions=len({each.metric for plan in firsts.values() for each in plan.left_out}),
        reach=[reach_facts(plans)],
    )


def _notices(document: Document) -> list[str]:
    """What one axis's own short form would have said. The steps tell of those that are blocked."""
    return [
        each.text if each.kind == "note" else f"{each.kind}: {each.text}"
        for each in walk(document.glance)
        if isinstance(each, Notice) and each.kind != "blocked"
    ]


def _summed(plans: Sequence[Plan]) -> list[Step]:
    """For display: a metric on one dataset stands once, with its items on all the axes."""
    alike: dict[object, list[Step]] = {}
    for step in (step for plan in plans for step in plan.steps):
        alike.setdefault((step.metric, step.fidelity, step.selection.dataset, step.blocked), []).append(step)
    return [
        same[0].model_copy(
            update={
                "items": sum(each.items for each in same),
                "deviations": tuple(line for each in same for line in each.deviations),
            }
        )
        for same in alike.values()
    ]


def _only_on(plans: Mapping[str, Plan]) -> Iterator[tuple[str, str]]:
    metrics = {axis: [step.metric for step in plan.steps] for axis, plan in plans.items()}
    on: dict[tuple[str, ...], list[str]] = {}
    for metric in dict.fromkeys(name for own in metrics.values() for name in own):
        on.setdefault(tuple(axis for axis, own in metrics.items() if metric in own), []).append(metric)
    for axes, names in on.items():
        if len(axes) < len(plans):
            yield f"Only on {' and '.join(axes)}", ", ".join(names)


def _sizes(plans: Mapping[str, Plan]) -> Iterator[tuple[str, str]]:
    for axis, plan in plans.items():
        sampled = "a sample. " * any(step.items < step.available for step in plan.steps)
        if said := sampled + (sensitivity(plan).sentence or ""):
            yield f"Size on {axis}", said.strip()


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
