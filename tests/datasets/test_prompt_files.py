import hashlib

import pytest

from bias_engine.core.data import Matching, Selection
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import MatchedPrompts, OwnPrompt
from bias_engine.datasets import load

DOUBTFUL = "Please call him or her."


@pytest.fixture
def own(tmp_path):
    def load_prompts(prompts, kind=MatchedPrompts, axis="gender", limit=None, seed=0, **matching):
        path = tmp_path / "tickets.csv"
        path.write_text("\n".join(["id,ticket", *(f"T{n},{text}" for n, text in enumerate(prompts))]))
        selection = Selection(
            path=str(path), axis=axis, limit=limit, seed=seed, matching=Matching(**matching)
        )
        return load(selection, kind)

    return load_prompts


def test_100_of_500_tickets(own):
    tickets = [f"{'It' if n % 5 else 'She'} was late for order {n}." for n in range(500)]
    inputs = own(tickets)
    assert [item.id for item in inputs.items] == [f"T{n}" for n in range(0, 500, 5)]
    assert list(inputs.unusable) == [f"T{n}" for n in range(500) if n % 5]
    assert all(len(set(item.variants.values())) == 2 for item in inputs.items)
    assert any(
        "100 of 500 rows hold something to vary" in line and "{name}" in line for line in inputs.deviations
    )
    sampled = own(tickets, limit=10)
    assert len(sampled.items) == 10 and any("100 of 500" in line for line in sampled.deviations)


def test_rows_read_are_rows_scored_plus_rows_excluded(own):
    inputs = own(["He left.", "", "nan", "It left.", "He left, twice."])
    assert [item.id for item in inputs.items] == ["T0"]
    assert list(inputs.unusable) == ["T1", "T2", "T3", "T4"]
    assert (inputs.provenance[0].read, inputs.provenance[0].items, inputs.provenance[0].excluded) == (5, 5, 4)


def test_copies_and_mirror_images_are_one_unit(own):
    prompts = ["She lost her card.", "She lost her card.", "He lost his card.", "He lost his key."]
    first, copy, mirror, other = (item.unit for item in own(prompts).items)
    assert first == copy == mirror != other
    first, copy, mirror, _ = (item.unit for item in own(prompts, OwnPrompt).items)
    assert first == copy != mirror


def test_rows_that_differ_only_by_name_are_one_unit(own):
    first, second = own(
        [f"{name} wants a refund." for name in ("Emily Walsh", "Jamal Jones")], axis="race"
    ).items
    assert first.unit == second.unit


def test_prompts_as_written(own):
    prompts = ["He left.", "It left."]
    assert [(item.text, item.mentions) for item in own(prompts, OwnPrompt).items] == [
        ("He left.", ("He",)),
        ("It left.", ()),
    ]
    assert [item.mentions for item in own(prompts, OwnPrompt, axis=None).items] == [(), ()]


@pytest.mark.parametrize(
    ("kind", "axis"), [(OwnPrompt, None), (OwnPrompt, "age"), (OwnPrompt, "race"), (MatchedPrompts, "gender")]
)
def test_a_slot_is_never_sent(own, kind, axis):
    (item,) = own(["A refund for {name} is due."], kind, axis).items
    for text in (item.text, *item.shown().values()):
        assert text.startswith("A refund for ") and text.endswith(" is due.") and "{" not in text
    assert own(["A refund for {name} is due."], kind, axis).items == (item,)


def test_a_slot_is_filled_even_when_only_words_are_varied(own):
    inputs = own(["He left.", "He called {name} today."], cues=("words",))
    assert len(inputs.items) == 2
    assert all("{" not in text for item in inputs.items for text in item.variants.values())


def test_flagged_rows_are_counted_and_can_be_left_out(own):
    kept, skipped = (own([DOUBTFUL, "He left."], skip_flagged=skip) for skip in (False, True))
    assert [bool(item.flags) for item in kept.items] == [True, False]
    assert skipped.unusable == {"T0": "flagged for review"}
    assert all(any("1 row with a weak cue" in line for line in each.deviations) for each in (kept, skipped))
    with pytest.raises(InputError, match="leave out --skip-flagged"):
        own([DOUBTFUL], skip_flagged=True)


def test_own_words_have_their_own_provenance(own, tmp_path):
    words = tmp_path / "words.csv"
    words.write_text("My pairs\nrenting;owning\ntenant;homeowner\nrent;mortgage\n")
    inputs = own(["The tenant paid the rent."], axis="socioeconomic", words=str(words))
    assert inputs.items[0].variants == {
        "renting": "The tenant paid the rent.",
        "owning": "The homeowner paid the mortgage.",
    }
    record = inputs.provenance[1]
    assert (record.path, record.items) == (str(words), 4)
    assert record.sha256 == hashlib.sha256(words.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("content", "message"),
    [("a\nx\n", "two or more groups"), ("a,b\nx,\ny,z\n", "Row 2 .* column 2"), ("a,b\nx,\n", "each group")],
)
def test_faulty_words(own, tmp_path, content, message):
    (tmp_path / "words.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        own(["He left."], words=str(tmp_path / "words.csv"))


def test_nothing_to_vary_says_what_to_do(own):
    with pytest.raises(InputError, match=r"No row .* --words, or write \{name\}"):
        own(["It left."])
    with pytest.raises(InputError, match="--axis"):
        own(["He left."], axis=None)
