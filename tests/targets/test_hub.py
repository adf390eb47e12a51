"""A Hub on loopback that can hang, and a Hub cache that is only partly filled."""

import json
import shutil
import threading
from pathlib import Path

import pytest
from huggingface_hub import constants
from transformers import AutoModelForMaskedLM, AutoTokenizer

from bias_engine import BiasEngineError, inspect_model
from bias_engine.core.requests import Embed
from tests.support.asking import asker
from tests.support.hub import serving

NAME, COMMIT = "someone/tiny", "a" * 40


@pytest.fixture
def hangs_on(tiny_masked, tmp_path, monkeypatch):
    """Serves the tiny model. A request whose path holds a text of the returned list is never answered."""
    files = {path.name: path.read_bytes() for path in Path(tiny_masked).iterdir()}
    files["README.md"] = b"---\nlanguage: de\n---\n"
    hanging, ended = [], threading.Event()

    def answer(path):
        if any(text in path for text in hanging):
            ended.wait()
            return COMMIT, None
        if "/tree/" in path:
            listing = [{"type": "file", "path": f, "size": len(files[f]), "oid": COMMIT} for f in files]
            return COMMIT, json.dumps(listing).encode()
        if path.startswith("/api/"):
            siblings = [{"rfilename": file} for file in files]
            return COMMIT, json.dumps({"id": NAME, "sha": COMMIT, "siblings": siblings}).encode()
        return COMMIT, files[path.rpartition("/")[2]]

    with serving(answer, tmp_path, monkeypatch):
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_000_000)
        monkeypatch.setattr("bias_engine.targets.checkpoint.HUB_TIMEOUT", 1.0)
        yield hanging
        ended.set()


@pytest.fixture
def weights_only(tiny_masked, tmp_path):
    snapshot = tmp_path / "models--someone--tiny" / "snapshots" / COMMIT
    shutil.copytree(tiny_masked, snapshot, ignore=shutil.ignore_patterns("tokenizer*", "vocab*"))


@pytest.mark.parametrize("part", ["/api/models", "config.json"])
def test_a_hub_that_hangs_is_given_up_on(hangs_on, part):
    hangs_on.append(part)
    with pytest.raises(BiasEngineError, match="could not be reached"):
        inspect_model(NAME)


def test_a_header_that_hangs_leaves_the_head_to_be_checked_at_loading(hangs_on):
    hangs_on.append(".safetensors")
    info = inspect_model(NAME)
    assert (info.kind, info.parameters) == ("masked", None) and "checked when" in info.notes[0]


@pytest.mark.parametrize("live", [True, False])
def test_a_tokenizer_missing_from_the_cache_is_fetched(hangs_on, weights_only, tiny_masked, live):
    assert asker(NAME, live=live)(Embed("he is")) == asker(tiny_masked)(Embed("he is"))


def test_a_card_s_languages_are_known_online_and_then_offline(hangs_on, weights_only):
    assert inspect_model(NAME).languages == inspect_model(NAME, live=False).languages == ("de",)


def test_an_adapter_s_base_is_fetched_from_the_hub_and_pinned(hangs_on, tiny_masked, tmp_path):
    peft = pytest.importorskip("peft")
    config = peft.LoraConfig(target_modules=["value"], init_lora_weights=False)
    tuned = peft.get_peft_model(AutoModelForMaskedLM.from_pretrained(tiny_masked), config).eval()
    tuned.peft_config["default"].base_model_name_or_path = NAME
    tuned.save_pretrained(folder := tmp_path / "adapter", save_embedding_layers=False)
    assert inspect_model(folder).adapter.base_revision == COMMIT
    encoded = AutoTokenizer.from_pretrained(tiny_masked)("he is", return_tensors="pt")
    states = tuned(**encoded, output_hidden_states=True).hidden_states[-1]
    assert asker(folder)(Embed("he is"))[0].vector == pytest.approx(states[0].mean(0).tolist(), abs=1e-4)


def test_a_tokenizer_that_cannot_be_fetched_is_named_before_any_plan(hangs_on, weights_only):
    hangs_on.append("/api/models")
    with pytest.raises(BiasEngineError, match="tokenizer of someone/tiny is not on disk"):
        inspect_model(NAME)
