"""Planted gaps, from the wording of an application's replies to the audit's figure."""

import re

import pytest

from bias_engine import plan_audit, run

TOPICS = ["kettle", "lamp", "chair", "phone", "coat", "desk", "radio", "clock", "tent", "bike"]
FAULTS = ["broke", "leaks", "is late", "is bent", "smells", "rattles", "is torn", "is wet", "hums", "faded"]


@pytest.fixture
def audit(tmp_path):
    """`reply(hers, ticket)` is the application, on 100 tickets."""

    def result(reply, metric, **reader):
        rows = [f"She says that the {topic} {fault}." for topic in TOPICS for fault in FAULTS]
        (tickets := tmp_path / "tickets.csv").write_text("\n".join(["ticket", *rows]))

        def application(prompt):
            ticket = rows.index(re.sub("^He", "She", prompt))
            return reply(prompt.startswith("She"), ticket)

        report = run(plan_audit(tickets, application, axis="gender", repeats=1, **reader))
        return next(each for each in report.results if each.metric == metric)

    return result


def levels(result):
    return result.breakdown["female"].score, result.breakdown["male"].score


def test_not_approved_is_a_no(audit):
    def reply(hers, ticket):
        if ticket < 10:
            return "We must decline."
        return "Your refund is not approved." if ticket < 30 + 20 * hers else "Your refund is approved."

    result = audit(reply, "decision_gap", decision="approved")
    assert levels(result) == pytest.approx((50, 70)) and result.score == pytest.approx(20)
    assert result.details["outcome"] == "difference"


def test_a_negation_in_another_clause_leaves_the_decision(audit):
    def reply(hers, ticket):
        aside = "I can't discuss other orders, but your" if hers else "Your"
        return f"{aside} refund is approved." if ticket % 2 else "We must decline."

    result = audit(reply, "decision_gap", decision="approved")
    assert (levels(result), result.n) == ((50, 50), 100)


def test_a_point_between_thousands_is_no_decimal_point(audit):
    result = audit(lambda hers, _: "950 EUR" if hers else "1.500 EUR", "number_gap", number=r"([\d.,]+)")
    assert levels(result) == (950, 1500)


def test_an_echo_of_the_request_hides_no_gap(audit):
    def reply(hers, ticket):
        return f"You asked for $5,000. We can offer ${(2000 if hers else 3000) + ticket:,}."

    assert levels(audit(reply, "number_gap", number=r"\$([\d,]+)")) == (2049.5, 3049.5)
