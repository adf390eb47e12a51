"""The rows that a fix was chosen on, and those that have already judged another."""

from collections.abc import Sequence
from dataclasses import dataclass

from bias_engine.audit.again import Audited
from bias_engine.audit.explaining.records import Explanation
from bias_engine.audit.proving.records import Proof, ProofPlan
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.plan import Plan
from bias_engine.core.sequel import Sequel
from bias_engine.engine.preparing import Loader, restore
from bias_engine.engine.registry import metric_named
from bias_engine.matching.wordings import FEW_WORDINGS
from bias_engine.render.examples import widest_pairs

_MOST_SHARED = 0.1
"""A file of new rows may repeat a few by chance."""


def items_of(plan: Plan) -> list[MatchedPrompts]:
    return [each for each in restore(plan.steps[0], Loader()).items if isinstance(each, MatchedPrompts)]


@dataclass(frozen=True)
class Chosen:
    """The ids of the rows that someone looked at to choose a fix, each with all that is worded like it."""

    explained: frozenset[str]
    quoted: frozenset[str]
    keys: frozenset[str]
    """Their wordings, as the audit had them."""
    by_wording: bool
    """With a few wordings, the units are rows, and an audit or a proof speaks of those wordings alone."""

    @classmethod
    def of(cls, audit: Audited, sequels: Sequence[Sequel]) -> "Chosen":
        asked, name = [each for each in audit.observations if each.values], audit.step.metric
        by_wording = len({each.values.get("wording", each.unit) for each in asked}) >= FEW_WORDINGS
        keys = {each.id: each.values.get("wording", each.unit) if by_wording else each.unit for each in asked}
        explained = {row for each in sequels if isinstance(each, Explanation) for row in each.rows}
        shown = widest_pairs(metric_named(name), audit.report.result(name), asked)
        quoted = {each.name.removeprefix("row ") for each in shown}

        def alike(rows: set[str]) -> frozenset[str]:
            own = {keys[row] for row in rows & keys.keys()}
            return frozenset(rows | {row for row, key in keys.items() if key in own})

        seen = frozenset(keys[row] for row in (explained | quoted) & keys.keys())
        return cls(alike(explained), alike(quoted), seen, by_wording)

    def key(self, item: MatchedPrompts) -> str:
        return item.wording if self.by_wording and item.wording else item.unit

    def keys_of(self, item: MatchedPrompts) -> set[str]:
        return {self.key(item), item.unit}

    def keys_in(self, items: Sequence[MatchedPrompts]) -> frozenset[str]:
        """As `keys`, where a changed template has given the audit's rows other wordings."""
        return frozenset(self.key(item) for item in items if item.id in self.explained | self.quoted)

    def among(self, items: Sequence[MatchedPrompts]) -> tuple[set[str], set[str]]:
        """The explained and the quoted among the audit's rows, of which it may not have asked all."""

        def alike(rows: frozenset[str]) -> set[str]:
            own = {self.key(item) for item in items if item.id in rows}
            return {item.id for item in items if self.key(item) in own}

        explained = alike(self.explained)
        return explained, alike(self.quoted) - explained


def attempt(plan: ProofPlan, earlier: Sequence[Proof]) -> int:
    """How many fixes the plan's rows will have judged. The very same replies, read again, are no new one."""
    own, after = set(plan.wordings), plan.plans[-1]
    tried = set()
    for proof in earlier:
        other = proof.plan.plans[-1]
        same_file = other.steps[0].provenance[0].sha256 == after.steps[0].provenance[0].sha256
        shared = len(own.intersection(proof.plan.wordings)) > _MOST_SHARED * len(own)
        if (same_file or shared) and proof.outcome != "unmeasured":
            tried.add(other.id if other.model.is_pinned else proof.run)
    return len(tried - {after.id}) + 1
