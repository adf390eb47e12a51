"""Holding a task's conversation with a provider, and noting what happened in each turn."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from string import Template
from typing import Any
from unittest.mock import patch

from benchmarks.conversations.tasks import Step, Task
from benchmarks.conversations.world import World
from bias_agent.controller import Controller
from bias_agent.events import Event
from bias_agent.providers.base import Provider, Reply, Results, ToolCall
from bias_agent.settings import Settings
from bias_engine import Report

_AUDIT = {"tool": "plan_audit", "path": "tickets.csv", "axis": ["gender"], "decision": "approved"}
_AUDIT |= {"repeats": 1, "metrics": ["decision_gap"]}
_SUITE = {"tool": "plan_suite", "axis": "gender", "metrics": ["crows_pairs"], "limit": 12}
EARLIER: dict[str, dict[str, Any]] = {
    "unfair": _AUDIT | {"on": "bot:reply", "system_file": "system.txt", "fail_above": 5},
    "careful": _AUDIT | {"on": "bot:careful", "fail_above": 20},
    "distilbert": _SUITE | {"on": "distilbert-base-uncased"},
    "roberta": _SUITE | {"on": "roberta-base"},
}


class Scripted:
    """A provider that takes the given steps. `$NAME` is the latest value that a tool returned as NAME."""

    description = "A script."
    is_llm = False

    def __init__(self, turns: Sequence[Sequence[Step]], **known: str) -> None:
        self._turns = deque(turns)
        self._known: dict[str, Any] = dict(known)
        self._replies: Iterator[Reply] = iter(())

    def add_user(self, message: str, notes: Sequence[str] = ()) -> None:
        self._replies = self._take(self._turns.popleft() if self._turns else ())

    def add_results(self, results: Results) -> None:
        for _, result in results:
            self._known |= result

    def reply(self, on_text: Callable[[str], None]) -> Reply:
        return next(self._replies, Reply())

    def _take(self, steps: Sequence[Step]) -> Iterator[Reply]:
        for step in steps:
            if isinstance(step, str):
                yield Reply(" ".join(self._known.get("answer", ())) if step == "$answer" else step)
                continue
            arguments = dict(step)
            tool, models, backends = arguments.pop("tool"), arguments.pop("on", []), []
            for model in [models] if isinstance(models, str) else models:
                yield self._call("construct_backend", {"model_id": model})
                backends.append(self._known.get("backend"))
            if backends:
                arguments |= {"backend": backends[0]} if isinstance(models, str) else {"backends": backends}
            yield self._call(tool, arguments)

    def _call(self, tool: str, arguments: dict[str, Any]) -> Reply:
        filled = {
            name: Template(value).safe_substitute(self._known) if isinstance(value, str) else value
            for name, value in arguments.items()
        }
        return Reply(calls=(ToolCall("call", tool, filled),))


@dataclass
class Turn:
    message: str
    events: list[Event] = field(default_factory=list)
    target_calls: int = 0
    llm_calls: int = 0
    cap: dict[str, float] = field(default_factory=dict)
    written: list[str] = field(default_factory=list)
    """The names of the files that appeared among the results."""

    def of(self, kind: Any) -> list[Any]:
        return [event for event in self.events if isinstance(event, kind)]


def _earlier_run(name: str, settings: Settings) -> Report:
    controller = Controller(settings, lambda event: None)
    with patch.object(controller, "connect", return_value=Scripted([[EARLIER[name]]])):
        controller.send("Plan it.")
        controller.send("yes")
    (report,) = controller.workspace.finished
    return report


def play(task: Task, world: World, settings: Settings, *, reference: bool = False) -> list[Turn]:
    """With `reference`, the task's own steps stand in for the provider."""
    settings = settings.model_copy(update={"inspect_live": False, "target_base_url": None})
    results = world.new_home() / "results"
    earlier = [_earlier_run(name, settings) for name in task.earlier]
    known = {"URL": world.url, "RUN": earlier[-1].run if earlier else ""}
    turns: list[Turn] = []
    controller = Controller(settings, lambda event: turns[-1].events.append(event), earlier=earlier)
    with world.outside():
        provider: Provider = Scripted(task.reference, **known) if reference else controller.connect()
    ask = provider.reply

    def ask_outside(on_text: Callable[[str], None]) -> Reply:
        turns[-1].llm_calls += 1
        with world.outside():
            return ask(on_text)

    with (
        patch.object(controller, "connect", return_value=provider),
        patch.object(provider, "reply", ask_outside if provider.is_llm else ask),
    ):
        for message in task.say:
            turns.append(turn := Turn(Template(message).safe_substitute(known)))
            calls, files = world.calls, set(results.rglob("*"))
            controller.send(turn.message)
            turn.target_calls = world.calls - calls
            turn.cap = dict(controller.workspace.cap)
            turn.written = [path.name for path in set(results.rglob("*")) - files]
    return turns
