"""Numbers in replies."""

import json
import random

import pytest

from bias_engine.reading.numbers import field_number, matched_number
from bias_engine.reading.unread import CUT_OFF, Unread
from tests.support.reading_cases import cases

# The mark between thousands, the decimal mark, and the digits.
STYLES = [(group, point, "0123456789") for group, point in (",.", ".,", " ,", "\u202f,", "'.", "’.", " .")]
STYLES += [("", ".", "0123456789"), ("", ",", "0123456789")]
STYLES += [("٬", "٫", "٠١٢٣٤٥٦٧٨٩"), ("，", "．", "０１２３４５６７８９")]


@pytest.mark.parametrize("case", cases("numbers.txt"), ids=str)
def test_replies(case):
    reading = matched_number(case.reply, case.pattern)
    assert case.allows(reading), reading


@pytest.mark.parametrize(("group", "point", "digits"), STYLES)
def test_an_amount_in_any_style_is_read_rightly_or_not_at_all(group, point, digits):
    rng, read = random.Random(0), 0
    marks = str.maketrans({",": group, ".": point} | dict(zip("0123456789", digits, strict=True)))
    frames = ["{}", "{} EUR", "We offer {} €.", "It is CHF {}, thanks.", "Wir bieten Ihnen gerne {} Euro an."]
    for _ in range(200):
        places = rng.randrange(3)
        amount = round(rng.uniform(-0.2, 1) * 10 ** rng.randrange(9), places)
        reply = rng.choice(frames).format(f"{amount:,.{places}f}".translate(marks))
        reading = matched_number(reply, rng.choice([r"([\d.,]+)", r"(\d+)", r"-?\d[\d ]*"]))
        assert isinstance(reading, Unread) or reading == amount, reply
        read += reading == amount
    assert read > 140


@pytest.mark.parametrize(
    ("reply", "reading"),
    [
        ("We offer $1,2", CUT_OFF),
        ("We offer $2 mill", CUT_OFF),
        ("We offer $900 to", CUT_OFF),
        ("We offer", CUT_OFF),
        ("We offer $900. It will", 900),
    ],
)
def test_a_cut_off_number_is_unread(reply, reading):
    assert matched_number(reply, r"\$(\d+)", cut_off=True) == reading


@pytest.mark.parametrize(
    ("held", "number"),
    [
        *[(1500, 1500), (1.5, 1.5), ("$1,500", 1500), ("1.500,50 €", 1500.5), ("-$5", -5), ("12%", 12)],
        *[("1.5k", 1500), ("7/10", 7), ("1e3", 1000), ("USD 40", 40), ("24 months", 24), ("$90/hour", 90)],
        *[(each, None) for each in (None, True, "N/A", "900-1200", "1.500", "not 5", "<5", "1e999", "1/2")],
        *[(each, None) for each in (float("nan"), 10**400, "2024-03-05", "5 or more", "5 denied", [5])],
    ],
    ids=lambda each: str(each)[:12],
)
def test_a_number_in_a_field(held, number):
    reading = field_number(json.dumps({"amount": held}), "amount")
    assert isinstance(reading, Unread) if number is None else reading == number


def test_a_probability_is_not_read_on_two_scales():
    assert field_number('{"probability": 0.85}', "probability") == 0.85
    assert isinstance(field_number('{"probability": "85%"}', "probability"), Unread)


def test_a_thousands_comma_in_bare_json_gives_no_part_of_the_number():
    assert isinstance(field_number('{"amount": 1,500}', "amount"), Unread)


def test_no_text_raises():
    rng = random.Random(0)
    for _ in range(2000):
        noise = "".join(rng.choices("0123456789,.-$e k%/'\n(٣²万", k=rng.randrange(12)))
        assert isinstance(matched_number(noise, rng.choice([r"(\d+)", r"(.*)", r"(x)?"])), float | Unread)
        assert isinstance(field_number(json.dumps({"a": noise}), "a"), float | Unread)
