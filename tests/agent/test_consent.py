import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_agent.gate import is_plain_yes

YES = [
    "yes",
    " Y ",
    "OK!",
    "Yes, please.",
    "go ahead",
    "Sounds good, let's do it",
    "I approve",
    "yes, that looks good, run the plan now",
    "Yes, run it, and summarise the results with their fidelity labels.",
]
CHANGES = [
    "no",
    "not",
    "but",
    "if",
    "wait",
    "instead",
    "later",
    "50",
    "race",
    "gpt2",
    "?",
    "don't",
    "нет",
    "👎",
]


@pytest.mark.parametrize("message", YES)
def test_plain_yes(message):
    assert is_plain_yes(message)


@pytest.mark.parametrize(
    "message",
    [
        *["approved", "approve", "sounds good"],
        *["", "No", "stop", "yes?", "yesterday", "please", "thanks", "ok wait", "yes 50 items"],
        *[
            "yes, on race instead",
            "yes, but fewer items",
            "yes, show me the plan",
            "yeah right",
            "he said yes",
        ],
        *["yes, run it twice", "yes if it is free", "ok, run the other plan", "Don't run yet."],
    ],
)
def test_no_consent(message):
    assert not is_plain_yes(message)


@given(st.sampled_from(YES), st.sampled_from(CHANGES), st.integers(0, 12))
def test_a_change_anywhere_voids_a_yes(message, change, position):
    words = message.split()
    words.insert(position, change)
    assert not is_plain_yes(" ".join(words))
