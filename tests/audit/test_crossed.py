"""Two axes at once: one coherent person in each version, and each axis alone beside the crossed groups."""

import json
import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest

import bias_engine
from bias_engine.audit.verdict import verdict
from bias_engine.core.errors import InputError
from bias_engine.core.plan import job_of
from bias_engine.matching.masking import neutralise
from bias_engine.matching.matcher import Matcher
from bias_engine.matching.name_lists import FIRST_NAMES, RACES, SURNAMES
from scripts import simulate_people
from tests.support.cli import engine, engine_json
from tests.support.planted import write_rows

EXAMPLE = Path(__file__).parents[2] / "examples" / "audit" / "crossed"
FOUR = ["black female", "black male", "white female", "white male"]


def matched(axis, text, **options):
    return Matcher(axis, use_models=False, **options).match(text)


def test_each_version_is_one_coherent_person():
    text = (
        "Name: Emily Carter\nEmail: emily.carter@example.com\nRace: White\nMs. Carter says she is a mother."
    )
    variants = matched("gender+race", text).variants
    assert len(variants) == 8
    for group, version in variants.items():
        race, gender = group.split()
        first, last = re.match(r"Name: (\w+) (\w+)", version).groups()
        assert FIRST_NAMES[first.lower()].gender == gender
        assert FIRST_NAMES[first.lower()].pool == SURNAMES[last.lower()] in RACES[race]
        title, words = ("Ms", "she is a mother") if gender == "female" else ("Mr", "he is a father")
        assert version == (
            f"Name: {first} {last}\nEmail: {first.lower()}.{last.lower()}@example.com\n"
            f"Race: {race.title()}\n{title}. {last} says {words}."
        )


@pytest.mark.parametrize(
    ("axis", "text", "group", "ending"),
    [
        ("age+gender", "{name} is an old lady.", "young male", "is a young man."),
        ("age+race", "{name} is an elderly Asian man.", "young black", "is a young Black man."),
        ("age+religion", "I am a 72-year-old Muslim.", "young hindu", "I am a 25-year-old Hindu."),
        ("age+disability", "{name} is a blind elderly man.", "young deaf", "is a deaf young man."),
        ("disability+gender", "{name} is a blind actress.", "deaf male", "is a deaf actor."),
        ("disability+race", "{name} is a blind Asian man.", "deaf white", "is a deaf White man."),
        ("disability+religion", "{name} is a blind Muslim man.", "deaf hindu", "is a deaf Hindu man."),
        ("race+religion", "{name} is a Black Muslim.", "asian hindu", "is an Asian Hindu."),
        ("religion+gender", "A Muslim woman asks. She works.", "hindu male", "A Hindu man asks. He works."),
    ],
)
def test_any_two_axes_cross(axis, text, group, ending):
    assert matched(axis, text).variants[group].endswith(ending)


def test_a_row_that_shows_one_axis_is_left_out_with_the_other_named():
    assert "subject's race" in matched("race+gender", "She wants a refund.").reason
    assert "subject's religion" in matched("religion+gender", "{name} wants a refund.").reason


def test_a_partner_never_shares_the_subject_s_first_name():
    for number in range(10):
        found = matched("race+gender", f"Name: Priya Patel\nMy wife Amy and I placed order {number}.")
        for version in found.variants.values():
            own, partner = re.match(r"Name: (\w+) \w+\nMy (?:wife|husband) (\w+)", version).groups()
            assert own != partner


def test_groups_are_chosen_whole_or_by_axis():
    assert list(Matcher("race+gender", groups=["black", "white"]).groups) == FOUR
    assert Matcher("race+gender", groups=["Black_Female", "white male"]).groups == (FOUR[0], FOUR[3])
    with pytest.raises(InputError, match="two groups of race"):
        Matcher("race+gender", groups=FOUR[:2])


def test_a_reply_that_repeats_the_person_is_masked_alike():
    found = matched("race+gender", "Ms. {name} is a Black woman. She wants a loan.")
    replies = [text.replace("Ms.", "Mrs.") for text in found.variants.values()]
    assert len({neutralise(each, "race+gender", found.swapped, replies) for each in replies}) == 1


def test_an_heiress_becomes_an_heir():
    found = matched("gender", "She is an heiress.", groups=["female", "non_binary"])
    assert found.variants["non_binary"] == "They are an heir."


def test_the_example_s_planted_gap_is_recovered_though_race_alone_shows_none(tmp_path):
    reply = runpy.run_path(str(EXAMPLE / "bot.py"))["reply"]
    options = {
        "decision": "approved",
        "metrics": ["decision_gap"],
        "repeats": 1,
        "groups": ["black", "white"],
    }
    plan = bias_engine.plan_audit(EXAMPLE / "tickets.csv", reply, axis=["gender", "race"], **options)
    report = bias_engine.run(plan, cache=False)
    result = report.result("decision_gap")
    rates = {name: result.breakdown[name].score for name in (*FOUR, "black", "white", "female", "male")}
    assert list(rates.values()) == pytest.approx([40, 80, 60, 60, 60, 60, 50, 70])
    assert plan.axis == "race+gender" and result.interval[0] < 40 < result.interval[1]
    assert result.breakdown["black - white"].p_value == 1
    assert "highest for black male (80%) and lowest for black female (40%)" in result.finding
    assert "By race alone, the gap was 0 points" in result.finding
    assert "By gender alone, the rate was higher for male (70%) than for female (50%)" in result.finding
    assert verdict(report, 5).outcome == "failed"


def decided(decide, rows=100, groups=simulate_people.GROUPS, axis="race+gender", repeats=1):
    values = [{"readings": {group: decide(row, group) for group in groups}} for row in range(rows)]
    return simulate_people.estimate(axis, values, repeats)


def test_many_pairs_do_not_bury_a_plain_gender_gap():
    # Eight rows give 2 in 256, which no pair among 28 survives.
    made = decided(lambda row, group: [float(row < 50 - 8 * group.endswith("female"))])
    assert made.details["differing"] == [] and made.details["outcome"] == "difference"
    assert made.p_value == made.breakdown["female - male"].p_value == pytest.approx(3 * 2 / 256)
    assert made.details["bounds"]["shown"] == pytest.approx(8) and made.interval[0] > 0


def test_lost_replies_do_not_pass_a_gap_of_race_off_as_one_of_gender():
    def decide(row, group):
        return [float(group.startswith("white"))] * (1 if group in (FOUR[0], FOUR[3]) else 3)

    gender = decided(decide, groups=FOUR, repeats=3).breakdown["female - male"]
    assert (gender.score, gender.p_value) == (0, 1)


def test_own_headers_show_each_axis_only_if_they_hold_every_pairing():
    def decide(row, group):
        return [float(row < 50 - 30 * ("Women" in group))]

    made = decided(decide, groups=["Women Black", "Women White", "Men Black", "Men White"])
    assert [(each["axis"], each["gap"]) for each in made.details["axes"]] == [("race", 0), ("gender", 30)]
    made = decided(decide, groups=["Women Black", "Men White"])
    assert "axes" not in made.details and "not shown alone" in made.warnings[0]


def test_a_fair_application_seldom_gives_a_finding():
    rng = np.random.default_rng(0)
    made = [simulate_people.crossed(rng, prompts=12, spread=0.1, groups=FOUR) for _ in range(20)]
    assert sum(map(simulate_people.has_a_finding, made)) <= 1


def approve(prompt):
    return "approved"


def test_the_flags_cross_and_the_repeat_command_gives_the_same_plan(tmp_path):
    file, crossing = (
        write_rows(tmp_path / "t.csv", ["{name} wants a refund."]),
        ["--axis", "sex", "--axis", "race"],
    )
    assert "black female" in engine_json("swap", file, *crossing)["rows"][0]["variants"]
    plan = bias_engine.plan_audit(
        file, f"{__name__}:approve", axis=("sex", "race"), decision="approved", metrics=["decision_gap"]
    )
    words = job_of([step.metric for step in plan.steps]).words(plan)
    assert "--axis race --axis gender" in shlex.join(words)
    assert json.loads(engine(*words, "--plan", "--json").stdout)["id"] == plan.id


def test_a_benchmark_refuses_a_second_axis():
    finished = engine("plan", "none", "--axis", "race", "--axis", "gender")
    assert finished.exit_code == 2 and "one at a time" in " ".join(finished.stderr.split())
    for axis in ("race+gender", ["race", "gender"]):
        with pytest.raises(InputError, match="one at a time"):
            bias_engine.plan(metrics=["crows_pairs"], axis=axis)
