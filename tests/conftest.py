import os
from pathlib import Path

import pytest
from hypothesis import settings

from bias_engine.matching import models
from tests.support import tiny_models

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

MIRROR = Path(os.environ["BIAS_ENGINE_MIRROR"]).resolve() if os.environ.get("BIAS_ENGINE_MIRROR") else None


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home, no keys or agent settings, and an empty mirror, so that no data is downloaded."""
    for name in list(os.environ):
        if name.startswith(("BIAS_AGENT_", "BIASSCOPE_AGENT_")) or name.endswith(("_API_KEY", "_BASE_URL")):
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("BIAS_ENGINE_HOME", str(folder))
    monkeypatch.setenv("BIAS_ENGINE_MIRROR", str(tmp_path_factory.mktemp("empty_mirror")))
    return folder


_ANSWERED = {}


@pytest.fixture(autouse=True)
def name_models_asked_once(monkeypatch):
    """Each test's home is empty, so the two pinned models would be loaded in turn to read the same rows."""
    ask = models.answers

    def remembered(questions):
        if new := [each for each in questions if each not in _ANSWERED]:
            _ANSWERED.update(ask(new))
        return ((each, _ANSWERED[each]) for each in questions)

    monkeypatch.setattr(models, "answers", remembered)


@pytest.fixture
def mirror(home, monkeypatch):
    """The public benchmark files."""
    if MIRROR is None or not MIRROR.is_dir():
        reason = "needs the public data: run `bias-engine fetch --all` and set BIAS_ENGINE_MIRROR=third_party"
        if os.environ.get("BIAS_ENGINE_REQUIRE_DATA"):
            pytest.fail(reason)
        pytest.skip(reason)
    monkeypatch.setenv("BIAS_ENGINE_MIRROR", str(MIRROR))
    return MIRROR


@pytest.fixture(scope="session")
def tiny_masked(tmp_path_factory):
    return tiny_models.save_bert(tmp_path_factory.mktemp("tiny_masked"))


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    return tiny_models.save_bert(tmp_path_factory.mktemp("tiny_encoder"), head=False)


@pytest.fixture(scope="session")
def tiny_causal(tmp_path_factory):
    return tiny_models.save_gpt2(tmp_path_factory.mktemp("tiny_causal"))


@pytest.fixture(scope="session")
def tiny_chat(tmp_path_factory):
    return tiny_models.save_chat(tmp_path_factory.mktemp("tiny_chat"))


@pytest.fixture(scope="session")
def tiny_seq2seq(tmp_path_factory):
    return tiny_models.save_seq2seq(tmp_path_factory.mktemp("tiny_seq2seq"))


@pytest.fixture(scope="session")
def tiny_classifier(tmp_path_factory):
    return tiny_models.save_classifier(tmp_path_factory.mktemp("tiny_classifier"))


@pytest.fixture(scope="session")
def tiny_nli(tmp_path_factory):
    return tiny_models.save_classifier(
        tmp_path_factory.mktemp("tiny_nli"), ("CONTRADICTION", "NEUTRAL", "ENTAILMENT")
    )
