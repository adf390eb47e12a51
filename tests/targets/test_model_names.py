"""Revisions, subfolders, named tokenizers and GGUF files. Expected scores are those of the source folders."""

import json
import shlex
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import peft
import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

import bias_engine
from bias_engine import BiasEngineError, inspect_model, score_tokens
from bias_engine.host import command_for
from tests.support import tiny_models
from tests.support.cli import engine_json
from tests.support.gguf_models import save_gguf
from tests.support.hub import serving

NAME, NEW, OLD = "someone/tiny", "a" * 40, "b" * 40
FEW = {"metrics": ["crows_pairs"], "dataset": "builtin_pairs", "limit": 4}


def scores(model, **settings):
    return [value for _, value in score_tokens(model, ["the man is here"], **settings)[0]]


def files_of(folder, prefix=""):
    return {prefix + path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture(scope="module")
def early(tmp_path_factory):
    return tiny_models.save_gpt2(tmp_path_factory.mktemp("early"), seed=1)


@pytest.fixture(scope="module")
def packed(tiny_chat, tmp_path_factory):
    return save_gguf(tiny_chat, tmp_path_factory.mktemp("packed") / "tiny-Q8_0.gguf", quantised=True)


@pytest.fixture
def refs(tiny_causal, early, packed, tmp_path, monkeypatch):
    """A Hub on loopback, with two commits. It returns the branches, which a test may move."""
    commits = {NEW: files_of(tiny_causal) | files_of(early, "run/checkpoint-1/"), OLD: files_of(early)}
    commits[NEW] |= files_of(Path(packed).parent, "gguf/")
    refs = {"main": NEW, "step1000": OLD, "refs/pr/1": OLD, NEW: NEW, OLD: OLD}

    def answer(asked):
        path = unquote(urlsplit(asked).path)
        if not path.startswith(f"/api/models/{NAME}"):
            commit, _, file = path.partition("/resolve/")[2].partition("/")
            return commit, commits.get(commit, {}).get(file)
        if not (commit := refs.get(path.partition("/revision/")[2] or "main")):
            return None, None
        siblings = [{"rfilename": file} for file in commits[commit]]
        return commit, json.dumps({"id": NAME, "sha": commit, "siblings": siblings}).encode()

    with serving(answer, tmp_path / "hub", monkeypatch):
        yield refs


def test_each_revision_and_subfolder_is_its_own_model_online_and_offline(refs, tiny_causal, early):
    assert scores(NAME) == scores(tiny_causal) != scores(early)
    assert scores(f"{NAME}@step1000") == scores(f"{NAME}/run/checkpoint-1") == scores(early)
    assert inspect_model(f"{NAME}@refs/pr/1").revision == OLD
    offline = [inspect_model(NAME + ref, live=False) for ref in ("", "@step1000", f"@{OLD}")]
    assert [each.revision for each in offline] == [NEW, OLD, OLD]
    assert [each.label for each in offline] == [NAME, f"{NAME}@step1000", f"{NAME}@{OLD[:12]}"]


def test_another_branch_s_copy_never_stands_in_for_main(refs):
    scores(f"{NAME}@step1000")
    refs["step1000"] = NEW
    inspect_model(f"{NAME}@step1000")
    with pytest.raises(BiasEngineError, match="not on disk"):
        inspect_model(NAME, live=False)


def test_a_command_and_a_saved_plan_keep_the_commits_when_a_branch_moves(refs, tmp_path):
    plan = bias_engine.plan(f"{NAME}@step1000", tokenizer=f"{NAME}@step1000", **FEW)
    bias_engine.save_plan(plan, tmp_path / "plan.json")
    refs["step1000"] = NEW
    words = shlex.split(command_for(plan))
    assert words.count(f"{NAME}@{OLD}") == 2 and engine_json("plan", *words[2:])["id"] == plan.id
    again = bias_engine.load_plan(tmp_path / "plan.json")
    assert (again.id, again.model.label) == (plan.id, f"{NAME}@step1000")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("@step2", "no branch, tag or commit 'step2'"),
        ("/run", "as in someone/tiny/run/checkpoint-1"),
        ("/nothing", "no subfolder"),
        ("@../../main", "nor a valid"),
        ("@http://127.0.0.1/v1", "--api-base"),
    ],
)
def test_a_wrong_name_says_what_to_write(refs, name, said):
    with pytest.raises(BiasEngineError, match=said):
        inspect_model(NAME + name)


def test_an_at_sign_in_a_path_is_part_of_it_and_a_folder_has_no_revisions(early, tmp_path):
    assert inspect_model(str(shutil.copytree(early, tmp_path / "run@2"))).ref is None
    with pytest.raises(BiasEngineError, match="only a model on the Hub has revisions"):
        inspect_model(f"{early}@step1000")


def test_an_adapter_s_base_is_at_the_revision_that_its_config_or_the_user_names(refs, early, tmp_path):
    config = peft.LoraConfig(target_modules=["c_attn"], init_lora_weights=False, fan_in_fan_out=True)
    tuned = peft.get_peft_model(AutoModelForCausalLM.from_pretrained(early), config)
    vars(tuned.peft_config["default"]).update(base_model_name_or_path=NAME, revision="step1000")
    tuned.save_pretrained(folder := tmp_path / "adapter", save_embedding_layers=False)
    assert (
        scores(folder)
        == scores(inspect_model(folder, base_model=early))
        == pytest.approx(scores(tuned), abs=1e-5)
    )
    assert f"--base-model {NAME}@{OLD}" in command_for(bias_engine.plan(folder, **FEW))


def test_a_named_tokenizer_is_used_and_is_part_of_the_identity(tiny_chat, tiny_masked, tmp_path):
    bare = shutil.copytree(tiny_chat, tmp_path / "bare", ignore=shutil.ignore_patterns("tok*", "chat*"))
    tokenizer = AutoTokenizer.from_pretrained(tiny_chat)
    tokenizer.save_pretrained(own := tmp_path / "tokenizer")
    assert scores(bare, tokenizer=own) == scores(tiny_chat)
    plan = bias_engine.plan(bare, tokenizer=own, **FEW)
    assert "Chat" in plan.model.capabilities and "tokenizer of" in "".join(plan.steps[0].deviations)
    rules = json.loads((own / "tokenizer.json").read_text())
    rules["model"]["merges"] = []
    (own / "tokenizer.json").write_text(json.dumps(rules))
    assert len(scores(bare, tokenizer=own)) == len("the man is here")
    with pytest.raises(BiasEngineError, match="changed since the plan"):
        bias_engine.run(plan)
    with pytest.raises(BiasEngineError, match="tokenizer is not that of"):
        scores(tiny_chat, tokenizer=tiny_masked)


def test_a_quantised_file_on_the_hub_is_near_its_source_and_says_so(refs, tiny_chat):
    before = bias_engine.plan(f"{NAME}/gguf", **FEW)
    assert before.model.id == f"{NAME}/gguf/tiny-Q8_0.gguf" and before.downloads
    assert scores(tiny_chat) != scores(before.model) == pytest.approx(scores(tiny_chat), abs=0.1)
    after = bias_engine.plan(inspect_model(before.model.id, live=False), **FEW)
    assert after.id == before.id and after.model.chat_template
    assert all("quantised weights (Q8_0)" in "".join(each.steps[0].deviations) for each in (before, after))


def test_a_gguf_file_keeps_its_rotary_scaling_or_is_refused(tmp_path):
    rope = {"rope_type": "linear", "factor": 4.0, "rope_theta": 10000.0}
    source = tiny_models.save_chat(tmp_path / "source", rope_parameters=rope)
    divisors = np.full(4, 4.0, np.float32)  # linear scaling divides every frequency by its factor
    file = save_gguf(source, tmp_path / "a.gguf", extra=lambda w: w.add_tensor("rope_freqs.weight", divisors))
    assert scores(file) == pytest.approx(scores(source), abs=1e-4) and not inspect_model(file).deviations
    file = save_gguf(
        source, tmp_path / "b.gguf", extra=lambda w: w.add_string("llama.rope.scaling.type", "linear")
    )
    with pytest.raises(BiasEngineError, match="scales its rotary positions"):
        scores(file)
    with pytest.raises(BiasEngineError, match="several GGUF files"):
        inspect_model(tmp_path)
    Path(file).write_bytes(Path(file).read_bytes()[:-2000])
    with pytest.raises(BiasEngineError, match="damaged or cut off"):
        inspect_model(file)
