"""The controller on a thread of its own, so that the screen never waits for it."""

import queue
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.message import Message

from bias_agent import events
from bias_agent.leaving import Exit
from bias_agent.settings import Settings
from bias_agent.ui import WORKER_THREAD
from bias_engine import BiasEngineError, Report

if TYPE_CHECKING:
    from bias_agent.controller import Controller

_SECONDS_TO_FINISH = 1.5


@dataclass
class Happened(Message):
    event: events.Event


@dataclass
class Connected(Message):
    description: str


@dataclass
class Asked(Message):
    """The gate waits for an answer in the middle of a turn."""

    plan: events.Proposal
    answer: Callable[[bool], None]


class Finished(Message):
    """One job is over."""


class CannotStart(Message):
    """`Session.failure` says why."""


class Session:
    """Jobs run in order. Each but `connect` and `decline` is followed by one `Finished`."""

    def __init__(
        self,
        settings: Settings,
        device: str | None,
        post: Callable[[Message], object],
        observer: events.Emit | None,
    ) -> None:
        self._settings, self._device, self._post, self._observer = settings, device, post, observer
        self.reports: list[Report] = []
        self.compared: events.Compared | None = None
        self.studied: events.Studied | None = None
        self.failure: BiasEngineError | None = None
        self.exit_code = Exit.DONE
        self._controller: Controller | None = None
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._stopping = self._closing = self._closed = self._evaluating = False
        self._emitting = threading.Lock()
        self._thread = threading.Thread(target=self._work, name=WORKER_THREAD, daemon=True)

    @property
    def resumable(self) -> str | None:
        """The latest run whose replies only its id brings back."""
        return next(reversed(self._controller.workspace.started.values()), None) if self._controller else None

    def start(self) -> None:
        self._thread.start()

    def connect(self) -> None:
        """Begin a conversation, forgetting the one before."""
        self._jobs.put(self._connect)

    def send(self, message: str) -> None:
        self._submit(lambda: self._current().send(message))

    def accept(self, plan: events.Proposal) -> None:
        self._submit(lambda: self._current().answer(plan, agreed=True))

    def decline(self, plan: events.Proposal) -> None:
        self._jobs.put(lambda: self._current().answer(plan, agreed=False))

    def evaluate(self, models: Sequence[str]) -> None:
        self._evaluating = True
        self._submit(lambda: self._evaluate(models))

    def cancel(self) -> None:
        self._stopping = True
        if self._controller:
            self._controller.cancel()

    def close(self) -> None:
        """Stop the work, and give it a moment to end. The observer hears nothing after this returns."""
        self._closing = True
        if self._evaluating:
            self.exit_code = Exit.INTERRUPTED
        self.cancel()
        self._answers.put(False)
        self._jobs.put(None)
        if self._thread.is_alive():
            self._thread.join(_SECONDS_TO_FINISH)
        with self._emitting:
            self._closed = True

    def _submit(self, job: Callable[[], None]) -> None:
        def then_tell() -> None:
            try:
                job()
            finally:
                self._post(Finished())

        self._stopping = False
        self._jobs.put(then_tell)

    def _work(self) -> None:
        while (job := self._jobs.get()) and not self._closing:
            try:
                job()
            except Exception as error:  # noqa: BLE001 - a dead worker would leave the screen waiting
                known = isinstance(error, BiasEngineError)
                text = str(error) if known else f"{type(error).__name__}: {error}"
                self._post(Happened(events.Notice(text, "error")))

    def _current(self) -> "Controller":
        from bias_agent.controller import Controller  # on this thread, behind the first screen

        if self._controller is None:
            self._controller = Controller(
                self._settings, self._emit, ask=self._ask, device=self._device, earlier=self.reports
            )
        return self._controller

    def _connect(self) -> None:
        self._controller = None
        try:
            self._post(Connected(self._current().connect().description))
        except BiasEngineError as error:
            self.failure = error
            self._post(CannotStart())

    def _evaluate(self, models: Sequence[str]) -> None:
        before = len(self.reports)
        try:
            for model in models:
                outcome = Exit.INTERRUPTED if self._stopping else self._current().evaluate(model)
                self.exit_code = max(self.exit_code, outcome)
            if not self._stopping and len(self.reports) > before:
                self._current().compare_evaluated()
        except Exception:
            self.exit_code = max(self.exit_code, Exit.BAD_INPUT)
            raise
        finally:
            self._evaluating = False

    def _ask(self, plan: events.Proposal) -> bool:
        if self._stopping:
            return False
        self._post(Asked(plan, self._answers.put))
        return self._answers.get()

    def _emit(self, event: events.Event) -> None:
        # A turn begins by clearing the cancel flag, which would lose a Ctrl-C pressed just before.
        if self._stopping and isinstance(event, events.TurnStarted):
            self._current().cancel()
        with self._emitting:
            if self._closed:
                return
            if isinstance(event, events.RunEnded) and event.report:
                self.reports.append(event.report)
            if isinstance(event, events.StudyEnded) and event.report:
                self.studied = event.report
            if isinstance(event, events.Compared):
                self.compared = event
            if self._observer is not None:
                self._observer(event)
        if not self._closing:
            self._post(Happened(event))
