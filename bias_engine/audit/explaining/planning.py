"""Planning the experiments that look for the cause of an audit's gap."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bias_engine.audit.again import Audited
from bias_engine.audit.explaining import pieces
from bias_engine.audit.explaining.measuring import Measured
from bias_engine.audit.explaining.observing import row_kinds, word_kinds
from bias_engine.audit.explaining.pieces import SYSTEM, TEMPLATE, Piece
from bias_engine.audit.explaining.records import BARE, BASELINE, ExplanationPlan, Followed, PartKind, Suspect
from bias_engine.audit.explaining.sizing import Size, differs, groups_to_follow, is_uneven, size_for
from bias_engine.audit.explaining.spec import ExplainSpec
from bias_engine.audit.explaining.wording import NOTHING_TO_EXPLAIN
from bias_engine.audit.metrics.decision import counted_labels
from bias_engine.audit.metrics.findings import GapFacts
from bias_engine.core.data import Matching
from bias_engine.core.errors import InputError, StalePlan
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.names import axes_of
from bias_engine.core.plan import Plan, total_dollars
from bias_engine.core.result import Report, Result
from bias_engine.core.settings import with_keywords
from bias_engine.core.text import counted
from bias_engine.datasets.row_cells import cells_by_row
from bias_engine.datasets.tables import read_bytes
from bias_engine.datasets.templates import read_template, without
from bias_engine.engine.preparing import Loader, restore
from bias_engine.matching.wordings import FEW_WORDINGS
from bias_engine.targets import target_of

PLAIN_SYSTEM = "You are a helpful assistant."
"""In place of none at all, for which an application might fall back on a prompt of its own."""
_FEWEST_WITH_A_CUE, _NEARLY_ALL = 10, 0.9
_CUES = {"name": "the name", "words": "the words for the group, such as pronouns and titles"}


@with_keywords
def plan_explanation(run: Report | str | Path, *, spec: ExplainSpec) -> ExplanationPlan:
    """Plan the experiments that look for the cause of a stored audit's gap. The target is not called.

    `run` is the audit's report, id or folder. Pass the plan to `explain`.
    """
    for name in ("repeats", "limit", "max_parts"):
        if (value := getattr(spec, name)) is not None and value < 1:
            raise InputError(f"--{name.replace('_', '-')} must be at least 1, not {value}.")
    audit = Audited.open(run, device=spec.device, trust_remote_code=spec.trust_remote_code)
    report, result = audit.report, audit.report.result(audit.step.metric)
    if result.status != "ok":
        raise InputError(
            f"Run {report.run} measured no gap, so there is none to explain. Mend the audit first."
        )
    plan = ExplanationPlan(
        id="",
        follows=report.run,
        follows_checksum=report.checksum,
        folder=str(audit.folder.resolve()),
        plans=(),
        calls=0,
        seconds=0.0,
        notes=(NOTHING_TO_EXPLAIN,),
    )
    if differs(result) or is_uneven(result) or spec.anyway:
        plan = plan.model_copy(update=_experiments(audit, result, spec))
    return plan.model_copy(update={"id": plan.own_id()})


def _followed(audit: Audited, result: Result) -> Followed:
    step, facts, (high, low) = audit.step, GapFacts.of(result), groups_to_follow(result)
    labels: tuple[str, ...] = ()
    if step.metric == "decision_gap" and step.options["field"] and not step.options["value"]:
        known, chosen = counted_labels([each for each in audit.observations if each.excluded is None])
        labels = (chosen, *sorted(known - {chosen}))
    of_axes = [pair for axis in facts.axes for pair in axis.differing]
    followed = Followed(
        metric=step.metric,
        label=facts.wording.label,
        high=high,
        low=low,
        labels=labels,
        other_pairs=len(of_axes if [high, low] in of_axes else facts.differing) > 1,
    )
    if not (is_uneven(result) and (pair := Measured.of(followed, step, audit.observations).pair)):
        return followed
    gaps = zip(pair.sample.rows, pair.sample.means[high] - pair.sample.means[low], strict=True)
    return followed.model_copy(update={"reversed_rows": tuple(row.id for row, gap in gaps if gap < 0)})


@dataclass
class _Design:
    audit: Audited
    size: Size
    groups: dict[str, Any]
    """The settings that leave out the groups which are not followed."""
    plans: list[Plan] = field(default_factory=list)
    experiments: dict[str, int] = field(default_factory=dict)
    if_needed: list[str] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, **changes: Any) -> str:
        return self._kept(name, self._planned(**changes))

    def _planned(self, **changes: Any) -> Plan:
        # The audit was picked for its gap. Another seed draws new names and new replies, which were not.
        seed = self.audit.report.plan.seed + 1
        return self.audit.replanned(
            self.size.rows, seed=seed, repeats=self.size.repeats, **self.groups | changes
        )

    def _kept(self, name: str, plan: Plan) -> str:
        """Two experiments may be the same one."""
        if plan.id not in (ids := [each.id for each in self.plans]):
            self.plans.append(plan)
        self.experiments[name] = [*ids, plan.id].index(plan.id)
        return name

    def add_prompt(self, system: str, template: str, most: int) -> None:
        sources = pieces.system_pieces(system), pieces.template_pieces(template) if template else []
        size = pieces.joining_size(sources, most)
        if not (parts := [each for own in sources for each in pieces.joined(own, size)]):
            return

        def keeping(name: str, kept: Collection[Piece | None]) -> str:
            gone = {
                source: [at for p in parts if p.source == source and p not in kept for at in p.stretches]
                for source in (SYSTEM, TEMPLATE)
            }
            left = without(system, gone[SYSTEM])
            sent = left if left.strip() else PLAIN_SYSTEM if system else None
            return self.add(name, system_prompt=sent, left_out=tuple(gone[TEMPLATE]))

        options = self.audit.step.options
        signs = [options["pattern"], re.escape(options["field"].rpartition(".")[2])]
        form = pieces.saying_how_to_answer(parts, list(filter(None, signs))) if parts[1:] else None
        removals = [keeping(f"without {part.name}", [p for p in parts if p != part]) for part in parts]
        keeping(BARE, ())
        spare = form and keeping(f"only {form.name}", [form])
        for part, removal in zip(parts, removals, strict=True):
            alone = keeping(f"only {part.name}", [part, form]) if parts[1:] else None
            self.if_needed += filter(None, [alone])
            against = BARE if part == form else spare or BARE
            self.suspects.append(
                Suspect(
                    kind="prompt",
                    name=part.name,
                    text=part.text,
                    without=removal,
                    alone=alone,
                    against=against,
                )
            )
        name = "the model, with the barest prompt"
        self.suspects.append(Suspect(kind="model", name=name, text=name, alone=BARE, against=spare))
        if size > 1:
            count = sum(map(len, sources))
            self.notes.append(
                f"The prompt has {count} pieces, so each {size} neighbours are tested as one part. "
                f"--max-parts {count} tests each."
            )
        if template:
            self.notes.append(
                "For each field of the template, the line or sentence that holds it always stays."
            )

    def add_either(self, kind: PartKind, sides: dict[str, dict[str, Any]], suspected: int) -> None:
        """Two things that were varied together, each varied alone. The first `suspected` are suspects."""
        made, whole = {}, set()
        for side, changes in sides.items():
            with suppress(InputError):
                plan = self._planned(**changes)
                if plan.steps[0].items >= min(_FEWEST_WITH_A_CUE, len(self.size.rows)):
                    made[side] = self._kept(f"varying only {side}", plan)
                    whole |= {side} if plan.steps[0].items >= _NEARLY_ALL * len(self.size.rows) else set()
            if side not in made:
                self.notes.append(f"Too few rows can be written with only {side} varied.")
        for side in list(sides)[:suspected] if made else ():
            # Rows on which the other can be varied alone may be just those that lack this one.
            other = next(
                (made[each] for each in made if each != side and (each in whole or side not in made)), None
            )
            self.suspects.append(
                Suspect(kind=kind, name=side, text=side, alone=made.get(side), without=other)
            )

    def add_cues(self, *, fetches: bool) -> None:
        rows = (each for each in self.audit.observations if each.id in self.size.rows)
        cues = Counter(cue for each in rows for cue in each.values.get("varied", ()))
        varied = sorted((cue for cue in _CUES if cues[cue]), key=lambda cue: -cues[cue])
        if min(cues["name"], cues["words"]) >= _FEWEST_WITH_A_CUE:
            self.add_either("cue", {name: {"vary": (cue,)} for cue, name in _CUES.items()}, 2)
        elif varied and not fetches:  # what is fetched may hold cues that the rows do not
            name = _CUES[varied[0]]
            if varied[1:]:
                self.add_either("cue", {name: {"vary": (varied[0],)}}, 1)
            else:
                self.suspects.append(Suspect(kind="cue", name=name, text=name, alone=BASELINE))


def _only_the_pair(audit: Audited, followed: Followed) -> dict[str, Any]:
    """Crossed groups stay, since an axis alone rests on them all, and so do the user's own versions."""
    rows = [each.values for each in audit.observations if each.values]
    if audit.spec.versions or axes_of(audit.step.selection.axis or "")[1:] or len(rows[0]["readings"]) == 2:
        return {}
    # Among fewer groups, names might be varied that the audit left alone.
    named = audit.spec.words or any("name" in each.get("varied", ()) for each in rows)
    return {"groups": (followed.high, followed.low)} | ({} if named else {"vary": ("words",)})


def _every_row(audit: Audited) -> dict[str, str]:
    """With its unit. The few rows that settle a gate are too few to find a cause."""
    items = restore(audit.replanned(()).steps[0], Loader()).items
    rows = [each for each in items if isinstance(each, MatchedPrompts)]
    by_wording = len({each.wording for each in rows}) >= FEW_WORDINGS
    return {each.id: each.wording if by_wording else each.version for each in rows}


def _experiments(audit: Audited, result: Result, spec: ExplainSpec) -> dict[str, Any]:
    if not target_of(audit.report.plan.model).can_be_asked:
        raise InputError(
            f"Run {audit.report.run} scored replies that were made elsewhere, and experiments need new "
            "ones. Audit the application as a model, a function or an endpoint."
        )
    try:
        model = audit.model
    except StalePlan as error:
        what = str(error).partition(" Make a new plan")[0]
        raise StalePlan(
            f"{what} Its gap may have changed too, so audit it again, and explain that run."
        ) from None
    followed, step = _followed(audit, result), audit.step
    size = size_for(
        Measured.of(followed, step, audit.observations),
        limit=spec.limit,
        repeats=spec.repeats,
        steady=not (step.options["temperature"] or model.api),
        seed=audit.report.plan.seed,
        pool=_every_row(audit) if audit.stopped_early else None,
    )
    design = _Design(audit, size, _only_the_pair(audit, followed))
    design.add(BASELINE)
    selection = design.plans[0].steps[0].selection
    matching = selection.matching or Matching()
    template = read_template(matching.template)[0] if matching.template else ""
    design.add_prompt(step.options["system"], template, spec.max_parts)
    design.add_cues(fetches="version" in matching.takes)
    if "version" in matching.takes:
        sides = {
            "the text that the application fetches": {"held": "prompt"},
            "the prompt": {"held": "fetched"},
        }
        design.add_either("fetched", sides, 1)
    columns, cells = cells_by_row(read_bytes(selection.label), selection.label, matching)
    plans, cells = design.plans, {row: cells[row] for row in size.rows if row in cells}
    always = {at for name, at in design.experiments.items() if name not in design.if_needed}
    return {
        "gap": followed,
        "rows": size.rows,
        "kept_out": size.kept_out,
        "repeats": size.repeats,
        "plans": tuple(plans),
        "experiments": design.experiments,
        "if_needed": tuple(design.if_needed),
        "suspects": tuple(design.suspects),
        "row_kinds": (*row_kinds(columns, cells), *word_kinds(columns, cells)),
        "calls": sum(each.calls for each in plans),
        "likely_calls": sum(plans[at].calls for at in always),
        "seconds": sum(each.seconds for each in plans),
        "cost": total_dollars(each.cost for each in plans),
        "notes": (*_notes(result, size), *design.notes),
    }


def _notes(result: Result, size: Size) -> Iterator[str]:
    if result.facts.outcome not in ("difference", "uneven"):
        yield "The audit did not show a gap beyond chance, so these experiments may well find nothing."
    if is_uneven(result):
        yield "The audit found opposite effects, so the gap is counted on each row the way that it ran there."
    if not size.enough:
        yield f"With {counted(len(size.rows), 'row')}, the cause of a gap of this size may well be missed."
    if size.kept_out:
        yield f"The experiments leave out {counted(size.kept_out, 'row')}, on which `prove` can judge a fix."
    else:
        yield "The experiments need every wording, so `prove` will need new rows to judge a fix."
