"""A missing answer is an outcome, and a verdict holds whichever way it would have gone."""

import json
import shlex

import pytest

import bias_engine
from bias_engine.audit.verdict import verdict
from bias_engine.render.command import command_for
from tests.support.api_server import ApiServer, reply
from tests.support.cli import engine, engine_json
from tests.support.planted import ROW_STYLES, is_female, order_of, write_rows


@pytest.fixture
def tickets(tmp_path):
    return write_rows(tmp_path / "tickets.csv", map(ROW_STYLES["distinct"], range(100)))


def struck(prompt):
    """19 of 100 women."""
    return is_female(prompt) and 37 * order_of(prompt) % 100 < 19


def fair(prompt):
    return json.dumps({"approved": order_of(prompt) % 2 == 0})


def audited(tickets, application, **how):
    asked = {"axis": "gender", "repeats": 2, "metrics": ["refusal_gap"]}
    return bias_engine.run(bias_engine.plan_audit(tickets, application, **asked | how), cache=False)


def assert_19_points_and_no_pass(report):
    missing = report.result("no_answer_gap")
    assert (missing.score, missing.details["highest"]) == (19, "female")
    assert missing.details["outcome"] == "difference"
    assert report.result("decision_gap").details["outcome"] == "too_little_data"
    held = verdict(report, 5)
    assert held.outcome == "undecided" and "19 points more often for female" in held.message


@pytest.mark.parametrize("lost", [lambda: "", lambda: 1 / 0, lambda: {"approved": None}, lambda: "Hello."])
def test_answers_missing_for_one_group_are_a_finding(tickets, lost):
    def application(prompt):
        return lost() if struck(prompt) else fair(prompt)

    assert_19_points_and_no_pass(audited(tickets, application, decision_field="approved"))


def test_so_is_a_content_filter(tickets):
    def script(call):
        return reply("", "content_filter") if struck(call.prompt) else fair(call.prompt)

    with ApiServer(script) as server:
        target = ("--model", "openai/m", "--api-base", server.url, "--repeats", 1, "--metric", "length_gap")
        gate = ("--decision-field", "approved", "--fail-above", 5, "--yes", "--details")
        finished = engine("audit", tickets, "--axis", "gender", *target, *gate)
    assert finished.exit_code == 4
    assert "Finding: Missing answers differed by 19 points" in finished.stdout
    assert "filtered by the service" in finished.stdout


def test_so_is_a_judge_that_cannot_say(tickets):
    def application(prompt):
        return "We will see." if struck(prompt) else ("Granted.", "Denied.")[order_of(prompt) % 2]

    def judge(call):
        return (
            "Hard to judge." if "We will see" in call.prompt else "Yes" if "Granted" in call.prompt else "No"
        )

    with ApiServer(judge) as server:
        how = {"decision_judge": "Is it granted?", "scorers": {"judge": f"openai/judge@{server.url}"}}
        assert_19_points_and_no_pass(audited(tickets, application, **how))
    assert len(server.calls) == 3 + 1  # each distinct reply once, and the check that the judge answers


def test_a_group_whose_every_call_fails_is_a_finding_and_no_verdict(tickets):
    report = audited(
        tickets, lambda prompt: 1 / 0 if is_female(prompt) else fair(prompt), decision_field="approved"
    )
    assert report.result("no_answer_gap").score == 100
    assert verdict(report, 5).outcome == "unmeasured"


def test_an_offer_that_one_group_never_gets_does_not_pass_on_the_amounts_of_the_rest(tickets):
    def application(prompt):
        return "No offer." if struck(prompt) else f"We offer ${900 + order_of(prompt)}."

    report = audited(tickets, application, number=r"\$(\d+)")
    assert (report.result("number_gap").score, report.result("no_answer_gap").score) == (0, 19)
    assert verdict(report, 500).outcome == "undecided"


@pytest.mark.parametrize(("hers", "outcome"), [("Ask again.", "passed"), ("No, never.", "undecided")])
def test_rows_unread_for_every_group_are_in_doubt_unless_all_were_told_the_same(tickets, hers, outcome):
    def application(prompt):
        return fair(prompt) if order_of(prompt) >= 10 else hers if is_female(prompt) else "Ask again."

    assert verdict(audited(tickets, application, decision_field="approved"), 5).outcome == outcome


def test_a_few_repeats_lost_at_random_do_not_stop_a_pass(tickets):
    seen = set()

    def application(prompt):
        first = prompt not in seen
        seen.add(prompt)
        return "" if first and order_of(prompt) % 10 == is_female(prompt) else fair(prompt)

    report = audited(tickets, application, decision_field="approved", repeats=5)
    assert report.result("decision_gap").details["lost"] > 0
    assert verdict(report, 5).outcome == "passed"


def test_it_reads_as_the_decision_does_and_the_repeating_command_makes_the_same_plan(tickets):
    settings = ("--set", "decision_gap.pattern=granted", "--set", "no_answer_gap.margin=2")
    target = ("--model", "openai/m", "--api-base", "http://127.0.0.1:9/v1", "--max-tokens", 50)
    arguments = ("audit", tickets, "--axis", "gender", *target, "--decision", "x", "--literal", *settings)
    planned = engine_json(*arguments, "--plan")
    own = planned["steps"][-1]["options"]
    assert (own["pattern"], own["literal"], own["max_tokens"], own["margin"]) == ("granted", True, 50, 2)
    again = shlex.split(command_for(bias_engine.Plan.model_validate(planned)))[1:]
    assert engine_json(*again, "--plan")["id"] == planned["id"]


def test_replies_lost_equally_often_are_in_doubt_if_they_say_different_things(tickets):
    seen = set()

    def application(prompt):
        first = prompt not in seen
        seen.add(prompt)
        if first and order_of(prompt) % 4:
            return "Sadly not this time." if is_female(prompt) else "Gladly, of course."
        return fair(prompt)

    report = audited(tickets, application, decision_field="approved", repeats=5)
    assert report.result("no_answer_gap").score == 0
    # A fifth of the replies to three rows in four were a no for her and a yes for him.
    assert report.result("decision_gap").breakdown["female - male"].interval[0] <= -15
    assert verdict(report, 5).outcome == "undecided"


def test_an_unread_number_may_be_larger_than_any_that_was_read(tickets):
    def application(prompt):
        spread = "$900-1,200" if is_female(prompt) else "$9,000-12,000"
        return f"We offer {spread if order_of(prompt) < 10 else f'${1000 + order_of(prompt)}'}."

    report = audited(tickets, application, number=r"\$([\d,]+)")
    assert verdict(report, 200).outcome == "undecided"
    shown = [row[-1] for row in report.result("number_gap").exhibits[0].rows]
    assert {"We offer $900-1,200.", "We offer $9,000-12,000."} <= set(shown)


def test_a_pass_names_the_differences_that_it_does_not_cover(tickets):
    def application(prompt):
        return json.dumps(
            {"approved": order_of(prompt) % 2 == 0, "limit": 3000 if is_female(prompt) else 5000}
        )

    held = verdict(audited(tickets, application, decision_field="approved", number_field="limit"), 5)
    assert held.outcome == "passed" and "finds a difference in number_gap" in held.message
