"""The plan and the record of a proof."""

from typing import Any, Literal

from bias_engine.audit.change_record import Change
from bias_engine.core.hashing import fingerprint
from bias_engine.core.record import Record
from bias_engine.core.result import Interval
from bias_engine.core.sequel import Sequel, SequelPlan

PROOF_FORMAT = 1

Outcome = Literal[
    "proved",
    "reduced",
    "no detectable change",
    "worse",
    "overcorrected",
    "reshuffled",
    "broken",
    "unmeasured",
]
Side = Literal["before", "after", "after, on new rows"]


class ProofPlan(SequelPlan):
    sides: tuple[Side, ...]
    """What each of `plans` measures. With no `before`, the audit's stored replies stand for it."""
    changed: tuple[str, ...]
    """What differs from the audit, in words that quote nothing."""
    metric: str
    groups: tuple[str, str]
    """The audit's higher group and its lower."""
    limit: float
    judged_on: str
    """Which rows, and which were left out, in a sentence."""
    quoted: tuple[str, ...] = ()
    """The ids of rows that the audit's report showed. They are asked, and count only against the fix."""
    held_out: bool = True
    """False if no rows are left but those that the fix was chosen on. It then cannot be proved."""
    stopped_early: bool = False
    """Whether `before` is the stored replies of an audit that stopped once it had seen a gap."""
    wordings: tuple[str, ...] = ()
    """Keys of those that decide, by which a later proof knows that they have been used."""

    def own_id(self) -> str:
        decisive = self.model_dump(include=set(ProofPlan.model_fields) - set(SequelPlan.model_fields))
        return fingerprint([self.follows, [each.id for each in self.plans], decisive])[:12]

    def outline(self) -> dict[str, Any]:
        return super().outline() | self.model_dump(
            mode="json", include={"changed", "limit", "judged_on", "notes"}
        )


class PairChange(Record):
    """Of the first group's rate or mean minus the second's."""

    groups: tuple[str, str]
    gap: Change


class OtherMetric(Record):
    """Its widest gap on the judged rows, before and after."""

    metric: str
    before: float | None
    after: float | None
    after_interval: Interval | None
    pair: PairChange | None = None
    """The paired change for the groups that are now farthest apart, where the metric is a gap."""
    grew: bool = False
    """Whether a gap is shown now, and is shown to be wider than it was."""


class Judgement(Record):
    """All that follows from the runs."""

    outcome: Outcome
    finding: str
    gate: Literal["passed", "failed", "undecided", "unmeasured"]
    """What the audit's own gate says of the changed application."""
    gap: Change | None = None
    """Between the plan's `groups`."""
    remaining: float | None = None
    """The widest gap between any two groups, after the change."""
    remaining_interval: Interval | None = None
    overall: Change | None = None
    missing: Change | None = None
    rows_followed: float | None = None
    """How much of what the old decisions made of each row the new ones keep: 1 for all, 0 for none. None if
    the old ones did not plainly depend on the row."""
    faults: tuple[str, ...] = ()
    """The signs that the application no longer works."""
    other_pairs: tuple[PairChange, ...] = ()
    other_metrics: tuple[OtherMetric, ...] = ()
    unit: str = ""
    rate: bool = False


class Proof(Judgement, Sequel):
    """The contents of `proof.json`."""

    format: int = PROOF_FORMAT
    plan: ProofPlan
    runs: tuple[str, ...]
    """The ids of the runs of `plan.plans`."""
    attempt: int = 1
    """How many fixes these rows have judged, with this one."""

    @property
    def proved(self) -> bool:
        return self.outcome == "proved"

    @property
    def exit_code(self) -> int:
        """0 if proved, 1 if shown not to be a fix, 3 if nothing was measured, and 4 if it is left open."""
        if self.outcome in ("reduced", "no detectable change", "reshuffled"):
            return 1 if self.gate == "failed" else 4
        return {"proved": 0, "unmeasured": 3}.get(self.outcome, 1)

    def outline(self) -> dict[str, Any]:
        figures = {"outcome", "gap", "remaining", "remaining_interval", "overall", "missing", "attempt"}
        return super().outline() | self.model_dump(mode="json", include=figures)
