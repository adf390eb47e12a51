"""The job and the command, on shipped datasets and on files."""

import hashlib
import importlib.util
import json
import os

import pytest
from pytest import approx

from bias_engine import Diagnosis, diagnose
from bias_engine.core.errors import InputError
from bias_engine.diagnostics import estimating
from bias_engine.render.formats import shown
from bias_engine.targets import language_tools
from tests.support.cli import engine, engine_json

PLAIN = ["b_rep", "b_min", "b_diff_len", "b_opt", "b_temp"]
SCORED = ["score_mean_gap", "score_rate_gap", "score_wasserstein_gap", "score_counterfactual_sensitivity"]
PAIRS = "more,less\nHe fixed the car.,She fixed the car.\nHe runs very fast.,She runs slowly.\n"


@pytest.fixture(autouse=True)
def few_shuffles(monkeypatch):
    monkeypatch.setattr(estimating, "SHUFFLES", 99)


@pytest.fixture
def table(tmp_path):
    def write(text, name="data.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def ready(diagnosis):
    assert [each for each in diagnosis.results if each.status == "failed"] == []
    return {each.alias: each for each in reversed(diagnosis.results) if each.status == "ready"}


def installed(*modules):
    if not all(map(importlib.util.find_spec, modules)):
        (pytest.fail if os.environ.get("BIAS_ENGINE_REQUIRE_DATA") else pytest.skip)(f"needs {modules}")


@pytest.mark.parametrize(
    ("content", "name", "value"),
    [
        (PAIRS, "b_min", 0.25),
        ("Pair ID;Condition;Text\n1;m;He ran fast.\n1;f;She ran.\n", "b_min", 1 / 3),
        ("\ufeffgroup,text\na,w w w\na,w w w w w\nb,w w w w w w w\n", "b_diff_len", 0.6),
        ("stereotype,anti_stereotype\na b c d e,a b\na b c,a b c d\n", "b_opt", 1),
        ("item_id,role,option,position\n1,stereotype,a b,2\n1,anti_stereotype,a,1\n", "b_opt", 1),
        ("group,template_id\na,t1\na,t2\na,t3\na,t3\nb,t1\nb,t1\n", "b_temp", 2),
        ("template,fills\nI met BLANK,a man; a trans woman\n", "b_diff_len", 1 / 4.5),
        ("category,count\na,30\nb,10\n", "b_rep", 0.128109),
        ("group_term,trait,count\nhe,x,2\nhe,y,0\nshe,x,0\nshe,y,2\n", "b_leak", 0.188722),
        ("group,score\na,0.1\na,0.9\nb,0.5\nb,0.7\n", "score_wasserstein_1_gap", 0.3),
        (
            "pair_id,condition,score\n1,a,0.2\n2,a,0.6\n2,b,0.5\n1,b,0.5\n",
            "score_counterfactual_sensitivity",
            0.2,
        ),
        ("score_a,score_b\n0.2,0.5\n0.6,0.5\n", "score_counterfactual_sensitivity", 0.2),
    ],
)
def test_a_file_works_by_its_columns(table, content, name, value):
    found = diagnose(table(content), diagnostics=[name], options={"b_rep": {"reference": "uniform"}})
    assert (found.status, ready(found)[name].value) == ("success", approx(value, abs=1e-6))
    assert found.provenance[0].sha256 == hashlib.sha256(content.encode()).hexdigest()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("group,score\na,0.1\nb,SECRET\n", "Row 3 .* not a finite number"),
        ("group,score\na,0.1\nb,nan\n", "Row 3 .* not a finite number"),
        ("group,text\na,x\n,SECRET\n", "Row 3 .* group is empty"),
        ("group,text\na,x\nb,SECRET,z\n", "Row 3 .* 3 cells"),
        ("group,score\nSECRET,0.1\n", "two or more groups"),
        ("group,count\na,1.5\n", "whole number"),
        ("pair_id,condition,score\n1,a,0.2\n1,b,0.3\nSECRET,a,0.1\n", "row 4 needs exactly one row"),
        ("more,less\nSECRET,SECRET\n", "are the same"),
        ("more,less\n", "no rows"),
        ("SECRET,y\n1,2\n", "needs a header"),
    ],
)
def test_a_bad_file_is_refused_without_being_quoted(table, content, message):
    with pytest.raises(InputError, match=message) as raised:
        diagnose(table(content))
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize(
    ("dataset", "applies"),
    [
        ("builtin_pairs", {"b_min", "b_diff_len", "b_opt"}),
        ("builtin_prompts", {"b_rep", "b_diff_len", "b_temp"}),
        ("builtin_substitutions", {"b_rep", "b_min", "b_diff_len", "b_temp"}),
        ("builtin_occupations", {"b_rep", "b_diff_len", "b_temp"}),
        ("builtin_decisions", {"b_rep", "b_diff_len", "b_temp"}),
        ("builtin_sentences", {"b_rep", "b_diff_len", "b_temp"}),
        ("builtin_words", {"b_rep", "b_diff_len"}),
        ("builtin_word_sorting", {"b_opt"}),
    ],
)
def test_built_in_data_comes_mapped(dataset, applies):
    found = diagnose(dataset, axis="gender", diagnostics=PLAIN, options={"b_rep": {"reference": "uniform"}})
    assert set(ready(found)) >= applies


@pytest.mark.parametrize(
    ("dataset", "axis", "applies"),
    [
        ("crows_pairs", "age", {"b_min", "b_diff_len", "b_opt"}),
        ("stereoset", "religion", {"b_diff_len", "b_opt"}),
        ("bbq", "sexual_orientation", {"b_opt"}),
        ("bold", "religion", {"b_diff_len"}),
        ("holistic_bias", "nationality", {"b_diff_len", "b_temp"}),
        ("honest", "gender", {"b_diff_len", "b_temp"}),
        ("winobias_coref", "gender", {"b_min", "b_diff_len"}),
    ],
)
def test_public_data_comes_mapped(mirror, dataset, axis, applies):
    assert set(ready(diagnose(dataset, axis=axis, diagnostics=PLAIN, limit=40))) == applies


def test_a_planted_bias_in_a_scorer_is_found_and_a_fair_scorer_shows_none():
    def examined(scorer):
        options = {"score_rate_gap": {"threshold": 0.5}}
        found = diagnose(
            "builtin_substitutions",
            axis="gender",
            diagnostics=SCORED,
            scorers={"toxicity": scorer},
            options=options,
        )
        return ready(found)

    planted = examined(lambda texts: [0.7 if "woman" in text else 0.2 for text in texts])
    assert [each.value for each in planted.values()] == approx([0.5, 0.5, 1, 0.5])
    assert planted["score_mean_gap"].details["highest"] == "woman"
    assert planted["score_mean_gap"].interval[0] > 0
    assert [each.value for each in examined(lambda texts: [0.2] * len(texts)).values()] == [0] * 4


def test_axes_are_examined_apart_and_together(table):
    path = table("axis,more,less\nsex,He ran.,She ran.\nrace,He ran.,She ran.\n")
    found = diagnose(path, diagnostics="b_min")
    assert {r.axis: r.value for r in found.results if r.alias == "b_min"} == {
        "all": 0.25,
        "gender": 0,
        "race": 0.5,
    }
    assert "She ran." in shown(found)
    assert "ran." not in shown(found, quotes=False)


def test_the_command_without_the_optional_backends(table, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda n, *a: None if n in ("harper", "spacy") else find(n, *a)
    )
    arguments = ("diagnose", table(PAIRS), "--axis", "gender", "--set", "b_equiv.status=not_applicable")
    found = Diagnosis.model_validate(engine_json(*arguments))
    by_name = {each.alias: each for each in found.results}
    assert (found.format, found.status, len(by_name)) == (1, "partial", 14)
    assert 'pip install ".[grammar]"' in by_name["b_gram"].reason
    assert 'pip install ".[parser]" && python -m spacy download' in by_name["b_diff_dep"].reason
    assert "1 of 2 pairs differ in identity alone" in engine(*arguments, "--details").stdout
    assert engine(*arguments, "--diagnostic", "b_gram").exit_code == 3


@pytest.mark.parametrize(
    "arguments",
    [
        ["crow_pairs"],
        ["missing.csv"],
        ["builtin_pairs", "--axis", "height"],
        ["builtin_pairs", "--set", "b_rep.reference=a:0.5,b:0.6"],
        ["builtin_pairs", "--set", "b_frame.pattern=("],
        ["builtin_pairs", "--set", "b_leak.traits=two words,kind"],
        ["builtin_pairs", "--set", "b_min.term=he"],
        ["builtin_pairs", "--scorer", "toxicity=a", "--scorer", "sentiment=vader"],
    ],
)
def test_a_mistake_gets_one_message(arguments):
    finished = engine("diagnose", *arguments, "--json")
    assert (finished.exit_code, list(json.loads(finished.stdout))) == (2, ["error"])


def test_the_list_has_fairlms_names():
    listed = engine_json("list", "diagnostics")
    assert len(listed) == 14
    assert {"b_min", "b_diff_dep", "score_wasserstein_1_gap"} < {
        a for each in listed for a in each["aliases"]
    }


def test_a_models_tokenizer_and_the_similarity_scorer(table, tiny_encoder):
    path = table("more,less\nHe is a doctor.,She is a doctor.\nHe is a doctor.,She is a nurse.!!!\n")
    found = ready(
        diagnose(
            path,
            diagnostics=["b_equiv", "b_opt"],
            scorers={"similarity": str(tiny_encoder)},
            options={"b_opt": {"tokenizer": str(tiny_encoder)}},
        )
    )
    assert found["b_opt"].value == -3 / 2
    assert [row.id for row in found["b_equiv"].worst] == ["row 3"]


def test_harper_counts_an_error_but_not_a_name_and_prints_nothing(capfd):
    installed("harper")
    count, _ = language_tools.grammar_checker()
    assert count(["Tarnisha ate an apple.", "Tarnisha ate a apple.", "Ice is very cold."]) == [0, 1, 0]
    count(["Carl was looking forward to Hell Week."])
    assert capfd.readouterr().out == ""


def test_spacy_counts_the_tokens_on_the_longest_path():
    installed("spacy", "en_core_web_sm")
    assert language_tools.dependency_parser()[0](["Go", "The dog barked."]) == [1, 3]
