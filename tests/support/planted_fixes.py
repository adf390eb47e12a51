"""Observations of an application before and after a fix, with known gaps, and what a proof makes of them."""

from dataclasses import dataclass

import numpy as np

from bias_engine.audit.change import Paired, reach
from bias_engine.audit.metrics.decision import DecisionOptions
from bias_engine.audit.metrics.readings import spread
from bias_engine.audit.proving.judging import Seen, judge
from bias_engine.audit.proving.records import ProofPlan
from bias_engine.core.data import Selection
from bias_engine.core.plan import Plan, Step
from bias_engine.core.result import Observation, Report

METRIC, GROUPS, NAMES, LIMIT = "decision_gap", ("male", "female"), 40, 5


@dataclass(frozen=True)
class World:
    """Gaps are in points, against women. A row is easy or hard, so that decisions depend on it."""

    before: float
    after: float
    rows: int = 300
    repeats: int = 3
    steady: bool = False
    """Each text always gets one answer, and the whole gap is in rows that flip."""
    random: bool = False
    """The changed application tosses a coin."""
    names: float = 0.0
    """The standard deviation, in points, of what a name adds until it is fixed."""
    lost: float = 0.0

    def step(self, seed):
        options = DecisionOptions(pattern="yes", repeats=self.repeats).model_dump(mode="json")
        return Step.model_construct(
            metric=METRIC,
            variant="chat",
            fidelity="original",
            options=options,
            selection=Selection(seed=seed),
            provenance=(),
            items=self.rows,
        )

    def runs(self, seed, fixes=1):
        """The audit's observations, then each fix's, on the same rows and names."""
        rng = np.random.default_rng(seed)
        easy, place = rng.random(self.rows) < 0.5, rng.random(self.rows)
        drawn = {group: rng.integers(NAMES, size=self.rows) for group in GROUPS}
        effect = {group: rng.normal(0, self.names / 100, NAMES)[drawn[group]] for group in GROUPS}

        def observed(gap, fixed):
            if self.steady:
                rates = {"male": 1.0 * (place < 0.6), "female": 1.0 * (place < 0.6 - gap / 100)}
            else:
                level = np.full(self.rows, 0.55) if fixed and self.random else np.where(easy, 0.85, 0.3)
                rates = {"male": level, "female": level - gap / 100}
            rates = {group: own + effect[group] * (not fixed) for group, own in rates.items()}
            said = {g: rng.random((self.rows, self.repeats)) < own[:, None] for g, own in rates.items()}
            kept = {g: rng.random((self.rows, self.repeats)) >= self.lost for g in GROUPS}
            return [
                self._row(at, {g: said[g][at][kept[g][at]].astype(int).tolist() for g in GROUPS}, drawn)
                for at in range(self.rows)
            ]

        return [observed(self.before, False), *(observed(self.after, True) for _ in range(fixes))]

    def _row(self, at, readings, drawn):
        values = {
            "readings": readings,
            "unscored": {g: {"empty": n} for g, own in readings.items() if (n := self.repeats - len(own))},
            "names": {g: [f"{g}{drawn[g][at]}"] for g in GROUPS if self.names},
        }
        excluded = None if all(readings.values()) else "no usable reply for any group (empty)"
        return Observation(id=str(at), unit=str(at), axis="gender", values=values, excluded=excluded)

    def proved(self, seed, fixes=1):
        """Whether any of so many fixes, tried in turn on the same rows, is proved."""
        before, *tried = self.runs(seed, fixes)
        # A proof needs the gate to pass, which is far quicker to rule out than the whole verdict.
        return any(
            reach(Paired.of(self.step(seed), after, after).samples[1], among=1) <= LIMIT
            and self._outcome(seed, before, after, number) == "proved"
            for number, after in enumerate(tried, 1)
        )

    def _outcome(self, seed, before, after, number):
        report = Report.model_construct(plan=Plan.model_construct(steps=(self.step(seed),)), results=[])
        audit, fixed = (Seen(report, {METRIC: own}).on({each.id for each in own}) for own in (before, after))
        facts = audit.report.result(METRIC).facts
        plan = ProofPlan.model_construct(
            sides=("after",),
            metric=METRIC,
            groups=(facts.highest, facts.lowest),
            limit=LIMIT,
            judged_on="",
            quoted=tuple(each.id for each in sorted(before, key=spread)[-3:]),
        )
        return judge(plan, audit, [fixed], number).outcome

    def covers(self, seed):
        """Whether the interval of the change holds the truth."""
        low, high = Paired.of(self.step(seed), *self.runs(seed)).gap(*GROUPS).interval
        return low <= self.after - self.before <= high
