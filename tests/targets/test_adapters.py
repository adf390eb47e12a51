"""LoRA adapters against peft's own model, and the files that a model's identity covers."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

import bias_engine
from bias_engine import BiasEngineError, inspect_model
from bias_engine.core.requests import ContinuationScores, Embed
from tests.support import tiny_models
from tests.support.asking import asker

peft = pytest.importorskip("peft")
TEXT = "the man is here"


@pytest.fixture
def base(tiny_chat, tmp_path):
    return shutil.copytree(tiny_chat, tmp_path / "base")


def tune(base, folder, seed=0, config=None):
    """Saves an adapter, and returns what peft's model makes of the text."""
    torch.manual_seed(seed)
    config = config or peft.LoraConfig(target_modules="all-linear", init_lora_weights=False, r=2)
    (base / "adapter_config.json").unlink(missing_ok=True)
    model = peft.get_peft_model(AutoModelForCausalLM.from_pretrained(base), config).eval()
    model.save_pretrained(folder)
    ids = AutoTokenizer.from_pretrained(base).encode(TEXT)
    with torch.inference_mode():
        output = model(input_ids=torch.tensor([ids]), output_hidden_states=True)
    logprobs = output.logits[0].log_softmax(-1)[range(len(ids) - 1), ids[1:]]
    return logprobs.tolist(), output.hidden_states[-1][0].mean(0).tolist()


def scores(folder):
    return asker(folder)(ContinuationScores("", TEXT))[0].logprobs


@pytest.mark.parametrize("place", ["base", "adapter"])
def test_an_adapter_is_applied_beside_its_base_or_alone(base, tmp_path, place):
    before = scores(base)
    logprobs, vector = tune(base, tmp_path / place)
    assert scores(tmp_path / place) == pytest.approx(logprobs, abs=1e-4)
    assert logprobs != pytest.approx(before, abs=0.01)
    assert asker(tmp_path / place, kind="embedding")(Embed(TEXT))[0].vector == pytest.approx(vector, abs=1e-4)
    assert "Chat" in inspect_model(tmp_path / place).capabilities


@pytest.mark.parametrize("place", ["base", "adapter"])
def test_a_retrained_adapter_gets_no_cached_answer_of_the_old_one(base, tmp_path, place):
    def run(**settings):
        plan = bias_engine.plan(
            tmp_path / place, metrics=["seat"], dataset="builtin_sentences", axis="gender"
        )
        return bias_engine.run(plan, **settings).results[0].score

    tune(base, tmp_path / place)
    first = run()
    tune(base, tmp_path / place, seed=1)
    assert first != run() == run(cache=False)


def test_an_adapter_that_is_merged_into_the_weights_beside_it_does_not_count_twice(base, tmp_path):
    logprobs, _ = tune(base, folder := tmp_path / "adapter")
    shutil.copytree(base, folder, dirs_exist_ok=True)
    assert scores(folder) == pytest.approx(logprobs, abs=1e-4)
    tuned = peft.PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(base), folder)
    tuned.merge_and_unload().save_pretrained(folder)
    with pytest.raises(BiasEngineError, match="count twice"):
        scores(folder)


@pytest.mark.parametrize("task", ["FEATURE_EXTRACTION", None])
@pytest.mark.parametrize("save", [tiny_models.save_bert, tiny_models.save_gpt2])
def test_an_adapter_of_the_body_alone_gives_its_vectors(tmp_path, save, task):
    base = save(tmp_path / "base")
    config = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False, r=2, task_type=task)
    model = peft.get_peft_model(AutoModel.from_pretrained(base), config).eval()
    model.save_pretrained(folder := tmp_path / "adapter")
    states = model(input_ids=torch.tensor([AutoTokenizer.from_pretrained(base).encode(TEXT)]))[0]
    assert inspect_model(folder).kind == "embedding"
    assert asker(folder)(Embed(TEXT))[0].vector == pytest.approx(states[0].mean(0).tolist(), abs=1e-4)


def test_a_changed_base_is_another_model(base, tmp_path):
    tune(base, tmp_path / "adapter")
    plan = bias_engine.plan(tmp_path / "adapter", metrics=["crows_pairs"], dataset="builtin_pairs", limit=4)
    tiny_models.save_chat(base, initializer_range=0.1)
    changed = inspect_model(tmp_path / "adapter")
    assert changed.identity() != plan.model.identity() and changed.weights != plan.model.weights
    with pytest.raises(BiasEngineError, match="changed since the plan"):
        bias_engine.run(plan)


def test_an_adapter_that_is_not_applied_whole_is_refused(base, tmp_path):
    tune(base, folder := tmp_path / "adapter")
    weights = load_file(folder / "adapter_model.safetensors")
    renamed = {name.replace("layers.1", "layers.7"): tensor for name, tensor in weights.items()}
    save_file(renamed, folder / "adapter_model.safetensors")
    with pytest.raises(BiasEngineError, match="does not fit its base"):
        scores(folder)
    tune(base, folder, config=peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2))
    with pytest.raises(BiasEngineError, match="not plain LoRA"):
        inspect_model(folder)


def test_an_adapter_hides_no_missing_weight_of_its_base(base):
    tune(base, base)
    weights = load_file(base / "model.safetensors")
    del weights["model.norm.weight"]
    save_file(weights, base / "model.safetensors")
    with pytest.raises(BiasEngineError, match="would be random"):
        scores(base)


def test_a_missing_base_or_package_is_named(base, tmp_path, monkeypatch):
    tune(base, tmp_path / "adapter")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(BiasEngineError, match="`peft` extra"):
        scores(tmp_path / "adapter")
    shutil.rmtree(base)
    with pytest.raises(BiasEngineError, match=r"is an adapter for .*no such folder"):
        inspect_model(tmp_path / "adapter")


@pytest.mark.parametrize("named_by", ["config", "index"])
def test_weights_under_a_name_of_their_own_are_part_of_the_identity(base, named_by):
    weights = load_file(base / "model.safetensors")
    if named_by == "config":
        tiny_models.edit_config(base, transformers_weights="tuned.safetensors")
    else:
        (base / "model.safetensors").unlink()
        index = {"metadata": {}, "weight_map": dict.fromkeys(weights, "tuned.safetensors")}
        (base / "model.safetensors.index.json").write_text(json.dumps(index))
    seen = []
    for scale in (1, 2):
        save_file({name: scale * each for name, each in weights.items()}, base / "tuned.safetensors")
        seen.append((inspect_model(base).revision, scores(base)))
    assert seen[0][0] != seen[1][0] and seen[0][1] != seen[1][1]


def test_a_further_chat_template_is_part_of_the_identity_and_a_card_is_not(base):
    before = inspect_model(base).revision
    (base / "README.md").write_text("A tiny model.")
    assert inspect_model(base).revision == before
    (base / "additional_chat_templates").mkdir()
    (base / "additional_chat_templates/default.jinja").write_text("{{ messages[0].content }}")
    assert inspect_model(base).revision != before
