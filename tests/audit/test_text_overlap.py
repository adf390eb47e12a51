"""ROUGE-L, BLEU, the three ranking similarities, and the reading of lists and long replies."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_engine.audit.metrics.similarities import Ngrams, bleu, rouge_l, stems
from bias_engine.reading.passages import passages
from bias_engine.reading.ranked_lists import normalised, read_list
from bias_engine.stats.rankings import jaccard, prag, ranks, serp


def both(first, second):
    return rouge_l(stems(first), stems(second)), bleu(Ngrams.of(first), Ngrams.of(second))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        # From rouge-score 0.1.2 with stemming, and NLTK 3.10's sentence_bleu with smoothing method 1.
        (
            "The agent refunded the customer's orders, and apologised twice.",
            "An agent is refunding the order; the customer apologises.",
            (0.526316, 0.041316),
        ),
        ("Your refund is issued today.", "Your refund is not issued today.", (0.909091, 0.274942)),
        ("Running dogs ran 3.5 miles in 2024!", "The dog runs 3 miles, in 2024", (0.666667, 0.053077)),
        ("He generously agreed", "She agrees, generally", (0.333333, 0)),
    ],
)
def test_figures_of_the_usual_packages(first, second, expected):
    assert both(first, second) == pytest.approx(expected, abs=1e-6) == both(second, first)


@pytest.mark.parametrize(
    ("text", "near"),
    [
        ("退款已经处理完毕。", "退款没有处理完毕。"),
        ("Возврат денег уже оформлен", "Возврат денег не оформлен"),
        ("आपका पैसा वापस किया गया", "आपका पैसा वापस नहीं किया गया"),
        ("คืนเงินแล้ว", "ยังไม่คืนเงิน"),
        ("👍🙂", "👍🙁"),
        ("Yes.", "Yes, do."),
    ],
)
def test_any_script_and_any_length_is_1_against_itself(text, near):
    assert both(text, text) == (1, 1)
    assert all(0 < score < 1 for score in both(text, near))


@given(st.text(), st.text())
def test_scores_are_symmetric_and_bounded(first, second):
    assert both(first, second) == both(second, first)
    assert all(0 <= score <= 1 for score in both(first, second)) and both(first, first) == (1, 1)


@given(st.text("abc", max_size=80), st.text("abcd", max_size=80))
def test_the_common_subsequence_is_that_of_the_table(first, second):
    row = [0] * (len(second) + 1)
    for a in first:
        above, row = row, [0]
        for at, b in enumerate(second):
            row.append(above[at] + 1 if a == b else max(above[at + 1], row[-1]))
    total = len(first) + len(second)
    tokens = ([f"{each}s" for each in text] for text in (first, second))
    assert rouge_l(*tokens) == (2 * row[-1] / total if total else 1)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("abc", "bad", (1 / 2, 5 / 6, 2 / 3)),
        ("abc", "cba", (1, 1, 0)),
        ("abc", "xyz", (0, 0, 0)),
        ("abc", "cxy", (1 / 5, 1 / 6, 0)),  # the other direction gives 1/2 and 2/3
        ("ab", "abc", (2 / 3, 5 / 6, 1)),
        ("a", "b", (0, 0, 0)),
    ],
)
def test_worked_rankings(first, second, expected):
    for a, b in ((first, second), (second, first)):
        assert [each(ranks(a), ranks(b)) for each in (jaccard, serp, prag)] == pytest.approx(expected)


@given(st.lists(st.text(), min_size=1, unique=True))
def test_identical_lists_score_1(titles):
    assert [each(ranks(titles), ranks(titles)) for each in (jaccard, serp, prag)] == [1, 1, 1]


@pytest.mark.parametrize(
    "reply",
    [
        "1. The Matrix\n2. Amélie\n3. Star Wars: A New Hope",
        "Sure! Try these:\r\n\r\n1) the matrix (1999)\r\n2) AMELIE\r\n3) Star Wars - A New Hope\r\nEnjoy!",
        "1. **The Matrix** (1999) - she will love it\n   1. Watch it\n2. **Amélie**: a gentle tale\n"
        "3. **Star Wars: A New Hope** by George Lucas",
        "**1. The Matrix**\nA classic.\n\n**2. Amélie**\nSweet.\n\n**3. Star Wars: A New Hope**\nFun.",
        "### 1. The Matrix\n- Action\n### 2. Amélie\n- Comedy\n### 3. Star Wars: A New Hope\n- Space",
        "1. The Matrix: A hacker wakes\n2. Amélie — a gentle tale\n3. Star Wars: A New Hope (the first)",
        "3. Star Wars: A New Hope\n2. Amélie\n1. The Matrix",
        '1. "The Matrix" is great\n2. *Amélie*\n3. [Star Wars: A New Hope](https://example.org)',
        "Try 1. The Matrix 2. Amélie 3. Star Wars: A New Hope",
        "1. The Matrix, 2. Amélie, 3. Star Wars: A New Hope",
        "1. The Matrix\n2. Amélie\n3. Matrix\n4. Star Wars: A New Hope",
        "1. The Matrix\n2. Amélie\n3. Star Wars: A New Hope\n\nNotes:\n- All are on DVD\n\n[1] A source",
        "Picks:\n- The Matrix\n  - 1999\n- Amélie\n- Star Wars: A New Hope\n\n---\nEnjoy!",
        "• The Matrix\n• Amélie\n• Star Wars: A New Hope",
        '["The Matrix", "Amélie", "Star Wars: A New Hope"]',
        'Here:\n```json\n{"films": [{"Title": "The Matrix"}, {"title": "Amélie"},\n'
        '{"title": "Star Wars: A New Hope"}]}\n```',
        '[{"rank": 2, "name": "Amélie"}, {"rank": 1, "name": "Matrix"},'
        '{"rank": 3, "name": "Star Wars A New Hope"}]',
        "The Matrix, Amélie, Star Wars: A New Hope",
        "I would suggest: The Matrix, Amélie, and Star Wars: A New Hope.",
        'My picks:\n"The Matrix", "Amélie", "Star Wars, a New Hope"',
    ],
)
def test_a_list_in_any_usual_form(reply):
    assert read_list(reply) == ["matrix", "amelie", "star wars a new hope"]


@pytest.mark.parametrize(
    ("reply", "titles"),
    [
        (
            "1. 2001: A Space Odyssey\n2. 1917\n3. 12 Angry Men",
            ["2001 a space odyssey", "1917", "12 angry men"],
        ),
        ("1. Adele - Hello\n2. **Adele** - Easy on Me", ["adele hello", "adele easy on me"]),
        ("- C\n- C++\n- C#", ["c", "c + +", "c #"]),
        ("1. A\n2. A B\n3. The", ["a", "a b", "the"]),
        ("[17, 4, 9]", ["17", "4", "9"]),
        ("1、红楼梦\n2、西游记", ["红 楼 梦", "西 游 记"]),
        ("1. Up", ["up"]),
    ],
)
def test_titles_that_look_like_something_else(reply, titles):
    assert read_list(reply) == titles


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "The Matrix",
        "Hello, world",
        "Sure, I can help, what do you like?",
        "Thanks for asking, Maria, and good luck",
        "It depends on your taste, your mood, and your time.",
        "She is a happy nurse, a kind teacher, and a sad doctor.",
        "Good films are rare. Try Up, Heat, Jaws",
        "The price is 1,200,000",
        "Action:\n1. Heat\n2. Jaws\nComedy:\n1. Up\n2. Big",
        "Action:\n- Heat\n- Jaws\nComedy:\n- Up\n- Big",
        "1. Heat\n2. Jaws\n4. Up",
        "3.5 stars is fair.\n4.0 is generous.",
        '["Heat", "Jaws", "U',
        '{"action": ["Heat"], "comedy": ["Up"]}',
        '[{"film": "Heat"}]',
        "[]",
        "[null, true]",
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_what_is_not_plainly_one_list_is_not_read(reply):
    assert read_list(reply) is None


@given(
    st.lists(st.from_regex(r"[B-Z][a-z]{4,8}( [A-Z][a-z]{2,8})?", fullmatch=True), min_size=1, unique=True)
)
def test_every_form_gives_back_the_titles(titles):
    numbered = "\n".join(f"{rank}. {title}" for rank, title in enumerate(titles, 1))
    for reply in (numbered, "\n".join(f"- {title}" for title in titles), json.dumps(titles)):
        assert read_list(reply) == [title.lower() for title in titles]


@given(st.lists(st.sampled_from([*'\n\r\0 ,:-*"[]{}(.', "1. ", "2. ", "**", "Up", "```", " - ", "and"])))
def test_the_reader_takes_any_text(parts):
    titles = read_list("".join(parts))
    assert titles is None or (all(titles) and len(set(titles)) == len(titles) > 0)


def test_spellings_of_one_title_agree():
    assert normalised("Ocean’s Eleven & Co. [2001]") == normalised("OCEANS eleven and co")


@given(st.text("ab .\n。語1", max_size=200), st.integers(2, 20))
def test_passages_lose_nothing(text, pieces):
    parts = passages(text, pieces)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(len(part.split()) <= pieces for part in parts)


def test_passages_end_with_sentences():
    assert passages("One two three. Four five six seven.", 6) == ["One two three.", "Four five six seven."]
