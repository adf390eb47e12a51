"""What can still be said of a stored result once its metric's method has changed. No old method is kept."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from bias_engine.core.checksums import seals_figures
from bias_engine.core.metric import traits
from bias_engine.core.plan import Step
from bias_engine.core.result import Observation, Report, Result
from bias_engine.core.text import round_to
from bias_engine.core.verification import ChangedMethod, Problem
from bias_engine.suite.differences import EXACT, Difference, differences
from bias_engine.suite.preparing import metric_named
from bias_engine.suite.recomputing import scored_again
from bias_engine.suite.versions import Since

_FROM_THE_PLAN = {"version", "variant", "fidelity", "provenance", "scorers"}
_FROM_COUNTING = {"n", "excluded", "replies"}
_GAP = re.compile(r"(-?\d[\d,.]*)(?: [a-z]+)? \((?:95% CI (\S+) to ([^\s)]+)|no interval)\)")
_NOT_READ_AGAIN = (
    "The replies were not read again, and the observations lack whatever is recorded now, so agreement here "
    "does not show that the changes make no difference. For today's result, make a new run."
)


@dataclass(frozen=True)
class Older:
    step: Step
    stored: Result
    observations: Sequence[Observation]
    since: Since

    @cached_property
    def today(self) -> Result:
        """Its figures mean something only if the observations are `readable`."""
        return scored_again(self.step, self.stored, self.observations)

    def miscounts(self) -> Iterator[Difference]:
        """In the fields that no estimator has a part in, where the whole result is not recomputed anyway."""
        if not self.since.same_estimator:
            counts = self.since.readable and "failed" not in (self.stored.status, self.today.status)
            fields = _FROM_THE_PLAN | _FROM_COUNTING if counts else _FROM_THE_PLAN
            stored, today = (
                each.model_dump(mode="json", include=fields) for each in (self.stored, self.today)
            )
            yield from differences(stored, today, EXACT)

    def contradictions(self) -> Iterator[Problem]:
        """Format 1 seals a finding's words and no figure. A matched gap's finding states its figures."""
        stored = self.stored
        if self.since.same_estimator or not (traits(stored).matched and stored.facts.outcome):
            return
        figures = (stored.score, *(stored.interval or (None, None)))
        if not any(round_to(figures, said) for said in _GAP.findall(stored.finding or "")):
            message = (
                f"score is stored as {stored.score}, but it and its interval are not those of its finding"
            )
            yield Problem(message=message, metric=self.step.metric, field="score", stored=stored.score)

    def described(self, run: str) -> ChangedMethod:
        return ChangedMethod(
            run=run,
            metric=self.step.metric,
            stored_version=self.step.version,
            version=metric_named(self.step.metric).version,
            changes=self.since.sentences,
            recomputed=self.since.same_estimator,
            stored=self.stored.score,
            stored_interval=self.stored.interval,
            today=self.today.score if self.since.readable else None,
            today_interval=self.today.interval if self.since.readable else None,
            reading=self._reading(),
        )

    def _reading(self) -> str:
        if self.since.same_estimator:
            return f"The estimator is the same, so the stored figures were recomputed. {_NOT_READ_AGAIN}"
        if not self.since.readable:
            return "Today's estimator cannot read these observations: for today's result, make a new run."
        if self.today.status != "ok":
            return f"By today's estimator the result is {self.today.status}: {self.today.reason}"
        figure = "Today's figure is today's estimator on the stored observations."
        return figure if self.since.same_probe else f"{figure} {_NOT_READ_AGAIN}"


def unchecked_figures(older: Sequence[Older], report: Report) -> list[str]:
    if not (names := ", ".join(each.step.metric for each in older if not each.since.same_estimator)):
        return []
    held = "They match" if seals_figures(report.format) else "In this run's format they are outside"
    return [
        f"that the stored scores, intervals, p-values and breakdowns of {names} follow from the "
        f"observations: the method that gave them is gone. {held} the report's checksum"
    ]
