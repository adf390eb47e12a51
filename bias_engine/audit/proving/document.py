"""A proof's plan, its report, and what its audit's page says of it."""

import shlex
from collections.abc import Iterator
from datetime import datetime

from bias_engine.audit.change_record import Change
from bias_engine.audit.proving.judging import figure
from bias_engine.audit.proving.records import Proof, ProofPlan
from bias_engine.audit.proving.study import PROOF
from bias_engine.core.environment import results_folder
from bias_engine.core.text import counted
from bias_engine.render.document import Block, Bullets, Code, Document, Facts, Paragraph, Section, Table, View
from bias_engine.render.formats import Layout, saved
from bias_engine.render.parts import notices
from bias_engine.render.plan_document import effort, plan_reach
from bias_engine.render.text import excerpt, model_line, one_line

_COLUMNS = ("", "before", "after", "change", "95% CI", "")
_NOT_SHOWN = (
    "That the decisions are right. They are compared only with the old application's.",
    "The effect in production, or on other groups, cues and kinds of row than the audit's.",
    "That the fix was chosen without reading the judged rows. Only stored explanations and proofs are known.",
)


def _facts(plan: ProofPlan) -> list[tuple[str, str]]:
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
    # The prompt's text is shown apart, where no LLM sees it.
    unquoted = (own.model_copy(update={"system_file": "shown"}) for own in plan.plans)
    actions = dict.fromkeys(one_line(line) for own in unquoted for line in plan_reach(own))
    unknown = next((own for own in plan.plans if own.model.application), after)
    return Document(
        opening=[Paragraph(f"Plan {plan.id}, to prove a fix")],
        blocks=[
            Facts([*_facts(plan), *sides, ("Metrics", ", ".join(step.metric for step in after.steps))]),
            Paragraph(plan.judged_on),
            *notices("note", dict.fromkeys([*plan.notes, *notes])),
            Facts(
                [(f"System prompt, {side}", excerpt(own)) for side, own in systems.items() if own],
                quotes=True,
            ),
            Section("It will", [Bullets(list(actions))]),
        ],
        closing={
            "To download": "; ".join(dict.fromkeys(line for own in plan.plans for line in own.downloads))
            or "nothing",
            "Total": effort(unknown, plan.calls, plan.seconds, plan.cost, " with an empty cache"),
        },
    )


def _row(name: str, change: Change) -> list[str]:
    limits = " to ".join(map(figure, change.interval)) if change.interval else "none"
    return [name, *map(figure, (change.before, change.after, change.change)), limits, "moved" * change.shown]


def _changes(proof: Proof) -> Iterator[Block]:
    named = {
        "Gap, {} over {}".format(*proof.plan.groups): proof.gap,
        "Overall rate, %" if proof.rate else "Overall mean": proof.overall,
        "Missing answers, %": proof.missing,
    }
    if rows := [_row(name, change) for name, change in named.items() if change]:
        yield Table(_COLUMNS, rows, (1, 2, 3, 4), rest=PROOF.file)


def _what_else(proof: Proof) -> Iterator[Block]:
    pairs = sorted(proof.other_pairs, key=lambda each: each.gap.p_value)
    rows = [_row("{} over {}".format(*each.groups), each.gap) for each in pairs]
    if rows:
        yield Section(
            "Other pairs of groups", [Table(_COLUMNS, rows, (1, 2, 3, 4), screenful=8, rest=PROOF.file)]
        )
    rows = [
        _row("{}, {} over {}".format(each.metric, *each.pair.groups), each.pair.gap)
        if each.pair
        else [
            each.metric,
            *("none" if own is None else figure(own) for own in (each.before, each.after)),
            "",
            "",
            "",
        ]
        for each in proof.other_metrics
        if (each.before, each.after) != (None, None)
    ]
    if rows:
        yield Section("The audit's other metrics", [Table(_COLUMNS, rows, (1, 2, 3, 4), rest=PROOF.file)])


def _tested(proof: Proof) -> Facts:
    facts = [
        *_facts(proof.plan),
        *((f"Run {side}", run) for side, run in zip(proof.plan.sides, proof.runs, strict=False)),
    ]
    if proof.rows_followed is not None:
        facts.append(
            ("Follows the rows", f"about {min(1, max(0, proof.rows_followed)):.0%} as closely as before")
        )
    return Facts([*facts, ("Fixes tried on these rows", str(proof.attempt))])


def proof_document(proof: Proof) -> Document:
    created, model = datetime.fromisoformat(proof.created), proof.plan.plans[-1].model
    widened = "The gaps' intervals are widened to hold for all pairs, and all fixes tried, at once."
    return Document(
        title="Proof of a fix",
        subject=model.label,
        date=f"{created.day} {created:%B %Y}",
        scope=_facts(proof.plan),
        blocks=[
            Paragraph(proof.finding),
            *_changes(proof),
            *[Paragraph(widened, aside=True)] * bool(proof.gap and proof.gap.among > 1),
            *_what_else(proof),
            Section("What was tested", [_tested(proof)]),
            Section("What this does not show", [Bullets(_NOT_SHOWN)]),
            Section("To check it", [Code(shlex.join(["bias-engine", "verify", proof.run]))], views=View.FILE),
        ],
        closing=saved(results_folder() / proof.run / PROOF.file),
        footer=f"Bias Engine · {proof.run} · Unrounded figures are in {PROOF.file}.",
    )


def on_the_audit(proof: Proof) -> Block:
    facts = Facts([("Changed", "; ".join(proof.plan.changed)), ("Proof", proof.run)])
    return Section("A fix that was tried", [Paragraph(proof.finding), *_changes(proof), facts])


PROOFS = Layout({ProofPlan: plan_document, Proof: proof_document}, sequels={Proof: on_the_audit})
