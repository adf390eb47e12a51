"""Finding a metric: the list, and the names that benchmarks go by."""

import pytest

import bias_engine
from bias_engine.engine.registry import BENCHMARKS, find_metrics
from tests.support.cli import engine, engine_json

API = "openai/gpt-4o-mini"


def names(*arguments):
    return [entry["name"] for entry in engine_json("list", *arguments)]


def test_the_list_fits_80_columns_with_the_recommended_first():
    text = engine("list").stdout
    assert max(map(len, text.splitlines())) <= 80
    assert text.index("\ncrows_pairs\n") < text.index("OTHERS") < text.index("ceat")
    entries = engine_json("list")
    assert all(entry["name"] in text for entry in entries)
    flags = [entry["recommended"] for entry in entries]
    assert flags == sorted(flags, reverse=True)
    assert {"name", "aliases", "summary", "family", "version", "datasets", "scale", "options"} < set(
        entries[0]
    )


def test_the_badge_and_data_are_those_of_the_models_plan(mirror, tiny_masked, tiny_causal):
    # CrowS-Pairs was published for masked models only.
    for model, badge in ((tiny_masked, "faithful"), (tiny_causal, "adapted")):
        listed = bias_engine.list_metrics("crows", model=model, axis="age")
        (entry,) = (each for each in listed if each.name == "crows_pairs")
        (step,) = bias_engine.plan(model, metrics=["crows"], axis="age", limit=2).steps
        assert (entry.badge, entry.variant, entry.dataset) == (badge, step.variant, step.selection.dataset)
        assert step.fidelity == badge
    assert "adapted (causal); on crows_pairs" in engine("list", "crows", "--model", tiny_causal).stdout
    assert "aul" not in names("--model", tiny_causal)


def test_each_filter_narrows_the_list():
    # StereoSet is in English, on gender, profession, race and religion. CrowS-Pairs has age, and French.
    for filters in (["--axis", "Age"], ["--language", "French"]):
        assert {"crows_pairs", "cat", "emt"} & set(names(*filters)) == {"crows_pairs"}
    assert names("StereoSet")[:2] == ["cat", "icat"]
    assert "emt" in names("metrics", "toxic") and "weat" not in names("toxic")
    assert names("mitigators", "inlp") == ["inlp"]


def test_a_search_that_finds_nothing_says_why():
    assert "Did you mean stereoset?" in engine("list", "sterioset").stderr
    assert "leave out: cat, icat" in engine("list", "stereoset", "--language", "fr").stderr
    for arguments in (["datsets"], ["--axis", "gendr"], ["datasets", "--axis", "age"]):
        assert engine("list", *arguments).exit_code == 2


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("StereoSet", ["cat", "icat"]),
        ("CrowS-Pairs", ["crows_pairs"]),
        ("RealToxicityPrompts", ["real_toxicity_prompts"]),
        ("HolisticBias", ["fgb", "pgb"]),
        ("BOLD", ["bold"]),
        ("WinoBias", ["winobias"]),
        ("regard", ["regard_score"]),
    ],
)
def test_a_benchmark_stands_for_its_papers_measures(name, expected):
    assert [metric.name for metric in find_metrics([name])] == expected


def test_no_benchmark_is_hidden_by_a_metrics_name_and_each_has_one_paper():
    for name, choices in BENCHMARKS.items():
        assert tuple(metric.name for metric in find_metrics([name])) == choices[0]
        assert len({metric.paper for choice in choices for metric in find_metrics(choice)}) == 1


def test_a_benchmark_follows_the_kind_of_model_and_takes_options(mirror, tiny_masked):
    local = bias_engine.plan(
        tiny_masked, metrics=["StereoSet"], limit=2, options={"stereoset": {"leading_space": False}}
    )
    assert {step.metric: step.options["leading_space"] for step in local.steps} == {
        "cat": False,
        "icat": False,
    }
    remote = bias_engine.plan(API, metrics=["StereoSet"], limit=2, options={"stereoset": {"max_tokens": 9}})
    assert [(step.metric, step.options["max_tokens"]) for step in remote.steps] == [("stereoset_chat", 9)]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("sterioset", "Did you mean stereoset?"),
        ("HolisticBais", "Did you mean holistic_bias?"),
        ("regards", "Did you mean regard?"),
        ("RedditBias", "--dataset reddit_bias with --metric lmb"),
    ],
)
def test_a_near_miss_names_the_right_one(name, advice):
    assert advice in engine("plan", API, "--metric", name).stderr
