"""The confirmation dialog. Only a whole typed yes with Enter, or the Yes button, agrees."""

import time
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static

from bias_agent.events import Proposal
from bias_agent.gate import is_plain_yes
from bias_agent.ui.chat.text import MUTED, WARNING, plain

QUIET_SECONDS = 0.5
_HARMLESS_KEYS = {"escape", "ctrl+c", "ctrl+q", "up", "down", "pageup", "pagedown"}
_HINT = "Type yes, or say what to change. Enter alone or Esc answers No."


def is_plain_no(text: str) -> bool:
    return text.strip().lower().rstrip(".!") in ("n", "no", "nope", "no thanks", "no, thanks", "cancel")


@dataclass(frozen=True)
class Answer:
    agreed: bool
    instead: str = ""
    """What the user typed in place of yes or no."""


class Confirm(ModalScreen[Answer]):
    AUTO_FOCUS = "#answer"
    BINDINGS = [
        Binding("escape", "refuse"),
        Binding("up", "scroll('up')", priority=True),
        Binding("down", "scroll('down')", priority=True),
        Binding("pageup", "scroll('page_up')", priority=True),
        Binding("pagedown", "scroll('page_down')", priority=True),
    ]

    def __init__(self, plan: Proposal) -> None:
        super().__init__()
        self._plan = plan
        self._listens_from = float("inf")
        self._answered = False

    def compose(self) -> ComposeResult:
        # The downloads and the totals are what a yes costs, so they never scroll out of sight.
        from bias_agent.ui.chat.cards import closing, drawn, summary

        document = summary(self._plan)
        with Vertical(classes="dialog") as box:
            box.border_title = "Run this plan?"
            box.border_subtitle = "↑↓ PgUp PgDn scroll the plan"
            with VerticalScroll(id="plan", can_focus=False):
                yield Static(drawn([*document.opening, *document.blocks]))
            yield Static(closing(document.closing), id="total")
            yield Static(plain(_HINT, MUTED), id="hint")
            with HorizontalGroup():
                yield Static("Run it? [y/N] ", markup=False, classes="label")
                yield Input(id="answer", placeholder="No", compact=True)
                yield Button("No", id="no", variant="primary", compact=True)
                yield Button("Yes", id="yes", compact=True)

    def on_mount(self) -> None:
        self.call_after_refresh(self._wait_for_quiet)

    def _wait_for_quiet(self) -> None:
        self._listens_from = time.monotonic() + QUIET_SECONDS

    @property
    def listening(self) -> bool:
        return time.monotonic() >= self._listens_from

    def drops(self, event: events.Event) -> bool:
        """Whether `event` was meant for the screen before. The dialog waits for a pause in typing."""
        if self.listening or not isinstance(event, events.Key | events.Paste | events.MouseDown):
            return False
        if isinstance(event, events.Key) and event.key in _HARMLESS_KEYS:
            return False
        if self._listens_from != float("inf"):
            self._wait_for_quiet()
            self.query_one("#hint", Static).update(plain(f"Early keys ignored. {_HINT}", WARNING))
        return True

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        text = event.value.strip()
        self._give(Answer(True) if is_plain_yes(text) else Answer(False, "" if is_plain_no(text) else text))

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self._give(Answer(event.button.id == "yes"))

    def on_key(self, event: events.Key) -> None:
        # Typing while a button has the focus must not leave the Enter that follows to that button.
        if event.is_printable and event.character and isinstance(self.focused, Button):
            answer = self.query_one(Input)
            answer.select_on_focus = False
            self.set_focus(answer)
            answer.insert_text_at_cursor(event.character)

    def action_refuse(self) -> None:
        self._give(Answer(False))

    def action_scroll(self, how: str) -> None:
        getattr(self.query_one("#plan"), f"scroll_{how}")(animate=False)

    def _give(self, answer: Answer) -> None:
        if not self._answered:
            self._answered = True
            self.dismiss(answer)
