"""The plain interface: lines in and lines out, on a terminal or in a pipe."""

import sys
import textwrap
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

from bias_agent import events
from bias_agent.controller import Controller
from bias_agent.gate import is_plain_yes
from bias_agent.leaving import Exit, means_leave
from bias_agent.ui.keyboard import typed_ahead
from bias_agent.ui.typed import EARLY_YES, drop_early_yes, means_details
from bias_agent.ui.usage import Usage
from bias_engine import Progress
from bias_engine.host import Document, at_a_glance, document_of, printable, progress_bar, shown, width_of


def with_its_page(compared: events.Compared) -> Document:
    document = document_of(compared.comparison)
    return replace(document, closing={"To read or send": compared.page}) if compared.page else document


def printed(record: object, *, details: bool) -> str:
    return shown(record) if details else at_a_glance(record, width=width_of(sys.stdout))


def _say(text: str) -> None:
    print(printable(text), flush=True)


def _aside(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _wrapped(text: str, indent: str = "") -> str:
    """Every line but the first is indented, even one that the terminal would have broken."""
    lines = text.split("\n")
    if width := width_of(sys.stdout):
        room = max(width - len(indent), 20)
        lines = [
            part
            for line in lines
            for part in textwrap.wrap(line, room, break_long_words=False, break_on_hyphens=False) or [""]
        ]
    return f"\n{indent}".join(lines)


class Printer:
    """Shows events: the conversation on standard output; tool calls, progress and errors on the other."""

    def __init__(self, *, details: bool = False, hint: str = "") -> None:
        """`details` folds nothing away, and lists the tool calls. Otherwise `hint` says how to unfold."""
        self.question = ""
        """The program's question about a plan, while it is open."""
        self._details, self._hint = details, hint
        self._latest: list[Document] = []
        self._of_this_turn: dict[type, list[Document]] = {}
        self._errors: set[str] = set()
        self._bar = ExitStack()
        self._usage = Usage()
        self._usage_due = False
        self._advance: Callable[[Progress], None] | None = None

    def __call__(self, event: events.Event) -> None:
        # A `ReplyDelta` is unchecked and a printed line cannot be taken back, so only `Replied` is shown.
        match event:
            case events.TurnStarted():
                self.question, self._errors, self._of_this_turn = "", set(), {}
            case events.TokensUsed():
                self._usage.add(event)
                self._usage_due = True
            case events.Replied(reply):
                # Indented, so that an LLM's text cannot pass for the program's plan, table or question.
                _say(_wrapped(f"Agent > {reply.marked}", "  "))
            case events.ToolCalled(name) if self._details:
                _aside(f"  . {name}")
            case events.PlanShown(plan):
                self.show(plan)
            case events.Diagnosed(record) | events.Reviewed(record) | events.Tabulated(report=record):
                self._show_result(event, record)
            case events.TurnEnded():
                self._show_usage()
            case events.ConsentAsked():
                self._show_usage()
                self.question = _wrapped(event.question)
                _say(self.question)
            case events.RunStarted() | events.StudyStarted():
                if isinstance(event, events.RunStarted) and event.place:
                    _aside(f"  . model {event.place}")
                self._advance = self._bar.enter_context(progress_bar())
            case events.RunProgressed(progress) if self._advance:
                self._advance(progress)
            case events.RunEnded(report) | events.StudyEnded(report):
                self._bar.close()
                if report:
                    self._show_result(event, report)
            case events.Compared():
                self._show_result(event, with_its_page(event))
            case events.Notice(text, "error"):
                if text not in self._errors:
                    _aside(f"Error: {text}")
                self._errors.add(text)
            case events.Notice(text):
                _say(text)

    def show(self, record: object) -> None:
        self._latest = [document := document_of(record)]
        _say(f"\n{printed(document, details=self._details)}")
        if self._hint and document.glance and not self._details:
            _say(self._hint)

    def _show_result(self, event: events.Event, record: object) -> None:
        """A turn's results of one kind, as for several axes, unfold together."""
        self.show(record)
        alike = self._of_this_turn.setdefault(type(event), [])
        alike += self._latest
        self._latest = alike

    def unfold(self) -> None:
        """Show the last plan or result in full. It is no turn, so an open question stays open."""
        _say("\n".join(f"\n{shown(each)}" for each in self._latest) or "There is no plan or result yet.")
        if self.question:
            _say(self.question)

    def _show_usage(self) -> None:
        if self._usage_due:
            _aside(f"  . so far: {self._usage}")
        self._usage_due = False


class Reader:
    """Reads the user's lines. One that was typed while the program was busy is a message, but no consent."""

    def __init__(self, printer: Printer) -> None:
        self._printer = printer
        self._waiting: deque[str] = deque()

    def ask(self, plan: events.Proposal) -> bool:
        self._printer.show(plan)
        self._hold(asking=True)
        try:
            while means_details(answer := input("Run this plan? [y/N] ")):
                self._printer.unfold()
        except EOFError:
            return False
        return is_plain_yes(answer)

    def lines(self, prompt: str) -> Iterator[str]:
        while True:
            self._hold(asking=bool(self._printer.question))
            if self._waiting:
                _say(f"\n{prompt} > {(line := self._waiting.popleft())}")
            else:
                try:
                    line = input(f"\n{prompt} > ")
                except EOFError:
                    print()
                    return
                if not sys.stdin.isatty():
                    _say(line)
            if means_leave(line):
                return
            if means_details(line):
                self._printer.unfold()
            else:
                yield line

    def _hold(self, *, asking: bool) -> None:
        self._waiting.extend(typed_ahead())
        if asking and drop_early_yes(self._waiting):
            _say(EARLY_YES)


def converse(controller: Controller, reader: Reader) -> Exit:
    _say(_wrapped(controller.connect().description))
    _say("Name a model and the bias to measure. Type help for examples, or exit to leave.")
    for line in reader.lines("You"):
        controller.send(line)
    return Exit.DONE


def evaluate_each(controller: Controller, reader: Reader, models: Sequence[str]) -> Exit:
    """Autonomous mode. With no `models`, it asks for one after another."""
    worst = Exit.DONE
    for model in models or reader.lines("Model id"):
        if model.strip():
            outcome = controller.evaluate(model.strip())
            if outcome is Exit.INTERRUPTED and (models or not sys.stdin.isatty()):
                return outcome
            worst = max(worst, outcome)
    controller.compare_evaluated()
    return worst
