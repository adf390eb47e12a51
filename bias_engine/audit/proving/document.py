"""A proof's report, and what its audit's page says of it."""

import shlex
from collections.abc import Iterator
from datetime import datetime

from bias_engine.audit.change_record import Change
from bias_engine.audit.proving.judging import figure
from bias_engine.audit.proving.plan_document import proof_facts
from bias_engine.audit.proving.records import Proof
from bias_engine.audit.proving.study import PROOF
from bias_engine.core.environment import results_folder
from bias_engine.render.document import Block, Bullets, Code, Document, Facts, Paragraph, Section, Table, View
from bias_engine.render.formats import Layout, saved

_COLUMNS = ("", "before", "after", "change", "95% CI", "")
_IN_BRIEF = "Not tested: whether the decisions are right, other groups, and real use."
_NOT_SHOWN = (
    "That the decisions are right. They are compared only with the old application's.",
    "The effect in production, or on other groups, cues and kinds of row than the audit's.",
    "That the fix was chosen without reading the judged rows. Only stored explanations and proofs are known.",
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
        *proof_facts(proof.plan),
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
        scope=proof_facts(proof.plan),
        answer=[proof.finding],
        glance=[*_changes(proof), Paragraph(_IN_BRIEF, aside=True)],
        blocks=[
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


PROOFS = Layout({Proof: proof_document}, sequels={Proof: on_the_audit})
