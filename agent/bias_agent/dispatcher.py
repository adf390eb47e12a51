"""The only way to a tool, whoever calls: it checks the arguments, applies the gate and reports events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bias_agent.events import ConsentAsked, Json, Notice, PlanShown, Proposal, ToolCalled, ToolReturned
from bias_agent.gate import Gate, Refused
from bias_agent.toolkit import Malformed, Role, Tool, quotable
from bias_agent.tools import TOOLS
from bias_agent.views import WITHHELD, PrivateError
from bias_agent.workspace import Workspace
from bias_engine import BiasEngineError, CapReached

_HERE = ' In this conversation, say "resume".'


@dataclass(frozen=True)
class Outcome:
    status: Literal["ok", "malformed", "refused", "failed", "interrupted"]
    result: Json
    """Safe to send to an LLM. Unless the status is `ok`, its `error` says what went wrong."""


def _already_told(status: Literal["failed", "interrupted"], error: str) -> Outcome:
    return Outcome(status, {"error": error, "shown_to_user": True})


class Dispatcher:
    def __init__(self, workspace: Workspace, gate: Gate, tools: Sequence[Tool] = TOOLS) -> None:
        self.workspace = workspace
        self.gate = gate
        self.tools = {tool.name: tool for tool in tools}
        self._emit = workspace.emit
        self._on_screen: Proposal | None = None
        self._ran: tuple[Proposal, Outcome] | None = None
        """What the program has run of itself in this turn."""
        self._owed = False
        """Whether the LLM may still ask for that run, and be told how it went."""

    def begin_turn(self, message: str) -> None:
        """Take the user's own message, which is the only text that can give consent."""
        self.workspace.cancel.clear()
        self._on_screen = self.workspace.on_screen = self._ran = None
        self.gate.begin_turn(message)

    def end_turn(self) -> None:
        """Ask the program's question if a plan awaits an answer. Nothing may be shown after it."""
        if plan := self.gate.end_turn():
            if plan != self._on_screen:
                self._emit(PlanShown(plan))
            self._emit(ConsentAsked(plan))

    def has_shown(self, result: Json) -> bool:
        """Whether this is the result of a plan that the program has displayed in this turn."""
        return self._on_screen is not None and "plan" in result and result["plan_id"] == self._on_screen.id

    def run_agreed(self) -> Outcome | None:
        """Run the plan that the user has agreed to, if there is one."""
        if (grant := self.gate.grant) is None or self.workspace.cancel.is_set():
            return None
        outcome = self.call("run_suite", {"plan_id": grant.plan.id})
        self._ran, self._owed = (grant.plan, outcome), True
        return outcome

    def call(self, name: str, arguments: object) -> Outcome:
        """Run one tool call. Whatever goes wrong comes back as an outcome, so a conversation survives it."""
        try:
            if name not in self.tools:
                name = quotable(name)
                raise Malformed(f"Unknown tool {name}. The tools are: {', '.join(self.tools)}.")
            parsed = self.tools[name].parse(arguments)
        except Malformed as error:
            self._emit(ToolCalled(name, None))
            outcome = Outcome("malformed", {"error": str(error)})
        else:
            if self._ran and self._owed and parsed.get("plan_id") == self._ran[0].id:
                self._owed = self.tools[name].role is not Role.RUNS
                confirmed = Outcome("ok", {"confirmed": True, "plan_id": parsed["plan_id"]})
                return confirmed if self._owed else self._ran[1]
            self._emit(ToolCalled(name, parsed))
            outcome = self._attempt(self.tools[name], parsed)
        self._emit(ToolReturned(name, outcome.result))
        return outcome

    def _attempt(self, tool: Tool, arguments: Json) -> Outcome:
        try:
            return Outcome("ok", self._through_gate(tool, arguments))
        except Refused as refusal:
            return Outcome("refused", {"confirmed": False, "error": str(refusal)})
        except KeyboardInterrupt as stop:
            self.gate.withdraw()
            self._emit(Notice(f"{str(stop) or 'Stopped.'}{_HERE * bool(self.workspace.started)}"))
            return _already_told("interrupted", "The user stopped this. Finished work is kept.")
        except BiasEngineError as error:
            private = isinstance(error, PrivateError)
            if not private and tool.role is not Role.RUNS:
                return Outcome("failed", {"error": str(error)})
            # The user has agreed to a run, and must hear why it failed whatever the LLM says.
            capped = isinstance(error.__cause__ if private else error, CapReached)
            self._emit(Notice(f"{error}{_HERE * capped}", "error"))
            return _already_told("failed", f"{tool.name} failed. {WITHHELD}" if private else str(error))
        except Exception as error:  # noqa: BLE001 - a fault in one tool must not end the conversation
            self._emit(Notice(f"{tool.name} failed: {type(error).__name__}: {error}", "error"))
            return _already_told("failed", f"{tool.name} failed. {WITHHELD}")

    def _through_gate(self, tool: Tool, arguments: Json) -> Json:
        plans = self.workspace.plans
        if tool.role is Role.RUNS:
            consent = self.gate.spend(plans[arguments["plan_id"]])
            return tool.function(self.workspace, **arguments, consent=consent)
        if tool.role is Role.CONFIRMS:
            self.gate.confirm(plans[arguments["plan_id"]])
        cap, result = self.workspace.cap, tool.function(self.workspace, **arguments)
        if self.workspace.cap != cap and self.gate.grant:  # the yes was given under the other cap
            self.gate.shown(self.gate.grant.plan)
        # Making the agreed plan over again, as small LLMs do, changes nothing.
        if tool.role is Role.PLANS and not self.gate.is_granted(plan := plans[result["plan_id"]]):
            if self._ran and plan == self._ran[0] and self._ran[1].status == "ok":
                return result | {"note": "This plan has just been run. Answer the user in words."}
            self._emit(PlanShown(plan))
            self._on_screen = plan
            self.gate.shown(plan)
        return result
