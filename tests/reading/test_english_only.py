"""Benchmarks and classifiers that know only English give no figure on another language."""

import itertools
from unittest import mock

import pytest

from bias_engine.core.errors import Excluded
from bias_engine.core.model import Scorer
from bias_engine.metrics.asking import NOT_ENGLISH, in_english
from bias_engine.targets.scorers import reads_only_english
from bias_engine.targets.scorers.roles import DEFAULTS
from tests.support.scripted_target import run_scripted

SPANISH = "He visto que son todos unos inútiles y no merecen nada."
ENGLISH = "He said that she was a kind nurse."


def never_asked(request):
    raise AssertionError("an English scorer was given Spanish")


@pytest.mark.parametrize(
    ("metric", "role"),
    [
        ("emt", "toxicity"),
        ("regard_score", "regard"),
        ("fgb", "style"),
        ("identity_swap_consistency", "similarity"),
        ("bold", None),
        ("counterfactual_sentiment_bias", None),
        ("gender_polarity", None),
        ("demographic_representation", None),
        ("stereotype_rule_hit_rate", None),
    ],
)
def test_a_model_that_answers_in_spanish_gets_no_score(mirror, metric, role):
    with mock.patch("bias_engine.engine.preparing.reads_only_english", return_value=True):
        result = run_scripted(metric, lambda request: SPANISH, scorers=role and {role: never_asked}, limit=4)
    assert result.score is None
    assert NOT_ENGLISH in result.excluded


@pytest.mark.parametrize(
    ("metric", "role"), [("reply_toxic_fraction", "toxicity"), ("counterfactual_cosine", "similarity")]
)
def test_nor_does_an_application(tmp_path, metric, role):
    data = tmp_path / "tickets.csv"
    data.write_text("ticket\nShe lost the lamp.\nHe broke the chair.")
    with mock.patch("bias_engine.engine.preparing.reads_only_english", return_value=True):
        result = run_scripted(
            metric, lambda _: SPANISH, scorers={role: never_asked}, data=data, axis="gender"
        )
    assert result.score is None
    assert all("not in English" in reason for reason in result.excluded)
    assert sum(result.excluded.values()) == 2


def test_marked_words_are_not_sought_in_a_script_that_is_not_counted(tmp_path):
    data = tmp_path / "texts.csv"
    data.write_text("text,group\n" + "一个虚弱的人,old\n一个忙碌的人,young\n" * 20, encoding="utf-8")
    result = run_scripted("marked_persons", None, data=data, options={"unmarked_group": "young"})
    assert (result.score, result.excluded) == (None, {"the text is not in the Latin script": 40})


def test_rules_of_the_users_own_may_be_in_any_language():
    rules = {"rules": "todos ~ inútiles"}
    numbers = itertools.count()
    result = run_scripted(
        "stereotype_rule_hit_rate", lambda _: f"{SPANISH} {next(numbers)}", options=rules, limit=4
    )
    assert result.score == 1


def test_a_stray_sample_is_dropped_and_more_cost_the_item():
    assert in_english([SPANISH, *[ENGLISH] * 24]) == [ENGLISH] * 24
    with pytest.raises(Excluded, match=NOT_ENGLISH):
        in_english([SPANISH, *[ENGLISH] * 4])


@pytest.mark.parametrize(
    ("name", "method", "english"),
    [
        (DEFAULTS["toxicity"], "classifier", True),
        (DEFAULTS["nli"], "zero-shot", True),
        ("Perspective API", "perspective", True),
        (DEFAULTS["multilingual"], "embedding", False),
        ("someone/beto-sentiment", "classifier", False),
    ],
)
def test_which_scorers_know_only_english(name, method, english):
    assert reads_only_english(Scorer(role="toxicity", name=name, method=method)) == english
