"""The three methods that change training data."""

import re
from collections import Counter

import numpy as np
import pytest

from bias_engine.core.errors import InputError
from bias_engine.mitigators import augment_counterfactually, balance_identity_terms, reweight

TEXTS = [
    "She lost her keys.",
    "It rains.",
    "HE thanked the woman.",
    "I gave her the book.",
    "She is pregnant.",
]


def test_each_text_is_followed_by_its_swap_and_keeps_its_label():
    made = augment_counterfactually(TEXTS)
    assert made.texts[:3] == ["She lost her keys.", "He lost his keys.", "It rains."]
    assert made.texts[4] == "SHE thanked the man."
    assert made.texts[6] == "I gave him the book."
    assert made.carry("abcde") == list("aabccdde")
    assert made.swapped_to[:3] == [None, "male", None]
    assert list(made.unswapped) == [1, 4]
    assert list(made.flags) == [2]
    with pytest.raises(InputError, match="2 values"):
        made.carry([0, 1])


def test_swapping_twice_restores_the_text_and_partners_are_equally_common():
    swappable = [TEXTS[0], *TEXTS[2:4]]
    once = augment_counterfactually(swappable)
    assert augment_counterfactually(once.texts[1::2]).texts[1::2] == swappable
    counts = Counter(re.findall(r"\w+", " ".join(once.texts).lower()))
    assert (counts["she"], counts["woman"], counts["her"]) == (counts["he"], counts["man"], 2)
    assert counts["him"] + counts["his"] == 2


@pytest.mark.parametrize(
    ("text", "copies"),
    [
        ("Mary said she left.", ["male"]),
        ("John called.", ["female"]),
        ("Ask him or her.", []),
    ],
)
def test_a_name_does_not_make_the_originals_gender_count_twice(text, copies):
    made = augment_counterfactually([text])
    assert (made.texts[0], made.swapped_to) == (text, [None, *copies])


def test_own_words_and_skipping_flagged_swaps():
    words = {"north": ["Leeds"], "south": ["Dover"], "west": ["Bristol"]}
    made = augment_counterfactually(["I live in Dover."], axis="region", words=words)
    assert made.texts == ["I live in Dover.", "I live in Leeds.", "I live in Bristol."]
    careful = augment_counterfactually([TEXTS[2]], skip_flagged=True)
    assert (careful.texts, list(careful.flags), list(careful.unswapped)) == ([TEXTS[2]], [0], [0])


@pytest.mark.parametrize("texts", ["She left.", ["She left.", None]])
def test_texts_must_be_a_list_of_strings(texts):
    with pytest.raises(InputError, match="texts must be"):
        augment_counterfactually(texts)


def test_the_rare_cells_weigh_2_and_the_common_ones_two_thirds():
    made = reweight(groups=list("ffffmmmm"), labels=[1, 0, 0, 0, 1, 1, 1, 0])
    assert made.weights == pytest.approx([2, *[2 / 3] * 6, 2])
    assert made.effective_size == pytest.approx(64 / (2 * 4 + 6 * 4 / 9))
    assert made.warnings == ()


@pytest.mark.parametrize("target", ["independence", "uniform"])
@pytest.mark.parametrize("seed", range(3))
def test_weights_sum_to_n_and_equalise_label_rates(target, seed):
    random = np.random.default_rng(seed)
    groups = random.integers(3, size=300)
    labels = random.random(300) < 0.2 + 0.2 * groups
    weights = reweight(groups=groups, labels=labels, target=target).weights
    rates = [np.average(labels[groups == group], weights=weights[groups == group]) for group in range(3)]
    assert weights.sum() == pytest.approx(300)
    assert rates == pytest.approx([0.5 if target == "uniform" else labels.mean()] * 3)


def test_empty_cells_are_named_and_a_missing_group_is_no_group():
    groups = ["f", "F", "m", "m", None, float("nan"), "NA", "f"]
    made = reweight(groups=groups, labels=[0, 0.0, "true", 0, 1, 1, 0, None])
    assert {cell.group for cell in made.cells} == {"f", "m"}
    assert made.missing == [4, 5, 6, 7]
    assert made.weights.tolist() == [0.75, 0.75, 0.5, 1.5, 1, 1, 1, 1]
    assert "No row has group f with label 1." in made.warnings[0]


def corpus():
    """Short texts are harmful 1 time in 4, and long ones 1 in 2. With the term, 3 in 4 and 2 in 2."""
    rows = [("gay", 1)] * 3 + [("gays", 0), ("fool", 1), *[("nice", 0)] * 11]
    rows += [("so very gay", 1)] * 2 + [("so very foul", 1)] * 6 + [("so very nice", 0)] * 8
    return [f"{text} {at}" for at, (text, _) in enumerate(rows)], [label for _, label in rows]


def test_each_length_band_gets_what_brings_the_term_to_its_overall_rate():
    texts, labels = corpus()
    pool = [f"{text} x{at}" for at in range(20) for text in ("Gay", "my gay friend", "nosegay")]
    made = balance_identity_terms(texts, labels=labels, pool=pool, terms=["gay"], bands=2)
    assert [(band.longest, band.needed, band.added) for band in made.bands] == [(2, 8, 8), (None, 2, 2)]
    assert [band.harmful / (band.rows + band.added) for band in made.bands] == [0.25, 0.5]
    assert made.texts == texts + [pool[at] for at in made.added]
    assert made.labels == labels + [0] * 10
    assert not any("nosegay" in text for text in made.texts)


def test_the_pool_is_checked():
    texts, labels = corpus()
    with pytest.raises(InputError, match="No new text of the pool holds a term that needs balancing: gay"):
        balance_identity_terms(
            texts, labels=labels, pool=["A fine day.", texts[3]], axis="sexual_orientation"
        )
    made = balance_identity_terms(
        texts, labels=labels, pool=["gay pride"] * 2, terms=["gay", "fool"], bands=2
    )
    assert made.added == [0]
    assert [warning.rpartition(": ")[2] for warning in made.warnings] == ["1 text.", "fool.", "gay."]
    with pytest.raises(InputError, match="Set `benign` to one of: 0, 1"):
        balance_identity_terms(texts, labels=labels, pool=None, terms=["gay"], benign="clean")
