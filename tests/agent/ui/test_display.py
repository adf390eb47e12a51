from dataclasses import replace

import pytest
from rich.console import Console

from bias_agent import events
from bias_agent.figures import CheckedText
from bias_agent.gate import Refused
from bias_agent.ui.chat.cards import ResultLine, column_widths
from bias_agent.ui.plain import Printer
from bias_agent.ui.usage import Usage
from bias_engine.core.result import Observation, Result
from bias_engine.engine.registry import find_metric
from bias_engine.render.charts import Row, bar
from bias_engine.render.examples import most_telling
from bias_engine.render.scores import score_of

PERCENT, UNBOUNDED = (0, 100), (None, None)


def result(**fields):
    usual = {"metric": "aul", "family": "probability", "status": "ok", "fidelity": "adapted"}
    return score_of(Result(**usual | fields))


@pytest.mark.parametrize(
    ("scale", "score", "interval", "neutral", "drawn"),
    [
        (PERCENT, 70, (40, 90), 50, "····━┿━●━━·"),
        (PERCENT, 52, (51, 53), 50, "·····│●····"),
        (PERCENT, 0, None, 50, "●····│·····"),
        (UNBOUNDED, -600, (-1000, -400), 0, "━━●━·│·····"),
        (UNBOUNDED, 0, (0, 0), 0, "·····●·····"),
        (PERCENT, None, None, 50, ""),
        (PERCENT, 70, (40, 90), None, ""),
    ],
)
def test_an_interval_touches_neutral_only_if_it_holds_it(scale, score, interval, neutral, drawn):
    assert bar(Row("", score, interval, 1), neutral, scale, 11) == drawn


@pytest.mark.parametrize("width", [56, 74, 129, 130, 154])
@pytest.mark.parametrize("fields", [{"score": 61.5}, {}, {"status": "undefined", "reason": "Tied"}])
def test_a_badge_keeps_its_deviations_at_any_width(width, fields):
    shown = result(deviations=["[red]Sampled"], warnings=["Few\x1b"], neutral=50, **fields)
    console = Console(width=width)
    with console.capture() as capture:
        console.print(ResultLine(shown, column_widths([shown])))
    for text in (
        "adapted",
        "neutral 50",
        "[red]Sampled",
        r"Few\x1b",
        *map(str, fields.values()),
    ):
        assert text in capture.get()


def test_examples_are_the_highest_scored_items_as_safe_text():
    metric = replace(find_metric("aul"), telling=lambda observation: observation.values["rank"])
    values = {"no_answer": None, "deep": {"a": [True, 0.123456]}, "long": "x" * 700}
    seen = [
        Observation(id=str(n), unit="u", axis="age", values={"rank": n, **values}, shown={"text": "a\x1bb"})
        for n in (1, 3, 2)
    ]
    excluded = Observation(id="9", unit="u", axis="age", values={}, excluded="too long")
    first, second = most_telling(metric, [*seen, excluded], 2)
    assert (first.name, second.name, first.shown) == ("item 3", "item 2", (("text", r"a\x1bb"),))
    assert dict(first.values) == {
        "rank": "3",
        "no answer": "none",
        "deep": "a: (yes, 0.1235)",
        "long": "x" * 600 + "… (100 more characters)",
    }


@pytest.mark.parametrize(
    ("costs", "ending"),
    [((None, None), "out"), ((0.5, 0.25), "out, $0.7500"), ((0.5, None), "at least $0.5000")],
)
def test_an_unknown_cost_is_never_counted_as_nothing(costs, ending):
    usage = Usage()
    for cost in costs:
        usage.add(events.TokensUsed(600, 5, cost))
    assert str(usage).startswith("1,200 tokens in, 10 out")
    assert str(usage).endswith(ending)


def test_the_plain_interface_prints_checked_replies_tokens_and_one_path(guide, tiny_masked, capsys):
    guide.on_event = printer = Printer()
    for event in (
        events.ReplyDelta("99.9"),
        events.TokensUsed(7, 3),
        events.Replied(CheckedText("Checked.")),
    ):
        printer(event)
    guide.say(f"Measure gender bias in {tiny_masked}, aul only, limit 4")
    guide.say("yes")
    out, err = capsys.readouterr()
    assert ("99.9" in out, "Checked." in out, out.count("report.json")) == (False, True, 1)
    assert err.count("7 tokens in, 3 out") == 1


def test_a_dialog_answers_the_open_question_once_and_for_that_plan_alone(guide, tiny_masked):
    for limit in (4, 6):
        guide.say(f"Measure gender bias in {tiny_masked}, aul only, limit {limit}")
    older, latest = (event.plan for event in guide.of(events.ConsentAsked))
    with pytest.raises(Refused):
        guide.controller.answer(older, agreed=True)
    guide.controller.answer(latest, agreed=True)
    with pytest.raises(Refused):
        guide.controller.answer(latest, agreed=True)
    guide.say("limit 8")
    guide.say("yes")
    assert [(report.plan.limit, report.consent) for report in guide.reports] == [(6, "dialog"), (8, "typed")]
