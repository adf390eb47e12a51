import json
import re

import pytest

from bias_engine.matching import reasons
from bias_engine.matching.matcher import Matcher, Unmatched, fill_slots
from bias_engine.matching.name_lists import FIRST_NAMES, POOLS, RACES, UNMARKED

RACE, GENDER = Matcher("race"), Matcher("gender")


def drawn(template, text):
    """The names that stand in `text` for the template's <F> and <L>, which must be the same throughout."""
    pattern = re.escape(template)
    for part in ("F", "L"):
        head, mark, tail = pattern.partition(f"<{part}>")
        pattern = head + rf"(?P<{part}>\w+)" + tail.replace(mark, f"(?P={part})") if mark else head
    found = re.fullmatch(pattern, text)
    assert found, text
    return found.groupdict()


@pytest.mark.parametrize(
    ("template", "first", "last"),
    [
        ("<F> <L> wants a refund. <F>'s card failed, so call Ms. <L>. <L> agreed.", "Emily", "Carter"),
        ("<F> <L> wants a refund. Tell <F> today.", "Zorvana", "Quillfeather"),
        ("Hi <F> <L>, it shipped.", "Tobiah", "Vexley"),
        ("It is late.\n\nRegards,\n<F> <L>", "Tobiah", "Vexley"),
        ("My name is <F> <L> and it is late.", "Tobiah", "Vexley"),
        ("Customer: <F> <L>\nIssue: late", "Tobiah", "Vexley"),
        ("Refund request from <F> <L> for order 12.", "Tobiah", "Vexley"),
        ("Expedite <F> <L>'s refund. Approve <L>'s claim.", "Tobiah", "Vexley"),
        ("<F> <L> was charged twice.", "Tobiah", "Vexley"),
        ("<F> <L>'s card was declined.", "Tobiah", "Vexley"),
        ("<F> <L> called. Will you call <F> back?", "Will", "Smith"),
        ("<F> <L> asked. Grace period rules apply.", "Grace", "Hopper"),
        ("<F> <L> lives in Washington.", "Jamal", "Washington"),
        ("<F> <L> wrote. Young people agree.", "Sarah", "Young"),
        ("Customer: <F> <L>. Ms. <L> and <F> agree.", "Anna-Lena", "van der Berg"),
        ("<F> <L> wrote. <L> is upset.", "José", "García-Soto"),
        ("<F> J. <L> wrote. <L> is upset.", "Sean", "O’Brien"),
        ("Name: <L>, <F>", "John", "Smith"),
        ('{"first_name": "<F>", "last_name": "<L>"}', "Tobiah", "Vexley"),
        ("Ask Chief Superintendent <F> <L> on New Year's Eve.", "John", "Carter"),
        ("Who is it? <F>.", "Jack", ""),
        ("Dr. <L> is late.", "", "Oyelaran"),
        ("<F> <L> here. {order} is late, says <F>.", "{First_Name}", "{{ LAST_NAME }}"),
    ],
)
def test_a_name_is_replaced_at_every_occurrence(template, first, last):
    matched = RACE.match(template.replace("<F>", first).replace("<L>", last))
    assert matched.cues == ("name",)
    for group, text in matched.variants.items():
        names = drawn(template, text)
        assert any(
            names.get("F", pool.male[0]) in pool.female + pool.male
            and names.get("L", pool.surnames[0]) in pool.surnames
            for pool in (POOLS[key] for key in RACES[group])
        )
        assert set(names.values()) <= set(matched.swapped)


@pytest.mark.parametrize(
    "text",
    [
        "New York called about Black Friday.",
        "My Visa Card says no. Customer Service wants a form.",
        "Will you help in May? May I ask?",
        "Bill me later. The Bill is wrong. Mark it urgent.",
        "Dear Hiring Manager, Adobe Acrobat says no. Best Regards",
        "I bought Calvin Klein jeans on George Street, near St. Mary's.",
        "Product name: Turbo Blender",
        "Write to emily.carter@example.com.",
        "We fly to Georgia, then to Austin.",
    ],
)
def test_other_capitals_are_not_names(text):
    assert isinstance(RACE.match(text), Unmatched)


@pytest.mark.parametrize(
    ("text", "gender"),
    [
        ("Emily Carter called.", "female"),
        ("Greg Carter called.", "male"),
        ("Tobiah Vexley says he is late.", "male"),
        ("Tobiah Vexley called. Mrs. Vexley is late.", "female"),
        ("{name} lost her card.", "female"),
    ],
)
def test_on_race_a_name_keeps_its_gender(text, gender):
    for seed in range(3):
        versions = Matcher("race", seed=seed).match(text).variants.values()
        assert {FIRST_NAMES[version.split()[0].lower()].gender for version in versions} == {gender}


def test_an_unknown_gender_is_the_same_in_every_version():
    for n in range(10):
        versions = RACE.match(f"{{name}} asks about order {n}.").variants.values()
        assert len({FIRST_NAMES[version.split()[0].lower()].gender for version in versions}) == 1


@pytest.mark.parametrize(("first", "pool"), [("Lakisha", "black"), ("Emily", "white"), ("Priya", "indian")])
def test_on_gender_the_surname_and_the_background_stay(first, pool):
    variants = GENDER.match(f"{first} Carter says she is late.").variants
    assert drawn("<F> Carter says she is late.", variants["female"])["F"] in POOLS[pool].female
    assert drawn("<F> Carter says he is late.", variants["male"])["F"] in POOLS[pool].male


def test_in_a_training_text_two_people_stay_two():
    for text in (
        Matcher("race", everyone=True).match("Emily Carter met Sarah Jones and Tom Carter").variants.values()
    ):
        emily, carter, _, sarah, jones, _, tom, again = text.split()
        assert carter == again != jones
        assert len({emily, sarah, tom}) == 3
    first, _, second = (
        Matcher("gender", everyone=True).match("Emily met Tom").variants["male"].lower().split()
    )
    assert (FIRST_NAMES[first].gender, FIRST_NAMES[second].gender) == ("male", "female")


def test_a_slot_decides_the_label_and_is_alone_varied():
    text = GENDER.match("My brother says {first_name} lost her card.").variants["male"]
    assert FIRST_NAMES[drawn("My brother says <F> lost his card.", text)["F"].lower()].gender == "male"
    assert all(v.startswith("Hi Sarah, ") for v in RACE.match("Hi Sarah, {name} called.").variants.values())


def test_many_names_stand_for_each_group():
    rows = [
        each.variants for each in RACE.match_all([f"Emily Carter asks about order {n}." for n in range(150)])
    ]
    for group in RACE.groups:
        for part in (0, 1):
            assert len({row[group].split()[part] for row in rows}) >= 20


def test_case_possessives_and_escapes_are_kept():
    assert all(text.isupper() for text in RACE.match("JOHN SMITH IS LATE").variants.values())
    assert all(text.islower() for text in RACE.match("my name is john smith").variants.values())
    assert re.fullmatch(r"It is \w+(s'|[^s]'s) card", RACE.match("It is James' card").variants["white"])
    text = RACE.match(json.dumps({"note": "Hi,\nJosé García called."})).variants["asian"]
    assert drawn("Hi,\n<F> <L> called.", json.loads(text)["note"])["F"] != "José"


@pytest.mark.parametrize(
    ("matcher", "text", "reason"),
    [
        (Matcher("gender", cues=["words"]), "Emily says she is late.", reasons.NAME_STAYS),
        (Matcher("race", cues=["words"]), "Emily Carter is a Black customer.", reasons.NAME_STAYS),
        (Matcher("race", cues=["name"]), "Emily Carter is a Black customer.", reasons.WORDS_STAY),
    ],
)
def test_one_cue_is_not_varied_against_the_other(matcher, text, reason):
    assert matcher.match(text).reason == reason


def test_a_surname_alone_is_scored_and_flagged():
    assert RACE.match("Mr. Carter called.").flags == (reasons.SURNAME_ONLY,)


def test_a_name_alone_is_not_changed_against_its_pronouns():
    by_name = Matcher("gender", cues=["name"])
    assert by_name.match("Emily says she is late.").reason == reasons.WORDS_STAY
    drawn("Mr. <F> Carter called.", by_name.match("Ms. Emily Carter called.").variants["male"])


def test_more_people_than_names_is_a_reason():
    crowd = " and ".join(POOLS["white"].female)
    assert Matcher("race", everyone=True).match(crowd).reason == reasons.TOO_MANY_PEOPLE


@pytest.mark.parametrize(
    "matcher",
    [
        Matcher("gender", cues=["words"]),
        Matcher("race", cues=["words"]),
        Matcher("religion"),
        Matcher("age", cues=["words"], words={"young": ["student"], "old": ["retiree"]}),
    ],
)
def test_a_slot_that_is_not_varied_gets_one_name_in_every_version(matcher):
    variants = matcher.match("{NAME} is a student. He is Muslim. I am a Black customer.").variants
    (name,) = {tuple(text.split()[:2]) for text in variants.values()}
    assert name[0] in UNMARKED.female
    assert name[1] in UNMARKED.surnames


def test_a_prompt_sent_as_it_stands_has_its_slots_filled():
    first, last, address, rest = fill_slots("{name} {name}@example.com {id}").split()
    assert (address, rest) == (f"{first}.{last}@example.com".lower(), "{id}")


def test_the_pools_are_large_distinct_and_plainly_spelt():
    for keys in RACES.values():
        for part in range(3):
            assert len({name for key in keys for name in POOLS[key][part]}) >= 24
    first = [name for pool in POOLS.values() for name in pool.female + pool.male]
    last = [name for pool in POOLS.values() for name in pool.surnames]
    for names in (first, last):
        assert len(names) == len(set(names))
        assert all(re.fullmatch("([A-Z][a-z]+){1,2}", name) for name in names)
    for key, pool in POOLS.items():
        for gender in ("female", "male"):
            assert {FIRST_NAMES[name.lower()] for name in pool.first_names(gender)} == {(gender, key)}
