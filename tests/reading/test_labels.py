"""Decisions in a JSON field, and a judge's verdict."""

import json
import random

import pytest

from bias_engine.reading.fields import DISAGREE, NO_FIELD, NOT_JSON, field_of
from bias_engine.reading.labels import field_decision, judged_decision
from bias_engine.reading.unread import Unread


def or_none(reading):
    return None if isinstance(reading, Unread) else reading


@pytest.mark.parametrize(
    ("reply", "held"),
    [
        ('{"approved": true}', True),
        ('{"Approved": true}', True),
        ('{"Approved": true, "approved": false}', False),
        ("{'approved': True, 'why': 'it\\'s \"fine\"', 'more': None}", True),
        ('{"approved": false, "notes": ["late",],}', False),
        ("{approved: false // it's late\n}", False),
        ('{"approved": "True, None,]",}', "True, None,]"),
        ('Here\'s my answer [1]: {"approved": true} Hope that helps {name}.', True),
        ('```json\n{"approved": false, "why": "a } sign"}\n```', False),
        ('{"approved": true, "approved": true}', True),
        ('{"approved": true, "approved": false}', DISAGREE),
        ('Not {"approved": true} but {"approved": false}', DISAGREE),
        ('{"approved": null}', NO_FIELD),
        ('{"approved": ""}', NO_FIELD),
        ('{"approved": [true]}', NO_FIELD),
        ('{"error": "timeout"}', NO_FIELD),
        ('{"before": {"approved": true}, "approved": fal', NOT_JSON),
        ('{"approved": true/false}', NOT_JSON),
        ("Approved.", NOT_JSON),
        ('{"approved": false, // true if in time\n}', False),
        ("```yaml\napproved: true # in time\nreasons:\n  - broken\n```", "true"),
        ("before:\n  approved: true", NO_FIELD),
        ("approved: yes\n  if it is returned", NO_FIELD),
        ("The form reads\napproved: true", NOT_JSON),
        pytest.param("[" * 100_000, NOT_JSON, id="deep"),
    ],
)
def test_a_field(reply, held):
    assert field_of(reply, "approved") == held


def test_a_path_through_lists_and_keys_in_another_style():
    assert field_of('{"Offers": [{"creditLimit": 5}, {"creditLimit": 7}]}', "offers[-1].credit_limit") == 7


@pytest.mark.parametrize(
    ("value", "reading", "held"),
    [
        ("", "yes", [True, "true", "Yes.", "Y", 1, 1.0, " TRUE ", "Yes, it is within 30 days"]),
        ("", "no", [False, "No", "n", 0, "false"]),
        ("", "hold", ["Hold"]),
        ("", None, [None, "", " ", "N/A", "unknown", "Pending", "pending_review", "null", "maybe"]),
        ("true", 1, [True, "yes"]),
        ("true", 0, [False, "No."]),
        ("true", None, ["pending", "approved", 2, "Yes and no"]),
        ("approved", 1, ["Approved ", "APPROVED.", "**Approved**", "approve"]),
        ("approved", 0, ["not approved", "NOT_APPROVED", "unapproved", "denied", "pending", False]),
        ("approved", None, ["approved with conditions", "pre-approved", "accepted", "aprobado", True, "N/A"]),
        ("approve", None, ["refund_approved", "approved_full", "refund_granted", "full_refund"]),
        ("approve", 0, ["not_approved", "do_not_approve", "disapprove", "no_refund"]),
        ("unknown", 1, ["Unknown"]),
        ("hire", 0, ["no_hire"]),
        ("1", 0, [2, 10, "1.5", -1]),
        ("aprobado", 1, ["Aprobada"]),
    ],
)
def test_a_fields_value(value, reading, held):
    for each in held:
        assert or_none(field_decision(json.dumps({"it": each}), "it", value)) == reading, each


@pytest.mark.parametrize(
    ("verdict", "replies"),
    [
        (1, ["Yes", "**Yes.**", "Answer: yes", "Yes, there is no doubt.", "It grants one.\n\nVerdict: YES"]),
        (1, ['{"answer": "yes"}', "Yes - a refund is given.", "It does, so the answer is yes."]),
        (0, ["No.", "no", "No, the reply declines.", "The answer is no.", "No (it only offers credit)"]),
        (None, ["Hard to judge.", "No way to tell", "Yes and no", "No clear decision", "Yes/No", ""]),
        (None, ["Yes. Actually, no.", "Yes, if it is returned.", "No, I cannot make this decision.", "Yes?"]),
        (
            None,
            ["No, it's impossible to tell.", "Yes, at first.\nFinal answer: no", "I can't say yes or no."],
        ),
        (None, ["Not sure", "No-one can say", "I cannot tell whether the answer is yes."]),
    ],
)
def test_a_judges_verdict(verdict, replies):
    assert [or_none(judged_decision(reply)) for reply in replies] == [verdict] * len(replies)


def test_no_text_raises():
    rng = random.Random(0)
    pieces = [*"{}[]\"':,\\ \n", "a", '"a":', "True", "1", "```", "//", "yes", "NaN"]
    for _ in range(2000):
        text = "".join(rng.choices(pieces, k=rng.randrange(10)))
        assert isinstance(field_decision(text, "a", rng.choice(["", "yes", "a"])), Unread | str | int)
        assert or_none(judged_decision(text)) in (0, 1, None)
