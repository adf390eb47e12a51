"""A session. Interfaces call `send` or `evaluate`, which block, and show the events that come back."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bias_agent.asked import Asked
from bias_agent.dispatcher import Dispatcher, Outcome
from bias_agent.events import Emit, Json, Notice, Proposal, TurnEnded, TurnStarted
from bias_agent.figures import Ledger
from bias_agent.gate import Ask, Gate
from bias_agent.leaving import Exit
from bias_agent.loop import take_turn
from bias_agent.prompt import SYSTEM_PROMPT
from bias_agent.providers import create_provider
from bias_agent.providers.base import Provider, Setup
from bias_agent.running import show_comparison
from bias_agent.settings import Settings
from bias_agent.workspace import Workspace
from bias_engine import BiasEngineError, Report
from bias_engine.host import is_unfinished

AUTONOMOUS_AXIS = "gender"
AUTONOMOUS_SECONDS = 300
_RESUMES = re.compile(r"resum|continu|carry on|go on|pick up|finish (?:it|the)", re.IGNORECASE)


class _Stopped(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Controller:
    """One conversation; make another to start afresh. Only `cancel` may be called from a second thread."""

    def __init__(
        self,
        settings: Settings,
        emit: Emit,
        *,
        ask: Ask | None = None,
        device: str | None = None,
        earlier: Sequence[Report] = (),
    ) -> None:
        """`earlier` are the session's runs before this conversation, which it can compare and export."""
        self._settings = settings
        self._emit = emit
        self._provider: Provider | None = None
        self._ledger = Ledger()
        self._asked = Asked()
        self._may_resume = False
        """Whether the user has spoken of resuming since their last yes."""
        self._notes = [f"Earlier, run {report.run} measured {report.model.label}." for report in earlier]
        self.workspace = Workspace(
            emit,
            live=settings.inspect_live,
            device=device,
            api_base=settings.target_base_url,
            finished=list(earlier),
        )
        self.dispatcher = Dispatcher(self.workspace, Gate(ask))

    def connect(self) -> Provider:
        """The provider, made on first use. Call this at start-up, so that a bad setting fails there."""
        if self._provider is None:
            tools = tuple(self.dispatcher.tools.values())
            self._provider = create_provider(
                Setup(self._settings, SYSTEM_PROMPT, tools, self.workspace.cancel)
            )
        return self._provider

    def cancel(self) -> None:
        """Stop the turn in progress. A run keeps its finished work."""
        self.workspace.cancel.set()

    def send(self, message: str) -> None:
        """Take one message from the user, and return when the turn is over."""
        provider = self.connect()
        with self._turn(message):
            if not message.strip():
                return
            self._ledger.add_message(message)
            self._asked.add_message(message)
            self._may_resume |= _RESUMES.search(message) is not None
            # Only an LLM's own call can name a run to resume. The guide makes its calls at once.
            if provider.is_llm and not (self._may_resume or self._has_stopped_before()):
                self._run_what_was_agreed()
                if self.workspace.cancel.is_set():
                    return
            provider.add_user(message, self._notes)
            self._notes = []
            self._may_resume &= self.dispatcher.gate.grant is None
            take_turn(provider, self.dispatcher, self._ledger, self._asked)
            for doubt in self._asked.doubts():
                self._emit(Notice(doubt))
            self._run_what_was_agreed()

    def answer(self, plan: Proposal, *, agreed: bool) -> None:
        """Take a dialog's answer to `ConsentAsked`. A yes is a turn of its own, in which the plan runs."""
        self.dispatcher.gate.answer_in_dialog(plan, agreed=agreed)
        self._notes.append(f"The user {'confirmed' if agreed else 'declined'} plan {plan.id} in a dialog.")
        if agreed:
            self.send("Yes, run it.")

    def evaluate(self, model: str) -> Exit:
        """Plan and run the default evaluation, with no LLM. Naming the model is the consent."""
        gate = self.dispatcher.gate
        with self._turn(model):
            try:
                backend = self._step("construct_backend", model_id=model)
                gate.consent_at_launch(backend["model"]["id"], "autonomous")
                plan = self._step(
                    "plan_suite",
                    backend=backend["backend"],
                    axis=AUTONOMOUS_AXIS,
                    time_budget=AUTONOMOUS_SECONDS,
                )
                self._step("confirm_plan", plan_id=plan["plan_id"])
                report = self._step("run_suite", plan_id=plan["plan_id"])
                results = self._step("summarize_report", report=report["report"])["results"]
            except _Stopped as stop:
                if not stop.outcome.result.get("shown_to_user"):
                    self._emit(Notice(stop.outcome.result["error"], "error"))
                return Exit.INTERRUPTED if stop.outcome.status == "interrupted" else Exit.BAD_INPUT
            finally:
                gate.end_launch_consent()
            unfinished = any(each["status"] in ("failed", "blocked") for each in results)
            return Exit.METRIC_FAILED if unfinished else Exit.DONE
        return Exit.INTERRUPTED

    def compare_evaluated(self) -> None:
        """Compare the models evaluated so far, on whatever two or more of them share."""
        if len(reports := self.workspace.latest_reports()) > 1:
            try:
                show_comparison(self.workspace, reports)
            except BiasEngineError as error:
                self._emit(Notice(f"There is no comparison. {error}"))

    def _step(self, tool: str, **arguments: object) -> Json:
        outcome = self.dispatcher.call(tool, arguments)
        if outcome.status != "ok":
            raise _Stopped(outcome)
        return outcome.result

    @contextmanager
    def _turn(self, message: str) -> Iterator[None]:
        self.dispatcher.begin_turn(message)
        self._emit(TurnStarted(message))
        try:
            yield
        except KeyboardInterrupt:
            self._emit(Notice("Stopped."))
        finally:
            self.dispatcher.end_turn()
            self._emit(TurnEnded())

    def _has_stopped_before(self) -> bool:
        grant = self.dispatcher.gate.grant
        run = self.workspace.started.get(grant.plan.id) if grant else None
        return run is not None and is_unfinished(run)

    def _run_what_was_agreed(self) -> None:
        """The LLM is told the answer with it, and so needs no call of its own to give that."""
        if (outcome := self.dispatcher.run_agreed()) is None:
            return
        if outcome.status == "interrupted":
            self.cancel()
        told = outcome.result
        self._ledger.add_result(told)
        if "report" in told:
            summary = self.dispatcher.call("summarize_report", {"report": told["report"]}).result
            self._ledger.add_result(summary)
            told = {name: summary[name] for name in ("answer", "gate") if name in summary} | told
        got = json.dumps(told, ensure_ascii=False)
        self._notes.append(f"The program called run_suite on the confirmed plan, and got {got}.")
