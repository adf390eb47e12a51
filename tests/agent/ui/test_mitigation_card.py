import pytest

from bias_agent import events

pytestmark = pytest.mark.anyio


async def test_a_dialog_and_then_the_verdict_on_a_card(open_chat, tiny_masked):
    async with open_chat() as user:
        await user.say(f"mitigate {tiny_masked} with random, aul only, limit 4, random.directions=0")
        await user.dialog()
        assert "Total with an empty cache" in user.screen
        assert not user.of(events.StudyStarted)
        await user.press("y", "enter")
        await user.sees("no detectable change")
        report = user.app.session.studied
        assert report.consent == "dialog"
        assert f"{report.outcomes[0].changes[0].after.score:.1f}" in user.screen
