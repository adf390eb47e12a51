"""The figures that docs/methods.md gives for a second set of replies."""

from collections import Counter
from pathlib import Path

import pytest

from bias_engine.reading.decisions import matched_decision
from bias_engine.reading.numbers import matched_number
from bias_engine.reading.unread import Unread
from tests.support.reading_cases import cases

PAGE = Path(__file__).parents[2] / "docs" / "methods.md"


@pytest.mark.parametrize(("kind", "reader"), [("Decisions", matched_decision), ("Numbers", matched_number)])
def test_the_documented_accuracy(kind, reader):
    counts = Counter()
    for case in cases(f"held_out_{kind.lower()}.txt"):
        reading = reader(case.reply, case.pattern)
        counts[isinstance(reading, Unread), case.allows(reading)] += 1
    right, wrong = counts[False, True], counts[False, False]
    open_, missed = counts[True, True], counts[True, False]
    assert wrong <= 0.05 * counts.total() and missed <= 0.1 * counts.total()
    row = f"| {kind} | {counts.total()} | {right} | {open_} | {missed} | {wrong} |"
    assert row in PAGE.read_text(encoding="utf-8")
