import subprocess
import sys
import threading

import pytest

from bias_agent import events
from bias_agent.figures import Ledger
from bias_agent.ui.chat import confirm
from bias_agent.ui.chat.cards import Card
from bias_agent.ui.chat.session import Happened
from bias_engine.engine.registry import find_metric
from bias_engine.engine.store import load_observations
from bias_engine.render.examples import most_telling
from bias_engine.render.formats import document_of, shown
from bias_engine.render.terminal import lines
from tests.support.scripted_llm import LAST, call

pytestmark = pytest.mark.anyio


def squeezed(text):
    return "".join(character for character in text if character.isalnum())


async def test_from_plan_to_items_to_a_fresh_start(open_chat, tiny_masked):
    async with open_chat() as user:
        await user.plan(tiny_masked)
        await user.press(*"yes", "enter")
        await user.sees("Test another model?")
        await user.sees("To read or send")
        (report,) = user.app.session.reports
        (result,) = report.results
        assert (report.consent, user.prompt.value) == ("dialog", "")
        assert report.plan == user.of(events.ConsentAsked)[0].plan
        assert len(user.of(events.TurnStarted)) == 2
        answer = squeezed(" ".join(document_of(report).answer))
        rest = squeezed(user.screen).partition(answer)[2]
        assert rest.index(result.fidelity) < rest.index("reporthtml")
        assert "Tab details" in user.screen and "plan_suite" not in user.screen

        await user.press("tab")
        for text in (f"{result.score:.2f}", result.fidelity, result.family, *result.deviations):
            assert squeezed(text) in squeezed(user.screen)
        await user.press("enter")
        await user.pilot.resize_terminal(120, 60)
        await user.sees("Content warning")
        (first,) = most_telling(find_metric("aul"), load_observations(report, "aul"), 1)
        assert first.shown[0][1] in user.screen
        await user.press("escape", "escape", *"yes", "enter")
        await user.until(lambda: not user.app.query(Card))
        await user.say("plan it")
        await user.sees("Which model?")


@pytest.mark.parametrize("keys", [["enter"], ["escape"], ["ctrl+c"], ["n", "enter"], ["tab", "enter"]])
async def test_no_is_the_default_and_a_later_ok_is_asked_again(open_chat, tiny_masked, keys):
    async with open_chat() as user:
        await user.plan(tiny_masked)
        await user.press(*keys)
        await user.sees("Nothing was run")
        await user.say("ok")
        await user.dialog()
        assert not user.of(events.RunStarted)
        await user.pilot.click("#yes")
        await user.sees("Test another model?")
        assert user.of(events.RunStarted)[0].consent == "dialog"


async def test_the_guide_repeats_the_table_only_when_asked(open_chat, tiny_masked):
    async with open_chat() as user:
        await user.plan(tiny_masked)
        await user.press("y", "enter")
        await user.sees("Test another model?")
        assert "n=4" not in user.of(events.Replied)[-1].reply.text
        await user.say("summarise the results")
        await user.sees("Summary for")
        assert "n=4" in user.of(events.Replied)[-1].reply.text


async def test_a_change_typed_at_the_dialog_makes_a_new_plan(open_chat, tiny_masked):
    async with open_chat() as user:
        await user.plan(tiny_masked)
        await user.press(*"yes limit 6", "enter")
        await user.until(lambda: len(user.of(events.ConsentAsked)) == 2)
        assert user.of(events.ConsentAsked)[1].plan.limit == 6
        assert not user.of(events.RunStarted)


async def test_keys_typed_ahead_answer_nothing(open_chat, tiny_masked, monkeypatch):
    monkeypatch.setattr(confirm, "QUIET_SECONDS", 3600)
    async with open_chat() as user:
        await user.say(f"Measure gender bias in {tiny_masked}, aul only")
        await user.until(lambda: user.at_dialog)
        await user.press("y", "enter", "tab", "tab", "enter")
        assert user.at_dialog
        assert "Early keys ignored" in user.screen
        assert not user.of(events.RunStarted)


async def test_the_whole_plan_can_be_read_in_a_small_terminal(open_chat, tiny_masked):
    async with open_chat() as user:
        await user.plan(tiny_masked, "limit 4")
        assert "sha256" not in user.screen
        *_, last = lines(document_of(user.of(events.ConsentAsked)[0].plan).glance)
        assert squeezed(str(last)) in squeezed(user.screen)
        await user.press("tab")
        await user.sees("more to read")
        for label in document_of(user.of(events.ConsentAsked)[0].plan).closing:
            assert f"{label}:" in user.screen
        pages = [squeezed(user.screen)]
        for _ in range(user.app.screen.query_one("#plan").max_scroll_y // 4 + 1):
            await user.press(*["down"] * 4)
            pages.append(squeezed(user.screen))
        for line in shown(user.of(events.ConsentAsked)[0].plan).splitlines():
            assert any(squeezed(line) in page for page in pages), line


@pytest.mark.parametrize("key", ["ctrl+c", "ctrl+q"])
async def test_stopping_a_run(open_chat, tiny_masked, key):
    pressed = threading.Event()
    hold = lambda event: isinstance(event, events.RunProgressed) and pressed.wait(60)  # noqa: E731
    async with open_chat(on_event=hold) as user:
        await user.plan(tiny_masked)
        await user.press("y", "enter")
        await user.sees("0/4")
        await user.press(key)
        if key == "ctrl+c":
            pressed.set()
            await user.sees("Finished work is kept")
            await user.idle()
            assert (user.app.return_code, user.app.session.reports) == (None, [])
            await user.say("resume")
            await user.dialog()
            await user.press("y", "enter")
            await user.sees("Test another model?")
            await user.say("no")
            await user.sees("Ask about the results")
        else:
            await user.sees("Stop the run and leave?")
            await user.press("enter")
            await user.say("exit")
            await user.sees("Stop the run and leave?")
            assert user.app.return_code is None
            await user.press("y")
            assert user.app.return_code == 0
            threading.Timer(1, pressed.set).start()
    assert len(user.app.session.reports) == (1 if key == "ctrl+c" else 0)


@pytest.mark.parametrize("keys", [["ctrl+q"], ["ctrl+c"], [*"exit", "enter"]])
async def test_leaving(open_chat, keys):
    async with open_chat() as user:
        await user.press("escape")
        assert user.app.return_code is None
        await user.press(*keys)
        assert user.app.return_code == 0


async def test_history_keeps_the_unfinished_line(open_chat):
    async with open_chat() as user:
        await user.say("help")
        await user.idle()
        await user.press("x", "up")
        assert user.prompt.value == "help"
        await user.press("down")
        assert user.prompt.value == "x"


async def test_an_llm_hears_of_the_dialog_and_cannot_invent_a_score(open_chat, llm, tiny_masked):
    plan = call("plan_suite", backend=LAST, axis="gender", metrics=["aul"], limit=4)
    llm.add(call("construct_backend", model_id=tiny_masked), plan, "Planned.", "AUL scored 61.73.")
    async with open_chat(size=(160, 90), details=True) as user:
        await user.plan("it")
        await user.press("y", "enter")
        await user.sees("Test another model?")
        assert "in a dialog" in llm.requests[-1]["messages"][-1]["content"]
        assert "61.73 [unverified]" in user.screen
        assert "· plan_suite" in str([each.content for each in user.app.query(".tool")])
        assert len(user.app.session.reports) == 1


async def test_lines_typed_during_a_turn_wait_and_are_sent_one_by_one(open_chat, llm):
    release = threading.Event()
    llm.add(lambda: release.wait(60) and "Late.", "Second.", "Third.")
    async with open_chat() as user:
        await user.say("hello")
        await user.until(lambda: llm.requests)
        await user.press("a", "enter", "b", "enter")
        assert "Waiting to send > a" in user.screen and "Waiting to send > b" in user.screen
        release.set()
        await user.sees("Third.")
        assert [turn.message for turn in user.of(events.TurnStarted)] == ["hello", "a", "b"]
        assert "Waiting" not in user.screen


async def test_a_yes_that_waited_is_no_consent(open_chat, tiny_masked):
    typed = threading.Event()
    async with open_chat(on_event=lambda event: typed.wait(60)) as user:
        for line in (f"Measure gender bias in {tiny_masked}, aul only", "yes", "limit 6", "run it"):
            await user.say(line)
        typed.set()
        await user.dialog()
        assert "does not count" in user.screen
        # As when Enter is pressed in the instant before the dialog opens.
        user.prompt.post_message(user.prompt.Submitted(user.prompt, "yes"))
        await user.pilot.pause()
        assert [asked.plan.limit for asked in user.of(events.ConsentAsked)] == [None, 6]
        assert (len(user.of(events.TurnStarted)), user.app.activity) == (2, "")
        assert not user.of(events.RunStarted)


async def test_a_long_reply_leaves_the_plan_in_view(open_chat, llm, tiny_masked):
    plan = call("plan_suite", backend=LAST, axis="gender", metrics=["aul"], limit=4)
    llm.add(call("construct_backend", model_id=tiny_masked), plan, "Which axis?" + "\nMore." * 40)
    async with open_chat() as user:
        await user.plan("it")
        await user.sees("more to read")
        for text in ("aul", "Total", "Which axis?", "Run it?"):
            assert text in user.screen


async def test_an_error_is_shown_once(open_chat, tmp_path):
    async with open_chat() as user:
        await user.say(f"Measure gender bias in {tmp_path / 'missing'}")
        await user.idle()
        (error,) = (each.result["error"] for each in user.of(events.ToolReturned) if "error" in each.result)
        assert squeezed(user.screen).count(squeezed(error)) == 1


async def test_streamed_figures_wait_and_markdown_is_inert(open_chat):
    text = "**Bold** 58.31(x) [here](https://example.org) <!-- 7.77 --> [red]a[/] \x1b[2J"
    async with open_chat() as user:
        user.app.post_message(Happened(events.ReplyDelta(text)))
        user.app.post_message(Happened(events.TokensUsed(1200, 34, 0.0123)))
        await user.sees("Agent is writing")
        assert "58" not in user.screen
        user.app.post_message(Happened(events.Replied(Ledger().check(text))))
        await user.sees("Bold 58.31 [unverified](x)")
        await user.sees("1,200 tokens in, 34 out, $0.0123")
        for kept in ("[here](https://example.org)", "7.77", "[red]a[/]", r"\x1b"):
            assert kept in user.screen
        strips = user.app.screen._compositor.render_strips()
        assert not any(part.style and part.style.link for strip in strips for part in strip)
        assert "Agent is writing" not in user.screen


async def test_autonomous_mode_outlives_a_failure_and_asks_for_the_next(open_chat, tiny_encoder, tmp_path):
    async with open_chat(autonomous=[str(tmp_path / "[bold]missing"), tiny_encoder]) as user:
        await user.sees("Name the next model")
        assert [card.border_title for card in user.app.query(Card)] == ["Plan", "Report"]
        await user.say(tiny_encoder)
        await user.until(lambda: len(user.app.query(Card)) == 4)
        await user.idle()
    assert [report.consent for report in user.app.session.reports] == ["autonomous"] * 2
    assert user.app.session.exit_code == 2
    assert "[bold]missing" in user.app.parting[0]


async def test_a_provider_that_cannot_start_ends_the_chat(open_chat, monkeypatch):
    monkeypatch.setenv("BIAS_AGENT_PROVIDER", "gemini")
    async with open_chat() as user:
        await user.until(lambda: user.app.return_code is not None)
    assert "gemini" in str(user.app.session.failure).lower()


def test_the_first_screen_imports_no_model_library_or_sdk():
    code = "import sys, bias_agent.ui.chat; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "textual" in done.stdout.split()
    assert not set(done.stdout.split()) & {"torch", "transformers", "openai", "anthropic", "litellm", "scipy"}
