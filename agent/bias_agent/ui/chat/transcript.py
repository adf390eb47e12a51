"""The conversation so far: one widget for each thing that happened."""

from typing import TYPE_CHECKING

from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from bias_agent import events
from bias_agent.ui.chat.reply import Reply
from bias_agent.ui.chat.text import ACCENT, ERROR, MUTED, plain
from bias_engine.host import Count

if TYPE_CHECKING:
    from bias_agent.ui.chat.cards import RunCard


def _call_text(call: events.ToolCalled) -> str:
    given = (f"{name}={value}" for name, value in (call.arguments or {}).items() if value not in (None, []))
    return " ".join(f"· {call.name} {' '.join(given)}".split())


class Transcript(VerticalScroll, can_focus=False):
    _draft: Reply | None = None
    _run: "RunCard | None" = None

    def say(self, text: str, style: str = MUTED) -> None:
        self.mount(Static(plain(text, style), classes="notice"))

    def said(self, message: str) -> None:
        """Show the user's own message, and follow what comes of it."""
        self.mount(
            Static(plain("You > ", f"bold {ACCENT}") + plain(message, "not bold #c0caf5"), classes="user")
        )
        self.anchor()

    def bring_to_top(self, widget: Widget) -> None:
        self.anchor(False)
        # A card that was mounted a moment ago has no place until the next layout.
        if widget.is_attached and not widget.outer_size.height:
            self.set_timer(0.05, lambda: self.bring_to_top(widget))
        else:
            self.call_after_refresh(lambda: self.scroll_to(y=widget.virtual_region.y, animate=False))

    def show(self, event: events.Event) -> None:
        from bias_agent.ui.chat.cards import Card, MitigationRunCard, RunCard
        from bias_agent.ui.chat.report import ReportCard
        from bias_agent.ui.plain import with_its_page
        from bias_engine.host import document_of

        match event:
            case events.ReplyDelta(piece):
                self._reply().extend(piece)
            case events.Replied(reply):
                self._reply().settle(reply)
                self._draft = None
            case events.ToolCalled():
                self._drop_draft()
                self.mount(Static(plain(_call_text(event)), classes="tool"))
            case events.ToolReturned(name, result) if "error" in result and not result.get("shown_to_user"):
                self.mount(Static(plain(f"· {name}: {result['error']}".replace("\n", " ")), classes="tool"))
            case events.PlanShown(plan):
                self.mount(Card("Plan", document_of(plan)))
            case events.RunStarted(run):
                self._run = RunCard(
                    event.place, {step.metric: Count(0, step.items) for step in run.all_steps}
                )
                self.mount(self._run)
            case events.MitigationStarted():
                self._run = MitigationRunCard("", {})
                self.mount(self._run)
            case events.RunProgressed(progress) if self._run:
                self._run.advance(progress)
            case events.RunEnded(report) if self._run:
                self._end_run(self._run, ReportCard(report) if report else None)
            case events.MitigationEnded(mitigated) if self._run:
                self._end_run(self._run, Card("Mitigation", document_of(mitigated)) if mitigated else None)
            case events.Compared():
                self.mount(Card("Comparison", with_its_page(event)))
            case events.Diagnosed():
                self.mount(Card("Diagnosis", document_of(event.diagnosis)))
            case events.Notice(text, "error"):
                self.say(f"Error: {text}", ERROR)
            case events.Notice(text):
                self.say(text, "")
            case events.TurnEnded():
                self._drop_draft()

    def _end_run(self, run: "RunCard", result: Widget | None) -> None:
        if result is not None:
            run.remove()
            self.mount(result)
        run.set_state("Stopped")
        self._run = None

    def _reply(self) -> Reply:
        if self._draft is None:
            self._draft = Reply()
            self.mount(self._draft)
        return self._draft

    def _drop_draft(self) -> None:
        """A stream that ended with no checked reply leaves nothing behind."""
        if self._draft is not None:
            self._draft.remove()
            self._draft = None
