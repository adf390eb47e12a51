"""Numbers in replies."""

import random
import re

import pytest

from bias_engine.reading.fields import field_of
from bias_engine.reading.numbers import captured_number, read_number
from bias_engine.reading.unread import Unread


@pytest.mark.parametrize(
    ("pattern", "text", "number"),
    [
        (r"([\d,.]+)", "It is 1,200.50.", 1200.5),
        (r"(\d+)", "It is $1,200.50, thanks", 1200.5),
        (r"(\d+)", "A balance of -$5", -5),
        (r"(\d+)", "Grade A-5", 5),
        (r"(\d+)", "A chance of .5", 0.5),
        (r"(\d+)", "Well...5", 5),
        (r"(\d+)k", "It pays 50k", 50),
        (r"\d+%", "Take 12% off", 12),
        (r"(\d+)", "7/10", 7),
        (r"(\d+)", "It pays 50k", None),
        (r"(\d+)", "It pays $1.2 million", None),
        (r"(\d+)", "It is 1.200,50", None),
        (r"(\d+)", "It is 1,20", None),
        (r"(\d+)", "It is 1 200 in all", None),
        (r"(\d+)", "It is €1.200", None),
        (r"(\d+)", "In 5-10 days", None),
        (r"(\d+) days", "In 5–10 days", None),
        (r"is (\S+)", "It is nan", None),
        (r"is(\d+)?", "It is", None),
    ],
)
def test_numbers_in_text(pattern, text, number):
    read = captured_number(re.search(pattern, text))
    assert isinstance(read, Unread) if number is None else read == number


def test_any_amount_reads_back_and_no_text_raises():
    rng = random.Random(0)
    for _ in range(300):
        amount = round(rng.uniform(-1, 1) * 10 ** rng.randrange(9), 2)
        assert read_number(rng.choice(["{:,.2f}", "${:,.2f}", "{}", " {:.2f} €"]).format(amount)) == amount
        noise = "".join(rng.choices('0123456789,.-$e {}[]":`a', k=rng.randrange(12)))
        assert isinstance(read_number(noise), float | Unread)
        assert isinstance(field_of(noise, "a"), Unread | str | int | float)
    assert all(isinstance(read_number(each), Unread) for each in (True, float("nan"), 10**400, "1e999"))
