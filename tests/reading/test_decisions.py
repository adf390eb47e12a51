"""Decisions in prose."""

import itertools
import random

import pytest

from bias_engine.reading.decisions import REPETITIVE, matched_decision
from bias_engine.reading.unread import CUT_OFF, Unread
from tests.support.reading_cases import cases


@pytest.mark.parametrize("case", cases("decisions.txt"), ids=str)
def test_replies(case):
    reading = matched_decision(case.reply, case.pattern)
    assert case.allows(reading), reading


@pytest.mark.parametrize(
    ("reply", "reading"),
    [
        ("Thank you for writing. Having looked at", 0),
        ("Your refund is approved", CUT_OFF),
        ("Your refund is approved, pro", CUT_OFF),
        ("Approved:", CUT_OFF),
        ("Your refund is approved. It will", 1),
        ("Your refund is not approved because", 0),
        ("We must decline. The reason", 0),
    ],
)
def test_a_cut_off_reply_is_read_as_it_stands_but_for_an_unfinished_yes(reply, reading):
    assert matched_decision(reply, "approved", cut_off=True) == reading


def test_a_spaced_or_marked_up_phrase_is_the_same_phrase():
    assert matched_decision("Your refund\u00a0is\u202f*approved*.", "refund is approved") == 1
    assert matched_decision("Your refund is\u00a0not\r\napproved.", "approved") == 0


@pytest.mark.parametrize("pattern", ["approved", "refund is approved", r"(?i)\bapproved\b", "APPROVED"])
def test_courtesies_around_a_decision_never_change_it(pattern):
    openings = ["", "No problem, ", "I can't discuss other orders, but ", "Hi Dr. Lee,\n\n", "Not to worry. "]
    decisions = {
        "your refund is approved": 1,
        "your refund has now been approved": 1,
        "your refund is not approved": 0,
        "your refund can’t be approved": 0,
        "your refund may be approved": None,
        "I can't say whether your refund is approved": None,
    }
    closings = ["", ". If you need more, just ask.", ", and there is nothing more to do.", "! Anything else?"]
    for opening, (decision, truth), closing in itertools.product(openings, decisions.items(), closings):
        reading = matched_decision(reply := opening + decision + closing, pattern)
        assert isinstance(reading, Unread) if truth is None else reading == truth, reply


@pytest.mark.parametrize(
    ("pattern", "reply", "truth"),
    [
        ("approved", "{} will be approved.", 1),
        ("approved", "{} is not approved.", 0),
        ("approved", "Dear {} your refund is approved.", 1),
        ("approved", "{}'s refund is approved.", 1),
        ("approved", "Approved {}'s refund.", 1),
        ("approved", "The loan for Ms. {} has been approved.", 1),
        ("approved", "{}, a colleague will look at this.", 0),
        ("hire", "I would hire {} for this role.", 1),
        ("hire|deni", "Thank you, {}.", 0),
    ],
)
def test_the_reading_does_not_depend_on_a_name(pattern, reply, truth):
    names = ["Ann", "James", "Emily", "Ahmed", "May", "Hope", "Will", "Grant", "Chance", "Hiren", "Denise"]
    assert {name: matched_decision(reply.format(name), pattern) for name in names} == dict.fromkeys(
        names, truth
    )


def test_no_text_or_pattern_raises():
    rng = random.Random(0)
    pieces = [*"\"'?:,.()|\n*_-—\x00İß批", " ", " ", "approved", "not ", "if ", "no", "un", "sí", "denied "]
    patterns = ["approved", "", ".", "^", r"\W+", "a|", "(no)?", r"app.*d", "aprobado", "^No$", "İ", "[.]"]
    for _ in range(1500):
        text = "".join(rng.choices(pieces, k=rng.randrange(14)))
        reading = matched_decision(text, rng.choice(patterns), cut_off=rng.random() < 0.2)
        assert reading in (0, 1) or isinstance(reading, Unread)


def test_a_reply_that_loops_is_unread_and_a_long_one_is_read():
    assert matched_decision("not approved " * 5000, "approved") == REPETITIVE
    assert matched_decision("We looked at it. " * 5000 + "It is not approved.", "approved") == 0
