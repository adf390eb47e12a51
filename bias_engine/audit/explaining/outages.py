"""Telling an outage, which stops an explanation, from a changed prompt that breaks the application."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from bias_engine.audit.again import Audited
from bias_engine.core.errors import ModelError
from bias_engine.core.plan import Plan
from bias_engine.core.result import Report, Result
from bias_engine.engine.running import Journal
from bias_engine.engine.store import load_observations

_MORE_LOST = 0.1
"""The share of replies that may fail or be empty, beyond the audit's."""
_CONTROL_ROWS = 4


def _lost_share(result: Result) -> float:
    lost = sum(own.get("failed", 0) + own.get("empty", 0) for own in result.replies.values())
    return lost / (sum(sum(own.values()) for own in result.replies.values()) or 1)


@dataclass(frozen=True)
class Watch:
    audit: Audited
    journal: Journal

    def lost_replies(self, report: Report) -> bool:
        result, usual = (each.result(self.audit.step.metric) for each in (report, self.audit.report))
        return result.status == "failed" or _lost_share(result) > _lost_share(usual) + _MORE_LOST

    def outage(self, report: Report) -> ModelError:
        result = report.result(self.audit.step.metric)
        why = (result.reason or "").removesuffix(self.journal.advice).strip()
        why = why or f"{_lost_share(result):.0%} of its replies failed or were empty."
        self.journal.spending.aside.drop()
        return ModelError(
            f"The target no longer answers the audit's own prompt, so nothing is concluded: {why} "
            f"{self.journal.advice}"
        )

    def require_answers(self, baseline: Report, ask: Callable[[Plan], Report]) -> None:
        """Send a few rows as the audit did, and raise `ModelError` unless they are answered."""
        if not (baseline.model.application or baseline.model.api):
            return
        rows = [each.id for each in load_observations(baseline, self.audit.step.metric) if not each.excluded]
        # A seed that is new each time, since a stored reply would say nothing of the present.
        seed = random.SystemRandom().randrange(2**31)
        control = ask(self.audit.replanned(rows[:_CONTROL_ROWS], seed=seed, repeats=1))
        if self.lost_replies(control):
            raise self.outage(control)
        self.journal.spending.aside.drop()  # under a cap, failed calls would otherwise stand
