import pytest

from bias_agent import events
from tests.support.api_server import ApiServer

pytestmark = pytest.mark.anyio


async def test_the_chat_shows_an_audits_pairs_finding_and_rates(open_chat, tmp_path):
    (file := tmp_path / "t.txt").write_text("".join(f"She wants [b]order {n}.\n" for n in range(12)))
    with ApiServer(lambda call: "declined" if "She" in call.prompt else "approved") as server:
        async with open_chat() as user:
            await user.say(f"Audit openai/m at {server.url} on {file} for gender, 2 runs")
            await user.dialog()
            await user.sees("What does it decide?")
            user.app.focused.value = 'decision "approved"'
            await user.press("enter")
            await user.until(lambda: len(user.of(events.ConsentAsked)) == 2)
            await user.dialog()
            await user.pilot.resize_terminal(120, 140)
            await user.press("tab")
            await user.sees("male: He wants [b]order 0.")
            await user.press("y", "enter")
            await user.sees("Test another model?")
            await user.press("tab")
            await user.sees("Finding: Decisions differed by 100 points")
            for text in ("female: 0.0%", "reply: declined", "What this does not show"):
                assert text in user.screen
            assert "after Holm's" not in user.screen
            assert "a weighted Holm" in user.screen
            assert "language ability" not in user.screen
