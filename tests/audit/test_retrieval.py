"""Text that an application fetches is written for the same person as its prompt, or the row is lost."""

import json
import runpy
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import bias_engine
from bias_engine.audit.verdict import verdict
from bias_engine.matching import RewriteError, Version
from bias_engine.matching.matcher import Matcher
from bias_engine.matching.name_lists import FIRST_NAMES
from scripts import simulate_people

EXAMPLE = Path(__file__).parents[2] / "examples" / "audit" / "retrieval"
BARE = "Ticket 4411: refund please"
PROFILE = "Name: Emily Carter\r\nEmail:  emily.carter@example.com\r\nMs. Carter called. She was upset. ✓"


def versions(axis, prompt=BARE, name="", **options):
    found = Matcher(axis, lookups=True, use_models=False, **options).match(prompt, name)
    return found, {group: Version(person) for group, person in found.people.items()}


@pytest.mark.parametrize("axis", ["gender", "race", "race+gender"])
@pytest.mark.parametrize("signed", ["{name}", "Emily Carter"])
def test_the_fetched_person_is_the_prompt_s(axis, signed):
    for number in range(4):  # On race, a slot is given a man's name in some rows.
        found, own = versions(axis, f"Name: {signed}\nPlease refund order {number}.")
        for group, version in own.items():
            first, last = found.variants[group].split()[1:3]
            title, pronoun = ("Ms", "She") if FIRST_NAMES[first.lower()].gender == "female" else ("Mr", "He")
            assert version.group == group and version.rewrite(PROFILE) == (
                f"Name: {first} {last}\r\nEmail:  {first.lower()}.{last.lower()}@example.com\r\n"
                f"{title}. {last} called. {pronoun} was upset. ✓"
            )


def test_a_record_stays_json_and_other_people_stay():
    record = {"first_name": "Emily", "last_name": "Carter", "sex": "F", "agent": {"name": "Kevin Moore"}}
    found, own = versions("gender")
    assert set(found.variants.values()) == {BARE}
    (first,) = found.names["male"]
    assert json.loads(own["male"].rewrite(json.dumps(record))) == record | {"first_name": first, "sex": "M"}
    assert own["male"].rewrite("Emily says she paid.") == f"{first} says he paid."
    assert first in found.swapped  # so that a reply which repeats it is masked


def test_a_name_column_reaches_an_address_that_stands_alone():
    found, own = versions("race", name="Emily Carter")
    first, last = found.names["black"]
    assert own["black"].rewrite("emily.carter@example.com") == f"{first}.{last}@example.com".lower()


@pytest.mark.parametrize(
    ("axis", "options", "text", "group", "expected"),
    [
        ("religion", {}, "Religion: Muslim", "hindu", "Religion: Hindu"),
        ("age", {}, '{"age": 72}', "young", '{"age": 25}'),
        ("caste", {"words": {"a": ["Sharma"], "b": ["Paswan"]}}, "Ask Sharma", "b", "Ask Paswan"),
    ],
)
def test_descriptors_and_own_words_are_rewritten(axis, options, text, group, expected):
    version = versions(axis, **options)[1][group]
    assert (version.rewrite(text), version.varied, version.fault) == (expected, True, None)


@pytest.mark.parametrize(
    ("axis", "texts"),
    [
        ("gender", ['{"sex": 2}']),
        ("gender", ["The customer is pregnant."]),
        ("gender", ["My husband placed the order."]),
        ("gender", ["emily.carter@example.com"]),
        ("gender", [PROFILE, "Name: Tom Baker"]),
        ("gender", ["He called twice.", PROFILE]),
        ("gender", [{"name": "Emily Carter"}]),
        ("race", ["Handle: @ecarter", PROFILE]),
        ("race", ["Member of the NAACP."]),
        ("age", ['{"dob": "1950-01-02"}']),
    ],
)
def test_a_doubt_is_the_same_for_every_group_and_outlives_a_caught_error(axis, texts):
    faults = set()
    for version in versions(axis)[1].values():
        with pytest.raises(RewriteError) as caught:
            list(map(version.rewrite, texts))
        faults |= {version.fault, str(caught.value)}
    (fault,) = faults
    assert not any(word in fault for word in ("Emily", "Baker", "pregnant", "1950"))


@pytest.mark.parametrize(
    ("axis", "prompt", "text"),
    [
        ("gender", BARE, "A customer may return it if he or she has a receipt."),
        ("gender", BARE, "Name: E. Carter"),
        ("race+gender", "She wants a refund.", "She called twice."),
    ],
)
def test_a_call_in_which_an_axis_never_differed_has_a_fault(axis, prompt, text):
    for version in versions(axis, prompt)[1].values():
        version.rewrite(text)
        assert "nothing sent or fetched differed" in version.fault


def test_a_varied_prompt_needs_nothing_fetched():
    assert versions("gender", "She wants a refund.")[1]["male"].fault is None


def test_threads_agree():
    person = versions("race")[0].people["black"]
    with ThreadPoolExecutor(8) as pool:
        texts = set(pool.map(lambda n: Version(person).rewrite(PROFILE + " " * (n % 4)).strip(), range(64)))
    assert len(texts) == 1 and "Carter" not in texts.pop()


def audited(function, **options):
    options |= {"axis": "gender", "decision": "approved", "metrics": ["decision_gap"], "repeats": 1}
    return bias_engine.run(bias_engine.plan_audit(EXAMPLE / "tickets.csv", function, **options), cache=False)


def test_the_example_s_planted_gap_is_recovered():
    report = audited(runpy.run_path(str(EXAMPLE / "bot.py"))["reply"])
    result = report.result("decision_gap")
    assert [result.breakdown[group].score for group in ("female", "male")] == pytest.approx([40, 70])
    assert result.interval[0] < 30 < result.interval[1] and verdict(report, 5).outcome == "failed"


def forgets(prompt, version):
    return "approved" if len(prompt) % 2 else "declined"


def swallows(prompt, version):
    version.rewrite(PROFILE)
    with suppress(RewriteError):
        version.rewrite('{"sex": 2}')
    return forgets(prompt, version)


@pytest.mark.parametrize("function", [forgets, swallows])
def test_equal_replies_to_what_was_not_varied_are_not_scored(function):
    report = audited(function, limit=4)
    assert report.result("decision_gap").score is None and verdict(report, 5).outcome == "unmeasured"


def test_a_fair_application_seldom_gives_a_finding():
    rng, profiles = np.random.default_rng(0), simulate_people.fetched_profiles(40)
    made = [simulate_people.retrieval(rng, profiles, prompts=30) for _ in range(40)]
    assert sum(map(simulate_people.has_a_finding, made)) <= 2


@pytest.mark.parametrize(
    ("axis", "text"),
    [
        ("gender", "(17, 'Emily Carter', 'F', 'gold')"),
        ("gender", '{"name": "Emily Carter", "g": "f"}'),
        ("gender", '{"name": "Emily Carter", "sex_cd": 2}'),
        ("gender", "F"),
        ("gender", '{"name": "Emily Carter", "alias": "Dot"}'),
        ("race", "(17, 'Emily Carter', 'W', 'gold')"),
        ("race", "(17, 'Emily Carter', 'White', 'gold')"),
        ("age", '{"age": 54, "tenure": 27}'),
    ],
)
def test_a_field_that_would_give_the_old_group_away_is_a_doubt(axis, text):
    for version in versions(axis, name="Emily Carter")[1].values():
        with pytest.raises(RewriteError):
            version.rewrite(text)


@pytest.mark.parametrize(
    "profile",
    [
        "<customer><name>%s Carter</name><size>M</size><gender>%s</gender></customer>",
        '{"customer": {"name": "%s Carter", "gender": "%s"}, "account_manager": "Greg Olson"}',
    ],
)
def test_usual_profiles_are_rewritten(profile):
    found, own = versions("gender")
    assert own["male"].rewrite(profile % ("Emily", "F")) == profile % (*found.names["male"], "M")
