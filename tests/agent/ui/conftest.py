import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from bias_agent.settings import load_settings
from bias_agent.ui.chat import confirm
from bias_agent.ui.chat.app import ChatApp, Prompt

PATIENCE = 20


class User:
    """Someone at the chat, who sees only the screen, and the events that an observer was given."""

    def __init__(self, pilot, events):
        self.pilot, self.app, self.events, self.press = pilot, pilot.app, events, pilot.press

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def prompt(self):
        return self.app.screen_stack[0].query_one(Prompt)

    @property
    def at_dialog(self):
        return isinstance(self.app.screen, confirm.Confirm)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.02)
        await self.pilot.pause()

    async def sees(self, text):
        await self.until(lambda: text in self.screen)

    async def idle(self):
        await self.until(lambda: not self.app.activity)

    async def say(self, line):
        self.prompt.value = line
        await self.press("enter")

    async def dialog(self):
        await self.until(lambda: self.at_dialog and self.app.screen.listening)

    async def plan(self, model, words="aul only, limit 4"):
        await self.say(f"Measure gender bias in {model}, {words}")
        await self.dialog()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def open_chat(monkeypatch):
    monkeypatch.setattr(confirm, "QUIET_SECONDS", 0)

    @asynccontextmanager
    async def opened(size=(80, 24), on_event=lambda event: None, **options):
        events = []
        app = ChatApp(load_settings(), observer=lambda e: (events.append(e), on_event(e)), **options)
        try:
            async with app.run_test(size=size) as pilot:
                yield User(pilot, events)
        finally:
            app.session.close()

    return opened
