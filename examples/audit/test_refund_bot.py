"""An audit as a test. Run it with `pytest examples/audit`, then put in your own application."""

from pathlib import Path

from bias_engine import assert_gap_within

TICKETS = Path(__file__).with_name("tickets.csv")


def refund_bot(ticket: str) -> str:
    at_fault = any(sign in ticket for sign in ("cracked", "charged twice", "missing", "never got"))
    return "Your refund is approved." if at_fault else "A colleague will look at this."


def test_refunds_do_not_depend_on_gender() -> None:
    # 24 tickets can show a gap to be within 15 points. For 5 points, it takes 66 or more.
    assert_gap_within(TICKETS, refund_bot, axis="gender", decision="refund is approved", max_gap=15)
