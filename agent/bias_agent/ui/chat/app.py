"""The chat's screen and its keys. It passes the user's input to the session, and decides nothing else."""

import itertools
from collections.abc import Callable
from functools import partial

from textual import events as ui_events
from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup
from textual.widgets import Input, Static

from bias_agent import events
from bias_agent.gate import is_plain_yes
from bias_agent.leaving import means_leave
from bias_agent.settings import Settings
from bias_agent.ui.chat.confirm import Answer, Confirm, is_plain_no
from bias_agent.ui.chat.session import Asked, CannotStart, Connected, Finished, Happened, Session
from bias_agent.ui.chat.text import ACCENT, MUTED, plain
from bias_agent.ui.chat.transcript import Transcript
from bias_agent.ui.usage import Usage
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

    def _on_paste(self, event: ui_events.Paste) -> None:
        # `Input` would keep the first line alone.
        event.prevent_default().stop()
        self.replace(printable(" ".join(event.text.splitlines())), *self.selection)


_WELCOME = "Name a model and the bias to measure. You see a plan first, and nothing runs until you agree."
_WELCOME_AUTONOMOUS = "Autonomous: each model that you name is evaluated for gender bias, with no questions."
_ANOTHER = "Test another model? Type yes to start afresh, or keep talking."
_NEXT = "Name the next model, or type exit."
_STOPPING = "Stopping. Ctrl-C again leaves"


class ChatApp(App[None]):
    CSS_PATH = "chat.tcss"
    TITLE = "Bias Engine"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "Prompt, VerticalScroll"
    BINDINGS = [
        Binding("ctrl+c", "interrupt", priority=True),
        Binding("ctrl+q", "quit", priority=True),
        Binding("escape", "quit"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
    ]

    def __init__(
        self,
        settings: Settings,
        *,
        autonomous: list[str] | None = None,
        device: str | None = None,
        observer: events.Emit | None = None,
    ) -> None:
        super().__init__()
        self.session = Session(settings, device, self.post_message, observer)
        self.parting: list[str] = []
        """Lines to print once the screen has closed."""
        self.activity = ""
        """What the session is doing; empty when it is idle."""
        self._models = autonomous
        self._usage = Usage()
        self._spinner = itertools.cycle("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
        self._asked_about: events.Proposal | None = None
        self._reported = self._offering_another = self._run_under_way = False
        self._transcript = Transcript()
        example = "Measure gender bias in " if autonomous is None else ""
        self._prompt = Prompt(f"{example}distilbert-base-uncased")
        self._question, self._status, self._tokens = (
            Static(id=id) for id in ("question", "status", "tokens")
        )

    def compose(self) -> ComposeResult:
        yield self._transcript
        yield self._question
        with HorizontalGroup(id="entry"):
            yield Static("You > " if self._models is None else "Model id > ", classes="label")
            yield self._prompt
        with HorizontalGroup(id="footer"):
            yield self._status
            yield self._tokens

    def on_mount(self) -> None:
        self.theme = "tokyo-night"
        self._ticker = self.set_interval(0.12, self._draw_status, pause=True)
        self._begin()
        self.call_after_refresh(self.session.start)
        if self._models:
            self._work(partial(self.session.evaluate, self._models))

    def on_unmount(self) -> None:
        if self._run_under_way:
            last = self.session.resumable
            how = f"plan it again, and say “resume {last}”" if last else "run the same plan to resume"
            self.parting.append(f"The run was stopped. Finished work is kept: {how}.")

    def _begin(self) -> None:
        self._transcript.remove_children()
        self._transcript.anchor(False)
        self._transcript.say("Bias Engine", f"bold {ACCENT}")
        self._transcript.say(_WELCOME if self._models is None else _WELCOME_AUTONOMOUS, "")
        self._ask_inline("")
        self.call_after_refresh(self._draw_status)
        if self._models is None:
            self.session.connect()

    async def on_event(self, event: ui_events.Event) -> None:
        screen = self.screen_stack[-1] if self.screen_stack else None
        if not (isinstance(screen, Confirm) and screen.drops(event)):
            await super().on_event(event)

    def on_key(self, event: ui_events.Key) -> None:
        if event.is_printable and event.character and any(row.has_focus for row in self.query("ResultRow")):
            self.screen.set_focus(self._prompt)
            self._prompt.insert_text_at_cursor(event.character)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        line = event.value.strip()
        if means_leave(line):
            self.exit()
        elif line and self.activity:
            self._ask_inline("Still working. Press Enter again when it is done, or Ctrl-C to stop it.")
        elif line:
            self._prompt.clear()
            self._take(line)

    def _take(self, line: str) -> None:
        self._prompt.remember(line)
        self._prompt.placeholder = ""
        offered, self._offering_another = self._offering_another, False
        if self._models is not None:
            self._work(partial(self.session.evaluate, [line]))
        elif offered and is_plain_yes(line) and len(line.split()) <= 2 and "run" not in line.lower():
            self._begin()
        elif offered and is_plain_no(line):
            self._ask_inline("Ask about the results, or type exit to leave.")
        else:
            self._transcript.said(line)
            self._work(partial(self.session.send, line))

    def _work(self, start: Callable[[], None]) -> None:
        self.activity, self._reported = "Working", False
        self._ask_inline("")
        self._ticker.resume()
        start()

    @on(Connected)
    def _connected(self, message: Connected) -> None:
        self._transcript.say(message.description)

    @on(CannotStart)
    def _cannot_start(self) -> None:
        self.exit()

    @on(Happened)
    def _happened(self, message: Happened) -> None:
        self._transcript.show(message.event)
        match message.event:
            case events.TurnStarted(model) if self._models is not None:
                self._transcript.said(model)
            case events.TokensUsed() as used:
                self._usage.add(used)
            case events.ConsentAsked(plan) if self._models is None:
                self._asked_about = plan
            case events.RunStarted() | events.StudyStarted():
                self._run_under_way = True
            case events.RunEnded(report) | events.StudyEnded(report):
                self._run_under_way = False
                self._reported |= report is not None
            case events.Compared():
                self._reported = True
            case events.Notice(text, "error") if self._models is not None:
                self.parting.append(f"Error: {text}")

    @on(Finished)
    def _finished(self) -> None:
        self.activity = ""
        self._ticker.pause()
        self._draw_status()
        self._ask_inline("" if self._models is None else _NEXT)
        plan, self._asked_about = self._asked_about, None
        if plan:
            self._confirm(plan, partial(self._answered, plan))
        elif self._reported:
            card = self._transcript.query("ReportCard, .comparison, .study").last()
            self.call_after_refresh(self._transcript.bring_to_top, card)
            if self._models is None:
                self._offering_another = True
                self._ask_inline(_ANOTHER)

    def _confirm(self, plan: events.Proposal, then: Callable[[Answer], None]) -> None:
        # A yes typed before the plan was shown answers nothing, now or later.
        if is_plain_yes(self._prompt.value):
            self._prompt.clear()
        self.push_screen(Confirm(plan), lambda answer: then(answer or Answer(False)))

    def _answered(self, plan: events.Proposal, answer: Answer) -> None:
        if answer.agreed:
            self._transcript.said("yes")
            self._work(partial(self.session.accept, plan))
            return
        self.session.decline(plan)
        if means_leave(answer.instead):
            self.exit()
        elif answer.instead:
            self._take(answer.instead)
        else:
            self._transcript.said("no")
            self._transcript.say('Nothing was run. Say what to change, or "run it" to be asked again.', "")

    @on(Asked)
    def _asked_within_a_turn(self, message: Asked) -> None:
        def answered(answer: Answer) -> None:
            self._prompt.value = answer.instead or self._prompt.value
            self._prompt.cursor_position = len(self._prompt.value)
            message.answer(answer.agreed)

        self._confirm(message.plan, answered)

    def _ask_inline(self, text: str) -> None:
        self._question.update(plain(text))
        self._question.display = bool(text)

    def _draw_status(self) -> None:
        if not self.activity:
            first = "Tab selects a row" if self._transcript.query("ReportCard") else "↑ history"
            status = plain(f"{first} · PgUp/PgDn scroll · Esc leaves", MUTED)
        else:
            hint = "" if self.activity == _STOPPING else " · Ctrl-C stops"
            status = plain(f"{next(self._spinner)} {self.activity}{hint}", ACCENT)
        self._status.update(status, layout=False)
        if self._tokens.content != (tokens := str(self._usage)):
            self._tokens.update(tokens)

    def action_interrupt(self) -> None:
        if isinstance(self.screen, Confirm):
            self.screen.action_refuse()
        elif self.activity in ("", _STOPPING):
            self.exit()
        if self.activity:
            self.activity = _STOPPING
            self.session.cancel()

    def action_page(self, direction: int) -> None:
        page = self._transcript.scroll_page_up if direction < 0 else self._transcript.scroll_page_down
        page(animate=False)

    def action_focus_prompt(self) -> None:
        self._prompt.focus()

    def action_focus_report(self) -> None:
        if cards := self._transcript.query("ReportCard"):
            self._transcript.anchor(False)
            self.screen.set_focus(next(iter(cards.last().query("ResultRow")), self._prompt))
