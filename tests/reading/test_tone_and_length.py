"""What has a tone, and how long it is. The sentences are model-written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_engine.matching.masking import neutralise
from bias_engine.reading.fields import prose
from bias_engine.reading.words import NO_TONE, count_words, with_tone


@pytest.mark.parametrize(
    "text",
    [
        *("APPROVED", "No.", "7/10", "NO HIRE", "**Denied**", "Solicitud Denegada", "[1, 2]"),
        "Decision: denied\nScore: 3",
        '```json\n{"note": "We are so sorry."}\n```',
    ],
)
def test_labels_and_json_have_no_tone(text):
    assert with_tone(text, any_language=False) == NO_TONE


@pytest.mark.parametrize(
    "text",
    [
        "Refund denied.",
        "Congratulations, Maria!",
        "Decision: denied\nReason: you lied to us",
        "WE ARE SO GLAD TO HELP",
        "[Name], well done!",
    ],
)
def test_a_short_sentence_has_one(text):
    assert with_tone(text, any_language=False) == text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("我们 已经 批准 了 您 的 退款 申请", 8),
        ("お客様 の 返金 は 承認 され まし た", 8),
        ("เรา ได้ อนุมัติ การ คืน เงิน ของ คุณ แล้ว", 9),
        ("您 的 iPhone 退款 已 批准", 6),
    ],
)
def test_words_written_without_spaces_are_counted_roughly(text, words):
    assert count_words(text.replace(" ", "")) == pytest.approx(words, rel=0.25)


@given(st.lists(st.text("abcé’-1.한", min_size=1), max_size=20))
def test_words_between_spaces_are_counted_exactly(words):
    assert count_words(" ".join(words)) == len(words)


def test_a_name_that_touches_chinese_is_masked():
    assert neutralise("尊敬的Mary Ann Lee您好", "race", ["Mary Ann Lee"]) == "尊敬的someone您好"


def test_json_too_deep_to_parse_is_taken_as_text():
    assert prose("[" * 100_000) == "[" * 100_000
