"""The dialogs that ask. Only a whole typed yes with Enter, or the Yes button, agrees to a plan."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static

from bias_agent.events import Proposal, models_of
from bias_agent.gate import is_plain_yes
from bias_agent.ui.chat.text import MUTED, WARNING, plain
from bias_agent.ui.chat.transcript import Words, widget_of
from bias_agent.ui.typed import is_plain_no, means_details

QUIET_SECONDS = 0.5
_HARMLESS_KEYS = {"escape", "ctrl+c", "ctrl+q", "up", "down", "pageup", "pagedown"}


@dataclass(frozen=True)
class Answer:
    agreed: bool
    instead: str = ""
    """What the user typed in place of yes or no."""


class Confirm(ModalScreen[Answer]):
    AUTO_FOCUS = "#answer"
    BINDINGS = [
        Binding("escape", "refuse"),
        Binding("tab", "fold", priority=True),
        Binding("up", "scroll('up')", priority=True),
        Binding("down", "scroll('down')", priority=True),
        Binding("pageup", "scroll('page_up')", priority=True),
        Binding("pagedown", "scroll('page_down')", priority=True),
    ]

    def __init__(self, plan: Proposal, said: Sequence[Words], *, details: bool) -> None:
        """`said` is what the user was told along with the plan, which the dialog would otherwise cover."""
        from bias_agent.ui.chat.cards import summary

        super().__init__()
        self._document, self._details = summary(plan), details
        self._title = plain(f"Run this plan on {models_of(plan)}?")
        self._body = Static()
        self._plan = VerticalScroll(self._body, id="plan", can_focus=False)
        self._said = VerticalScroll(*map(widget_of, said), id="said", can_focus=False)
        self._keys = Static(classes="keys")
        self._listens_from = float("inf")
        self._answered = self._typed_early = False

    def compose(self) -> ComposeResult:
        from bias_agent.ui.chat.cards import closing

        with Vertical(classes="dialog") as box:
            box.border_title = self._title
            yield self._plan
            # The downloads and the totals are what a yes costs, so they never scroll out of sight.
            yield Static(closing(self._document.closing), id="total")
            yield self._said
            with Vertical(id="asking"):
                with HorizontalGroup():
                    yield Static("Run it? [y/N] ", markup=False, classes="label")
                    yield Input(id="answer", placeholder="Type yes, or say what to change", compact=True)
                    for button in Button("No", "primary", id="no"), Button("Yes", id="yes"):
                        button.compact, button.can_focus = True, False
                        yield button
                yield self._keys

    def on_mount(self) -> None:
        self._draw_plan()
        for part in (self._plan, self._said):
            self.watch(part, "virtual_size", lambda: self.call_after_refresh(self._share_room))
            self.watch(part, "scroll_y", self._draw_keys)
        self.call_after_refresh(self._wait_for_quiet)

    def on_resize(self) -> None:
        self.call_after_refresh(self._share_room)

    def _draw_plan(self) -> None:
        from bias_agent.ui.chat.cards import body

        self._body.update(body(self._document if self._details else self._document.folded()))
        # A glance ends with what a yes allows, so that is the part to show if there is no room for it all.
        self._plan.anchor(not self._details)
        if self._details:
            self._plan.scroll_home(animate=False)

    def _share_room(self) -> None:
        """However much an LLM says, it cannot push the plan out of sight."""
        fixed = sum(each.outer_size.height for each in self.query("#total, #asking"))
        room = max(self.query_one(".dialog").size.height - fixed, 2)
        wanted = sum(each.outer_size.height for each in self._said.children)
        said = min(wanted, max(room // 3, room - self._body.outer_size.height))
        self._said.styles.max_height, self._plan.styles.max_height = said, room - said
        self.call_after_refresh(self._draw_keys)

    def _draw_keys(self) -> None:
        below = sum(part.max_scroll_y - round(part.scroll_y) for part in (self._plan, self._said))
        above = 0 if self._details else round(self._plan.scroll_y)
        more = " ".join(f"{arrow} {count}" for arrow, count in (("↑", above), ("↓", below)) if count > 0)
        alerts = "Early keys ignored · " * self._typed_early + f"{more} more to read · " * bool(more)
        keys = f"Tab {'folds' if self._details else 'details'} · Enter alone or Esc: No"
        self._keys.update(plain(alerts, f"bold {WARNING}") + plain(keys, f"not bold {MUTED}"))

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
            self._typed_early = True
            self._draw_keys()
        return True

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        text = event.value.strip()
        if means_details(text):
            event.input.clear()
            self._details = True
            self._draw_plan()
        elif is_plain_yes(text):
            self._give(Answer(True))
        else:
            self._give(Answer(False, "" if is_plain_no(text) else text))

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self._give(Answer(event.button.id == "yes"))

    def action_refuse(self) -> None:
        self._give(Answer(False))

    def action_fold(self) -> None:
        self._details = not self._details
        self._draw_plan()
        self._draw_keys()

    def action_scroll(self, how: str) -> None:
        for part in (self._plan, self._said):
            getattr(part, f"scroll_{how}")(animate=False)

    def _give(self, answer: Answer) -> None:
        if not self._answered:
            self._answered = True
            self.dismiss(answer)


class Leave(ModalScreen[bool]):
    BINDINGS = [Binding("y,Y", "dismiss(True)"), Binding("n,N,escape,enter", "dismiss(False)")]

    def compose(self) -> ComposeResult:
        yield Static(
            plain("Stop the run and leave? Finished work is kept.\n", f"bold {WARNING}")
            + plain("y leaves · n, Enter or Esc stays", f"not bold {MUTED}")
        )
