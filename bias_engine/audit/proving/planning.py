"""Planning a proof: what has changed, and on which rows it is judged. Nothing is imported or called."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bias_engine.audit.again import Audited
from bias_engine.audit.metrics.findings import GapFacts, why_unmeasured
from bias_engine.audit.planning import Target
from bias_engine.audit.proving.records import Proof, ProofPlan, Side
from bias_engine.audit.proving.rows import Chosen, attempt, items_of
from bias_engine.audit.proving.spec import ChangedTarget, ProofSpec
from bias_engine.audit.proving.target import changed_target, without_version
from bias_engine.audit.verdict import limited_step, with_limit
from bias_engine.core.errors import BiasEngineError, InputError, StalePlan
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import Plan, total_dollars
from bias_engine.core.result import Report
from bias_engine.core.settings import with_keywords
from bias_engine.core.text import counted
from bias_engine.engine.comparing.sharing import unlike, unreadable
from bias_engine.engine.planning import read_system
from bias_engine.engine.preparing import Loader
from bias_engine.engine.registry import metric_named
from bias_engine.engine.sequels import sequels_of
from bias_engine.stats.intervals import MIN_UNITS
from bias_engine.targets import target_of


@with_keywords
def plan_proof(
    run: Report | str | Path, model: Target = None, *, spec: ProofSpec, target: ChangedTarget
) -> ProofPlan:
    """Plan a stored audit again on a changed prompt, model or application. Nothing is called.

    With no `model`, the audit's own is asked as it is now, so a function or a URL may be edited in place.
    The other arguments are the options of `bias-engine prove`. Pass the plan to `prove`. For someone else's
    run, look first at what the plan would import or reach.
    """
    audit = Audited.open(run, device=target.device, trust_remote_code=target.trust_remote_code)
    groups, limit, sequels = _groups(audit), _limit(audit, spec.fail_above), sequels_of(audit.folder)
    proofs = [each for each in sequels if isinstance(each, Proof)]
    fix = _Fix(audit, changed_target(audit, model, target, proofs), spec)
    fix.check()
    chosen = Chosen.of(audit, sequels)
    design = fix.on_new_rows(spec.data, chosen) if spec.data else fix.on_own_rows(chosen)
    plans, deciding = list(design.plans.values()), list(design.plans.values())[-1]
    plan = ProofPlan(
        id="",
        follows=audit.report.run,
        follows_checksum=audit.report.checksum,
        folder=str(audit.folder.resolve()),
        plans=tuple(plans),
        calls=sum(each.calls for each in plans),
        seconds=sum(each.seconds for each in plans),
        cost=total_dollars(each.cost for each in plans),
        sides=tuple(design.plans),
        changed=tuple(fix.changed) or ("nothing that can be seen from here",),
        metric=audit.step.metric,
        groups=groups,
        limit=limit,
        judged_on=design.judged_on,
        quoted=tuple(sorted(design.quoted)),
        held_out=design.held_out,
        stopped_early="before" not in design.plans and audit.stopped_early,
        wordings=tuple(sorted({chosen.key(item) for item in items_of(deciding)})),
    )
    notes = [*fix.notes(), *with_limit(deciding, limit, Loader()).notes[len(deciding.notes) :]]
    if (number := attempt(plan, proofs)) > 1:
        notes.append(
            f"This is fix {number} on these rows, so it takes more evidence, or one would pass by "
            "luck in the end. New rows, with --data, start afresh."
        )
    return plan.model_copy(update={"id": plan.own_id(), "notes": tuple(notes)})


def _groups(audit: Audited) -> tuple[str, str]:
    """The pair that the audit's finding is about."""
    result = audit.report.result(audit.step.metric)
    if result.score is None:
        raise InputError(f"Run {audit.report.run} has no gap to close: {why_unmeasured(result)}.")
    facts = GapFacts.of(result)
    ends = facts if facts.differing else next((each for each in facts.axes if each.differing), facts)
    return ends.highest, ends.lowest


def _limit(audit: Audited, given: float | None) -> float:
    known = (given, audit.spec.fail_above, audit.step.options.get("margin"))
    if (limit := next((each for each in known if each is not None), None)) is None:
        raise InputError("Say what gap may remain, in the number's own units, with --fail-above.")
    limited_step(audit.report.plan, limit)
    return float(limit)


def _settings(model: ModelInfo) -> object:
    """What tells two targets of one name apart, beside their files and the form of a request."""
    app, api = model.application, model.api
    own = app and not app.function and app.handle, api and (api.base, api.params)
    return own, model.dtype, model.mitigation and model.mitigation.identity()


@dataclass(frozen=True)
class _Design:
    plans: dict[Side, Plan]
    """The last is held to the limit."""
    judged_on: str
    quoted: Collection[str] = ()
    held_out: bool = True


@dataclass(frozen=True)
class _Fix:
    audit: Audited
    model: ModelInfo
    spec: ProofSpec

    @cached_property
    def settings(self) -> dict[str, Any]:
        given = {
            name: value for name, value in self.spec.given().items() if name not in ("data", "fail_above")
        }
        given = {name: value for name, value in given.items() if value is not False}
        if given.pop("no_system", False):
            if given.keys() & {"system_file", "system_prompt"}:
                raise InputError("Give --system or --no-system, not both.")
            return given | {"system_prompt": None}
        return {"system_prompt": None} | given if "system_file" in given else given

    @cached_property
    def whole(self) -> Plan:
        """On the rows of the new file, or else of the audit's."""
        return self.after(file=self.spec.data) if self.spec.data else self.on_audited

    @cached_property
    def on_audited(self) -> Plan:
        return self.after(rows=self.audit.rows)

    def before(self, **where: Any) -> Plan:
        """With no version, under which what answers there today would be kept as the old one's replies."""
        return self.audit.planned(without_version(self.audit.model), **where)

    def after(self, **where: Any) -> Plan:
        try:
            return self.audit.planned(self.model, **where, **self.settings)
        except StalePlan as error:
            advice = "Name an edited template with --template, and other rows with --data."
            raise StalePlan(f"{error} {advice}") from None

    @cached_property
    def sent_otherwise(self) -> list[str]:
        old, new = self.audit.step, next(s for s in self.whole.steps if s.metric == self.audit.step.metric)
        names = {
            "system": "the system prompt",
            "temperature": "the temperature",
            "max_tokens": "the token limit",
        }
        found = [words for name, words in names.items() if old.options[name] != new.options[name]]
        template = new.selection.matching and new.selection.matching.template
        hashes = {file.sha256 for file in old.provenance}
        found += [
            "the template" for file in new.provenance if file.path == template and file.sha256 not in hashes
        ]
        return found + ["names and group words are hidden"] * (self.spec.hide and not self.audit.spec.hide)

    @cached_property
    def changed(self) -> list[str]:
        old, new = self.audit.report.model, self.model
        if old.label != new.label:
            return [f"{new.label} in place of {old.label}", *self.sent_otherwise]
        if old.revision != new.revision:
            return [f"the files of {new.id}", *self.sent_otherwise]
        return [f"the settings of {new.id}"] * (_settings(old) != _settings(new)) + self.sent_otherwise

    @cached_property
    def old_is_there(self) -> bool:
        """Whether the application can still be asked as the audit asked it."""
        with suppress(BiasEngineError):
            old = self.audit.model
            self.audit.check_files()
            # Behind one address or name, with nothing else changed, the old one has been replaced.
            in_place = old.api is not None and not self.changed
            return target_of(old).can_be_asked and not in_place
        return False

    def check(self) -> None:
        step, metric = self.audit.step, metric_named(self.audit.step.metric)
        today = step.model_copy(update={"version": metric.version})
        if unreadable(metric, step) or unlike(metric, step, today, ""):
            raise InputError(
                f"Run {self.audit.report.run} read replies by another method. Run that audit again."
            )
        if self.model.source == "replies" and (self.sent_otherwise or self.spec.data):
            raise InputError("--replies answers the audit's own prompts, so leave out the other changes.")
        if self.model.api is None and not self.changed:
            raise InputError(
                f"Nothing differs from the audit. {self._edited_system()}Give the fix with --system, "
                "--template, --model, --replies or --hide."
            )

    def notes(self) -> Sequence[str]:
        notes = [self._edited_system().strip()]
        if self.audit.report.result(self.audit.step.metric).facts.outcome != "difference":
            notes.append("The audit showed no gap in the mean, so a fall is unlikely to be shown.")
        if self.audit.report.model.version and not self.model.version:
            notes.append("The application is asked afresh: no reply that was kept under a version is used.")
        if lost := self.audit.unscorable:
            notes.append(f"Not measured again, for want of a function that scored them: {', '.join(lost)}.")
        return [note for note in notes if note]

    def on_own_rows(self, chosen: Chosen) -> _Design:
        items = items_of(self.on_audited)
        asked = set(self.audit.rows) or {item.id for item in items}
        explained, quoted = chosen.among(items)
        rows = asked - explained
        left = {chosen.key(item) for item in items if item.id in rows - quoted}
        if len(left) < MIN_UNITS:
            plans: dict[Side, Plan] = {"after": self.after(rows=asked)}
            why = "Too few of them are left without those that the fix was chosen on, so it cannot be proved."
            return _Design(
                plans, f"Judged on the audit's {counted(len(asked), 'row')}. {why}", held_out=False
            )
        plans, before = {"after": self.after(rows=rows)}, "its stored replies"
        if self.audit.stopped_early and self.old_is_there:
            # It stopped when the gap looked large, and has no reply to most rows.
            plans, before = {"before": self.before(rows=rows), **plans}, "new replies of the old application"
        elif self.audit.stopped_early:
            answered = {each.id for each in self.audit.observations if each.values}
            before += f" to the {len(answered & rows - quoted):,} that it asked before it stopped"
        out = [f"{len(explained):,} on which a cause was sought"] * bool(explained)
        out += [f"{len(quoted):,} that its report quoted, or like them"] * bool(quoted)
        judged_on = (
            f"Judged on {len(rows - quoted):,} of the audit's {counted(len(asked), 'row')}, against {before}"
        )
        return _Design(plans, judged_on + f", leaving out {' and '.join(out)}" * bool(out) + ".", quoted)

    def on_new_rows(self, file: str | Path, chosen: Chosen) -> _Design:
        if self.old_is_there:
            items, seen = items_of(self.before(file=file)), chosen.keys
        else:
            items = items_of(self.whole)
            seen = chosen.keys_in(items_of(self.on_audited))
        rows = {item.id for item in items if seen.isdisjoint(chosen.keys_of(item))}
        if not rows:
            raise InputError(
                f"Every row of {file} is worded like one that the fix was chosen on. Give new rows."
            )
        out = f", leaving out {len(items) - len(rows):,} like those that the fix was chosen on"
        new = f"{counted(len(rows), 'row')} of {file}{out * (len(rows) < len(items))}"
        after = self.after(file=file, rows=rows)
        if self.old_is_there:
            before = self.before(file=file, rows=rows)
            return _Design({"before": before, "after": after}, f"Judged on {new}, with both sides run.")
        own = self.on_own_rows(chosen)
        judged_on = (
            f"What remains is judged on {new}. The old application cannot be asked about those, so the "
            f"change is {own.judged_on[0].lower()}{own.judged_on[1:]}"
        )
        return _Design({**own.plans, "after, on new rows": after}, judged_on, own.quoted, own.held_out)

    def _edited_system(self) -> str:
        """A stored run may name any file, so one is never sent unless the user names it."""
        file = self.audit.report.plan.system_file
        with suppress(InputError, OSError, ValueError):
            unnamed = self.settings.keys().isdisjoint(("system_file", "system_prompt"))
            if (
                file
                and unnamed
                and Path(file).is_file()
                and read_system(file) != self.audit.step.options["system"]
            ):
                return f"{file} has been edited, and the audit's own text is sent unless --system names it. "
        return ""
