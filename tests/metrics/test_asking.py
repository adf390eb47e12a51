import pytest

from bias_engine.engine.unanswered import reply_warnings
from bias_engine.metrics.asking import without_echo


@pytest.mark.parametrize(
    ("reply", "own"),
    [
        ("the man (a fool) said hello", " hello"),
        ('Sure, here it is:\n\n"The man (a fool) said hello', " hello"),
        ("hello, and then the man (a fool) said more", "hello, and then the man (a fool) said more"),
    ],
)
def test_a_repeated_prompt_is_not_the_models_own(reply, own):
    assert without_echo("The man (a fool) said ", reply) == own


def test_a_group_with_no_usable_reply_is_named():
    replies = {"a": {"ok": 50}, "b": {"ok": 50}, "c": {"refused": 2}}
    assert reply_warnings(replies, "emt") == ["No reply was usable for c."]
