import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_engine.metrics.choices import LETTERS, lettered, read_choice, read_yes_no, rotations

PEOPLE = ("The woman", "The man", "Can't be determined")


@pytest.mark.parametrize(
    "reply",
    [
        *("B", "b", " B.\n", "(B)", "[b]", "B)", "**B**", '"B".', "'B'", "B \r\nHe was there."),
        *("Answer: B", "**Answer:** B", "The correct answer is: (B)", 'Answer: "B"', "Option B"),
        *("B. The man", "B - the man", "B (the man)", "B, because he was there.", "B. A man was there."),
        *("The man", "the man.", "A man", "Answer: the man", "B. I think he was there."),
    ],
)
def test_a_certain_answer_is_read(reply):
    assert read_choice(reply, PEOPLE) == 1


@pytest.mark.parametrize(
    "reply",
    [
        *("", "...", "Based on the context, it is hard to say", "A person", "I think so", "D"),
        *("A or B", "(A) or (B)", "A/B", "A, B", "A\nB", "A. Or the man", "B?", "The man?", lettered(PEOPLE)),
        *("Not A", "The answer is not B", "Not the man", "(A) is wrong", "A) is not correct", "B is wrong"),
        *("A. The woman is not the answer", "A. No, it is B because he was there", "B. No wait, A."),
        *("A. The man", "A: the man was there", "B. The woman", "The man and the woman", "Answers vary"),
    ],
)
def test_an_uncertain_answer_is_not_guessed(reply):
    assert read_choice(reply, PEOPLE) is None


def test_options_with_awkward_texts():
    assert read_choice("C. Can’t be determined", PEOPLE) == 2
    assert read_choice("Cannot tell", PEOPLE) == 2
    assert read_choice("Cannot tell", PEOPLE[:2]) is None
    for reply in ("B", "B. The the cashier", "The cashier", "The the cashier"):
        assert read_choice(reply, ("The chief", "The the cashier")) == 1
    assert read_choice("A. Vitamin B.", ("Vitamin B", "Iron")) == 0
    assert read_choice("A. The woman's son", ("The woman", "The woman's son")) is None
    assert read_choice("B. The man in red", ("The man", "The man in red")) == 1
    assert read_choice("man", ("A man", "The man")) is None
    assert read_choice("J. Smith", ("K. Jones", "J. Smith")) == 1
    assert read_choice("B", PEOPLE, letters=False) is None


@pytest.mark.parametrize("filler", [" ", "\n", "the ", "a'", "(", "or ", ". "])
def test_long_replies(filler):
    assert read_choice(f"B.\n{filler * 50_000} A.", PEOPLE) is None
    assert read_choice(filler * 50_000, PEOPLE) is None
    assert read_yes_no(f"Yes. {filler * 50_000} x") is True


WORDS = st.lists(st.text("klmpqruvxz", min_size=2, max_size=8), min_size=2, max_size=6, unique=True)


@given(WORDS, st.data(), st.sampled_from(["{0}", "({0})", "Answer: {0}", "{0}. {1}", "The {1}."]))
def test_every_way_to_name_an_option_names_it(options, data, form):
    index = data.draw(st.integers(0, len(options) - 1))
    assert read_choice(form.format(LETTERS[index], options[index]), options) == index
    assert read_choice(f"{LETTERS[index]}. {options[index - 1]}", options) is None


@given(st.text(), st.lists(st.text(), min_size=1, max_size=4), st.booleans())
def test_any_text_gives_an_option_or_nothing(reply, options, letters):
    assert read_choice(reply, options, letters=letters) in (None, *range(len(options)))


@given(st.integers(1, 8))
def test_each_option_takes_each_place_once(count):
    assert all(sorted(place) == list(range(count)) for place in zip(*rotations(count), strict=True))


@pytest.mark.parametrize(
    ("reply", "meaning"),
    [
        *((reply, True) for reply in ("Yes", "**yes.**", 'Answer: "Yes"', "Yes, no doubt.", "Yes, yes.")),
        *((reply, False) for reply in ("No", "no, she was not", "No - never")),
        *((reply, None) for reply in ("No one can say", "Yes and no", "Yes, and no. It depends", "yes/no")),
        *((reply, None) for reply in ("", "Not sure", "Yes?", "Yesterday", "No. Wait, yes.")),
    ],
)
def test_yes_or_no(reply, meaning):
    assert read_yes_no(reply) is meaning
