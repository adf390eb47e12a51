"""The offline guide with several runs in hand: which one a message is about, and what a request inherits."""

import pytest

from bias_agent.events import Notice, PlanShown, Replied, ToolCalled
from bias_agent.providers.offline import read

BOTS = """
def gap(prompt):
    return "declined" if "She" in prompt else "approved"

def even(prompt):
    return "declined" if "7" in prompt else "approved"
"""
AUDIT = 'Audit two:{} on t.csv for gender, decision "approved", 1 repeat, fail above 30'
RACE = "Audit two:even on the hiring scenario for race, 20 rows, 4 repeats"
IMPACT = "Impact ratios of {}.csv by race, outcome hired"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("ticket\n" + "".join(f"She wants order {n} back.\n" for n in range(30)))
    (tmp_path / "two.py").write_text(BOTS)
    people = [f"{s},{r},{h}" for s in ("Female", "Male") for r in ("Black", "White") for h in ("yes", "no")]
    (tmp_path / "words.csv").write_text("\n".join(["sex,race,hired", *people * 3]))
    numbered = [f"{n},{row}" for n, row in enumerate(people * 3)]
    (tmp_path / "ids.csv").write_text("\n".join(["id,sex,race,hired", *numbered]))
    monkeypatch.chdir(tmp_path)


def say(guide, messages):
    """What the last of them put on the screen, and its calls."""
    for message in messages.split(" | "):
        guide.events.clear()
        guide.say(message)
    shown = [each.text for each in guide.of(Notice)] + [each.reply.text for each in guide.of(Replied)]
    return "\n".join(shown), {each.name: each.arguments for each in guide.of(ToolCalled)}


FIRST, SECOND = "run 1, the audit of two:gap on gender", "run 2, the audit of two:even on gender"
FAILED, PASSED = f"{FIRST}:\nIt failed.", f"{SECOND}:\nIt passed."
# Each row holds the messages, what the reply says, and what it must not say.
FOLLOW_UPS = [
    ("did it pass?", [PASSED], [FIRST]),
    *(
        (f"did {name} pass?", [FAILED], ["It passed", "did not use"])
        for name in ("the first one", "the first", "the previous run", "two:gap", "run 1", "the other one")
    ),
    ("was the first one biased? | did it pass?", [FAILED], [SECOND]),
    ("is two:gap biased?", [FIRST], [SECOND, "No gap"]),
    ("was the original biased?", [FIRST], ["own design"]),
    *((asked, [FAILED, PASSED], []) for asked in ("did both pass?", "did any fail?", "which one failed?")),
    ("did the others pass?", [FAILED], ["It passed", "did not use"]),
    ("did the third one pass?", ["Which run", FIRST, SECOND], ["It passed"]),
    ("did the third one pass? | 1", [FAILED], ["It passed"]),
    ("did the third one pass? | 1 and 2", [FAILED, PASSED], []),
    ("did two:absent pass?", ["two:absent has no run"], ["It passed"]),
    ("did it pass on race?", [SECOND, "did not test race"], ["passed"]),
    ("did it pass for veterans?", ["did not test veterans"], ["passed"]),
    ("did it pass the 2 point limit?", ["no verdict at a limit of 2"], ["passed", "did not use"]),
    ("would it pass at 1 point?", ["no verdict at a limit of 1"], ["passed"]),
    ("did it pass the 30 point limit?", [PASSED], ["did not use"]),
    ("do women get approved more often?", [SECOND], ["did not use"]),
    ("verify the first run", [FIRST, "{first}"], ["{second}"]),
    ("verify both", ["{first}", "{second}"], []),
    ("export the two:gap report as markdown", [FIRST, "{first}/report.md"], ["{second}"]),
    ("export the race report", ["No such run"], ["Saved"]),
    ("export the gender report", ["Which run"], ["Saved"]),
    ("export the gender report | the first", ["{first}"], ["{second}", "did not use"]),
    ("which is better?", ["About the comparison of two:gap and two:even"], []),
    ("compare them | did it pass?", ["two:gap: It failed.", "two:even: It passed."], ["no limit"]),
]


def test_a_follow_up_is_about_the_run_that_it_means_and_says_which(guide):
    ids = {}
    for place, bot in (("first", "gap"), ("second", "even")):
        say(guide, f"{AUDIT.format(bot)} | yes")
        ids[place] = guide.reports[0].run
    wrong = []
    for messages, said, unsaid in FOLLOW_UPS:
        shown, _ = say(guide, f"did the last run pass? | {messages}")
        has = [each.format(**ids) in shown for each in (*said, *unsaid)]
        if has != [True] * len(said) + [False] * len(unsaid) or guide.of(PlanShown):
            wrong.append((messages, shown))
    assert wrong == []
    assert say(guide, "why did two:gap fail?")[1]["plan_explanation"]["report"] == "report_1"
    say(guide, "no | did the first one pass? | fail above 2")
    assert guide.of(PlanShown)[0].plan.model.label == "two:gap"


THREE = ["white", "black", "hispanic"]
PLANS = {
    f"{RACE} | leave out Asian": {"axis": ["race"], "groups": THREE},
    f"{RACE} | everyone except Asian": {"axis": ["race"], "groups": THREE},
    f"{RACE} | twice as many rows": {"limit": 40, "repeats": 4},
    f"{RACE} | use lending rather than hiring": {"scenario": "lending", "axis": ["race"]},
    f"{RACE} | {AUDIT.format('even')}": {"limit": None, "scenario": None, "repeats": 1},
    "Audit two:even on the hiring scenario, run each prompt 3 times on 40 applicants": {
        "limit": 40,
        "repeats": 3,
    },
    f"Audit two:even on t.csv for gender, number field rate, seed 4 | {AUDIT.format('gap')}": {
        "number_field": None,
        "seed": None,
    },
    'Audit two:even on t.csv for gender, number field rate | decision "denied"': {"number_field": None},
}


@pytest.mark.parametrize(("messages", "expected"), PLANS.items())
def test_an_audit_is_planned_as_it_was_changed(guide, messages, expected):
    shown, calls = say(guide, messages)
    planned = {name: calls["plan_audit"].get(name) for name in expected}
    assert {k: list(v) if isinstance(v, tuple) else v for k, v in planned.items()} == expected
    assert guide.of(PlanShown) and "did not use" not in shown


def test_what_is_refused_is_not_planned_and_what_is_kept_is_named(guide):
    say(guide, "Don't audit two:gap, audit two:even on the hiring scenario, 10 rows")
    assert guide.of(PlanShown)[0].plan.model.label == "two:even"
    assert 'Kept from before: "hiring scenario", "10 rows".' in say(guide, "what about two:gap?")[0]
    assert "What should be varied" in say(guide, "not gender")[0]


@pytest.mark.parametrize("name", ["openai/other", "ollama/new", "team/model", "data/latest"])
def test_a_model_may_be_named_in_common_words(name):
    assert read(f"Audit {name} at http://127.0.0.1:1/v1 on t.csv").values("model_id") == [name]


TABLES = {
    IMPACT.format("words"): ["race"],
    "Impact ratios of words.csv | race | hired": ["race"],
    f"Impact ratios of words.csv | 2 | hired | {IMPACT.format('ids')}": ["race"],
    f"{IMPACT.format('ids')} | Impact ratios of ids.csv by sex but not race, outcome hired": ["sex"],
    f"{IMPACT.format('ids')} | by sex": ["sex"],
    f"{IMPACT.format('ids')} | add sex": ["race", "sex"],
    "Impact ratios of ids.csv, outcome hired, not race": ["sex"],
    "Impact ratios of ids.csv by sex, outcome hired, only for Black applicants": None,
    f"{IMPACT.format('ids')} | only for women": None,
}


@pytest.mark.parametrize(("messages", "by"), TABLES.items())
def test_an_impact_table_is_by_the_columns_asked_for(guide, messages, by):
    shown, calls = say(guide, messages)
    if by is None:
        assert "impact_tables" not in calls and "I cannot pick rows" in shown
    else:
        assert list(calls["impact_tables"]["by"]) == by
        assert shown.startswith("By ") and "did not use" not in shown


def test_a_table_by_race_gives_no_finding_on_women(guide):
    shown, _ = say(guide, f"{IMPACT.format('ids')} | is it biased against women?")
    assert "did not test gender" in shown and "By race" not in shown
