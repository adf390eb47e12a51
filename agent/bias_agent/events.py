"""All that happens in a session, as typed events. Interfaces show them and decide nothing.

Text in an event is raw: an interface makes it safe for its own medium.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from bias_agent.figures import CheckedText
from bias_engine import (
    Comparison,
    Diagnosis,
    Explanation,
    ImpactReport,
    MitigationPlan,
    MitigationReport,
    Plan,
    Progress,
    Proof,
    Report,
    Review,
)
from bias_engine.host import AxisGroup, Consent, PlanGroup, SequelPlan

Json = dict[str, Any]
Proposal = Plan | PlanGroup | MitigationPlan | SequelPlan
"""What one consent covers."""
Studied = MitigationReport | Explanation | Proof
"""What a job of several runs ends in."""


def plans_of(proposal: Proposal) -> tuple[Plan, ...]:
    """One for each model, or for each run of what follows an audit."""
    if isinstance(proposal, MitigationPlan):
        return (proposal.baseline,)
    return proposal.plans if isinstance(proposal, PlanGroup | SequelPlan) else (proposal,)


def models_of(proposal: Proposal) -> str:
    labels = [plan.model.label for plan in plans_of(proposal)]
    return ", ".join(dict.fromkeys(labels) if isinstance(proposal, SequelPlan | AxisGroup) else labels)


class Event:
    """Anything that happened."""


Emit = Callable[[Event], None]


@dataclass(frozen=True)
class TurnStarted(Event):
    message: str


@dataclass(frozen=True)
class TurnEnded(Event):
    pass


@dataclass(frozen=True)
class ReplyDelta(Event):
    """A piece of a streamed reply, not yet checked. The `Replied` that follows replaces the pieces."""

    text: str


@dataclass(frozen=True)
class Replied(Event):
    """Show `reply.marked`, never `reply.text`."""

    reply: CheckedText


@dataclass(frozen=True)
class TokensUsed(Event):
    input: int
    output: int
    cost: float | None = None
    cached: int = 0
    """Of `input`, those that the provider read from its cache."""


@dataclass(frozen=True)
class ToolCalled(Event):
    name: str
    arguments: Json | None
    """None if they were rejected: an undeclared argument may hold a key."""


@dataclass(frozen=True)
class ToolReturned(Event):
    name: str
    result: Json


@dataclass(frozen=True)
class PlanShown(Event):
    plan: Proposal


@dataclass(frozen=True)
class ConsentAsked(Event):
    """The program's own question, and the last thing shown in its turn."""

    plan: Proposal

    @property
    def question(self) -> str:
        models = models_of(self.plan)
        return f'Run the plan above on {models}? Answer "yes" to run it, or say what to change.'


@dataclass(frozen=True)
class RunStarted(Event):
    plan: Plan
    consent: Consent
    group: PlanGroup | None = None

    @property
    def place(self) -> str:
        """Which of the group's runs this is. Empty for a run on its own."""
        if self.group is None:
            return ""
        plans, axis = self.group.plans, f", {self.plan.axis}" if isinstance(self.group, AxisGroup) else ""
        return f"{plans.index(self.plan) + 1} of {len(plans)}: {self.plan.model.label}{axis}"


@dataclass(frozen=True)
class RunProgressed(Event):
    progress: Progress


@dataclass(frozen=True)
class RunEnded(Event):
    report: Report | None
    """None if the run was stopped or refused; a `Notice` then says why."""


@dataclass(frozen=True)
class StudyStarted(Event):
    """A job of several runs. `RunProgressed` follows, and counts through them all."""

    plan: MitigationPlan | SequelPlan
    consent: Consent


@dataclass(frozen=True)
class StudyEnded(Event):
    report: Studied | None
    """None as for `RunEnded`."""


@dataclass(frozen=True)
class ExportStarted(Event):
    """A `Notice` follows, which says how it ended."""

    plan: SequelPlan
    consent: Consent


@dataclass(frozen=True)
class Compared(Event):
    comparison: Comparison
    reports: tuple[Report, ...]
    page: Path | None
    """None if it could not be written."""


@dataclass(frozen=True)
class ByAxis:
    """What a benchmark on several axes ends in. Each part has had its own event."""

    parts: dict[str, Report | Compared]
    missing: tuple[str, ...] = ()
    """Each model and axis that was planned, and gave no report."""


Found = Report | Compared | ByAxis | Studied | ImpactReport
"""What a report's handle stands for."""


@dataclass(frozen=True)
class Diagnosed(Event):
    diagnosis: Diagnosis


@dataclass(frozen=True)
class Reviewed(Event):
    review: Review


@dataclass(frozen=True)
class Notice(Event):
    """A line from the program to the user. It never reaches the LLM."""

    text: str
    level: Literal["info", "error"] = "info"


@dataclass(frozen=True, kw_only=True)
class Tabulated(Notice):
    """Impact tables. An interface draws the `report`, or else prints the `text` that it gives."""

    report: ImpactReport
