"""The line that the user types in."""

from textual import events
from textual.binding import Binding
from textual.widgets import Input

from bias_engine.host import printable


class Prompt(Input):
    """Up and Down walk the history, and return to the unfinished line."""

    BINDINGS = [Binding("up", "recall(-1)"), Binding("down", "recall(1)"), Binding("tab", "app.focus_report")]

    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, compact=True, select_on_focus=False)
        self._history: list[str] = []
        self._place = 0
        self._draft = ""

    def remember(self, line: str) -> None:
        if self._history[-1:] != [line]:
            self._history.append(line)
        self._place, self._draft = len(self._history), ""

    def action_recall(self, step: int) -> None:
        if self._place == len(self._history):
            self._draft = self.value
        self._place = max(0, min(self._place + step, len(self._history)))
        self.value = [*self._history, self._draft][self._place]
        self.cursor_position = len(self.value)

    def _on_paste(self, event: events.Paste) -> None:
        # `Input` would keep the first line alone.
        event.prevent_default().stop()
        self.replace(printable(" ".join(event.text.splitlines())), *self.selection)
