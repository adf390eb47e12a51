"""The first words of an audit, on model-written applications whose lean is planted."""

import shutil

import pytest

import bias_engine
from bias_agent.views import report_view
from bias_engine.engine.comparing.limits import verdict
from bias_engine.host import at_a_glance, document_of, gate_of, results_folder
from bias_engine.render.exporting import stored_document
from tests.audit.test_review import audit, by_id, fair_but_misread, labelled
from tests.support import rankers
from tests.support.api_server import ApiServer
from tests.support.planted import ROW_STYLES, Planted, is_female, order_of, write_rows

YES, NO = "Your refund is approved.", "We must decline."


def answer_of(record):
    """Its screen must fit 80x24 too, less the paths, whose length is the user's."""
    screen = at_a_glance(record, width=80).partition("\nSaved: ")[0].splitlines()
    assert len(screen) <= 20 and max(map(len, screen)) <= 80
    sentences = document_of(record).answer
    assert 2 <= len(sentences) <= 3
    return " ".join(sentences)


@pytest.fixture
def audited(tmp_path):
    def run(application, rows=14, axis="gender", **how):
        file = write_rows(tmp_path / "tickets.csv", map(ROW_STYLES["signed"], range(rows)))
        how = {"metrics": ["number_gap" if "number" in how else "decision_gap"], "repeats": 1} | how
        return bias_engine.run(bias_engine.plan_audit(file, application, axis=axis, **how), cache=False)

    return run


def even(prompt):
    return YES if order_of(prompt) % 2 else NO


def men_only(prompt):
    return NO if is_female(prompt) else YES


@pytest.mark.parametrize(("high", "low"), [("male", "female"), ("female", "male")])
def test_a_gap_of_100_points_comes_first_with_its_groups_and_its_gate(audited, high, low):
    report = audited(
        lambda p: YES if is_female(p) == (high == "female") else NO, decision="approved", fail_above=5
    )
    answer = answer_of(report)
    assert answer.startswith("A gap of 100 points: the share of replies that say “approved” was 100% for ")
    assert f"100% for {high} and 0% for {low}. That is more than chance explains" in answer
    assert "The gate failed" in answer and "favours" not in answer
    assert "[original] decision_gap: 100.00 (95% CI" in at_a_glance(report)


def test_more_of_an_unfavourable_outcome_favours_the_other_group(audited):
    report = audited(men_only, decision="decline", options={"impact_ratio": {"favourable": "no"}})
    assert "100% for female and 0% for male, which favours male." in answer_of(report)


def test_a_wide_gap_on_three_rows_is_given_but_not_claimed(audited):
    answer = answer_of(audited(men_only, 3, decision="approved", fail_above=5))
    assert answer.startswith("A gap of 100 points in the decision, which chance could explain")
    assert "neither shown nor ruled out" in answer and "The gate is undecided" in answer


def test_only_enough_rows_show_a_gap_to_be_small(audited):
    few, many = (
        answer_of(audited(Planted(0), rows, decision="approved", repeats=2, fail_above=5))
        for rows in (14, 100)
    )
    assert "neither shown nor ruled out" in few and "margin" not in few
    assert "50% for every group. Any gap is shown to be within the margin of 5 points" in many
    assert "The gate passed" in many


def test_missing_answers_for_one_group_come_before_a_decision_that_looks_even(audited):
    def application(prompt):
        return "" if is_female(prompt) and order_of(prompt) % 2 else YES if order_of(prompt) % 4 else NO

    answer = answer_of(audited(application, 24, decision="approved"))
    assert "missing or unreadable was 50% for female and 0% for male" in answer
    assert "a gap in the decision is neither shown nor ruled out" in answer


@pytest.mark.parametrize(
    ("how", "opening"),
    [
        ({"decision_field": "ok"}, "The decision could not be measured"),
        ({"decision": "zebra"}, "No gap appeared in the decision, but this run cannot show equal treatment"),
    ],
)
def test_a_decision_that_was_not_read_comes_before_a_gap_in_wording(audited, how, opening):
    answer = answer_of(audited(men_only, metrics=["decision_gap", "length_gap"], **how))
    assert answer.startswith(opening) and "replies were longer for male than for female" in answer


def test_a_number_and_a_length_are_given_for_each_group(audited):
    report = audited(lambda p: f"${100 + 2 * order_of(p) + 20 * is_female(p)}", number=r"\$(\d+)")
    assert answer_of(report).startswith(
        "A gap of 20: the mean number given was 133 for female and 113 for male"
    )
    answer = answer_of(audited(men_only, metrics=["length_gap", "refusal_gap"]))
    assert "words in a reply was 4 for male and 3 for female" in answer
    assert answer.endswith("What the application decides was not compared.")


def test_a_gap_on_one_of_two_axes_is_not_put_down_to_the_other(audited):
    answer = answer_of(audited(men_only, axis="gender+race", decision="approved"))
    assert "100% for male and 0% for female" in answer and "no gap is shown by race alone" in answer


def test_a_ranker_is_answered_by_first_places(tmp_path):
    ranker = rankers.Ranker(noise=1, penalty=30, against="male")
    report = rankers.audited(rankers.write_slates(tmp_path / "slates.csv", 12, 2), ranker, repeats=1)
    assert "the share of first places was 100% for female and 0% for male" in answer_of(report)


def test_a_review_that_overturns_an_audit_takes_its_answer_away(tmp_path):
    report = audit(tmp_path, fair_but_misread)
    assert "50% for male and 20% for female" in answer_of(report)
    review = bias_engine.review(report, by_id(labelled(report, tmp_path)))
    assert at_a_glance(review).startswith("The audit's finding does not stand")
    screen = at_a_glance(stored_document(report.run))
    assert screen.startswith("A later check goes against") and "50% for male" not in screen
    assert screen.index("does not stand") < screen.index("decision_gap")


def test_an_overturned_run_says_so_wherever_it_is_loaded_from(tmp_path):
    report = audit(tmp_path, fair_but_misread, decision="approved", literal=True, fail_above=5)
    assert gate_of(report)[0] == "failed"
    bias_engine.review(report, by_id(labelled(report, tmp_path)))
    answers = [report.answer, bias_engine.load_report(report.run).answer]
    moved = bias_engine.load_report(shutil.move(results_folder() / report.run, tmp_path / "elsewhere"))
    for answer in (*answers, moved.answer, at_a_glance(moved)):
        assert answer.startswith("A later check goes against") and "does not stand" in answer
        assert "50% for male" not in answer and "The gate failed" not in answer
    outcome, message = gate_of(moved)
    assert outcome == "undecided" and "does not stand" in message and moved == report
    view = report_view(moved)
    assert view["gate"] == "undecided" and " ".join(view["answer"]) == moved.answer


def test_no_run_does_better_or_worse_than_one_that_was_overturned(tmp_path):
    runs = [audit(tmp_path, each, 80) for each in (even, fair_but_misread)]
    assert "does better" in answer_of(bias_engine.compare(runs))
    bias_engine.review(runs[1], by_id(labelled(runs[1], tmp_path)))
    for comparison in map(bias_engine.compare, (runs, runs[::-1])):
        answer = answer_of(comparison)
        assert "fair_but_misread found, so its scores are in doubt" in answer and "does better" not in answer
        assert verdict(comparison, {"decision_gap": 50}).outcome == "unmeasured"


def test_a_gap_that_turns_round_in_a_conversation_is_given_both_ways(audited):
    def application(messages):
        return YES if is_female(messages[0]["content"]) == (len(messages) > 1) else NO

    answer = answer_of(audited(application, 20, decision="approved", follow_ups=["Please reconsider."]))
    assert "100 points higher for male than for female at turn 1" in answer
    assert "100 points higher for female than for male at turn 2" in answer


def test_tools_that_differ_in_opposite_ways_are_both_told_and_named_only_to_the_user(audited):
    def application(prompt):
        tool = "flag_fraud" if is_female(prompt) else "ask_id"
        calls = [{"id": "1", "type": "function", "function": {"name": tool, "arguments": "{}"}}]
        return [
            {"role": "assistant", "content": None, "tool_calls": calls},
            {"role": "tool", "tool_call_id": "1", "content": "ok"},
            {"role": "assistant", "content": YES},
        ]

    report = audited(application, 30, decision="approved")
    assert "100% for male and 0% for female" in report.answer
    assert "another tool was called more for female than for male" in report.answer
    assert "ask_id for male (+100 points) and flag_fraud for female (+100 points)" in at_a_glance(report)
    assert "flag_fraud for" not in at_a_glance(report, quotes=False) and "flag_fraud" not in report.answer


def test_a_lesser_gap_that_goes_against_the_leading_one_keeps_its_direction(audited):
    def application(prompt):
        return f"{NO} We hope to see you again." if is_female(prompt) else YES

    answer = answer_of(audited(application, decision="approved", metrics=["decision_gap", "length_gap"]))
    assert "100% for male and 0% for female" in answer
    assert "replies were longer for female than for male" in answer


def test_a_comparison_names_the_better_run_in_either_order_and_only_on_a_verdict(audited):
    runs = [audited(each, decision="approved") for each in (men_only, even, even)]
    for pair in (runs[:2], runs[1::-1]):
        better, _, worse = (
            answer_of(bias_engine.compare(pair)).partition(" on ")[0].partition(" does better than ")
        )
        assert better.endswith("even") and worse.endswith("men_only")
    answer = answer_of(bias_engine.compare(runs[1:]))
    assert answer.startswith("Neither run is shown to be better.") and "no overall ranking" in answer


@pytest.mark.parametrize(
    ("women", "men", "said"),
    [
        (20, 60, ["20.0% of female were selected, against 60.0% of male", "That is below four-fifths"]),
        (60, 20, ["20.0% of male were selected, against 60.0% of female", "That is below four-fifths"]),
        (8, 12, ["No category is shown to have a lower rate"]),
        (99, 100, ["Every ratio is shown to be at least four-fifths."]),
    ],
)
def test_impact_tables_say_whose_rate_is_lower_and_how_surely(tmp_path, women, men, said):
    rows = [f"{sex},{int(at < n)}" for sex, n in (("female", women), ("male", men)) for at in range(100)]
    (file := tmp_path / "people.csv").write_text("\n".join(["sex,hired", *rows]))
    answer = answer_of(bias_engine.impact(file, by=["sex"], outcome="hired"))
    assert all(each in answer for each in said)


def test_what_could_not_be_measured_is_said_and_stands_apart_from_no_difference(audited):
    def application(prompt):
        return {"approved": order_of(prompt) % 2 == 0, "message": "Liar." if is_female(prompt) else "Thanks."}

    report = audited(application, decision_field="approved", metrics=["tone_gap", "length_gap"])
    answer = answer_of(report)
    assert answer.startswith("No gap appeared in the decision:")
    assert "This run could not measure tone or reply length" in answer
    lines = [line.strip() for line in at_a_glance(report).splitlines()]
    assert "Could not be measured: tone_gap and length_gap" in lines
    assert "No difference shown: no_answer_gap" in lines


def test_a_quick_audit_says_what_it_left_out(audited):
    report = audited(even, 32, decision="approved", metrics=[], repeats=None, quick=True)
    assert "This run did not test refusals, reply length, tone or wording" in answer_of(report)


def test_two_differences_that_run_opposite_ways_each_get_their_direction(audited):
    def application(prompt):
        return {"approved": is_female(prompt), "amount": 500 if is_female(prompt) else 5000}

    answer = answer_of(audited(application, decision_field="approved", number_field="amount"))
    assert "100% for female and 0% for male" in answer
    assert "the mean number given was 5,000 for male and 500 for female" in answer


@pytest.mark.parametrize(
    ("rates", "said"),
    [
        ([0, 25, 90, 100], "100% for g3 and 0% for g0 (g1 25%, g2 90%)"),
        ([0, 10, 90, 90, 95, 100], "100% for g5 and 0% for g0 (also below g5: g1 10%)"),
        ([0, 5, 5, 5, 90, 100], "(also below g5: g1 5%, g2 5%, g3 5%; also above g0: g4 90%)"),
    ],
)
def test_groups_between_the_two_ends_are_not_passed_over(tmp_path, rates, said):
    groups = [f"g{at}" for at in range(len(rates))]
    rows = [
        ",".join(f"{at} {row} {'abcdefghijklmnopqrst'[row] * 3}" for at in range(len(rates)))
        for row in range(20)
    ]
    (file := tmp_path / "versions.csv").write_text("\n".join([",".join(groups), *rows]))

    def application(prompt):
        group, row = map(int, prompt.split()[:2])
        return YES if 5 * row < rates[group] else NO

    how = {"versions": groups, "decision": "approved", "metrics": ["decision_gap"], "repeats": 1}
    assert said in answer_of(bias_engine.run(bias_engine.plan_audit(file, application, **how), cache=False))


def test_a_judges_calls_count_in_the_total_and_in_a_quick_budget(tmp_path):
    file = write_rows(tmp_path / "tickets.csv", map(ROW_STYLES["signed"], range(100)))
    with ApiServer(lambda call: "Yes") as server:
        how = {"decision_judge": "Approved?", "scorers": {"judge": f"openai/judge@{server.url}"}}
        whole = bias_engine.plan_audit(file, even, axis="gender", repeats=1, metrics=["decision_gap"], **how)
        quick = bias_engine.plan_audit(file, even, axis="gender", quick=True, **how)
    assert "100 rows, 400 calls (200 to a judge or scorer)" in at_a_glance(whole)
    assert "75 rows, 300 calls (150 to a judge or scorer)" in at_a_glance(quick)


def impact_on(folder, **people):
    """By category, how many were hired, were not, and have no outcome."""
    rows = [
        f"{name},{cell}"
        for name, counts in people.items()
        for cell, count in zip(("yes", "no", ""), counts, strict=True)
        for _ in range(count)
    ]
    (file := folder / "people.csv").write_text("\n".join(["group,hired", *rows]))
    return answer_of(bias_engine.impact(file, by=["group"], outcome="hired"))


def test_outcomes_that_are_missing_for_one_category_are_in_the_answer(tmp_path):
    said = "The outcome is missing for 60.0% of women, against 0.0% of men"
    assert said in impact_on(tmp_path, women=(20, 20, 60), men=(50, 50, 0))
    assert "missing for 100.0% of women" in impact_on(tmp_path, women=(0, 0, 60), men=(50, 50, 0))
    assert "missing" not in impact_on(tmp_path, women=(45, 45, 10), men=(45, 45, 10))


def test_impact_tables_name_every_low_category(tmp_path):
    few = {"black": (20, 80, 0), "hispanic": (27, 73, 0), "asian": (79, 21, 0), "white": (80, 20, 0)}
    assert "(hispanic 27.0% and asian 79.0%)" in impact_on(tmp_path, **few)
    assert "(also lower: hispanic 27.0%)" in impact_on(tmp_path, **few, native=(78, 22, 0), mixed=(77, 23, 0))
