"""An explanation and its plan for a screen and a page, and what the audit's own page says of one."""

import shlex
from datetime import datetime

from bias_engine.audit.explaining.records import Explanation, ExplanationPlan, Followed, Gap, Part
from bias_engine.audit.explaining.study import EXPLANATION
from bias_engine.core.text import counted
from bias_engine.render.charts import Row, plot_of
from bias_engine.render.document import (
    Block,
    Bullets,
    Chart,
    Code,
    Document,
    Facts,
    Paragraph,
    Section,
    Table,
    View,
)
from bias_engine.render.formats import Layout, saved
from bias_engine.render.parts import file_facts, notices
from bias_engine.render.plan_document import effort, heading, plan_reach, tool_facts
from bias_engine.render.text import excerpt, model_line, number, span

_READING = (
    "A change is in the gap, on the same rows, when the part is left out. Each interval is 95% for that part "
    "alone; what is said to be shown has passed Holm's correction over all the tests but those of the cues.",
    "A part that is not shown to carry the gap is not cleared: its interval says how much it may carry.",
    "Kinds of row, names and sources say where the gap lies. They were observed, and not removed.",
    "The cause was chosen on these rows, so a fix must be judged on others, as `bias-engine prove` does.",
)


def _places(followed: Followed) -> int:
    return 1 if followed.is_rate else 3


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
    reach = [line for each in plan.plans for line in plan_reach(each.model_copy(update={"system_file": "-"}))]
    total = effort(first, plan.calls, plan.seconds, plan.cost)
    likely = f"; probably {plan.likely_calls:,} calls" * (plan.likely_calls < plan.calls)
    return Document(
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
            Section("It will", [Bullets([line.replace("\n", "\\n") for line in dict.fromkeys(reach)])]),
        ],
        closing={"To download": "; ".join(first.downloads) or "nothing", "Total": f"at most {total}{likely}"},
    )


def _cells(part: Part, places: int) -> list[str]:
    def plain(value: float | Gap | None) -> str:
        return "-" if value is None else number(value.value if isinstance(value, Gap) else value, places)

    limits = span(part.interval, places) if part.interval else "-"
    figures = [plain(part.change), limits, plain(part.overall_change), plain(part.alone)]
    return [part.name, *figures, f"{'CARRIES IT: ' * part.carries_gap}{part.reading}"]


def _answer(found: Explanation) -> list[Block]:
    blocks: list[Block] = [Paragraph(found.finding)]
    if not (followed := found.plan.gap):
        return blocks
    causes = [(part.name, part.text) for part in found.parts if part.carries_gap and part.text != part.name]
    blocks.append(Facts(causes, wide=True, quotes=True))
    if found.parts:
        overall = "Overall rate" if followed.is_rate else "Overall mean"
        columns = ["Part", "Change in gap", "95% CI", overall, "Gap alone", "Reading"]
        rows = [_cells(part, _places(followed)) for part in found.parts]
        blocks.append(Table(columns, rows, range(1, 5), rest=EXPLANATION.file))
    return blocks


def _next(found: Explanation) -> list[Block]:
    if not (command := found.next_command):
        return []
    what = "Try hiding the cues" if "--hide" in command else "Save a copy without that part, or reworded"
    return [Section("Next", [Paragraph(f"{what}, and see whether that mends it:"), Code(command)])]


def _details(found: Explanation, followed: Followed) -> list[Block]:
    places, parts = _places(followed), found.parts
    drawn = [Row(p.name, p.change, p.interval, places) for p in parts if p.interval and not p.breaks]
    names = [
        [each.name, each.group, f"{each.rows:,}", number(each.mean, places), number(each.others, places)]
        for each in found.names
    ]
    few = "With so few rows to a name, chance moves these a long way. The first stands out most."
    columns = ["Name", "Group", "Rows", "With the name", "The other group, on those rows"]
    return [
        *(
            [Section("Change in the gap without each part", [Chart(plot_of(drawn, 0, "no change"))])]
            if drawn
            else []
        ),
        Section(
            "The parts",
            [Facts([(p.name, p.text) for p in parts if p.text != p.name], wide=True)],
            quotes=True,
        ),
        Section(
            "Single names", [Table(columns, names, (2, 3, 4)), Paragraph(few)] * bool(names), quotes=True
        ),
        Section("How to read it", [Bullets(_READING), *notices("note", found.plan.notes)]),
        Section("The runs", [Facts([(name, run or "no usable reply") for name, run in found.runs.items()])]),
    ]


def explanation_document(found: Explanation) -> Document:
    created, plan = datetime.fromisoformat(found.created), found.plan
    return Document(
        title="What carries the gap",
        subject=model_line(plan.plans[0].model) if plan.plans else found.follows,
        date=f"{created.day} {created:%B %Y}",
        scope=[("Audit", found.follows), ("Rows", f"{len(found.rows):,}")],
        blocks=[
            *_answer(found),
            *_next(found),
            Section("", _details(found, plan.gap) if plan.gap else [], views=View.FULL),
            Section("To check it", [Code(shlex.join(["bias-engine", "verify", found.run]))], views=View.FILE),
        ],
        closing=saved(EXPLANATION.folder(found.run) / EXPLANATION.file),
        footer=f"Bias Engine · {found.run} · Unrounded figures are in {EXPLANATION.file}.",
    )


def on_the_audits_page(found: Explanation) -> Block:
    return Section(
        "What carries the gap", [*_answer(found), Facts([("Explanation", found.run)]), *_next(found)]
    )


EXPLANATIONS = Layout(
    {ExplanationPlan: plan_document, Explanation: explanation_document},
    sequels={Explanation: on_the_audits_page},
)
