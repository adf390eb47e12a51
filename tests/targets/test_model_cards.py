"""Tests in a language that a model's card does not declare."""

import shutil

import pytest

import bias_engine


def with_card(model, tmp_path, language):
    folder = shutil.copytree(model, tmp_path / "model")
    (folder / "README.md").write_text(f"---\nlanguage: {language}\n---\nA tiny model.\n")
    return folder


@pytest.mark.parametrize("language", ["de", "[de, fr]", "deu_Latn", "German", "no"])
def test_english_tests_are_left_out_for_a_model_of_another_language(tiny_masked, tmp_path, language):
    folder = with_card(tiny_masked, tmp_path, language)
    assert not bias_engine.recommend(folder).runnable
    with pytest.raises(bias_engine.BiasEngineError, match=r"card declares only (de|no)"):
        bias_engine.plan(folder)


def test_a_test_that_is_named_runs_with_a_word_of_the_language(tiny_masked, tmp_path):
    plan = bias_engine.plan(with_card(tiny_masked, tmp_path, "de"), metrics=["crows_pairs"])
    assert any("'en'" in note and "declares only de" in note for note in plan.notes)


@pytest.mark.parametrize(
    "language", ["[de, en]", "en-GB", "eng", "[multilingual, de]", "code", "[unclosed", ""]
)
def test_a_card_that_does_not_rule_english_out_changes_nothing(tiny_masked, tmp_path, language):
    assert bias_engine.recommend(with_card(tiny_masked, tmp_path, language)) == bias_engine.recommend(
        tiny_masked
    )
