"""An explanation for a screen and a page, and what the audit's own page says of one."""

import shlex
from datetime import datetime

from bias_engine.audit.explaining.records import Explanation, Followed, Gap, Part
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
from bias_engine.render.parts import notices
from bias_engine.render.text import cut, model_line, number, one_line, span

_QUOTED = 100
_READING = (
    "A change is in the gap, on the same rows, when the part is left out. Each interval is 95% for that part "
    "alone; what is said to be shown has passed Holm's correction over all the tests but those of the cues.",
    "A part that is not shown to carry the gap is not cleared: its interval says how much it may carry.",
    "Kinds of row, names and sources say where the gap lies. They were observed, and not removed.",
    "The cause was chosen on these rows, so a fix must be judged on others, as `bias-engine prove` does.",
)


def _places(followed: Followed) -> int:
    return 1 if followed.is_rate else 3


def _cells(part: Part, places: int) -> list[str]:
    def plain(value: float | Gap | None) -> str:
        return "-" if value is None else number(value.value if isinstance(value, Gap) else value, places)

    limits = span(part.interval, places) if part.interval else "-"
    figures = [plain(part.change), limits, plain(part.overall_change), plain(part.alone)]
    return [part.name, *figures, f"{'CARRIES IT: ' * part.carries_gap}{part.reading}"]


def _evidence(found: Explanation) -> list[Block]:
    blocks: list[Block] = []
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


def _glance(found: Explanation) -> list[Block]:
    causes = [part for part in found.parts if part.carries_gap and part.text != part.name]
    others = sum(not part.carries_gap for part in found.parts)
    rest = f"Not shown to carry it, and not cleared: {counted(others, 'part')}."
    return [
        Facts([(part.name, one_line(cut(part.text, _QUOTED))) for part in causes], wide=True, quotes=True),
        *[Paragraph(rest, aside=True)] * bool(others),
        *_next(found),
    ]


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
        answer=[found.finding],
        glance=_glance(found),
        blocks=[
            *_evidence(found),
            *_next(found),
            Section("", _details(found, plan.gap) if plan.gap else [], views=View.FULL),
            Section("To check it", [Code(shlex.join(["bias-engine", "verify", found.run]))], views=View.FILE),
        ],
        closing=saved(EXPLANATION.folder(found.run) / EXPLANATION.file),
        footer=f"Bias Engine · {found.run} · Unrounded figures are in {EXPLANATION.file}.",
    )


def on_the_audits_page(found: Explanation) -> Block:
    return Section(
        "What carries the gap",
        [Paragraph(found.finding), *_evidence(found), Facts([("Explanation", found.run)]), *_next(found)],
    )


EXPLANATIONS = Layout(
    {Explanation: explanation_document},
    sequels={Explanation: on_the_audits_page},
)
