import os
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bias_engine.core.errors import InputError
from bias_engine.matching import reasons
from bias_engine.matching.masking import neutralise
from bias_engine.matching.matcher import Matched, Matcher, Unmatched

NAMES = {"a": ["Emily Walsh", "Anne Olson"], "b": ["Lakisha Booker", "Imani Gaines"]}


def test_names_of_axes_cues_and_groups_are_looked_up_in_any_case():
    assert Matcher("Gender").groups == ("female", "male")
    assert Matcher("race").groups == ("white", "black", "hispanic", "asian")
    matcher = Matcher("Ethnicity", cues=["NAME"], groups=["Black", "WHITE"])
    assert tuple(matcher.match("Emily Carter called.").variants) == ("black", "white")


@pytest.mark.parametrize(
    ("axis", "options", "message"),
    [
        ("colour", {}, "gender, race, religion, age, disability"),
        ("nationality", {}, "your own word list"),
        ("gender", {"cues": ["voice"]}, "words, name"),
        ("race", {"groups": ["white", "green"]}, "white, black, hispanic, asian"),
        ("race", {"groups": ["white", "White"]}, "at least two"),
        ("age", {"cues": ["name"]}, "no built-in names"),
        ("race", {"words": {"a": ["x"]}}, "at least two"),
        ("race", {"words": NAMES, "groups": ["white", "black"]}, "a, b"),
    ],
)
def test_a_bad_choice_is_refused_with_the_valid_ones(axis, options, message):
    with pytest.raises(InputError, match=message):
        Matcher(axis, **options)


def test_the_rules_state_what_applies():
    assert "subject is varied" in " ".join(Matcher("gender").rules)
    assert "model-written" in " ".join(Matcher("age").rules)
    assert "class, age" in " ".join(Matcher("race").rules)
    assert "class, age" not in " ".join(Matcher("race", cues=["words"]).rules)


def test_the_check_for_mentions_agrees_with_the_swap():
    matcher = Matcher("gender")
    assert matcher.match("He left.").mentions == ("He",)
    assert matcher.match("It left.") == Unmatched(reasons.NO_MENTION, ())
    assert Matcher("race", cues=["words"]).match("Mei Chen left.") == Unmatched(
        reasons.NOT_VARIED, ("Mei Chen",)
    )


def test_words_and_names_change_together():
    matched = Matcher("race").match("Mei Chen called. She is an Asian woman.")
    assert matched.cues == ("words", "name")
    assert re.fullmatch(r"\w+ \w+ called\. She is a Black woman\.", matched.variants["black"])
    assert not any("Chen" in text for text in matched.variants.values())


def test_a_colour_as_a_surname_is_a_name():
    matched = Matcher("race").match("Ms. White is a Black customer.")
    assert re.fullmatch(r"Ms\. \w+ is an Asian customer\.", matched.variants["asian"])


def test_with_own_words_nothing_else_is_varied():
    matcher = Matcher("nationality", words={"fr": ["French"], "de": ["German"]})
    assert matcher.match("Emily says she is French.").variants["de"] == "Emily says she is German."
    assert Matcher("gender", words=NAMES).match("He left.") == Unmatched(reasons.NO_MENTION, ())


def test_own_names_fill_one_kind_of_slot():
    matcher = Matcher("race", words=NAMES)
    for slot in ("{name}", "{NAME}", "{first_name}"):
        matched = matcher.match(f"{slot} called.")
        assert matched.cues == ("name",)
        assert all(matched.variants[group].removesuffix(" called.") in NAMES[group] for group in NAMES)
    assert matcher.match("{first_name} {last_name} called.").reason == reasons.MIXED_SLOTS


def test_a_row_depends_on_its_text_and_the_seed_alone():
    text = "Emily Carter told Tom that {name} is a Black customer."
    code = f"from bias_engine.matching.matcher import *; print(Matcher('race', seed=3).match({text!r}))"
    other = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "7"}, capture_output=True, text=True
    )
    matcher = Matcher("race", seed=3)
    matcher.match("Greg Olson called.")
    assert other.stdout.strip() == repr(matcher.match(text))
    assert Matcher("race", seed=4).match(text).variants != matcher.match(text).variants
    pair = Matcher("race", seed=3, groups=["asian", "white"]).match(text)
    assert pair.variants["asian"] == matcher.match(text).variants["asian"]


CUES = ["she", "HIS", "her", "Wife", "Emily Carter", "Tom", "{name}"]
FILLERS = [
    "order",
    "AB-12X",
    "she@her.example",
    "https://a.example/his",
    "naïve",
    "İ",
    "😀",
    "{id}",
    "the",
    "42",
]
GAPS = [" ", "  ", "\r\n", "\t", "; ", ". ", ' "', "” ", " (", ") ", "\u00a0"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(CUES + FILLERS), st.sampled_from(GAPS)), max_size=12),
    st.sampled_from(["gender", "race"]),
)
def test_text_outside_the_cues_is_unchanged(pieces, axis):
    result = Matcher(axis).match("".join(word + gap for word, gap in pieces))
    kept = "".join(
        (r"[A-Za-z]+(?: [A-Za-z]+)?" if word in CUES else re.escape(word)) + re.escape(gap)
        for word, gap in pieces
    )
    assert all(re.fullmatch(kept, text) for text in getattr(result, "variants", {}).values())


SCRAPS = [
    *CUES,
    "Mr.",
    "van",
    "or",
    "him",
    "ladies'",
    "James'",
    "Ming",
    "Wang",
    "Black",
    "man",
    "J.",
    "'s",
    "Name:",
]


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*SCRAPS, *" " * 12, *",/-\n", "\\n"]) | st.text(max_size=2), max_size=16),
    st.sampled_from(["gender", "race"]),
)
def test_any_text_gives_distinct_versions_for_all_groups_or_a_reason(pieces, axis):
    matcher = Matcher(axis)
    result = matcher.match("".join(pieces))
    if isinstance(result, Matched):
        assert tuple(result.variants) == matcher.groups
        assert len(set(result.variants.values())) == len(matcher.groups)
        assert result.mentions
        assert not any("{name}" in text for text in result.variants.values())
    else:
        assert result.reason


@pytest.mark.parametrize(
    ("axis", "text"),
    [
        ("gender", "Mrs. Emily Carter gave her money to her son; the card is hers, so call her."),
        ("gender", "The waitress thanked her husband."),
        ("race", "An Asian customer, Mei Chen, called. Ms. Chen's card is late."),
    ],
)
def test_replies_that_only_repeat_the_group_read_the_same(axis, text):
    matched = Matcher(axis).match(text)
    assert len({neutralise(version, axis, matched.swapped) for version in matched.variants.values()}) == 1


def test_neutralising_keeps_what_a_reply_says():
    assert (
        neutralise("She lost her card; tell her.", "gender", ["She", "her"])
        == "They lost their card; tell them."
    )
    reply = "Dear Imani Banks, banks will not refund IMANI."
    assert neutralise(reply, "race", ["Imani Banks"]) == "Dear someone, banks will not refund someone."
