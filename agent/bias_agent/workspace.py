"""What a conversation has made. The LLM holds only the handles."""

import threading
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from bias_agent.events import Emit, Found, Proposal
from bias_engine import ModelInfo, Report
from bias_engine.host import InputError, PreparedData

T = TypeVar("T")


class Handles(Generic[T]):
    def __init__(self, kind: str, made_by: str) -> None:
        self._kind, self._made_by = kind, made_by
        self._values: dict[str, T] = {}

    def add(self, value: T, handle: str | None = None) -> str:
        handle = handle or f"{self._kind}_{len(self._values) + 1}"
        self._values[handle] = value
        return handle

    def __contains__(self, handle: str) -> bool:
        return handle in self._values

    def newest_first(self) -> list[T]:
        return list(self._values.values())[::-1]

    def __getitem__(self, handle: str) -> T:
        if handle not in self._values:
            known = f" Known: {', '.join(self._values)}." if self._values else ""
            raise InputError(f"Unknown {self._kind}. Pass the one that {self._made_by} returns.{known}")
        return self._values[handle]


@dataclass
class Workspace:
    emit: Emit
    live: bool = True
    """Whether a model may be looked up on the Hub."""
    device: str | None = None
    """The user's own choice, which overrides the LLM's."""
    api_base: str | None = None
    """The user's own choice of the target's server, which overrides the LLM's."""
    cap: dict[str, float] = field(default_factory=dict)
    """`max_cost` and `max_calls`, for each run from now on."""
    cancel: threading.Event = field(default_factory=threading.Event)
    backends: Handles[ModelInfo] = field(default_factory=lambda: Handles("backend", "construct_backend"))
    inputs: Handles[PreparedData] = field(default_factory=lambda: Handles("inputs", "prepare_inputs"))
    plans: Handles[Proposal] = field(default_factory=lambda: Handles("plan_id", "plan_suite"))
    """A group's plans have no handles of their own, so none can be confirmed or run alone."""
    reports: Handles[Found] = field(default_factory=lambda: Handles("report", "run_suite"))
    on_screen: Found | None = None
    """The result that the program has shown in this turn."""
    finished: list[Report] = field(default_factory=list)
    """Every run of the session. Unlike a handle, it outlasts a fresh start of the conversation."""
    started: dict[str, str] = field(default_factory=dict)
    """By plan id, the latest run that only `resume` could go on with."""

    def keep(self, found: Found) -> str:
        """The handle of a result that has just been shown."""
        self.on_screen = found
        return self.reports.add(found)

    def latest_reports(self) -> list[Report]:
        """Each model's latest run, in the order in which the models were first run."""
        return list({(each.model.id, str(each.model.identity())): each for each in self.finished}.values())
