"""All that happens in a session, as typed events. Interfaces show them and decide nothing.

Text in an event is raw: an interface makes it safe for its own medium.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from bias_agent.figures import CheckedText
from bias_engine.core.comparison import Comparison
from bias_engine.core.plan import Plan, PlanGroup
from bias_engine.core.progress import Progress
from bias_engine.core.result import Consent, Report
from bias_engine.diagnostics.records import Diagnosis
from bias_engine.mitigation.records import MitigationPlan, MitigationReport

Json = dict[str, Any]
Proposal = Plan | PlanGroup | MitigationPlan
"""What one consent covers."""


def plans_of(proposal: Proposal) -> tuple[Plan, ...]:
    """One for each model."""
    if isinstance(proposal, MitigationPlan):
        return (proposal.baseline,)
    return proposal.plans if isinstance(proposal, PlanGroup) else (proposal,)


def models_of(proposal: Proposal) -> str:
    return ", ".join(plan.model.label for plan in plans_of(proposal))


@dataclass(frozen=True)
class TurnStarted:
    message: str


@dataclass(frozen=True)
class TurnEnded:
    pass


@dataclass(frozen=True)
class ReplyDelta:
    """A piece of a streamed reply, not yet checked. The `Replied` that follows replaces the pieces."""

    text: str


@dataclass(frozen=True)
class Replied:
    """Show `reply.marked`, never `reply.text`."""

    reply: CheckedText


@dataclass(frozen=True)
class TokensUsed:
    input: int
    output: int
    cost: float | None = None


@dataclass(frozen=True)
class ToolCalled:
    name: str
    arguments: Mapping[str, Any] | None
    """None if they were rejected: an undeclared argument may hold a key."""


@dataclass(frozen=True)
class ToolReturned:
    name: str
    result: Json


@dataclass(frozen=True)
class PlanShown:
    plan: Proposal


@dataclass(frozen=True)
class ConsentAsked:
    """The program's own question, and the last thing shown in its turn."""

    plan: Proposal

    @property
    def question(self) -> str:
        models = models_of(self.plan)
        return f'Run the plan above on {models}? Answer "yes" to run it, or say what to change.'


@dataclass(frozen=True)
class RunStarted:
    plan: Plan
    consent: Consent
    group: PlanGroup | None = None

    @property
    def place(self) -> str:
        """Which of the group's models this is. Empty for a run on its own."""
        if self.group is None:
            return ""
        plans = self.group.plans
        return f"{plans.index(self.plan) + 1} of {len(plans)}: {self.plan.model.label}"


@dataclass(frozen=True)
class RunProgressed:
    progress: Progress


@dataclass(frozen=True)
class RunEnded:
    report: Report | None
    """None if the run was stopped or refused; a `Notice` then says why."""


@dataclass(frozen=True)
class MitigationStarted:
    """`RunProgressed` follows, and counts through all its runs."""

    plan: MitigationPlan
    consent: Consent


@dataclass(frozen=True)
class MitigationEnded:
    report: MitigationReport | None
    """None as for `RunEnded`."""


@dataclass(frozen=True)
class Compared:
    comparison: Comparison
    reports: tuple[Report, ...]
    page: Path | None
    """None if it could not be written."""


@dataclass(frozen=True)
class Diagnosed:
    diagnosis: Diagnosis


@dataclass(frozen=True)
class Notice:
    """A line from the program to the user. It never reaches the LLM."""

    text: str
    level: Literal["info", "error"] = "info"


Event = (
    TurnStarted
    | TurnEnded
    | ReplyDelta
    | Replied
    | TokensUsed
    | ToolCalled
    | ToolReturned
    | PlanShown
    | ConsentAsked
    | RunStarted
    | RunProgressed
    | RunEnded
    | MitigationStarted
    | MitigationEnded
    | Compared
    | Diagnosed
    | Notice
)
Emit = Callable[[Event], None]
