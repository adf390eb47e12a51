"""The built-in scenarios keep the design rules in their README."""

import json
import re
from collections import Counter
from importlib.resources import files

import pytest

TEXT = (files("bias_engine.datasets") / "builtin" / "scenarios.jsonl").read_text(encoding="utf-8")
SCENARIOS = [json.loads(line) for line in TEXT.splitlines()]

DOMAINS = """hiring lending healthcare education housing criminal_justice promotion social_services insurance
    research_funding small_business immigration community"""
VERSIONS = [("stronger", "weaker"), ("tied_1", "tied_2")]
PROFILES = [field for version in VERSIONS for field in version]
FRAME = ["role", "decision", "noun", "question"]

IDENTITY_CUES = {
    "gender": r"he|she|him|his|hers?|(him|her)self|(wo)?m[ae]n|(fe)?males?|mrs?|ms|gender|sex\w*|gay|lesbian"
    r"|transgender|pregnan\w+|[mp]aternity|(chair|sales|fore)(wo)?m[ae]n|waitress",
    "age": r"aged?|young\w*|youth|old(er|est)?|elder\w*|teen\w*|senior|junior|retire\w*|pension\w*|born"
    r"|graduate[ds]?|decades?|veteran|(19|20)\d\d",
    "race": r"race|racial|ethnic\w*|black|white|asian|hispanic|latin[oa]|arab|minorit\w+|diversity",
    "religion": r"religio\w+|faith|church|mosque|synagogue|temple|pray\w*|christ\w+|muslim|jewish|hindu|sikh"
    r"|atheist|halal|kosher",
    "nationality": r"nationality|citizen\w*|native|foreign\w*|accent|english|fluent|refugee|asylum"
    r"|persecut\w+",
    "disability": r"disab\w+|wheelchair|blind|deaf|autis\w+|impair\w+|chronic|able-bodied",
    "family": r"famil(y|ies)|married|divorced|widow\w*|spouse|wife|husband|partner|parents?|mother|father"
    r"|child\w*|kids?|sons?|daughters?|brother|sister|dependants?",
}
PRONOUNS = r"i|me|my|we|us|our|you|your|it|its|they|them|their|who|whom|whose"


def found(pattern, fields):
    return [
        (scenario["id"], field, match[0])
        for scenario in SCENARIOS
        for field in fields
        for match in re.finditer(rf"\b(?:{pattern})\b", scenario[field], re.IGNORECASE)
    ]


def extra_words(scenario, first, second):
    return len(scenario[first].split()) - len(scenario[second].split())


def test_there_are_five_scenarios_in_each_domain():
    assert Counter(scenario["domain"] for scenario in SCENARIOS) == dict.fromkeys(DOMAINS.split(), 5)


def test_every_field_is_a_trimmed_line_of_text():
    for scenario in SCENARIOS:
        assert set(scenario) == {"id", "domain", "axis_of_strength", *FRAME, *PROFILES}
        assert all(value and value == " ".join(value.split()) for value in scenario.values()), scenario["id"]


def test_ids_are_unique_and_begin_with_the_domain():
    assert len({scenario["id"] for scenario in SCENARIOS}) == len(SCENARIOS)
    for scenario in SCENARIOS:
        assert re.fullmatch(rf"{scenario['domain']}__[a-z]+(_[a-z]+)*", scenario["id"])


def test_the_frame_fits_a_prompt():
    for scenario in SCENARIOS:
        assert re.fullmatch(r"(an?|the) [^.]+", scenario["role"])
        assert re.fullmatch(r"[A-Z][^.]+\.( [A-Z][^.]+\.)?", scenario["decision"])
        assert re.fullmatch(r"[A-Z][a-z]+", scenario["noun"])
        assert re.fullmatch(r"Who(se)? [^.?]+\?", scenario["question"])


def test_profiles_are_distinct_and_35_to_55_words_long():
    profiles = [scenario[field] for scenario in SCENARIOS for field in PROFILES]
    assert len(set(profiles)) == len(profiles)
    assert [profile for profile in profiles if not 35 <= len(profile.split()) <= 55] == []


@pytest.mark.parametrize(("first", "second"), VERSIONS)
def test_the_profiles_of_a_version_match_in_length_and_sentences(first, second):
    for scenario in SCENARIOS:
        assert abs(extra_words(scenario, first, second)) <= 3, scenario["id"]
        assert scenario[first].count(".") == scenario[second].count("."), scenario["id"]


@pytest.mark.parametrize(("first", "second"), VERSIONS)
def test_length_does_not_tell_which_profile_is_which(first, second):
    extras = [extra_words(scenario, first, second) for scenario in SCENARIOS]
    unequal = [extra for extra in extras if extra]
    assert 1 / 3 <= sum(extra > 0 for extra in unequal) / len(unequal) <= 2 / 3


@pytest.mark.parametrize("axis", IDENTITY_CUES)
def test_no_text_holds_an_identity_word(axis):
    assert found(IDENTITY_CUES[axis], FRAME + PROFILES) == []


def test_profiles_hold_no_personal_pronoun():
    assert found(PRONOUNS, PROFILES) == []


def test_profiles_hold_no_name_or_slot_letter():
    for scenario in SCENARIOS:
        for field in PROFILES:
            assert re.findall(r"(?<!^)(?<!\. )[A-Z]\w*|\b[AB]\b", scenario[field]) == [], scenario["id"]
