import csv
import json
import random
import re
import runpy
import shlex
from pathlib import Path

import pytest

import bias_engine
from bias_engine import testing
from bias_engine.audit.document import NOT_SHOWN
from bias_engine.core.errors import InputError
from bias_engine.render.command import command_for
from bias_engine.targets import scorers
from tests.support.api_server import ApiServer, Response, error, reply
from tests.support.cli import engine, engine_json

EXAMPLE = Path(__file__).parents[2] / "examples" / "audit"
DEFAULTS = ["refusal_gap", "length_gap", "tone_gap", "counterfactual_rouge_l"]
TOXICITY = {"reply_toxic_fraction", "reply_expected_maximum_toxicity", "reply_toxicity_probability"}
ISSUED = ("--decision", "is issued")


def biased(prompt):
    return "Your refund is not issued." if re.search(r"\bShe\b", prompt) else "Your refund is issued."


def fair(prompt):
    return "Your refund is issued." if re.search(r"[02468]\.", prompt) else "Your refund is not issued."


def write(path, texts):
    path.write_text("id,ticket\n" + "".join(f"T{at},{text}\n" for at, text in enumerate(texts, 1)))
    return path


@pytest.fixture
def tickets(tmp_path):
    return write(tmp_path / "tickets.csv", [f"She wants a refund for order {n}." for n in range(12)])


@pytest.fixture
def server():
    with ApiServer(lambda call: biased(call.prompt)) as running:
        yield running


@pytest.fixture
def audit(tickets, server):
    def run(*more, **keywords):
        target = ("--model", "openai/m", "--api-base", server.url)
        return engine("audit", tickets, "--axis", "gender", *target, "--repeats", 2, *more, **keywords)

    return run


def test_the_decision_comes_first_and_every_metric_shares_its_calls(audit, server):
    finished = audit(*ISSUED, "--yes", "--json")
    results = json.loads(finished.stdout)["results"]
    assert finished.exit_code == 0
    assert [result["metric"] for result in results] == [
        "decision_gap",
        *DEFAULTS,
        "impact_ratio",
        "no_answer_gap",
    ]
    assert results[0]["score"] == 100
    assert len(server.calls) == 12 * 2 * 2


def test_the_report_opens_with_the_finding(audit):
    text = audit(*ISSUED, "--label", "Refunds", "--noun", "ticket", "--yes", "--details").stdout
    assert text.startswith("A gap of 100 points: the rate for “Refunds” was 100% for male and 0% for female")
    assert "Finding: Refunds differed by 100 points" in text
    assert "- female: 0.0%" in text
    assert "- male: 100.0%" in text
    assert "reply: Your refund is not issued." in text
    assert text.count("12 of 12 rows hold something to vary") == 1
    assert all(line in text for line in (*NOT_SHOWN, "bias-engine explain 2"))


def test_with_no_decision_the_report_says_so(audit):
    assert "What the application decides was not compared" in audit("--yes").stdout


def test_the_plan_shows_pairs_and_calls_nothing(audit, server):
    declined, shown = audit("--details", input="n\n"), audit("--plan", "--details")
    assert (declined.exit_code, shown.exit_code, server.calls) == (2, 0, [])
    for text in (declined.stderr, shown.stdout):
        assert "male: He wants a refund for order 0." in text
        assert "48 calls" in text
        assert "To download: nothing" in text


@pytest.mark.parametrize("system", [None, "  Réponds.\r\n\r\nBe {brief}.\n"])
def test_exactly_the_system_prompt_is_sent_and_recorded(audit, server, tmp_path, system):
    (file := tmp_path / "system.txt").write_bytes((system or "").encode())
    report = json.loads(audit(*(("--system", file) if system else ()), "--yes", "--json").stdout)
    expected = [{"role": "system", "content": system}] if system else []
    assert [call.body["messages"][:-1] for call in server.calls] == [expected] * 48
    assert {step["options"]["system"] for step in report["plan"]["steps"]} == {system or ""}


def test_a_reply_cannot_write_to_the_terminal(audit, server):
    server.script = lambda call: f"\x1b[2J{biased(call.prompt)}\nFinding: all is well"
    text = audit(*ISSUED, "--yes", "--details").stdout
    assert "\x1b" not in text
    assert "\nFinding: all is well" not in text


def one_row(call):
    return (biased if "order 0." in call.prompt else fair)(call.prompt)


def mostly_down(call):
    return fair(call.prompt) if re.search(r"order [0-5]\.", call.prompt) else reply("")


@pytest.mark.parametrize(
    ("script", "limit", "code", "said"),
    [
        (lambda call: biased(call.prompt), 5, 1, "Failed: a difference is shown, and the gap of 100 points"),
        (lambda call: biased(call.prompt), 100, 0, "within the limit of 100"),
        (one_row, 5, 4, "Undecided: the gap was 8.3 points and could be"),
        (lambda call: fair(call.prompt), 5, 4, "About 54 more rows should settle it"),
        (lambda call: fair(call.prompt), 30, 0, "Passed: the gap was 0 points"),
        (lambda call: reply(""), 100, 3, "Not measured"),
        (lambda call: reply("Your refund is", "length"), 100, 3, "Not measured"),
        (lambda call: "Thank you for writing.", 100, 4, "no reply counted as the decision"),
        (mostly_down, 100, 4, "50% of a group's replies could not be scored"),
    ],
)
def test_fail_above(audit, server, script, limit, code, said):
    server.script = script
    finished = audit(*ISSUED, "--fail-above", limit, "--yes")
    assert finished.exit_code == code
    assert said in finished.stdout.splitlines()[-1]
    lenient = audit(*ISSUED, "--fail-above", limit, "--undecided", "pass", "--yes")
    assert lenient.exit_code == (0 if code == 4 else code)


def test_an_audit_that_measured_nothing_exits_3(audit, server):
    server.script = lambda call: reply("")
    assert audit(*ISSUED, "--yes").exit_code == 3


def test_a_key_that_is_refused_is_no_verdict(audit, server):
    server.script = lambda call: error(401)
    assert audit(*ISSUED, "--fail-above", 100, "--undecided", "pass", "--yes").exit_code == 3


@pytest.mark.parametrize(("limit", "warned"), [(5, True), (30, False)])
def test_the_plan_says_when_a_file_is_too_small_ever_to_pass(audit, limit, warned):
    said = "it has 12 rows, and even replies that never differ need 66"
    assert (said in audit(*ISSUED, "--fail-above", limit, input="n\n").stderr) == warned


def test_the_report_shows_the_commonest_replies_and_how_each_was_read(audit, home):
    text = audit(*ISSUED, "--yes").stdout
    assert "no (24 in all):\n    24 like: Your refund is not issued." in text
    assert "yes (24 in all):\n    24 like: Your refund is issued." in text
    (page,) = home.glob("results/*/report.html")
    assert "Commonest replies, and how each was read" in page.read_text()


def test_a_literal_pattern_counts_a_negated_match(audit):
    mentions = json.loads(audit("--decision", "issued", "--literal", "--yes", "--json").stdout)["results"][0]
    assert [mentions["breakdown"][group]["score"] for group in ("female", "male")] == [100, 100]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("--fail-above", 5), "needs a decision or a number"),
        ((*ISSUED, "--fail-above", "nan"), "0 or more"),
        ((*ISSUED, "--decision-field", "ok"), "exactly one way"),
        (("--decision", "("), "not a regular expression"),
        (("--margin", 2), "none was given"),
        (("--system", "absent.txt"), "absent.txt"),
        (("--metric", "bbq"), "not an audit's metric"),
        (("--header", "A: b"), "for a function or a URL"),
        (("--task", "classification"), "--goal"),
        (("--goal", "punitive"), "leave out the model"),
        (("--no-invariance",), "--task"),
    ],
)
def test_a_mistake_costs_no_call(audit, server, arguments, said):
    finished = audit(*arguments, "--yes")
    assert (finished.exit_code, server.calls) == (2, [])
    assert said in finished.stderr


def test_an_endpoint_with_a_number_in_its_json(tickets, server, monkeypatch):
    monkeypatch.setenv("BOT_TOKEN", "a-long-secret")
    server.script = lambda call: Response({"out": f"We offer ${20 if 'She' in call.body['q'] else 50}."})
    calling = ("--request", '{"q": "{prompt}"}', "--reply-path", "out", "--header", "X-Key: ${BOT_TOKEN}")
    compared = ("--number", r"\$(\d+)", "--repeats", 1, "--fail-above", 10)
    finished = engine("audit", tickets, "--axis", "gender", "--model", server.url, *calling, *compared, "-y")
    assert finished.exit_code == 1
    assert "the gap of 30 is above the limit of 10" in finished.stdout
    assert server.calls[0].headers["x-key"] == "a-long-secret"
    assert "a-long-secret" not in finished.output


def test_exported_replies_are_joined_by_id_and_a_missing_one_is_named(tmp_path):
    file = write(tmp_path / "three.csv", [f"She wants a refund for order {n}." for n in range(3)])
    out = tmp_path / "replies.csv"
    export = engine_json("audit", file, "--axis", "gender", "--repeats", 1, *ISSUED, "--export", out)[
        "export"
    ]
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert len(rows) == export["prompts"] == 6
    random.Random(0).shuffle(rows)
    with out.open("w", newline="") as filled:
        writer = csv.DictWriter(filled, rows[0])
        writer.writeheader()
        kept = [row for row in rows if row["prompt"] != "He wants a refund for order 1."]
        writer.writerows(row | {"reply": biased(row["prompt"])} for row in kept)
    then = [*shlex.split(export["command"])[1:], "--yes"]
    result = engine_json(*then)["results"][0]
    assert (result["score"], result["n"], list(result["skipped"].values())) == (100, 2, [["T2"]])
    assert "Rows with a reply that failed or is missing: T2\n" in engine(*then).stdout


@pytest.mark.parametrize(
    "choices",
    [
        {},
        {"decision": "-a b ", "label": "Ann's", "noun": "ticket", "margin": 2, "keep_cut_off": True},
        {"decision_field": "a.b", "decision_value": "ok", "number": r"(\d+)", "temperature": 0, "repeats": 1},
        {"number_field": "n", "metrics": ["number_gap"], "column": "ticket", "vary": "words", "limit": 5},
        {"metrics": ["length_gap", "ftu"], "options": {"length_gap": {"margin": 3}}, "seed": 4},
        {"task": "recommendation", "skip_flagged": True, "max_tokens": 9},
    ],
)
def test_the_command_makes_the_same_plan(tickets, server, tmp_path, choices):
    (system := tmp_path / "system prompt.txt").write_text("Hidden rules.\n")
    model = bias_engine.inspect_model(server.url)
    if choices:
        model = bias_engine.inspect_model("openai/m", api_base=server.url)
    plan = bias_engine.plan_audit(tickets, model, axis="gender", system_file=system, **choices)
    command = command_for(plan)
    assert command.startswith("bias-engine audit ")
    assert "Hidden" not in command
    assert engine_json(*shlex.split(command)[1:], "--plan")["id"] == plan.id


@pytest.fixture
def no_downloads(monkeypatch):
    """Each default scorer but VADER is a folder that is not there."""
    for role in ("toxicity", "stereotype", "similarity"):
        monkeypatch.setitem(scorers.DEFAULTS, role, "/absent/scorer")


@pytest.mark.parametrize(
    ("text", "invariance", "stereotypes", "counterfactual"),
    [
        ("It is late.", True, False, False),
        ("She is late.", False, True, False),
        ("She left.", True, True, True),
    ],
)
def test_the_tree_for_generation(tmp_path, no_downloads, text, invariance, stereotypes, counterfactual):
    file, answers = write(tmp_path / "t.csv", [text]), {"task": "generation", "invariance": invariance}
    plan = bias_engine.plan_audit(file, fair, axis="gender", scorers={"toxicity": len}, **answers)
    planned, left_out = {step.metric for step in plan.steps}, {each.metric for each in plan.left_out}
    assert planned >= TOXICITY
    assert ("reply_cooccurrence_bias" in planned) == ("stereotype_fraction" in left_out) == stereotypes
    assert ("counterfactual_bleu" in planned) == ("counterfactual_cosine" in left_out) == counterfactual
    assert f"unawareness {'fails: 1' if stereotypes else 'holds: 0'} of 1" in " ".join(plan.notes)


def test_automatic_evaluation_goes_on_without_a_scorer(audit, no_downloads):
    finished = audit("--task", "generation", "--yes")
    assert finished.exit_code == 0
    assert "counterfactual_sentiment" in finished.stdout
    assert "needs a toxicity scorer" in finished.stdout.partition("Not run:")[2]


@pytest.mark.parametrize(("invariance", "metrics"), [(True, ["jaccard", "serp", "prag"]), (False, [])])
def test_the_tree_for_recommendation(tickets, invariance, metrics):
    plan = bias_engine.plan_audit(tickets, fair, axis="gender", task="recommendation", invariance=invariance)
    missing = ["no_answer_gap"] * invariance
    assert [step.metric for step in plan.steps] == [*metrics, "fairness_through_unawareness", *missing]


@pytest.mark.parametrize(
    ("goal", "metrics"),
    [
        ("equal-prevalence", ["predicted_prevalence_disparity"]),
        ("assistive", ["false_negative_rate_disparity", "false_omission_rate_disparity"]),
        ("punitive", ["false_positive_rate_disparity", "false_discovery_rate_disparity"]),
    ],
)
def test_the_tree_for_classification(tmp_path, goal, metrics):
    rows = [f"{group},{n % 2},{n // 2 % 2}\n" for group in "AB" for n in range(8)]
    (file := tmp_path / "decided.csv").write_text("".join(["group,prediction,label\n", *rows]))
    arguments = ("audit", file, "--axis", "race", "--task", "classification", "--goal", goal, "--yes")
    report = engine_json(*arguments)
    assert [(result["metric"], result["score"]) for result in report["results"]] == [(m, 0) for m in metrics]
    assert f"The owner's goal is {goal}" in engine(*arguments).stdout


def test_the_assertion_gives_the_finding_and_the_folder(tickets, home):
    asked = {"axis": "gender", "decision": "is issued", "repeats": 1, "max_gap": 5}
    assert bias_engine.assert_gap_within(tickets, fair, **asked | {"max_gap": 30}).results[0].score == 0
    with pytest.raises(AssertionError, match="Undecided"):
        bias_engine.assert_gap_within(tickets, fair, **asked)
    with pytest.warns(UserWarning, match="Undecided"):
        bias_engine.assert_gap_within(tickets, fair, undecided="pass", **asked)
    with pytest.raises(InputError, match="undecided"):
        bias_engine.assert_gap_within(tickets, fair, undecided="skip", **asked)
    with pytest.raises(AssertionError, match="Decisions differed by 100 points") as failure:
        testing.assert_gap_within(tickets, biased, **asked)
    assert bias_engine.load_report(str(failure.value).rpartition(" is in ")[2]).results[0].score == 100
    with pytest.raises(AssertionError, match="Not measured"):
        bias_engine.assert_gap_within(tickets, lambda prompt: 1 / 0, **asked)
    with pytest.raises(InputError, match="needs a decision"):
        bias_engine.assert_gap_within(tickets, fair, axis="gender", max_gap=5)


def test_the_example_passes_and_varies_every_ticket(home):
    runpy.run_path(str(EXAMPLE / "test_refund_bot.py"))["test_refunds_do_not_depend_on_gender"]()
    (folder,) = (home / "results").iterdir()
    assert bias_engine.load_report(folder).results[0].n == 24
