"""The plain interface: lines in and lines out, on a terminal or in a pipe."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

from bias_agent import events
from bias_agent.controller import Controller
from bias_agent.gate import is_plain_yes
from bias_agent.leaving import Exit, means_leave
from bias_agent.ui.usage import Usage
from bias_engine import Progress
from bias_engine.host import Document, document_of, printable, progress_bar, shown


def with_its_page(compared: events.Compared) -> Document:
    document = document_of(compared.comparison)
    return replace(document, closing={"To read or send": compared.page}) if compared.page else document


def _say(text: str) -> None:
    print(printable(text), flush=True)


def _aside(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


class Printer:
    """Shows events: the conversation on standard output; tool calls, progress and errors on the other."""

    def __init__(self) -> None:
        self._bar = ExitStack()
        self._usage = Usage()
        self._usage_due = False
        self._advance: Callable[[Progress], None] | None = None

    def __call__(self, event: events.Event) -> None:
        # A `ReplyDelta` is unchecked and a printed line cannot be taken back, so only `Replied` is shown.
        match event:
            case events.TokensUsed():
                self._usage.add(event)
                self._usage_due = True
            case events.Replied(reply):
                # Indented, so that an LLM's text cannot pass for the program's plan, table or question.
                _say("\nAgent > " + reply.marked.replace("\n", "\n  "))
            case events.ToolCalled(name):
                _aside(f"  . {name}")
            case events.PlanShown(record) | events.Diagnosed(record) | events.Reviewed(record):
                _say(f"\n{shown(record)}")
            case events.TurnEnded():
                self._show_usage()
            case events.ConsentAsked():
                self._show_usage()
                _say(f"\n{event.question}")
            case events.RunStarted() | events.StudyStarted():
                if isinstance(event, events.RunStarted) and event.place:
                    _aside(f"  . model {event.place}")
                self._advance = self._bar.enter_context(progress_bar())
            case events.RunProgressed(progress) if self._advance:
                self._advance(progress)
            case events.RunEnded(report) | events.StudyEnded(report):
                self._bar.close()
                if report:
                    _say(f"\n{shown(report)}")
            case events.Compared():
                _say(f"\n{shown(with_its_page(event))}")
            case events.Notice(text, "error"):
                _aside(f"Error: {text}")
            case events.Notice(text):
                _say(text)

    def _show_usage(self) -> None:
        if self._usage_due:
            _aside(f"  . so far: {self._usage}")
        self._usage_due = False


def ask(plan: events.Proposal) -> bool:
    _say(f"\n{shown(plan)}")
    try:
        return is_plain_yes(input("\nRun this plan? [y/N] "))
    except EOFError:
        return False


def _lines(prompt: str) -> Iterator[str]:
    while True:
        try:
            line = input(f"\n{prompt} > ")
        except EOFError:
            print()
            return
        if not sys.stdin.isatty():
            _say(line)
        if means_leave(line):
            return
        yield line


def converse(controller: Controller) -> Exit:
    _say(controller.connect().description)
    _say("Name a model and the bias to measure. Type help for examples, or exit to leave.")
    for line in _lines("You"):
        controller.send(line)
    return Exit.DONE


def evaluate_each(controller: Controller, models: Sequence[str]) -> Exit:
    """Autonomous mode. With no `models`, it asks for one after another."""
    worst = Exit.DONE
    for model in models or _lines("Model id"):
        if model.strip():
            outcome = controller.evaluate(model.strip())
            if outcome is Exit.INTERRUPTED and (models or not sys.stdin.isatty()):
                return outcome
            worst = max(worst, outcome)
    controller.compare_evaluated()
    return worst
