"""The stored form of a session."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from bias_engine.host import Consent, InputError, Interval, Record

FORMAT = 1
OFFLINE = "offline rule-based guide, no LLM"
AUTONOMOUS = "autonomous, no LLM"


class Driver(Record):
    description: str
    provider: str | None = None
    llm: str | None = None


class Scenario(Record):
    name: str
    model: str
    """The canonical id of the one model that the script consents for."""
    stepwise: bool = False
    limit: int | None = None


class Call(Record):
    kind: Literal["call"] = "call"
    tool: str
    arguments: dict[str, Any] | None
    """None if they were rejected."""
    result: dict[str, Any] | None = None
    """None if the session ended during the call."""


class Reply(Record):
    kind: Literal["reply"] = "reply"
    text: str
    unsupported: list[str]
    """The figures that were marked for the user."""


class ShownPlan(Record):
    kind: Literal["plan"] = "plan"
    plan_id: str
    model: str
    metrics: list[str]
    plan: dict[str, Any]
    members: list["ShownPlan"] = []
    """For several models under one consent, the plan of each."""


class Question(Record):
    kind: Literal["question"] = "question"
    plan_id: str
    text: str


class Score(Record):
    metric: str
    status: str
    score: float | None
    interval: Interval | None
    neutral: float | None
    p_adjusted: float | None
    n: int
    fidelity: str


class Moved(Record):
    metric: str
    before: float | None
    after: float | None
    difference: float | None
    """In distance from neutral, or the share of utility that was lost."""
    verdict: str | None


class Judged(Record):
    method: str
    status: str
    verdict: str | None
    figures: list[Moved]
    """Bias, utility, then side effects."""
    control: "Judged | None" = None


class Run(Record):
    kind: Literal["run"] = "run"
    plan_id: str
    model: str
    consent: Consent
    run: str | None = None
    """The report's id. None if the run was stopped or refused."""
    scores: list[Score] = []
    """Straight from the report, with the language-ability check last."""
    outcomes: list[Judged] = []
    """In place of `scores`, for a mitigation."""
    summary: dict[str, Any] | None = None
    """The value of `summarize_report`, whether or not anything called it."""


class Contrast(Record):
    metric: str
    earlier: str
    later: str
    difference: float
    verdict: str


class Compared(Record):
    kind: Literal["comparison"] = "comparison"
    runs: list[str]
    differences: list[Contrast]
    """Straight from the engine's comparison."""
    summary: dict[str, Any]
    """What `summarize_report` and `compare_reports` give for it."""


class Note(Record):
    kind: Literal["notice"] = "notice"
    level: str
    text: str


class Tokens(Record):
    kind: Literal["tokens"] = "tokens"
    input: int
    output: int
    cost: float | None = None
    cached: int = Field(default=0, exclude_if=lambda cached: not cached)


Step = Annotated[
    Call | Reply | ShownPlan | Question | Run | Compared | Note | Tokens, Field(discriminator="kind")
]


class Turn(Record):
    message: str | None
    """None for what the program said outside a turn."""
    steps: list[Step]
    """In order. A call comes before the plan or run that it made."""


class Conversation(Record):
    format: Literal[1]
    created: str
    driver: Driver
    scenario: Scenario | None
    versions: dict[str, str]
    turns: list[Turn]

    @property
    def runs(self) -> list[Run]:
        return [step for turn in self.turns for step in turn.steps if isinstance(step, Run)]


def read_record(path: Path) -> Conversation:
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is damaged: not whole JSON ({error}).") from None
    stated = document.get("format") if isinstance(document, dict) else None
    if isinstance(stated, int) and stated > FORMAT:
        raise InputError(f"It is in format {stated}, and this version reads {FORMAT}. Upgrade Bias Engine.")
    try:
        return Conversation.model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the top level"
        raise InputError(f"It is damaged, or is no conversation record: {place}: {fault['msg']}.") from None
