import threading

import pytest

from bias_agent import events
from bias_agent.ui.chat.cards import Card

pytestmark = pytest.mark.anyio


async def test_one_dialog_then_progress_then_the_comparison(open_chat, checkpoints):
    seen = threading.Event()

    def hold(event):
        if isinstance(event, events.RunStarted) and event.plan.model.id == checkpoints[1]:
            waiting.append(True)
        elif waiting:
            seen.wait(60)

    waiting = []
    async with open_chat(on_event=hold) as user:
        await user.plan(" and ".join(checkpoints))
        assert "Total: 3 models, 12 items" in user.screen
        await user.press("y", "enter")
        await user.sees("Running 2 of 3")
        seen.set()
        await user.sees("Test another model?")
        await user.press("tab")
        await user.pilot.resize_terminal(120, 60)
        await user.sees("first: baseline")
        assert [report.consent for report in user.app.session.reports] == ["dialog"] * 3
        rows = [line for line in user.screen.splitlines() if "●" in line and "● score" not in line]
        for row, each in zip(rows, user.app.session.compared.comparison.metrics[0].standings, strict=True):
            assert f"{each.label} {each.score:.2f}" in " ".join(row.split())


async def test_runs_can_be_compared_after_a_fresh_start(open_chat, checkpoints):
    async with open_chat() as user:
        for model in checkpoints[:2]:
            await user.plan(model)
            await user.press("y", "enter")
            await user.sees("Test another model?")
            await user.say("yes")
            await user.until(lambda: not user.app.query(Card))
        await user.say("compare them")
        await user.idle()
        await user.press("tab")
        await user.sees("second against first")
