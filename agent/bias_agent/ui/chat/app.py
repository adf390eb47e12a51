"""The chat's screen and its keys. It passes the user's input to the session, and decides nothing else."""

import itertools
from collections import deque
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
from bias_agent.ui.chat.confirm import Answer, Confirm, Leave
from bias_agent.ui.chat.session import Asked, CannotStart, Connected, Finished, Happened, Session
from bias_agent.ui.chat.text import ACCENT, MUTED, WARNING, plain
from bias_agent.ui.chat.transcript import Transcript, Words
from bias_agent.ui.typed import EARLY_YES, drop_early_yes, is_plain_no, means_details
from bias_agent.ui.usage import Usage
from bias_engine.host import printable


class Prompt(Input):
    """Up and Down walk the history, and return to the unfinished line."""

    BINDINGS = [Binding("up", "recall(-1)"), Binding("down", "recall(1)"), Binding("tab", "app.details")]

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
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (84, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (28, "-tall")]
    BINDINGS = [
        Binding("ctrl+c", "interrupt", priority=True),
        Binding("ctrl+q", "leave", priority=True),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
    ]

    def __init__(
        self,
        settings: Settings,
        *,
        autonomous: list[str] | None = None,
        details: bool = False,
        device: str | None = None,
        observer: events.Emit | None = None,
    ) -> None:
        super().__init__()
        self.session = Session(settings, device, self.post_message, observer)
        self.parting: list[str] = []
        """Lines to print once the screen has closed."""
        self.activity = ""
        """What the session is doing; empty when it is idle."""
        self.details = details
        self._models = autonomous
        self._waiting: deque[str] = deque()
        """Lines entered while the session was busy. Each is sent on its own."""
        self._said: list[Words] = []
        """What the user has been told since their message."""
        self._usage = Usage()
        self._spinner = itertools.cycle("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
        self._asked_about: events.Proposal | None = None
        self._reported = self._offering_another = self._run_under_way = False
        self._transcript = Transcript(details=details)
        example = "Measure gender bias in " if autonomous is None else ""
        self._prompt = Prompt(f"{example}distilbert-base-uncased")
        self._held, self._status, self._tokens = (Static(id=id) for id in ("waiting", "status", "tokens"))

    def compose(self) -> ComposeResult:
        yield self._transcript
        yield self._held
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
        self._draw_waiting()
        for name in ("scroll_y", "virtual_size"):
            self.watch(self._transcript, name, lambda: self.call_after_refresh(self._draw_status))
        self.call_after_refresh(self.session.start)
        if self._models:
            self._work(partial(self.session.evaluate, self._models))

    def on_unmount(self) -> None:
        if self._run_under_way:
            last = self.session.resumable
            how = f"plan it again, and say “resume {last}”" if last else "run the same plan to resume"
            self.parting.append(f"The run was stopped. Finished work is kept: {how}.")

    def _begin(self) -> None:
        self._transcript.clear()
        self._transcript.say("Bias Engine", f"bold {ACCENT}")
        self._transcript.say(_WELCOME if self._models is None else _WELCOME_AUTONOMOUS, "")
        self.call_after_refresh(self._draw_status)
        if self._models is None:
            self.session.connect()

    async def on_event(self, event: ui_events.Event) -> None:
        screen = self.screen_stack[-1] if self.screen_stack else None
        if not (isinstance(screen, Confirm) and screen.drops(event)):
            await super().on_event(event)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if not (line := event.value.strip()):
            return
        self._prompt.clear()
        self._prompt.remember(line)
        if means_leave(line):
            self.action_leave()
        elif means_details(line):
            self.action_details()
        elif self.activity or isinstance(self.screen, Confirm):  # its Enter came just before the dialog
            self._waiting.append(line)
            self._draw_waiting()
        else:
            self._take(line)

    def _take(self, line: str) -> None:
        self._prompt.placeholder = ""
        offered, self._offering_another = self._offering_another, False
        if self._models is not None:
            self._work(partial(self.session.evaluate, [line]))
        elif offered and is_plain_yes(line) and len(line.split()) <= 2 and "run" not in line.lower():
            self._begin()
        elif offered and is_plain_no(line):
            self._prompt.placeholder = "Ask about the results, or type exit to leave."
        else:
            self._transcript.said(line)
            self._work(partial(self.session.send, line))

    def _work(self, start: Callable[[], None]) -> None:
        self.activity, self._reported = "Working", False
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
        if isinstance(words := message.event, Words) and not isinstance(words, events.Tabulated):
            self._said += [] if words in self._said else [words]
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
            case events.Notice(text, "error") if (
                self._models is not None and f"Error: {text}" not in self.parting
            ):
                self.parting.append(f"Error: {text}")

    @on(Finished)
    def _finished(self) -> None:
        stopped, self.activity = self.activity == _STOPPING, ""
        self._ticker.pause()
        self._draw_status()
        plan, self._asked_about = self._asked_about, None
        while stopped and self._waiting:
            self._transcript.say(f"Not sent, as you stopped the work: {self._waiting.popleft()}")
        if plan and drop_early_yes(self._waiting):
            self._said.append(events.Notice(EARLY_YES))
        if not plan:  # otherwise the next dialog shows it, even if a waiting line changes the plan first
            self._said = []
        if self._waiting:
            self._take(self._waiting.popleft())
        elif plan:
            self._confirm(plan, partial(self._answered, plan))
        else:
            self.call_after_refresh(self._transcript.rewind)
            if self._models is not None:
                self._prompt.placeholder = _NEXT
            elif self._reported:
                self._prompt.placeholder, self._offering_another = _ANOTHER, True
        self._draw_waiting()

    def _confirm(self, plan: events.Proposal, then: Callable[[Answer], None]) -> None:
        # Half a line would begin the next one, and a yes in it answers nothing, now or later.
        if (unsent := self._prompt.value.strip()) and not is_plain_yes(unsent):
            self._prompt.remember(unsent)
            self._said.append(events.Notice(f"Not sent (↑ at the prompt brings it back): {unsent}"))
        self._prompt.clear()
        said, self._said = self._said, []
        dialog = Confirm(plan, said, details=self.details)
        self.push_screen(dialog, lambda answer: then(answer or Answer(False)))

    def _answered(self, plan: events.Proposal, answer: Answer) -> None:
        if answer.agreed:
            self._transcript.said("yes")
            self._work(partial(self.session.accept, plan))
            return
        self.session.decline(plan)
        if means_leave(answer.instead):
            self.exit()
        elif answer.instead:
            self._prompt.remember(answer.instead)
            self._take(answer.instead)
        else:
            self._transcript.said("no")
            self._transcript.say('Nothing was run. Say what to change, or "run it" to be asked again.', "")
            if self._waiting:
                self._take(self._waiting.popleft())
                self._draw_waiting()

    @on(Asked)
    def _asked_within_a_turn(self, message: Asked) -> None:
        def answered(answer: Answer) -> None:
            if means_leave(answer.instead):
                self.exit()
            elif answer.instead:
                self._waiting.append(answer.instead)
                self._draw_waiting()
            message.answer(answer.agreed)

        self._confirm(message.plan, answered)

    def _draw_waiting(self) -> None:
        self._held.update(plain("\n".join(f"Waiting to send > {line}" for line in self._waiting), WARNING))
        self._held.display = bool(self._waiting)

    def _draw_status(self) -> None:
        if not self.activity:
            below = self._transcript.max_scroll_y - round(self._transcript.scroll_y)
            status = (
                plain(f"PgDn: {below} more to read", f"bold {WARNING}")
                if below > 0
                else plain("PgUp scrolls")
            )
            first = "Tab details" if self._transcript.latest else "↑ history"
            status = plain(" · ", MUTED).join([plain(first), status, plain("Ctrl-Q leaves")])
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

    def action_leave(self) -> None:
        running = self._run_under_way or (self._models is not None and self.activity)
        if running and self.activity != _STOPPING and not isinstance(self.screen, Leave):
            self.push_screen(Leave(), lambda leaving: self.exit() if leaving else None)
        else:
            self.exit()

    def action_page(self, direction: int) -> None:
        page = self._transcript.scroll_page_up if direction < 0 else self._transcript.scroll_page_down
        page(animate=False)

    def action_details(self) -> None:
        from bias_agent.ui.chat.cards import InFull

        if self._transcript.latest:
            self.push_screen(InFull(self._transcript.latest))
        else:
            self._prompt.placeholder = "There is no plan or result yet."
